//! `GROUP BY` with a window.
//!
//! Emits a window's rows once the watermark passes its end, and frees a row's share of the state
//! once the last window that holds it has ended.
//!
//! ```text
//! tumbling, hopping:           rows ─ fold into panes ─▶ differential sums them ─▶ windows
//! sliding, snapshot, session:  rows ─────────────── exchange by key ─────────────▶ windows
//! ```

mod fold;
mod moving;
mod panes;
mod session;
mod snapshot;
mod table;
mod tumbling;

use std::sync::Arc;

use differential_dataflow::AsCollection;
use timely::dataflow::channels::pact::Pipeline;

use self::moving::{Moving, Schedule};
use self::tumbling::Tumbling;
use super::Rows;
use super::operator::{Site, stage};
use super::shard::{Side, split};
use super::timeline::{self, Out};
use crate::data::{Batch, Column, Origin, Timestamp, Value, ValueRef, key};
use crate::expr::aggregates::{Aggregator, PartialRef};
use crate::plan::{Group, Window};

pub(super) fn group<'scope>(rows: Rows<'scope>, site: &Site, group: &Group) -> Rows<'scope> {
    let results = Results(Aggregator::new(&group.calls));
    let inputs = results.0.inputs().to_vec();
    let columns = (0..group.keys.len() + group.calls.len()).collect();
    match group.window {
        Window::Hopping { size, hop, offset } => {
            let grid = fold::Grid { size, hop, offset };
            let totals = fold::pane_totals(rows, site, group, &results.0, grid);
            if size <= hop {
                return stage(totals, Pipeline, site, Tumbling::new(site, results)).as_collection();
            }
            let machine = Moving::new(results, size, Schedule::Every(grid));
            timeline::over(totals, Pipeline, panes::runs, site, columns, machine)
        }
        Window::Sliding(_) | Window::Snapshot => {
            let shards = split(rows, site, Side::Both, (&group.keys, &inputs), |keys, batch| {
                batch.columns.extend(spellings(keys, batch));
            });
            let Window::Sliding(size) = group.window else {
                return timeline::over_rows(shards, site, columns, snapshot::Snapshots(results));
            };
            timeline::over_rows(
                shards,
                site,
                columns,
                Moving::new(results, size, Schedule::OnChange),
            )
        }
        Window::Session { timeout, max, partition } => {
            let (partition, others) = group.keys.split_at(partition);
            let (other_keys, exprs) = (others.len(), [others, &inputs].concat());
            let shards = split(rows, site, Side::Both, (partition, &exprs), move |keys, batch| {
                batch
                    .columns
                    .extend(spellings(&[keys, &batch.columns[..other_keys]].concat(), batch));
            });
            timeline::over_rows(
                shards,
                site,
                columns,
                session::Sessions { results, timeout, max, other_keys },
            )
        }
    }
}

/// Groups are found by the canonical form of their keys, which can lose how they were spelt: `2.0`
/// becomes `2`. This gives each row's keys as an array where that would happen, if it does in any
/// row. The greatest is kept beside the aggregates, so the choice depends on no order.
fn spellings(keys: &[Arc<Column>], batch: &Batch) -> Option<Arc<Column>> {
    let is_plain = |column: &Arc<Column>| {
        matches!(**column, Column::Text(_) | Column::Int(_) | Column::Time(_))
    };
    let is_lost = |row: usize| !keys.iter().all(|column| key::is_canonical(column.get(row)));
    let spelling = |row| match is_lost(row) {
        true => Value::Array(keys.iter().map(|column| column.get(row).to_value()).collect()),
        false => Value::Null,
    };
    (!keys.iter().all(is_plain) && (0..batch.len()).any(is_lost))
        .then(|| Arc::new((0..batch.len()).map(spelling).collect()))
}

/// Turns a group's partial into its row.
struct Results(Aggregator);

impl Results {
    #[inline]
    fn emit<'a>(
        &self,
        time: Timestamp,
        (key, hash): (impl Iterator<Item = ValueRef<'a>> + Clone, u64),
        partial: PartialRef<'_>,
        out: &mut Out,
    ) {
        let origin = Origin::group(key.clone().next().unwrap_or(ValueRef::Null), hash, time);
        let (columns, context) = out.row_in_context(time, origin);
        let (keys, results) = columns.split_at_mut(columns.len() - self.0.calls());
        match partial.spelling() {
            Some(Value::Array(spelling)) => {
                keys.iter_mut().zip(&**spelling).for_each(|(to, value)| to.push(value.view()))
            }
            _ => keys.iter_mut().zip(key).for_each(|(to, value)| to.push(value)),
        }
        let pushed = (results.iter_mut().enumerate())
            .try_for_each(|(index, column)| self.0.push_result(index, partial, column, context));
        if let Err(fault) = pushed {
            out.abandon((time, origin), &fault);
        }
    }
}
