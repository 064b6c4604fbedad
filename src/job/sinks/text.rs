//! JSON Lines as the text of a file or a stream that is only ever added to.

use std::borrow::Cow;
use std::io::{self, Cursor};

use crate::data::{Name, Value, ValueRef};
use crate::format::{Encoder, Grid, Layout, Options, Style};

/// Lays out rows. Those of CSV go under the header that the text already has.
pub(super) struct Text {
    options: Options,
    style: Style,
    /// The query's columns, unless each row has its own.
    columns: Option<Vec<Name>>,
    header: Option<Vec<Name>>,
}

impl Text {
    pub fn new(options: Options, columns: Option<Vec<Name>>) -> Text {
        Text { options, style: Style::of(&options).unwrap_or(Style::Lines), columns, header: None }
    }

    /// Takes up a text that begins with `head`.
    pub fn resume(&mut self, head: &[u8]) -> io::Result<()> {
        self.header = None;
        if let (Style::Csv(_), Some(line)) =
            (&self.style, head.split_inclusive(|&b| b == b'\n').next())
        {
            let layout = Layout::of(line, true, &self.options).map_err(io::Error::other)?;
            self.header = Some(layout.columns().into());
        }
        Ok(())
    }

    /// The header that must be written before `lines`, if one must.
    pub fn begin(&mut self, lines: &[u8]) -> io::Result<Vec<u8>> {
        if self.header.is_some() || !matches!(self.style, Style::Csv(_)) {
            return Ok(Vec::new());
        }
        let mut grid = Grid::new(self.columns.clone().unwrap_or_default());
        grid.read(&mut Cursor::new(lines), |_| Ok(()))?;
        self.header = Some(grid.names).filter(|names| !names.is_empty());
        Ok(Encoder::new(self.style.clone(), None, self.header.as_deref()).header())
    }

    pub fn has_header(&self) -> bool {
        self.header.is_some()
    }

    pub fn rows<'a>(&self, lines: &'a [u8]) -> io::Result<Cow<'a, [u8]>> {
        let (Style::Csv(writer), Some(header)) = (&self.style, &self.header) else {
            return Ok(if matches!(self.style, Style::Lines) { lines } else { &[] }.into());
        };
        let (mut grid, mut rows) = (Grid::new(header.clone()), Vec::new());
        grid.read(&mut Cursor::new(lines), |row| {
            writer.row(row.iter().map(Value::view), &mut rows);
            Ok(())
        })?;
        match grid.names.get(header.len()).map(|name| ValueRef::Text(name)) {
            None => Ok(rows.into()),
            Some(name) => Err(io::Error::other(format!(
                "the header has no column {name}; move the file away to begin a new one, name \
                 the columns in the query, or write JSON Lines"
            ))),
        }
    }
}
