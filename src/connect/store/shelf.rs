//! A location as a set of files in a store: finding them, and fetching them.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use super::folder::Folder;
use super::{Entry, PathPattern, Store, side_by_side};
use crate::connect::file::{Fetched, Wildcards, spool};
use crate::connect::{Access, Error, FileAccess, Location, Url};

/// How much of a file one request fetches.
const STRETCH: u64 = 8 << 20;

/// The files that a location stands for. Making one touches neither disk nor network.
#[derive(Clone)]
pub struct Shelf {
    pub(super) location: Location,
    pub(super) pattern: PathPattern,
    files: FileAccess,
}

/// A shelf, and a connection to its store.
pub struct OpenShelf {
    pub(super) shelf: Shelf,
    pub(super) store: Box<dyn Store>,
}

impl Shelf {
    /// The shelf that `text` names, unless that is `-` or the URL of some other service.
    pub fn parse(text: &str, access: &Access) -> Result<Option<Shelf>, String> {
        if Url::is_url(text) {
            let url = Url::parse(text, access)?;
            return url.is_store().then(|| Shelf::of_url(&url)).transpose();
        }
        let location: Location = text.parse().map_err(|error: Error| error.to_string())?;
        location.is_file().then(|| Shelf::new(&location, &access.files)).transpose()
    }

    /// The shelf of a location that is a path or a store.
    pub fn new(location: &Location, files: &FileAccess) -> Result<Shelf, String> {
        if location.url().is_none() {
            files.resolve(&location.path())?;
        }
        Ok(Shelf { pattern: location.pattern()?, location: location.clone(), files: files.clone() })
    }

    /// The shelf at the URL of a bucket or a container.
    pub fn of_url(url: &Url) -> Result<Shelf, String> {
        url.connector()?;
        #[cfg(feature = "object-store")]
        super::cloud::check(url)?;
        Shelf::new(&Location::of_store(url)?, &FileAccess::None)
    }

    /// Where it is.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// Refuses an output whose files this input would read.
    pub fn keep_out(&self, output: &Shelf) -> Result<(), Error> {
        let full = |shelf: &Shelf, path: &str| match shelf.location.url() {
            Some(url) => Ok(format!("{}/{}/{path}", url.scheme(), url.authority())),
            None => shelf
                .files
                .resolve(&shelf.location.base.join(path))
                .map(|it| it.display().to_string()),
        };
        let account = |shelf: &Shelf| {
            let url = shelf.location.url()?;
            Some(["endpoint", "account"].map(|option| url.option(option)))
        };
        let read = full(self, &self.pattern.glob()).ok().and_then(|glob| Wildcards::of(&glob).ok());
        match read.zip(full(output, &output.sample()).ok()) {
            Some((read, written)) if account(self) == account(output) && read.cover(&written) => {
                let cause = format!("this output would become part of the input {}", self.name());
                Err(output.error(format!("{cause}; write it somewhere else")))
            }
            _ => Ok(()),
        }
    }

    /// Reads its secrets, and makes a client.
    pub fn open(&self) -> Result<OpenShelf, Error> {
        let store: Box<dyn Store> = match self.location.url() {
            #[cfg(feature = "object-store")]
            Some(url) => Box::new(super::cloud::connect(url).map_err(|cause| self.error(cause))?),
            _ => Box::new(Folder { base: self.location.base.clone(), files: self.files.clone() }),
        };
        Ok(OpenShelf { shelf: self.clone(), store })
    }

    /// Its path or URL, without options.
    pub fn name(&self) -> String {
        self.location.name_of(&self.location.path.to_string_lossy())
    }

    pub(super) fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::io(self.name(), cause)
    }
}

impl OpenShelf {
    /// The files that hold anything, in order of the times that their paths name, and then of name.
    pub(super) fn list(&self) -> Result<Vec<Entry>, Error> {
        let (shelf, glob) = (&self.shelf, self.shelf.pattern.glob());
        let wild = glob.find(['*', '?', '[']);
        let mut entries = Vec::new();
        if wild.is_none() && !glob.is_empty() && !glob.ends_with('/') {
            entries.extend(self.store.find(&glob).map_err(|error| shelf.error(error))?);
        }
        if entries.iter().all(|entry| entry.bytes == 0) && !self.is_local_file(&entries) {
            let (folder, rest) = match wild {
                Some(at) => glob.split_at(glob[..at].rfind('/').map_or(0, |slash| slash + 1)),
                None => (&glob[..], ""),
            };
            let slash = if folder.is_empty() || folder.ends_with('/') { "" } else { "/" };
            let (folder, wildcards) = (format!("{folder}{slash}"), Wildcards::of(rest));
            let wildcards = wildcards.map_err(|cause| shelf.error(cause))?;
            entries = self.store.list(&folder).map_err(|error| shelf.error(error))?;
            entries
                .retain(|it| it.name.strip_prefix(&folder).is_some_and(|it| wildcards.cover(it)));
        }
        entries.retain(|entry| entry.bytes > 0);
        entries
            .sort_by_cached_key(|entry| (shelf.pattern.time_of(&entry.name), entry.name.clone()));
        Ok(entries)
    }

    /// In a bucket, an empty object can stand for a folder of the same name.
    fn is_local_file(&self, found: &[Entry]) -> bool {
        self.shelf.location.url().is_none() && !found.is_empty()
    }

    /// Copies files into one that has no name.
    pub(super) fn fetch(&self, entries: &[Entry]) -> io::Result<Vec<Fetched>> {
        let (copy, mut end): (Arc<File>, _) = (spool()?.into(), 0);
        let (mut fetched, mut stretches) = (Vec::new(), Vec::new());
        for entry in entries {
            let starts = (0..entry.bytes).step_by(STRETCH as usize);
            stretches.extend(starts.map(|start| (entry, start, end + start)));
            fetched.push(Fetched {
                name: self.shelf.location.name_of(&entry.name).into(),
                modified: entry.modified,
                copy: copy.clone(),
                bytes: end..end + entry.bytes,
            });
            end += entry.bytes;
        }
        side_by_side(&stretches, |&(entry, start, offset)| {
            let bytes = self.store.read(entry, start..entry.bytes.min(start + STRETCH));
            let named =
                |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", entry.name));
            copy.write_all_at(&bytes.map_err(named)?, offset)
        })?;
        Ok(fetched)
    }

    /// Makes `content` the one file that it names.
    pub fn replace(&self, content: &File) -> io::Result<()> {
        self.store.replace(&self.shelf.location.path.to_string_lossy(), content)
    }
}

/// Copies of all the files at a URL, of which there is at least one.
pub fn fetch_all(url: &Url) -> Result<Vec<Fetched>, Error> {
    let open = Shelf::of_url(url).map_err(|cause| Error::new(url, cause))?.open()?;
    match &open.list()?[..] {
        [] => Err(open.shelf.error("no file matches")),
        entries => open.fetch(entries).map_err(|error| open.shelf.error(error)),
    }
}
