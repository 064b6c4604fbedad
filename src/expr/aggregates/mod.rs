//! Aggregates: which there are, and the state that each keeps for a group.

mod aggregator;
mod bag;
mod distinct;
mod exact;
mod partial;
mod partials;
mod ranked;
mod registry;
mod state;

use std::sync::Arc;

pub use aggregator::Aggregator;
pub use partial::{Partial, PartialRef};
pub use partials::Partials;
pub use registry::{AGGREGATES, Definition, Written};

use super::{Context, Expr, Fault};
use crate::data::{Timestamp, Value, ValueRef};
use crate::diagnostic::Span;

/// An aggregate that the user supplied. It is given a whole group at once.
pub trait Reducer: Send + Sync {
    /// The name to show. Two of one name are the same.
    fn name(&self) -> &str;

    /// The result for these values, NULLs included, which come in order of time.
    fn reduce(
        &self,
        values: &mut dyn Iterator<Item = (Timestamp, ValueRef<'_>)>,
        context: &Context,
    ) -> Result<Value, Fault>;
}

impl PartialEq for dyn Reducer {
    fn eq(&self, other: &dyn Reducer) -> bool {
        self.name() == other.name()
    }
}

impl std::fmt::Debug for dyn Reducer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

/// What an aggregate computes. NULL arguments are skipped, except where a variant says otherwise.
#[derive(Clone, Debug, PartialEq)]
pub enum Aggregate {
    /// The number of rows, whatever the argument.
    CountRows,
    /// The number of values.
    Count,
    /// The number of values that differ as keys.
    CountDistinct,
    /// The exact sum, rounded once; a bigint while every value is one.
    Sum,
    /// The rounded exact sum, divided by the count.
    Avg,
    /// The least value, in the order of [`Value`].
    Min,
    /// The greatest value.
    Max,
    /// The variance or the standard deviation.
    Spread {
        /// Divide by `n - 1` rather than by `n`.
        sample: bool,
        /// Take the square root.
        root: bool,
    },
    /// The value at a fraction of the way through the sorted values.
    Percentile {
        /// From 0 to 1.
        fraction: f64,
        /// Interpolate between neighbours, rather than choose one of the values.
        continuous: bool,
        /// Count from the greatest value.
        descending: bool,
    },
    /// Every value, NULLs too, in order of time and origin.
    Collect,
    /// The value, NULL or not, of the first row in the call's order.
    TopOne,
    /// The first so many rows in the call's order, and those tied with them, ranked.
    CollectTop(usize),
    /// The user's own.
    Supplied(Arc<dyn Reducer>),
}

/// One key of an `ORDER BY`. NULL sorts lowest. Rows that tie go by time, then by origin.
#[derive(Clone, Debug, PartialEq)]
pub struct SortKey {
    /// The key.
    pub value: Expr,
    /// Whether the greatest comes first.
    pub descending: bool,
}

/// An aggregate applied to an expression. A row on which any of its expressions fails is set aside.
#[derive(Clone, Debug, PartialEq)]
pub struct AggregateCall {
    /// What to compute.
    pub function: Aggregate,
    /// The value that each row gives, with any conversion that the function needs written out.
    pub argument: Expr,
    /// The order of the rows, for `TopOne` and `CollectTop`.
    pub order: Vec<SortKey>,
    /// The text to blame if the result cannot be had.
    pub span: Span,
}

impl AggregateCall {
    /// The expressions that this evaluates on each row: the argument, then the sort keys.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        [&self.argument].into_iter().chain(self.order.iter().map(|key| &key.value))
    }

    /// As [`Self::exprs`], to change them.
    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        [&mut self.argument].into_iter().chain(self.order.iter_mut().map(|key| &mut key.value))
    }
}
