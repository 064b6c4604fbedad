//! Windows on a fixed grid.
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
use std::rc::Rc;
use std::sync::Arc;

use differential_dataflow::difference::{IsZero, Semigroup};
use differential_dataflow::{AsCollection, Hashable};
use serde::{Deserialize, Serialize};
use timely::dataflow::channels::pact::Pipeline;

use super::moving::{Moving, Schedule, Share};
use super::table::{Group, Groups, prefetch_groups};
use super::{Results, spellings};
use crate::data::key::{self, Key};
use crate::data::prefetch::{BLOCK, prefetch};
use crate::data::{Batch, Origin, Ticks, Timestamp, Value};
use crate::dataflow::operator::{Holding, Site, Stage, stage};
use crate::dataflow::sequencer::{Merged, Placed};
use crate::dataflow::shard::owner_of;
use crate::dataflow::timeline::{self, Entry, Machine, Out, Owner};
use crate::dataflow::{Epoch, Place, Rows};
use crate::expr::Expr;
use crate::expr::aggregates::Partial;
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
}

pub(super) fn windows<'scope>(
    rows: Rows<'scope>,
    site: &Site,
    group: &plan::Group,
    results: Results,
    grid: Grid,
) -> Rows<'scope> {
    let workers = rows.scope().peers() as u64;
    let label = |worker| (0..).find(|label: &u64| label.hashed() % workers == worker).unwrap_or(0);
    let fold = Fold {
        site: site.clone(),
        grid,
        keys: group.keys.len(),
        exprs: [&group.keys, results.0.inputs()].concat(),
        empty: results.0.empty(site.program.retracts(group.input)),
        labels: (0..workers).map(label).collect(),
        open: BTreeMap::new(),
        last_size: 0,
    };
    let totals = stage(rows.inner, Pipeline, site, fold).as_collection().consolidate().inner;
    let runs = |updates: Vec<Update>| {
        updates.into_iter().map(|(id, _, table)| Pane::all(id.end, table)).collect()
    };
    let columns = (0..group.keys.len() + group.calls.len()).collect();
    if grid.size <= grid.hop {
        return timeline::over(totals, Pipeline, runs, site, columns, Single(results));
    }
    timeline::over(
        totals,
        Pipeline,
        runs,
        site,
        columns,
        Moving::new(results, grid.size, Schedule::Every(grid)),
    )
}

/// One worker's share of one pane.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct ShareId {
    end: Timestamp,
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
struct Table(Arc<Groups>);

type Update = (ShareId, Epoch, Table);

impl IsZero for Table {
    fn is_zero(&self) -> bool {
        self.0.all.iter().all(|group| group.partial.is_zero())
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

impl Stage for Fold {
    type Input = Batch;
    type Output = Vec<Update>;

    fn accept(&mut self, batch: Batch) {
        let mut batch = self.site.select(&batch, &[], &self.exprs);
        let keys: Vec<_> = batch.columns.drain(..self.keys).collect();
        batch.columns.extend(spellings(&keys, &batch));
        let (hashes, workers) = (key::hash_rows(&keys, batch.len()), self.labels.len());
        let mut row = 0;
        while let Some(&first) = batch.times.get(row) {
            let (end, in_window) = self.grid.pane(first);
            let run = row..row
                + batch.times[row..].iter().take_while(|time| (first..=end).contains(time)).count();
            row = run.end;
            if !in_window {
                continue;
            }
            // In ordered input a pane is likely to be about as large as the one before it.
            let room = if self.open.len() < 3 { self.last_size * 9 / 8 } else { 0 };
            let tables = self
                .open
                .entry(end)
                .or_insert_with(|| (0..workers).map(|_| Groups::with_capacity(room)).collect());
            for first in run.clone().step_by(BLOCK) {
                let block = first..run.end.min(first + BLOCK);
                prefetch_groups(
                    hashes[block.clone()]
                        .iter()
                        .map(|hash| (&tables[owner_of(*hash, workers)], *hash)),
                );
                for row in block {
                    let table = &mut tables[owner_of(hashes[row], workers)];
                    let partial = table.of_row(hashes[row], &keys, row, &self.empty);
                    partial.add_keyed_row(&batch.columns, row, batch.diffs[row].into());
                }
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
                self.labels.iter().zip(tables).filter(|(_, groups)| !groups.all.is_empty())
            {
                self.last_size = groups.all.len();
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
        let rows = tables().map(|groups| groups.all.len()).sum();
        Holding { rows, bytes: tables().map(Groups::bytes).sum(), ..Holding::NOTHING }
    }
}

/// The total of one group in one pane, or a change to it.
#[derive(Clone)]
struct Pane {
    end: Timestamp,
    hash: u64,
    groups: Rc<Vec<Group>>,
    index: usize,
}

impl Pane {
    /// The groups of a table, in order of place.
    fn all(end: Timestamp, table: Table) -> Vec<Pane> {
        let groups = Rc::new(Arc::unwrap_or_clone(table.0).all);
        let pane = |(index, group): (usize, &Group)| Pane {
            end,
            hash: group.hash,
            groups: groups.clone(),
            index,
        };
        let mut panes: Vec<_> = groups
            .iter()
            .enumerate()
            .filter(|(_, group)| !group.partial.is_zero())
            .map(pane)
            .collect();
        panes.sort_unstable_by_key(|pane| pane.hash);
        panes
    }

    #[inline(always)]
    fn group(&self) -> &Group {
        &self.groups[self.index]
    }
}

impl PartialEq for Pane {
    fn eq(&self, other: &Pane) -> bool {
        self.end == other.end && self.group() == other.group()
    }
}

impl Placed for Pane {
    fn time(&self) -> Timestamp {
        self.end
    }

    fn place(&self) -> Place {
        (self.end, Origin { position: 0, branch: self.hash })
    }

    fn may_merge(&self) -> bool {
        true
    }

    fn merge(&mut self, other: &Pane) -> Merged {
        if self.group().key != other.group().key {
            return Merged::Apart;
        }
        let mut sum = self.group().clone();
        sum.partial.merge(&other.group().partial, 1);
        (self.groups, self.index) = (Rc::new(vec![sum]), 0);
        if self.group().partial.is_zero() { Merged::Cancelled } else { Merged::Joined }
    }
}

impl Entry for Pane {
    fn key_hash(&self) -> u64 {
        self.hash
    }

    #[inline]
    fn has_key(&self, key: &[Value]) -> bool {
        self.group().key.iter().zip(key).all(|(own, other)| key::same(own.view(), other.view()))
    }

    fn key(&self) -> Key {
        self.group().key.clone()
    }

    fn bytes(&self) -> usize {
        size_of::<(Pane, Key)>() + self.group().partial.bytes()
    }

    #[inline(always)]
    fn prefetch(&self) {
        prefetch(self.group());
    }
}

impl Share for Pane {
    fn add_to(&self, total: &mut Partial, sign: i64) {
        total.merge(&self.group().partial, sign);
    }
}

/// Windows that do not overlap are one pane each, so they need no state.
struct Single(Results);

impl Machine for Single {
    type Entry = Pane;
    type State = ();

    fn start(&self) {}

    fn take(&self, (): &mut (), pane: Pane, owner: &Owner, out: &mut Out) {
        self.0.emit(pane.end, (&owner.key, owner.hash), &pane.group().partial, out);
    }

    fn due(&self, (): &()) -> Timestamp {
        Timestamp::NEVER
    }

    fn wake(&self, (): &mut (), _: Timestamp, _: &Owner, _: &mut Out) {}

    fn weight(&self, (): &()) -> usize {
        0
    }
}
