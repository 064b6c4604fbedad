//! Reading a journal: its changes in the order of commit, and its current rows in the order of time.

use std::fmt;
use std::str::FromStr;

use super::bytes::Key;
use super::merge::Merge;
use super::rejects::REJECTS;
use super::run::Reader;
use super::{Journal, OutputCommit, StoredReject, TAIL_BYTES, tables};
use crate::data::{Origin, Timestamp};
use crate::log::LogError;

/// A page ends once it holds this much, whatever its limit.
const PAGE_BYTES: usize = 8 << 20;
/// Begins a cursor into the rejects of sinks.
const OF_SINKS: &str = "sinks-";

/// Why a journal could not be read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The text is not a cursor, or is one that this job never gave.
    #[error("`{0}` is not a cursor that this job gave")]
    BadCursor(String),
    /// The changes at the cursor have been removed.
    #[error("the changes from there on are older than `keep_results`, and are no longer kept")]
    Expired {
        /// The first commit that is kept.
        oldest: u64,
    },
    /// The files could not be read.
    #[error(transparent)]
    Storage(#[from] LogError),
}

/// The place of one change in an output's stream of changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ChangeCursor {
    /// The commit.
    pub sequence: u64,
    /// The index among that commit's changes to the output.
    pub index: usize,
}

impl fmt::Display for ChangeCursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.sequence, self.index)
    }
}

impl FromStr for ChangeCursor {
    type Err = ReadError;

    fn from_str(text: &str) -> Result<ChangeCursor, ReadError> {
        let parse = |(sequence, index): (&str, &str)| {
            Some(ChangeCursor { sequence: sequence.parse().ok()?, index: index.parse().ok()? })
        };
        text.split_once('-').and_then(parse).ok_or_else(|| ReadError::BadCursor(text.into()))
    }
}

/// A stretch of one output's commits.
#[derive(Debug, Default)]
pub struct ChangesPage {
    /// Each commit's sequence number, when it was made, and what it did to the output.
    pub commits: Vec<(u64, Timestamp, OutputCommit)>,
    /// The sequence number to go on from.
    pub next: u64,
}

/// Which rows are wanted.
#[derive(Clone, Debug, Default)]
pub struct RowsQuery {
    /// At most this many, and at least one.
    pub limit: usize,
    /// The `next` of the page before.
    pub after: Option<String>,
    /// Those stamped at or after this time.
    pub from: Option<Timestamp>,
    /// Those stamped before this time.
    pub to: Option<Timestamp>,
}

/// Current rows, by time and origin.
#[derive(Clone, Debug, Default)]
pub struct RowsPage {
    /// Each row's time, origin and JSON object.
    pub rows: Vec<(Timestamp, Origin, Vec<u8>)>,
    /// The output's watermark, which is [`Timestamp::DAWN`] before it has one.
    pub watermark: Timestamp,
    /// The cursor of the next page, if more rows follow. It names a place in the order of rows,
    /// so neither corrections nor compaction move it.
    pub next: Option<String>,
}

/// Rejects, in the order that they were committed.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct RejectsPage {
    /// What was set aside.
    pub rejects: Vec<StoredReject>,
    /// The cursor of the next page, if more follow.
    pub next: Option<String>,
}

impl Journal {
    /// The engine's states from commit `from` on: about `max_bytes` of commits, and at least one
    /// if there is any.
    pub fn states(&self, from: u64, max_bytes: usize) -> Result<Vec<(u64, Vec<u8>)>, LogError> {
        let records = self.log.read(from, max_bytes)?;
        records.iter().map(|record| Ok((record.0, self.decode(record)?.state.into()))).collect()
    }

    /// What the commits from `from` on did to `output`: about `max_bytes` of them. A commit that
    /// changed no row is listed too, for its watermark.
    pub fn changes(
        &self,
        output: &str,
        from: u64,
        max_bytes: usize,
    ) -> Result<ChangesPage, ReadError> {
        if from > self.range().end {
            return Err(ReadError::BadCursor(from.to_string()));
        }
        let records = self.log.read(from, max_bytes);
        // Asked after the read, because the log can be trimmed at any moment.
        let oldest = self.range().start;
        if from < oldest {
            return Err(ReadError::Expired { oldest });
        }
        let mut page = ChangesPage { commits: Vec::new(), next: from };
        for record in &records? {
            let commit = self.decode(record)?;
            let section = commit.section(output).map(|section| section.to_commit());
            page.commits.extend(section.map(|section| (record.0, commit.committed, section)));
            page.next = record.0 + 1;
        }
        Ok(page)
    }

