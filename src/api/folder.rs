//! The data folder.
//!
//! Invariant: nothing is written to a folder until it is locked, and known to be empty or of this
//! format.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::local::create_private_folder;

/// The file that marks a folder as ours.
pub const MARK: &str = "FORMAT";
const MARK_PREFIX: &str = "freshet ";
const VERSION: u32 = 1;

/// A data folder that this process has to itself.
pub struct DataFolder {
    path: PathBuf,
    _locked: File,
}

impl DataFolder {
    /// Claims the folder, and makes it if need be.
    pub fn open(path: &Path) -> Result<DataFolder, String> {
        claim(path).map_err(|cause| format!("{}: {cause}", path.display()))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where files are kept that no later start needs.
    pub fn scratch(&self) -> PathBuf {
        self.path.join("scratch")
    }
}

fn claim(path: &Path) -> io::Result<DataFolder> {
    create_private_folder(path)?;
    let locked = File::open(path)?;
    locked.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => io::Error::other("another server is using this data folder"),
        TryLockError::Error(error) => error,
    })?;
    let is_new = is_unused(path)?;
    if !is_new {
        check_mark(path)?;
    }
    fs::set_permissions(path, Permissions::from_mode(0o700))?;
    let folder = DataFolder { path: path.canonicalize()?, _locked: locked };
    if is_new {
        let mut mark = File::create(path.join(MARK))?;
        mark.write_all(format!("{MARK_PREFIX}{VERSION}\n").as_bytes())?;
        mark.sync_all()?;
        folder.path.ancestors().take(2).try_for_each(|it| File::open(it)?.sync_all())?;
    }
    if folder.scratch().exists() {
        fs::remove_dir_all(folder.scratch())?;
    }
    Ok(folder)
}

/// A disk of its own has `lost+found`, and a first start that was killed may leave an empty mark.
fn is_unused(path: &Path) -> io::Result<bool> {
    for entry in fs::read_dir(path)? {
        let entry = entry?;
        let is_empty_mark = entry.file_name() == MARK && entry.metadata()?.len() == 0;
        if !is_empty_mark && entry.file_name() != "lost+found" {
            return Ok(false);
        }
    }
    Ok(true)
}

fn check_mark(path: &Path) -> io::Result<()> {
    let mark = match fs::read_to_string(path.join(MARK)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        mark => mark?,
    };
    let cause = match mark.strip_prefix(MARK_PREFIX).and_then(|it| it.trim().parse::<u32>().ok()) {
        Some(VERSION) => return Ok(()),
        Some(version) if version > VERSION => format!(
            "this data folder has format {version}, and this Freshet reads format {VERSION}; \
             use a newer Freshet"
        ),
        _ => format!(
            "this folder is not empty, and has no {MARK} file that marks it as Freshet's; \
             give --data a new or empty folder"
        ),
    };
    Err(io::Error::other(cause))
}
