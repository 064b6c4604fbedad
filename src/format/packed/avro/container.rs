//! The header of an Avro file, and where its blocks are.

use std::borrow::Cow;
use std::io::{self, Read};
use std::ops::Range;

use super::datum::Datums;
use super::schema::{self, Type};
use super::{CODEC_KEY, MAGIC, SCHEMA_KEY};
use crate::data::ValueRef;
use crate::format::Compression;
use crate::format::packed::meaning::Flaw;
use crate::format::packed::{Part, Stored};

/// How much is read to find the header, and how much if that does not hold it.
const HEADS: [u64; 2] = [64 << 10, 16 << 20];
/// The most bytes in a block, before or after it is decompressed.
const LARGEST_BLOCK: u64 = 64 << 20;
/// A part is ended once it has this many events or bytes.
const PART: (u64, u64) = (8 << 10, 512 << 10);

/// What follows the header and each block.
type Marker = [u8; 16];

#[derive(Clone, Copy)]
enum Codec {
    Null,
    Deflate,
    Snappy,
    Zstd,
}

pub struct Block {
    pub rows: Range<u64>,
    /// Where its data is in the file.
    pub bytes: Range<u64>,
    /// Whether those bytes are no block at all. They then count as one event.
    pub is_debris: bool,
}

pub struct Container {
    pub(super) types: Vec<Type>,
    codec: Codec,
    pub(super) blocks: Vec<Block>,
}

struct Header {
    schema: Vec<u8>,
    codec: Vec<u8>,
    marker: Marker,
    length: u64,
}

impl Container {
    pub fn open(stored: &Stored) -> Result<(Container, Vec<Part>), String> {
        let header = Header::read(stored)?;
        let types = schema::parse(&header.schema)
            .map_err(|cause| format!("the Avro schema cannot be used: {cause}"))?;
        let codec = match &header.codec[..] {
            b"null" => Codec::Null,
            b"deflate" => Codec::Deflate,
            b"snappy" => Codec::Snappy,
            b"zstandard" => Codec::Zstd,
            other => {
                return Err(format!(
                    "the Avro codec {} cannot be read; use deflate, snappy or zstandard",
                    ValueRef::Text(&String::from_utf8_lossy(other))
                ));
            }
        };
        let blocks = header.blocks(stored).map_err(|error| error.to_string())?;
        let mut parts: Vec<Part> = Vec::new();
        for Block { rows, bytes, .. } in &blocks {
            let bytes = bytes.end - bytes.start;
            match parts.last_mut() {
                Some(last) if last.rows.end - last.rows.start < PART.0 && last.bytes < PART.1 => {
                    (last.rows.end, last.bytes) = (rows.end, last.bytes + bytes);
                }
                _ => parts.push(Part { rows: rows.clone(), bytes }),
            }
        }
        Ok((Container { types, codec, blocks }, parts))
    }

    /// The events of a block, still encoded.
    pub(super) fn decompress<'a>(&self, packed: &'a [u8]) -> io::Result<Cow<'a, [u8]>> {
        let too_large = || io::Error::other(format!("a block is over {} MiB", LARGEST_BLOCK >> 20));
        let reader: Box<dyn Read> = match self.codec {
            Codec::Null => return Ok(packed.into()),
            Codec::Deflate => Box::new(flate2::bufread::DeflateDecoder::new(packed)),
            Codec::Zstd => Compression::Zstd.reader(packed)?,
            Codec::Snappy => {
                let (packed, sum) =
                    packed.split_last_chunk().ok_or(io::ErrorKind::UnexpectedEof)?;
                if snap::raw::decompress_len(packed)? as u64 > LARGEST_BLOCK {
                    return Err(too_large());
                }
                let bytes = snap::raw::Decoder::new().decompress_vec(packed)?;
                let is_whole = crc32fast::hash(&bytes) == u32::from_be_bytes(*sum);
                return is_whole
                    .then(|| bytes.into())
                    .ok_or(io::Error::other("a checksum is wrong"));
            }
        };
        let mut bytes = Vec::with_capacity(packed.len() * 4);
        let length = reader.take(LARGEST_BLOCK + 1).read_to_end(&mut bytes)?;
        if length as u64 > LARGEST_BLOCK { Err(too_large()) } else { Ok(bytes.into()) }
    }
}

impl Header {
    fn read(stored: &Stored) -> Result<Header, String> {
        for size in HEADS {
            let head = stored.read(0, size).map_err(|error| error.to_string())?;
            if !head.starts_with(MAGIC) {
                return Err("this is not an Avro container file, which holds its own schema".into());
            } else if let Ok(header) = Header::parse(&head) {
                return Ok(header);
            }
        }
        Err("the Avro header is damaged or cut short".into())
    }

    fn parse(head: &[u8]) -> Result<Header, Flaw> {
        let (mut schema, mut codec) = (Vec::new(), b"null".to_vec());
        let mut datums = Datums::new(&head[MAGIC.len()..], &[], 0);
        datums.items(|entry| {
            match (entry.counted()?, entry.counted()?) {
                (SCHEMA_KEY, value) => schema = value.into(),
                (CODEC_KEY, value) => codec = value.into(),
                _ => {}
            }
            Ok(())
        })?;
        let marker = datums.array()?;
        Ok(Header { schema, codec, marker, length: (head.len() - datums.bytes.len()) as u64 })
    }

    fn blocks(&self, stored: &Stored) -> io::Result<Vec<Block>> {
        let (mut blocks, mut at, mut row) = (Vec::new(), self.length, 0);
        while at < stored.length() {
            let (count, bytes, is_debris) = match self.block_at(stored, at)? {
                Some((count, bytes)) => (count, bytes, false),
                None => (1, at..self.next_marker(stored, at)?, true),
            };
            at = bytes.end + size_of::<Marker>() as u64;
            blocks.extend((count > 0).then_some(Block {
                rows: row..row + count,
                bytes,
                is_debris,
            }));
            row += count;
        }
        Ok(blocks)
    }

    /// The count and the data of the block at `at`, if a sound one is there.
    fn block_at(&self, stored: &Stored, at: u64) -> io::Result<Option<(u64, Range<u64>)>> {
        let head = stored.read(at, 20)?;
        let mut datums = Datums::new(&head, &[], 0);
        let mut number = || Some(datums.long().ok()? as u64).filter(|it| *it <= LARGEST_BLOCK);
        let (Some(count), Some(size)) = (number(), number()) else { return Ok(None) };
        let start = at + (head.len() - datums.bytes.len()) as u64;
        let is_sound = stored.read(start + size, size_of::<Marker>() as u64)? == self.marker[..];
        Ok(is_sound.then_some((count, start..start + size)))
    }

    /// Where the next marker is, or else the end.
    fn next_marker(&self, stored: &Stored, from: u64) -> io::Result<u64> {
        const STEP: u64 = 4 << 10;
        for at in (from..stored.length()).step_by(STEP as usize) {
            let bytes = stored.read(at, STEP + size_of::<Marker>() as u64)?;
            if let Some(found) = memchr::memmem::find(&bytes, &self.marker) {
                return Ok(at + found as u64);
            }
        }
        Ok(stored.length())
    }
}
