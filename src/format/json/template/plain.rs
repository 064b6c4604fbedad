//! The values that most events hold: text with no escape, and short numbers with no exponent.

use crate::format::block::{BLOCK, digits, special, wide};
use crate::format::scan::find_special;

/// How many bytes of a value are looked at before it is left to slower means.
pub const GLANCE: usize = 2 * BLOCK;

/// The length of the text at `start`, whose first bytes are `block`, if it has no escape.
#[inline(always)]
pub fn text(bytes: &[u8], start: usize, block: &[u8; GLANCE]) -> Option<usize> {
    let length = wide(block, |block| special(block, b'\\')).trailing_zeros() as usize;
    if let Some(end) = block.get(length) {
        return (*end == b'"').then_some(length);
    }
    let end = find_special(bytes, start + GLANCE, b'\\');
    (*bytes.get(end)? == b'"').then_some(end - start)
}

/// A valid number with at most 18 digits before its point.
#[derive(Clone, Copy)]
pub struct Number<'a> {
    negative: bool,
    /// It starts after the sign, as the lengths do.
    block: &'a [u8; GLANCE],
    whole: usize,
    length: usize,
}

impl<'a> Number<'a> {
    #[inline(always)]
    pub fn at(view: &'a [u8; 1 + GLANCE]) -> Option<Number<'a>> {
        let negative = view[0] == b'-';
        let block: &[u8; GLANCE] = view[usize::from(negative)..].first_chunk()?;
        let others = !u64::from(wide(block, digits));
        let whole = others.trailing_zeros() as usize;
        if !(1..=18).contains(&whole) || block[0] == b'0' && whole > 1 {
            return None;
        }
        let mut length = whole;
        if block[whole] == b'.' {
            length = (others & (others - 1)).trailing_zeros() as usize;
            (length > whole + 1).then_some(())?;
        }
        (*block.get(length)? | 0x20 != b'e').then_some(Number { negative, block, whole, length })
    }

    #[inline(always)]
    pub fn length(self) -> usize {
        self.length + usize::from(self.negative)
    }

    #[inline(always)]
    pub fn is_int(self) -> bool {
        self.whole == self.length
    }

    /// The value of a number with no point.
    #[inline(always)]
    pub fn int(self) -> i64 {
        let magnitude = match self.length {
            ..=8 => leading_digits(self.word(0), self.length),
            _ => long_int(&self.block[..self.length]),
        };
        if self.negative { -magnitude } else { magnitude }
    }

    /// The value of a number with a point.
    #[inline(always)]
    pub fn float(self) -> Option<f64> {
        const POWERS: [f64; 8] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7];
        let magnitude = if self.length <= 9 {
            let before = !u64::MAX.unbounded_shl(8 * self.whole as u32);
            let digits = self.word(0) & before | self.word(1) & !before;
            // Both sides are exact, so the division rounds correctly.
            leading_digits(digits, self.length - 1) as f64 / POWERS.get(self.length - self.whole - 1)?
        } else {
            long_float(&self.block[..self.length])?
        };
        Some(if self.negative { -magnitude } else { magnitude })
    }

    #[inline(always)]
    fn word(self, at: usize) -> u64 {
        self.block[at..].first_chunk().map_or(0, |word| u64::from_le_bytes(*word))
    }
}

/// The number spelt by the first `count` bytes of `word`, which are from 1 to 8 digits.
#[inline(always)]
fn leading_digits(word: u64, count: usize) -> i64 {
    // Each step joins neighbours, in lanes twice as wide as those of the step before.
    let ones = word.wrapping_shl(64 - 8 * count as u32) & 0x0f0f_0f0f_0f0f_0f0f;
    let twos = (ones * 10 + (ones >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (twos * 100 + (twos >> 16)) & 0x0000_ffff_0000_ffff;
    ((fours & 0xffff) * 10_000 + (fours >> 32)) as i64
}

#[inline(never)]
fn long_int(digits: &[u8]) -> i64 {
    digits.iter().fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'))
}

#[inline(never)]
fn long_float(text: &[u8]) -> Option<f64> {
    fast_float2::parse(text).ok()
}
