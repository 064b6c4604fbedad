//! Numbers for the keys of objects, so that matching a key, finding a repeated one and finding a
//! record's [`Shape`] compare no text.

use std::collections::HashMap;

use hashbrown::HashTable;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::data::{Name, Shape};

/// How many keys, and how many fields of shapes, are remembered from one event to the next.
const REMEMBERED: usize = 1 << 15;

/// A key as it was spelt.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Key {
    spelling: u32,
    /// The same for all spellings that differ only in case.
    pub folded: u32,
}

/// The keys and shapes met so far.
pub struct Keys {
    seed: u64,
    spellings: Vec<Name>,
    by_spelling: HashTable<Key>,
    folded: HashMap<Name, u32>,
    /// Folded numbers below this one are never forgotten.
    pinned: u32,
    /// For each folded number, the last call of [`Keys::repeated`] that met it.
    last_met: Vec<u64>,
    calls: u64,
    shapes: HashTable<(Box<[Key]>, Shape)>,
    shape_fields: usize,
}

impl Default for Keys {
    fn default() -> Keys {
        Keys {
            seed: fastrand::u64(..),
            spellings: Vec::new(),
            by_spelling: HashTable::new(),
            folded: HashMap::new(),
            pinned: 0,
            last_met: Vec::new(),
            calls: 0,
            shapes: HashTable::new(),
            shape_fields: 0,
        }
    }
}

impl Keys {
    /// The folded number of `name`, which stays the same for good.
    pub fn pin(&mut self, name: &str) -> u32 {
        let folded = self.key(name).folded;
        self.pinned = self.folded.len() as u32;
        folded
    }

    /// The key spelt `name`. It is valid until the next [`Keys::trim`].
    #[inline]
    pub fn key(&mut self, name: &str) -> Key {
        let hash = xxh3_64_with_seed(name.as_bytes(), self.seed);
        match self.by_spelling.find(hash, |key| self.spellings[key.spelling as usize] == name) {
            Some(key) => *key,
            None => self.add(name, hash),
        }
    }

    #[cold]
    fn add(&mut self, name: &str, hash: u64) -> Key {
        let name = Name::from(name);
        let unused = self.folded.len() as u32;
        let folded = *self.folded.entry(name.to_lowercase()).or_insert(unused);
        let key = Key { spelling: self.spellings.len() as u32, folded };
        self.last_met.resize(self.folded.len(), 0);
        self.spellings.push(name);
        self.by_spelling.insert_unique(hash, key, |key| {
            xxh3_64_with_seed(self.spellings[key.spelling as usize].as_bytes(), self.seed)
        });
        key
    }

    /// The first of an object's keys that repeats an earlier one, in any letter case.
    #[inline]
    pub fn repeated(&mut self, keys: &[Key]) -> Option<&Name> {
        self.calls += 1;
        let key = keys.iter().find(|key| {
            std::mem::replace(&mut self.last_met[key.folded as usize], self.calls) == self.calls
        })?;
        Some(&self.spellings[key.spelling as usize])
    }

    /// The shape of an object with these keys.
    pub fn shape(&mut self, keys: &[Key]) -> Shape {
        let hash = |keys: &[Key]| {
            keys.iter().fold(self.seed, |hash, key| {
                (hash ^ u64::from(key.spelling)).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
            })
        };
        let entry = self.shapes.entry(hash(keys), |(own, _)| **own == *keys, |(own, _)| hash(own));
        let entry = entry.or_insert_with(|| {
            self.shape_fields += keys.len();
            let names = keys.iter().map(|key| self.spellings[key.spelling as usize].clone());
            (keys.into(), names.collect())
        });
        entry.get().1.clone()
    }

    /// Whether too much has piled up, as it does when keys are themselves data.
    #[inline]
    pub fn is_overfull(&self) -> bool {
        self.spellings.len().max(self.shape_fields) > REMEMBERED
    }

    /// Starts afresh if it is overfull.
    #[inline]
    pub fn trim(&mut self) {
        if self.is_overfull() {
            self.spellings.clear();
            self.by_spelling.clear();
            self.folded.retain(|_, folded| *folded < self.pinned);
            self.shapes.clear();
            self.shape_fields = 0;
        }
    }
}
