//! Which rows a sink writes.
//!
//! Invariant: the rows that a stretch of commits gives depend only on those commits and on the
//! [`Progress`] before them, so after a crash the same rows come again in the same order.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::spec::Emit;
use crate::connect::RowBuffer;
use crate::data::{Name, Timestamp, ValueRef};
use crate::format::json::put_first;
use crate::format::{LABEL, beside};
use crate::job::journal::{ChangeRow, ChangesPage, Journal, Key, ReadError, RowsQuery};

pub(super) const DIFF: &str = "_diff";
/// How many final rows are written at a time.
const PAGE_ROWS: usize = 20_000;
/// Of more rows than this that are taken back and not replaced, the oldest are forgotten.
const MOST_WITHDRAWN: usize = 100_000;

/// How far a sink has come.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Progress {
    /// The first commit that it has not read.
    pub sequence: u64,
    pub rows: u64,
    pub left_out: u64,
    /// For `first`: rows that were taken back, and are not to be written again if they return.
    withdrawn: BTreeSet<Key>,
    finals: Finals,
}

/// For `final`, whose rows wait in the journal and not in memory.
#[derive(Default, Serialize, Deserialize)]
struct Finals {
    /// When the sink's first commit was made.
    since: Option<Timestamp>,
    /// The last row written.
    written: Option<Key>,
    horizon: Option<Timestamp>,
    /// Whether rows before the horizon may be unwritten.
    due: bool,
    /// Two stretches of commits whose rows wait: the first commit of each, and its latest row.
    waiting: Vec<(u64, Timestamp)>,
}

impl Progress {
    pub fn starting_at(sequence: u64) -> Progress {
        Progress { sequence, ..Progress::default() }
    }

    /// The first commit whose rows may be unwritten.
    pub fn needed(&self) -> u64 {
        self.finals.waiting.first().map_or(self.sequence, |(sequence, _)| *sequence)
    }

    /// Whether there are rows to write before more commits are read.
    pub fn is_due(&self) -> bool {
        self.finals.due
    }

    /// Goes back for the rows that wait, if they are to wait no longer.
    pub fn resume(&mut self, emit: Emit) {
        if emit != Emit::Final {
            self.sequence = self.needed();
            self.finals = Finals { written: self.finals.written, ..Finals::default() };
        }
    }
}

/// Turns commits into rows.
pub(super) struct Selector {
    pub output: Name,
    pub emit: Emit,
    pub labelled: bool,
}

impl Selector {
    /// The lines that follow from `page`, which starts at `progress`.
    pub fn select(
        &self,
        journal: &Journal,
        page: &ChangesPage,
        progress: &mut Progress,
    ) -> Result<RowBuffer, ReadError> {
        let mut lines = RowBuffer::default();
        match self.emit {
            Emit::Current => changes(page).for_each(|row| self.line(row, &mut lines)),
            Emit::Changes => self.changes(page, &mut lines),
            Emit::First => self.firsts(page, progress, &mut lines),
            Emit::Final => {
                note_waiting(page, progress);
                self.finals(journal, &mut progress.finals, &mut lines)?;
            }
        }
        progress.sequence = page.next;
        progress.rows += lines.rows(0).len() as u64;
        Ok(lines)
    }

    /// The columns of the lines, if the query's `own` are known.
    pub fn columns(&self, own: Option<Vec<Name>>) -> Option<Vec<Name>> {
        let added = [(self.emit == Emit::Changes, DIFF), (self.labelled, LABEL)];
        let put_first = |names: Vec<Name>, (_, name): (_, &str)| {
            [name.into()].into_iter().chain(beside(name, &names)).collect()
        };
        Some(added.into_iter().filter(|(wanted, _)| *wanted).fold(own?, put_first))
    }

    fn changes(&self, page: &ChangesPage, lines: &mut RowBuffer) {
        let mut marked = Vec::new();
        for row in changes(page) {
            marked.clear();
            put_first(DIFF, ValueRef::Int(row.diff.into()), row.json, &mut marked);
            self.line(ChangeRow { diff: 1, json: &marked, ..row }, lines);
        }
    }

    fn firsts(&self, page: &ChangesPage, progress: &mut Progress, lines: &mut RowBuffer) {
        let Progress { withdrawn, left_out, finals, .. } = progress;
        for (_, _, commit) in &page.commits {
            // Those that `final` wrote before a change of query are not written again.
            let is_new = |row: &ChangeRow| Some(row.key()) > finals.written || !commit.revisable;
            for row in commit.changes.iter().filter(is_new) {
                if row.diff < 0 {
                    withdrawn.insert(row.key());
                } else if !withdrawn.remove(&row.key()) {
                    self.line(row, lines);
                    continue;
                }
                *left_out += 1;
            }
            while withdrawn.first().is_some_and(|oldest| oldest.time < commit.horizon)
                || withdrawn.len() > MOST_WITHDRAWN
            {
                withdrawn.pop_first();
            }
        }
    }

    fn finals(
        &self,
        journal: &Journal,
        finals: &mut Finals,
        lines: &mut RowBuffer,
    ) -> Result<(), ReadError> {
        let Finals { since: Some(since), horizon: Some(horizon), due: true, .. } = *finals else {
            return Ok(());
        };
        let after = finals.written.map(|key| key.to_string());
        let query = RowsQuery { limit: PAGE_ROWS, after, from: None, to: Some(horizon) };
        let page = journal.rows_committed_since(since, &self.output, query)?;
        for (time, origin, json) in &page.rows {
            self.line(ChangeRow { time: *time, origin: *origin, diff: 1, json }, lines);
            finals.written = Some(Key { time: *time, origin: *origin });
        }
        finals.due = page.next.is_some();
        finals.waiting.retain(|(_, latest)| finals.due || *latest >= horizon);
        Ok(())
    }

    fn line(&self, ChangeRow { time, origin, diff, json }: ChangeRow, lines: &mut RowBuffer) {
        lines.push(time, origin, diff, |line| match self.labelled {
            true => put_first(LABEL, ValueRef::Text(&self.output), json, line),
            false => line.extend_from_slice(json),
        });
    }
}

fn changes(page: &ChangesPage) -> impl Iterator<Item = ChangeRow<'_>> {
    page.commits.iter().flat_map(|(_, _, commit)| commit.changes.iter())
}

fn note_waiting(page: &ChangesPage, Progress { finals, left_out, .. }: &mut Progress) {
    for (sequence, committed, commit) in &page.commits {
        finals.since.get_or_insert(*committed);
        let mut latest = None;
        for row in commit.changes.iter() {
            if Some(row.key()) <= finals.written {
                *left_out += 1;
            } else {
                latest = latest.max(Some(row.time));
            }
        }
        match (latest, &mut finals.waiting[..]) {
            (Some(latest), [_, (_, known)]) => *known = latest.max(*known),
            (Some(latest), _) => finals.waiting.push((*sequence, latest)),
            (None, _) => {}
        }
        let moved = latest.is_some() || Some(commit.horizon) > finals.horizon;
        finals.due |= moved && !finals.waiting.is_empty();
        finals.horizon = finals.horizon.max(Some(commit.horizon));
    }
}
