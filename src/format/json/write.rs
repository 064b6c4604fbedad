//! Writing values as compact JSON.

use super::parse_value;
use crate::data::{Record, Value, ValueRef};
use crate::format::beside;
use crate::format::block::{Block, special};
use crate::format::scan::find_special;

/// Appends `value` as JSON. A float always has a fraction or an exponent.
#[inline(always)]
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
        ValueRef::Array(array) => write_array(array, out),
        ValueRef::Record(record) => {
            out.push(b'{');
            write_fields(record, out);
            out.push(b'}');
        }
    }
}

fn write_array(array: &[Value], out: &mut Vec<u8>) {
    out.push(b'[');
    for (index, item) in array.iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write_value(item.view(), out);
    }
    out.push(b']');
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

#[inline(always)]
fn write_text(text: &str, out: &mut Vec<u8>) {
    if has_special(text.as_bytes()) {
        return write_escaped(text, out);
    }
    out.push(b'"');
    out.extend_from_slice(text.as_bytes());
    out.push(b'"');
}

#[inline(never)]
fn write_escaped(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("a vector takes any text");
}

/// Whether some byte needs an escape. The ends of the text are read as pieces that may overlap.
#[inline(always)]
fn has_special(text: &[u8]) -> bool {
    let any = |block: &Block| special(block, b'\\') != 0;
    if let Some(last) = text.last_chunk() {
        return any(last) || text.as_chunks().0.iter().any(any);
    }
    if let (Some(first), Some(last)) = (text.first_chunk::<8>(), text.last_chunk::<8>()) {
        return [*first, *last].as_flattened().first_chunk().is_some_and(any);
    }
    if let (Some(first), Some(last)) = (text.first_chunk::<4>(), text.last_chunk::<4>()) {
        return [*first, *last, *first, *last].as_flattened().first_chunk().is_some_and(any);
    }
    find_special(text, 0, b'\\') < text.len()
}

/// Appends the object `json` with a field before its own. One of the same name is renamed.
pub fn put_first(name: &str, value: ValueRef, json: &[u8], out: &mut Vec<u8>) {
    let is_name = |at: usize| {
        json.get(at..at + name.len()).is_some_and(|text| text.eq_ignore_ascii_case(name.as_bytes()))
    };
    if memchr::memchr_iter(b'_', json).any(is_name)
        && let Ok(Value::Record(own)) = parse_value(&String::from_utf8_lossy(json))
    {
        let names = [name.into()].into_iter().chain(beside(name, own.shape()));
        let values: Vec<_> = [value.to_value()].into_iter().chain(own.values().to_vec()).collect();
        return write_value(ValueRef::Record(&Record::new(names.collect(), values)), out);
    }
    out.push(b'{');
    write_value(ValueRef::Text(name), out);
    out.push(b':');
    write_value(value, out);
    let own = json.get(1..).unwrap_or_default();
    out.extend((own != b"}").then_some(b','));
    out.extend_from_slice(own);
}
