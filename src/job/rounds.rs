//! A dataflow that is driven a round at a time: the rows gathered so far go in, time moves on, and
//! the changes come back. Sessions and live jobs are both built on this.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::clock::Marks;
use crate::data::{Batch, Timestamp};
use crate::dataflow::{
    Computation, Epoch, Failure, Holding, Network, Program, Reject, Sink, Stopped,
};
use crate::plan::{NodeId, NodeStats};

pub(super) struct Rounds {
    pub program: Arc<Program>,
    pub workers: Computation,
    /// Rows for the next round, each batch with its source node.
    pub gathered: Vec<(NodeId, Batch)>,
    /// What has been set aside and not yet taken.
    pub rejects: Vec<Reject>,
    /// For each node, a time that the watermark must pass before it gives anything more.
    pub due: Vec<Timestamp>,
    round: u64,
}

impl Rounds {
    /// `most_bytes` limits the results of one round. Every process of the network must run each.
    pub fn new(
        program: Program,
        workers: (usize, Network),
        most_bytes: usize,
    ) -> Result<Rounds, Failure> {
        let sinks = vec![Sink::Collect(most_bytes / workers.0.max(1)); program.plan.outputs.len()];
        Rounds::writing_to(program, workers, sinks, Arc::default())
    }

    /// With a sink for each output. Raising `stop` cuts a round short.
    pub fn writing_to(
        program: Program,
        workers: (usize, Network),
        sinks: Vec<Sink>,
        stop: Arc<AtomicBool>,
    ) -> Result<Rounds, Failure> {
        let (due, program) = (vec![Timestamp::NEVER; program.plan.nodes.len()], Arc::new(program));
        let workers = Computation::start(program.clone(), sinks, workers, stop)?;
        Ok(Rounds { program, workers, gathered: vec![], rejects: vec![], due, round: 0 })
    }

    /// Sends in what was gathered, moves each node to its marks, and gives each output's changes.
    /// Nodes that are connected must be given the same marks.
    pub fn run(&mut self, marks: impl Fn(NodeId) -> Marks) -> Result<Vec<Vec<Batch>>, Failure> {
        self.round += 1;
        let plan = &self.program.plan;
        let epoch = |id| match marks(id) {
            Marks { watermark: Timestamp::NEVER, .. } => Epoch::END,
            Marks { watermark, horizon } => {
                Epoch { watermark, position: 0, round: self.round, horizon }
            }
        };
        let epochs: Vec<_> = (0..plan.nodes.len()).map(epoch).collect();
        let ends: Vec<_> = plan.outputs.iter().map(|output| epochs[output.node]).collect();
        let gathered = std::mem::take(&mut self.gathered);
        let results = self.workers.on_every_worker(move |runner| {
            let own = gathered.iter().skip(runner.index()).step_by(runner.threads());
            own.for_each(|(source, rows)| runner.send(*source, rows.clone()));
            epochs.iter().enumerate().for_each(|(id, epoch)| runner.advance(id, *epoch));
            runner
                .deliver(&ends)
                .map(|()| (runner.take_rows(), runner.take_rejects(), runner.due()))
        })?;

        let mut changes = vec![Vec::new(); plan.outputs.len()];
        self.due.fill(Timestamp::NEVER);
        for result in results {
            // A sibling's panic stops a worker too, but has failed the call already.
            let ran = result.map_err(|Stopped| match self.workers.lost() {
                Some((process, cause)) => Failure::Lost(process, cause),
                None => Failure::TooManyResults,
            })?;
            self.absorb(&mut changes, ran);
        }
        Ok(changes)
    }

    /// Adds what one worker or process gave in a round: its rows to `changes`, its rejects, and
    /// what each of its nodes waits for.
    pub fn absorb(
        &mut self,
        changes: &mut [Vec<Batch>],
        (rows, mut rejects, due): (Vec<Vec<Batch>>, Vec<Reject>, Vec<Timestamp>),
    ) {
        changes.iter_mut().zip(rows).for_each(|(all, own)| all.extend(own));
        self.rejects.append(&mut rejects);
        self.due.iter_mut().zip(due).for_each(|(least, own)| *least = own.min(*least));
    }

    /// What has been set aside, in order, less what was taken back again.
    pub fn take_rejects(&mut self) -> Vec<Reject> {
        Reject::net(std::mem::take(&mut self.rejects))
    }

    /// Has every node tidy its state, and gives what it holds and what it has done.
    pub fn review(&self) -> Result<Vec<(Holding, NodeStats)>, Failure> {
        let mut nodes =
            vec![(Holding::NOTHING, NodeStats::default()); self.program.plan.nodes.len()];
        for (held, stats) in
            self.workers.on_every_worker(|runner| (runner.review(), runner.stats()))?
        {
            add_reviews(&mut nodes, held.into_iter().zip(stats));
        }
        Ok(nodes)
    }
}

/// Adds what each node holds and has done in one worker or process to `sums`.
pub(super) fn add_reviews(
    sums: &mut [(Holding, NodeStats)],
    nodes: impl IntoIterator<Item = (Holding, NodeStats)>,
) {
    sums.iter_mut().zip(nodes).for_each(|(sum, own)| *sum = (sum.0 + own.0, sum.1 + own.1));
}
