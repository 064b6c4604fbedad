//! Rows as text, which a column of any type can read.

use std::convert::Infallible;

use crate::connect::database::net::Entry;
use crate::connect::database::sql::{Column, Layout};
use crate::data::{Timestamp, Value, ValueRef};
use crate::format::json::write_value;

/// The rows in the text format of `COPY`.
pub fn lines(layout: &Layout, rows: &[Entry]) -> Vec<u8> {
    let (mut out, mut buffer) = (Vec::new(), Vec::new());
    let Ok(()) = layout.each(rows, |row, values| {
        out.extend(row.id.digits());
        out.push(b'\t');
        out.extend(microseconds(row.time));
        for (value, column) in values.iter().zip(&layout.columns) {
            out.push(b'\t');
            match spell(value, column, &mut buffer) {
                Some(text) => escape(text, &mut out),
                None => out.extend(b"\\N"),
            }
        }
        out.push(b'\n');
        Ok::<_, Infallible>(())
    });
    out
}

/// The rows as an array for each column, `_id` and `_time` first.
pub fn arrays(layout: &Layout, rows: &[Entry]) -> Vec<Vec<Option<String>>> {
    let (mut arrays, mut buffer) = (vec![Vec::new(); layout.columns.len() + 2], Vec::new());
    let owned = |text: &[u8]| String::from_utf8_lossy(text).into_owned();
    let Ok(()) = layout.each(rows, |row, values| {
        let own = [owned(&row.id.digits()), owned(&microseconds(row.time))].map(Some);
        let others = values.iter().zip(&layout.columns);
        let others = others.map(|(value, column)| spell(value, column, &mut buffer).map(owned));
        arrays.iter_mut().zip(own.into_iter().chain(others)).for_each(|(all, one)| all.push(one));
        Ok::<_, Infallible>(())
    });
    arrays
}

/// PostgreSQL would round the last digit, which could move a row into the next range of time.
pub fn microseconds(time: Timestamp) -> [u8; 28] {
    Timestamp(time.0 - time.0 % 10).to_ascii()
}

fn spell<'a>(value: &'a Value, column: &Column, buffer: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    let is_whole = |float: f64| float.fract() == 0.0 && float.abs() < i64::MAX as f64;
    buffer.clear();
    match (value, &column.kind[..]) {
        (Value::Null, _) => return None,
        (_, "json" | "jsonb") => write_value(value.view(), buffer),
        (Value::Text(text), _) => return Some(text.as_bytes()),
        (Value::Float(float), "smallint" | "integer" | "bigint") if is_whole(*float) => {
            write_value(ValueRef::Int(*float as i64), buffer);
        }
        _ => write_value(value.view(), buffer),
    }
    Some(buffer)
}

fn escape(text: &[u8], out: &mut Vec<u8>) {
    for &byte in text {
        match byte {
            b'\\' => out.extend(b"\\\\"),
            b'\t' => out.extend(b"\\t"),
            b'\n' => out.extend(b"\\n"),
            b'\r' => out.extend(b"\\r"),
            _ => out.push(byte),
        }
    }
}
