//! What a live job commits beside its results: enough to go on, and to find how it got there.
//!
//! Stored as one byte that holds the format's version, then [`State`] in postcard's encoding. That
//! encoding has no field names, so any change to these types needs a new version and a migration.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::JobError;
use super::references::Version;
use super::spec::{OutputSpec, Spec};
use crate::data::{Ticks, Timestamp};
use crate::dataflow::Reason;
use crate::job::clock::{Clocks, Marks};
use crate::job::journal::{ChangeRows, Journal};

const VERSION: u8 = 1;

/// For each input, for each partition, an offset. Reference inputs have none.
pub(super) type Offsets = Vec<Vec<u64>>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct State {
    /// Where reading goes on.
    pub ends: Offsets,
    /// The rounds since the last commit that read anything.
    pub steps: Vec<Step>,
    /// The commit after which recovery starts to read again.
    pub replay_from: u64,
    pub clocks: Clocks,
    pub uptime: Ticks,
    /// For each part, the greatest time that any row has had.
    pub greatest: Vec<Timestamp>,
    /// For each input that is another job's output, how far that had got.
    pub upstream: Vec<Option<Marks>>,
    /// For each input, the time before which its rows are ignored.
    pub floors: Vec<Timestamp>,
    /// How far behind the watermark the memory limit lets the horizon be.
    pub span: Ticks,
    /// For each input, the versions of its reference data, the oldest first.
    pub references: Vec<Vec<Version>>,
    /// Events before these offsets are read only to fill the windows of a new query.
    pub cut: Offsets,
    pub outputs: Vec<OutputState>,
    /// Times for which a backfill has had the last word.
    pub frozen: Vec<Range<Timestamp>>,
    pub counts: Counts,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Step {
    /// Where it stopped reading.
    pub ends: Offsets,
    /// What its events were judged against.
    pub marks: Vec<Marks>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct OutputState {
    /// Rows before this belong to an earlier query, or to the time before the job.
    pub final_before: Timestamp,
    pub before: Predecessor,
    pub added: u64,
    pub retracted: u64,
    /// Changes to rows that were final.
    pub suppressed: u64,
}

impl OutputState {
    /// Whether its rows can depend on events from before the cut.
    pub fn needs_history(&self, planned: &OutputSpec) -> bool {
        planned.waits || self.before != Predecessor::Immediate
    }

    pub fn count(&mut self, changes: &ChangeRows) {
        let retracted = changes.iter().filter(|change| change.diff < 0).count() as u64;
        (self.added, self.retracted) =
            (self.added + changes.len() as u64 - retracted, self.retracted + retracted);
    }
}

/// Which rows were given before the present query took over.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Predecessor {
    /// Those before `final_before`, from the events before the cut.
    Waited,
    /// Those of the events before the cut, whatever their time.
    Immediate,
    /// None, and none before `final_before` is wanted.
    Unwanted,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Counts {
    pub events: u64,
    pub adjusted: u64,
    pub rejected: BTreeMap<Reason, u64>,
    /// Events that retention removed before they were read.
    pub lost: u64,
    /// The results that lack events which came too late, and how many such events there were.
    pub missed: Option<(Range<Timestamp>, u64)>,
}

impl Counts {
    /// Notes an event that came too late for the results in `range`.
    pub fn miss(&mut self, range: Range<Timestamp>) {
        let (known, events) = self.missed.get_or_insert((range.clone(), 0));
        (*known, *events) = (known.start.min(range.start)..known.end.max(range.end), *events + 1);
    }

    /// Notes that the results in `range` now lack nothing.
    pub fn repaired(&mut self, range: &Range<Timestamp>) {
        if let Some((known, _)) = &mut self.missed {
            known.start = if range.contains(&known.start) { range.end } else { known.start };
            known.end = if range.contains(&known.end.plus(-1)) { range.start } else { known.end };
        }
        self.missed.take_if(|(known, _)| known.is_empty());
    }
}

impl State {
    /// How far an output has got. What was final before this query ran is behind both marks.
    pub fn marks_of(&self, spec: &Spec, output: usize) -> Marks {
        let (Marks { watermark, horizon }, planned) =
            (self.clocks.marks[spec.outputs[output].part], &spec.outputs[output]);
        let past = self.outputs[output].final_before;
        Marks {
            watermark: watermark.max(past),
            horizon: if planned.waits { horizon.max(past) } else { horizon },
        }
    }

    /// Whether events from before the cut are still to be read.
    pub fn is_rebuilding(&self) -> bool {
        self.ends.iter().flatten().zip(self.cut.iter().flatten()).any(|(end, cut)| end < cut)
    }

    pub fn encode(&self) -> Result<Vec<u8>, JobError> {
        postcard::to_extend(self, vec![VERSION])
            .map_err(|error| JobError::Failed(error.to_string()))
    }

    pub fn decode(sequence: u64, bytes: &[u8]) -> Result<State, JobError> {
        let unreadable =
            |cause: String| JobError::Failed(format!("commit {sequence} of the journal {cause}"));
        match bytes {
            [VERSION, state @ ..] => {
                postcard::from_bytes(state).map_err(|e| unreadable(format!("is damaged: {e}")))
            }
            _ => Err(unreadable("has a newer format than this version of Freshet reads".into())),
        }
    }

    /// The state in one commit.
    pub fn at(journal: &Journal, sequence: u64) -> Result<State, JobError> {
        match journal.states(sequence, 0)?.first() {
            Some((found, bytes)) if *found == sequence => State::decode(sequence, bytes),
            _ => Err(JobError::Failed(format!("commit {sequence} is missing from the journal"))),
        }
    }
}
