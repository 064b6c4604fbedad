//! The two shapes of timely operator that all of ours take, and what they share on one worker.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use differential_dataflow::AsCollection;
use timely::Container;
use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::{ParallelizationContract, Pipeline};
use timely::dataflow::operators::{Capability, Operator, Probe};
use timely::dataflow::{ProbeHandle, Stream};

use super::{Epoch, Place, Program, ROWS_PER_TURN, Reason, Reject, Rows};
use crate::data::{Batch, Column, Diff, Timestamp, Value};
use crate::expr::{Context, Expr, Fault};
use crate::plan::{NodeId, NodeStats};

type SharedStage = Rc<RefCell<dyn Holder>>;

/// What one worker's operators report to it.
#[derive(Default)]
pub(super) struct Ledger {
    pub(super) rejects: RefCell<Vec<Reject>>,
    pub(super) stats: RefCell<Vec<NodeStats>>,
    pub(super) stages: RefCell<Vec<(NodeId, SharedStage)>>,
    /// The size of the results that wait to be taken, and whether that is more than they may have.
    pub(super) collected_bytes: Cell<usize>,
    pub(super) overflowed: Cell<bool>,
    /// Set whenever an operator gets something done.
    pub(super) moved: Cell<bool>,
}

/// One node of the plan on one worker.
#[derive(Clone)]
pub(super) struct Site {
    pub(super) program: Arc<Program>,
    pub(super) id: NodeId,
    pub(super) ledger: Rc<Ledger>,
}

impl Site {
    #[inline]
    pub(super) fn context(&self) -> &Context {
        &self.program.contexts[self.id]
    }

    /// The columns of this node's rows that something reads.
    pub(super) fn live(&self) -> &[usize] {
        &self.program.live[self.id]
    }

    /// The rows of `batch` that pass `conditions`, with `columns` as their values.
    pub(super) fn select(&self, batch: &Batch, conditions: &[Expr], columns: &[Expr]) -> Batch {
        self.program.select(
            self.id,
            batch,
            (conditions, columns),
            &mut self.ledger.rejects.borrow_mut(),
        )
    }

    /// Sets a row aside.
    #[cold]
    pub(super) fn reject(&self, (time, origin): Place, diff: Diff, fault: &Fault) {
        let message = fault.explain(&self.program.plan.text);
        let reject = Reject { origin, time, reason: Reason::Expression, message, diff };
        self.ledger.rejects.borrow_mut().push(reject);
    }

    /// Counts the rows that this node gives.
    pub(super) fn count(&self, batch: &Batch) {
        self.ledger.stats.borrow_mut()[self.id].rows += batch.len() as u64;
    }

    fn timed(&self, work: impl FnOnce()) {
        let start = Instant::now();
        work();
        self.ledger.stats.borrow_mut()[self.id].busy += start.elapsed();
    }
}

/// `columns` with NULL in place of each that is not `wanted`, so that copying it costs nothing.
pub(super) fn only(columns: &[Arc<Column>], wanted: &[usize]) -> Vec<Arc<Column>> {
    let keep = |(at, column): (usize, &Arc<Column>)| match wanted.contains(&at) {
        true => column.clone(),
        false => Arc::new(Column::Constant(Value::Null)),
    };
    columns.iter().enumerate().map(keep).collect()
}

/// An operator with no state: each batch turns into any number of containers.
pub(super) fn expand<'scope, D: Container, I: IntoIterator<Item = D, IntoIter: 'static>>(
    rows: Rows<'scope>,
    site: &Site,
    mut logic: impl FnMut(&Site, Batch) -> I + 'static,
) -> Stream<'scope, Epoch, D> {
    let (site, scope) = (site.clone(), rows.scope());
    rows.inner.unary::<CapacityContainerBuilder<D>, _, _, _>(Pipeline, "Expand", move |_, info| {
        let again = scope.activator_for(info.address);
        let mut waiting = VecDeque::<(Capability<Epoch>, Batch)>::new();
        let mut started: Option<(Capability<Epoch>, I::IntoIter)> = None;
        move |input, output| {
            site.timed(|| {
                input.for_each(|time, batch| {
                    waiting.extend(time.retain_least(0).map(|time| (time, std::mem::take(batch))));
                });
                let mut given = 0;
                while given < ROWS_PER_TURN as i64 {
                    let start = || {
                        waiting.pop_front().map(|(t, batch)| (t, logic(&site, batch).into_iter()))
                    };
                    let Some((time, mut results)) = started.take().or_else(start) else { return };
                    site.ledger.moved.set(true);
                    if let Some(mut result) = results.next() {
                        given += result.record_count();
                        output.session(&time).give_container(&mut result);
                        started = Some((time, results));
                    }
                }
                again.activate();
            });
        }
    })
}

