//! Filters, projections and unions. They keep no state, and emit at once.

use super::Rows;
use super::operator::{Site, expand_rows};
use crate::plan::Select;

pub(super) fn select<'scope>(rows: Rows<'scope>, site: &Site, select: &Select) -> Rows<'scope> {
    let Select { conditions, columns, .. } = select.clone();
    expand_rows(rows, site, move |site, batch| [site.select(&batch, &conditions, &columns)])
}

/// One branch of a union, marked so that a row that is in two branches is two rows.
pub(super) fn branch<'scope>(rows: Rows<'scope>, site: &Site, index: usize) -> Rows<'scope> {
    expand_rows(rows, site, move |_, batch| [batch.into_children(std::iter::repeat(index as u64))])
}