    /// A page of the current rows of `output`, corrections applied.
    pub fn rows(&self, output: &str, query: RowsQuery) -> Result<RowsPage, ReadError> {
        self.rows_committed_since(self.expiry(), output, query)
    }

    /// As [`Self::rows`], for a reader whose pin keeps rows for longer than others see them.
    pub fn rows_committed_since(
        &self,
        since: Timestamp,
        output: &str,
        query: RowsQuery,
    ) -> Result<RowsPage, ReadError> {
        let parse = |text: &String| text.parse().map_err(|()| ReadError::BadCursor(text.clone()));
        let after: Option<Key> = query.after.as_ref().map(parse).transpose()?;
        let from = Key::first_at(query.from.unwrap_or(Timestamp::DAWN));
        let (start, end) = (after.map_or(from, |key| key.max(from)), query.to.map(Key::first_at));
        // Taken first, so that the rows are at least as new as the watermark says.
        let watermark = self.output(output).map_or(Timestamp::DAWN, |output| output.watermark);
        // On a full disk the tail stays long, and is still read.
        self.compact_beyond(4 * TAIL_BYTES).ok();

        let manifest = self.tables.manifest();
        let records = self.records(manifest.compacted..self.range().end, usize::MAX)?;
        let commits = self.decode_all(&records)?;
        let wanted = |key| key >= start && end.is_none_or(|end| key < end);
        let tail = Reader::of(tables::net(&commits, output, wanted).into_iter());
        let runs = manifest.runs(output).iter().filter(|run| run.newest >= since);
        let runs: Vec<_> = runs.copied().collect();
        let mut merge = Merge::new(&self.tables.folder, &runs, tail, start);

        let (mut page, mut bytes) = (RowsPage { watermark, ..RowsPage::default() }, 0);
        while let Some(entry) = merge.next_before(end)? {
            if entry.json.is_empty() || entry.committed < since || Some(entry.key) == after {
                continue;
            }
            if let Some(&(time, origin, _)) = page.rows.last()
                && (page.rows.len() >= query.limit || bytes >= PAGE_BYTES)
            {
                page.next = Some(Key { time, origin }.to_string());
                break;
            }
            bytes += entry.json.len();
            page.rows.push((entry.key.time, entry.key.origin, entry.json.into()));
        }
        Ok(page)
    }

    /// A page of the stored rejects. Those of sinks come last.
    pub fn rejects(&self, after: Option<String>, limit: usize) -> Result<RejectsPage, ReadError> {
        let rest =
            after.as_ref().and_then(|cursor| cursor.strip_prefix(OF_SINKS)).map(String::from);
        let mut page = RejectsPage::default();
        if rest.is_none() {
            let own = self.rows(REJECTS, RowsQuery { limit, after, ..RowsQuery::default() })?;
            let rejects = self.parse_rejects(own.rows.iter().map(|(_, _, json)| &json[..]))?;
            page = RejectsPage { rejects, next: own.next };
        }
        match self.refused().filter(|_| page.next.is_none()) {
            None => {}
            Some(_) if page.rejects.len() >= limit.max(1) => page.next = Some(OF_SINKS.into()),
            Some(refused) => {
                let more = refused
                    .rejects(rest.filter(|it| !it.is_empty()), limit - page.rejects.len())?;
                page.rejects.extend(more.rejects);
                page.next = more.next.map(|cursor| format!("{OF_SINKS}{cursor}"));
            }
        }
        Ok(page)
    }

    /// The rejects of about `max_bytes` of commits from `from` on, and the commit to go on from.
    pub fn rejects_from(
        &self,
        from: u64,
        max_bytes: usize,
    ) -> Result<(Vec<StoredReject>, u64), ReadError> {
        let page = self.changes(REJECTS, from, max_bytes)?;
        let rows = page.commits.iter().flat_map(|(_, _, section)| section.changes.iter());
        Ok((self.parse_rejects(rows.map(|row| row.json))?, page.next))
    }

    pub(super) fn parse_rejects<'a>(
        &self,
        rows: impl Iterator<Item = &'a [u8]>,
    ) -> Result<Vec<StoredReject>, LogError> {
        let parsed: Result<_, _> = rows.map(serde_json::from_slice).collect();
        parsed.map_err(|error| self.unreadable(format!("a reject cannot be read: {error}")))
    }
}
