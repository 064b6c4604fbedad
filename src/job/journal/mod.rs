//! A job's journal: the log of its committed rounds, and the current rows that follow from it.
//!
//! Invariant: one record holds all that a round did, and nothing of it is seen before that record
//! is synced. The sorted runs only repeat what the log has said, so a crash at any moment loses
//! none of it.

mod bytes;
mod commit;
mod latest;
mod merge;
mod read;
mod refused;
mod rejects;
mod run;
mod tables;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

use parking_lot::Mutex;

pub use bytes::Key;
pub use commit::{ChangeRow, ChangeRows, Commit, OutputCommit};
pub use latest::Latest;
pub use read::{ChangeCursor, ChangesPage, ReadError, RejectsPage, RowsPage, RowsQuery};
pub use rejects::{EventPosition, StoredReject};

use crate::data::{DAY, Name, Ticks, Timestamp, same_name};
use crate::log::{Log, LogError, LogOptions, Signal};
use commit::Stored;
use rejects::{Allowance, REJECTS};
use tables::Tables;

const LOG: &str = "log";
const ROWS: &str = "rows";
/// Every page of rows reads the records that are in no run, so this much of them makes one.
const TAIL_BYTES: u64 = 512 << 10;
/// How much of the log is sorted in memory at a time.
const SORT_BYTES: usize = 16 << 20;

/// What a journal keeps.
#[derive(Clone, Copy, Debug)]
pub struct JournalSettings {
    /// For how long after their commit rows, changes and rejects can be read.
    pub keep_results: Ticks,
    /// How many bytes of rejects are stored a day for each reason. `None` keeps all, whole.
    pub reject_bytes: Option<u64>,
    /// The size of the log's files, which are removed whole.
    pub segment_bytes: u64,
}

impl Default for JournalSettings {
    fn default() -> JournalSettings {
        let reject_bytes = Some(32 << 20);
        JournalSettings { keep_results: 7 * DAY, reject_bytes, segment_bytes: 32 << 20 }
    }
}

/// An output as of the last commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OutputInfo {
    /// Its name.
    pub name: Name,
    /// How far its results are known.
    pub watermark: Timestamp,
    /// No change before this time will follow, but for a backfill.
    pub horizon: Timestamp,
    /// Whether a late event can take a row back.
    pub revisable: bool,
}

/// The results of one job.
pub struct Journal {
    log: Log,
    tables: Tables,
    refused: refused::Refused,
    signal: Signal,
    keep_results: Mutex<Ticks>,
    writing: Mutex<Writing>,
    outputs: Mutex<Vec<OutputInfo>>,
    pins: Mutex<HashMap<String, u64>>,
    /// About how much of the log is in no run.
    tail_bytes: AtomicU64,
    compacting: Mutex<()>,
    /// Held while files are removed or copied. When the log's first record was committed.
    tidying: Mutex<Timestamp>,
}

struct Writing {
    /// Each commit is later than the last, whatever the system's clock does.
    committed: Timestamp,
    allowance: Allowance,
}

impl Journal {
    /// Opens the journal in `folder`, or begins one.
    pub fn open(
        folder: impl AsRef<Path>,
        settings: JournalSettings,
    ) -> Result<Arc<Journal>, LogError> {
        let folder = folder.as_ref();
        let options = LogOptions { segment_bytes: settings.segment_bytes };
        let allowance = Allowance::new(settings.reject_bytes);
        let journal = Journal {
            log: Log::open(folder.join(LOG), options)?,
            tables: Tables::open(folder.join(ROWS))?,
            refused: refused::Refused::open(folder.join(refused::FOLDER), settings)?,
            signal: Signal::default(),
            keep_results: settings.keep_results.into(),
            writing: Writing { committed: Timestamp(0), allowance }.into(),
            outputs: Mutex::default(),
            pins: Mutex::default(),
            // Unknown, and so taken to be long.
            tail_bytes: u64::from(u32::MAX).into(),
            compacting: Mutex::default(),
            tidying: Mutex::default(),
        };
        let (range, compacted) = (journal.range(), journal.tables.manifest().compacted);
        if !(range.start..=range.end).contains(&compacted) {
            let cause = format!("the rows end at commit {compacted}, but the log holds {range:?}");
            return Err(journal.unreadable(cause));
        }
        for record in &journal.records(range.end.saturating_sub(1)..range.end, 1)? {
            let last = journal.decode(record)?;
            journal.writing.lock().committed = last.committed;
            let outputs = last.sections.iter().filter(|section| section.name != REJECTS);
            *journal.outputs.lock() = outputs.map(|section| section.to_commit().info()).collect();
        }
        *journal.tidying.lock() = journal.committed(range.start)?.unwrap_or_default();
        Ok(Arc::new(journal))
    }

    /// Stores a round, and gives its sequence number once it is synced.
    pub fn append(&self, commit: &Commit) -> Result<u64, LogError> {
        let mut writing = self.writing.lock();
        let now = writing.committed.plus(1).max(SystemTime::now().into());
        writing.committed = now;
        let rejects = writing.allowance.admit(&commit.rejects, now);
        let sections = commit.outputs.iter().chain(&rejects);
        let (sequence, bytes) = commit::encode(now, &commit.state, sections, |parts| {
            (self.log.append(parts), parts.iter().map(|part| part.len() as u64).sum())
        });
        let sequence = sequence?;
        self.tail_bytes.fetch_add(bytes, Relaxed);
        *self.outputs.lock() = commit.outputs.iter().map(OutputCommit::info).collect();
        self.signal.notify();
        Ok(sequence)
    }

