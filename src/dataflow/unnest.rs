//! `CROSS APPLY` and `OUTER APPLY`. They keep no state, and emit at once.

use std::sync::Arc;

use super::operator::{Site, expand_rows, only};
use super::{ROWS_PER_TURN, Rows};
use crate::data::{Batch, Column, ValueRef};
use crate::expr::{Expr, Fault};
use crate::plan::Unnest;

pub(super) fn unnest<'scope>(rows: Rows<'scope>, site: &Site, unnest: &Unnest) -> Rows<'scope> {
    let own = (0..site.program.plan.width(unnest.input)).map(Expr::Column);
    let columns: Vec<_> = [unnest.value.clone()].into_iter().chain(own).collect();
    let unnest = unnest.clone();
    expand_rows(rows, site, move |site, batch| {
        let mut batch = site.select(&batch, &[], &columns);
        let wholes = batch.columns.remove(0);
        batch.columns = only(&batch.columns, site.live());
        let (site, unnest, mut rows) = (site.clone(), unnest.clone(), 0..batch.len());
        std::iter::from_fn(move || {
            let mut parts = Parts::default();
            while parts.rows.len() < ROWS_PER_TURN
                && let Some(row) = rows.next()
            {
                if let Err(fault) = parts.add(row, wholes.get(row), &unnest) {
                    site.reject(batch.place(row), batch.diffs[row], &fault.at(unnest.span));
                }
            }
            (!parts.rows.is_empty()).then(|| parts.beside(&batch))
        })
    })
}

#[derive(Default)]
struct Parts {
    rows: Vec<u32>,
    indexes: Vec<u64>,
    labels: Column,
    values: Column,
}

impl Parts {
    fn add(&mut self, row: usize, whole: ValueRef<'_>, unnest: &Unnest) -> Result<(), Fault> {
        let mut count = 0;
        let mut push = |label: ValueRef<'_>, value: ValueRef<'_>| {
            self.rows.push(row as u32);
            self.indexes.push(count);
            self.labels.push(label);
            self.values.push(value);
            count += 1;
        };
        let is_empty = match whole {
            ValueRef::Null => true,
            ValueRef::Array(array) if !unnest.of_record => {
                (0..)
                    .zip(array.iter())
                    .for_each(|(at, value)| push(ValueRef::Int(at), value.view()));
                array.is_empty()
            }
            ValueRef::Record(record) if unnest.of_record => {
                record.iter().for_each(|(name, value)| push(ValueRef::Text(name), value.view()));
                record.values().is_empty()
            }
            _ => {
                return Err(Fault::expected(
                    if unnest.of_record { "a record" } else { "an array" },
                    whole,
                ));
            }
        };
        if is_empty && unnest.outer {
            push(ValueRef::Null, ValueRef::Null);
        }
        Ok(())
    }

    fn beside(self, batch: &Batch) -> Batch {
        let mut rows = batch.take(&self.rows).into_children(self.indexes);
        rows.columns.extend([self.labels, self.values].map(Arc::new));
        rows
    }
}
