//! Sums that lose nothing, so that neither the order of their terms nor a retraction moves them.
//!
//! A sum is an integer times a power of two. Terms of similar size, which is nearly all data, stay
//! within 128 bits; what does not fit moves to a big integer.

use std::cmp::Ordering;

use num_bigint::{BigInt, Sign};
use serde::{Deserialize, Serialize};

use crate::expr::cast::Number;

/// A number as `mantissa * 2^exponent`.
#[inline]
pub(super) fn split(number: Number) -> (i64, i32) {
    let float = match number {
        Number::Int(int) => return (int, 0),
        Number::Float(float) => float,
    };
    let (biased, fraction) =
        ((float.to_bits() >> 52 & 0x7FF) as i32, float.to_bits() & !(!0 << 52));
    let magnitude = (fraction | u64::from(biased != 0) << 52) as i64;
    (if float < 0.0 { -magnitude } else { magnitude }, biased.max(1) - 1075)
}

/// `mantissa * 2^exponent`, of any size.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Wide {
    mantissa: BigInt,
    exponent: i32,
}

impl Wide {
    pub(super) fn add(&mut self, mantissa: BigInt, exponent: i32) {
        if exponent < self.exponent {
            self.mantissa <<= self.exponent - exponent;
            self.exponent = exponent;
        }
        self.mantissa += mantissa << (exponent - self.exponent);
    }

    /// `count * self - other^2`.
    pub(super) fn times_less_square(mut self, count: i64, other: &Wide) -> Wide {
        self.mantissa *= count;
        self.add(-(&other.mantissa * &other.mantissa), 2 * other.exponent);
        self
    }

    /// The nearest float with no limit on its exponent, as a float and a further power of two.
    pub(super) fn rounded(&self) -> (f64, i32) {
        let magnitude = self.mantissa.magnitude();
        let dropped = magnitude.bits().saturating_sub(64);
        // A bit that stands for all those dropped keeps a near tie from rounding as a tie.
        let sticky = magnitude.trailing_zeros().is_some_and(|zeros| zeros < dropped);
        let top = (magnitude >> dropped).iter_u64_digits().next().unwrap_or(0) | u64::from(sticky);
        let sign = if self.mantissa.sign() == Sign::Minus { -1.0 } else { 1.0 };
        (sign * top as f64, self.exponent + dropped as i32)
    }
}

/// An `i128` that does not force its alignment on every aggregate's state.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[repr(Rust, packed(8))]
struct Narrow(i128);

/// The exact sum of any bigints and floats.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct ExactSum {
    mantissa: Narrow,
    exponent: i32,
    overflow: Option<Box<Wide>>,
}

impl ExactSum {
    /// Adds `mantissa * 2^exponent`.
    #[inline]
    pub(super) fn add(&mut self, mantissa: i128, exponent: i32) {
        if let Ok(small) = i64::try_from(mantissa)
            && let shift @ 0..64 = exponent - self.exponent
            && let Some(sum) = self.mantissa.0.checked_add(i128::from(small) << shift)
        {
            self.mantissa.0 = sum;
        } else if mantissa != 0 {
            self.rescale_and_add(mantissa, exponent);
        }
    }

    fn rescale_and_add(&mut self, mantissa: i128, exponent: i32) {
        let own = self.mantissa.0;
        let least = if own == 0 { exponent } else { exponent.min(self.exponent) };
        let scaled = |mantissa: i128, exponent: i32| match mantissa {
            0 => Some(0),
            _ => (mantissa.unsigned_abs().leading_zeros() as i32 > exponent - least)
                .then(|| mantissa << (exponent - least)),
        };
        let sum = scaled(own, self.exponent).zip(scaled(mantissa, exponent));
        match sum.and_then(|(a, b)| a.checked_add(b)) {
            Some(sum) => (self.mantissa.0, self.exponent) = (sum, least),
            None => {
                self.overflow.get_or_insert_default().add(own.into(), self.exponent);
                (self.mantissa.0, self.exponent) = (mantissa, exponent);
            }
        }
    }

    /// Adds `other`, or subtracts it if `sign` is negative.
    pub(super) fn merge(&mut self, other: &ExactSum, sign: i64) {
        let mantissa = other.mantissa.0;
        match (mantissa.checked_mul(sign.into()), &other.overflow) {
            (Some(signed), None) => self.add(signed, other.exponent),
            _ => {
                let Wide { mantissa, exponent } = other.wide();
                self.overflow.get_or_insert_default().add(mantissa * sign, exponent);
            }
        }
    }

    pub(super) fn wide(&self) -> Wide {
        let mut wide = self.overflow.as_deref().cloned().unwrap_or_default();
        wide.add({ self.mantissa.0 }.into(), self.exponent);
        wide
    }

    /// As [`Wide::rounded`].
    #[inline]
    pub(super) fn rounded(&self) -> (f64, i32) {
        match self.overflow {
            None => {
                // As in `Wide::rounded`, and several times faster than converting all 128 bits.
                let magnitude = self.mantissa.0.unsigned_abs();
                let dropped = 65_u32.saturating_sub(magnitude.leading_zeros());
                let top =
                    (magnitude >> dropped) as i64 | i64::from(magnitude.trailing_zeros() < dropped);
                (
                    if self.mantissa.0 < 0 { -top } else { top } as f64,
                    self.exponent + dropped as i32,
                )
            }
            Some(_) => self.wide().rounded(),
        }
    }

    /// The sum of terms that were all bigints, if it is one too.
    pub(super) fn int(&self) -> Option<i64> {
        if self.overflow.is_none() && self.exponent == 0 {
            return self.mantissa.0.try_into().ok();
        }
        let Wide { mantissa, exponent } = self.wide();
        (mantissa >> -exponent).try_into().ok()
    }

    pub(super) fn is_zero(&self) -> bool {
        self.rounded().0 == 0.0
    }
}

impl Ord for ExactSum {
    fn cmp(&self, other: &ExactSum) -> Ordering {
        let mut difference = self.clone();
        difference.merge(other, -1);
        difference.rounded().0.partial_cmp(&0.0).unwrap_or(Ordering::Equal)
    }
}

crate::data::order_by_cmp!(ExactSum);
