//! Records and values as JSON strings, for programs that use the library.

use std::fmt;
use std::str::FromStr;

use super::{parse_value, write_value};
use crate::data::{Record, Value, ValueRef};

/// Reads a JSON object, typing its values as those of an input are.
impl FromStr for Record {
    type Err = String;

    fn from_str(json: &str) -> Result<Record, String> {
        match parse_value(json)? {
            Value::Record(record) => Ok(record),
            other => Err(format!("{} is not a JSON object", other.view())),
        }
    }
}

/// Writes compact JSON, as an output does.
impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write(ValueRef::Record(self), f)
    }
}

/// Writes compact JSON, as an output does.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write(self.view(), f)
    }
}

fn write(value: ValueRef<'_>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let mut json = Vec::new();
    write_value(value, &mut json);
    f.write_str(&String::from_utf8_lossy(&json))
}
