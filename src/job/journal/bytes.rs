//! The fields that records and runs are made of.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::data::{Origin, Timestamp};

/// What identifies a row and gives its place in order. As text, it is the cursor of a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    /// The row's timestamp.
    pub time: Timestamp,
    /// Its identity among the rows of that time.
    pub origin: Origin,
}

impl Key {
    pub(super) const BYTES: usize = 24;

    /// The least key of that time.
    pub fn first_at(time: Timestamp) -> Key {
        Key { time, origin: Origin::default() }
    }

    #[inline]
    pub(super) fn write(self, out: &mut Vec<u8>) {
        let words = [self.time.0 as u64, self.origin.position, self.origin.branch];
        out.extend_from_slice(words.map(u64::to_le_bytes).as_flattened());
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x}-{:x}-{:x}", self.time.0, self.origin.position, self.origin.branch)
    }
}

impl FromStr for Key {
    type Err = ();

    fn from_str(text: &str) -> Result<Key, ()> {
        let words: Vec<_> = text.splitn(3, '-').map(|word| u64::from_str_radix(word, 16)).collect();
        let [Ok(time), Ok(position), Ok(branch)] = words[..] else { return Err(()) };
        Ok(Key { time: Timestamp(time as i64), origin: Origin { position, branch } })
    }
}

/// The bytes that are still to be read. Each method gives `None` if too few are left.
pub(super) struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    #[inline]
    pub fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    #[inline]
    pub fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    #[inline]
    pub fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    #[inline]
    pub fn time(&mut self) -> Option<Timestamp> {
        self.array().map(i64::from_le_bytes).map(Timestamp)
    }

    #[inline]
    pub fn key(&mut self) -> Option<Key> {
        let time = self.time()?;
        Some(Key { time, origin: Origin { position: self.u64()?, branch: self.u64()? } })
    }

    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.u64()?;
        self.take(length.try_into().ok()?)
    }
}
