//! One worker's part of a computation: its dataflow, and the handles that feed and drain it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use differential_dataflow::AsCollection;
use timely::container::CapacityContainerBuilder;
use timely::dataflow::operators::Probe;
use timely::dataflow::{InputHandle, ProbeHandle, Scope};
use timely::worker::Worker;

use super::operator::{Holding, Ledger, Site};
use super::{
    Epoch, Program, Reject, Rows, Sink, analytic, group, join, lookup, pattern, select, unnest,
};
use crate::data::{Batch, Timestamp};
use crate::plan::{Node, NodeId, NodeStats};

/// How long a waiting worker sleeps before it looks at the stop flag again.
const PARK: Duration = Duration::from_millis(20);

type Source = InputHandle<Epoch, CapacityContainerBuilder<Batch>>;

/// The computation was told to stop, a worker failed or was lost, or too many results were collected.
#[derive(Clone, Copy, Debug)]
pub struct Stopped;

/// One worker.
pub struct Runner {
    worker: Worker,
    /// How many workers each process has.
    threads: usize,
    program: Arc<Program>,
    ledger: Rc<Ledger>,
    stop: Arc<AtomicBool>,
    sources: BTreeMap<NodeId, Source>,
    collected: Vec<Rc<RefCell<Vec<Batch>>>>,
    delivered: Vec<ProbeHandle<Epoch>>,
    /// How much work this worker has begun, and how much the slowest has.
    pace: Option<InputHandle<u64, CapacityContainerBuilder<Vec<()>>>>,
    slowest: ProbeHandle<u64>,
}

impl Drop for Runner {
    /// Stages hold the ledger that lists them, so they would keep each other alive.
    fn drop(&mut self) {
        self.ledger.stages.take();
    }
}

impl Runner {
    pub(super) fn new(
        (mut worker, threads): (Worker, usize),
        program: Arc<Program>,
        sinks: &[Sink],
        stop: Arc<AtomicBool>,
    ) -> Runner {
        let plan = &program.plan;
        let ledger = Rc::new(Ledger {
            stats: vec![NodeStats::default(); plan.nodes.len()].into(),
            ..Ledger::default()
        });
        let site = |id| Site { program: program.clone(), id, ledger: ledger.clone() };
        let mut sources = BTreeMap::new();
        let delivered: Vec<_> = sinks.iter().map(|_| ProbeHandle::new()).collect();
        let collected = worker.dataflow(|scope| {
            let mut rows = Vec::new();
            for id in 0..plan.nodes.len() {
                rows.push(render(scope, &site(id), &rows, &mut sources));
            }
            let outputs = plan.outputs.iter().zip(sinks).zip(&delivered);
            outputs
                .map(|((output, sink), probe)| {
                    sink.attach(rows[output.node].clone(), &site(output.node), threads, probe)
                })
                .collect()
        });
        let (mut pace, slowest) = (InputHandle::new(), ProbeHandle::new());
        worker.dataflow(|scope| drop(pace.to_stream(scope).probe_with(&slowest)));
        Runner {
            worker,
            threads,
            program,
            ledger,
            stop,
            sources,
            collected,
            delivered,
            pace: Some(pace),
            slowest,
        }
    }

    /// Which of its process's workers this is, from 0.
    pub fn index(&self) -> usize {
        self.worker.index() % self.threads
    }

    /// How many workers its process has.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// How many workers there are, in all processes.
    pub fn peers(&self) -> usize {
        self.worker.peers()
    }

    /// Sends [stamped](Program::stamp) rows into a source node, at its present epoch.
    pub fn send(&mut self, source: NodeId, mut rows: Batch) {
        rows.columns.truncate(self.program.plan.width(source));
        self.ledger.stats.borrow_mut()[source].rows += rows.len() as u64;
        self.sources.get_mut(&source).into_iter().for_each(|handle| handle.send_batch(&mut rows));
    }

    /// The epoch that this worker has moved a source node to.
    pub fn epoch(&self, source: NodeId) -> Epoch {
        self.sources.get(&source).map_or(Epoch::END, |handle| *handle.time())
    }

