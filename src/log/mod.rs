//! The durable append-only log: opaque records, numbered densely from 0, in a folder of segments.
//!
//! Invariant: a record is acknowledged, and can be read, only once it is synced, and it never
//! changes afterwards. A log has no thread and keeps no file open, so an idle one costs nothing.
//! Only one [`Log`] at a time may have a folder.

mod error;
mod files;
mod frame;
mod group;
mod recover;
mod segment;
mod signal;
mod writer;

use std::collections::VecDeque;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use parking_lot::{Mutex, RwLock};

pub use error::{At, LogError};
pub use files::{MAX_NAME, check_name, read_json, write_atomically, write_json};
pub use files::{create_folder, list_folder, remove_drafts, sync_folder};
use frame::RecordHeader;
use group::GroupCommit;
pub use segment::SegmentInfo;
use segment::{Index, Mark, Segment};
pub use signal::{Signal, Subscription};
use writer::Writer;

/// How many sealed segments keep their index. Another is indexed anew when it is read.
const KEPT_INDEXES: usize = 4;

/// How a log is laid out.
#[derive(Clone, Copy, Debug)]
pub struct LogOptions {
    /// A segment that has reached this size takes no more writes.
    pub segment_bytes: u64,
}

impl Default for LogOptions {
    fn default() -> LogOptions {
        LogOptions { segment_bytes: 32 << 20 }
    }
}

/// A log, which any number of threads may append to and read.
pub struct Log {
    folder: PathBuf,
    options: Mutex<LogOptions>,
    group: GroupCommit,
    writer: Mutex<Writer>,
    /// Never held over a system call, so that reads and appends do not wait for each other.
    shelf: Mutex<Shelf>,
    /// Shared by copies, to keep segments from being removed under them.
    removal: RwLock<()>,
}

/// The records that are kept and synced.
struct Shelf {
    sealed: VecDeque<Segment>,
    last: Segment,
    last_index: Index,
    /// By the first record of their segments, the latest used first.
    indexes: VecDeque<(u64, Index)>,
}

impl Shelf {
    fn segments(&self) -> impl Iterator<Item = &Segment> {
        self.sealed.iter().chain([&self.last])
    }

    fn range(&self) -> Range<u64> {
        self.sealed.front().unwrap_or(&self.last).header.first..self.last.info.records.end
    }

    fn keep_index(&mut self, first: u64, index: Index) {
        self.indexes.push_front((first, index));
        self.indexes.truncate(KEPT_INDEXES);
    }

    /// The segment of a record or else the oldest, and a mark to read it from if one is at hand.
    fn find(&mut self, sequence: u64) -> (Segment, Option<Mark>) {
        let place = self.sealed.partition_point(|segment| segment.info.records.end <= sequence);
        let Some(segment) = self.sealed.get(place).cloned() else {
            return (self.last.clone(), Some(self.last_index.before(sequence)));
        };
        if sequence <= segment.header.first {
            let start = segment.start();
            return (segment, Some(start));
        }
        let kept = self.indexes.iter().position(|(first, _)| *first == segment.header.first);
        let mark = kept.and_then(|kept| self.indexes.remove(kept)).map(|(first, index)| {
            let mark = index.before(sequence);
            self.keep_index(first, index);
            mark
        });
        (segment, mark)
    }
}

impl Log {
    /// Opens or makes the log in `folder`, and repairs a torn tail.
    ///
    /// The last segment is checked whole. Of the others only the headers and sizes are, and damage
    /// inside them is reported by the read that meets it.
    pub fn open(folder: impl AsRef<Path>, options: LogOptions) -> Result<Log, LogError> {
        let (sealed, last, last_index) = recover::open(folder.as_ref())?;
        let shelf = Shelf { sealed: sealed.into(), last, last_index, indexes: VecDeque::new() };
        Ok(Log {
            folder: folder.as_ref().into(),
            options: Mutex::new(options),
            group: GroupCommit::default(),
            writer: Mutex::default(),
            shelf: Mutex::new(shelf),
            removal: RwLock::default(),
        })
    }

