//! The kinds of state that aggregates keep, and how each takes a value or another of its kind.

use std::hint::select_unpredictable;

use serde::{Deserialize, Serialize};

use super::bag::Bag;
use super::exact::{ExactSum, split};
use crate::data::{Value, ValueRef};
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
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Sum {
    pub(super) total: ExactSum,
    pub(super) count: i64,
    pub(super) floats: i64,
}

impl Sum {
    #[inline(always)]
    fn add(&mut self, value: ValueRef<'_>, diff: i64) -> Option<(i128, i32)> {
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
    /// A state of the same kind, of no values.
    #[inline(always)]
    pub(super) fn emptied(&self) -> State {
        match self {
            State::Count(_) => State::Count(0),
            State::Sum(_) => State::Sum(Sum::default()),
            State::Spread(_) => State::Spread(Box::default()),
            State::Least(_) => State::Least(Value::Null),
            State::Greatest(_) => State::Greatest(Value::Null),
            State::All(_) => State::All(Bag::default()),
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
            State::All(bag) => bag.distinct() == 0,
        }
    }
}
