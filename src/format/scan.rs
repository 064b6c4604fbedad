//! Searching bytes, for both JSON and CSV.

use super::block::{BLOCK, special};

/// Where the first `"`, `other` or control character at or after `at` is, or else the length.
#[inline(always)]
pub fn find_special(bytes: &[u8], mut at: usize, other: u8) -> usize {
    while let Some(block) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        match special(block, other) {
            0 => at += BLOCK,
            found => return at + found.trailing_zeros() as usize,
        }
    }
    skip(bytes, at, |byte| byte != b'"' && byte != other && byte >= b' ')
}

/// [`find_special`] for one field after another. The first bytes are tested once for them all.
pub struct Specials<'a> {
    bytes: &'a [u8],
    other: u8,
    found: u64,
}

impl<'a> Specials<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8], other: u8) -> Specials<'a> {
        let first =
            bytes.first_chunk::<{ 4 * BLOCK }>().map_or(&[][..], |first| first.as_chunks().0);
        let found =
            first.iter().rfold(0, |all, block| all << BLOCK | u64::from(special(block, other)));
        Specials { bytes, other, found }
    }

    /// `at` must be past the place found last.
    #[inline(always)]
    pub fn find(&mut self, at: usize) -> usize {
        while self.found != 0 {
            let next = self.found.trailing_zeros() as usize;
            self.found &= self.found - 1;
            if next >= at {
                return next;
            }
        }
        find_special(self.bytes, at, self.other)
    }
}

/// The first place at or after `at` whose byte is not `skipped`, or else the length.
#[inline(always)]
pub fn skip(bytes: &[u8], mut at: usize, skipped: impl Fn(u8) -> bool) -> usize {
    while bytes.get(at).is_some_and(|&byte| skipped(byte)) {
        at += 1;
    }
    at
}

/// Whether `byte` is LF or CR.
#[inline(always)]
pub fn is_line_end(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

/// Where the first LF or CR at or after `at` is.
pub fn find_line_end(bytes: &[u8], at: usize) -> Option<usize> {
    memchr::memchr2(b'\n', b'\r', bytes.get(at..)?).map(|offset| at + offset)
}

/// How many lines end in the first `length` bytes. One byte more shows if a last CR has its LF.
pub fn line_ends(bytes: &[u8], length: usize) -> usize {
    let returns = memchr::memchr_iter(b'\r', &bytes[..length]);
    memchr::memchr_iter(b'\n', &bytes[..length]).count()
        + returns.filter(|at| bytes.get(at + 1) != Some(&b'\n')).count()
}

/// The byte-order mark of UTF-8.
pub const BOM: &[u8] = "\u{feff}".as_bytes();

/// Bytes as text, checked in runs as long as possible rather than field by field.
pub struct Utf8<'a> {
    bytes: &'a [u8],
    start: usize,
    run: &'a str,
}

impl<'a> Utf8<'a> {
    pub fn new(bytes: &'a [u8]) -> Utf8<'a> {
        Utf8 { bytes, start: 0, run: "" }
    }

    /// The text from `at` up to the first byte that is not UTF-8. `at` must not go back.
    #[inline(always)]
    pub fn from(&mut self, at: usize) -> &'a str {
        if at >= self.start + self.run.len() {
            self.check(at);
        }
        self.run.get(at - self.start..).unwrap_or_default()
    }

    fn check(&mut self, at: usize) {
        let rest = &self.bytes[at..];
        self.start = at;
        self.run = simdutf8::compat::from_utf8(rest).unwrap_or_else(|error| {
            simdutf8::basic::from_utf8(&rest[..error.valid_up_to()]).unwrap_or_default()
        });
    }
}
