//! Writing values as compact JSON.

use crate::data::{Record, ValueRef};

/// Appends `value` as JSON. A float always has a fraction or an exponent.
#[inline]
pub fn write_value(value: ValueRef<'_>, out: &mut Vec<u8>) {
    match value {
        ValueRef::Null => out.extend_from_slice(b"null"),
        ValueRef::Bit(true) => out.extend_from_slice(b"true"),
        ValueRef::Bit(false) => out.extend_from_slice(b"false"),
        ValueRef::Int(int) => out.extend_from_slice(itoa::Buffer::new().format(int).as_bytes()),
        ValueRef::Float(float) => {
            out.extend_from_slice(zmij::Buffer::new().format_finite(float).as_bytes());
        }
        ValueRef::Time(time) => {
            out.push(b'"');
            out.extend_from_slice(&time.to_ascii());
            out.push(b'"');
        }
        ValueRef::Text(text) => write_text(text, out),
        ValueRef::Array(array) => {
            out.push(b'[');
            for (index, item) in array.iter().enumerate() {
                if index > 0 {
                    out.push(b',');
                }
                write_value(item.view(), out);
            }
            out.push(b']');
        }
        ValueRef::Record(record) => {
            out.push(b'{');
            write_fields(record, out);
            out.push(b'}');
        }
    }
}

/// Appends a record without its braces.
pub fn write_fields(record: &Record, out: &mut Vec<u8>) {
    for (index, (name, value)) in record.iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write_text(name, out);
        out.push(b':');
        write_value(value.view(), out);
    }
}

#[inline]
fn write_text(text: &str, out: &mut Vec<u8>) {
    // No early exit, so that the compiler can test many bytes at once.
    let special = |byte: u8| (byte < b' ') | (byte == b'"') | (byte == b'\\');
    if text.bytes().fold(false, |found, byte| found | special(byte)) {
        return serde_json::to_writer(out, text).expect("a vector takes any text");
    }
    out.reserve(text.len() + 2);
    out.push(b'"');
    out.extend_from_slice(text.as_bytes());
    out.push(b'"');
}
