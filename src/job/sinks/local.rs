//! A file, a pipe, a device or standard output.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use super::file::Appender;
use super::text::Text;
use crate::connect::{
    Destination, FileAccess, Manner, Note, OutputInfo, Refusal, Rows, Sink, SinkError,
};
use crate::format::Options;

pub(super) struct Local {
    /// `None` for standard output.
    pub file: Option<(PathBuf, FileAccess)>,
    pub options: Options,
}

impl Destination for Local {
    fn manner(&self) -> Manner {
        Manner { gathers: Some(Duration::from_secs(1)), ..Manner::default() }
    }

    fn open(&self, output: &OutputInfo) -> Result<Box<dyn Sink>, SinkError> {
        let text = Text::new(self.options, output.columns.clone());
        let Some((path, files)) = &self.file else {
            return Ok(Box::new(Stream(io::stdout(), text)));
        };
        Ok(match files.open_append(path)? {
            file if !file.metadata()?.is_file() => Box::new(Stream(file, text)),
            _ => Box::new(Appender::new(path.clone(), files.clone(), text)),
        })
    }
}

/// What it was given cannot be checked after a crash.
struct Stream<W>(W, Text);

impl<W: Write> Sink for Stream<W> {
    fn write(&mut self, rows: &Rows, _: &mut Note) -> Result<Vec<Refusal>, SinkError> {
        let Stream(stream, text) = self;
        stream.write_all(&text.begin(rows.lines())?)?;
        stream.write_all(&text.rows(rows.lines())?)?;
        Ok(stream.flush().map(|()| Vec::new())?)
    }
}
