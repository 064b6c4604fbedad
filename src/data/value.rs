//! Dynamically typed values. [`Value`] owns one; [`ValueRef`] borrows one from a value or a column,
//! and carries all the logic.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Record, Timestamp};

/// Owned text. Up to 24 bytes need no allocation.
pub type Text = compact_str::CompactString;

/// Values in order, cheap to clone.
pub type Array = Arc<[Value]>;

/// The type of a value other than NULL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the variants are those of `Value`")]
pub enum Type {
    Bit,
    Int,
    Float,
    Time,
    Text,
    Array,
    Record,
}

impl Type {
    /// The name that queries use.
    pub fn name(self) -> &'static str {
        match self {
            Type::Bit => "bit",
            Type::Int => "bigint",
            Type::Float => "float",
            Type::Time => "datetime",
            Type::Text => "nvarchar(max)",
            Type::Array => "array",
            Type::Record => "record",
        }
    }

    /// The type that queries call `name`, in any letter case.
    pub fn named(name: &str) -> Option<Type> {
        [Type::Bit, Type::Int, Type::Float, Type::Time, Type::Text, Type::Array, Type::Record]
            .into_iter()
            .find(|kind| kind.name().eq_ignore_ascii_case(name))
    }
}

/// One value of a field or an expression.
///
/// Equality and order are exact and total: `1` and `1.0` differ. A query's `=` is looser.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Value {
    /// `NULL`, or a field that is missing.
    #[default]
    Null,
    /// A `bit`.
    Bit(bool),
    /// A `bigint`.
    Int(i64),
    /// A `float`, always finite.
    Float(f64),
    /// A `datetime`.
    Time(Timestamp),
    /// An `nvarchar(max)`.
    Text(Text),
    /// An `array`.
    Array(Array),
    /// A `record`.
    Record(Record),
}

/// A borrowed [`Value`].
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the variants are those of `Value`")]
pub enum ValueRef<'a> {
    Null,
    Bit(bool),
    Int(i64),
    Float(f64),
    Time(Timestamp),
    Text(&'a str),
    Array(&'a Array),
    Record(&'a Record),
}

impl Value {
    /// Borrows this value.
    #[inline(always)]
    pub fn view(&self) -> ValueRef<'_> {
        match self {
            Value::Null => ValueRef::Null,
            Value::Bit(bit) => ValueRef::Bit(*bit),
            Value::Int(int) => ValueRef::Int(*int),
            Value::Float(float) => ValueRef::Float(*float),
            Value::Time(time) => ValueRef::Time(*time),
            Value::Text(text) => ValueRef::Text(text),
            Value::Array(array) => ValueRef::Array(array),
            Value::Record(record) => ValueRef::Record(record),
        }
    }

    /// Becomes a copy of `value`. A number that replaces a number is only a store.
    #[inline(always)]
    pub fn set(&mut self, value: ValueRef<'_>) {
        match (self, value) {
            (Value::Float(own), ValueRef::Float(float)) => *own = float,
            (Value::Int(own), ValueRef::Int(int)) => *own = int,
            (own, _) => *own = value.to_value(),
        }
    }

    /// Whether this is NULL.
    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }
}

impl<'a> ValueRef<'a> {
    /// Copies this value.
    #[inline(always)]
    pub fn to_value(self) -> Value {
        match self {
            ValueRef::Null => Value::Null,
            ValueRef::Bit(bit) => Value::Bit(bit),
            ValueRef::Int(int) => Value::Int(int),
            ValueRef::Float(float) => Value::Float(float),
            ValueRef::Time(time) => Value::Time(time),
            ValueRef::Text(text) => Value::Text(text.into()),
            ValueRef::Array(array) => Value::Array(array.clone()),
            ValueRef::Record(record) => Value::Record(record.clone()),
        }
    }

    /// Appends a copy of this value. It is made in place: moving one that is new stalls the processor.
    #[inline(always)]
    pub fn push_to(self, values: &mut Vec<Value>) {
        values.reserve(1);
        values.spare_capacity_mut()[0].write(self.to_value());
        // SAFETY: the element after the last has just been written.
        unsafe { values.set_len(values.len() + 1) };
    }

    /// Whether this is NULL.
    #[inline]
    pub fn is_null(self) -> bool {
        matches!(self, ValueRef::Null)
    }

    /// The type, or `None` for NULL.
    pub fn kind(self) -> Option<Type> {
        Some(match self {
            ValueRef::Null => return None,
            ValueRef::Bit(_) => Type::Bit,
            ValueRef::Int(_) => Type::Int,
            ValueRef::Float(_) => Type::Float,
            ValueRef::Time(_) => Type::Time,
            ValueRef::Text(_) => Type::Text,
            ValueRef::Array(_) => Type::Array,
            ValueRef::Record(_) => Type::Record,
        })
    }

