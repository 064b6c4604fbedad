//! Finding the end of an event that may be broken, so that it costs only itself.
//!
//! Brackets are matched as far as they can be. Where they cannot, the layout decides: an event
//! does not go on into a line that begins another. An object nested in a broken event must never
//! be taken for an event.

use crate::format::LOOK_BEHIND;
use crate::format::scan::{is_line_end, skip};

/// Where the event at `start` ends, which is after `start`. `None` if it reaches past `bytes`.
pub fn end_of_event(bytes: &[u8], start: usize, in_array: bool) -> Option<usize> {
    let indent = indentation(bytes, start);
    let mut event = Broken { bytes, indent, open: Vec::new(), last: 0, unindented: false };
    let may_share_line = in_array || bytes.get(start) == Some(&b'{');
    let mut at = start;
    loop {
        let byte = *bytes.get(at)?;
        let (outside, begun) = (event.open.is_empty(), at > start);
        match byte {
            b'\n' | b'\r' if outside && begun => return Some(at),
            b'\n' | b'\r' => {
                let next = skip(bytes, at, |byte| byte == b',' || byte.is_ascii_whitespace());
                if begun && !event.goes_on(*bytes.get(next)?, next) {
                    return Some(at);
                }
                at = next - 1;
            }
            b',' | b']' if outside && begun && in_array => return Some(at),
            b'{' if outside && event.last == b'}' && may_share_line => return Some(at),
            b'{' if in_array && event.open == b"{" && event.last == b',' => return Some(at),
            b'{' | b'[' => event.open.push(byte),
            b'}' => while event.open.pop() == Some(b'[') {},
            b']' => drop(event.open.pop_if(|bracket| *bracket == b'[')),
            // After a letter or a digit, it closes a string that was never opened.
            b'"' if !(begun && bytes[at - 1].is_ascii_alphanumeric()) => {
                at = event.end_of_string(at + 1, in_array)? - 1;
            }
            _ => {}
        }
        if !(byte.is_ascii_whitespace() || outside && byte == b',') {
            event.last = byte;
        }
        at += 1;
    }
}

struct Broken<'a> {
    bytes: &'a [u8],
    /// That of the event's first line.
    indent: usize,
    /// The brackets not yet closed.
    open: Vec<u8>,
    /// The last byte that was not white space.
    last: u8,
    /// Whether it has fields on lines no further in than its first, so that depth does not show.
    unindented: bool,
}

impl Broken<'_> {
    /// Whether the line that begins with `first`, at `at`, is part of this event.
    fn goes_on(&mut self, first: u8, at: usize) -> bool {
        let further_in = indentation(self.bytes, at) > self.indent;
        let value_is_due = self.last == b':' || self.open.last() == Some(&b'[');
        match first {
            b'{' if value_is_due => further_in || self.unindented,
            b'{' => further_in && self.open.len() > 1,
            b'"' if !further_in && matches!(self.last, b'{' | b',') => {
                self.unindented = true;
                true
            }
            b'}' | b']' => true,
            _ => further_in || self.unindented,
        }
    }

    /// Where the string whose content begins at `start` ends, or should have.
    fn end_of_string(&self, start: usize, in_array: bool) -> Option<usize> {
        let mut at = start;
        loop {
            match *self.bytes.get(at)? {
                b'\n' | b'\r' => return Some(at),
                b'\\' if !is_line_end(*self.bytes.get(at + 1)?) => at += 1,
                b'"' => {
                    let next = *self.bytes.get(skip(self.bytes, at + 1, |byte| byte == b' '))?;
                    if b",:}]\"".contains(&next) {
                        return Some(at + 1);
                    }
                    // In `"x},{"key`, this quote opens the first key of the next object.
                    let content = &self.bytes[start..at];
                    let run_over =
                        [&b"},{"[..], b"}, {"].into_iter().find(|s| content.ends_with(s));
                    if let Some(separator) = run_over.filter(|_| in_array) {
                        return Some(at - separator.len());
                    }
                }
                _ => {}
            }
            at += 1;
        }
    }
}

/// How far in the line around `at` begins.
fn indentation(bytes: &[u8], at: usize) -> usize {
    let behind = &bytes[at.saturating_sub(LOOK_BEHIND)..at];
    let line = behind.rsplit(|&byte| is_line_end(byte)).next().unwrap_or_default();
    skip(line, 0, |byte| b" \t[,".contains(&byte))
}
