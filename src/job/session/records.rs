//! What both kinds of session share: records go in as batches, and batches come out as records.

use std::sync::Arc;

use super::{Change, Changes, SessionError, SessionOptions};
use crate::data::{
    Batch, BatchBuilder, Diff, Name, Origin, Record, Shape, Timestamp, ValueRef, same_name,
};
use crate::dataflow::{Failure, Program, Reject, Revision, net_changes};
use crate::job::clock::Marks;
use crate::job::rounds::Rounds;
use crate::plan::{NodeId, Output, Plan};

/// An event on its way in, or on its way out again.
#[derive(Clone, Debug)]
pub(super) struct Event {
    pub(super) record: Record,
    pub(super) position: u64,
    pub(super) arrival: Timestamp,
    pub(super) diff: Diff,
}

pub(super) struct Records {
    pub(super) rounds: Rounds,
    positions: u64,
}

impl Records {
    pub(super) fn new(
        plan: Arc<Plan>,
        options: SessionOptions,
        revision: Revision,
    ) -> Result<Records, SessionError> {
        let start =
            |program| Rounds::new(program, (options.workers, Default::default()), usize::MAX);
        Records::on(start, plan, &options.references, revision)
    }

    /// On the rounds that `start` begins, once the reference data is loaded.
    pub(super) fn on(
        start: impl FnOnce(Program) -> Result<Rounds, Failure>,
        plan: Arc<Plan>,
        references: &[(Name, Vec<Record>)],
        revision: Revision,
    ) -> Result<Records, SessionError> {
        let program = Program::new(plan.clone(), &vec![None; plan.inputs.len()], revision);
        let mut rejects = Vec::new();
        for (at, input) in plan.inputs.iter().enumerate().filter(|(_, input)| input.is_reference) {
            let given = references.iter().find(|(name, _)| same_name(name, &input.name));
            let (_, rows) =
                given.ok_or_else(|| SessionError::MissingReference(input.name.clone()))?;
            let event = |(position, record): (u64, &Record)| Event {
                record: record.clone(),
                position,
                arrival: Timestamp(0),
                diff: 1,
            };
            let table = conform(
                &program,
                at,
                &(0..).zip(rows).map(event).collect::<Vec<_>>(),
                &mut rejects,
            );
            program.load_reference(at, Timestamp::DAWN, &[table], &mut rejects);
        }
        let mut rounds = start(program)?;
        rounds.rejects = rejects;
        Ok(Records { rounds, positions: 0 })
    }

    /// The index of the stream called `name`.
    pub(super) fn stream(&self, name: &str) -> Result<usize, SessionError> {
        let mut inputs = self.rounds.program.plan.inputs.iter();
        (inputs.position(|input| !input.is_reference && same_name(&input.name, name)))
            .ok_or_else(|| SessionError::UnknownInput(name.into()))
    }

    /// Gives an event the next position.
    pub(super) fn admit(
        &mut self,
        record: Record,
        arrival: Timestamp,
    ) -> Result<Event, SessionError> {
        let arrival = arrival.checked_add(0).ok_or(SessionError::ArrivalOutOfRange)?;
        self.positions += 1;
        Ok(Event { record, position: self.positions - 1, arrival, diff: 1 })
    }

    /// The rows that `events` make in each source node of their input, with their arrival times as
    /// an extra column.
    pub(super) fn stamp(&mut self, input: usize, events: &[Event]) -> Vec<(NodeId, Batch)> {
        let Rounds { program, rejects, .. } = &mut self.rounds;
        let events = conform(program, input, events, rejects).with_times_as_column();
        program
            .sources(input)
            .into_iter()
            .map(|id| (id, program.stamp(id, &events, rejects)))
            .collect()
    }

    /// As [`Rounds::run`].
    pub(super) fn run(&mut self, marks: impl Fn(NodeId) -> Marks) -> Result<Changes, SessionError> {
        let batches = self.rounds.run(marks)?;
        let outputs = self.rounds.program.plan.outputs.iter().zip(&batches);
        let rows = outputs.flat_map(|(output, batches)| changes(output, batches)).collect();
        Ok(Changes { rows, rejects: self.rounds.take_rejects() })
    }
}

/// Picks out the fields that the plan reads.
fn conform(program: &Program, input: usize, events: &[Event], rejects: &mut Vec<Reject>) -> Batch {
    let paths = program.paths(input);
    let (mut rows, mut missing) =
        (BatchBuilder::new(paths.len(), events.len()), vec![Vec::new(); paths.len()]);
    for (row, event) in (0..).zip(events) {
        let columns = rows.row(event.arrival, Origin::event(event.position), event.diff);
        for ((column, path), missing) in columns.iter_mut().zip(&paths).zip(&mut missing) {
            let value = event.record.follow(path);
            column.push(value.unwrap_or(ValueRef::Null));
            missing.extend(value.is_none().then_some(row));
        }
    }
    program.conform(input, &rows.finish(), &missing, rejects)
}

fn changes<'a>(output: &'a Output, batches: &'a [Batch]) -> impl Iterator<Item = Change> + 'a {
    let shape = Shape::from(output.columns.as_deref().unwrap_or_default());
    net_changes(batches).into_iter().map(move |(batch, at)| {
        let row = match (&output.columns, batch.columns.first().map(|column| column.get(at))) {
            (Some(_), _) => Record::new(shape.clone(), batch.values(at)),
            (None, Some(ValueRef::Record(record))) => record.clone(),
            (None, _) => Record::new(shape.clone(), []),
        };
        let (time, origin) = batch.place(at);
        Change { output: output.name.clone(), row, time, origin, diff: batch.diffs[at] }
    })
}
