//! Windows on a fixed grid.
//!
//! Time is cut into panes at the start and the end of every window. Each worker folds the rows that
//! it has into a partial for each group and pane, so a row costs the same however many windows hold
//! it, and no row is exchanged. The partials travel as differential's *differences*: it sends them
//! to the group's worker and adds them up. A late row or a retraction is one more difference.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use differential_dataflow::AsCollection;
use differential_dataflow::difference::{IsZero, Semigroup};
use serde::{Deserialize, Serialize};
use timely::dataflow::channels::pact::Pipeline;

use super::moving::{Moving, Schedule, Share};
use super::table::Groups;
use super::{Results, spellings};
use crate::data::key::{self, Key};
use crate::data::prefetch::BLOCK;
use crate::data::{Batch, Origin, Ticks, Timestamp, Value};
use crate::dataflow::operator::{Holding, Site, Stage, stage};
use crate::dataflow::sequencer::{self, Merged, Placed};
use crate::dataflow::timeline::{self, Entry, Machine, Out, Owner};
use crate::dataflow::{Epoch, Place, Rows};
use crate::expr::Expr;
use crate::expr::aggregates::Partial;
use crate::plan::Group;

/// Windows of `size` that end at `offset` plus each multiple of `hop`.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub(super) size: Ticks,
    pub(super) hop: Ticks,
    pub(super) offset: Ticks,
}

impl Grid {
    pub(super) const INSTANTS: Grid = Grid { size: 1, hop: 1, offset: 0 };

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
    group: &Group,
    results: Results,
    grid: Grid,
) -> Rows<'scope> {
    let fold = Fold {
        site: site.clone(),
        grid,
        keys: group.keys.len(),
        exprs: [&group.keys, results.0.inputs()].concat(),
        empty: results.0.empty(site.program.retracts(group.input)),
        open: BTreeMap::new(),
        last_size: 0,
    };
    let totals = stage(rows.inner, Pipeline, site, fold).as_collection().consolidate().inner;
    let runs = |updates: Vec<Update>| {
        let mut panes: Vec<_> =
            updates.into_iter().map(|(id, _, total)| Pane { id, total }).collect();
        sequencer::sort(&mut panes);
        vec![panes]
    };
    let columns = (0..group.keys.len() + group.calls.len()).collect();
    match grid.size <= grid.hop {
        true => timeline::over(totals, Pipeline, runs, site, columns, Single(results)),
        false => timeline::over(
            totals,
            Pipeline,
            runs,
            site,
            columns,
            Moving::new(results, grid.size, Schedule::Every(grid)),
        ),
    }
}

/// One group in one pane.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct PaneId {
    end: Timestamp,
    hash: u64,
    key: Key,
}

/// Differential chooses the worker by this, so it leaves out the pane.
impl Hash for PaneId {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.hash.hash(hasher);
    }
}

type Update = (PaneId, Epoch, Partial);

impl IsZero for Partial {
    fn is_zero(&self) -> bool {
        Partial::is_zero(self)
    }
}

impl Semigroup for Partial {
    fn plus_equals(&mut self, other: &Partial) {
        self.merge(other, 1);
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
    open: BTreeMap<Timestamp, Groups>,
    /// How many groups the pane had that was given last.
    last_size: usize,
}

impl Stage for Fold {
    type Input = Batch;
    type Output = Vec<Update>;

