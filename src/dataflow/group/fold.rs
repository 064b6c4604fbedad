//! The totals of panes, from which windows on a fixed grid are made.
//!
//! Time is cut into panes at the start and the end of every window. Each worker folds the rows that
//! it has into a partial for each group and pane, so a row costs the same however many windows hold
//! it, and no row is exchanged. The partials travel as differential's *differences*: it sends them
//! to the groups' worker and adds them up. A late row or a retraction is one more difference.
//!
//! One difference is a whole table: all of a pane's groups that belong to one worker. With an update
//! for each group, differential spent more on copying partials than the rest of the query did.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use differential_dataflow::difference::{IsZero, Semigroup};
use differential_dataflow::{AsCollection, Hashable};
use serde::{Deserialize, Serialize};
use timely::dataflow::Stream;
use timely::dataflow::channels::pact::Pipeline;

use super::spellings;
use super::table::Groups;
use crate::data::{Batch, Origin, Ticks, Timestamp, key};
use crate::dataflow::operator::{Holding, Site, Stage, stage};
use crate::dataflow::shard::owner_of;
use crate::dataflow::{Epoch, Rows};
use crate::expr::Expr;
use crate::expr::aggregates::{Aggregator, Partial};
use crate::plan;

/// Windows of `size` that end at `offset` plus each multiple of `hop`.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub(super) size: Ticks,
    pub(super) hop: Ticks,
    pub(super) offset: Ticks,
}

impl Grid {
    /// The end of the pane that holds `time`, and whether any window holds that pane.
    fn pane(self, time: Timestamp) -> (Timestamp, bool) {
        let window_end = time.round_up(self.hop, self.offset);
        let window_start = time.round_up(self.hop, self.offset - self.size);
        (window_end.min(window_start), window_end.0 - time.0 < self.size)
    }

    /// The first time in the pane that ends at `end`.
    fn start(self, end: Timestamp) -> Timestamp {
        let before = end.plus(-self.hop);
        let [one, other] =
            [self.offset, self.offset - self.size].map(|at| before.round_up(self.hop, at));
        one.max(other).plus(1)
    }
}

/// Each pane's groups, on the workers that own them, once the watermark has passed the pane.
pub(super) fn pane_totals<'scope>(
    rows: Rows<'scope>,
    site: &Site,
    group: &plan::Group,
    aggregator: &Aggregator,
    grid: Grid,
) -> Stream<'scope, Epoch, Vec<Update>> {
    let workers = rows.scope().peers() as u64;
    let label = |worker| (0..).find(|label: &u64| label.hashed() % workers == worker).unwrap_or(0);
    let fold = Fold {
        site: site.clone(),
        grid,
        keys: group.keys.len(),
        exprs: [&group.keys, aggregator.inputs()].concat(),
        empty: aggregator.empty(site.program.retracts(group.input)),
        labels: (0..workers).map(label).collect(),
        open: BTreeMap::new(),
        last_size: 0,
    };
    stage(rows.inner, Pipeline, site, fold).as_collection().consolidate().inner
}

/// One worker's share of one pane.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct ShareId {
    pub(super) end: Timestamp,
    /// A number that differential sends to that worker.
    label: u64,
}

/// Differential chooses the worker by this, so it leaves out the pane.
impl Hash for ShareId {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.label.hash(hasher);
    }
}

/// Shared, because differential copies a difference several times on its way.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Table(pub(super) Arc<Groups>);

pub(super) type Update = (ShareId, Epoch, Table);

impl Deref for Table {
    type Target = Groups;

    #[inline(always)]
    fn deref(&self) -> &Groups {
        &self.0
    }
}

impl IsZero for Table {
    fn is_zero(&self) -> bool {
        (0..self.len()).all(|group| self.partial(group).is_zero())
    }
}

impl Semigroup for Table {
    fn plus_equals(&mut self, other: &Table) {
        Arc::make_mut(&mut self.0).merge(&other.0);
    }
}

/// Folds one worker's rows, and gives each pane's partials once the watermark passes its end.
struct Fold {
    site: Site,
    grid: Grid,
    keys: usize,
    /// The keys, then the aggregator's inputs.
    exprs: Vec<Expr>,
    empty: Partial,
    /// For each worker.
    labels: Vec<u64>,
    /// For each pane, by its end, a table for each worker.
    open: BTreeMap<Timestamp, Vec<Groups>>,
    /// How many groups the table had that was given last.
    last_size: usize,
}

impl Fold {
    /// The rows that some window holds, by the end of their pane and then by worker.
    fn sort_out(&self, times: &[Timestamp], hashes: &[u64]) -> BTreeMap<Timestamp, Vec<Vec<u32>>> {
        let (mut panes, workers, mut row) = (BTreeMap::new(), self.labels.len(), 0);
        while let Some(&first) = times.get(row) {
            let (end, in_window) = self.grid.pane(first);
            let pane = self.grid.start(end)..=end;
            let run =
                row..row + 1 + times[row + 1..].iter().take_while(|t| pane.contains(t)).count();
            row = run.end;
            if in_window {
                let room = |_| Vec::with_capacity(run.len() / workers * 9 / 8);
                let shares: &mut Vec<Vec<u32>> =
                    panes.entry(end).or_insert_with(|| (0..workers).map(room).collect());
                run.for_each(|row| shares[owner_of(hashes[row], workers)].push(row as u32));
            }
        }
        panes
    }
}

impl Stage for Fold {
    type Input = Batch;
    type Output = Vec<Update>;

    fn accept(&mut self, batch: Batch) {
        let mut batch = self.site.select(&batch, &[], &self.exprs);
        let keys: Vec<_> = batch.columns.drain(..self.keys).collect();
        batch.columns.extend(spellings(&keys, &batch));
        let hashes = key::hash_rows(&keys, batch.len());
        for (end, shares) in self.sort_out(&batch.times, &hashes) {
            // In ordered input a pane is likely to be about as large as the one before it.
            let room = if self.open.len() < 3 { self.last_size * 9 / 8 } else { 0 };
            let table = |_| Groups::new(self.keys, &self.empty, room);
            let tables = self.open.entry(end).or_insert_with(|| shares.iter().map(table).collect());
            for (table, rows) in tables.iter_mut().zip(&shares).filter(|(_, rows)| !rows.is_empty())
            {
                table.add_rows((&keys, &hashes), &batch, rows);
            }
        }
    }

    fn advance(&mut self, from: Epoch, goal: Epoch, output: &mut Vec<Vec<Update>>) -> Epoch {
        let mut updates = Vec::new();
        while let Some(pane) = self.open.first_entry().filter(|pane| *pane.key() < goal.watermark) {
            let (end, tables) = pane.remove_entry();
            // Every worker gives a pane the same epoch, so that its tables meet.
            let epoch = from.at((end.max(from.watermark), Origin::default()));
            for (&label, mut groups) in
                self.labels.iter().zip(tables).filter(|(_, groups)| groups.len() > 0)
            {
                self.last_size = groups.len();
                groups.shrink();
                updates.push((ShareId { end, label }, epoch, Table(Arc::new(groups))));
            }
        }
        output.push(updates);
        goal
    }

    fn due(&self) -> Timestamp {
        self.open.keys().next().copied().unwrap_or(Timestamp::NEVER)
    }

    fn review(&mut self) -> Holding {
        let tables = || self.open.values().flatten();
        let rows = tables().map(Groups::len).sum();
        Holding { rows, bytes: tables().map(Groups::bytes).sum(), ..Holding::NOTHING }
    }
}
