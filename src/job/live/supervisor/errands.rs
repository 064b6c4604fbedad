//! What a job's thread does on request, between two rounds.

use super::Supervisor;
use crate::data::Timestamp;
use crate::job::OnLate;
use crate::job::clock::Marks;
use crate::job::live::JobError;
use crate::job::live::backfill::{self, Backfilled};
use std::ops::Range;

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
        for (output, changes) in self.state.outputs.iter_mut().zip(&changes) {
            let before = (output.added, output.retracted);
            output.count(changes);
            (report.added, report.retracted) = (
                report.added + output.added - before.0,
                report.retracted + output.retracted - before.1,
            );
        }
        self.state.counts.repaired(&range);
        self.state.frozen.push(range);
        self.state.frozen.retain(|range| marks.iter().any(|marks| marks.horizon < range.end));
        self.commit(changes, vec![]).inspect_err(|_| self.running.stop())?;
        self.publish();
        Ok(report)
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
