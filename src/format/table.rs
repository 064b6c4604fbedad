//! Rows as an aligned table, for a person at a terminal.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::json::write_value;
use crate::data::{Name, Value, ValueRef};

/// A longer value is shown whole, but does not widen its column for the other rows.
const WIDEST: usize = 60;

/// The measurements of a table's columns.
#[derive(Default)]
pub struct Table {
    columns: Vec<Measure>,
}

#[derive(Clone, Copy, Default)]
struct Measure {
    width: usize,
    /// Columns of numbers are aligned on the right, and all others on the left.
    left: bool,
}

impl Table {
    /// Makes room for a row.
    pub fn measure(&mut self, row: &[Value]) {
        self.columns.resize(self.columns.len().max(row.len()), Measure::default());
        for (column, value) in self.columns.iter_mut().zip(row) {
            column.width = column.width.max(cell(value.view()).width().min(WIDEST));
            column.left |= !matches!(value, Value::Int(_) | Value::Float(_) | Value::Null);
        }
    }

    /// Writes the names and a rule below them. All rows must have been measured.
    pub fn header(&mut self, names: &[Name], out: &mut dyn Write) -> io::Result<()> {
        let names: Vec<_> = names.iter().map(|name| cell(ValueRef::Text(name))).collect();
        self.columns.resize(names.len(), Measure::default());
        for (column, name) in self.columns.iter_mut().zip(&names) {
            column.width = column.width.max(name.width()).max("NULL".len());
        }
        self.line(names.into_iter(), out)?;
        self.line(self.columns.iter().map(|column| "─".repeat(column.width)), out)
    }

    /// Writes a row.
    pub fn row(&self, row: &[Value], out: &mut dyn Write) -> io::Result<()> {
        self.line(row.iter().map(|value| cell(value.view())), out)
    }

    fn line(&self, cells: impl Iterator<Item = String>, out: &mut dyn Write) -> io::Result<()> {
        let padded = cells.zip(&self.columns).map(|(cell, column)| {
            let padding = " ".repeat(column.width.saturating_sub(cell.width()));
            if column.left { cell + &padding } else { padding + &cell }
        });
        writeln!(out, "{}", padded.collect::<Vec<_>>().join("  ").trim_end())
    }
}

/// A value as text that can neither move the cursor nor turn the line around.
fn cell(value: ValueRef) -> String {
    let mut json = Vec::new();
    let text = match value {
        ValueRef::Null => "NULL",
        ValueRef::Text(text) => text,
        _ => {
            write_value(value, &mut json);
            str::from_utf8(&json).unwrap_or_default()
        }
    };
    let mut shown = String::with_capacity(text.len());
    for symbol in text.chars() {
        if symbol.is_control()
            || matches!(symbol, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        {
            shown.extend(symbol.escape_default());
        } else {
            shown.push(symbol);
        }
    }
    shown
}
