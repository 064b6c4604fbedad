//! The different values of a set of rows, for `COUNT(DISTINCT ...)`.

use std::cmp::Ordering;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use serde::{Deserialize, Serialize};

use crate::data::{Value, ValueRef, key};

/// Values that differ as keys, each with a count that is never zero.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vec<(Value, i64)>", into = "Vec<(Value, i64)>")]
pub(super) struct Distinct(HashTable<(Value, i64)>);

impl Distinct {
    #[inline]
    pub(super) fn add(&mut self, value: ValueRef<'_>, count: i64) {
        let same = |own: &(Value, i64)| key::same(own.0.view(), value);
        match self.0.entry(key::hash(value, 0), same, hash) {
            Entry::Vacant(place) => _ = place.insert((key::canonical(value), count)),
            Entry::Occupied(own) if own.get().1 + count == 0 => _ = own.remove(),
            Entry::Occupied(own) => own.into_mut().1 += count,
        }
    }

    /// Adds `other`, or subtracts it if `sign` is -1.
    pub(super) fn merge(&mut self, other: &Distinct, sign: i64) {
        other.0.iter().for_each(|(value, count)| self.add(value.view(), sign * count));
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// Any one of the values.
    pub(super) fn sample(&self) -> Option<&Value> {
        self.0.iter().next().map(|(value, _)| value)
    }
}

fn hash((value, _): &(Value, i64)) -> u64 {
    key::hash(value.view(), 0)
}

impl From<Vec<(Value, i64)>> for Distinct {
    fn from(entries: Vec<(Value, i64)>) -> Distinct {
        let mut table = HashTable::with_capacity(entries.len());
        entries.into_iter().for_each(|entry| _ = table.insert_unique(hash(&entry), entry, hash));
        Distinct(table)
    }
}

impl From<Distinct> for Vec<(Value, i64)> {
    fn from(distinct: Distinct) -> Vec<(Value, i64)> {
        distinct.0.into_iter().collect()
    }
}

impl Ord for Distinct {
    fn cmp(&self, other: &Distinct) -> Ordering {
        let sorted = |distinct: &Distinct| {
            let mut entries = Vec::from(distinct.clone());
            entries.sort_unstable();
            entries
        };
        self.len().cmp(&other.len()).then_with(|| sorted(self).cmp(&sorted(other)))
    }
}

crate::data::order_by_cmp!(Distinct);
