//! One file of an input, as UTF-8 text, Avro or Parquet that can be read at any offset, again and again.
//!
//! A plain file is read in place, and is open only while it is being read. Anything else is first
//! copied to the input's spool: one nameless temporary file for them all.

use std::fs::{File, Metadata};
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use xxhash_rust::xxh3::Xxh3;

use crate::connect::{Error, Location, Url};
use crate::data::Timestamp;
use crate::format::{Compression, Layout, Packed, Stored, line_ends};

/// Enough to show what kind of data a file holds.
pub const SIGNATURE: u64 = 8;
/// How much is read to find the layout, and how much if that holds hardly a line.
const HEADS: [u64; 2] = [64 << 10, 4 << 20];

/// What tells a file from all others, whatever links lead to it.
pub fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

/// Where a file of an input is.
pub enum Origin {
    Standard,
    Path(PathBuf),
    Fetched(Fetched),
}

/// A file that has been copied from elsewhere.
pub struct Fetched {
    pub name: PathBuf,
    pub modified: Timestamp,
    pub copy: Arc<File>,
    /// Where it is in the copy.
    pub bytes: Range<u64>,
}

impl Fetched {
    /// The rows of a database's table, as they are now.
    pub(super) fn of_table(url: &Url) -> Result<Fetched, Error> {
        let copy = url.fetch().map_err(|cause| Error::new(url, cause))?;
        let bytes = 0..copy.metadata().map_err(|error| Error::io(url, error))?.len();
        let (name, modified) = (url.to_string().into(), SystemTime::now().into());
        Ok(Fetched { name, modified, copy: copy.into(), bytes })
    }

    /// A digest of its first `length` bytes.
    pub fn hash(&self, length: u64) -> io::Result<u64> {
        let (mut bytes, mut hasher, mut buffer) =
            (self.reader()?.take(length), Xxh3::new(), [0; 1 << 16]);
        while let length @ 1.. = bytes.read(&mut buffer)? {
            hasher.update(&buffer[..length]);
        }
        Ok(hasher.digest())
    }

    /// Only one reader of a copy can be used at a time.
    pub fn reader(&self) -> io::Result<io::Take<File>> {
        let mut copy = self.copy.try_clone()?;
        copy.seek(SeekFrom::Start(self.bytes.start))?;
        Ok(copy.take(self.bytes.end - self.bytes.start))
    }
}

pub struct Source {
    pub text: Text,
    pub body: Body,
    pub arrival: Timestamp,
}

pub enum Body {
    Text(Layout),
    /// Its positions count events, not bytes.
    Packed(Packed),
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
    pub fn open(
        origin: Origin,
        location: &Location,
        first_position: u64,
        spool: &mut Option<Arc<File>>,
    ) -> Result<Source, Error> {
        let name = match &origin {
            Origin::Standard => "standard input".into(),
            Origin::Path(name) | Origin::Fetched(Fetched { name, .. }) => name.clone(),
        };
        // A table's URL has no extension, whatever it ends in.
        let file_name = if location.table().is_some() { &location.path } else { &name };
        let options = location.options_for(file_name);
        let opened = Opened::of(origin).map_err(|error| Error::io(name.display(), error))?;
        let arrival = opened.modified;
        let (store, length) = opened
            .keep(file_name, location, spool)
            .map_err(|error| Error::io(name.display(), error))?;
        let text = Text { name, positions: first_position..first_position + length, store };
        let (file, mut head) = (text.file()?, Vec::new());
        text.read(&file, first_position..first_position + SIGNATURE, &mut head)?;
        if let Some(format) = Packed::format_of(&head, options.format) {
            let packed =
                Packed::open(&text.stored()?, format).map_err(|cause| text.error(cause))?;
            return Ok(Source { text, body: Body::Packed(packed), arrival });
        }
        for size in HEADS {
            text.read(&file, first_position..first_position + size, &mut head)?;
            if line_ends(&head, head.len()) > 8 {
                break;
            }
        }
        let layout = Layout::of(&head, head.len() as u64 == length, &options);
        let layout = layout.map_err(|cause| text.error(cause))?;
        Ok(Source { text, body: Body::Text(layout), arrival })
    }

    /// The position after its last event.
    pub fn end(&self) -> u64 {
        let Body::Packed(packed) = &self.body else { return self.text.positions.end };
        self.text.positions.start + packed.parts().last().map_or(0, |part| part.rows.end)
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

    /// All of its bytes.
    pub fn stored(&self) -> Result<Stored, Error> {
        let length = self.positions.end - self.positions.start;
        Ok(Stored::File(self.file()?, self.base()..self.base() + length))
    }

    /// Where in [`Text::file`] it begins.
    fn base(&self) -> u64 {
        if let Store::Spooled { offset, .. } = self.store { offset } else { 0 }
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
        file.read_exact_at(buffer, self.base() + positions.start - self.positions.start).map_err(
            |error| match error.kind() {
                io::ErrorKind::UnexpectedEof => self.error("it became shorter during the run"),
                _ => self.failure(error),
            },
        )
    }

    pub fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(self.name.display(), cause)
    }

    pub fn failure(&self, error: io::Error) -> Error {
        Error::io(self.name.display(), error)
    }
}

/// The bytes of a file, as they are.
struct Opened {
    raw: Box<dyn Read>,
    /// How they can be read again, and their length.
    in_place: Option<(Store, u64)>,
    modified: Timestamp,
}

impl Opened {
    fn of(origin: Origin) -> io::Result<Opened> {
        let now = SystemTime::now();
        Ok(match origin {
            Origin::Standard => {
                Opened { raw: Box::new(io::stdin().lock()), in_place: None, modified: now.into() }
            }
            Origin::Path(path) => {
                let file = File::open(path)?;
                let regular = Some(file.metadata()?).filter(Metadata::is_file);
                let modified = regular.as_ref().and_then(|it| it.modified().ok()).unwrap_or(now);
                let in_place =
                    regular.map(|it| (Store::InPlace { identity: identity(&it) }, it.len()));
                Opened { raw: Box::new(file), in_place, modified: modified.into() }
            }
            Origin::Fetched(fetched) => {
                let (raw, Fetched { copy, bytes, modified, .. }) =
                    (Box::new(fetched.reader()?), fetched);
                let store = Store::Spooled { spool: copy, offset: bytes.start };
                Opened { raw, in_place: Some((store, bytes.end - bytes.start)), modified }
            }
        })
    }

    /// Where the text is kept, and its length.
    fn keep(
        self,
        name: &Path,
        location: &Location,
        spool: &mut Option<Arc<File>>,
    ) -> io::Result<(Store, u64)> {
        let (Opened { mut raw, in_place, .. }, mut first) = (self, Vec::new());
        raw.by_ref().take(SIGNATURE).read_to_end(&mut first)?;
        let compression = Compression::shown_by(&first, location.compression_for(name));
        let marked = Encoding::for_bom(&first).map(|(encoding, _)| encoding);
        let encoding = location.encoding.filter(|_| Packed::format_of(&first, None).is_none());
        let plain = compression.is_none() && marked.or(encoding).is_none_or(|it| it == UTF_8);
        // Files that the system makes up as they are read claim to be empty.
        if let Some(kept) = in_place.filter(|(_, length)| plain && *length >= first.len() as u64) {
            return Ok(kept);
        }
        raw = Box::new(Cursor::new(first).chain(raw));
        if let Some(compression) = compression {
            raw = compression.reader(raw)?;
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
        Ok((Store::Spooled { spool: spool.clone(), offset }, length))
    }
}