    fn accept(&mut self, batch: Batch) {
        let mut batch = self.site.select(&batch, &[], &self.exprs);
        let keys: Vec<_> = batch.columns.drain(..self.keys).collect();
        batch.columns.extend(spellings(&keys, &batch));
        let hashes = key::hash_rows(&keys, batch.len());
        let mut row = 0;
        while let Some(&first) = batch.times.get(row) {
            let (end, in_window) = self.grid.pane(first);
            let run = row..row
                + batch.times[row..].iter().take_while(|time| (first..=end).contains(time)).count();
            row = run.end;
            if !in_window {
                continue;
            }
            // In ordered input a pane is likely to be as large as the one before it.
            let room = if self.open.len() < 3 { self.last_size } else { 0 };
            let groups = self.open.entry(end).or_insert_with(|| Groups::with_capacity(room));
            for first in run.clone().step_by(BLOCK) {
                let block = first..run.end.min(first + BLOCK);
                groups.prefetch(&hashes[block.clone()]);
                for row in block {
                    let partial = groups.of_row(hashes[row], &keys, row, &self.empty);
                    partial.add_keyed_row(&batch.columns, row, batch.diffs[row].into());
                }
            }
        }
    }

    fn advance(&mut self, from: Epoch, goal: Epoch, output: &mut Vec<Vec<Update>>) -> Epoch {
        let mut updates = Vec::new();
        while let Some(pane) = self.open.first_entry().filter(|pane| *pane.key() < goal.watermark) {
            let (end, mut groups) = pane.remove_entry();
            // Every worker gives a pane the same epoch, so that its partials meet.
            let epoch = from.at((end.max(from.watermark), Origin::default()));
            self.last_size = groups.all.len();
            // In differential's order already, so that it has only to merge.
            groups.all.sort_by_cached_key(|group| group.hash);
            let update = |group: super::table::Group| {
                (PaneId { end, hash: group.hash, key: group.key }, epoch, group.partial)
            };
            updates.extend(groups.all.into_iter().map(update));
        }
        output.push(updates);
        goal
    }

    fn due(&self) -> Timestamp {
        self.open.keys().next().copied().unwrap_or(Timestamp::NEVER)
    }

    fn review(&mut self) -> Holding {
        let rows = self.open.values().map(|groups| groups.all.len()).sum();
        Holding { rows, bytes: self.open.values().map(Groups::bytes).sum(), ..Holding::NOTHING }
    }
}

/// The total of one group in one pane, or a change to it.
#[derive(Clone, PartialEq)]
struct Pane {
    id: PaneId,
    total: Partial,
}

impl Placed for Pane {
    fn time(&self) -> Timestamp {
        self.id.end
    }

    fn place(&self) -> Place {
        (self.id.end, Origin { position: 0, branch: self.id.hash })
    }

    fn may_merge(&self) -> bool {
        true
    }

    fn merge(&mut self, other: &Pane) -> Merged {
        if self.id != other.id {
            return Merged::Apart;
        }
        self.total.plus_equals(&other.total);
        if self.total.is_zero() { Merged::Cancelled } else { Merged::Joined }
    }
}

impl Entry for Pane {
    fn key_hash(&self) -> u64 {
        self.id.hash
    }

    fn has_key(&self, key: &[Value]) -> bool {
        self.id.key[..] == *key
    }

    fn key(&self) -> Key {
        self.id.key.clone()
    }

    fn bytes(&self) -> usize {
        size_of::<PaneId>() + self.total.bytes()
    }

    #[inline(always)]
    fn prefetch(&self) {
        self.total.prefetch();
    }
}

impl Share for Pane {
    fn add_to(&self, total: &mut Partial, sign: i64) {
        total.merge(&self.total, sign);
    }
}

/// Windows that do not overlap are one pane each, so they need no state.
struct Single(Results);

impl Machine for Single {
    type Entry = Pane;
    type State = ();

    fn start(&self) {}

    fn take(&self, (): &mut (), pane: Pane, owner: &Owner, out: &mut Out) {
        self.0.emit(pane.id.end, (&owner.key, owner.hash), &pane.total, out);
    }

    fn due(&self, (): &()) -> Timestamp {
        Timestamp::NEVER
    }

    fn wake(&self, (): &mut (), _: Timestamp, _: &Owner, _: &mut Out) {}

    fn weight(&self, (): &()) -> usize {
        0
    }
}
