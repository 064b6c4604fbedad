//! Batches in a frame.

use std::sync::Arc;

use serde::Serialize;

use super::{Packer, Unpacker};
use crate::data::{Batch, Column, Origin, Texts, Timestamp, Value};

const CONSTANT: u64 = 0;
const BIT: u64 = 1;
const INT: u64 = 2;
const FLOAT: u64 = 3;
const TIME: u64 = 4;
const TEXT: u64 = 5;
const MIXED: u64 = 6;
/// Stands for an earlier column, as a key that is also a value does.
const REPEAT: u64 = 7;

fn at<T: Copy>(items: &[T], rows: &[u32]) -> impl ExactSizeIterator<Item = T> + Clone {
    rows.iter().map(|row| items[*row as usize])
}

impl Packer {
    /// The given rows of a batch, in that order.
    pub(in crate::dataflow) fn batch(&mut self, batch: &Batch, rows: &[u32]) {
        self.places(at(&batch.times, rows), at(&batch.origins, rows));
        self.integers(at(&batch.diffs, rows).map(i64::from));
        self.word(batch.columns.len() as u64);
        for (index, column) in batch.columns.iter().enumerate() {
            match batch.columns[..index].iter().position(|earlier| Arc::ptr_eq(earlier, column)) {
                Some(earlier) => self.words.extend([REPEAT, earlier as u64]),
                None => self.column(column, rows),
            }
        }
    }

    pub(in crate::dataflow) fn places(
        &mut self,
        times: impl ExactSizeIterator<Item = Timestamp>,
        origins: impl Iterator<Item = Origin> + Clone,
    ) {
        self.word(times.len() as u64);
        self.integers(times.map(|time| time.0));
        self.integers(origins.clone().map(|origin| origin.position.cast_signed()));
        self.integers(origins.map(|origin| origin.branch.cast_signed()));
    }

    fn column(&mut self, column: &Column, rows: &[u32]) {
        match column {
            Column::Constant(value) => self.tagged(CONSTANT).values(value),
            Column::Bit(bits) => self.tagged(BIT).integers(at(bits, rows).map(i64::from)),
            Column::Int(ints) => self.tagged(INT).integers(at(ints, rows)),
            Column::Float(floats) => {
                self.tagged(FLOAT).integers(at(floats, rows).map(|it| it.to_bits().cast_signed()));
            }
            Column::Time(times) => self.tagged(TIME).integers(at(times, rows).map(|time| time.0)),
            Column::Text(texts) => {
                let own = || rows.iter().map(|row| texts.get(*row as usize));
                self.tagged(TEXT).integers(own().map(|text| text.len() as i64));
                self.bytes(|bytes| own().for_each(|text| bytes.extend_from_slice(text.as_bytes())));
            }
            Column::Mixed(values) => {
                let own: Vec<_> = rows.iter().map(|row| &values[*row as usize]).collect();
                self.tagged(MIXED).values(&own);
            }
        }
    }

    fn tagged(&mut self, tag: u64) -> &mut Packer {
        self.word(tag);
        self
    }

    fn values(&mut self, values: &impl Serialize) {
        // Every value can be encoded; one that was not would fail the reader's checks.
        self.bytes(|bytes| drop(postcard::to_io(values, bytes)));
    }
}

impl Unpacker<'_> {
    pub(in crate::dataflow) fn places(&mut self) -> Option<(Vec<Timestamp>, Vec<Origin>)> {
        let rows = self.count()?;
        let times = self.integers(rows, Timestamp)?;
        let mut origins =
            self.integers(rows, |position| Origin::event(position.cast_unsigned()))?;
        let mut branches = origins.iter_mut().map(|origin| &mut origin.branch);
        self.integers(rows, |branch| {
            branches.next().into_iter().for_each(|own| *own = branch.cast_unsigned());
        })?;
        Some((times, origins))
    }

    pub(in crate::dataflow) fn batch(&mut self) -> Option<Batch> {
        let (times, origins) = self.places()?;
        let rows = times.len();
        let diffs = self.integers(rows, |diff| diff as i8)?;
        let mut columns: Vec<Arc<Column>> = Vec::new();
        for _ in 0..self.count()? {
            columns.push(match self.word()? {
                REPEAT => columns.get(self.count()?)?.clone(),
                tag => Arc::new(self.column(tag, rows)?),
            });
        }
        Some(Batch { times: times.into(), origins: origins.into(), diffs: diffs.into(), columns })
    }

    fn column(&mut self, tag: u64, rows: usize) -> Option<Column> {
        Some(match tag {
            CONSTANT => Column::Constant(postcard::from_bytes(self.bytes()?).ok()?),
            BIT => Column::Bit(self.integers(rows, |bit| bit != 0)?),
            INT => Column::Int(self.integers(rows, |int| int)?),
            FLOAT => Column::Float(self.integers(rows, |it| f64::from_bits(it.cast_unsigned()))?),
            TIME => Column::Time(self.integers(rows, Timestamp)?),
            TEXT => {
                let bounds = self.bounds(rows)?;
                let text = simdutf8::basic::from_utf8(self.bytes()?).ok()?;
                Column::Text(Texts::from_parts(text.into(), bounds)?)
            }
            MIXED => {
                let values: Vec<Value> = postcard::from_bytes(self.bytes()?).ok()?;
                (values.len() == rows).then_some(Column::Mixed(values))?
            }
            _ => return None,
        })
    }
}
