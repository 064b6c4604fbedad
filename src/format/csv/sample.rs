//! The first rows of a CSV text, and which of them is the header.

use std::cmp::Reverse;

use super::row::{Row, split};
use crate::data::Name;
use crate::format::Window;
use crate::format::scan::{is_line_end, line_ends, skip};

/// The width expected of a row before the header is known: that of the widest spreadsheet.
const WIDE: usize = 1 << 14;

/// One of the first rows that is not empty.
pub struct Line {
    pub cells: Vec<Name>,
    pub quoted: Vec<bool>,
    pub start: usize,
    pub end: usize,
    pub bad_quote: bool,
    pub padded: bool,
    after_gap: bool,
}

impl Line {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// How many cells there are, up to the last that is filled.
    pub fn span(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    /// Whether some cell is a number or a date, which a name seldom is.
    pub fn has_data(&self) -> bool {
        self.cells.iter().any(|cell| {
            let digits = cell.bytes().filter(u8::is_ascii_digit).count();
            !cell.starts_with(char::is_alphabetic) && digits * 2 >= cell.len().max(1)
        })
    }

    /// Whether this reads as prose or a note, above the names of columns and their first row.
    fn is_title_of(&self, names: &Line, row: &Line) -> bool {
        let (set_apart, prose) = (names.after_gap && !row.after_gap, self.padded && !names.padded);
        let note = self.has_data() && (set_apart || self.span() < names.span());
        (note || prose && set_apart) && !names.has_data() && row.has_data()
    }
}

/// The first rows from `start` on that are not empty, as `delimiter` would split them.
pub fn sample(window: Window, mut start: usize, delimiter: u8, most: usize) -> Vec<Line> {
    let (mut lines, mut fields) = (Vec::<Line>::new(), Vec::new());
    while lines.len() < most {
        start = skip(window.bytes, start, is_line_end);
        let row = (start < window.bytes.len())
            .then(|| split(window, start, (delimiter, WIDE), &mut fields));
        let Some(row) = row.flatten() else { break };
        let end = start + row.length();
        let bytes = &window.bytes[start..end];
        let (mut cells, mut padded) = (Vec::new(), false);
        match row {
            Row::BadQuote(_) => cells.push(Name::from_utf8_lossy(bytes)),
            Row::Whole(_) => cells.extend(fields.iter().map(|field| {
                let text = String::from_utf8_lossy(&bytes[field.start..field.end]);
                padded |= !field.quoted && text.trim().len() < text.len();
                Name::from(field.unquote(text.trim()))
            })),
        }
        let gap = lines.last().map_or(&[][..], |last| &window.bytes[last.end..start]);
        let (bad_quote, after_gap) =
            (matches!(row, Row::BadQuote(_)), line_ends(gap, gap.len()) > 1);
        if cells.iter().any(|cell| !cell.is_empty()) {
            let quoted = fields.iter().map(|field| field.quoted).collect();
            lines.push(Line { cells, quoted, start, end, bad_quote, padded, after_gap });
        }
        start = end;
    }
    lines
}

/// How many rows are as wide as their header, if that has several columns.
pub fn fit(lines: &[Line]) -> Option<usize> {
    let lines = &lines[find_header(lines)..];
    let span = lines.first().map(Line::span).filter(|span| *span > 1)?;
    Some(lines.iter().filter(|line| line.cells.len() >= span && line.span() <= span).count())
}

/// The first row that is as wide as the table. Those above it are titles.
pub fn find_header(lines: &[Line]) -> usize {
    let alike = |count: usize| lines.iter().filter(move |line| line.cells.len() == count);
    let usual = lines.iter().map(|line| line.cells.len()).max_by_key(|&n| (alike(n).count(), n));
    let width = usual.and_then(|count| alike(count).map(Line::span).max()).unwrap_or(0);
    let is_wide = |line: &Line| line.cells.len() >= width && line.filled() * 2 > width;
    let first = lines.iter().position(is_wide).unwrap_or(0);
    let headed = lines[..first].iter().any(|line| line.filled() > 1);
    match &lines[first..] {
        // A title can have as many commas as a narrow table.
        [title, names, row, ..] if is_wide(names) && title.is_title_of(names, row) && !headed => {
            first + 1
        }
        // Rows that are wider than their header are bad rows, and none of them is the header.
        [row, ..] if row.has_data() => {
            let least = if row.after_gap { width.div_ceil(2) } else { width.div_ceil(2).min(2) };
            let could_be = |at: &usize| !lines[*at].has_data() && lines[*at].filled() >= least;
            let fullest = (0..first).filter(could_be).min_by_key(|&at| Reverse(lines[at].filled()));
            fullest.unwrap_or(first)
        }
        _ => first,
    }
}
