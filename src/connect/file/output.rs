//! Writing a finite output.
//!
//! Invariant: nothing reaches the destination before [`FileOutput::commit`], and a file appears
//! whole or not at all. An output that is dropped leaves nothing behind.

use std::fs::{self, File, Permissions};
use std::io::{self, BufReader, BufWriter, IsTerminal, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::connect::{Error, Location, OpenShelf, Shelf};
use crate::data::Name;
use crate::format::{Compression, Decimal, Encoder, Format, Options, Style};

const BUFFER: usize = 64 << 10;

/// One output of a run.
pub struct FileOutput {
    name: String,
    encoder: Encoder,
    compression: Option<Compression>,
    /// The encoded rows: in the replacement itself, if they need no more work.
    draft: BufWriter<File>,
    destination: Destination,
}

enum Destination {
    Standard,
    /// A device or a pipe, which is written to and never replaced.
    Stream(PathBuf),
    File {
        path: PathBuf,
        replacement: NamedTempFile,
    },
    Object(Box<OpenShelf>),
}

impl FileOutput {
    /// An output of rows with these columns or, with `None`, of rows that are one record each.
    /// Outputs that share standard output each need a `label`, for their `_output` column.
    pub fn create(
        location: &Location,
        label: Option<&str>,
        columns: Option<&[Name]>,
    ) -> Result<FileOutput, Error> {
        let (path, standard) = (location.path(), location.is_standard());
        let name = if standard { "standard output".into() } else { path.display().to_string() };
        let name = location.url().map_or(name, |url| url.address());
        let options = location.options_for(&path);
        if let Some(cause) = location.unwritable() {
            return Err(Error::new(name, cause));
        }
        let unasked =
            if standard && io::stdout().is_terminal() { Style::Table } else { Style::Lines };
        let encoder = Encoder::new(Style::of(&options).unwrap_or(unasked), label, columns);
        let (compression, failure) =
            (location.compression_for(&path), |error| Error::io(&name, error));
        let destination = match location.url() {
            Some(url) => {
                let shelf = Shelf::of_url(url).map_err(|cause| Error::new(&name, cause))?;
                Destination::Object(shelf.open()?.into())
            }
            None => Destination::of(location).map_err(failure)?,
        };
        let draft = match &destination {
            Destination::File { replacement, .. }
                if encoder.drafts_are_final() && compression.is_none() =>
            {
                replacement.as_file().try_clone()
            }
            Destination::File { replacement, .. } => {
                tempfile::tempfile_in(nearest_folder(replacement.path()))
            }
            _ => super::spool(),
        };
        let draft = BufWriter::with_capacity(BUFFER, draft.map_err(failure)?);
        let mut output = FileOutput { name, encoder, compression, draft, destination };
        output.write(&output.encoder.header())?;
        Ok(output)
    }

    /// What encodes the rows that another process writes to `location`.
    pub fn encoder_for(
        location: &Location,
        label: Option<&str>,
        columns: Option<&[Name]>,
    ) -> Encoder {
        let style = Style::of(&location.options_for(&location.path()));
        Encoder::new(style.unwrap_or(Style::Lines), label, columns)
    }

    /// What encodes rows for [`FileOutput::write`]. Clone it for each thread.
    pub fn encoder(&self) -> &Encoder {
        &self.encoder
    }

    /// Appends encoded rows.
    #[inline]
    pub fn write(&mut self, rows: &[u8]) -> Result<(), Error> {
        self.draft.write_all(rows).map_err(|error| Error::io(&self.name, error))
    }

    /// Forgets all the rows written so far.
    pub fn restart(&mut self) -> Result<(), Error> {
        let emptied = self.draft.rewind().and_then(|()| self.draft.get_ref().set_len(0));
        emptied.map_err(|error| Error::io(&self.name, error))?;
        self.write(&self.encoder.header())
    }

    /// Delivers the output. A reader that has gone away, as `head` does, is not an error.
    pub fn commit(mut self) -> Result<(), Error> {
        let name = std::mem::take(&mut self.name);
        match self.deliver() {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::io(name, error)),
            _ => Ok(()),
        }
    }

    fn deliver(mut self) -> io::Result<()> {
        self.draft.flush()?;
        let is_finished = self.encoder.drafts_are_final() && self.compression.is_none();
        match &self.destination {
            Destination::Object(shelf) if is_finished => shelf.replace(self.draft.get_ref())?,
            Destination::Object(shelf) => {
                let finished = super::spool()?;
                self.finish(&finished).and_then(|()| shelf.replace(&finished))?;
            }
            Destination::Standard => self.finish(io::stdout().lock())?,
            Destination::Stream(path) => self.finish(File::options().append(true).open(path)?)?,
            Destination::File { .. } if is_finished => {}
            Destination::File { replacement, .. } => self.finish(replacement.as_file())?,
        }
        if let Destination::File { path, replacement } = self.destination {
            path.parent().map(fs::create_dir_all).transpose()?;
            replacement.persist(path)?;
        }
        Ok(())
    }

    fn finish(&self, out: impl Write) -> io::Result<()> {
        let draft = BufReader::with_capacity(BUFFER, self.draft.get_ref());
        self.encoder.finish_compressed(draft, self.compression, &mut { out })
    }
}

