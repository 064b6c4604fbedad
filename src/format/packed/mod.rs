//! Avro and Parquet: binary files that carry their own schema.
//!
//! A file is cut into **parts**, which can be decoded in any order and on any thread. An event's
//! position is its number in the file. Damage loses the events of one block or part, and is given
//! as one bad event that says how many.

mod avro;
mod kind;
mod meaning;
mod parquet;
mod stored;
#[cfg(test)]
mod tests;

use std::io::{self, BufRead, Read, Seek, Write};
use std::ops::Range;
use std::sync::Arc;

use self::kind::Kind;
pub use self::stored::Stored;
use super::json::write_value;
use super::{Compression, Events, Format, Grid};
use crate::data::{Name, Shape, Value, ValueRef, same_name};

/// Some events of a file that are decoded together.
#[derive(Clone, Debug)]
pub struct Part {
    /// Their numbers in the file, counted from 0.
    pub rows: Range<u64>,
    /// The bytes that they take.
    pub bytes: u64,
}

/// The schema and the parts of one file.
pub struct Packed {
    parts: Vec<Part>,
    index: Index,
}

enum Index {
    Avro(Arc<avro::Container>),
    Parquet(Arc<parquet::Footer>),
}

impl Packed {
    /// The binary format of the data that begins with `head`, or else the one that was `asked` for.
    pub fn format_of(head: &[u8], asked: Option<Format>) -> Option<Format> {
        match head {
            [b'O', b'b', b'j', 1, ..] => Some(Format::Avro),
            // A header of CSV could begin with the letters alone.
            [b'P', b'A', b'R', b'1', 0x15, ..] => Some(Format::Parquet),
            [] => None,
            _ => asked.filter(|asked| asked.is_packed()),
        }
    }

    /// Finds the parts of a file, in a `format` from [`Self::format_of`].
    pub fn open(stored: &Stored, format: Format) -> Result<Packed, String> {
        if format == Format::Avro {
            let (container, parts) = avro::Container::open(stored)?;
            return Ok(Packed { parts, index: Index::Avro(container.into()) });
        }
        let (footer, parts) = parquet::Footer::open(stored)?;
        Ok(Packed { parts, index: Index::Parquet(footer.into()) })
    }

    /// The parts, in order and with no gaps. None is empty.
    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// A decoder of these fields, for one thread. `stored` is what the file was opened from.
    pub fn decoder(&self, stored: Stored, paths: &[Vec<Name>]) -> PackedDecoder {
        PackedDecoder(match &self.index {
            Index::Avro(container) => {
                Decoder::Avro(avro::Decoder::new(container.clone(), stored, paths))
            }
            Index::Parquet(footer) => {
                Decoder::Parquet(parquet::Decoder::new(footer.clone(), stored, paths))
            }
        })
    }

    /// All the events of `body` as JSON Lines, of no more than `limit` bytes, or why one of them
    /// cannot be read.
    pub fn to_lines(body: Vec<u8>, format: Format, limit: usize) -> Result<Vec<u8>, String> {
        let stored = Stored::Memory(body.into());
        let (packed, mut lines) = (Packed::open(&stored, format)?, Vec::new());
        let mut decoder = packed.decoder(stored, &[vec![]]);
        for part in packed.parts() {
            let events = decoder.decode(&part.rows).map_err(|error| error.to_string())?;
            if let Some((row, cause)) = events.bad.first() {
                return Err(format!("event {}: {cause}", row + 1));
            }
            for row in 0..events.positions.len() {
                write_value(events.columns[0].get(row), &mut lines);
                lines.push(b'\n');
                if lines.len() > limit {
                    return Err(format!("the events take more than {} MiB as JSON", limit >> 20));
                }
            }
        }
        Ok(lines)
    }
}

/// The text of a message that is compressed, Avro or Parquet. Any other is given as it is, and so
/// is one that is damaged or would pass 16 MiB, for its reader to refuse.
pub fn message_text(body: Vec<u8>) -> Vec<u8> {
    const LIMIT: usize = 16 << 20;
    let inflate = |compression: Compression| {
        let mut text = Vec::new();
        compression.reader(&body[..]).ok()?.take(LIMIT as u64 + 1).read_to_end(&mut text).ok()?;
        Some(text).filter(|text| text.len() <= LIMIT)
    };
    let body = Compression::shown_by(&body, None).and_then(inflate).unwrap_or(body);
    let unpack = |format| Packed::to_lines(body.clone(), format, LIMIT).ok();
    Packed::format_of(&body, None).and_then(unpack).unwrap_or(body)
}

/// Decodes one list of paths from the parts of one file.
pub struct PackedDecoder(Decoder);

enum Decoder {
    Avro(avro::Decoder),
    Parquet(parquet::Decoder),
}

impl PackedDecoder {
    /// The events of the part that has these `rows`.
    pub fn decode(&mut self, rows: &Range<u64>) -> io::Result<Events> {
        match &mut self.0 {
            Decoder::Avro(decoder) => decoder.decode(rows),
            Decoder::Parquet(decoder) => Ok(decoder.decode(rows)),
        }
    }
}

/// Writes the rows of a draft, which is read twice: first for the type of each column.
pub(super) fn write(
    format: Format,
    mut grid: Grid,
    draft: &mut (impl BufRead + Seek),
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut kinds = Vec::new();
    grid.read(draft, |row| {
        kinds.resize(row.len(), Kind::Null);
        kinds.iter_mut().zip(row).for_each(|(kind, value)| kind.widen(value));
        Ok(())
    })?;
    kinds.resize(grid.names.len(), Kind::Null);
    let columns: Vec<_> = grid.names.iter().cloned().zip(kinds).collect();
    if format == Format::Avro {
        let mut writer = avro::Writer::new(&columns, out)?;
        grid.read(draft, |row| writer.add(row))?;
        return writer.flush();
    }
    let mut writer = parquet::Writer::new(&columns, out)?;
    grid.read(draft, |row| writer.add(row))?;
    writer.finish()
}

/// The bad event that stands for all of `rows`.
fn lost(rows: Range<u64>, cause: impl std::fmt::Display) -> (u64, String) {
    (rows.start, format!("events {} to {} cannot be read: {cause}", rows.start + 1, rows.end))
}

/// The shape of a record with these names, unless a query could not tell two of them apart.
fn shape(names: Vec<Name>) -> Result<Shape, String> {
    let mut seen = std::collections::HashSet::new();
    match names.iter().find(|name| !seen.insert(name.to_lowercase())) {
        Some(name) => Err(format!(
            "two fields are named {} (letter case does not count)",
            ValueRef::Text(name)
        )),
        None => Ok(names.into()),
    }
}

fn place_of(shape: &Shape, name: &str) -> Option<usize> {
    shape.iter().position(|own| same_name(own, name))
}

/// What is found by stepping from `value` through the fields of `path`.
fn follow<'a>(value: &'a Value, path: &[Name]) -> Option<ValueRef<'a>> {
    match value {
        Value::Record(record) => record.follow(path),
        _ => path.is_empty().then(|| value.view()),
    }
}
