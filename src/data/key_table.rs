//! Numbers for keys, found for many rows at a time.
//!
//! The keys lie in columns, so thousands of them fit in a core's cache, and a search for one row
//! does not wait for that of the row before it.

use std::borrow::Borrow;

use serde::{Deserialize, Serialize};

use super::{Column, HashIndex, key};

/// Different keys, numbered from 0 in order of first appearance.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeyTable {
    /// Each value is in its [canonical](key::canonical) form.
    columns: Vec<Column>,
    hashes: Vec<u64>,
    #[serde(skip)]
    index: HashIndex,
}

/// The keys of some rows, and their hashes.
pub type Keyed<'a, C> = (&'a [C], &'a [u64]);

impl KeyTable {
    /// What [`Self::find_rows`] gives for a key that is not there.
    pub const ABSENT: u32 = u32::MAX;

    /// A table of keys with `width` values each, with room for `keys` of them.
    pub fn new(width: usize, keys: usize) -> KeyTable {
        KeyTable {
            columns: (0..width).map(|_| Column::with_capacity(keys)).collect(),
            hashes: Vec::with_capacity(keys),
            index: HashIndex::with_capacity(keys),
        }
    }

    /// The keys, each in the row of its number.
    #[inline]
    pub fn keyed(&self) -> Keyed<'_, Column> {
        (&self.columns, &self.hashes)
    }

    /// The number of the key of each of `rows`.
    pub fn find_rows<C: Borrow<Column>>(
        &self,
        (keys, hashes): Keyed<'_, C>,
        rows: impl Iterator<Item = u32> + Clone,
    ) -> Vec<u32> {
        let only = if let [only] = keys { Some(only.borrow()) } else { None };
        match (&self.columns[..], only) {
            ([Column::Text(own)], Some(Column::Text(texts))) => {
                self.find_by((keys, hashes), rows, |at, row| {
                    key::same_bytes(own.bytes(at), texts.bytes(row))
                })
            }
            ([Column::Int(own)], Some(Column::Int(ints))) => {
                self.find_by((keys, hashes), rows, |at, row| own[at] == ints[row])
            }
            _ => self.find_by((keys, hashes), rows, |at, row| self.has(at, keys, row)),
        }
    }

    /// As [`Self::find_rows`], adding the keys that are not there.
    pub fn insert_rows<C: Borrow<Column>>(
        &mut self,
        keyed: Keyed<'_, C>,
        rows: &[u32],
    ) -> Vec<u32> {
        self.complete_index();
        let mut numbers = self.find_rows(keyed, rows.iter().copied());
        for (number, &row) in numbers.iter_mut().zip(rows).filter(|(n, _)| **n == Self::ABSENT) {
            *number = self.insert(keyed.0, row as usize, keyed.1[row as usize]);
        }
        numbers
    }

    /// The number of one row's key, which is added if it is not there.
    #[inline]
    pub fn insert<C: Borrow<Column>>(&mut self, keys: &[C], row: usize, hash: u64) -> u32 {
        self.complete_index();
        if let Some(number) = self.search(hash, keys, row) {
            return number;
        }
        for (own, column) in self.columns.iter_mut().zip(keys) {
            match column.borrow().get(row) {
                value if key::is_canonical(value) => own.push(value),
                value => own.push_owned(key::canonical(value)),
            }
        }
        self.hashes.push(hash);
        self.complete_index();
        self.hashes.len() as u32 - 1
    }

    /// Whether the key with this number is that of `row`.
    #[inline(always)]
    pub fn has<C: Borrow<Column>>(&self, number: usize, keys: &[C], row: usize) -> bool {
        let mut pairs = self.columns.iter().zip(keys);
        pairs.all(|(own, column)| key::same(own.get(number), column.borrow().get(row)))
    }

    #[inline(always)]
    fn find_by<C: Borrow<Column>>(
        &self,
        (keys, hashes): Keyed<'_, C>,
        rows: impl Iterator<Item = u32> + Clone,
        same: impl Fn(usize, usize) -> bool,
    ) -> Vec<u32> {
        // Neither loop waits for one row's memory before it goes on to the next.
        let likely = |row: u32| self.index.likely(hashes[row as usize]).unwrap_or(Self::ABSENT);
        let mut numbers: Vec<_> = rows.clone().map(likely).collect();
        for (number, row) in numbers.iter_mut().zip(rows.map(|row| row as usize)) {
            if *number != Self::ABSENT && !same(*number as usize, row) {
                *number = self.search(hashes[row], keys, row).unwrap_or(Self::ABSENT);
            }
        }
        numbers
    }

    #[inline(never)]
    fn search<C: Borrow<Column>>(&self, hash: u64, keys: &[C], row: usize) -> Option<u32> {
        self.index.find(hash, |at| self.has(at as usize, keys, row))
    }

    /// Whether far more room was set aside than is used.
    pub fn is_sparse(&self) -> bool {
        self.hashes.capacity() > 4 * self.hashes.len()
    }

    /// Readies a table that came from another process for [`Self::find_rows`].
    #[inline(always)]
    pub fn complete_index(&mut self) {
        for at in self.index.count()..self.hashes.len() {
            self.index.insert(self.hashes[at], at as u32);
        }
    }
}