    /// Where the log is.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Changes the options from the next append on.
    pub fn set_options(&self, options: LogOptions) {
        *self.options.lock() = options;
    }

    /// Appends one record made of `parts`, and returns its number once it is synced. Callers at
    /// the same time share a sync. After an error the log is as it was.
    pub fn append(&self, parts: &[&[u8]]) -> Result<u64, LogError> {
        self.group.join(parts, |records| self.append_all(records))
    }

    /// Appends records with one sync, and returns the number of the first. After an error the log
    /// is as it was; after a crash it may hold the first few.
    pub fn append_all(&self, records: &[Vec<&[u8]>]) -> Result<u64, LogError> {
        let mut writer = self.writer.lock();
        let LogOptions { segment_bytes } = *self.options.lock();
        if writer.sealed || self.shelf.lock().last.info.bytes >= segment_bytes {
            self.seal_with(&mut writer)?;
        }
        let last = self.shelf.lock().last.clone();
        let marks = writer.write(&last, records).at(&last.path)?;
        let mut shelf = self.shelf.lock();
        shelf.last.info.modified = SystemTime::now();
        for mark in marks {
            shelf.last_index.offer(mark);
            shelf.last.end_at(mark);
        }
        Ok(last.info.records.end)
    }

    /// Starts a new segment, so that the records so far can be dropped apart from later ones.
    pub fn seal(&self) -> Result<(), LogError> {
        self.seal_with(&mut self.writer.lock())
    }

    fn seal_with(&self, writer: &mut Writer) -> Result<(), LogError> {
        let last = self.shelf.lock().last.clone();
        if last.info.records.is_empty() {
            return Ok(());
        }
        writer.cut(&last).at(&last.path)?;
        writer.sealed = true;
        let next = Segment::create(&self.folder, Some(&last))?;
        writer.sealed = false;
        let mut shelf = self.shelf.lock();
        let index = std::mem::replace(&mut shelf.last_index, Index::new(&next));
        shelf.keep_index(last.header.first, index);
        shelf.sealed.push_back(last);
        shelf.last = next;
        Ok(())
    }

    /// The records that are kept and synced.
    pub fn range(&self) -> Range<u64> {
        self.shelf.lock().range()
    }

    /// The segments, oldest first. Only the last can be empty.
    pub fn segments(&self) -> Vec<SegmentInfo> {
        self.shelf.lock().segments().map(|segment| segment.info.clone()).collect()
    }

    /// The size of the log on disk.
    pub fn bytes(&self) -> u64 {
        self.shelf.lock().segments().map(|segment| segment.info.bytes).sum()
    }

    /// Consecutive records with their numbers, starting at `from` or at the oldest kept. Stops once
    /// it has `max_bytes` or at the end of a segment, and is empty only at the end of the log.
    pub fn read(&self, from: u64, max_bytes: usize) -> Result<Vec<(u64, Vec<u8>)>, LogError> {
        self.read_range(from..u64::MAX, max_bytes)
    }

    /// As [`Log::read`], but stops at the end of `wanted` too.
    pub fn read_range(
        &self,
        wanted: Range<u64>,
        max_bytes: usize,
    ) -> Result<Vec<(u64, Vec<u8>)>, LogError> {
        let (mut records, mut bytes) = (Vec::new(), 0);
        self.read_while(wanted, |sequence, record| {
            bytes += RecordHeader::BYTES + record.len();
            records.push((sequence, record));
            Ok(bytes < max_bytes)
        })?;
        Ok(records)
    }

