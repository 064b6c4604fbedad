//! Encoding result rows.
//!
//! Rows are encoded one by one, on any thread, into a **draft**. Most drafts are the finished
//! text. A style that depends on all the rows is drafted as JSON Lines and then converted.

use std::io::{self, BufRead, BufWriter, Seek, Write};

use super::grid::Grid;
use super::json::{write_fields, write_value};
use super::table::Table;
use super::{Compression, Format, Options, csv, packed};
use crate::data::{Batch, Name, Record, Value, ValueRef, same_name};

/// The column that tells apart the rows of outputs that share a destination.
pub const LABEL: &str = "_output";

/// What the finished text looks like.
#[derive(Clone, Debug)]
pub enum Style {
    /// A JSON object on each line.
    Lines,
    /// One JSON array.
    Array,
    /// A header and rows.
    Csv(csv::Writer),
    /// Aligned columns.
    Table,
    /// Avro or Parquet.
    Packed(Format),
}

impl Style {
    /// The style that `options` ask for, if any.
    pub fn of(options: &Options) -> Option<Style> {
        let delimiter = match options.format.or(options.delimiter.map(|_| Format::Csv))? {
            Format::Json => return Some(Style::Lines),
            Format::JsonArray => return Some(Style::Array),
            packed @ (Format::Avro | Format::Parquet) => return Some(Style::Packed(packed)),
            Format::Csv => options.delimiter.unwrap_or(b','),
            Format::Tsv => options.delimiter.unwrap_or(b'\t'),
        };
        Some(Style::Csv(csv::Writer::new(delimiter, options.keep_formulas)))
    }
}

/// Encodes the rows of one output.
#[derive(Clone, Debug)]
pub struct Encoder {
    style: Style,
    label: Option<Name>,
    /// `None` if each row is one record.
    columns: Option<Vec<Name>>,
    /// The JSON before the first field: a brace and the label.
    opening: Vec<u8>,
    /// The JSON before each column's value.
    keys: Vec<Vec<u8>>,
}

impl Encoder {
    /// An encoder of rows with these columns or, with `None`, of rows that are one record each.
    /// A `label` goes before them, in the column `_output`.
    pub fn new(style: Style, label: Option<&str>, columns: Option<&[Name]>) -> Encoder {
        let key = |name: &str, first: bool| {
            let mut key = if first { Vec::new() } else { vec![b','] };
            write_value(ValueRef::Text(name), &mut key);
            key.push(b':');
            key
        };
        let mut opening = vec![b'{'];
        if let Some(label) = label {
            opening.extend(key(LABEL, true));
            write_value(ValueRef::Text(label), &mut opening);
        }
        let columns =
            columns.map(|own| if label.is_some() { beside(LABEL, own) } else { own.into() });
        let names = columns.iter().flatten().enumerate();
        let keys = names.map(|(at, name)| key(name, at == 0 && label.is_none())).collect();
        Encoder { style, label: label.map(Name::from), columns, opening, keys }
    }

    /// What a draft begins with.
    pub fn header(&self) -> Vec<u8> {
        let mut header = Vec::new();
        if let (Style::Csv(writer), Some(_)) = (&self.style, &self.columns) {
            writer.row(self.names().iter().map(|name| ValueRef::Text(name)), &mut header);
        }
        header
    }

    /// Appends one row to a draft.
    #[inline]
    pub fn encode(&self, batch: &Batch, row: usize, out: &mut Vec<u8>) {
        let mut values = batch.columns.iter().map(|column| column.get(row));
        if let (Style::Csv(writer), Some(_)) = (&self.style, &self.columns) {
            let label = self.label.as_deref().map(ValueRef::Text);
            return writer.row(label.into_iter().chain(values), out);
        }
        out.extend_from_slice(&self.opening);
        if self.columns.is_some() {
            for (key, value) in self.keys.iter().zip(values) {
                out.extend_from_slice(key);
                write_value(value, out);
            }
        } else if let Some(ValueRef::Record(record)) = values.next() {
            self.encode_record(record, out);
        }
        out.extend_from_slice(b"}\n");
    }

    fn encode_record(&self, record: &Record, out: &mut Vec<u8>) {
        if self.label.is_none() || record.values().is_empty() {
            return write_fields(record, out);
        }
        out.push(b',');
        match record.get(LABEL) {
            None => write_fields(record, out),
            Some(_) => {
                write_fields(
                    &Record::new(beside(LABEL, record.shape()).into(), record.values()),
                    out,
                );
            }
        }
    }

    /// Whether a draft is already the finished text.
    pub fn drafts_are_final(&self) -> bool {
        matches!((&self.style, &self.columns), (Style::Lines, _) | (Style::Csv(_), Some(_)))
    }

    /// As [`Self::finish`], through a buffer and any `compression`.
    pub fn finish_compressed(
        &self,
        draft: impl BufRead + Seek,
        compression: Option<Compression>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let finish = |out: &mut dyn Write| {
            let mut out = BufWriter::with_capacity(64 << 10, out);
            self.finish(draft, &mut out).and_then(|()| out.flush())
        };
        match compression {
            Some(compression) => compression.write(out, finish),
            None => finish(out),
        }
    }

    /// Writes the finished text of a whole draft. Memory does not grow with its length.
    pub fn finish(&self, mut draft: impl BufRead + Seek, out: &mut dyn Write) -> io::Result<()> {
        draft.rewind()?;
        let mut grid = Grid::new(self.names());
        match &self.style {
            Style::Array => {
                out.write_all(b"[")?;
                for (at, line) in draft.split(b'\n').enumerate() {
                    out.write_all(if at == 0 { b"\n" } else { b",\n" })?;
                    out.write_all(&line?)?;
                }
                out.write_all(b"\n]\n")
            }
            Style::Csv(writer) if !self.drafts_are_final() => {
                grid.read(&mut draft, |_| Ok(()))?;
                let mut line = Vec::new();
                if !grid.names.is_empty() {
                    writer.row(grid.names.iter().map(|name| ValueRef::Text(name)), &mut line);
                    out.write_all(&line)?;
                }
                grid.read(&mut draft, |row| {
                    line.clear();
                    writer.row(row.iter().map(Value::view), &mut line);
                    out.write_all(&line)
                })
            }
            Style::Table => {
                let mut table = Table::default();
                grid.read(&mut draft, |row| {
                    table.measure(row);
                    Ok(())
                })?;
                if !grid.names.is_empty() {
                    table.header(&grid.names, out)?;
                }
                grid.read(&mut draft, |row| table.row(row, out))
            }
            Style::Packed(format) => packed::write(*format, grid, &mut draft, out),
            _ => io::copy(&mut draft, out).map(drop),
        }
    }

    /// The columns that are known before any row is.
    fn names(&self) -> Vec<Name> {
        let label = self.label.as_ref().map(|_| Name::from(LABEL));
        label.into_iter().chain(self.columns.iter().flatten().cloned()).collect()
    }
}

/// The same names, with underscores put before one that an `added` column would hide.
pub fn beside(added: &str, names: &[Name]) -> Vec<Name> {
    let mut spare = Name::from(added);
    while names.iter().any(|name| same_name(name, &spare)) {
        spare.insert(0, '_');
    }
    names.iter().map(|name| if same_name(name, added) { &spare } else { name }.clone()).collect()
}
