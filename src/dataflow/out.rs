//! Where an operator that keeps state puts its rows.

use super::operator::Site;
use super::sequencer::net_changes;
use super::{Place, ROWS_PER_TURN};
use crate::data::{Batch, BatchBuilder, Column, Diff, Origin, Timestamp, Value};
use crate::expr::{Context, Fault};

/// Rows made one at a time, and taken as batches.
pub(super) struct Out {
    site: Site,
    /// The columns of the node's rows that are made. The others are NULL.
    columns: Vec<usize>,
    rows: BatchBuilder,
    /// The rows before those.
    full: Vec<Batch>,
    /// -1 while the past is replayed as it was, to take back what it gave; 0 while it is
    /// replayed only for its state.
    pub(super) diff: Diff,
}

impl Out {
    pub(super) fn new(site: &Site, columns: Vec<usize>) -> Out {
        Out {
            site: site.clone(),
            rows: BatchBuilder::new(columns.len(), 0),
            full: Vec::new(),
            columns,
            diff: 1,
        }
    }

    /// One like this, whose rows and rejects go nowhere.
    pub(super) fn silent(&self) -> Out {
        Out { diff: 0, ..Out::new(&self.site, self.columns.clone()) }
    }

    /// How many rows wait to be taken.
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.rows.len() + self.full.iter().map(Batch::len).sum::<usize>()
    }

    /// Starts another batch if this one is large. Those of a size that stays in the cache are
    /// quicker to sort and to write.
    #[inline]
    pub(super) fn divide(&mut self) {
        if self.rows.len() >= ROWS_PER_TURN {
            self.full.push(self.rows.finish());
        }
    }

    /// The rows so far.
    pub(super) fn take(&mut self) -> Vec<Batch> {
        self.full.extend((!self.rows.is_empty()).then(|| self.rows.finish()));
        std::mem::take(&mut self.full).into_iter().map(|rows| self.widen(rows)).collect()
    }

    /// The rows of the last batch, less each pair in which one takes back the other.
    pub(super) fn take_net(&mut self) -> Batch {
        let all = [self.rows.finish()];
        let changed: Vec<_> = net_changes(&all).iter().map(|(_, row)| *row as u32).collect();
        self.widen(all[0].take(&changed))
    }

    fn widen(&self, mut batch: Batch) -> Batch {
        let width = self.site.program.plan.width(self.site.id);
        let mut columns = vec![Column::Constant(Value::Null).into(); width];
        self.columns.iter().zip(batch.columns).for_each(|(at, column)| columns[*at] = column);
        batch.columns = columns;
        self.site.count(&batch);
        batch
    }

    /// Begins a row. One value must be pushed to each column returned.
    #[inline(always)]
    pub(super) fn row(&mut self, time: Timestamp, origin: Origin) -> &mut [Column] {
        self.rows.row(time, origin, self.diff)
    }

    /// As [`Self::row`], with what is needed to compute its values.
    #[inline(always)]
    pub(super) fn row_in_context(
        &mut self,
        time: Timestamp,
        origin: Origin,
    ) -> (&mut [Column], &Context) {
        (self.rows.row(time, origin, self.diff), self.site.context())
    }

    /// Sets aside what would have been a row.
    pub(super) fn reject(&self, place: Place, fault: &Fault) {
        if self.diff != 0 {
            self.site.reject(place, self.diff, fault);
        }
    }

    /// Sets aside the row begun last.
    pub(super) fn abandon(&mut self, place: Place, fault: &Fault) {
        self.rows.abandon_row();
        self.reject(place, fault);
    }

    #[inline(always)]
    pub(super) fn context(&self) -> &Context {
        self.site.context()
    }
}