/// As [`expand`], for an operator that gives the node's own rows.
pub(super) fn expand_rows<'scope, I: IntoIterator<Item = Batch, IntoIter: 'static>>(
    rows: Rows<'scope>,
    site: &Site,
    mut logic: impl FnMut(&Site, Batch) -> I + 'static,
) -> Rows<'scope> {
    let counted = move |site: &Site, batch| {
        let counter = site.clone();
        logic(site, batch).into_iter().inspect(move |batch| counter.count(batch))
    };
    expand(rows, site, counted).as_collection()
}

/// An operator that holds what it is given until time passes.
pub(super) trait Stage: 'static {
    type Input: Container;
    type Output: Container;

    /// Whether every row given keeps the time and origin that it came with.
    fn keeps_order(&self) -> bool {
        false
    }

    fn accept(&mut self, input: Self::Input);

    /// Gives what has become due between the two epochs, and returns how far it got. If that is
    /// short of `goal`, it is called again with the same goal.
    fn advance(&mut self, from: Epoch, goal: Epoch, output: &mut Vec<Self::Output>) -> Epoch;

    /// A time that the watermark must pass before anything more is given.
    fn due(&self) -> Timestamp;

    /// Tidies, and says what is held. This may take time for each key.
    fn review(&mut self) -> Holding;
}

/// What can be asked of a stage of any type.
pub(super) trait Holder {
    fn due(&self) -> Timestamp;
    fn review(&mut self) -> Holding;
}

impl<S: Stage> Holder for S {
    fn due(&self) -> Timestamp {
        Stage::due(self)
    }

    fn review(&mut self) -> Holding {
        Stage::review(self)
    }
}

/// What an operator holds in memory.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Holding {
    /// Keys, rows and groups.
    pub rows: usize,
    /// An estimate of their size.
    pub bytes: usize,
    /// How much of that is kept only to revise results.
    pub revising_bytes: usize,
    /// The start of the oldest session that is still open or can still be revised.
    pub since: Timestamp,
}

impl Holding {
    /// What an operator with no state holds.
    pub const NOTHING: Holding =
        Holding { rows: 0, bytes: 0, revising_bytes: 0, since: Timestamp::NEVER };
}

impl std::ops::Add for Holding {
    type Output = Holding;

    fn add(self, other: Holding) -> Holding {
        Holding {
            rows: self.rows + other.rows,
            bytes: self.bytes + other.bytes,
            revising_bytes: self.revising_bytes + other.revising_bytes,
            since: self.since.min(other.since),
        }
    }
}

/// How many turns a worker may run ahead of the slowest while it works through a backlog.
const LEAD: usize = 4;

/// Runs a [`Stage`].
pub(super) fn stage<'scope, S: Stage>(
    stream: Stream<'scope, Epoch, S::Input>,
    pact: impl ParallelizationContract<Epoch, S::Input>,
    site: &Site,
    stage: S,
) -> Stream<'scope, Epoch, S::Output> {
    let (site, scope) = (site.clone(), stream.scope());
    let slowest = ProbeHandle::new();
    let probe = slowest.clone();
    let stage = Rc::new(RefCell::new(stage));
    site.ledger.stages.borrow_mut().push((site.id, stage.clone()));
    let results = stream.unary_frontier::<CapacityContainerBuilder<_>, _, _, _>(
        pact,
        "Stage",
        move |capability, info| {
            let again = scope.activator_for(info.address);
            let (mut capability, mut reached, mut goal) =
                (Some(capability), Epoch::START, Epoch::START);
            let (mut turns, mut results) = (VecDeque::new(), Vec::new());
            move |(input, frontier), output| {
                site.timed(|| {
                    let mut stage = stage.borrow_mut();
                    input.for_each(|_, container| stage.accept(std::mem::take(container)));
                    let latest = frontier.frontier().first().copied().unwrap_or(Epoch::END);
                    if reached == goal {
                        goal = latest;
                        turns.clear();
                    }
                    let Some(held) = capability.as_mut().filter(|_| reached < goal) else { return };
                    site.ledger.moved.set(true);
                    if turns.len() == LEAD
                        && turns.pop_front_if(|turn| !slowest.less_than(turn)).is_none()
                    {
                        return again.activate_after(Duration::from_micros(100));
                    }
                    reached = stage.advance(reached, goal, &mut results);
                    output.session(held).give_containers(results.iter_mut());
                    results.clear();
                    let promise = if stage.keeps_order() {
                        reached
                    } else {
                        Epoch { position: 0, ..reached }
                    };
                    held.downgrade(&promise);
                    turns.push_back(promise);
                    if reached == Epoch::END {
                        capability = None;
                    } else if reached < latest {
                        again.activate();
                    }
                });
            }
        },
    );
    results.probe_with(&probe)
}
