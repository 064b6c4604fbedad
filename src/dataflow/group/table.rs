//! The groups of one pane or session, each with its partial aggregates.

use std::sync::Arc;

use hashbrown::HashTable;

use crate::data::Column;
use crate::data::key::{self, Key};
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