impl Location {
    /// How rows are written here one after another for as long as a job runs, or why they cannot be.
    pub fn appending(&self) -> Result<Options, String> {
        const ROLL: &str = "use JSON Lines, or add `?roll=1m` for a series of files";
        let options = self.options_for(&self.path);
        match self.unwritable() {
            Some(cause) => Err(cause),
            None if self.compression_for(&self.path).is_some() => {
                Err(format!("live results cannot be added to a compressed file; {ROLL}"))
            }
            None if options.format.is_some_and(Format::is_packed) => {
                Err(format!("live results cannot be added to an Avro or Parquet file; {ROLL}"))
            }
            None if options.format == Some(Format::JsonArray) => {
                Err(format!("live results have no end, so they cannot be one array; {ROLL}"))
            }
            None => Ok(options),
        }
    }

    /// Why what it asks for cannot be written, if it cannot.
    pub(in crate::connect) fn unwritable(&self) -> Option<String> {
        const UNWRITTEN: [&str; 6] = ["xlsx", "xls", "orc", "zip", "bz2", "xz"];
        let respelt = self.options.decimal == Some(Decimal::Comma);
        if respelt || self.encoding.is_some_and(|encoding| encoding != encoding_rs::UTF_8) {
            return Some("output is always UTF-8, with decimal points".into());
        }
        let extension = self.path.extension().unwrap_or_default();
        let kind = UNWRITTEN.into_iter().find(|kind| extension.eq_ignore_ascii_case(kind));
        let kind = kind.filter(|_| self.options.format.is_none());
        kind.map(|kind| {
            format!(".{kind} files cannot be written; use .csv, .jsonl, .avro or .parquet")
        })
    }
}

impl Destination {
    fn of(location: &Location) -> io::Result<Destination> {
        if location.is_standard() {
            return Ok(Destination::Standard);
        }
        let path = location.path();
        let existing = match fs::metadata(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            found => Some(found?),
        };
        if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            return Err(io::Error::other("this is a folder; name a file in it"));
        }
        let regular = existing.as_ref().is_none_or(fs::Metadata::is_file);
        let Some(path) = final_path(&path).filter(|_| regular) else {
            return Ok(Destination::Stream(path));
        };
        let permissions = existing.map(|metadata| metadata.permissions());
        if permissions.as_ref().is_some_and(Permissions::readonly) {
            return Err(io::Error::other("the file is read-only"));
        }
        let replacement = tempfile::Builder::new()
            .prefix(".freshet-")
            .permissions(permissions.clone().unwrap_or(Permissions::from_mode(0o666)))
            .tempfile_in(nearest_folder(&path))?;
        // The umask applies to a new file, but must not narrow those of the one replaced.
        permissions.map(|own| replacement.as_file().set_permissions(own)).transpose()?;
        Ok(Destination::File { path, replacement })
    }
}

/// Missing folders are made only on commit.
fn nearest_folder(path: &Path) -> &Path {
    path.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(Path::new("."))
}

/// Where a file written at `path` ends up, with all links followed, even if it does not exist yet.
/// `None` for a name such as `/dev/stdout`, which stands for something already open.
pub(super) fn final_path(path: &Path) -> Option<PathBuf> {
    const MOST_LINKS: usize = 40;
    let mut path = std::path::absolute(path).ok()?;
    for _ in 0..MOST_LINKS {
        let existing = nearest_folder(&path);
        let mut real = existing.canonicalize().ok()?;
        if real.starts_with("/proc") || real.starts_with("/dev/fd") {
            return None;
        }
        for name in path.strip_prefix(existing).ok()? {
            if name == ".." {
                real.pop();
            } else {
                real.push(name);
            }
        }
        let Ok(link) = fs::read_link(&real) else { return Some(real) };
        path = real.parent()?.join(link);
    }
    None
}
