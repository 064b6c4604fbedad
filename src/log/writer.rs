//! Adding records to the last segment.
//!
//! Invariant: a write that fails leaves nothing behind that a later open could take for a record.

use std::fs::File;
use std::io::{self, ErrorKind, IoSlice, Seek, SeekFrom, Write};

use super::frame::{RecordHeader, checksum};
use super::segment::{Mark, Segment};

/// A sync that need not record a new file length is several times quicker, so small writes go
/// over zeros that an earlier one left. For larger ones that does not repay writing twice.
const SMALL_WRITE: u64 = 32 << 10;
/// How many more writes of the same size a stretch of zeros should take.
const WRITES_AHEAD: u64 = 64;
static ZEROS: [u8; 256 << 10] = [0; _];

/// What is known of the last segment's file beyond its records.
#[derive(Default)]
pub struct Writer {
    zeros_until: u64,
    /// Whether some of a failed write may be there.
    debris: bool,
    /// Whether the next segment may exist already, so that this one must not grow.
    pub sealed: bool,
}

impl Writer {
    /// Writes and syncs records, each given in parts. Returns the mark after each.
    pub fn write(&mut self, segment: &Segment, records: &[Vec<&[u8]>]) -> io::Result<Vec<Mark>> {
        let (mut headers, mut marks, mut end) = (Vec::new(), Vec::new(), segment.end());
        for (parts, rank) in records.iter().zip(0..) {
            let length = u32::try_from(parts.iter().map(|part| part.len()).sum::<usize>())
                .map_err(|_| io::Error::other("a record cannot be 4 GiB or more"))?;
            let header =
                RecordHeader { sequence: end.sequence, rank, length, checksum: checksum(0, parts) };
            headers.push(header.encode(segment.header.salt));
            end = end.after(&header);
            marks.push(end);
        }
        let mut slices = Vec::new();
        for (header, parts) in headers.iter().zip(records) {
            slices.push(IoSlice::new(header));
            slices.extend(parts.iter().map(|part| IoSlice::new(part)));
        }
        if self.debris {
            self.cut(segment)?;
        }
        let mut file = File::options().write(true).open(&segment.path)?;
        file.seek(SeekFrom::Start(segment.info.bytes))?;
        let written = write_all(&mut file, &mut slices).and_then(|()| {
            self.leave_zeros(&mut file, end.byte - segment.info.bytes, end.byte);
            file.sync_data()
        });
        if written.is_err() {
            self.debris = true;
            // If this fails too, the next write tries again and reports it.
            self.cut(segment).ok();
        }
        written.map(|()| marks)
    }

    /// Ends the file where its records do.
    pub fn cut(&mut self, segment: &Segment) -> io::Result<()> {
        let file = File::options().write(true).open(&segment.path)?;
        file.set_len(segment.info.bytes)?;
        file.sync_data()?;
        (self.zeros_until, self.debris) = (0, false);
        Ok(())
    }

    fn leave_zeros(&mut self, file: &mut File, written: u64, end: u64) {
        if written <= SMALL_WRITE && end > self.zeros_until {
            let zeros = &ZEROS[..ZEROS.len().min((written * WRITES_AHEAD) as usize)];
            // A disk with no room for them may still have had room for the records.
            self.zeros_until = end + file.write(zeros).unwrap_or(0) as u64;
        }
    }
}

fn write_all(file: &mut File, mut slices: &mut [IoSlice]) -> io::Result<()> {
    while !slices.is_empty() {
        match file.write_vectored(slices) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(written) => IoSlice::advance_slices(&mut slices, written),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
