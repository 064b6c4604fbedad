//! The groups of one pane or session, each with its partial aggregates.

use std::cmp::Ordering;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::data::prefetch::{BLOCK, WORTHWHILE};
use crate::data::{Batch, Column, KeyTable, Keyed, ValueRef, order_by_cmp};
use crate::expr::aggregates::{Partial, PartialRef, Partials};

/// Groups numbered from 0, in order of first appearance.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Groups {
    keys: KeyTable,
    partials: Partials,
}

impl Groups {
    /// No groups, with room for `groups` that have `width` keys and start as `empty`.
    pub(super) fn new(width: usize, empty: &Partial, groups: usize) -> Groups {
        Groups { keys: KeyTable::new(width, groups), partials: Partials::new(empty, groups) }
    }

    /// No groups, for the same keys and aggregates as these.
    pub(super) fn fresh(&self) -> Groups {
        Groups { keys: KeyTable::new(self.columns().len(), 0), partials: self.partials.fresh() }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.keys.keyed().1.len()
    }

    /// The keys, each in the row of its group's number.
    #[inline(always)]
    pub(super) fn columns(&self) -> &[Column] {
        self.keys.keyed().0
    }

    #[inline(always)]
    pub(super) fn key(&self, group: usize) -> impl Iterator<Item = ValueRef<'_>> + Clone {
        self.columns().iter().map(move |column| column.get(group))
    }

    #[inline(always)]
    pub(super) fn hash(&self, group: usize) -> u64 {
        self.keys.keyed().1[group]
    }

    #[inline(always)]
    pub(super) fn partial(&self, group: usize) -> PartialRef<'_> {
        self.partials.get(group)
    }

    /// Whether a group here has the key of one of `other`'s.
    pub(super) fn same_key(&self, group: usize, other: &Groups, others: usize) -> bool {
        self.keys.has(group, other.columns(), others)
    }

    /// Adds `rows` of a batch of the aggregator's inputs to their groups.
    pub(super) fn add_rows(&mut self, keyed: Keyed<'_, Arc<Column>>, inputs: &Batch, rows: &[u32]) {
        let groups = self.keys.insert_rows(keyed, rows);
        self.partials.grow(self.len());
        if self.len() < WORTHWHILE {
            return self.partials.add_rows((rows, &groups), &inputs.columns, inputs);
        }
        let mut blocks = rows.chunks(BLOCK).zip(groups.chunks(BLOCK)).peekable();
        while let Some(block) = blocks.next() {
            let next = blocks.peek().map_or(&[][..], |(_, groups)| groups);
            self.partials.prefetch(block.1, next);
            self.partials.add_rows(block, &inputs.columns, inputs);
        }
    }

    /// Adds one row, whose columns are the keys and then the aggregator's inputs.
    pub(super) fn add_row(&mut self, batch: &Batch, row: usize, hash: u64) {
        let (keys, inputs) = batch.columns.split_at(self.columns().len());
        let group = self.keys.insert(keys, row, hash);
        self.partials.grow(self.len());
        self.partials.add_rows((&[row as u32], &[group]), inputs, batch);
    }

    /// Adds each of `other`'s partials to that of the same group here, and gives their numbers.
    pub(super) fn merge(&mut self, other: &Groups) -> Vec<u32> {
        self.merge_some(other, &(0..other.len() as u32).collect::<Vec<_>>())
    }

    /// As [`Self::merge`], for some of `other`'s groups.
    pub(super) fn merge_some(&mut self, other: &Groups, groups: &[u32]) -> Vec<u32> {
        let numbers = self.keys.insert_rows(other.keys.keyed(), groups);
        for (&own, &others) in numbers.iter().zip(groups) {
            self.partials.merge(own as usize, other.partial(others as usize));
        }
        numbers
    }

    /// The numbers here of those of `other`'s groups that are here too.
    pub(super) fn shared_with(&mut self, other: &Groups) -> Vec<u32> {
        self.keys.complete_index();
        let mut numbers = self.keys.find_rows(other.keys.keyed(), 0..other.len() as u32);
        numbers.retain(|number| *number != KeyTable::ABSENT);
        numbers
    }

    /// Gives back room that was set aside in vain.
    pub(super) fn shrink(&mut self) {
        if self.keys.is_sparse() {
            let mut compact = self.fresh();
            compact.merge(self);
            *self = compact;
        }
    }

    /// Roughly how much memory one group takes.
    pub(super) fn group_bytes(&self, group: usize) -> usize {
        self.key(group).map(ValueRef::bytes).sum::<usize>() + self.partial(group).bytes()
    }

    /// Roughly how much memory this takes.
    pub(super) fn bytes(&self) -> usize {
        size_of::<Groups>() + (0..self.len()).map(|group| self.group_bytes(group)).sum::<usize>()
    }

    /// Roughly how many values this holds, judged by the first group.
    pub(super) fn weight(&self) -> usize {
        self.len() + if self.len() > 0 { self.partial(0).weight() } else { 0 }
    }
}

impl Ord for Groups {
    fn cmp(&self, other: &Groups) -> Ordering {
        let of_group = |group| {
            let keys = self.key(group).zip(other.key(group)).map(|(a, b)| a.total_cmp(b));
            keys.fold(Ordering::Equal, Ordering::then)
                .then_with(|| self.partial(group).cmp(&other.partial(group)))
        };
        self.len().cmp(&other.len()).then_with(|| {
            (0..self.len()).map(of_group).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        })
    }
}

order_by_cmp!(Groups);
