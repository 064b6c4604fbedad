//! Conversions between types: `CAST`, and the implicit ones that operators and functions share.
//!
//! None of these takes NULL, except [`cast`].

use std::borrow::Cow;

use super::{Context, Fault};
use crate::data::{Text, Timestamp, Type, Value, ValueRef};

/// A number that is either a bigint or a float.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "the variants are those of `Value`")]
pub enum Number {
    Int(i64),
    Float(f64),
}

impl Number {
    /// The number that `text` spells, with spaces around it allowed.
    #[inline]
    pub fn parse(text: &str) -> Option<Number> {
        Number::parse_short(text.as_bytes()).or_else(|| Number::parse_any(text))
    }

    /// Reads a few digits with perhaps a point among them, which is what CSV mostly holds.
    #[inline(always)]
    fn parse_short(text: &[u8]) -> Option<Number> {
        const POWERS: [f64; 8] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7];
        if !(1..=8).contains(&text.len()) || !text[0].is_ascii_digit() {
            return None;
        }
        let (mut digits, mut places) = (0, None);
        for (at, byte) in text.iter().enumerate() {
            match byte {
                b'0'..=b'9' => digits = digits * 10 + i64::from(byte - b'0'),
                b'.' if places.is_none() => places = Some(text.len() - 1 - at),
                _ => return None,
            }
        }
        // Both sides are exact, so the division rounds correctly.
        Some(places.map_or(Number::Int(digits), |at| Number::Float(digits as f64 / POWERS[at])))
    }

    fn parse_any(text: &str) -> Option<Number> {
        let text = text.trim();
        text.parse().map(Number::Int).ok().or_else(|| {
            fast_float2::parse(text).ok().filter(|f: &f64| f.is_finite()).map(Number::Float)
        })
    }

    /// The nearest float.
    #[inline]
    pub fn float(self) -> f64 {
        match self {
            Number::Int(int) => int as f64,
            Number::Float(float) => float,
        }
    }

    /// The bigint that is left when the fraction is cut off.
    #[inline]
    pub fn int(self) -> Result<i64, Fault> {
        match self {
            Number::Int(int) => Ok(int),
            Number::Float(float) if (i64::MIN as f64..-(i64::MIN as f64)).contains(&float) => {
                Ok(float as i64)
            }
            Number::Float(float) => Err(Fault::new(format!("{float:?} does not fit in a bigint"))),
        }
    }
}

impl From<Number> for Value {
    #[inline]
    fn from(number: Number) -> Value {
        match number {
            Number::Int(int) => Value::Int(int),
            Number::Float(float) => Value::Float(float),
        }
    }
}

/// `value` as a number: a bit is 0 or 1, and text is parsed.
#[inline]
pub fn number(value: ValueRef<'_>) -> Result<Number, Fault> {
    match value {
        ValueRef::Int(int) => Some(Number::Int(int)),
        ValueRef::Float(float) => Some(Number::Float(float)),
        ValueRef::Bit(bit) => Some(Number::Int(bit.into())),
        ValueRef::Text(text) => Number::parse(text),
        _ => None,
    }
    .ok_or_else(|| Fault::expected("a number", value))
}

/// A computed float as a value, or a fault if it overflowed or is undefined.
#[inline]
pub fn finite(float: f64) -> Result<Value, Fault> {
    match float.is_finite() {
        true => Ok(Value::Float(float)),
        false => Err(Fault::new(format!("the result, {float}, is not a finite float"))),
    }
}

/// `value` as a datetime: text is parsed.
#[inline]
pub fn time(value: ValueRef<'_>, context: &Context) -> Result<Timestamp, Fault> {
    match value {
        ValueRef::Time(time) => Ok(time),
        ValueRef::Text(text) => {
            context.dates.parse(text).map_err(|why| match Number::parse(text) {
                Some(_) => epoch_number(value),
                None => Fault::new(format!("{value} {why}")),
            })
        }
        ValueRef::Int(_) | ValueRef::Float(_) => Err(epoch_number(value)),
        _ => Err(Fault::expected("a datetime", value)),
    }
}

fn epoch_number(value: ValueRef<'_>) -> Fault {
    Fault::new(format!(
        "{value} is a number, not a datetime; if it counts from 1970, state its unit with \
         DATEADD(millisecond, the_field, '1970-01-01T00:00:00Z')"
    ))
}

/// `value` as text. Records and arrays have none.
#[inline]
pub fn text(value: ValueRef<'_>) -> Result<Cow<'_, str>, Fault> {
    match value {
        ValueRef::Text(text) => Ok(Cow::Borrowed(text)),
        _ => spell(value).map(|text| Cow::Owned(text.into_string())),
    }
}

/// The text that `CAST` gives for `value`. A whole float has no fraction.
pub fn spell(value: ValueRef<'_>) -> Result<Text, Fault> {
    Ok(match value {
        ValueRef::Text(text) => text.into(),
        ValueRef::Bit(bit) => if bit { "true" } else { "false" }.into(),
        ValueRef::Int(int) => itoa::Buffer::new().format(int).into(),
        ValueRef::Float(float) => {
            let mut buffer = zmij::Buffer::new();
            let shortest = buffer.format_finite(float);
            shortest.strip_suffix(".0").unwrap_or(shortest).into()
        }
        ValueRef::Time(time) => Text::from_utf8_lossy(&time.to_ascii()),
        _ => return Err(Fault::expected("text", value)),
    })
}

fn bit(value: ValueRef<'_>) -> Result<bool, Fault> {
    match value {
        ValueRef::Text(text) if text.trim().eq_ignore_ascii_case("true") => Ok(true),
        ValueRef::Text(text) if text.trim().eq_ignore_ascii_case("false") => Ok(false),
        _ => number(value).map(|n| n.float() != 0.0).map_err(|_| Fault::expected("a bit", value)),
    }
}

/// The outcome of a condition: `None` is "unknown". The bigints 0 and 1 count as bits, since that
/// is how booleans are read before level 1.2 and what `ISFIRST` and the like give.
#[inline]
pub fn truth(value: ValueRef<'_>) -> Result<Option<bool>, Fault> {
    match value {
        ValueRef::Bit(bit) => Ok(Some(bit)),
        ValueRef::Null => Ok(None),
        ValueRef::Int(int @ (0 | 1)) => Ok(Some(int == 1)),
        _ => Err(Fault::expected("true or false", value)),
    }
}

/// `CAST(value AS to)`.
#[inline]
pub fn cast(value: ValueRef<'_>, to: Type, context: &Context) -> Result<Value, Fault> {
    Ok(match (to, value) {
        (_, ValueRef::Null) => Value::Null,
        (Type::Bit, _) => Value::Bit(bit(value)?),
        (Type::Int, _) => Value::Int(number(value)?.int()?),
        (Type::Float, _) => Value::Float(number(value)?.float()),
        (Type::Time, _) => Value::Time(time(value, context)?),
        (Type::Text, _) => Value::Text(spell(value)?),
        (Type::Array, ValueRef::Array(_)) | (Type::Record, ValueRef::Record(_)) => value.to_value(),
        (Type::Array, _) => return Err(Fault::expected("an array", value)),
        (Type::Record, _) => return Err(Fault::expected("a record", value)),
    })
}
