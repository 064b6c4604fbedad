//! A bounded store of things that are slow to make and are asked for row after row.

use std::rc::Rc;

use hashbrown::HashTable;
use xxhash_rust::xxh3::xxh3_64;

use crate::expr::Fault;

/// Roughly the most memory that one store holds. When it is full it starts again.
const CAPACITY_BYTES: usize = 32 << 20;

/// Values by the bytes they were made from. It belongs to one thread.
pub(super) struct Memo<T> {
    entries: HashTable<(Box<[u8]>, Rc<T>)>,
    bytes: usize,
}

impl<T> Memo<T> {
    pub const fn new() -> Memo<T> {
        Memo { entries: HashTable::new(), bytes: 0 }
    }

    /// The value for `key`. If there is none, `make` gives it, and its size in bytes.
    pub fn get(
        &mut self,
        key: &[u8],
        make: impl FnOnce() -> Result<(T, usize), Fault>,
    ) -> Result<Rc<T>, Fault> {
        let hash = xxh3_64(key);
        if let Some((_, value)) = self.entries.find(hash, |(own, _)| **own == *key) {
            return Ok(value.clone());
        }
        let (value, bytes) = make()?;
        if self.bytes > CAPACITY_BYTES {
            *self = Memo::new();
        }
        self.bytes += key.len() + size_of::<T>() + bytes;
        let value = Rc::new(value);
        self.entries.insert_unique(hash, (key.into(), value.clone()), |(key, _)| xxh3_64(key));
        Ok(value)
    }
}
