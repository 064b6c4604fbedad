//! Where JSON events start.
//!
//! Between events, white space, commas, byte-order marks and the brackets of an array of objects
//! mean nothing. So no state is carried from one event to the next, and a trailing comma, a
//! missing `]` and files joined end to end all read alike.

use jiter::Jiter;
use memchr::memmem;

use super::recover::end_of_event;
use crate::format::scan::{BOM, find_line_end, is_line_end, skip};
use crate::format::{LOOK_BEHIND, Stop, Window};

/// How many events are looked at to learn a separator, or to confirm a guess.
const SAMPLE: usize = 32;

/// What the start of a JSON text shows about its events.
#[derive(Clone, Debug)]
pub struct Framing {
    in_array: bool,
    /// `None` if each event has a line to itself.
    separator: Option<Separator>,
}

/// The bytes from the `}` of an event to the `{` of the next, and its first key if all share it.
#[derive(Clone, Debug)]
struct Separator {
    bytes: Box<[u8]>,
    brace: usize,
}

impl Framing {
    /// The framing of the text that begins with `head`, and where its events begin.
    pub fn of(head: &[u8], complete: bool) -> (Framing, usize) {
        let first = skip(head, 0, |byte| byte.is_ascii_whitespace());
        let in_array = head.get(first) == Some(&b'[');
        let body = if in_array { first + 1 } else { 0 };
        let mut framing = Framing { in_array, separator: None };
        framing.separator = framing.learn(Window { bytes: head, position: 0, complete }, body);
        (framing, body)
    }

    fn learn(&self, head: Window, mut at: usize) -> Option<Separator> {
        let (mut gaps, mut on_lines, mut previous_end) = (Vec::new(), 0, None);
        for _ in 0..SAMPLE {
            let Stop::Done(start) = next_event(head, at) else { break };
            let Some(end) = self.end_of_event(head.bytes, start) else { break };
            let event = &head.bytes[start..end];
            let whole = event.starts_with(b"{") && event.trim_ascii_end().ends_with(b"}");
            if let Some(previous_end) = previous_end.filter(|_| whole) {
                let gap = &head.bytes[previous_end - 1..=start];
                let key = event[1..].split(|&byte| byte == b':').next().unwrap_or_default();
                let own_line = find_line_end(gap, 0).is_some() && find_line_end(event, 0).is_none();
                on_lines += usize::from(own_line);
                gaps.push((gap, key));
            }
            previous_end = whole.then(|| start + event.trim_ascii_end().len());
            at = end;
        }
        gaps.sort_unstable();
        let &(gap, key) = gaps.get(gaps.len() / 2).filter(|_| on_lines * 8 < gaps.len() * 7)?;
        let key = if gaps.iter().all(|(_, own)| *own == key) { key } else { &[] };
        Some(Separator { bytes: [gap, key].concat().into(), brace: gap.len() - 1 })
    }

    /// Where the event at `start` ends, even if it is broken. `None` if it reaches past `bytes`.
    pub fn end_of_event(&self, bytes: &[u8], start: usize) -> Option<usize> {
        end_of_event(bytes, start, self.in_array)
    }

    /// As [`Self::end_of_event`], but a sound event ends at its brace however it is indented.
    pub fn end_of_any_event(&self, bytes: &[u8], start: usize) -> Option<usize> {
        let mut parser = Jiter::new(&bytes[start..]);
        if bytes[start..].starts_with(b"{") && parser.next_skip().is_ok() {
            return Some(start + parser.current_index());
        }
        self.end_of_event(bytes, start)
    }

    /// Where the first event at or after `from` is likely to start.
    pub fn guess(&self, window: Window, from: usize) -> Option<usize> {
        let found = match &self.separator {
            Some(separator) => separator.find(window.bytes, from),
            None => {
                let behind = &window.bytes[from.saturating_sub(LOOK_BEHIND)..from];
                let blanks = behind.iter().rev().take_while(|&&byte| is_separator(byte));
                let on_new_line = blanks.copied().any(is_line_end);
                if on_new_line { Some(from) } else { find_line_end(window.bytes, from) }
            }
        };
        match next_event(window, found.unwrap_or(window.bytes.len())) {
            Stop::Done(start) => Some(start),
            Stop::CutOff(_) => None,
        }
    }
}

impl Separator {
    fn find(&self, bytes: &[u8], from: usize) -> Option<usize> {
        let finder = memmem::Finder::new(&self.bytes);
        let mut at = from.saturating_sub(self.brace);
        loop {
            let start = at + finder.find(&bytes[at..])? + self.brace;
            match end_of_nested_array(bytes, start) {
                Some(end) => at = end,
                None => return Some(start),
            }
        }
    }
}

/// Where the array around the object at `at` closes, if it soon does and more of an event follows.
fn end_of_nested_array(bytes: &[u8], mut at: usize) -> Option<usize> {
    for _ in 0..SAMPLE {
        let mut jiter = Jiter::new(&bytes[at..]);
        jiter.next_skip().ok()?;
        at = skip(bytes, at + jiter.current_index(), |b| b == b',' || b.is_ascii_whitespace());
        if let [b']', rest @ ..] = &bytes[at..] {
            return matches!(rest.trim_ascii_start(), [b',' | b'}' | b']', ..]).then_some(at);
        }
    }
    None
}

#[inline(always)]
pub fn is_separator(byte: u8) -> bool {
    // 0x1E begins each record of a JSON text sequence, and 0x1A ends some files from Windows.
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | b',' | b']' | 0x1e | 0x1a)
}

/// Skips to the first event at or after `at`, or to the end of the text.
#[inline(always)]
pub fn next_event(window: Window, at: usize) -> Stop {
    match window.bytes.get(at..) {
        Some([b'\n' | b',', b'{', ..]) => Stop::Done(at + 1),
        _ => skip_separators(window, at),
    }
}

fn skip_separators(window: Window, mut at: usize) -> Stop {
    loop {
        at = skip(window.bytes, at, is_separator);
        at += match &window.bytes[at..] {
            [b'[', rest @ ..] => match rest.trim_ascii_start() {
                [] if !window.complete => return Stop::CutOff(at),
                [] | [b'{' | b']', ..] => 1,
                _ => return Stop::Done(at),
            },
            rest if rest.starts_with(BOM) => BOM.len(),
            rest if BOM.starts_with(rest) && !window.complete => return Stop::CutOff(at),
            _ => return Stop::Done(at),
        };
    }
}
