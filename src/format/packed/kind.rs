//! The narrowest type that holds all the values of a column, for writing a schema.
//!
//! Invariant: no value is changed by it. Values that share no type are written as text.

use std::borrow::Cow;

use crate::data::{MICROSECOND, Name, Record, Timestamp, Value, as_datetime, same_name};
use crate::format::json::write_value;

/// A record that has had more fields than this has data for keys, and is written as text.
const MOST_FIELDS: usize = 1000;

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// No value has been seen.
    Null,
    Bit,
    Int {
        /// Whether a float could hold each.
        small: bool,
    },
    Float,
    /// Whether each is a whole number of microseconds, and whether 64 bits of nanoseconds hold it.
    Time {
        micros: bool,
        nanos: bool,
    },
    Text,
    List(Box<Kind>),
    Record(Vec<(Name, Kind)>),
}

impl Kind {
    /// Makes room for `value`.
    pub fn widen(&mut self, value: &Value) {
        if *self == Kind::Null {
            *self = match value {
                Value::Null => return,
                Value::Bit(_) => Kind::Bit,
                Value::Int(_) | Value::Float(_) => Kind::Int { small: true },
                Value::Time(_) | Value::Text(_) => Kind::Time { micros: true, nanos: true },
                Value::Array(_) => Kind::List(Box::new(Kind::Null)),
                Value::Record(_) => Kind::Record(Vec::new()),
            };
        }
        let is_small = |int: &i64| int.unsigned_abs() <= 1 << 53;
        match (&mut *self, value) {
            (_, Value::Null) | (Kind::Text, _) => {}
            (Kind::Bit, Value::Bit(_)) | (Kind::Float, Value::Float(_)) => {}
            (Kind::Int { small }, Value::Int(int)) => *small &= is_small(int),
            (Kind::Int { small: true }, Value::Float(_)) => *self = Kind::Float,
            (Kind::Float, Value::Int(int)) if is_small(int) => {}
            (Kind::Time { micros, nanos }, _) if let Some(ticks) = ticks_since_1970(value) => {
                *micros &= ticks % MICROSECOND == 0;
                *nanos &= ticks.checked_mul(100).is_some();
                if !*micros && !*nanos {
                    *self = Kind::Text;
                }
            }
            (Kind::List(item), Value::Array(items)) => items.iter().for_each(|it| item.widen(it)),
            (Kind::Record(fields), Value::Record(record)) if fields.len() <= MOST_FIELDS => {
                for (hint, (name, value)) in record.iter().enumerate() {
                    let is_it =
                        |at: &usize| fields.get(*at).is_some_and(|it| same_name(&it.0, name));
                    match [hint].into_iter().chain(0..fields.len()).find(is_it) {
                        Some(at) => fields[at].1.widen(value),
                        None => fields.push_mut((name.clone(), Kind::Null)).1.widen(value),
                    }
                }
            }
            _ => *self = Kind::Text,
        }
    }
}

/// The value of the field `name`, which is likely to be the record's field number `hint`.
pub fn field<'a>(record: &'a Record, hint: usize, name: &Name) -> &'a Value {
    match record.shape().get(hint) {
        Some(own) if own == name => &record.values()[hint],
        _ => record.get(name).unwrap_or(&Value::Null),
    }
}

/// The number in a column of [`Kind::Float`].
pub fn float(value: &Value) -> f64 {
    match value {
        Value::Int(int) => *int as f64,
        Value::Float(float) => *float,
        _ => f64::NAN,
    }
}

/// A text itself, and anything else as JSON.
pub fn text(value: &Value) -> Cow<'_, [u8]> {
    if let Value::Text(text) = value {
        return text.as_bytes().into();
    }
    let mut json = Vec::new();
    write_value(value.view(), &mut json);
    json.into()
}

/// A draft is JSON, in which a datetime is known by the one way in which it is spelt.
pub fn ticks_since_1970(value: &Value) -> Option<i64> {
    let Value::Text(text) = value else { return None };
    Some(as_datetime(text)?.0 - Timestamp::UNIX_EPOCH.0)
}
