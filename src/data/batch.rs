//! Batches: rows stored by column, each with a time, an origin and a difference.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::column::take;
use super::{Column, Origin, Timestamp, Value, order_of};

/// 1 adds a row; -1 takes back a row that was added earlier.
pub type Diff = i8;

/// Changes to a collection of rows, in no particular order. Cheap to clone.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Batch {
    /// Each row's event time.
    pub times: Arc<Vec<Timestamp>>,
    /// Each row's identity among those of its time.
    pub origins: Arc<Vec<Origin>>,
    /// Whether each row is added or taken back.
    pub diffs: Arc<Vec<Diff>>,
    /// The values.
    pub columns: Vec<Arc<Column>>,
}

impl Batch {
    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.times.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.times.is_empty()
    }

    /// What rows are ordered by.
    #[inline]
    pub fn place(&self, row: usize) -> (Timestamp, Origin) {
        (self.times[row], self.origins[row])
    }

    /// A copy of one row's values.
    pub fn values(&self, row: usize) -> Vec<Value> {
        self.columns.iter().map(|column| column.get(row).to_value()).collect()
    }

    /// Roughly how much memory one row takes, with its share of what the batch itself does.
    pub fn row_bytes(&self, row: usize) -> usize {
        const OVERHEAD: (usize, usize) = (1024, 64);
        let values = self.columns.iter().map(|column| column.get(row).bytes());
        OVERHEAD.0 / self.len() + OVERHEAD.1 + values.sum::<usize>()
    }

    /// The same rows with other values.
    pub fn with_columns(&self, columns: Vec<Arc<Column>>) -> Batch {
        let (times, origins, diffs) =
            (self.times.clone(), self.origins.clone(), self.diffs.clone());
        Batch { times, origins, diffs, columns }
    }

    /// These rows, in order of time and origin.
    pub fn in_order(self) -> Batch {
        match self.is_in_order() {
            true => self,
            false => self.take(&order_of(self.len(), |row| self.place(row))),
        }
    }

    fn is_in_order(&self) -> bool {
        // Whether two times are equal cannot be predicted, so this does not branch on it.
        let wide = |origin: &Origin| u128::from(origin.position) << 64 | u128::from(origin.branch);
        let places = self.times.iter().zip(self.origins.iter().map(wide));
        places.is_sorted_by(|a, b| (a.0 < b.0) | (a.0 == b.0) & (a.1 <= b.1))
    }

    /// Whether one of two rows that have the same place takes back the other.
    pub fn cancels(&self, row: usize, other: &Batch, other_row: usize) -> bool {
        let same =
            |(a, b): (&Arc<Column>, &Arc<Column>)| a.get(row).total_cmp(b.get(other_row)).is_eq();
        self.diffs[row] != other.diffs[other_row]
            && self.columns.iter().zip(&other.columns).all(same)
    }

    /// These rows as children of what they were, each with the next of `indexes`.
    pub fn into_children(mut self, indexes: impl IntoIterator<Item = u64>) -> Batch {
        let origins = Arc::make_mut(&mut self.origins).iter_mut();
        origins.zip(indexes).for_each(|(origin, index)| *origin = origin.child(index));
        self
    }

    /// The rows of all of `parts`, which have `width` columns.
    pub fn concat(width: usize, parts: &[Batch]) -> Batch {
        let mut all = BatchBuilder::new(width, parts.iter().map(Batch::len).sum());
        for (part, row) in parts.iter().flat_map(|part| (0..part.len()).map(move |row| (part, row)))
        {
            let columns = all.row(part.times[row], part.origins[row], part.diffs[row]);
            columns.iter_mut().zip(&part.columns).for_each(|(to, from)| to.push(from.get(row)));
        }
        all.finish()
    }

    /// New events that arrived together.
    pub fn arrived(arrival: Timestamp, origins: Vec<Origin>, columns: Vec<Column>) -> Batch {
        Batch {
            times: Arc::new(vec![arrival; origins.len()]),
            diffs: Arc::new(vec![1; origins.len()]),
            origins: Arc::new(origins),
            columns: columns.into_iter().map(Arc::new).collect(),
        }
    }

    /// These rows with their times as one more column.
    pub fn with_times_as_column(mut self) -> Batch {
        self.columns.push(Arc::new(Column::Time(self.times.to_vec())));
        self
    }

    /// The rows for whose index `keep` is true.
    pub fn filter(&self, mut keep: impl FnMut(usize) -> bool) -> Batch {
        let rows: Vec<_> = (0..self.len() as u32).filter(|row| keep(*row as usize)).collect();
        if rows.len() == self.len() { self.clone() } else { self.take(&rows) }
    }

    /// The given rows, in that order.
    pub fn take(&self, rows: &[u32]) -> Batch {
        Batch {
            times: Arc::new(take(&self.times, rows)),
            origins: Arc::new(take(&self.origins, rows)),
            diffs: Arc::new(take(&self.diffs, rows)),
            columns: self.columns.iter().map(|column| Arc::new(column.take(rows))).collect(),
        }
    }
}

/// Makes a [`Batch`] one row at a time.
#[derive(Debug)]
pub struct BatchBuilder {
    times: Vec<Timestamp>,
    origins: Vec<Origin>,
    diffs: Vec<Diff>,
    columns: Vec<Column>,
}

impl BatchBuilder {
    /// A builder of rows with `width` columns, with room for `rows` of them.
    pub fn new(width: usize, rows: usize) -> BatchBuilder {
        BatchBuilder {
            times: Vec::with_capacity(rows),
            origins: Vec::with_capacity(rows),
            diffs: Vec::with_capacity(rows),
            columns: (0..width).map(|_| Column::with_capacity(rows)).collect(),
        }
    }

    /// Begins a row. The caller must push one value to each of the columns returned.
    #[inline]
    pub fn row(&mut self, time: Timestamp, origin: Origin, diff: Diff) -> &mut [Column] {
        self.times.push(time);
        self.origins.push(origin);
        self.diffs.push(diff);
        &mut self.columns
    }

    /// Forgets the row begun last, whichever of its values were pushed.
    pub fn abandon_row(&mut self) {
        self.times.pop();
        self.origins.pop();
        self.diffs.pop();
        self.columns.iter_mut().for_each(|column| column.truncate(self.times.len()));
    }

    /// The number of rows so far.
    #[inline]
    pub fn len(&self) -> usize {
        self.times.len()
    }

    /// Whether there are no rows so far.
    pub fn is_empty(&self) -> bool {
        self.times.is_empty()
    }

    /// Takes the rows so far, and leaves room for as many again.
    pub fn finish(&mut self) -> Batch {
        let full = std::mem::replace(self, BatchBuilder::new(self.columns.len(), self.len()));
        Batch {
            times: Arc::new(full.times),
            origins: Arc::new(full.origins),
            diffs: Arc::new(full.diffs),
            columns: full.columns.into_iter().map(Arc::new).collect(),
        }
    }
}