    /// As [`Log::read_range`], but hands each record to `take`, which says whether to go on.
    pub fn read_while(
        &self,
        wanted: Range<u64>,
        mut take: impl FnMut(u64, Vec<u8>) -> Result<bool, LogError>,
    ) -> Result<(), LogError> {
        let (mut cursor, wanted) = loop {
            let (segment, mark) = self.shelf.lock().find(wanted.start);
            let kept = segment.info.records.clone();
            let wanted = wanted.start.max(kept.start)..wanted.end.min(kept.end);
            if wanted.is_empty() {
                return Ok(());
            }
            let mark = mark.map_or_else(|| self.index(&segment, &wanted), Ok);
            match mark.and_then(|mark| segment.cursor(mark)?.skip_to(wanted.start)) {
                // It was trimmed meanwhile.
                Err(_) if self.range().start > kept.start => {}
                cursor => break (cursor?, wanted),
            }
        };
        for sequence in wanted.clone() {
            let more = match cursor.read() {
                // The next read begins there, and reports it.
                Err(_) if sequence > wanted.start => false,
                record => take(sequence, record?)?,
            };
            if !more {
                break;
            }
        }
        Ok(())
    }

    fn index(&self, segment: &Segment, wanted: &Range<u64>) -> Result<Mark, LogError> {
        let index = segment.index()?;
        let mark = index.before(wanted.start);
        self.shelf.lock().keep_index(segment.header.first, index);
        Ok(mark)
    }

    /// The number of the first record that is not `before`, or the end of the log. All records
    /// that are `before` must come ahead of the others.
    pub fn partition_point(
        &self,
        mut before: impl FnMut(u64, Vec<u8>) -> Result<bool, LogError>,
    ) -> Result<u64, LogError> {
        let mut before = |sequence: u64| match self.read_range(sequence..sequence + 1, 0)?.pop() {
            Some((_, record)) => before(sequence, record),
            None => Ok(sequence < self.range().start),
        };
        // The first record of a segment is read without its index.
        let segments = self.segments();
        let records = |place: u64| &segments[place as usize].records;
        let after = bisect(1..segments.len() as u64, |place| before(records(place).start))?;
        bisect(records(after - 1).clone(), before)
    }

    /// Removes the segments that hold no record from `sequence` on.
    pub fn trim_before(&self, sequence: u64) -> Result<(), LogError> {
        let _removal = self.removal.write();
        // These go first, since on a full disk they make the room for a new segment.
        self.remove_sealed(sequence)?;
        if sequence >= self.range().end {
            self.seal()?;
            self.remove_sealed(sequence)?;
        }
        Ok(())
    }

    fn remove_sealed(&self, before: u64) -> Result<(), LogError> {
        let expired = |segment: &mut Segment| segment.info.records.end <= before;
        let next = || self.shelf.lock().sealed.pop_front_if(expired);
        while let Some(segment) = next() {
            if let Err(error) = std::fs::remove_file(&segment.path).at(&segment.path)
                && !error.is_not_found()
            {
                self.shelf.lock().sealed.push_front(segment);
                return Err(error);
            }
            // One at a time, so that a crash leaves no gap.
            sync_folder(&self.folder)?;
        }
        Ok(())
    }

    /// Copies the records that are there now into the empty `folder`, while appends go on.
    pub fn copy_to(&self, folder: impl AsRef<Path>) -> Result<(), LogError> {
        let (folder, _removal) = (folder.as_ref(), self.removal.read());
        let segments: Vec<Segment> = self.shelf.lock().segments().cloned().collect();
        create_folder(folder)?;
        segments.iter().try_for_each(|segment| segment.copy_to(folder))?;
        sync_folder(folder)
    }
}

fn bisect(
    mut range: Range<u64>,
    mut before: impl FnMut(u64) -> Result<bool, LogError>,
) -> Result<u64, LogError> {
    while !range.is_empty() {
        let middle = range.start.midpoint(range.end);
        range = if before(middle)? { middle + 1..range.end } else { range.start..middle };
    }
    Ok(range.start)
}

#[cfg(test)]
mod tests;
