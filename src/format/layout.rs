//! What the first bytes of a text say about all of it.

use std::sync::Arc;

use super::csv::Header;
use super::json::Framing;
use super::scan::{BOM, is_line_end};
use super::{Format, Options, Window};
use crate::data::Name;

/// How the events of one text are laid out.
#[derive(Clone, Debug)]
pub struct Layout {
    pub(super) kind: Kind,
    body: usize,
}

#[derive(Clone, Debug)]
pub(super) enum Kind {
    Json(Framing),
    Csv(Arc<Header>),
}

impl Layout {
    /// Reads `head`, the start of a text, which is `complete` if it is all of it.
    pub fn of(head: &[u8], complete: bool, options: &Options) -> Result<Layout, String> {
        refuse_binary(head)?;
        let text = head.strip_prefix(BOM).unwrap_or(head);
        let json = match options.format {
            Some(Format::Json | Format::JsonArray) => true,
            Some(_) if text.starts_with(b"{\"") || text.starts_with(b"[{\"") => {
                return Err("this is JSON, not CSV; add ?format=json".into());
            }
            Some(_) => false,
            None => looks_like_json(text),
        };
        let (kind, body) = if json || complete && text.trim_ascii().is_empty() {
            let (framing, body) = Framing::of(text, complete);
            (Kind::Json(framing), body)
        } else {
            let (header, body) = Header::of(text, complete, options)?;
            (Kind::Csv(Arc::new(header)), body)
        };
        Ok(Layout { kind, body: body + head.len() - text.len() })
    }

    /// How many bytes come before the events: a byte-order mark, a header, an opening bracket.
    pub fn body(&self) -> usize {
        self.body
    }

    /// The names in the header of CSV.
    pub fn columns(&self) -> &[Name] {
        if let Kind::Csv(header) = &self.kind { &header.names } else { &[] }
    }

    /// Where the first event at or after `from` is likely to start.
    pub fn guess(&self, window: Window, from: usize) -> Option<usize> {
        match &self.kind {
            Kind::Json(framing) => framing.guess(window, from),
            Kind::Csv(header) => header.guess(window, from),
        }
    }

    /// The text of the event at `start`, good or bad, or as much of it as `bytes` holds.
    pub fn event<'a>(&self, bytes: &'a [u8], start: usize) -> &'a [u8] {
        let end = match &self.kind {
            Kind::Json(framing) => framing.end_of_any_event(bytes, start),
            Kind::Csv(header) => header.end_of_row(bytes, start),
        };
        bytes[start..end.unwrap_or(bytes.len())].trim_ascii_end()
    }
}

fn looks_like_json(text: &[u8]) -> bool {
    match text.trim_ascii_start() {
        [] | [b'{', ..] => true,
        // `[Time],[Value]` is a header.
        [b'[', next, ..] if next.is_ascii_alphabetic() => false,
        [b'[', ..] => true,
        _ => text.split(|&byte| is_line_end(byte)).take(4).any(|line| line.starts_with(b"{\"")),
    }
}

const SIGNATURES: [(&[u8], &str); 10] = [
    (b"PK\x03\x04", "an Excel workbook (.xlsx) or another zip archive"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook (.xls)"),
    (b"PAR1", "a Parquet file"),
    (b"Obj\x01", "an Avro file"),
    (b"ARROW1", "an Arrow file"),
    (b"SQLite format 3", "an SQLite database"),
    (b"\x1f\x8b", "compressed with gzip"),
    (b"\x28\xb5\x2f\xfd", "compressed with Zstandard"),
    (b"BZh", "compressed with bzip2"),
    (b"\xfd7zXZ", "compressed with xz"),
];

fn refuse_binary(head: &[u8]) -> Result<(), String> {
    let head = &head[..head.len().min(1024)];
    let controls =
        head.iter().filter(|byte| **byte < b' ' && !b"\t\n\r\x1b".contains(byte)).count();
    match SIGNATURES.iter().find(|(signature, _)| head.starts_with(signature)) {
        Some((_, kind)) if controls > 0 => {
            Err(format!("this is {kind}, which cannot be read here; save the data as CSV or JSON"))
        }
        _ if controls > 2 + head.len() / 16 => Err("this is binary data, not JSON or CSV; \
             if it is UTF-16 text, add ?encoding=utf-16le or ?encoding=utf-16be"
            .into()),
        _ => Ok(()),
    }
}
