//! One file of an input, as UTF-8 text that can be read at any offset and any number of times.
//!
//! A plain file is read in place, and is open only while it is being read. Anything else is first
//! copied to the input's spool: one nameless temporary file for them all.

use std::fs::{File, Metadata};
use std::io::{self, Cursor, Read, Seek};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::connect::{Error, Location};
use crate::data::Timestamp;
use crate::format::{Layout, line_ends};

const GZIP: &[u8] = b"\x1f\x8b\x08";
/// How much is read to find the layout, and how much if that holds hardly a line.
const HEADS: [u64; 2] = [64 << 10, 4 << 20];

/// What tells a file from all others, whatever links lead to it.
pub fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

pub struct Source {
    pub text: Text,
    pub layout: Layout,
    pub arrival: Timestamp,
}

pub struct Text {
    pub name: PathBuf,
    pub positions: Range<u64>,
    store: Store,
}

enum Store {
    InPlace { identity: (u64, u64) },
    Spooled { spool: Arc<File>, offset: u64 },
}

impl Source {
    /// Opens the file at `path`, or else the table or standard input.
    pub fn open(
        path: Option<PathBuf>,
        location: &Location,
        first_position: u64,
        spool: &mut Option<Arc<File>>,
    ) -> Result<Source, Error> {
        let options = location.options_for(path.as_deref().unwrap_or(Path::new("")));
        let (now, name) = (SystemTime::now(), path.clone().unwrap_or("standard input".into()));
        let name = location.table().map_or(name, |url| url.to_string().into());
        let (store, length, modified) = match location.table() {
            Some(url) => url.fetch().map_err(io::Error::other).and_then(keep),
            None => store(path.as_deref(), location.encoding, spool),
        }
        .map_err(|error| Error::io(name.display(), error))?;
        let text = Text { name, positions: first_position..first_position + length, store };
        let (file, mut head) = (text.file()?, Vec::new());
        for size in HEADS {
            text.read(&file, first_position..first_position + size, &mut head)?;
            if line_ends(&head, head.len()) > 8 {
                break;
            }
        }
        let layout = Layout::of(&head, head.len() as u64 == length, &options);
        let layout = layout.map_err(|cause| text.error(cause))?;
        Ok(Source { text, layout, arrival: modified.unwrap_or(now).into() })
    }
}

impl Text {
    /// The file to pass to [`Text::read`].
    pub fn file(&self) -> Result<Arc<File>, Error> {
        match &self.store {
            Store::Spooled { spool, .. } => Ok(spool.clone()),
            Store::InPlace { identity: first } => {
                let file = File::open(&self.name).map_err(|error| self.failure(error))?;
                let same = file.metadata().is_ok_and(|now| identity(&now) == *first);
                same.then(|| file.into())
                    .ok_or_else(|| self.error("it was replaced during the run"))
            }
        }
    }

    /// Fills `buffer` with the bytes at `positions`, as far as the text has them.
    pub fn read(
        &self,
        file: &File,
        positions: Range<u64>,
        buffer: &mut Vec<u8>,
    ) -> Result<(), Error> {
        let length = positions.end.min(self.positions.end).saturating_sub(positions.start);
        buffer.resize(length as usize, 0);
        let base = if let Store::Spooled { offset, .. } = self.store { offset } else { 0 };
        file.read_exact_at(buffer, base + positions.start - self.positions.start).map_err(|error| {
            match error.kind() {
                io::ErrorKind::UnexpectedEof => self.error("it became shorter during the run"),
                _ => self.failure(error),
            }
        })
    }

    pub fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(self.name.display(), cause)
    }

    fn failure(&self, error: io::Error) -> Error {
        Error::io(self.name.display(), error)
    }
}

fn keep(text: File) -> io::Result<(Store, u64, Option<SystemTime>)> {
    let length = text.metadata()?.len();
    Ok((Store::Spooled { spool: text.into(), offset: 0 }, length, None))
}

/// Where the text is kept, its length, and when its file was last changed.
fn store(
    path: Option<&Path>,
    encoding: Option<&'static Encoding>,
    spool: &mut Option<Arc<File>>,
) -> io::Result<(Store, u64, Option<SystemTime>)> {
    let file = path.map(File::open).transpose()?;
    let regular = file.as_ref().map(File::metadata).transpose()?.filter(Metadata::is_file);
    let modified = regular.as_ref().and_then(|metadata| metadata.modified().ok());
    let mut raw: Box<dyn Read> = match file {
        Some(file) => Box::new(file),
        None => Box::new(io::stdin().lock()),
    };
    let mut first = Vec::new();
    raw.by_ref().take(3).read_to_end(&mut first)?;
    let (gzip, marked) = (first == GZIP, Encoding::for_bom(&first).map(|(encoding, _)| encoding));
    let plain = !gzip && marked.or(encoding).is_none_or(|encoding| encoding == UTF_8);
    // Files that the system makes up as they are read claim to be empty.
    if let Some(metadata) = regular.filter(|metadata| plain && metadata.len() >= first.len() as u64)
    {
        return Ok((Store::InPlace { identity: identity(&metadata) }, metadata.len(), modified));
    }
    raw = Box::new(Cursor::new(first).chain(raw));
    if gzip {
        raw = Box::new(Gzip(MultiGzDecoder::new(raw)));
    }
    let mut text = DecodeReaderBytesBuilder::new()
        .encoding(encoding.filter(|encoding| *encoding != UTF_8))
        .utf8_passthru(true)
        .bom_override(true)
        .build(raw);
    let spool = match spool {
        Some(spool) => spool,
        None => spool.insert(super::spool()?.into()),
    };
    let offset = spool.stream_position()?;
    let mut writer = io::BufWriter::with_capacity(1 << 18, &**spool);
    let length = io::copy(&mut text, &mut writer)?;
    io::Write::flush(&mut writer)?;
    Ok((Store::Spooled { spool: spool.clone(), offset }, length, modified))
}

/// Says that an error is one of decompression.
struct Gzip<R>(MultiGzDecoder<R>);

impl<R: Read> Read for Gzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| {
            io::Error::new(error.kind(), format!("the gzip data is damaged or cut short: {error}"))
        })
    }
}
