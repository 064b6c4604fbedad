//! Which file of an output each row goes in, what that is called, and how it is encoded.

use std::io::{self, BufRead, Seek, Write};
use std::path::Path;

use super::shelf::OpenShelf;
use super::{PathPattern, Shelf};
use crate::connect::{OutputInfo, Refusal, Row, Rows, SinkError};
use crate::data::{Name, SECOND, Timestamp, ValueRef, same_name};
use crate::format::{Compression, Decoder, Encoder, Format, Options, Style};

/// The files of one output.
pub struct Filing {
    pub shelf: OpenShelf,
    /// The path up to where a file's own number goes.
    stem: PathPattern,
    columns: Vec<Name>,
    /// Whether the path ends in a file's name. If not, it is a folder.
    is_named: bool,
    /// With its dot.
    extension: String,
    writer: u64,
    encoder: Encoder,
    compression: Option<Compression>,
}

impl Shelf {
    /// Refuses what cannot be an output.
    pub(super) fn check_output(&self) -> Result<(), String> {
        self.pattern.columns()?;
        self.location.unwritable().map_or(Ok(()), Err)
    }

    /// A path like those that are written here.
    pub(super) fn sample(&self) -> String {
        let mut path = String::new();
        let _ = self.pattern.fill(
            Timestamp::UNIX_EPOCH,
            std::iter::repeat(ValueRef::Int(0)),
            &mut path,
        );
        if split_extension(&path).is_none() {
            path = format!("{path}/0.{}", extension_of(&self.location.options));
        }
        path
    }
}

impl Filing {
    pub fn open(shelf: &Shelf, output: &OutputInfo) -> Result<Filing, SinkError> {
        let (location, columns) = (&shelf.location, shelf.pattern.columns());
        let columns = columns.map_err(SinkError::Paused)?;
        let has = |name: &&Name| {
            output.columns.iter().all(|own| own.iter().any(|it| same_name(it, name)))
        };
        if let Some(name) = columns.iter().find(|name| !has(name)) {
            return Err(SinkError::Paused(format!(
                "the path names {{{name}}}, which is no column"
            )));
        }
        let path = location.path.to_string_lossy();
        let (options, compression) =
            (location.options_for(&location.path), location.compression_for(&location.path));
        let style = Style::of(&options).unwrap_or(Style::Lines);
        let (stem, extension) = match split_extension(&path) {
            Some((stem, extension)) => (stem.to_owned(), extension.to_owned()),
            None => {
                let slash = if path.is_empty() || path.ends_with('/') { "" } else { "/" };
                let packing =
                    compression.map(|it| format!(".{}", it.extension())).unwrap_or_default();
                (format!("{path}{slash}"), format!(".{}{packing}", extension_of(&options)))
            }
        };
        Ok(Filing {
            shelf: shelf.open().map_err(SinkError::paused)?,
            stem: location.shelving.pattern(&stem).map_err(SinkError::Paused)?,
            columns,
            is_named: split_extension(&path).is_some(),
            extension,
            writer: output.writer,
            encoder: Encoder::new(style, None, None),
            compression,
        })
    }

    /// Hands `take` each row that has a place, with its index and the stem of its file.
    pub fn sort(
        &self,
        rows: &Rows,
        mut take: impl FnMut(usize, Row, &str),
    ) -> Result<Vec<Refusal>, SinkError> {
        let paths: Vec<_> = self.columns.iter().map(|name| vec![name.clone()]).collect();
        let json = Options { format: Some(Format::Json), ..Options::default() };
        let events =
            Decoder::new(&paths).decode_all(rows.lines(), &json).map_err(SinkError::Paused)?;
        let (mut refused, mut stem, mut start, mut good) = (Vec::new(), String::new(), 0, 0);
        let mut second = None;
        for (index, row) in rows.iter().enumerate() {
            let is_read = events.positions.get(good) == Some(&start);
            let now = Some(row.time.0.div_euclid(SECOND)).filter(|_| paths.is_empty());
            let placed = if !is_read {
                Err(events
                    .bad
                    .get(index - good)
                    .map(|(_, cause)| cause.clone())
                    .unwrap_or_default())
            } else if std::mem::replace(&mut second, now) == now && now.is_some() {
                Ok(())
            } else {
                stem.clear();
                self.stem.fill(row.time, events.columns.iter().map(|it| it.get(good)), &mut stem)
            };
            match placed {
                Ok(()) => take(index, row, &stem),
                Err(cause) => refused.push(Refusal { index, cause }),
            }
            (start, good) = (start + row.json.len() as u64 + 1, good + usize::from(is_read));
        }
        Ok(refused)
    }

    /// The name of a file of a live output, whose first row is the sink's row number `first`.
    pub fn numbered(&self, stem: &str, first: u64) -> String {
        let gap = if self.is_named { "_" } else { "" };
        format!("{stem}{gap}{:016x}_{first:012}{}", self.writer, self.extension)
    }

    /// The name of the one file that a finite run has for `stem`.
    pub fn only(&self, stem: &str) -> String {
        if self.is_named { format!("{stem}{}", self.extension) } else { self.numbered(stem, 0) }
    }

    /// Writes a whole file, given its rows as JSON Lines.
    pub fn encode(&self, lines: impl BufRead + Seek, out: &mut dyn Write) -> io::Result<()> {
        self.encoder.finish_compressed(lines, self.compression, out)
    }
}

/// What comes before a file's extension, and all from its dot on.
pub fn split_extension(path: &str) -> Option<(&str, &str)> {
    let bare =
        Compression::of_file(Path::new(path)).and(path.rsplit_once('.')).map_or(path, |it| it.0);
    let named = bare
        .rsplit_once('.')
        .filter(|(_, it)| !it.is_empty() && it.chars().all(char::is_alphabetic));
    Some(path.split_at(named.map_or(bare, |it| it.0).len())).filter(|(_, rest)| !rest.is_empty())
}

fn extension_of(options: &Options) -> &'static str {
    match options.format.or(options.delimiter.map(|_| Format::Csv)) {
        None | Some(Format::Json) => "jsonl",
        Some(Format::JsonArray) => "json",
        Some(Format::Csv) => "csv",
        Some(Format::Tsv) => "tsv",
        Some(Format::Avro) => "avro",
        Some(Format::Parquet) => "parquet",
    }
}

/// Whether trying again may help.
pub fn failure(error: io::Error) -> SinkError {
    match error.kind() {
        io::ErrorKind::Other | io::ErrorKind::Interrupted => SinkError::retry(error),
        _ => SinkError::paused(error),
    }
}