    /// The commits that are kept.
    pub fn range(&self) -> Range<u64> {
        self.log.range()
    }

    /// The output of the last commit that has this name.
    pub fn output(&self, name: &str) -> Option<OutputInfo> {
        self.outputs.lock().iter().find(|output| same_name(&output.name, name)).cloned()
    }

    /// Notified after each commit.
    pub fn signal(&self) -> &Signal {
        &self.signal
    }

    /// Keeps the commits from `sequence` on, and their rows. Pins are not stored.
    pub fn pin(&self, owner: &str, sequence: u64) {
        self.pins.lock().insert(owner.into(), sequence);
    }

    /// Drops the pin of `owner`.
    pub fn unpin(&self, owner: &str) {
        self.pins.lock().remove(owner);
    }

    /// Changes [`JournalSettings::keep_results`].
    pub fn keep_results_for(&self, ticks: Ticks) {
        *self.keep_results.lock() = ticks;
    }

    /// Sorts new changes into runs, merges runs, and removes what has expired.
    pub fn maintain(&self) -> Result<(), LogError> {
        let Some(mut oldest) = self.tidying.try_lock() else { return Ok(()) };
        if let Some(refused) = self.refused() {
            refused.keep_results_for(*self.keep_results.lock());
            refused.maintain().ok();
        }
        // A full disk fails the compaction, which must not keep space from being freed.
        let compacted = self.compact_beyond(TAIL_BYTES);
        if *oldest < self.expiry() {
            self.trim()?;
            *oldest = self.committed(self.range().start)?.unwrap_or_default();
        }
        self.tables.tidy(*oldest).and(compacted)
    }

    /// Makes a consistent copy in `folder`, while commits go on.
    pub fn copy_to(&self, folder: impl AsRef<Path>) -> Result<(), LogError> {
        let _tidying = self.tidying.lock();
        self.refused().map(|it| it.copy_to(folder.as_ref().join(refused::FOLDER))).transpose()?;
        self.tables.copy_to(&folder.as_ref().join(ROWS))?;
        self.log.copy_to(folder.as_ref().join(LOG))
    }

    /// What was committed before this has expired.
    fn expiry(&self) -> Timestamp {
        Timestamp::from(SystemTime::now()).plus(-*self.keep_results.lock())
    }

    /// Puts the tail in runs, if it is longer than `bytes`.
    fn compact_beyond(&self, bytes: u64) -> Result<(), LogError> {
        if self.tail_bytes.load(Relaxed) <= bytes {
            return Ok(());
        }
        let _compacting = self.compacting.lock();
        let (tail_bytes, end) = (self.tail_bytes.load(Relaxed), self.range().end);
        loop {
            let from = self.tables.manifest().compacted;
            let records = self.records(from..end, SORT_BYTES)?;
            let Some((last, _)) = records.last() else { break };
            self.tables.add(&self.decode_all(&records)?, last + 1)?;
        }
        self.tail_bytes.fetch_sub(tail_bytes, Relaxed);
        Ok(())
    }

    /// Removes the log's files in which every commit has expired and is needed by nothing.
    fn trim(&self) -> Result<(), LogError> {
        let needed = self.tables.manifest().compacted.min(self.range().end.saturating_sub(1));
        let needed = self.pins.lock().values().fold(needed, |least, &pin| least.min(pin));
        for end in self.log.segments().into_iter().map(|segment| segment.records.end) {
            let last = || self.committed(end.saturating_sub(1));
            if end > needed || last()?.is_none_or(|committed| committed >= self.expiry()) {
                break;
            }
            self.log.trim_before(end)?;
        }
        Ok(())
    }

    /// When commit `sequence` was made.
    fn committed(&self, sequence: u64) -> Result<Option<Timestamp>, LogError> {
        let records = self.log.read(sequence, 1)?;
        records.first().map(|record| Ok(self.decode(record)?.committed)).transpose()
    }

    /// The first of the records in `range`, up to about `max_bytes`.
    fn records(&self, mut range: Range<u64>, max_bytes: usize) -> Result<Vec<Numbered>, LogError> {
        let (mut records, mut left) = (Vec::new(), max_bytes);
        while !range.is_empty() && left > 0 {
            let read = self.log.read_range(range.clone(), left.min(SORT_BYTES))?;
            range.start = read.last().map_or(range.end, |(last, _)| last + 1);
            left = left.saturating_sub(read.iter().map(|(_, bytes)| bytes.len()).sum());
            records.extend(read);
        }
        Ok(records)
    }

    fn decode<'a>(&self, (sequence, bytes): &'a Numbered) -> Result<Stored<'a>, LogError> {
        Stored::decode(bytes)
            .ok_or_else(|| self.unreadable(format!("commit {sequence} is in an unknown format")))
    }

    fn decode_all<'a>(&self, records: &'a [Numbered]) -> Result<Vec<Stored<'a>>, LogError> {
        records.iter().map(|record| self.decode(record)).collect()
    }

    fn unreadable(&self, cause: String) -> LogError {
        LogError::io(self.log.folder(), io::Error::new(io::ErrorKind::InvalidData, cause))
    }
}

/// A record of the log, after its sequence number.
type Numbered = (u64, Vec<u8>);

impl OutputCommit {
    fn info(&self) -> OutputInfo {
        let OutputCommit { watermark, horizon, revisable, .. } = *self;
        OutputInfo { name: self.name.clone(), watermark, horizon, revisable }
    }
}
