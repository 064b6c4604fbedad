//! Lining up records of any shapes under all their names, in order of first appearance.

use std::collections::HashMap;
use std::io::{self, BufRead, Read, Seek};
use std::sync::Arc;

use super::{Decoder, Options};
use crate::data::{Name, Record, Shape, Value, ValueRef};

const READ_AT_ONCE: u64 = 256 << 10;

/// The columns met so far.
#[derive(Default)]
pub struct Grid {
    /// Their names.
    pub names: Vec<Name>,
    by_folded_name: HashMap<Name, usize>,
    /// The shape of the last record, and the column of each of its fields.
    last: (Shape, Vec<usize>),
}

impl Grid {
    /// A grid that begins with these columns.
    pub fn new(names: Vec<Name>) -> Grid {
        let mut grid = Grid::default();
        grid.place(&names.into());
        grid
    }

    fn place(&mut self, shape: &Shape) {
        let columns = shape.iter().map(|name| {
            *self.by_folded_name.entry(name.to_lowercase()).or_insert_with(|| {
                self.names.push(name.clone());
                self.names.len() - 1
            })
        });
        self.last = (shape.clone(), columns.collect());
    }

    /// Hands `take` each row of a draft, with a value for every column known so far.
    pub fn read(
        &mut self,
        draft: &mut (impl BufRead + Seek),
        mut take: impl FnMut(&[Value]) -> io::Result<()>,
    ) -> io::Result<()> {
        let (mut decoder, mut lines, mut row) = (Decoder::new(&[vec![]]), Vec::new(), Vec::new());
        draft.rewind()?;
        while draft.take(READ_AT_ONCE).read_to_end(&mut lines)? > 0 {
            draft.read_until(b'\n', &mut lines)?;
            let events =
                decoder.decode_all(&lines, &Options::default()).map_err(io::Error::other)?;
            if let Some((_, reason)) = events.bad.first() {
                return Err(io::Error::other(format!("a row cannot be laid out: {reason}")));
            }
            for at in 0..events.positions.len() {
                if let ValueRef::Record(record) = events.columns[0].get(at) {
                    self.line_up(record, &mut row);
                    take(&row)?;
                }
            }
            lines.clear();
        }
        Ok(())
    }

    fn line_up(&mut self, record: &Record, row: &mut Vec<Value>) {
        if !Arc::ptr_eq(record.shape(), &self.last.0) {
            self.place(record.shape());
        }
        row.clear();
        row.resize(self.names.len(), Value::Null);
        for (&column, value) in self.last.1.iter().zip(record.values()) {
            row[column] = value.clone();
        }
    }
}