    /// Roughly how much memory this takes as a [`Value`].
    pub fn bytes(self) -> usize {
        let all = |values: &[Value]| values.iter().map(|value| value.view().bytes()).sum::<usize>();
        size_of::<Value>()
            + match self {
                ValueRef::Text(text) if text.len() > size_of::<Text>() => text.len(),
                ValueRef::Array(array) => 16 + all(array),
                ValueRef::Record(record) => 48 + all(record.values()),
                _ => 0,
            }
    }

    /// The field called `name`. NULL if there is none, or if this is not a record.
    pub fn field(self, name: &str) -> ValueRef<'a> {
        match self {
            ValueRef::Record(record) => record.get(name).map_or(ValueRef::Null, Value::view),
            _ => ValueRef::Null,
        }
    }

    /// A total order: by type, then by content. Numbers go by value, a bigint before an equal float.
    #[inline]
    pub fn total_cmp(self, other: ValueRef<'_>) -> Ordering {
        match (self, other) {
            (ValueRef::Float(a), ValueRef::Float(b)) => a.total_cmp(&b),
            (ValueRef::Int(a), ValueRef::Int(b)) => a.cmp(&b),
            _ => self.mixed_cmp(other),
        }
    }

    fn mixed_cmp(self, other: ValueRef<'_>) -> Ordering {
        match (self, other) {
            (ValueRef::Bit(a), ValueRef::Bit(b)) => a.cmp(&b),
            (ValueRef::Int(a), ValueRef::Float(b)) => int_float_cmp(a, b),
            (ValueRef::Float(a), ValueRef::Int(b)) => int_float_cmp(b, a).reverse(),
            (ValueRef::Time(a), ValueRef::Time(b)) => a.cmp(&b),
            (ValueRef::Text(a), ValueRef::Text(b)) => code_unit_cmp(a, b),
            (ValueRef::Array(a), ValueRef::Array(b)) => a.cmp(b),
            (ValueRef::Record(a), ValueRef::Record(b)) => a.iter().cmp(b.iter()),
            _ => self.kind().map(|kind| kind as u8).cmp(&other.kind().map(|kind| kind as u8)),
        }
    }
}

fn int_float_cmp(int: i64, float: f64) -> Ordering {
    let roughly = (int as f64).partial_cmp(&float).unwrap_or(Ordering::Equal);
    roughly.then_with(|| i128::from(int).cmp(&(float as i128))).then(Ordering::Less)
}

/// Text is ordered by UTF-16 code unit, which differs from byte order only beyond U+DFFF.
fn code_unit_cmp(a: &str, b: &str) -> Ordering {
    match a.bytes().zip(b.bytes()).find(|(x, y)| x != y) {
        Some((x, y)) if x.min(y) >= 0xEE => a.encode_utf16().cmp(b.encode_utf16()),
        Some((x, y)) => x.cmp(&y),
        None => a.len().cmp(&b.len()),
    }
}

impl Ord for Value {
    #[inline]
    fn cmp(&self, other: &Value) -> Ordering {
        self.view().total_cmp(other.view())
    }
}

/// Derives the other comparisons of a type from its `Ord`.
macro_rules! order_by_cmp {
    ($type:ty) => {
        impl PartialOrd for $type {
            #[inline]
            fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
                Some(self.cmp(other))
            }
        }

        impl PartialEq for $type {
            #[inline]
            fn eq(&self, other: &Self) -> bool {
                self.cmp(other).is_eq()
            }
        }

        impl Eq for $type {}
    };
}
pub(crate) use order_by_cmp;

order_by_cmp!(Value);

/// Shows a value in a message, as a query would spell it and cut to a readable length.
impl fmt::Display for ValueRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LONGEST: usize = 60;
        match self {
            ValueRef::Null => f.write_str("NULL"),
            ValueRef::Bit(bit) => f.write_str(if *bit { "TRUE" } else { "FALSE" }),
            ValueRef::Int(int) => write!(f, "{int}"),
            ValueRef::Float(float) => write!(f, "{float:?}"),
            ValueRef::Time(time) => write!(f, "{time}"),
            ValueRef::Text(text) => {
                let shown = &text[..text.floor_char_boundary(LONGEST)];
                let more = if shown.len() < text.len() { "..." } else { "" };
                write!(f, "'{}{more}'", shown.replace(char::is_control, "\u{fffd}"))
            }
            ValueRef::Array(_) => f.write_str("an array"),
            ValueRef::Record(_) => f.write_str("a record"),
        }
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            #[inline]
            fn from(value: $source) -> Value {
                Value::$variant(value.into())
            }
        }
    )*};
}

value_from!(bool => Bit, i32 => Int, i64 => Int, Timestamp => Time, &str => Text, String => Text);
value_from!(Text => Text, Vec<Value> => Array, Record => Record);

/// NaN and the infinities become NULL: a `float` is always finite.
impl From<f64> for Value {
    #[inline]
    fn from(float: f64) -> Value {
        if float.is_finite() { Value::Float(float) } else { Value::Null }
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Value {
        value.map_or(Value::Null, Into::into)
    }
}
