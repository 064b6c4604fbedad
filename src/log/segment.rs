//! One file of a log, and reading it.

use std::fs::File;
use std::io::{BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::frame::{RecordHeader, SegmentHeader, new_salt};
use super::{At, LogError, write_atomically};

pub const EXTENSION: &str = "log";

/// The index has a mark for about this many bytes, so finding a record takes one short read.
const STRIDE: u64 = 16 << 10;

/// A run of records that is kept, and dropped, as one.
#[derive(Clone, Debug)]
pub struct SegmentInfo {
    /// Their sequence numbers.
    pub records: Range<u64>,
    /// Their size on disk.
    pub bytes: u64,
    /// When the file was last written.
    pub modified: SystemTime,
}

#[derive(Clone)]
pub struct Segment {
    pub path: PathBuf,
    pub header: SegmentHeader,
    pub info: SegmentInfo,
}

/// Where a record starts in its segment.
#[derive(Clone, Copy)]
pub struct Mark {
    pub sequence: u64,
    pub byte: u64,
}

/// The marks of some of a segment's records, ascending, from its first.
pub struct Index(Vec<Mark>);

impl Index {
    pub fn new(segment: &Segment) -> Index {
        Index(vec![segment.start()])
    }

    /// Keeps `mark` if it is far enough beyond the last.
    pub fn offer(&mut self, mark: Mark) {
        if self.0.last().is_none_or(|last| mark.byte >= last.byte + STRIDE) {
            self.0.push(mark);
        }
    }

    /// The last mark that is not beyond `sequence`.
    pub fn before(&self, sequence: u64) -> Mark {
        self.0[self.0.partition_point(|mark| mark.sequence <= sequence).saturating_sub(1)]
    }
}

impl Segment {
    /// Makes the empty segment that follows `previous`.
    pub fn create(folder: &Path, previous: Option<&Segment>) -> Result<Segment, LogError> {
        let header = SegmentHeader {
            salt: new_salt(),
            first: previous.map_or(0, |previous| previous.info.records.end),
            previous_first: previous.map_or(0, |previous| previous.header.first),
            previous_bytes: previous.map_or(0, |previous| previous.info.bytes),
        };
        let path = folder.join(format!("{:020}.{EXTENSION}", header.first));
        write_atomically(&path, &header.encode())?;
        Segment::open(path)
    }

    /// Reads only the header, so it is for the caller to say where the records end.
    pub fn open(path: PathBuf) -> Result<Segment, LogError> {
        let file = File::open(&path).at(&path)?;
        let metadata = file.metadata().at(&path)?;
        let mut bytes = Vec::with_capacity(SegmentHeader::BYTES);
        file.take(SegmentHeader::BYTES as u64).read_to_end(&mut bytes).at(&path)?;
        let header = SegmentHeader::decode(&bytes, &path)?;
        let (records, modified) = (header.first..header.first, metadata.modified().at(&path)?);
        Ok(Segment { path, header, info: SegmentInfo { records, bytes: metadata.len(), modified } })
    }

    pub fn start(&self) -> Mark {
        Mark { sequence: self.header.first, byte: SegmentHeader::BYTES as u64 }
    }

    pub fn end(&self) -> Mark {
        Mark { sequence: self.info.records.end, byte: self.info.bytes }
    }

    pub fn end_at(&mut self, end: Mark) {
        (self.info.records.end, self.info.bytes) = (end.sequence, end.byte);
    }

    /// Walks the record headers. Damage ends the index, for the read that gets there to report.
    pub fn index(&self) -> Result<Index, LogError> {
        let (mut index, mut cursor) = (Index::new(self), self.cursor(self.start())?);
        while cursor.next.sequence < self.info.records.end {
            match cursor.skip() {
                Err(LogError::Damaged { .. }) => break,
                skipped => skipped?,
            }
            index.offer(cursor.next);
        }
        Ok(index)
    }

    pub fn cursor(&self, next: Mark) -> Result<Cursor, LogError> {
        let mut file = File::open(&self.path).at(&self.path)?;
        file.seek(SeekFrom::Start(next.byte)).at(&self.path)?;
        let file = BufReader::with_capacity(STRIDE as usize, file);
        Ok(Cursor { segment: self.clone(), file, next })
    }

    /// Copies the records that were there when this was cloned.
    pub fn copy_to(&self, folder: &Path) -> Result<(), LogError> {
        let target = folder.join(self.path.file_name().unwrap_or_default());
        let mut records = File::open(&self.path).at(&self.path)?.take(self.info.bytes);
        let mut copy = File::create(&target).at(&target)?;
        std::io::copy(&mut records, &mut copy).at(&target)?;
        copy.sync_data().at(&target)
    }
}

/// Reads a segment's records in order.
pub struct Cursor {
    segment: Segment,
    file: BufReader<File>,
    next: Mark,
}

impl Cursor {
    pub fn skip_to(mut self, sequence: u64) -> Result<Cursor, LogError> {
        while self.next.sequence < sequence {
            self.skip()?;
        }
        Ok(self)
    }

    fn skip(&mut self) -> Result<(), LogError> {
        let header = self.header()?;
        self.file.seek_relative(header.length.into()).at(&self.segment.path)?;
        self.next = self.next.after(&header);
        Ok(())
    }

    pub fn read(&mut self) -> Result<Vec<u8>, LogError> {
        let header = self.header()?;
        let mut payload = vec![0; header.length as usize];
        self.fill(&mut payload)?;
        if !header.matches(&payload) {
            return Err(self.damaged("does not match its checksum"));
        }
        self.next = self.next.after(&header);
        Ok(payload)
    }

    fn header(&mut self) -> Result<RecordHeader, LogError> {
        let mut bytes = [0; RecordHeader::BYTES];
        self.fill(&mut bytes)?;
        RecordHeader::decode(&bytes, self.segment.header.salt)
            .filter(|header| header.sequence == self.next.sequence)
            .ok_or_else(|| self.damaged("has a broken header"))
    }

    fn fill(&mut self, bytes: &mut [u8]) -> Result<(), LogError> {
        self.file.read_exact(bytes).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => self.damaged("is cut short"),
            _ => LogError::io(&self.segment.path, error),
        })
    }

    fn damaged(&self, how: &str) -> LogError {
        let Mark { sequence, byte } = self.next;
        LogError::damaged(&self.segment.path, byte, format_args!("record {sequence} {how}"))
    }
}

impl Mark {
    /// The mark that follows the record which starts here.
    pub fn after(self, header: &RecordHeader) -> Mark {
        Mark { sequence: self.sequence + 1, byte: self.byte + header.bytes() }
    }
}
