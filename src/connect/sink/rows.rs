//! Result rows on their way to a sink.

use std::fmt;
use std::ops::Range;

use xxhash_rust::xxh3::xxh3_128;

use crate::data::{Diff, Origin, Record, SECOND, Timestamp, Value};
use crate::format::json::parse_value;

/// A row that is added or taken back.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    /// Its timestamp.
    pub time: Timestamp,
    /// Its identity among the rows of that time.
    pub origin: Origin,
    /// 1 adds it, and -1 takes it back.
    pub diff: Diff,
    /// One JSON object, with no line end.
    pub json: &'a [u8],
}

impl Row<'_> {
    /// The id that its retraction and its corrections share.
    pub fn id(&self, writer: u64) -> RowId {
        RowId::of(self.time, [writer, self.origin.position, self.origin.branch])
    }

    /// Its fields, unless they are nested too deeply to be read.
    pub fn record(&self) -> Option<Record> {
        match parse_value(str::from_utf8(self.json).ok()?) {
            Ok(Value::Record(record)) => Some(record),
            _ => None,
        }
    }
}

/// 40 bits of seconds and 88 of a hash, so that an index on ids grows at its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RowId(pub u128);

impl RowId {
    fn of(time: Timestamp, [a, b, c]: [u64; 3]) -> RowId {
        let hash = xxh3_128([time.0 as u64, a, b, c].map(u64::to_le_bytes).as_flattened());
        RowId(((time.0 / SECOND) as u128) << 88 | hash >> 40)
    }

    /// Its 32 hexadecimal digits.
    pub fn digits(self) -> [u8; 32] {
        std::array::from_fn(|at| b"0123456789abcdef"[(self.0 >> (124 - 4 * at)) as usize & 15])
    }
}

impl fmt::Display for RowId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

#[derive(Clone, Debug)]
struct Mark {
    time: Timestamp,
    origin: Origin,
    diff: Diff,
    line: Range<usize>,
}

/// Gathers rows.
#[derive(Debug, Default)]
pub struct RowBuffer {
    marks: Vec<Mark>,
    lines: Vec<u8>,
}

impl RowBuffer {
    /// Adds a row. `write` appends its JSON object.
    pub fn push(
        &mut self,
        time: Timestamp,
        origin: Origin,
        diff: Diff,
        write: impl FnOnce(&mut Vec<u8>),
    ) {
        let start = self.lines.len();
        write(&mut self.lines);
        self.lines.push(b'\n');
        self.marks.push(Mark { time, origin, diff, line: start..self.lines.len() });
    }

    /// All of them, which follow `first` others.
    pub fn rows(&self, first: u64) -> Rows<'_> {
        Rows { first, marks: &self.marks, lines: &self.lines }
    }
}

/// Rows in order.
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a> {
    /// How many rows the sink was given before these.
    pub first: u64,
    marks: &'a [Mark],
    lines: &'a [u8],
}

impl<'a> Rows<'a> {
    /// How many there are.
    pub fn len(&self) -> usize {
        self.marks.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.marks.is_empty()
    }

    /// All of them, as JSON Lines.
    pub fn lines(&self) -> &'a [u8] {
        let ends = self.marks.first().zip(self.marks.last());
        ends.map_or(&[], |(first, last)| &self.lines[first.line.start..last.line.end])
    }

    /// The row at `index`, which must be less than their number.
    pub fn get(&self, index: usize) -> Row<'a> {
        let Mark { time, origin, diff, ref line } = self.marks[index];
        Row { time, origin, diff, json: &self.lines[line.start..line.end - 1] }
    }

    /// Each in turn.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Row<'a>> + use<'a> {
        let rows = *self;
        (0..self.len()).map(move |index| rows.get(index))
    }

    /// An id for the row at `index` that no other row, retraction or correction has.
    pub fn delivery_id(&self, writer: u64, index: usize) -> RowId {
        let Mark { time, origin, .. } = self.marks[index];
        RowId::of(time, [!writer, self.first + index as u64, origin.position])
    }

    /// Those in `range`.
    pub fn slice(&self, range: Range<usize>) -> Rows<'a> {
        Rows { first: self.first + range.start as u64, marks: &self.marks[range], ..*self }
    }

    /// Runs of at most so many rows and bytes. A longer row is alone in its run.
    pub fn pieces(
        &self,
        most_rows: usize,
        most_bytes: usize,
    ) -> impl Iterator<Item = Rows<'a>> + use<'a> {
        let mut rest = *self;
        std::iter::from_fn(move || {
            let end = rest.marks.first()?.line.start.saturating_add(most_bytes);
            let count = rest.marks.partition_point(|mark| mark.line.end <= end);
            let piece = rest.slice(0..count.min(most_rows).max(1));
            rest = rest.slice(piece.len()..rest.len());
            Some(piece)
        })
    }
}