    /// Moves a source node on to `epoch`, if it is not there yet.
    pub fn advance(&mut self, source: NodeId, epoch: Epoch) {
        if epoch == Epoch::END {
            self.sources.remove(&source);
        } else if let Some(handle) = self.sources.get_mut(&source) {
            handle.advance_to(epoch.max(*handle.time()));
        }
    }

    /// Does all that can be done without the other workers, then waits until none of them is more
    /// than `lead` behind `ticket`, a count of the work that has been handed out.
    pub fn keep_pace(&mut self, ticket: u64, lead: u64) -> Result<(), Stopped> {
        self.pace.iter_mut().for_each(|pace| pace.advance_to(ticket));
        // News of one operator's progress takes a step to reach the next.
        let mut quiet = 0;
        while quiet < 3 {
            self.step(Duration::ZERO)?;
            quiet = if self.ledger.moved.take() { 0 } else { quiet + 1 };
        }
        while self.slowest.less_than(&ticket.saturating_sub(lead)) {
            self.step(PARK)?;
        }
        Ok(())
    }

    /// Works until each output has been given all that comes before its epoch, on every worker.
    pub fn deliver(&mut self, epochs: &[Epoch]) -> Result<(), Stopped> {
        self.pace = None;
        while self.delivered.iter().zip(epochs).any(|(probe, epoch)| probe.less_than(epoch)) {
            self.step(PARK)?;
        }
        Ok(())
    }

    fn step(&mut self, park: Duration) -> Result<(), Stopped> {
        if self.ledger.overflowed.get() {
            self.stop.store(true, Ordering::Relaxed);
        }
        if self.stop.load(Ordering::Relaxed) {
            return Err(Stopped);
        }
        self.worker.step_or_park(Some(park));
        Ok(())
    }

    /// The changes to each [collected](Sink::Collect) output that this worker has made.
    pub fn take_rows(&mut self) -> Vec<Vec<Batch>> {
        self.ledger.collected_bytes.set(0);
        self.collected.iter().map(|batches| batches.take()).collect()
    }

    /// What this worker's operators have set aside.
    pub fn take_rejects(&mut self) -> Vec<Reject> {
        self.ledger.rejects.take()
    }

    /// The rows that each node has given on this worker, and the time that it took.
    pub fn stats(&self) -> Vec<NodeStats> {
        self.ledger.stats.borrow().clone()
    }

    /// For each node, a time that the watermark must pass before it gives anything more.
    pub fn due(&self) -> Vec<Timestamp> {
        let mut due = vec![Timestamp::NEVER; self.program.plan.nodes.len()];
        self.ledger
            .stages
            .borrow()
            .iter()
            .for_each(|(id, stage)| due[*id] = stage.borrow().due().min(due[*id]));
        due
    }

    /// Has each node tidy its state, and says what it holds on this worker.
    pub fn review(&mut self) -> Vec<Holding> {
        let mut held = vec![Holding::NOTHING; self.program.plan.nodes.len()];
        self.ledger
            .stages
            .borrow()
            .iter()
            .for_each(|(id, stage)| held[*id] = held[*id] + stage.borrow_mut().review());
        held
    }
}

/// Builds the operators of one node, given the rows of those before it.
fn render<'scope>(
    scope: Scope<'scope, Epoch>,
    site: &Site,
    rows: &[Rows<'scope>],
    sources: &mut BTreeMap<NodeId, Source>,
) -> Rows<'scope> {
    let of = |id: NodeId| rows[id].clone();
    match &site.program.plan.nodes[site.id] {
        Node::Source(_) => sources.entry(site.id).or_default().to_stream(scope).as_collection(),
        Node::Select(node) => select::select(of(node.input), site, node),
        Node::Union(branches) => {
            let branches =
                branches.iter().enumerate().map(|(at, id)| select::branch(of(*id), site, at));
            differential_dataflow::collection::concatenate(scope, branches)
        }
        Node::Unnest(node) => unnest::unnest(of(node.input), site, node),
        Node::Lookup(node) => lookup::lookup(of(node.input), site, node),
        Node::Join(node) => join::join(of(node.left), of(node.right), site, node),
        Node::Group(node) => group::group(of(node.input), site, node),
        Node::Analytic(node) => analytic::analytic(of(node.input), site, node),
        Node::Pattern(node) => pattern::pattern(of(node.input), site, node),
    }
}
