//! The groups of a pane as entries on the timelines of their keys, for windows that overlap.

use std::rc::Rc;
use std::sync::Arc;

use super::fold::{Table, Update};
use super::moving::Share;
use crate::data::key::{self, Key};
use crate::data::{Origin, Timestamp, Value};
use crate::dataflow::Place;
use crate::dataflow::sequencer::{Merged, Placed};
use crate::dataflow::timeline::Entry;
use crate::expr::aggregates::{Partial, PartialRef};

/// The total of one group in one pane, or a change to it.
#[derive(Clone)]
pub(super) struct Pane {
    end: Timestamp,
    hash: u64,
    /// This count, unlike the table's own, is one worker's alone, so it is cheap to change.
    groups: Rc<Table>,
    index: usize,
}

/// The groups of each table, in order of place.
pub(super) fn runs(updates: Vec<Update>) -> Vec<Vec<Pane>> {
    let run = |(id, _, table): Update| {
        let groups = Rc::new(table);
        let changed = (0..groups.len()).filter(|group| !groups.partial(*group).is_zero());
        let mut order: Vec<_> = changed.map(|group| (groups.hash(group), group)).collect();
        order.sort_unstable_by_key(|(hash, _)| *hash);
        let pane = |(hash, index)| Pane { end: id.end, hash, groups: groups.clone(), index };
        order.into_iter().map(pane).collect()
    };
    updates.into_iter().map(run).collect()
}

impl Pane {
    #[inline(always)]
    fn partial(&self) -> PartialRef<'_> {
        self.groups.partial(self.index)
    }

    fn same_key(&self, other: &Pane) -> bool {
        self.groups.same_key(self.index, &other.groups, other.index)
    }
}

impl PartialEq for Pane {
    fn eq(&self, other: &Pane) -> bool {
        self.end == other.end && self.same_key(other) && self.partial() == other.partial()
    }
}

impl Placed for Pane {
    fn time(&self) -> Timestamp {
        self.end
    }

    fn place(&self) -> Place {
        (self.end, Origin { position: 0, branch: self.hash })
    }

    fn may_merge(&self) -> bool {
        true
    }

    fn merge(&mut self, other: &Pane) -> Merged {
        if !self.same_key(other) {
            return Merged::Apart;
        }
        let mut sum = self.groups.fresh();
        for pane in [&*self, other] {
            sum.merge_some(&pane.groups, &[pane.index as u32]);
        }
        (self.groups, self.index) = (Rc::new(Table(Arc::new(sum))), 0);
        if self.partial().is_zero() { Merged::Cancelled } else { Merged::Joined }
    }
}

impl Entry for Pane {
    fn key_hash(&self) -> u64 {
        self.hash
    }

    #[inline]
    fn has_key(&self, key: &[Value]) -> bool {
        key::row_has(self.groups.columns(), self.index, key)
    }

    fn key(&self) -> Key {
        key::of_row(self.groups.columns(), self.index)
    }

    fn bytes(&self) -> usize {
        size_of::<Pane>() + self.groups.group_bytes(self.index)
    }

    #[inline(always)]
    fn prefetch(&self) {
        self.partial().prefetch();
    }
}

impl Share for Pane {
    #[inline]
    fn add_to(&self, total: &mut Partial, sign: i64) {
        total.merge(self.partial(), sign);
    }
}
