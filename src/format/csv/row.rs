//! Splitting a row into fields, by RFC 4180.
//!
//! CSV libraries let an unclosed quote run on to the next quote or the end of the file. Here a
//! quoted field must end properly, or else its row is taken to be its first line alone.

use std::borrow::Cow;

use crate::format::Window;
use crate::format::scan::{Specials, find_line_end, find_special, is_line_end, skip};

/// How far into its row a quote may still be open.
const LONGEST_QUOTED: usize = 16 << 20;

/// The content of a field, as offsets from the start of its row.
#[derive(Clone, Copy)]
pub struct Field {
    pub start: usize,
    pub end: usize,
    pub quoted: bool,
}

impl Field {
    /// What `text`, the content of this field, stands for.
    #[inline(always)]
    pub fn unquote(self, text: &str) -> Cow<'_, str> {
        if self.quoted && text.contains('"') {
            text.replace("\"\"", "\"").into()
        } else {
            text.into()
        }
    }

    /// Whether this field of `row` holds nothing but white space.
    #[inline]
    pub fn is_blank(self, row: &[u8]) -> bool {
        row[self.start..self.end].iter().all(u8::is_ascii_whitespace)
    }
}

/// How a row ends, with its length.
#[derive(Clone, Copy)]
pub enum Row {
    Whole(usize),
    BadQuote(usize),
}

impl Row {
    pub fn length(self) -> usize {
        let (Row::Whole(length) | Row::BadQuote(length)) = self;
        length
    }
}

/// Splits the row at `start`, which should have about `width` fields. `None` if it is cut off.
#[inline(always)]
pub fn split(
    window: Window,
    start: usize,
    (delimiter, width): (u8, usize),
    fields: &mut Vec<Field>,
) -> Option<Row> {
    let row = &window.bytes[start..];
    let (mut field, mut at) = (0, 0);
    let mut specials = Specials::new(row, delimiter);
    fields.clear();
    loop {
        at = specials.find(at);
        match row.get(at) {
            Some(&byte) if byte == delimiter => {
                fields.push(Field { start: field, end: at, quoted: false });
                field = at + 1;
            }
            None if !window.complete => return None,
            None | Some(b'\n' | b'\r') => {
                fields.push(Field { start: field, end: at, quoted: false });
                return Some(Row::Whole(at));
            }
            Some(b'"') if skip(row, field, |byte| byte == b' ') == at => {
                let close = closing_quote(row, at + 1, window.complete)?;
                let Some(close) = close else { return first_line(row, window.complete) };
                fields.push(Field { start: at + 1, end: close, quoted: true });
                let runaway = fields.len() > width.saturating_mul(2)
                    && find_line_end(&row[..close], at).is_some();
                at = skip(row, close + 1, |byte| byte == b' ' && byte != delimiter);
                match row.get(at) {
                    _ if runaway => return first_line(row, window.complete),
                    Some(&byte) if byte == delimiter => field = at + 1,
                    None if !window.complete => return None,
                    None | Some(b'\n' | b'\r') => return Some(Row::Whole(at)),
                    _ => return first_line(row, window.complete),
                }
            }
            // A quote inside a field is plain text. Moving on keeps the test above from repeating.
            Some(b'"') => at = skip(row, at, |byte| byte != delimiter && !is_line_end(byte)) - 1,
            Some(_) => {}
        }
        at += 1;
    }
}

/// The first quote at or after `at` that is not doubled, if any. `None` if the row is cut off.
#[inline]
fn closing_quote(row: &[u8], mut at: usize, complete: bool) -> Option<Option<usize>> {
    let searched = &row[..row.len().min(LONGEST_QUOTED)];
    loop {
        at = find_special(searched, at, b'"');
        match searched.get(at..) {
            None | Some([]) => return (complete || row.len() > LONGEST_QUOTED).then_some(None),
            Some([b'"', ..]) if row.get(at + 1) == Some(&b'"') => at += 2,
            Some([b'"', ..]) => return Some(Some(at)),
            Some(_) => at += 1,
        }
    }
}

#[cold]
fn first_line(row: &[u8], complete: bool) -> Option<Row> {
    find_line_end(row, 0).or(complete.then_some(row.len())).map(Row::BadQuote)
}
