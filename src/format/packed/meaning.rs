//! What a stored integer or run of bytes stands for: the logical types of both formats.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use num_bigint::BigInt;

use super::kind;
use crate::data::{DAY, MICROSECOND, MILLISECOND, Name, Record, Ticks, Timestamp, Value};

/// The most bytes in a decimal, which is room for over 150 digits.
const LONGEST_DECIMAL: usize = 64;

/// Why a value cannot be held.
pub type Flaw = &'static str;

const NOT_UTF8: Flaw = "a text is not UTF-8";
pub const OUT_OF_TIME: Flaw = "a datetime is outside the years 1 to 9999";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unit {
    Days,
    Millis,
    Micros,
    Nanos,
}

impl Unit {
    #[inline(always)]
    fn ticks(self, count: i64) -> Option<Ticks> {
        match self {
            Unit::Days => count.checked_mul(DAY),
            Unit::Millis => count.checked_mul(MILLISECOND),
            Unit::Micros => count.checked_mul(MICROSECOND),
            Unit::Nanos => Some(count.div_euclid(100)),
        }
    }

    /// The instant `count` of these after the start of 1970.
    #[inline(always)]
    pub fn instant(self, count: i64) -> Option<Timestamp> {
        Timestamp::UNIX_EPOCH.checked_add(self.ticks(count)?)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    /// An integer is itself, and bytes are given in Base64.
    Plain,
    Unsigned,
    Text,
    Uuid,
    HalfFloat,
    /// With its number of decimal places.
    Decimal(u16),
    Instant(Unit),
    TimeOfDay(Unit),
}

impl Meaning {
    pub fn of_int(self, int: i64) -> Result<Value, Flaw> {
        match self {
            Meaning::Unsigned if int < 0 => Err("an integer does not fit in 64 bits"),
            Meaning::Decimal(scale) => Ok(decimal(int.into(), scale)),
            Meaning::Instant(unit) => unit.instant(int).map(Value::Time).ok_or(OUT_OF_TIME),
            Meaning::TimeOfDay(unit) => {
                let time = unit.ticks(int).filter(|ticks| (0..DAY).contains(ticks));
                let time = Timestamp(time.ok_or("a time of day is outside the day")?).to_string();
                Ok(time["0001-01-01T".len()..].trim_end_matches('Z').into())
            }
            _ => Ok(Value::Int(int)),
        }
    }

    pub fn of_bytes(self, bytes: &[u8]) -> Result<Value, Flaw> {
        match (self, bytes) {
            (Meaning::Text, _) => str::from_utf8(bytes).map(Value::from).map_err(|_| NOT_UTF8),
            (Meaning::Decimal(_), _) if bytes.len() > LONGEST_DECIMAL => {
                Err("a decimal has too many digits")
            }
            (Meaning::Decimal(scale), _) => Ok(decimal(BigInt::from_signed_bytes_be(bytes), scale)),
            (Meaning::HalfFloat, &[low, high]) => Ok(half(u16::from_le_bytes([low, high])).into()),
            (Meaning::Uuid, _) if let Ok(bytes) = bytes.try_into() => {
                let id = format!("{:032x}", u128::from_be_bytes(bytes));
                Ok([&id[..8], &id[8..12], &id[12..16], &id[16..20], &id[20..]].join("-").into())
            }
            _ => Ok(BASE64_STANDARD.encode(bytes).into()),
        }
    }
}

/// A map, as a record whose names are the text of its keys.
pub fn map(entries: Vec<(Value, Value)>) -> Result<Value, Flaw> {
    let count = entries.len();
    let named = |(key, value)| (Name::from_utf8_lossy(&kind::text(&key)), value);
    let record: Record = entries.into_iter().map(named).collect();
    let whole = Some(record).filter(|record| record.values().len() == count);
    whole.map(Value::from).ok_or("a map has a key twice (letter case does not count)")
}

/// The nearest float, but a whole decimal stays exact where a `bigint` can hold it.
fn decimal(unscaled: BigInt, scale: u16) -> Value {
    match (i64::try_from(&unscaled), scale) {
        (Ok(int), 0) => Value::Int(int),
        // Both operands are exact, so the quotient is rounded once.
        (Ok(int), ..=18) if int.unsigned_abs() < 1 << 53 => {
            Value::Float(int as f64 / 10_i64.pow(scale.into()) as f64)
        }
        _ => format!("{unscaled}e-{scale}").parse::<f64>().ok().into(),
    }
}

fn half(bits: u16) -> f64 {
    let (exponent, fraction) = (i32::from(bits >> 10 & 31), f64::from(bits & 1023));
    let size = match exponent {
        0 => libm::ldexp(fraction, -24),
        31 => f64::NAN,
        _ => libm::ldexp(fraction + 1024.0, exponent - 25),
    };
    if bits >> 15 == 0 { size } else { -size }
}
