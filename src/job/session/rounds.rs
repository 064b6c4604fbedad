//! What both kinds of session share: events become rows, and each round takes the rows gathered
//! so far through the dataflow and brings back its changes.

use std::sync::Arc;

use super::{Change, Changes, SessionError, SessionOptions};
use crate::data::{
    Batch, BatchBuilder, Diff, Origin, Record, Shape, Timestamp, ValueRef, same_name,
};
use crate::dataflow::{Computation, Epoch, Program, Reject, Revision, Sink, net_changes};
use crate::plan::{NodeId, Output, Plan};

/// How many events go to a worker at a time.
pub(super) const BATCH: usize = 4096;

/// An event on its way in, or on its way out again.
#[derive(Clone, Debug)]
pub(super) struct Event {
    pub(super) record: Record,
    pub(super) position: u64,
    pub(super) arrival: Timestamp,
    pub(super) diff: Diff,
}

pub(super) struct Rounds {
    pub(super) program: Arc<Program>,
    /// Rows for the next round, each batch with its source node.
    pub(super) gathered: Vec<(NodeId, Batch)>,
    pub(super) rejects: Vec<Reject>,
    workers: Computation,
    positions: u64,
    round: u64,
    held: usize,
}

impl Rounds {
    pub(super) fn new(
        plan: Arc<Plan>,
        options: SessionOptions,
        revision: Revision,
    ) -> Result<Rounds, SessionError> {
        let program = Program::new(plan.clone(), &vec![None; plan.inputs.len()], revision);
        let mut rejects = Vec::new();
        for (at, input) in plan.inputs.iter().enumerate().filter(|(_, input)| input.is_reference) {
            let given = options.references.iter().find(|(name, _)| same_name(name, &input.name));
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
        let (program, sinks) = (Arc::new(program), vec![Sink::Collect; plan.outputs.len()]);
        let workers = Computation::start(program.clone(), sinks, options.workers, Arc::default())?;
        Ok(Rounds { program, gathered: vec![], rejects, workers, positions: 0, round: 0, held: 0 })
    }

    /// The index of the stream called `name`.
    pub(super) fn stream(&self, name: &str) -> Result<usize, SessionError> {
        let mut inputs = self.program.plan.inputs.iter();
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

    /// The rows that `events` make in each source node of their input.
    pub(super) fn stamp(&mut self, input: usize, events: &[Event]) -> Vec<(NodeId, Batch)> {
        let events = conform(&self.program, input, events, &mut self.rejects);
        let sources = self.program.sources(input).into_iter();
        sources.map(|id| (id, self.program.stamp(id, &events, &mut self.rejects))).collect()
    }

    /// Sends in what was gathered, moves each node to its watermark and horizon, and gives the
    /// changes. Nodes that are connected must be given the same.
    pub(super) fn run(
        &mut self,
        times: impl Fn(NodeId) -> (Timestamp, Timestamp),
    ) -> Result<Changes, SessionError> {
        self.round += 1;
        let plan = self.program.plan.clone();
        let epoch = |id| match times(id) {
            (Timestamp::NEVER, _) => Epoch::END,
            (watermark, horizon) => Epoch { watermark, position: 0, round: self.round, horizon },
        };
        let epochs: Vec<_> = (0..plan.nodes.len()).map(epoch).collect();
        let ends: Vec<_> = plan.outputs.iter().map(|output| epochs[output.node]).collect();
        let gathered = std::mem::take(&mut self.gathered);
        let results = self.workers.on_every_worker(move |runner| {
            let own = gathered.iter().skip(runner.index()).step_by(runner.peers());
            own.for_each(|(source, rows)| runner.send(*source, rows.clone()));
            epochs.iter().enumerate().for_each(|(id, epoch)| runner.advance(id, *epoch));
            // Only a sibling's failure stops a worker, and that fails the whole call.
            let _ = runner.deliver(&ends);
            (
                runner.take_rows(),
                runner.take_rejects(),
                runner.review().iter().map(|h| h.rows).sum::<usize>(),
            )
        })?;

        let mut batches = vec![Vec::new(); plan.outputs.len()];
        self.held = results.iter().map(|result| result.2).sum();
        for (rows, mut rejects, _) in results {
            batches.iter_mut().zip(rows).for_each(|(all, own)| all.extend(own));
            self.rejects.append(&mut rejects);
        }
        let rows = plan
            .outputs
            .iter()
            .zip(&batches)
            .flat_map(|(output, batches)| changes(output, batches));
        Ok(Changes {
            rows: rows.collect(),
            rejects: Reject::net(std::mem::take(&mut self.rejects)),
        })
    }

    /// How many keys, rows and groups the operators held after the last round.
    pub(super) fn held(&self) -> usize {
        self.held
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
            let value =
                path.iter().try_fold(ValueRef::Record(&event.record), |value, name| match value {
                    ValueRef::Record(record) => record.get(name).map(|field| field.view()),
                    _ => None,
                });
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
