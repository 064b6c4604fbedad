//! Finding the header of a CSV text, and what the rows below it show about the rest.

use std::collections::HashSet;

use super::numbers::{Evidence, Numbers};
use super::row::split;
use super::sample::{Line, find_header, fit, sample};
use super::{DELIMITERS, formula};
use crate::data::{Name, Shape, ValueRef};
use crate::format::scan::{find_line_end, is_line_end, line_ends, skip};
use crate::format::{Decimal, NOT_UTF8, Options, Window};

/// How many rows are looked at to find the header.
const HEADER_ROWS: usize = 64;
/// How many rows are looked at to find the decimal mark.
const NUMBER_ROWS: usize = 1000;

/// How to read the rows of one text.
#[derive(Debug)]
pub struct Header {
    pub names: Shape,
    pub(super) delimiter: u8,
    /// How many fields a row may have. Those beyond the names must be empty.
    pub(super) widest: usize,
    /// Whether spaces around a field are layout, as they are in the header.
    pub(super) padded: bool,
    pub(super) keep_formulas: bool,
    pub(super) numbers: Vec<Numbers>,
    /// Whether a field in quotes can be a number. Where only some fields have them, it is text.
    pub(super) quoted_numbers: bool,
    /// Whether fields with line breaks in them have been seen.
    multiline: bool,
}

impl Header {
    /// The header of the text that begins with `head`, and where the rows after it begin.
    pub fn of(head: &[u8], complete: bool, options: &Options) -> Result<(Header, usize), String> {
        let window = Window { bytes: head, position: 0, complete };
        let (declared, start) = declared_delimiter(head);
        let delimiter = options.delimiter.or(declared).unwrap_or_else(|| best_delimiter(window));
        // Beside commas between fields, a number has no commas of its own unless the user says so.
        let plain = (!b";\t".contains(&delimiter)).then_some(Decimal::Verbatim);
        let decimal = options.decimal.or(plain);
        let wanted = if decimal.is_none() { NUMBER_ROWS } else { HEADER_ROWS };
        let lines = sample(window, start, delimiter, wanted);
        let at = find_header(&lines[..lines.len().min(HEADER_ROWS)]);
        let Some((header, rows)) = lines[at..].split_first() else {
            if !complete {
                return Err(format!("no header row ends in the first {} KiB", head.len() >> 10));
            }
            return Ok((Header::new(Shape::default(), delimiter, options), head.len()));
        };
        let on_line = |cause| format!("line {}: {cause}", line_ends(head, header.start) + 1);
        let above = at.checked_sub(1).filter(|_| header.has_data()).map(|above| &lines[above]);
        if header.bad_quote || above.is_some_and(|line| line.bad_quote) {
            return Err("a quote in the header is not closed where its name ends".into());
        }
        str::from_utf8(&head[header.start..header.end]).map_err(|_| on_line(NOT_UTF8.into()))?;
        let names = names(header, rows, options).map_err(on_line)?;
        let quoted_numbers = decimal.is_some() || header.quoted.iter().all(|quoted| *quoted);
        let evidence = evidence(names.len(), rows, quoted_numbers);
        // Some programs end every row but the header with a separator.
        let always = rows.iter().filter(|row| !row.bad_quote).map(|row| row.cells.len()).min();
        let found = Header {
            widest: header.cells.len().max(always.unwrap_or(0)),
            padded: header.padded,
            numbers: Evidence::settle(&evidence, decimal),
            quoted_numbers,
            multiline: rows.iter().any(|row| find_line_end(&head[..row.end], row.start).is_some()),
            ..Header::new(names, delimiter, options)
        };
        Ok((found, header.end))
    }

    fn new(names: Shape, delimiter: u8, options: &Options) -> Header {
        let (widest, padded, numbers, quoted_numbers, multiline) = Default::default();
        let keep_formulas = options.keep_formulas;
        Header {
            names,
            delimiter,
            widest,
            padded,
            keep_formulas,
            numbers,
            quoted_numbers,
            multiline,
        }
    }

