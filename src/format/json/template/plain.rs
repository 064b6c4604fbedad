//! The values that most events hold: text with no escape, and short numbers with no exponent.

use std::cell::Cell;

use crate::format::block::{BLOCK, digits, special};
use crate::format::scan::find_special;

/// How many bytes of a value are looked at before it is left to slower means.
pub const GLANCE: usize = 2 * BLOCK;

/// How long the values in one slot tend to be.
///
/// The processor runs ahead past a length that it has only to confirm, but must wait for one that is
/// computed. Where lengths vary much, that wait costs less than its wrong guesses would.
#[derive(Default)]
pub struct Habit {
    length: Cell<u8>,
    /// Rises with each wrong guess, and falls more slowly with each right one.
    doubt: Cell<u8>,
}

impl Habit {
    const WRONG_GUESS: u8 = 4;
    /// With this much doubt another length is tried.
    const SHAKEN: u8 = 32;
    /// With this much there are no more guesses.
    const BROKEN: u8 = 128;

    #[inline(always)]
    fn is_broken(&self) -> bool {
        self.doubt.get() >= Self::BROKEN
    }

    /// The place of the lowest bit of `ends`, or [`GLANCE`] if it has none.
    #[inline(always)]
    fn length(&self, ends: u32) -> usize {
        let doubt = self.doubt.get();
        if !self.is_broken() {
            let length = usize::from(self.length.get()) % GLANCE;
            if ends << (GLANCE - 1 - length) == 1 << (GLANCE - 1) {
                self.doubt.set(doubt.saturating_sub(1));
                return length;
            }
            self.doubt.set(doubt + Self::WRONG_GUESS);
            if doubt >= Self::SHAKEN {
                self.length.set(ends.trailing_zeros() as u8);
            }
        }
        ends.trailing_zeros() as usize
    }
}

/// The length of the text at `start`, whose first bytes are `block`, if it has no escape.
#[inline(always)]
pub fn text(bytes: &[u8], start: usize, block: &[u8; GLANCE], habit: &Habit) -> Option<usize> {
    let blocks = block.as_chunks().0;
    let mut ends = special(&blocks[0], b'\\');
    // Where lengths vary, looking further costs less than deciding whether to.
    if habit.is_broken() || ends == 0 {
        ends |= special(&blocks[1], b'\\') << BLOCK;
    }
    let length = habit.length(ends);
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
    /// It starts after the sign, as `whole` and `length` do.
    block: &'a [u8; GLANCE],
    whole: usize,
    length: usize,
    pub signed_length: usize,
}

impl<'a> Number<'a> {
    #[inline(always)]
    pub fn at(view: &'a [u8; 1 + GLANCE], habit: &Habit) -> Option<Number<'a>> {
        let negative = view[0] == b'-';
        let block: &[u8; GLANCE] = view[usize::from(negative)..].first_chunk()?;
        let blocks = block.as_chunks().0;
        let mut ends = u32::from(!digits(&blocks[0]) as u16);
        // A number is over by the second byte that is no digit.
        if ends & ends.wrapping_sub(1) == 0 {
            ends |= !digits(&blocks[1]) << BLOCK;
        }
        let whole = ends.trailing_zeros() as usize;
        if !(1..=18).contains(&whole) || block[0] == b'0' && whole > 1 {
            return None;
        }
        if block[whole] == b'.' {
            ends &= ends - 1;
        }
        let signed_length = habit.length(ends << u32::from(negative));
        let length = signed_length - usize::from(negative);
        let valid =
            signed_length < GLANCE && length != whole + 1 && view[signed_length] | 0x20 != b'e';
        valid.then_some(Number { negative, block, whole, length, signed_length })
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
            leading_digits(digits, self.length - 1) as f64
                / POWERS.get(self.length - self.whole - 1)?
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
