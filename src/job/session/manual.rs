//! A session in which the caller sets the watermark.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Weak};
use std::time::SystemTime;

use super::records::{Event, Records};
use super::{Changes, SessionError, SessionOptions};
use crate::data::{Name, Record, Ticks, Timestamp};
use crate::dataflow::{Program, Revision, Sink};
use crate::job::clock::{Marks, not_before};
use crate::job::rounds::Rounds;
use crate::plan::Plan;

/// How many events go to a worker at a time.
const BATCH: usize = 4096;

/// A running query whose watermark you set.
///
/// Events may be pushed in any order. [`advance_to`](Self::advance_to) gives every result stamped
/// before the watermark, and corrects those that earlier calls gave if an event has since come late
/// or been retracted. A statement that keeps no state does not wait for the watermark.
pub struct Session {
    records: Records,
    /// For each input, the events that are not yet rows.
    pushed: Vec<Vec<Event>>,
    watermark: Timestamp,
    revise_for: Option<Ticks>,
}

/// What it takes to [retract](Session::retract) an event.
#[derive(Debug)]
pub struct Receipt {
    session: Weak<Program>,
    input: usize,
    event: Event,
}

impl Receipt {
    /// The event's number among all that were pushed, from 0. It is the `position` of the origin
    /// of the rows and rejects that the event leads to.
    pub fn position(&self) -> u64 {
        self.event.position
    }
}

impl Session {
    pub(super) fn new(plan: Arc<Plan>, options: SessionOptions) -> Result<Session, SessionError> {
        let revise_for = options.revise_for.map(|ticks| ticks.max(0));
        let revision = if revise_for.is_some() { Revision::Retractions } else { Revision::None };
        Ok(Session::on(Records::new(plan, options, revision)?, revise_for))
    }

    /// A session of one worker whose rows are final, and go to `sinks`. Raising `stop` ends it.
    pub(in crate::job) fn writing_to(
        plan: Arc<Plan>,
        references: &[(Name, Vec<Record>)],
        sinks: Vec<Sink>,
        stop: Arc<AtomicBool>,
    ) -> Result<Session, SessionError> {
        let start = |program| Rounds::writing_to(program, (1, Default::default()), sinks, stop);
        Ok(Session::on(Records::on(start, plan, references, Revision::None)?, None))
    }

    fn on(records: Records, revise_for: Option<Ticks>) -> Session {
        let pushed = vec![Vec::new(); records.rounds.program.plan.inputs.len()];
        Session { records, pushed, watermark: Timestamp::DAWN, revise_for }
    }

    /// Adds an event to the stream called `input`. Without `TIMESTAMP BY`, its time is now.
    pub fn push(&mut self, input: &str, event: Record) -> Result<Receipt, SessionError> {
        self.push_at(input, event, SystemTime::now().into())
    }

    /// As [`push`](Self::push), for an event that arrived at a given time.
    pub fn push_at(
        &mut self,
        input: &str,
        event: Record,
        arrival: Timestamp,
    ) -> Result<Receipt, SessionError> {
        let (input, event) = (self.records.stream(input)?, self.records.admit(event, arrival)?);
        self.queue(input, event.clone());
        Ok(Receipt { session: Arc::downgrade(&self.records.rounds.program), input, event })
    }

    /// Takes an event back, as if it had never been pushed. If it is by now further behind the
    /// watermark than `revise_for`, it stays, and the retraction is set aside.
    pub fn retract(&mut self, receipt: Receipt) -> Result<(), SessionError> {
        if self.revise_for.is_none()
            || receipt.session.as_ptr() != Arc::as_ptr(&self.records.rounds.program)
        {
            return Err(SessionError::CannotRetract);
        }
        self.queue(receipt.input, Event { diff: -1, ..receipt.event });
        Ok(())
    }

    /// Moves the watermark on, and gives what has changed. An earlier watermark leaves it where it
    /// is, and still gives the corrections.
    pub fn advance_to(&mut self, watermark: Timestamp) -> Result<Changes, SessionError> {
        (0..self.pushed.len()).for_each(|input| self.gather(input));
        self.watermark = self.watermark.max(watermark);
        let marks = Marks { watermark: self.watermark, horizon: self.horizon() };
        self.records.run(|_| marks)
    }

    /// Ends the input: every window closes, and every join gives its unmatched rows.
    pub fn finish(mut self) -> Result<Changes, SessionError> {
        self.advance_to(Timestamp::NEVER)
    }

    /// How many keys, rows and groups the query held in memory after the last advance.
    pub fn state_rows(&self) -> usize {
        self.records.rounds.review().iter().flatten().map(|(held, _)| held.rows).sum()
    }

    fn horizon(&self) -> Timestamp {
        self.watermark.plus(-self.revise_for.unwrap_or(0))
    }

    fn queue(&mut self, input: usize, event: Event) {
        self.pushed[input].push(event);
        if self.pushed[input].len() == BATCH {
            self.gather(input);
        }
    }

    fn gather(&mut self, input: usize) {
        let (events, horizon) = (std::mem::take(&mut self.pushed[input]), self.horizon());
        for (source, rows) in self.records.stamp(input, &events) {
            let rounds = &mut self.records.rounds;
            rounds.gathered.push((source, not_before(horizon, &rows, &mut rounds.rejects)));
        }
    }
}
