//! What a job's thread does on request, between two rounds.

use std::ops::Range;

use super::Supervisor;
use crate::data::Timestamp;
use crate::job::OnLate;
use crate::job::clock::Marks;
use crate::job::live::JobError;
use crate::job::live::backfill::{self, Backfilled};

impl Supervisor {
    /// Replaces the results in `range` with those of a run over every event, however late.
    pub fn backfill(&mut self, range: Range<Timestamp>) -> Result<Backfilled, JobError> {
        let (shared, marks) = (self.shared.clone(), self.state.clocks.marks.clone());
        if shared.spec.definition.time.on_late == OnLate::Adjust || self.state.is_rebuilding() {
            return Err(JobError::conflict(
                "a job cannot be backfilled while it takes over from another query, or if it adjusts late events",
            ));
        }
        let waiting = shared.spec.outputs.iter().filter(|output| output.waits);
        let range = range.start
            ..waiting.map(|output| marks[output.part].watermark).fold(range.end, Timestamp::min);
        let mut report = Backfilled { to: range.end.to_string(), ..Backfilled::default() };
        if range.is_empty() {
            return Ok(report);
        }
        let changes = backfill::repairs(
            &shared.spec,
            &self.state,
            (&shared.journal, &shared.references),
            &range,
        )?;
        for (at, (output, changes)) in self.state.outputs.iter_mut().zip(&changes).enumerate() {
            let (name, before) = (&shared.spec.plan.outputs[at].name, output.clone());
            output.count(changes);
            report.added += output.added - before.added;
            report.retracted += output.retracted - before.retracted;
            if range.start < output.final_before {
                let start = output.final_before;
                report.notes.push(format!(
                    "the rows of `{name}` before {start} are not this query's, and stay as they are"
                ));
            }
            if let Some(sink) = &shared.spec.outputs[at].sink
                && sink.writes_rows_once()
                && output.retracted > before.retracted
            {
                report.notes.push(format!(
                    "the sink of `{name}` takes no corrections, so it keeps the rows that were replaced"
                ));
            }
        }
        self.state.counts.repaired(&range);
        self.state.frozen.push(range);
        self.state.frozen.retain(|range| marks.iter().any(|marks| marks.horizon < range.end));
        self.commit(changes, vec![]).inspect_err(|_| self.running.stop())?;
        self.publish();
        Ok(report)
    }

    /// Reads what there is, and backfills the results that lack events, if any do.
    pub fn repair(&mut self) -> Result<Option<Backfilled>, JobError> {
        while self.round()?.is_zero() {
            self.running.check()?;
        }
        self.state.counts.missed.clone().map(|(range, _)| self.backfill(range)).transpose()
    }

    /// Commits, and gives the commits that rebuild all that is still open, with the marks they reach.
    pub fn open_commits(&mut self) -> Result<(Range<u64>, Vec<Marks>), JobError> {
        self.commit_time()?;
        let marks = self.state.clocks.marks.clone();
        let first =
            self.checkpoints.before(&self.shared.spec, marks.iter().map(|marks| marks.watermark));
        Ok((
            first.map_or(self.state.replay_from, |first| first.sequence)
                ..self.shared.journal.range().end,
            marks,
        ))
    }

    /// Reads what is left, then ends time, which closes every window.
    pub fn finish(&mut self) -> Result<(), JobError> {
        while self.round()?.is_zero() {}
        self.state.clocks.marks.fill(Marks::END);
        let (changes, rejects) = self.advance(false)?;
        self.running.stop();
        self.commit(changes, rejects).map(|()| self.publish())
    }
}
