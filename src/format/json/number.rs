//! The numbers that most events hold: short, and with no exponent.
//!
//! They are read a byte at a time. The processor predicts their lengths and runs ahead to the next
//! field, which it cannot do past a length that is computed.

/// How many bytes of a value are looked at before it is left to slower means.
pub const GLANCE: usize = 32;

/// A valid number, other than its sign, at the start of a block.
#[derive(Clone, Copy)]
pub struct Plain {
    /// The digits as one integer, if there are at most 18.
    pub digits: i64,
    /// How many come before the point: at most 18.
    whole: usize,
    pub length: usize,
}

impl Plain {
    #[inline(always)]
    pub fn at(block: &[u8; GLANCE]) -> Option<Plain> {
        let (digits, whole) = read_digits(block, 0, 0)?;
        if whole > 18 || block[0] == b'0' && whole > 1 {
            return None;
        }
        let (digits, length) = match block[whole] {
            b'.' => read_digits(block, whole + 1, digits)?,
            _ => (digits, whole),
        };
        (block[length] | 0x20 != b'e').then_some(Plain { digits, whole, length })
    }

    #[inline(always)]
    pub fn is_int(self) -> bool {
        self.whole == self.length
    }

    /// The value of a number with a point.
    #[inline(always)]
    pub fn float(self, block: &[u8; GLANCE]) -> Option<f64> {
        const POWERS: [f64; 15] =
            [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
        if self.length > 16 {
            return long_float(&block[..self.length]);
        }
        // With up to 15 digits both sides are exact, so the division rounds correctly.
        Some(self.digits as f64 / POWERS.get(self.length - self.whole - 1)?)
    }
}

/// Appends at least one digit to `sum`, and finds where they end, if that is inside the block.
#[inline(always)]
fn read_digits(block: &[u8; GLANCE], start: usize, mut sum: i64) -> Option<(i64, usize)> {
    let mut at = start;
    loop {
        let digit = block.get(at)?.wrapping_sub(b'0');
        if digit > 9 {
            return (at > start).then_some((sum, at));
        }
        sum = sum.wrapping_mul(10).wrapping_add(digit.into());
        at += 1;
    }
}

#[inline(never)]
fn long_float(text: &[u8]) -> Option<f64> {
    fast_float2::parse(text).ok()
}
