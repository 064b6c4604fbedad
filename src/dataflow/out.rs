//! Where an operator that keeps state puts its rows.

use super::Place;
use super::operator::Site;
use super::sequencer::net_changes;
use crate::data::{Batch, BatchBuilder, Column, Diff, Origin, Timestamp, Value};
use crate::expr::{Context, Fault};

/// Rows made one at a time, and taken as batches.
pub(super) struct Out {
    site: Site,
    /// The columns of the node's rows that are made. The others are NULL.
    columns: Vec<usize>,
    rows: BatchBuilder,
    /// -1 while the past is replayed as it was, to take back what it gave; 0 while it is
    /// replayed only for its state.
    pub(super) diff: Diff,
}

impl Out {
    pub(super) fn new(site: &Site, columns: Vec<usize>) -> Out {
        Out { site: site.clone(), rows: BatchBuilder::new(columns.len(), 0), columns, diff: 1 }
    }

    /// One like this, whose rows and rejects go nowhere.
    pub(super) fn silent(&self) -> Out {
        Out { diff: 0, ..Out::new(&self.site, self.columns.clone()) }
    }

    /// How many rows wait to be taken.
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }

    /// The rows so far, if there are any.
    pub(super) fn take(&mut self) -> Option<Batch> {
        (!self.rows.is_empty()).then(|| self.rows.finish()).map(|rows| self.widen(rows))
    }

    /// The rows so far, less each pair in which one takes back the other.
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
