//! What is kept of a set of rows so that its aggregates can be had later.
//!
//! Partials add up: that of two sets of rows is the sum of theirs, in any order. A reversible one
//! can also be subtracted, so it can stand for a retraction or follow a moving window.

use std::sync::Arc;

use smallvec::SmallVec;

use super::bag::Bag;
use super::state::State;
use crate::data::prefetch::prefetch;
use crate::data::{Batch, Column, Value};

/// The state of all of a query's aggregates for one set of rows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partial {
    pub(super) rows: i64,
    /// Most queries need no more than two, and a partial that points nowhere is far cheaper to make
    /// and to read.
    pub(super) states: SmallVec<[State; 2]>,
    /// How the rows spelt their group's keys, where that is not the canonical way.
    pub(super) spellings: Option<Box<Bag>>,
}

/// A borrowed [`Partial`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PartialRef<'a> {
    pub(super) rows: i64,
    pub(super) states: &'a [State],
    pub(super) spellings: Option<&'a Bag>,
}

impl Partial {
    /// Adds a row, or takes it back if `diff` is -1. The batch's columns start with the aggregator's
    /// inputs. Gives those that follow them.
    #[inline(always)]
    pub fn add_row<'a>(&mut self, batch: &'a Batch, row: usize, diff: i64) -> &'a [Arc<Column>] {
        self.rows += diff;
        let mut inputs = &batch.columns[..];
        for state in &mut self.states {
            state.add_row(inputs, batch, row, diff);
            inputs = &inputs[state.width()..];
        }
        inputs
    }

    /// As [`Self::add_row`], where one more column after the inputs, if it is there, holds the
    /// spelling of each row's keys or NULL.
    #[inline(always)]
    pub fn add_keyed_row(&mut self, batch: &Batch, row: usize, diff: i64) {
        if let Some(spelling) = self.add_row(batch, row, diff).first().map(|column| column.get(row))
            && !spelling.is_null()
        {
            self.spellings.get_or_insert_default().add(spelling, diff);
        }
    }

    /// Adds `other`, or subtracts it if `sign` is -1.
    #[inline]
    pub fn merge(&mut self, other: PartialRef<'_>, sign: i64) {
        self.rows += sign * other.rows;
        self.states.iter_mut().zip(other.states).for_each(|(own, other)| own.merge(other, sign));
        if let Some(spellings) = other.spellings {
            self.spellings.get_or_insert_default().merge(spellings, sign);
        }
    }

    /// Borrows this partial.
    #[inline(always)]
    pub fn view(&self) -> PartialRef<'_> {
        PartialRef { rows: self.rows, states: &self.states, spellings: self.spellings.as_deref() }
    }

    /// Starts to load what this points to.
    #[inline(always)]
    pub fn prefetch(&self) {
        if self.states.spilled() {
            return self.view().prefetch();
        }
        self.states.iter().for_each(State::prefetch);
    }
}

impl<'a> PartialRef<'a> {
    /// The greatest spelling of the group's keys, if any is not canonical.
    #[inline]
    pub fn spelling(self) -> Option<&'a Value> {
        self.spellings?.greatest()
    }

    /// Whether adding this would change nothing.
    #[inline]
    pub fn is_zero(self) -> bool {
        self.rows == 0 && self.states.iter().all(State::is_zero) && self.spelling().is_none()
    }

    /// Starts to load the states.
    #[inline(always)]
    pub fn prefetch(self) {
        prefetch(self.states);
    }

    /// Roughly how many values this holds.
    pub fn weight(self) -> usize {
        1 + self.states.iter().map(|state| state.held().0).sum::<usize>()
    }

    /// Roughly how much memory this takes, judging each state by one of its values.
    pub fn bytes(self) -> usize {
        let held = |state: &State| match state.held() {
            (count, Some(value)) => count.max(1) * (value.bytes() + 16),
            _ => 0,
        };
        size_of::<i64>() + size_of_val(self.states) + self.states.iter().map(held).sum::<usize>()
    }
}
