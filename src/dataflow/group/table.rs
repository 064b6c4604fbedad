//! The groups of one pane or session, each with its partial aggregates.

use std::sync::Arc;

use hashbrown::HashTable;
use smallvec::SmallVec;

use crate::data::Column;
use crate::data::key::{self, Key};
use crate::data::prefetch::{BLOCK, WORTHWHILE, prefetch};
use crate::expr::aggregates::Partial;

#[derive(Clone, PartialEq)]
pub(super) struct Group {
    pub(super) hash: u64,
    pub(super) key: Key,
    pub(super) partial: Partial,
}

#[derive(Clone, Default)]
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

    /// Starts to load the groups that rows with these hashes probably belong to.
    #[inline]
    pub(super) fn prefetch(&self, hashes: &[u64]) {
        if self.all.len() >= WORTHWHILE {
            let likely = hashes.iter().filter_map(|hash| self.index.find(*hash, |_| true));
            let groups: SmallVec<[_; BLOCK]> =
                likely.map(|at| &self.all[*at as usize]).inspect(|g| prefetch(*g)).collect();
            groups.iter().for_each(|group| group.partial.prefetch());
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

    fn add(&mut self, group: Group) -> usize {
        let at = self.all.len();
        self.index.insert_unique(group.hash, at as u32, |at| self.all[*at as usize].hash);
        self.all.push(group);
        at
    }
}

impl PartialEq for Groups {
    fn eq(&self, other: &Groups) -> bool {
        self.all == other.all
    }
}
