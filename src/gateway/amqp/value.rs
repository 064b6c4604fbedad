//! AMQP values, and taking them off the wire.
//!
//! `serde_amqp` writes every value and reads every scalar. It would follow nesting until the stack
//! ran out, and copy each body, so lists, maps and sections are taken apart here.

use serde_amqp::Value;
use serde_amqp::described::Described;
use serde_amqp::descriptor::Descriptor;
use serde_amqp::primitives::{Array, Symbol};

use super::Fault;

const MAX_DEPTH: usize = 32;
/// The most values inside one.
const MAX_VALUES: usize = 32 << 10;
const DESCRIBED: u8 = 0x00;

/// A value that is still encoded, and not described.
#[derive(Clone, Copy)]
pub struct Encoded<'a> {
    code: u8,
    /// All that follows the code.
    bytes: &'a [u8],
}

impl<'a> Encoded<'a> {
    /// The high half of a format code says how long its value is.
    #[inline]
    fn take(code: u8, rest: &mut &'a [u8]) -> Result<Encoded<'a>, Fault> {
        let length = match code >> 4 {
            0x4 => 0,
            fixed @ 0x5..=0x9 => 1 << (fixed - 5),
            0xa..=0xf => size_width(code) + take_size(code, &mut &**rest)?,
            _ => return Err(Fault::malformed(format!("{code:#04x} is no format code"))),
        };
        Ok(Encoded { code, bytes: rest.split_off(..length).ok_or_else(cut_short)? })
    }

    /// Its bytes, if it is binary.
    pub fn binary(self) -> Option<&'a [u8]> {
        matches!(self.code, 0xa0 | 0xb0).then(|| &self.bytes[size_width(self.code)..])
    }

    /// Decodes it.
    pub fn decode(self) -> Result<Value, Fault> {
        self.decode_within(MAX_DEPTH, &mut { MAX_VALUES })
    }

    fn decode_within(self, depth: usize, budget: &mut usize) -> Result<Value, Fault> {
        let Encoded { code, bytes } = self;
        *budget = budget.checked_sub(1).ok_or_else(|| Fault::malformed("too many values"))?;
        if code == 0x45 {
            return Ok(Value::List(Vec::new()));
        } else if code < 0xc0 {
            let scalar = serde_amqp::from_slice(&[&[code], bytes].concat());
            return scalar
                .map_err(|_| Fault::malformed(format!("a bad value of type {code:#04x}")));
        }
        let (depth, rest) = (deeper(depth)?, &mut &bytes[size_width(code)..]);
        let count = take_size(code, rest)?;
        let shared = if code >= 0xe0 && count > 0 { Some(take_byte(rest)?) } else { None };
        let items = (0..count).map(|_| match shared {
            Some(code) => Encoded::take(code, rest)?.decode_within(depth, budget),
            None => take_within(rest, depth, budget),
        });
        let mut items = items.collect::<Result<Vec<_>, _>>()?.into_iter();
        match code {
            0xc0 | 0xd0 => Ok(Value::List(items.collect())),
            0xe0 | 0xf0 => Ok(Value::Array(Array(items.collect()))),
            0xc1 | 0xd1 => Ok(map(std::iter::from_fn(|| items.next().zip(items.next())))),
            _ => Err(Fault::malformed(format!("{code:#04x} is no format code"))),
        }
    }
}

/// Takes a value that a number describes, as a performative or a message's section is.
#[inline]
pub fn take_described<'a>(rest: &mut &'a [u8]) -> Result<(u64, Encoded<'a>), Fault> {
    let number = match **rest {
        [DESCRIBED, 0x53, number, ref after @ ..]
        | [DESCRIBED, 0x80, 0, 0, 0, 0, 0, 0, 0, number, ref after @ ..] => {
            *rest = after;
            number
        }
        _ => return Err(Fault::malformed("a performative or a section was expected")),
    };
    Ok((number.into(), Encoded::take(take_byte(rest)?, rest)?))
}

