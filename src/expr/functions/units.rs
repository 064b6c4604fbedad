//! Lengths and positions in text, which queries count in UTF-16 units.

use std::ops::Range;

use crate::data::Text;

/// The number of units in `text`.
#[inline]
pub(super) fn count(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().map(char::len_utf16).sum() }
}

/// The position, counted from 1, of the character that starts at `byte`.
#[inline]
pub(super) fn position(text: &str, byte: usize) -> i64 {
    count(&text[..byte]) as i64 + 1
}

/// The byte at which the first whole character after `units` units starts, and whether those units
/// end half way through the character before it.
#[inline]
pub(super) fn skip(text: &str, units: usize) -> (usize, bool) {
    let ascii = units.min(text.len());
    if text.as_bytes()[..ascii].is_ascii() {
        return (ascii, false);
    }
    let mut seen = 0;
    for (byte, character) in text.char_indices() {
        if seen >= units {
            return (byte, seen > units);
        }
        seen += character.len_utf16();
    }
    (text.len(), seen > units)
}

/// The units in `range` that exist, counted from 0. Half of a surrogate pair becomes U+FFFD.
#[inline]
pub(super) fn slice(text: &str, range: Range<usize>) -> Text {
    if range.is_empty() {
        return Text::default();
    }
    let ((start, split_start), (end, split_end)) = (skip(text, range.start), skip(text, range.end));
    if !split_start && !split_end {
        return text[start..end].into();
    }
    let half = |split| if split { "\u{fffd}" } else { "" };
    let whole = &text[start..if split_end { text.floor_char_boundary(end - 1) } else { end }];
    [half(split_start), whole, half(split_end)].into_iter().collect()
}

/// The one character that `mapped` holds, or `original` if its other case is several.
#[inline]
pub(super) fn recased(original: char, mut mapped: impl ExactSizeIterator<Item = char>) -> char {
    if mapped.len() == 1 { mapped.next().unwrap_or(original) } else { original }
}
