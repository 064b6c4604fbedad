//! Writing CSV rows.

use super::{DELIMITERS, formula};
use crate::data::ValueRef;
use crate::format::json::write_value;

/// Writes rows with one separator.
#[derive(Clone, Debug)]
pub struct Writer {
    delimiter: u8,
    keep_formulas: bool,
    /// The bytes that put a field in quotes. Any separator does, so that no reader mistakes it.
    quoted: Box<[bool; 256]>,
}

impl Writer {
    pub fn new(delimiter: u8, keep_formulas: bool) -> Writer {
        let mut quoted = Box::new([false; 256]);
        for byte in DELIMITERS.into_iter().chain([delimiter, b'"', b'\r', b'\n']) {
            quoted[usize::from(byte)] = true;
        }
        Writer { delimiter, keep_formulas, quoted }
    }

    /// Appends a row and its line end.
    #[inline]
    pub fn row<'a>(&self, values: impl Iterator<Item = ValueRef<'a>>, out: &mut Vec<u8>) {
        let start = out.len();
        for value in values {
            self.field(value, out);
            out.push(self.delimiter);
        }
        out.truncate(start.max(out.len().saturating_sub(1)));
        // Otherwise it would be read as an empty row, and skipped.
        if out[start..].iter().all(|&byte| byte == self.delimiter) {
            out.splice(start..start, *b"\"\"");
        }
        out.push(b'\n');
    }

    #[inline]
    fn field(&self, value: ValueRef, out: &mut Vec<u8>) {
        let start = out.len();
        match value {
            ValueRef::Null => return,
            ValueRef::Text(text) => {
                if !self.keep_formulas && formula::needs_escape(text) {
                    out.push(b'\'');
                }
                out.extend_from_slice(text.as_bytes());
            }
            ValueRef::Time(time) => out.extend_from_slice(&time.to_ascii()),
            ValueRef::Float(_) => {
                write_value(value, out);
                out.truncate(out.strip_suffix(b".0").unwrap_or(out).len());
            }
            _ => write_value(value, out),
        }
        let field = &out[start..];
        let padded = field.trim_ascii().len() < field.len();
        if padded || field.iter().any(|&byte| self.quoted[usize::from(byte)]) {
            quote(out, start);
        }
    }
}

/// Puts all from `start` on in quotes.
fn quote(out: &mut Vec<u8>, start: usize) {
    let field = out.split_off(start);
    for piece in field.split(|&byte| byte == b'"') {
        out.push(b'"');
        out.extend_from_slice(piece);
        out.push(b'"');
    }
}
