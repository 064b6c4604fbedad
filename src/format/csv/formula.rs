//! Keeping text from being run by a spreadsheet.
//!
//! Text that begins like a formula is written after an apostrophe. So is such text that already
//! has apostrophes before it, which is what lets the reader take exactly one away.

/// Whether `text` is written after an apostrophe.
#[inline]
pub fn needs_escape(text: &str) -> bool {
    let first = text.bytes().find(|byte| !b"' ".contains(byte));
    matches!(first, Some(b'=' | b'+' | b'-' | b'@' | b'\t' | b'\r' | b'\n')) && !is_number(text)
}

/// The text that was written as `field`.
#[inline(always)]
pub fn unescape(field: &str) -> &str {
    field.strip_prefix('\'').filter(|text| needs_escape(text)).unwrap_or(field)
}

fn is_number(text: &str) -> bool {
    text.parse::<f64>().is_ok_and(f64::is_finite)
}
