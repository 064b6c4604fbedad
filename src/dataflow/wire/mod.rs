//! How rows cross between processes: as flat buffers, a column at a time.
//!
//! A run of integers is sent as a floor and the distance of each from that, in as few bytes
//! as the greatest needs. So the times and origins of a batch take 8 bytes a row rather than 25.
//! Nothing is trusted on arrival: a frame that does not describe whole columns is refused.

mod columns;
mod frame;

use std::cell::OnceCell;
use std::fmt;

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::data::Batch;

/// Makes a frame.
#[derive(Default)]
pub(super) struct Packer {
    words: Vec<u64>,
    bytes: Vec<u8>,
    scratch: Vec<u64>,
}

impl Packer {
    fn frame(pack: impl FnOnce(&mut Packer)) -> Vec<u8> {
        let mut packer = Packer::default();
        pack(&mut packer);
        frame::encode(&(packer.words, packer.bytes))
    }

    pub(super) fn word(&mut self, word: u64) {
        self.words.push(word);
    }

    /// Whatever `write` appends.
    pub(super) fn bytes(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.bytes.len();
        write(&mut self.bytes);
        self.word((self.bytes.len() - start) as u64);
    }

    /// The reader must know how many there are.
    pub(super) fn integers(&mut self, integers: impl Iterator<Item = i64>) {
        self.scratch.clear();
        self.scratch.extend(integers.map(i64::cast_unsigned));
        // Their distances from the first, with the sign as the lowest bit, tell the width.
        let first = self.scratch.first().copied().unwrap_or(0);
        let spread = self.scratch.iter().fold(0, |bits, word| {
            let distance = word.wrapping_sub(first).cast_signed();
            bits | (distance << 1 ^ distance >> 63).cast_unsigned()
        });
        let width = match spread {
            0 => 0,
            _ => (spread.ilog2() / 8 + 1).next_power_of_two(),
        };
        let floor = first.wrapping_sub(if width == 0 { 0 } else { 1 << (8 * width - 1) });
        self.words.extend([floor, width.into()]);
        match width {
            0 => {}
            1 => self.narrow::<1>(floor),
            2 => self.narrow::<2>(floor),
            4 => self.narrow::<4>(floor),
            _ => self.narrow::<8>(floor),
        }
    }

    fn narrow<const WIDTH: usize>(&mut self, floor: u64) {
        let start = self.bytes.len();
        self.bytes.resize(start + WIDTH * self.scratch.len(), 0);
        for (to, word) in
            self.bytes[start..].as_chunks_mut::<WIDTH>().0.iter_mut().zip(&self.scratch)
        {
            to.copy_from_slice(&word.wrapping_sub(floor).to_le_bytes()[..WIDTH]);
        }
    }
}

/// Reads a frame in the order in which it was packed.
pub(super) struct Unpacker<'a> {
    words: &'a [u64],
    bytes: &'a [u8],
}

impl<'a> Unpacker<'a> {
    pub(super) fn word(&mut self) -> Option<u64> {
        self.words.split_off_first().copied()
    }

    /// A number of rows or columns. Rows are numbered in 32 bits.
    pub(super) fn count(&mut self) -> Option<usize> {
        u32::try_from(self.word()?).ok().map(|count| count as usize)
    }

    pub(super) fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.word()? as usize;
        self.bytes.split_off(..length)
    }

    pub(super) fn integers<T>(
        &mut self,
        count: usize,
        mut make: impl FnMut(i64) -> T,
    ) -> Option<Vec<T>> {
        let (floor, width) = (self.word()?, self.word()? as usize);
        let narrowed = self.bytes.split_off(..count.checked_mul(width)?)?;
        let mut make = |distance: u64| make(floor.wrapping_add(distance).cast_signed());
        Some(match width {
            0 => (0..count).map(|_| make(0)).collect(),
            1 => widen::<1>(narrowed).map(make).collect(),
            2 => widen::<2>(narrowed).map(make).collect(),
            4 => widen::<4>(narrowed).map(make).collect(),
            8 => widen::<8>(narrowed).map(make).collect(),
            _ => return None,
        })
    }

    /// Where each of `count` pieces starts and then where the last ends, from their lengths.
    pub(super) fn bounds(&mut self, count: usize) -> Option<Vec<usize>> {
        let mut end = 0usize;
        let mut bounds = self.integers(count, |length| {
            let start = end;
            end = end.saturating_add(length as usize);
            start
        })?;
        bounds.push(end);
        Some(bounds)
    }

    fn whole<T>(frame: &[u8], unpack: fn(&mut Unpacker) -> Option<T>) -> Option<T> {
        frame::decode(frame, |words, bytes| {
            let mut rest = Unpacker { words, bytes };
            unpack(&mut rest).filter(|_| rest.words.is_empty() && rest.bytes.is_empty())
        })
    }
}

fn widen<const WIDTH: usize>(narrowed: &[u8]) -> impl Iterator<Item = u64> {
    narrowed.as_chunks::<WIDTH>().0.iter().map(|low| {
        let mut word = [0; 8];
        word[..WIDTH].copy_from_slice(low);
        u64::from_le_bytes(word)
    })
}

/// A value's frame, kept because timely serializes the value twice: to measure it and to send it.
#[derive(Clone, Default)]
pub(super) struct Frame(OnceCell<Vec<u8>>);

impl Frame {
    pub(super) fn serialize<S: Serializer>(
        &self,
        serializer: S,
        pack: impl FnOnce(&mut Packer),
    ) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0.get_or_init(|| Packer::frame(pack)))
    }
}

/// Reads what [`Frame::serialize`] wrote.
pub(super) fn deserialize<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    unpack: fn(&mut Unpacker) -> Option<T>,
) -> Result<T, D::Error> {
    struct Reader<T>(fn(&mut Unpacker) -> Option<T>);

    impl<T> Visitor<'_> for Reader<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a frame of columns")
        }

        fn visit_bytes<E: de::Error>(self, frame: &[u8]) -> Result<T, E> {
            Unpacker::whole(frame, self.0).ok_or_else(|| E::custom("a frame of columns is damaged"))
        }
    }

    deserializer.deserialize_bytes(Reader(unpack))
}

/// A batch that serde takes as one frame.
#[derive(Clone, Debug)]
pub struct Flat(pub Batch);

impl Serialize for Flat {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let rows: Vec<_> = (0..self.0.len() as u32).collect();
        Frame::default().serialize(serializer, |packer| packer.batch(&self.0, &rows))
    }
}

impl<'de> Deserialize<'de> for Flat {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Flat, D::Error> {
        deserialize(deserializer, |unpacker| unpacker.batch().map(Flat))
    }
}

#[cfg(test)]
mod tests;
