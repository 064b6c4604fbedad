//! How deep a file's schema is, found before the library sees it.
//!
//! The library builds a schema by recursion with no limit, and an overflow of the stack cannot be
//! caught. The schema is a flat list near the start of the footer, in Thrift's compact encoding.

use crate::format::json::DEEPEST;

/// A list or a map takes two levels of the schema.
const MOST_LEVELS: usize = 2 * DEEPEST + 1;
/// How deep the description of one type may be.
const MOST_STRUCTS: usize = 8;
const CHILDREN_FIELD: u64 = 5;

/// Whether `footer` begins with a version and then a schema that is not too deep.
pub fn is_shallow(footer: &[u8]) -> bool {
    Thrift(footer).schema().is_some()
}

struct Thrift<'a>(&'a [u8]);

impl Thrift<'_> {
    fn schema(&mut self) -> Option<()> {
        let ([0x15], _, [0x19, list]) = (self.array()?, self.varint()?, self.array()?) else {
            return None;
        };
        let count = if list >> 4 == 15 { self.varint()? } else { u64::from(list >> 4) };
        // For each group that is open, how many of its children have yet to begin.
        let mut open: Vec<u64> = Vec::new();
        for _ in 0..count {
            while open.pop_if(|left| *left == 0).is_some() {}
            open.last_mut().into_iter().for_each(|left| *left -= 1);
            open.push(self.children(0)?);
            if open.len() > MOST_LEVELS {
                return None;
            }
        }
        Some(())
    }

    /// Steps over a struct, and gives the number in its field of children.
    fn children(&mut self, depth: usize) -> Option<u64> {
        let (mut field, mut children) = (0, 0);
        while let [head @ 1..=u8::MAX] = self.array()? {
            field = if head >> 4 == 0 { self.varint()? >> 1 } else { field + u64::from(head >> 4) };
            match head & 15 {
                4..=6 if field == CHILDREN_FIELD => children = self.varint()? >> 1,
                _ if field == CHILDREN_FIELD && depth == 0 => return None,
                1 | 2 => {}
                3 => _ = self.array::<1>()?,
                4..=6 => _ = self.varint()?,
                8 => {
                    let length = self.varint()? as usize;
                    self.0.split_off(..length)?;
                }
                12 if depth < MOST_STRUCTS => _ = self.children(depth + 1)?,
                _ => return None,
            }
        }
        Some(children)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    /// No number in a schema has more than 32 bits.
    fn varint(&mut self) -> Option<u64> {
        let last = self.0.iter().take(5).position(|byte| *byte < 0x80)?;
        let bytes = self.0.split_off(..=last)?.iter().rev();
        Some(bytes.fold(0, |sum, byte| sum << 7 | u64::from(byte & 0x7f)))
    }
}
