//! From the hashes of keys to the numbers under which they are kept elsewhere.

use hashbrown::HashTable;

/// Holds half of each hash, so that it seldom leads to a wrong key and can grow without reading any.
#[derive(Clone, Debug, Default)]
pub struct HashIndex(HashTable<(u32, u32)>);

impl HashIndex {
    /// An index with room for so many keys.
    pub fn with_capacity(keys: usize) -> HashIndex {
        HashIndex(HashTable::with_capacity(keys))
    }

    /// How many keys there are.
    #[inline]
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The numbers of all the keys.
    pub fn numbers(&self) -> impl Iterator<Item = u32> {
        self.0.iter().map(|(_, number)| *number)
    }

    /// The number that a key with this hash nearly always has. `None` if it is not there.
    #[inline(always)]
    pub fn likely(&self, hash: u64) -> Option<u32> {
        self.0.find(spread(hash as u32), |own| own.0 == hash as u32).map(|own| own.1)
    }

    /// The number of the key with this hash for which `is_it` holds.
    #[inline(always)]
    pub fn find(&self, hash: u64, is_it: impl Fn(u32) -> bool) -> Option<u32> {
        let likely = self.likely(hash)?;
        if is_it(likely) { Some(likely) } else { self.search(hash, &is_it) }
    }

    #[cold]
    #[inline(never)]
    fn search(&self, hash: u64, is_it: &dyn Fn(u32) -> bool) -> Option<u32> {
        self.0
            .find(spread(hash as u32), |own| own.0 == hash as u32 && is_it(own.1))
            .map(|own| own.1)
    }

    /// Adds a key that is not there.
    #[inline]
    pub fn insert(&mut self, hash: u64, number: u32) {
        self.0.insert_unique(spread(hash as u32), (hash as u32, number), |own| spread(own.0));
    }

    /// Takes out a key, if it is there.
    #[inline]
    pub fn remove(&mut self, hash: u64, number: u32) {
        if let Ok(found) = self.0.find_entry(spread(hash as u32), |own| own.1 == number) {
            found.remove();
        }
    }
}

/// The table reads both the lowest bits and the highest.
#[inline(always)]
fn spread(half: u32) -> u64 {
    u64::from(half).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