    /// Where the first row at or after `from` is likely to start.
    pub fn guess(&self, window: Window, from: usize) -> Option<usize> {
        let bytes = window.bytes;
        let next_line = |at: usize| {
            let end = find_line_end(bytes, at).unwrap_or(bytes.len());
            skip(bytes, end, is_line_end)
        };
        let mut start = next_line(from.saturating_sub(1));
        // If the next quote closes a field, this line began inside it.
        while self.multiline
            && let Some(quote) = self.next_lone_quote(bytes, start)
            && bytes.get(quote + 1).is_some_and(|&next| self.ends_field(next))
            && bytes[..quote].last() != Some(&self.delimiter)
        {
            start = next_line(quote);
        }
        (start < bytes.len() || window.complete).then_some(start)
    }

    fn ends_field(&self, byte: u8) -> bool {
        byte == self.delimiter || is_line_end(byte)
    }

    fn next_lone_quote(&self, bytes: &[u8], mut at: usize) -> Option<usize> {
        loop {
            let first = at + memchr::memchr(b'"', &bytes[at..])?;
            at = skip(bytes, first, |byte| byte == b'"');
            if (at - first) % 2 == 1 {
                return Some(at - 1);
            }
        }
    }

    /// Where the row at `start` ends. `None` if it reaches past `bytes`.
    pub fn end_of_row(&self, bytes: &[u8], start: usize) -> Option<usize> {
        let window = Window { bytes, position: 0, complete: true };
        let row = split(window, start, (self.delimiter, self.widest), &mut Vec::new())?;
        Some(start + row.length())
    }
}

fn best_delimiter(head: Window) -> u8 {
    let fits = DELIMITERS
        .into_iter()
        .filter_map(|delimiter| Some((fit(&sample(head, 0, delimiter, HEADER_ROWS))?, delimiter)));
    fits.max_by_key(|(fit, _)| *fit).map_or(b',', |(_, delimiter)| delimiter)
}

/// The separator that a first line such as `sep=;` gives, and where that line ends.
fn declared_delimiter(head: &[u8]) -> (Option<u8>, usize) {
    let end = find_line_end(head, 0).unwrap_or(head.len());
    match head[..end].strip_prefix(b"\"").unwrap_or(&head[..end]).split_at_checked(4) {
        Some((word, [delimiter, rest @ ..]))
            if word.eq_ignore_ascii_case(b"sep=")
                && delimiter.is_ascii()
                && *delimiter != b'"'
                && rest.iter().all(|byte| byte == delimiter || b"\" ".contains(byte)) =>
        {
            (Some(*delimiter), end)
        }
        _ => (None, 0),
    }
}

/// A column with data but no name is called `column` and its number.
fn names(header: &Line, rows: &[Line], options: &Options) -> Result<Shape, String> {
    let spans = rows.iter().map(Line::span).filter(|span| *span <= header.cells.len());
    let width = spans.fold(header.span(), usize::max);
    let mut taken = HashSet::new();
    let name = |(cell, number): (&Name, usize)| {
        let name = match cell.as_str() {
            "" => format!("column{number}").into(),
            text if options.keep_formulas => text.into(),
            text => Name::from(formula::unescape(text)),
        };
        if !taken.insert(name.to_lowercase()) {
            let name = ValueRef::Text(&name);
            return Err(format!("the header has two columns named {name}; rename one"));
        }
        Ok(name)
    };
    header.cells[..width].iter().zip(1..).map(name).collect()
}

fn evidence(width: usize, rows: &[Line], quoted_numbers: bool) -> Vec<Evidence> {
    let mut columns = vec![Evidence::default(); width];
    for row in rows.iter().filter(|row| row.cells.len() >= width) {
        let cells = columns.iter_mut().zip(&row.cells).zip(&row.quoted);
        let counted = cells.filter(|(_, quoted)| quoted_numbers || !**quoted);
        counted.for_each(|((column, cell), _)| column.add(cell));
    }
    columns
}
