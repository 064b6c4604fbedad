//! The partials of many groups, side by side in one allocation and updated a column at a time.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::bag::Bag;
use super::partial::{Partial, PartialRef};
use super::state::State;
use crate::data::prefetch::prefetch;
use crate::data::{Batch, Column, ValueRef};

/// A [`Partial`] for each of the groups numbered from 0.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Partials {
    /// The states of a group that has no rows.
    empty: Vec<State>,
    rows: Vec<i64>,
    /// Group after group.
    states: Vec<State>,
    /// As far as the last group that has any.
    spellings: Vec<Bag>,
}

impl Partials {
    /// No groups, with room for `groups` that start as `empty`.
    pub fn new(empty: &Partial, groups: usize) -> Partials {
        Partials::of(empty.states.to_vec(), groups)
    }

    /// No groups, for the same aggregates as these.
    pub fn fresh(&self) -> Partials {
        Partials::of(self.empty.clone(), 0)
    }

    fn of(empty: Vec<State>, groups: usize) -> Partials {
        let states = Vec::with_capacity(groups * empty.len());
        Partials { empty, rows: Vec::with_capacity(groups), states, spellings: Vec::new() }
    }

    /// Adds groups with no rows until there are so many.
    pub fn grow(&mut self, groups: usize) {
        for _ in self.rows.len()..groups {
            self.empty.iter().for_each(|state| self.states.push(state.emptied(false)));
        }
        self.rows.resize(groups, 0);
    }

    /// One group's partial.
    #[inline(always)]
    pub fn get(&self, group: usize) -> PartialRef<'_> {
        let states = &self.states[group * self.empty.len()..][..self.empty.len()];
        PartialRef { rows: self.rows[group], states, spellings: self.spellings.get(group) }
    }

    /// Starts to load the states of the `later` groups, and what those of the `next` ones point to.
    #[inline]
    pub fn prefetch(&self, next: &[u32], later: &[u32]) {
        let states =
            |group: &u32| &self.states[*group as usize * self.empty.len()..][..self.empty.len()];
        for group in later {
            prefetch(&self.rows[*group as usize]);
            prefetch(states(group));
        }
        if self.empty.iter().any(|state| matches!(state, State::All(_) | State::Ranked(_))) {
            next.iter().flat_map(states).for_each(State::prefetch);
        }
    }

    /// As [`Partial::add_keyed_row`], for each of `rows` and the group beside it. `inputs` are
    /// the columns of `batch` from the aggregator's first input on.
    pub fn add_rows(
        &mut self,
        (rows, groups): (&[u32], &[u32]),
        mut inputs: &[Arc<Column>],
        batch: &Batch,
    ) {
        let (width, diffs) = (self.empty.len(), &batch.diffs[..]);
        let changes = || {
            let pairs = rows.iter().zip(groups);
            pairs.map(|(&row, &group)| (row as usize, group as usize, diffs[row as usize].into()))
        };
        let (counts, states) = (&mut self.rows[..], &mut self.states[..]);
        changes().for_each(|(_, group, diff): (_, _, i64)| counts[group] += diff);
        for (at, kind) in self.empty.iter().enumerate() {
            // A loop for each type of number, so that none of them tests the type of each value.
            macro_rules! add_each {
                ($row:ident => $value:expr) => {
                    for ($row, group, diff) in changes() {
                        states[group * width + at].add($value, diff);
                    }
                };
            }
            match inputs.first().filter(|_| !matches!(kind, State::Ranked(_))).map(Arc::as_ref) {
                Some(Column::Float(floats)) if matches!(kind, State::Sum(_)) => {
                    for (row, group, diff) in changes() {
                        if let State::Sum(sum) = &mut states[group * width + at] {
                            sum.add(ValueRef::Float(floats[row]), diff);
                        }
                    }
                }
                Some(Column::Float(floats)) => add_each!(row => ValueRef::Float(floats[row])),
                Some(Column::Int(ints)) => add_each!(row => ValueRef::Int(ints[row])),
                Some(column) => add_each!(row => column.get(row)),
                None => changes().for_each(|(row, group, diff)| {
                    states[group * width + at].add_row(inputs, batch, row, diff)
                }),
            }
            inputs = &inputs[kind.width()..];
        }
        let Some(spellings) = inputs.first() else { return };
        for (row, group, diff) in changes().filter(|(row, ..)| !spellings.get(*row).is_null()) {
            self.spellings_of(group).add(spellings.get(row), diff);
        }
    }

    /// Adds `other` to a group's partial. The group may be the first that is not there yet.
    #[inline]
    pub fn merge(&mut self, group: usize, other: PartialRef<'_>) {
        if group == self.rows.len() {
            self.rows.push(other.rows);
            self.states.extend_from_slice(other.states);
        } else {
            self.rows[group] += other.rows;
            let states = self.states[group * self.empty.len()..].iter_mut();
            states.zip(other.states).for_each(|(own, other)| own.merge(other, 1));
        }
        if let Some(spellings) = other.spellings {
            self.spellings_of(group).merge(spellings, 1);
        }
    }

    fn spellings_of(&mut self, group: usize) -> &mut Bag {
        if self.spellings.len() <= group {
            self.spellings.resize_with(group + 1, Bag::default);
        }
        &mut self.spellings[group]
    }
}
