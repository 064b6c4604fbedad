//! From a position back to a file and a line. Lines are counted only here, when someone asks.

use super::FileInput;
use super::source::Body;
use crate::connect::Error;
use crate::format::json::write_value;
use crate::format::{Events, LOOK_BEHIND, line_ends};

/// How much of an event a [`Place`] shows.
const LONGEST_EXCERPT: u64 = 64 << 10;
const BLOCK: u64 = 512 << 10;

/// Where an event is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The file's name.
    pub file: String,
    /// The line on which the event starts, counted from 1. In Avro and Parquet, its number.
    pub line: u64,
    /// The event's text, up to 64 KiB of it. It can hold line breaks and control characters.
    pub excerpt: String,
}

/// Finds the places of events. Asked in ascending order, it reads each file at most once.
pub struct Locator {
    input: FileInput,
    /// The source of the last position, that position, and its line.
    last: Option<(usize, u64, u64)>,
    buffer: Vec<u8>,
    buffer_position: u64,
    /// The whole events of the last chunk of Avro or Parquet.
    unpacked: Events,
}

impl Locator {
    pub(super) fn new(input: FileInput) -> Locator {
        Locator {
            input,
            last: None,
            buffer: Vec::new(),
            buffer_position: 0,
            unpacked: Events::default(),
        }
    }

    /// The place of the event at `position`.
    pub fn place(&mut self, position: u64) -> Result<Place, Error> {
        let (line, sources) = (self.line(position)?, self.input.sources.clone());
        let source = &sources[sources.partition_point(|source| source.end() <= position)];
        let excerpt = match &source.body {
            Body::Text(layout) => {
                let end = source.text.positions.end.min(position + LONGEST_EXCERPT);
                let event = layout.event(&self.buffer[..self.offset(end)], self.offset(position));
                String::from_utf8_lossy(event).into()
            }
            Body::Packed(_) => self.as_json(position)?,
        };
        Ok(Place { file: source.text.name.display().to_string(), line, excerpt })
    }

    /// The line of the event at `position`. Its text is then in the buffer.
    pub(super) fn line(&mut self, position: u64) -> Result<u64, Error> {
        let sources = self.input.sources.clone();
        let index = sources.partition_point(|source| source.end() <= position);
        let source = sources.get(index).filter(|source| source.text.positions.start <= position);
        let source = source.ok_or_else(|| Error::new(position, "no file has this position"))?;
        let text = &source.text;
        if let Body::Packed(_) = source.body {
            return Ok(position - text.positions.start + 1);
        }
        let (mut at, mut line) = match self.last.take() {
            Some((last, at, line)) if last == index && at <= position => (at, line),
            _ => {
                self.buffer.clear();
                (text.positions.start, 1)
            }
        };
        let needed = text.positions.end.min(position + LONGEST_EXCERPT);
        while self.buffer.is_empty() || self.buffer_position + (self.buffer.len() as u64) < needed {
            self.buffer_position = at.saturating_sub(LOOK_BEHIND as u64).max(text.positions.start);
            let wanted = self.buffer_position..at + BLOCK + LONGEST_EXCERPT;
            text.read(&*text.file()?, wanted, &mut self.buffer)?;
            let next = position.min(at + BLOCK);
            (at, line) = (next, line + self.lines_between(at, next));
        }
        line += self.lines_between(at, position);
        self.last = Some((index, position, line));
        Ok(line)
    }

    /// An event of Avro or Parquet. It is empty for one that cannot be read.
    fn as_json(&mut self, position: u64) -> Result<String, Error> {
        if !(self.unpacked.start..self.unpacked.stop).contains(&position) {
            let chunk = self.input.chunks().partition_point(|it| it.positions.end <= position);
            self.unpacked = self.input.reader(&[vec![]]).read(chunk, None)?;
        }
        let mut json = Vec::new();
        if let Ok(row) = self.unpacked.positions.binary_search(&position) {
            write_value(self.unpacked.columns[0].get(row), &mut json);
        }
        json.truncate(LONGEST_EXCERPT as usize);
        Ok(String::from_utf8_lossy(&json).into())
    }

    fn offset(&self, position: u64) -> usize {
        (position - self.buffer_position) as usize
    }

    fn lines_between(&self, from: u64, to: u64) -> u64 {
        line_ends(&self.buffer[self.offset(from)..], (to - from) as usize) as u64
    }
}
