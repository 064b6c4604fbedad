//! A folder on this machine as a store. Every file is reached through [`FileAccess`].

use std::fs::File;
use std::io::{self, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::{Entry, Store, changed};
use crate::connect::FileAccess;
use crate::data::Timestamp;

pub struct Folder {
    /// Where relative names start.
    pub base: PathBuf,
    pub files: FileAccess,
}

impl Folder {
    fn open(&self, name: &str) -> io::Result<(File, Entry)> {
        let file = self.files.open_read(&self.base.join(name))?;
        let found = file.metadata()?;
        let version = format!("{}.{}-{}", found.mtime(), found.mtime_nsec(), found.len());
        let (bytes, modified) = (found.len(), found.modified()?.into());
        Ok((file, Entry { name: name.into(), bytes, modified, version }))
    }

    /// Writes under a hidden name, which a second attempt takes over, and then renames.
    fn put(&self, name: &str, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
        let path = self.base.join(name);
        let folder = self.files.make_folder(path.parent().unwrap_or(Path::new("")))?;
        let own = path.file_name().unwrap_or_default();
        let hidden = format!(".{}", own.display());
        let mut file = folder.create(&hidden)?.into_std();
        fill(&mut file).and_then(|()| file.sync_all())?;
        folder.rename(&hidden, &folder, own)?;
        folder.open(".")?.sync_all()
    }
}

impl Store for Folder {
    fn list(&self, top: &str) -> io::Result<Vec<Entry>> {
        let (mut entries, mut folders) = (Vec::new(), vec![top.to_owned()]);
        while let Some(parent) = folders.pop() {
            let folder = match self.files.open_folder(&self.base.join(&parent)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound && parent != top => continue,
                opened => opened?,
            };
            for item in folder.entries()? {
                let item = item?;
                let own = item.file_name().display().to_string();
                let (name, kind) = (format!("{parent}{own}"), item.file_type()?);
                if own.starts_with('.') {
                    continue;
                } else if kind.is_dir() {
                    folders.push(name + "/");
                } else if kind.is_file() || kind.is_symlink() {
                    // One that cannot be opened is listed too, so that reading it says why.
                    let unopened = |_| Some(Entry::unopened(name.clone()));
                    entries.extend(self.find(&name).unwrap_or_else(unopened));
                }
            }
        }
        Ok(entries)
    }

    fn find(&self, name: &str) -> io::Result<Option<Entry>> {
        if self.files.open_folder(&self.base.join(name)).is_ok() {
            return Ok(None);
        }
        match self.open(name) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            opened => opened.map(|(_, entry)| Some(entry)),
        }
    }

    fn read(&self, entry: &Entry, range: Range<u64>) -> io::Result<Bytes> {
        let (file, now) = self.open(&entry.name)?;
        if now != *entry {
            return Err(changed());
        }
        let mut bytes = vec![0; (range.end - range.start) as usize];
        file.read_exact_at(&mut bytes, range.start).map(|()| bytes.into())
    }

    fn create(&self, name: &str, content: Bytes) -> io::Result<bool> {
        if self.find(name)?.is_some() {
            return Ok(false);
        }
        self.put(name, |file| file.write_all(&content)).map(|()| true)
    }

    fn replace(&self, name: &str, mut content: &File) -> io::Result<()> {
        content.rewind()?;
        self.put(name, |file| io::copy(&mut content, file).map(drop))
    }
}

impl Entry {
    fn unopened(name: String) -> Entry {
        Entry { name, bytes: 1, modified: Timestamp::LAST, version: String::new() }
    }

    /// Whether it stands for a file in a folder that could not be opened.
    pub(super) fn is_unopened(&self) -> bool {
        self.modified == Timestamp::LAST
    }
}
