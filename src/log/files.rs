//! Small files that are replaced whole, and the folders that hold them.
//!
//! Invariant: after a crash a file is as it was or as it was written, never in between.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{At, LogError};
use crate::data::Name;

/// The most characters in the name of a hub, a consumer group or a job.
pub const MAX_NAME: usize = 128;

const JSON_VERSION: u32 = 1;
const DRAFT_PREFIX: &str = ".draft-";

/// Checks a name that will be that of a file, and gives it in lower case.
pub fn check_name(name: &str) -> Result<Name, String> {
    let allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
    if !(1..=MAX_NAME).contains(&name.chars().count()) {
        Err(format!("a name must have 1 to {MAX_NAME} characters"))
    } else if name.starts_with('.') || !name.chars().all(allowed) {
        Err(format!(
            "{name:?} is not a valid name: use letters, digits, `-`, `_` and `.`, \
             and do not start with `.`"
        ))
    } else {
        Ok(name.to_ascii_lowercase().into())
    }
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."))
}

/// Makes durable which files `folder` holds.
pub fn sync_folder(folder: &Path) -> Result<(), LogError> {
    File::open(folder).and_then(|folder| folder.sync_all()).at(folder)
}

/// Makes `folder` and those above it, durably, unless they are there.
pub fn create_folder(folder: &Path) -> Result<(), LogError> {
    if folder.is_dir() {
        return Ok(());
    }
    if parent(folder) != folder {
        create_folder(parent(folder))?;
    }
    fs::create_dir_all(folder).at(folder)?;
    sync_folder(parent(folder))
}

/// What `folder` holds, in order of name.
pub fn list_folder(folder: &Path) -> Result<Vec<PathBuf>, LogError> {
    let entries = fs::read_dir(folder).at(folder)?.map(|entry| Ok(entry.at(folder)?.path()));
    let mut paths = entries.collect::<Result<Vec<_>, LogError>>()?;
    paths.sort();
    Ok(paths)
}

/// Removes what a crash in [`write_atomically`] left in `folder`. Nothing may be writing there.
pub fn remove_drafts(folder: &Path) -> Result<(), LogError> {
    let is_draft = |path: &&PathBuf| {
        path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(DRAFT_PREFIX))
    };
    list_folder(folder)?.iter().filter(is_draft).try_for_each(|path| fs::remove_file(path).at(path))
}

/// Durably replaces the file at `path` with one that only its owner can read.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<(), LogError> {
    let folder = parent(path);
    let mut draft = tempfile::Builder::new().prefix(DRAFT_PREFIX).tempfile_in(folder).at(path)?;
    draft.as_file_mut().write_all(bytes).at(path)?;
    draft.as_file().sync_data().at(path)?;
    draft.persist(path).at(path)?;
    sync_folder(folder)
}

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    version: u32,
    crc32: u32,
    #[serde(borrow)]
    value: &'a RawValue,
}

/// Durably replaces the file at `path` with `value`, a format version and a checksum.
pub fn write_json<T: Serialize + ?Sized>(path: &Path, value: &T) -> Result<(), LogError> {
    let value = &*serde_json::value::to_raw_value(value).at(path)?;
    let crc32 = crc32fast::hash(value.get().as_bytes());
    let text = serde_json::to_string(&Envelope { version: JSON_VERSION, crc32, value }).at(path)?;
    write_atomically(path, (text + "\n").as_bytes())
}

/// Reads what [`write_json`] wrote, or `None` if there is no such file.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, LogError> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        bytes => bytes.at(path)?,
    };
    let damaged = |error: serde_json::Error| LogError::damaged(path, error.column() as u64, error);
    let Versioned { version } = serde_json::from_slice(&bytes).map_err(damaged)?;
    if version > JSON_VERSION {
        return Err(LogError::Newer { path: path.into(), version });
    }
    let Envelope { crc32, value, .. } = serde_json::from_slice(&bytes).map_err(damaged)?;
    if crc32 != crc32fast::hash(value.get().as_bytes()) {
        return Err(LogError::damaged(path, 0, "its checksum does not match"));
    }
    serde_json::from_str(value.get()).map(Some).map_err(damaged)
}
