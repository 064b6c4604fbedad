//! What is kept of a set of rows so that its aggregates can be had later.
//!
//! Partials add up: that of two sets of rows is the sum of theirs, in any order. A reversible one
//! can also be subtracted, so it can stand for a retraction or follow a moving window.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::bag::Bag;
use super::exact::{ExactSum, split};
use crate::data::prefetch::prefetch;
use crate::data::{Column, Value, ValueRef};
use crate::expr::cast::Number;

/// The state of all of a query's aggregates for one set of rows.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Partial {
    pub(super) rows: i64,
    /// Most queries need no more than two, and a partial that points nowhere is far cheaper to make,
    /// to move between workers and to read.
    pub(super) states: SmallVec<[State; 2]>,
    /// How the rows spelt their group's keys, where that is not the canonical way.
    pub(super) spellings: Option<Box<Bag>>,
}

/// One is copied for each group and pane, and `SmallVec` would go through a general iterator.
impl Clone for Partial {
    #[inline(always)]
    fn clone(&self) -> Partial {
        let unused = State::Count(0);
        let states = match &self.states[..] {
            [only] => SmallVec::from_buf_and_len([only.clone(), unused], 1),
            [first, second] => SmallVec::from_buf([first.clone(), second.clone()]),
            _ => self.states.clone(),
        };
        Partial { rows: self.rows, states, spellings: self.spellings.clone() }
    }
}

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
    #[inline(always)]
    fn add(&mut self, value: ValueRef<'_>, diff: i64) {
        match self {
            _ if value.is_null() => {}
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

    fn merge(&mut self, other: &State, sign: i64) {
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

    fn is_zero(&self) -> bool {
        match self {
            State::Count(count) => *count == 0,
            State::Sum(sum) => sum.is_zero(),
            State::Spread(sums) => sums.0.is_zero() && sums.1.is_zero(),
            State::Least(value) | State::Greatest(value) => value.is_null(),
            State::All(bag) => bag.distinct() == 0,
        }
    }
}

impl Partial {
    /// Adds a row, or takes it back if `diff` is -1. `inputs` holds the aggregator's inputs.
    #[inline(always)]
    pub fn add_row(&mut self, inputs: &[Arc<Column>], row: usize, diff: i64) {
        self.rows += diff;
        for (state, input) in self.states.iter_mut().zip(inputs) {
            state.add(input.get(row), diff);
        }
    }

    /// As [`Self::add_row`], where one more column after the inputs, if it is there, holds the
    /// spelling of each row's keys or NULL.
    #[inline(always)]
    pub fn add_keyed_row(&mut self, inputs: &[Arc<Column>], row: usize, diff: i64) {
        self.add_row(inputs, row, diff);
        if let Some(spelling) = inputs.get(self.states.len()).map(|column| column.get(row))
            && !spelling.is_null()
        {
            self.spellings.get_or_insert_default().add(spelling, diff);
        }
    }

    /// The greatest spelling of the group's keys, if any is not canonical.
    #[inline]
    pub fn spelling(&self) -> Option<&Value> {
        self.spellings.as_ref()?.entries().next_back().map(|(spelling, _)| spelling)
    }

    /// Adds `other`, or subtracts it if `sign` is -1.
    pub fn merge(&mut self, other: &Partial, sign: i64) {
        self.rows += sign * other.rows;
        self.states.iter_mut().zip(&other.states).for_each(|(own, other)| own.merge(other, sign));
        if let Some(spellings) = &other.spellings {
            self.spellings.get_or_insert_default().merge(spellings, sign);
        }
    }

    /// Whether adding this would change nothing.
    pub fn is_zero(&self) -> bool {
        self.rows == 0 && self.states.iter().all(State::is_zero) && self.spelling().is_none()
    }

    /// Starts to load what this points to.
    #[inline(always)]
    pub fn prefetch(&self) {
        if self.states.spilled() {
            return prefetch(&*self.states);
        }
        self.states.iter().for_each(|state| {
            if let State::All(bag) = state {
                bag.prefetch()
            }
        });
    }

    /// Roughly how many values this holds.
    pub fn weight(&self) -> usize {
        let weight = |state: &State| if let State::All(bag) = state { bag.distinct() } else { 0 };
        1 + self.states.iter().map(weight).sum::<usize>()
    }

    /// Roughly how much memory this takes, judging each bag by its first value.
    pub fn bytes(&self) -> usize {
        let held = |state: &State| match state {
            State::All(bag) => {
                bag.distinct() * bag.entries().next().map_or(0, |e| e.0.view().bytes() + 16)
            }
            State::Least(value) | State::Greatest(value) => value.view().bytes(),
            _ => 0,
        };
        size_of::<Partial>()
            + usize::from(self.states.spilled()) * size_of_val(&*self.states)
            + self.states.iter().map(held).sum::<usize>()
    }
}
