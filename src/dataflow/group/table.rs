//! The groups of one pane or session, each with its partial aggregates.

use std::sync::Arc;

use hashbrown::HashTable;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::data::key::{self, Key};
use crate::data::prefetch::{BLOCK, WORTHWHILE, prefetch};
use crate::data::{Column, order_by_cmp};
use crate::expr::aggregates::Partial;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Group {
    pub(super) hash: u64,
    pub(super) key: Key,
    pub(super) partial: Partial,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vec<Group>", into = "Vec<Group>")]
pub(super) struct Groups {
    index: HashTable<u32>,
    /// In order of first appearance.
    pub(super) all: Vec<Group>,
}

impl Groups {
    pub(super) fn with_capacity(groups: usize) -> Groups {
        Groups { index: HashTable::with_capacity(groups), all: Vec::with_capacity(groups) }
    }

    /// The partial of the group that a row belongs to; `empty` if it is the first of it.
    #[inline(always)]
    pub(super) fn of_row(
        &mut self,
        hash: u64,
        keys: &[Arc<Column>],
        row: usize,
        empty: &Partial,
    ) -> &mut Partial {
        let at = match self
            .index
            .find(hash, |at| key::row_has(keys, row, &self.all[*at as usize].key))
        {
            Some(at) => *at as usize,
            None => self.add(Group { hash, key: key::of_row(keys, row), partial: empty.clone() }),
        };
        &mut self.all[at].partial
    }

    /// Adds each of `other`'s partials to that of the same group here.
    pub(super) fn merge(&mut self, other: &Groups) {
        for block in other.all.chunks(BLOCK) {
            prefetch_groups(block.iter().map(|group| (&*self, group.hash)));
            for group in block {
                match self.index.find(group.hash, |at| self.all[*at as usize].key == group.key) {
                    Some(at) => self.all[*at as usize].partial.merge(&group.partial, 1),
                    None => _ = self.add(group.clone()),
                }
            }
        }
    }

    /// Gives back room that was set aside in vain.
    pub(super) fn shrink(&mut self) {
        if self.all.capacity() > 2 * self.all.len() {
            self.all.shrink_to_fit();
        }
    }

    /// Roughly how much memory this takes.
    pub(super) fn bytes(&self) -> usize {
        self.all.iter().map(|group| size_of::<Key>() + group.partial.bytes()).sum()
    }

    /// Roughly how many values this holds, judged by the first group.
    pub(super) fn weight(&self) -> usize {
        self.all.len() + self.all.first().map_or(0, |group| group.partial.weight())
    }

    #[inline(always)]
    fn add(&mut self, group: Group) -> usize {
        let at = self.all.len();
        self.index.insert_unique(group.hash, at as u32, |at| self.all[*at as usize].hash);
        self.all.push(group);
        at
    }
}

/// Starts to load the groups that these hashes probably stand for in these tables.
#[inline(always)]
pub(super) fn prefetch_groups<'a>(wanted: impl Iterator<Item = (&'a Groups, u64)>) {
    let mut groups = SmallVec::<[&Group; BLOCK]>::new();
    for (table, hash) in wanted.filter(|(table, _)| table.all.len() >= WORTHWHILE) {
        if let Some(at) = table.index.find(hash, |_| true) {
            prefetch(&table.all[*at as usize]);
            groups.push(&table.all[*at as usize]);
        }
    }
    groups.iter().for_each(|group| group.partial.prefetch());
}

impl From<Vec<Group>> for Groups {
    fn from(all: Vec<Group>) -> Groups {
        let mut groups = Groups::with_capacity(all.len());
        all.into_iter().for_each(|group| _ = groups.add(group));
        groups
    }
}

impl From<Groups> for Vec<Group> {
    fn from(groups: Groups) -> Vec<Group> {
        groups.all
    }
}

impl Ord for Groups {
    fn cmp(&self, other: &Groups) -> std::cmp::Ordering {
        self.all.cmp(&other.all)
    }
}

order_by_cmp!(Groups);
