//! What the end of a Parquet file says about all of it.

use std::io::{self, BufReader, Read};

use bytes::Bytes;
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{FooterTail, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::reader::{ChunkReader, Length};

use super::tree::Node;
use super::{damaged, guarded, nesting};
use crate::format::packed::{Part, Stored};

/// A row group is cut evenly into parts of no more than this many events or bytes. Smaller ones
/// would have several workers decompress the same page.
const PART: (u64, u64) = (128 << 10, 16 << 20);
const MOST_PARTS: u64 = 1 << 20;

pub struct Footer {
    pub(super) metadata: ParquetMetaData,
    pub(super) event: Node,
    /// The number of the first event of each row group.
    pub(super) starts: Vec<u64>,
}

impl Footer {
    pub fn open(stored: &Stored) -> Result<(Footer, Vec<Part>), String> {
        let metadata = guarded(|| metadata(stored))
            .map_err(|cause| format!("the Parquet file cannot be read: {cause}"))?;
        let event = Node::of_event(metadata.file_metadata().schema())?;
        let (mut starts, mut parts, mut row) = (Vec::new(), Vec::new(), 0);
        for group in metadata.row_groups() {
            starts.push(row);
            let is_unknown = |codec| matches!(codec, Compression::BROTLI(_) | Compression::LZO);
            if group.columns().iter().any(|column| is_unknown(column.compression())) {
                return Err("Brotli and LZO cannot be read; use snappy, zstd, gzip or lz4".into());
            } else if group.columns().iter().any(|column| column.file_path().is_some()) {
                // A summary, such as `_metadata`, of files that hold the events themselves.
                continue;
            }
            let rows = group.num_rows() as u64;
            let by_size = (group.total_byte_size() as u64).div_ceil(PART.1);
            let count = rows.div_ceil(PART.0).max(by_size).min(rows);
            if count + parts.len() as u64 > MOST_PARTS {
                return Err("the Parquet file claims to have too many events".into());
            }
            let sizes = group.columns().iter().map(|column| column.compressed_size() as u64);
            let bytes = sizes.fold(0, u64::saturating_add).min(stored.length());
            parts.extend((0..count).map(|at| Part {
                rows: row + rows * at / count..row + rows * (at + 1) / count,
                bytes: bytes / count,
            }));
            row += rows;
        }
        Ok((Footer { metadata, event, starts }, parts))
    }
}

fn metadata(stored: &Stored) -> Result<ParquetMetaData, ParquetError> {
    let ending =
        |length: usize| stored.get_bytes(stored.length().saturating_sub(length as u64), length);
    let tail = FooterTail::try_from(&ending(FOOTER_SIZE)?[..])?;
    if !nesting::is_shallow(&ending(tail.metadata_length() + FOOTER_SIZE)?) {
        return Err(damaged("its schema is damaged, encrypted or nested more than 128 deep"));
    }
    ParquetMetaDataReader::new().parse_and_finish(stored)
}

impl Length for Stored {
    fn len(&self) -> u64 {
        self.length()
    }
}

impl ChunkReader for Stored {
    type T = BufReader<Onwards>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        // Only the headers of pages are read this way.
        Ok(BufReader::with_capacity(512, Onwards(self.clone(), start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        let bytes = self.read(start, length as u64)?;
        if bytes.len() == length { Ok(bytes) } else { Err(damaged("it is cut short")) }
    }
}

/// The bytes from an offset on.
pub struct Onwards(Stored, u64);

impl Read for Onwards {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.0.read(self.1, buffer.len() as u64)?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        self.1 += bytes.len() as u64;
        Ok(bytes.len())
    }
}
