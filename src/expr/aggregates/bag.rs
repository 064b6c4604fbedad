//! A sorted multiset of values, for the aggregates that need them all or must take them back.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::data::prefetch::prefetch;
use crate::data::{Value, ValueRef};

/// Values in order, each with a count that is never zero. It can be negative in a bag that stands
/// for a change.
///
/// The values lie in runs whose length grows as the square root of their number. A small bag is
/// one vector, and in a large one both an insertion and a search by rank stay cheap.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Bag {
    runs: SmallVec<[Run; 1]>,
    distinct: usize,
}

/// Never empty.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Run {
    entries: Vec<(Value, i64)>,
    count: i64,
}

impl Bag {
    pub(super) fn add(&mut self, value: ValueRef<'_>, count: i64) {
        let order = |entry: &(Value, i64)| entry.0.view().total_cmp(value);
        if self.runs.is_empty() {
            self.runs.push(Run { entries: Vec::with_capacity(1), count: 0 });
        }
        let longest = (self.runs.len() / 8).max(64);
        let index = self.runs[1..].partition_point(|run| order(&run.entries[0]).is_le());
        let run = &mut self.runs[index];
        run.count += count;
        match run.entries.binary_search_by(order) {
            Ok(at) if run.entries[at].1 + count != 0 => run.entries[at].1 += count,
            Ok(at) => {
                run.entries.remove(at);
                self.distinct -= 1;
            }
            Err(at) => {
                run.entries.insert(at, (value.to_value(), count));
                self.distinct += 1;
            }
        }
        if run.entries.is_empty() {
            self.runs.remove(index);
        } else if run.entries.len() > longest {
            let entries = run.entries.split_off(longest / 2);
            let count = entries.iter().map(|entry| entry.1).sum();
            run.count -= count;
            self.runs.insert(index + 1, Run { entries, count });
        }
    }

    /// Drops the greatest value, however often it is there.
    pub(super) fn remove_greatest(&mut self) {
        let Some(run) = self.runs.last_mut() else { return };
        run.count -= run.entries.pop().map_or(0, |entry| entry.1);
        self.distinct -= 1;
        if run.entries.is_empty() {
            self.runs.pop();
        }
    }

    /// Adds `other`, or subtracts it if `sign` is -1.
    pub(super) fn merge(&mut self, other: &Bag, sign: i64) {
        other.entries().for_each(|(value, count)| self.add(value.view(), sign * count));
    }

    /// Starts to load a small bag's values.
    #[inline(always)]
    pub(super) fn prefetch(&self) {
        if !self.runs.spilled() {
            self.runs.iter().for_each(|run| prefetch(&*run.entries));
        }
    }

    /// The number of different values.
    pub(super) fn distinct(&self) -> usize {
        self.distinct
    }

    /// The number of values, repeats included.
    pub(super) fn count(&self) -> i64 {
        self.runs.iter().map(|run| run.count).sum()
    }

    #[inline]
    pub(super) fn least(&self) -> Option<&Value> {
        self.runs.first()?.entries.first().map(|entry| &entry.0)
    }

    #[inline]
    pub(super) fn greatest(&self) -> Option<&Value> {
        self.runs.last()?.entries.last().map(|entry| &entry.0)
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &(Value, i64)> {
        self.runs.iter().flat_map(|run| &run.entries)
    }

    /// The value with `rank` others before it.
    pub(super) fn nth(&self, mut rank: i64) -> Option<&Value> {
        let mut holds_it = |count: i64| {
            let found = rank < count;
            rank -= if found { 0 } else { count };
            found
        };
        let run = self.runs.iter().find(|run| holds_it(run.count))?;
        run.entries.iter().find(|entry| holds_it(entry.1)).map(|entry| &entry.0)
    }
}

impl Ord for Bag {
    fn cmp(&self, other: &Bag) -> std::cmp::Ordering {
        self.distinct.cmp(&other.distinct).then_with(|| self.entries().cmp(other.entries()))
    }
}

crate::data::order_by_cmp!(Bag);
