//! A session whose watermark follows its events and a wall clock, by a job's `[time]` settings.

use std::sync::Arc;

use super::records::Records;
use super::{Changes, SessionError, SessionOptions};
use crate::data::{Record, Ticks, Timestamp};
use crate::dataflow::Revision;
use crate::job::clock::{Clocks, Marks, Moment, Progress, Timing};
use crate::job::{OnLate, TimeSettings};
use crate::plan::Plan;

/// A running query that keeps time as a live job does.
///
/// You say what time it is, so a test of silence or lateness needs no sleep. The wall clock never
/// runs backwards: an earlier time counts as the latest one given.
pub struct LiveSession {
    records: Records,
    timing: Timing,
    clocks: Clocks,
    now: Timestamp,
}

impl LiveSession {
    pub(super) fn new(
        plan: Arc<Plan>,
        options: SessionOptions,
        time: TimeSettings,
    ) -> Result<LiveSession, SessionError> {
        let revision =
            if time.on_late == OnLate::Revise { Revision::LateEvents } else { Revision::None };
        let timing = Timing::new(&plan, time, |_| false);
        Ok(LiveSession {
            records: Records::new(plan, options, revision)?,
            clocks: timing.start(),
            timing,
            now: Timestamp(0),
        })
    }

    /// Adds the events of one message, which arrived at `arrival`, to the stream called `input`.
    /// Their effects come with the next [`tick`](Self::tick).
    pub fn send(
        &mut self,
        input: &str,
        events: impl IntoIterator<Item = Record>,
        arrival: Timestamp,
    ) -> Result<(), SessionError> {
        let (input, arrival) = (self.records.stream(input)?, self.now.max(arrival));
        let events: Vec<_> = events
            .into_iter()
            .map(|event| self.records.admit(event, arrival))
            .collect::<Result<_, _>>()?;
        self.move_clock(arrival);
        let marks = self.clocks.marks.clone();
        let sources =
            (0..self.timing.sources.len()).filter(|at| self.timing.sources[*at].input == input);
        for (source, (node, rows)) in sources.zip(self.records.stamp(input, &events)) {
            let rounds = &mut self.records.rounds;
            let (rows, _) =
                self.clocks.admit(&self.timing, (source, 0), &marks, &rows, &mut rounds.rejects);
            rounds.gathered.push((node, rows));
        }
        self.move_clock(arrival);
        Ok(())
    }

    /// Moves the wall clock on to `now`, and gives what has changed.
    pub fn tick(&mut self, now: Timestamp) -> Result<Changes, SessionError> {
        self.move_clock(now);
        self.records.run(|id| self.clocks.marks[self.timing.parts[id]])
    }

    /// Ends the input: every window closes, and every join gives its unmatched rows.
    pub fn finish(mut self) -> Result<Changes, SessionError> {
        self.records.run(|_| Marks::END)
    }

    fn move_clock(&mut self, now: Timestamp) {
        self.now = self.now.max(now).min(Timestamp::LAST);
        let read = Progress::read_to(self.now);
        let inputs = vec![read; self.records.rounds.program.plan.inputs.len()];
        let unlimited = vec![Timestamp::NEVER; self.clocks.marks.len()];
        self.clocks.tick(
            &self.timing,
            Moment { wall: self.now, uptime: self.now.0 },
            &inputs,
            &unlimited,
            Ticks::MAX,
        );
    }
}
