//! The end of an output: its latest rows, found without reading the earlier ones.

use std::collections::VecDeque;

use super::bytes::Key;
use super::merge::Merge;
use super::rejects::REJECTS;
use super::run::{Entry, Reader, Run};
use super::{Journal, ReadError, StoredReject, TAIL_BYTES, tables};
use crate::data::Timestamp;
use crate::log::LogError;

/// Earlier rows are left out to stay within this, whatever number was asked for.
const LATEST_BYTES: usize = 32 << 20;

/// The current rows that have the latest times.
#[derive(Debug, Default)]
pub struct Latest {
    /// Each row's time and JSON object, in order of time.
    pub rows: VecDeque<(Timestamp, Vec<u8>)>,
    /// The first commit that they do not reflect.
    pub next: u64,
}

/// One output as it was after one commit.
struct View<'a> {
    journal: &'a Journal,
    runs: Vec<Run>,
    tail: Vec<Entry<'a>>,
    since: Timestamp,
}

impl Journal {
    /// The last `count` current rows of `output`.
    pub fn latest(&self, output: &str, count: usize) -> Result<Latest, ReadError> {
        // On a full disk the tail stays long, and is still read.
        self.compact_beyond(4 * TAIL_BYTES).ok();
        let (manifest, since) = (self.tables.manifest(), self.expiry());
        let mut latest = Latest { next: self.range().end, ..Latest::default() };
        let records = self.records(manifest.compacted..latest.next, usize::MAX)?;
        let tail = tables::net(&self.decode_all(&records)?, output, |_| true);
        let runs = manifest.runs(output).iter().filter(|run| run.newest >= since);
        let view = View { journal: self, runs: runs.copied().collect(), tail, since };
        let mut bytes = 0;
        view.visit(view.start_of_last(count)?, usize::MAX, |row| {
            bytes += row.json.len();
            latest.rows.push_back((row.key.time, row.json.into()));
            while latest.rows.len() > count || bytes > LATEST_BYTES && latest.rows.len() > 1 {
                bytes -= latest.rows.pop_front().map_or(0, |(_, json)| json.len());
            }
        })?;
        Ok(latest)
    }

    /// The last `count` stored rejects.
    pub fn latest_rejects(&self, count: usize) -> Result<Vec<StoredReject>, ReadError> {
        let rows = self.latest(REJECTS, count)?.rows;
        Ok(self.parse_rejects(rows.iter().map(|(_, json)| &json[..]))?)
    }
}

impl View<'_> {
    /// A time from which there are `count` rows and not many more, or else all that there are.
    /// Runs can only be read forward, so it is found by bisection.
    fn start_of_last(&self, count: usize) -> Result<Timestamp, LogError> {
        let of_runs = self.runs.iter().flat_map(|run| [run.first, run.last]);
        let times = of_runs.chain(self.tail.iter().map(|row| row.key)).map(|key| key.time.0);
        let Some((mut early, last)) = times.clone().min().zip(times.max()) else {
            return Ok(Timestamp::DAWN);
        };
        let (mut late, too_many) = (last.saturating_add(1), 2 * count);
        let mut from_early = self.visit(Timestamp(early), too_many, |_| ())?;
        while from_early == too_many && early + 1 < late {
            let middle = early.midpoint(late);
            match self.visit(Timestamp(middle), too_many, |_| ())? {
                found if found < count => late = middle,
                found => (early, from_early) = (middle, found),
            }
        }
        Ok(Timestamp(early))
    }

    /// Shows `see` at most `most` rows from the time `from` on, and says how many that was.
    fn visit(
        &self,
        from: Timestamp,
        most: usize,
        mut see: impl FnMut(Entry),
    ) -> Result<usize, LogError> {
        let start = Key::first_at(from);
        let tail = Reader::of(self.tail.iter().copied().skip_while(|row| row.key < start));
        let mut merge = Merge::new(&self.journal.tables.folder, &self.runs, tail, start);
        let mut seen = 0;
        while seen < most
            && let Some(row) = merge.next_before(None)?
        {
            if !row.json.is_empty() && row.committed >= self.since {
                see(row);
                seen += 1;
            }
        }
        Ok(seen)
    }
}
