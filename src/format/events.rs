//! Decoded events.

use crate::data::{Column, Record, ValueRef};

/// The wanted fields of the events in a stretch of text, and the events that could not be read.
#[derive(Debug, Default)]
pub struct Events {
    /// One for each wanted path. The empty path is the whole event, as a record.
    pub columns: Vec<Column>,
    /// The position of each event's first byte, ascending.
    pub positions: Vec<u64>,
    /// For each path, the rows that lack it. Their value is NULL.
    pub missing: Vec<Vec<u32>>,
    /// The position of each bad event, ascending, and what is wrong with it.
    pub bad: Vec<(u64, String)>,
    /// Where decoding began.
    pub start: u64,
    /// Where decoding must go on.
    pub stop: u64,
}

impl Events {
    /// No events, with room for `rows` of `width` columns.
    pub fn with_capacity(width: usize, rows: usize) -> Events {
        Events {
            columns: (0..width).map(|_| Column::with_capacity(rows)).collect(),
            positions: Vec::with_capacity(rows),
            missing: vec![Vec::new(); width],
            ..Events::default()
        }
    }

    /// The whole events, if the first path is the empty one.
    pub fn records(&self) -> impl Iterator<Item = Record> {
        (0..self.positions.len()).filter_map(|row| match self.columns[0].get(row) {
            ValueRef::Record(record) => Some(record.clone()),
            _ => None,
        })
    }

    /// Notes that the event being decoded lacks the path of `column`.
    #[inline]
    pub(super) fn lacks(&mut self, column: usize) {
        self.columns[column].push(ValueRef::Null);
        self.missing[column].push(self.positions.len() as u32);
    }

    /// Notes that the event being decoded lacks those of `columns` that it has not filled.
    #[inline]
    pub(super) fn fill_lacking(&mut self, columns: &[usize]) {
        for &column in columns {
            if self.columns[column].stored() == self.positions.len() {
                self.lacks(column);
            }
        }
    }

    /// Gives the event being decoded its value in `column`, if it has one.
    pub(super) fn found(&mut self, column: usize, value: Option<ValueRef<'_>>) {
        match value {
            Some(value) => self.columns[column].push(value),
            None => self.lacks(column),
        }
    }

    /// Drops all but the first `rows` good events.
    pub(super) fn keep_first(&mut self, rows: usize) {
        self.positions.truncate(rows);
        self.abandon_row();
        for missing in &mut self.missing {
            missing.truncate(missing.partition_point(|row| (*row as usize) < rows));
        }
    }

    /// Drops the values of an event that was not finished.
    pub(super) fn abandon_row(&mut self) {
        self.columns.iter_mut().for_each(|column| column.truncate(self.positions.len()));
    }
}