fn take_within(rest: &mut &[u8], depth: usize, budget: &mut usize) -> Result<Value, Fault> {
    let code = take_byte(rest)?;
    if code != DESCRIBED {
        return Encoded::take(code, rest)?.decode_within(depth, budget);
    }
    let descriptor = match take_within(rest, deeper(depth)?, budget)? {
        Value::Ulong(number) => Descriptor::Code(number),
        Value::Symbol(name) => Descriptor::Name(name),
        _ => return Err(Fault::malformed("a descriptor is a number or a symbol")),
    };
    Ok(Described { descriptor, value: take_within(rest, deeper(depth)?, budget)? }.into())
}

fn size_width(code: u8) -> usize {
    if code & 0x10 == 0 { 1 } else { 4 }
}

fn take_size(code: u8, rest: &mut &[u8]) -> Result<usize, Fault> {
    let bytes = rest.split_off(..size_width(code)).ok_or_else(cut_short)?;
    Ok(bytes.iter().fold(0, |size, byte| size << 8 | usize::from(*byte)))
}

fn take_byte(rest: &mut &[u8]) -> Result<u8, Fault> {
    rest.split_off_first().copied().ok_or_else(cut_short)
}

fn deeper(depth: usize) -> Result<usize, Fault> {
    depth.checked_sub(1).ok_or_else(|| Fault::malformed("values are nested too deeply"))
}

#[cold]
fn cut_short() -> Fault {
    Fault::malformed("a value is cut short")
}

/// Appends a value's encoding.
pub fn write(value: &Value, out: &mut Vec<u8>) {
    out.extend(serde_amqp::to_vec(value).expect("every value has an encoding"));
}

/// A value that a number describes.
pub fn described(number: u64, value: impl Into<Value>) -> Value {
    Described { descriptor: Descriptor::Code(number), value: value.into() }.into()
}

/// A symbol.
pub fn symbol(name: &str) -> Value {
    Value::Symbol(Symbol::from(name))
}

/// A map.
pub fn map(entries: impl IntoIterator<Item = (Value, Value)>) -> Value {
    Value::Map(entries.into_iter().collect())
}

/// The first fields of a list, described or not. Those that it lacks are null.
pub fn fields<const N: usize>(list: &Value) -> [&Value; N] {
    match list {
        Value::Described(inner) => fields(&inner.value),
        Value::List(items) => std::array::from_fn(|at| items.get(at).unwrap_or(&Value::Null)),
        _ => [&Value::Null; N],
    }
}

/// What a map has under a string or a symbol, or else null.
pub fn entry<'a>(map: &'a Value, key: &str) -> &'a Value {
    let Value::Map(map) = map else { return &Value::Null };
    map.iter().find(|(own, _)| text(own) == Some(key)).map_or(&Value::Null, |(_, value)| value)
}

/// The text of a string, a symbol or UTF-8 bytes, described or not.
pub fn text(value: &Value) -> Option<&str> {
    match value {
        Value::String(text) => Some(text),
        Value::Symbol(name) => Some(name.as_str()),
        Value::Binary(bytes) => str::from_utf8(bytes).ok(),
        Value::Described(inner) => text(&inner.value),
        _ => None,
    }
}

/// An integer of any type, if it fits in this one.
pub fn integer<T: TryFrom<i128>>(value: &Value) -> Option<T> {
    let wide: i128 = match *value {
        Value::Ubyte(number) => number.into(),
        Value::Ushort(number) => number.into(),
        Value::Uint(number) => number.into(),
        Value::Ulong(number) => number.into(),
        Value::Byte(number) => number.into(),
        Value::Short(number) => number.into(),
        Value::Int(number) => number.into(),
        Value::Long(number) => number.into(),
        _ => return None,
    };
    wide.try_into().ok()
}

/// Whether a flag is set.
pub fn is_true(value: &Value) -> bool {
    *value == Value::Bool(true)
}

/// A client's value that is to be written back to it. Only a scalar is sure to have an encoding.
pub fn scalar_or_null(value: &Value) -> Value {
    match value {
        Value::Described(_) | Value::List(_) | Value::Map(_) | Value::Array(_) => Value::Null,
        scalar => scalar.clone(),
    }
}
