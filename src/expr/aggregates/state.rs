//! The kinds of state that aggregates keep, and how each takes a value or another of its kind.

use std::hint::select_unpredictable;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::bag::Bag;
use super::distinct::Distinct;
use super::exact::{ExactSum, split};
use super::ranked::Ranked;
use crate::data::{Batch, Column, Value, ValueRef};
use crate::expr::cast::Number;

/// What is kept of one column's values. NULLs are skipped.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum State {
    Count(i64),
    Sum(Sum),
    /// The sum, and the sum of the squares.
    Spread(Box<(Sum, ExactSum)>),
    Least(Value),
    Greatest(Value),
    All(Bag),
    Distinct(Distinct),
    /// The only kind that takes several inputs, and that keeps NULLs.
    Ranked(Ranked),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Sum {
    pub(super) total: ExactSum,
    pub(super) count: i64,
    pub(super) floats: i64,
}

impl Sum {
    #[inline(always)]
    pub(super) fn add(&mut self, value: ValueRef<'_>, diff: i64) -> Option<(i128, i32)> {
        let (mantissa, exponent) = match value {
            ValueRef::Int(int) => split(Number::Int(int)),
            ValueRef::Float(float) => {
                self.floats += diff;
                split(Number::Float(float))
            }
            _ => return None,
        };
        self.count += diff;
        let mantissa = i128::from(mantissa);
        self.total.add(if diff < 0 { -mantissa } else { mantissa }, exponent);
        Some((mantissa, exponent))
    }

    fn merge(&mut self, other: &Sum, sign: i64) {
        self.total.merge(&other.total, sign);
        self.count += sign * other.count;
        self.floats += sign * other.floats;
    }

    fn is_zero(&self) -> bool {
        self.count == 0 && self.floats == 0 && self.total.is_zero()
    }
}

impl State {
    /// A state of the same kind, of no values. Only a `reversible` one can have them taken back.
    #[inline(always)]
    pub(super) fn emptied(&self, reversible: bool) -> State {
        match self {
            State::Least(_) | State::Greatest(_) if reversible => State::All(Bag::default()),
            State::Count(_) => State::Count(0),
            State::Sum(_) => State::Sum(Sum::default()),
            State::Spread(_) => State::Spread(Box::default()),
            State::Least(_) => State::Least(Value::Null),
            State::Greatest(_) => State::Greatest(Value::Null),
            State::All(_) => State::All(Bag::default()),
            State::Distinct(_) => State::Distinct(Distinct::default()),
            State::Ranked(ranked) => State::Ranked(ranked.emptied(reversible)),
        }
    }

    /// How many of the aggregator's inputs are this state's.
    #[inline(always)]
    pub(super) fn width(&self) -> usize {
        if let State::Ranked(ranked) = self { ranked.width() } else { 1 }
    }

    /// Takes a row of `batch`, given the columns from this state's first input on.
    #[inline(always)]
    pub(super) fn add_row(&mut self, inputs: &[Arc<Column>], batch: &Batch, row: usize, diff: i64) {
        match self {
            State::Ranked(ranked) => ranked.add(inputs, row, batch.place(row), diff),
            _ => self.add(inputs[0].get(row), diff),
        }
    }

    /// Starts to load what taking a value will read outside the state itself.
    #[inline(always)]
    pub(super) fn prefetch(&self) {
        match self {
            State::All(bag) => bag.prefetch(),
            State::Ranked(ranked) => ranked.prefetch(),
            _ => {}
        }
    }

    /// How many values it holds outside itself, and one that it holds.
    pub(super) fn held(&self) -> (usize, Option<ValueRef<'_>>) {
        match self {
            State::Least(value) | State::Greatest(value) => (0, Some(value.view())),
            State::All(bag) => (bag.distinct(), bag.least().map(Value::view)),
            State::Distinct(values) => (values.len(), values.sample().map(Value::view)),
            State::Ranked(ranked) => ranked.held(),
            _ => (0, None),
        }
    }

    #[inline(always)]
    pub(super) fn add(&mut self, value: ValueRef<'_>, diff: i64) {
        match self {
            _ if value.is_null() => {}
            // Which of two floats is greater cannot be predicted, so this is done without a branch.
            State::Least(Value::Float(own)) if let ValueRef::Float(float) = value => {
                *own = select_unpredictable(float.total_cmp(own).is_lt(), float, *own);
            }
            State::Greatest(Value::Float(own)) if let ValueRef::Float(float) = value => {
                *own = select_unpredictable(float.total_cmp(own).is_gt(), float, *own);
            }
            State::Count(count) => *count += diff,
            State::Sum(sum) => drop(sum.add(value, diff)),
            State::Spread(sums) => {
                if let Some((mantissa, exponent)) = sums.0.add(value, diff) {
                    sums.1.add(mantissa * mantissa * i128::from(diff), 2 * exponent);
                }
            }
            State::Least(least) => {
                if least.is_null() || value.total_cmp(least.view()).is_lt() {
                    least.set(value);
                }
            }
            State::Greatest(greatest) => {
                if value.total_cmp(greatest.view()).is_gt() {
                    greatest.set(value);
                }
            }
            State::All(bag) => bag.add(value, diff),
            State::Distinct(values) => values.add(value, diff),
            State::Ranked(_) => unreachable!("it takes whole rows"),
        }
    }

    #[inline]
    pub(super) fn merge(&mut self, other: &State, sign: i64) {
        match (self, other) {
            (State::Count(own), State::Count(other)) => *own += sign * other,
            (State::Sum(own), State::Sum(other)) => own.merge(other, sign),
            (State::Spread(own), State::Spread(other)) => {
                own.0.merge(&other.0, sign);
                own.1.merge(&other.1, sign);
            }
            (State::All(own), State::All(other)) => own.merge(other, sign),
            (State::Distinct(own), State::Distinct(other)) => own.merge(other, sign),
            (State::Ranked(own), State::Ranked(other)) => own.merge(other, sign),
            // A moving window keeps one extreme for each of its panes.
            (own, State::Least(value) | State::Greatest(value)) => own.add(value.view(), sign),
            (own, other) => unreachable!("{own:?} and {other:?} are of different aggregators"),
        }
    }

    pub(super) fn is_zero(&self) -> bool {
        match self {
            State::Count(count) => *count == 0,
            State::Sum(sum) => sum.is_zero(),
            State::Spread(sums) => sums.0.is_zero() && sums.1.is_zero(),
            State::Least(value) | State::Greatest(value) => value.is_null(),
            State::All(_) | State::Distinct(_) | State::Ranked(_) => self.held().0 == 0,
        }
    }
}
