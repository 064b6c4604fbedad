//! Which of the dataflow's changes go into the journal.
//!
//! Invariant: a retraction only ever names a row that was really logged. So rows that an earlier
//! query or a backfill gave, or that lie before the job's start, are final, and whatever the present
//! query has to say about them is suppressed.

use super::feed::Address;
use super::spec::Spec;
use super::state::{Predecessor, State};
use crate::data::{Batch, Origin, Timestamp};
use crate::dataflow::net_changes;
use crate::format::{Encoder, Style};
use crate::job::journal::ChangeRows;

pub(super) struct Gate {
    output: usize,
    encoder: Encoder,
    /// In a union with a branch that waits, the rows of the others wait here, so that the whole
    /// output can be cut at one time.
    early: Vec<Batch>,
}

impl Gate {
    pub fn for_each_output(spec: &Spec) -> Vec<Gate> {
        let gate = |(output, planned): (usize, &crate::plan::Output)| Gate {
            output,
            encoder: Encoder::new(Style::Lines, None, planned.columns.as_deref()),
            early: vec![],
        };
        spec.plan.outputs.iter().enumerate().map(gate).collect()
    }

    /// The time of the first row that waits here.
    pub fn due(&self) -> Timestamp {
        self.early
            .iter()
            .flat_map(|batch| batch.times.iter().copied())
            .min()
            .unwrap_or(Timestamp::NEVER)
    }

    /// Holds back the rows that are not yet due, and gives the rest with those that now are.
    pub fn release(
        &mut self,
        spec: &Spec,
        watermark: Timestamp,
        mut batches: Vec<Batch>,
    ) -> Vec<Batch> {
        if spec.outputs[self.output].waits {
            batches.append(&mut self.early);
            for batch in
                batches.iter_mut().filter(|batch| batch.times.iter().any(|time| *time >= watermark))
            {
                self.early.push(batch.filter(|row| batch.times[row] >= watermark));
                *batch = batch.filter(|row| batch.times[row] < watermark);
            }
        }
        batches
    }

    /// The changes of one round that may be shown. `rebuilding` says that it read before the cut.
    pub fn pass(
        &mut self,
        spec: &Spec,
        state: &mut State,
        rebuilding: bool,
        batches: Vec<Batch>,
    ) -> ChangeRows {
        let batches = self.release(
            spec,
            state.clocks.marks[spec.outputs[self.output].part].watermark,
            batches,
        );
        let (mut changes, mut suppressed) = (ChangeRows::default(), 0);
        for (batch, row) in net_changes(&batches) {
            match self.is_final(spec, state, rebuilding, batch.place(row)) {
                true => suppressed += u64::from(!rebuilding),
                false => self.encode(batch, row, &mut changes),
            }
        }
        let counts = &mut state.outputs[self.output];
        counts.suppressed += suppressed;
        counts.count(&changes);
        changes
    }

    /// Appends one row, as a JSON object.
    pub fn encode(&self, batch: &Batch, row: usize, changes: &mut ChangeRows) {
        changes.push(batch.times[row], batch.origins[row], batch.diffs[row], |json| {
            self.encoder.encode(batch, row, json)
        });
    }

    #[inline]
    fn is_final(
        &self,
        spec: &Spec,
        state: &State,
        rebuilding: bool,
        (time, origin): (Timestamp, Origin),
    ) -> bool {
        let (planned, output) = (&spec.outputs[self.output], &state.outputs[self.output]);
        let is_early = time < output.final_before;
        if !planned.waits {
            return match output.before {
                Predecessor::Waited => rebuilding && is_early,
                Predecessor::Immediate => rebuilding,
                Predecessor::Unwanted => is_early,
            };
        }
        let is_before_cut = |Address { input, partition, offset }| {
            state.cut.get(input).and_then(|cut| cut.get(partition)).is_some_and(|cut| offset < *cut)
        };
        let was_given = output.before == Predecessor::Immediate
            && origin.event_position().map(Address::of).is_some_and(is_before_cut);
        is_early || was_given || state.frozen.iter().any(|range| range.contains(&time))
    }
}
