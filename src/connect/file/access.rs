//! Which files a job may touch.
//!
//! Invariant: under a folder, every file is opened through a handle on that folder, so neither
//! `..` nor a link, however late it is made, leads outside.

use std::fs::File;
use std::io;
use std::path::{Component, Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::{Dir, OpenOptions};

/// The files that jobs may read and write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FileAccess {
    /// No file.
    None,
    /// Those below this folder, from which relative paths start.
    Under(PathBuf),
    /// Whatever the user who runs the program may.
    Anywhere,
}

impl FileAccess {
    /// The full name of the file at `path`, or why a job may not use it. It need not exist.
    pub fn resolve(&self, path: &Path) -> Result<PathBuf, String> {
        let resolve = || {
            let Some((root, folder, inside)) = self.enter(path)? else {
                return std::path::absolute(path);
            };
            match folder.metadata(&inside) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
                _ => Ok(root.join(inside)),
            }
        };
        resolve().map_err(|error| format!("{}: {error}", path.display()))
    }

    /// Opens a file to read.
    pub fn open_read(&self, path: &Path) -> io::Result<File> {
        match self.enter(path)? {
            Some((_, folder, inside)) => {
                open_regular(&folder, &inside, OpenOptions::new().read(true))
            }
            None => File::open(path),
        }
    }

    /// Opens a file to read and to add to, making it and its folders if they are missing.
    pub fn open_append(&self, path: &Path) -> io::Result<File> {
        let Some((_, folder, inside)) = self.enter(path)? else {
            path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
            return File::options().read(true).append(true).create(true).open(path);
        };
        inside.parent().map_or(Ok(()), |parent| folder.create_dir_all(parent))?;
        open_regular(&folder, &inside, OpenOptions::new().read(true).append(true).create(true))
    }

    /// A handle on a folder.
    pub fn open_folder(&self, path: &Path) -> io::Result<Dir> {
        let path = path.join(".");
        match self.enter(&path)? {
            Some((_, folder, inside)) => folder.open_dir(inside.join(".")),
            None => Dir::open_ambient_dir(path, ambient_authority()),
        }
    }

    /// A handle on a folder, which is made if it is missing.
    pub fn make_folder(&self, path: &Path) -> io::Result<Dir> {
        match self.enter(path)? {
            Some((_, folder, inside)) => folder.create_dir_all(inside)?,
            None => std::fs::create_dir_all(path)?,
        }
        self.open_folder(path)
    }

    /// The folder's name, a handle on it, and `path` as seen from it; `None` if there is no limit.
    fn enter(&self, path: &Path) -> io::Result<Option<(PathBuf, Dir, PathBuf)>> {
        let refuse = |cause| Err(io::Error::new(io::ErrorKind::PermissionDenied, cause));
        let given = match self {
            FileAccess::Anywhere => return Ok(None),
            FileAccess::None => {
                return refuse("jobs may use files only if the server has `--files DIR`");
            }
            FileAccess::Under(root) => std::path::absolute(root)?,
        };
        let root = given.canonicalize()?;
        let inside = path.strip_prefix(&root).or(path.strip_prefix(&given)).unwrap_or(path);
        if !inside.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        {
            return refuse(
                "a job's files must lie inside the server's `--files` folder, with no `..`",
            );
        }
        let folder = Dir::open_ambient_dir(&root, ambient_authority())?;
        Ok(Some((root, folder, inside.into())))
    }
}

/// Opening a named pipe could wait for ever.
fn open_regular(folder: &Dir, path: &Path, options: &OpenOptions) -> io::Result<File> {
    if folder.metadata(path).is_ok_and(|found| !found.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok(folder.open_with(path, options)?.into_std())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn no_path_or_later_link_leads_outside() {
        let outside = tempfile::tempdir().unwrap();
        let root = outside.path().join("files");
        fs::create_dir(&root).unwrap();
        let access = FileAccess::Under(root.clone());
        for refused in [Path::new("../x"), Path::new("new/../../x"), &outside.path().join("x")] {
            assert!(access.resolve(refused).unwrap_err().contains("--files"));
        }
        let allowed = access.resolve(Path::new("later/x")).unwrap();
        symlink(outside.path(), root.join("later")).unwrap();
        assert!(access.resolve(&allowed).is_err() && access.open_append(&allowed).is_err());
        assert!(!outside.path().join("x").exists());

        access.open_append(Path::new("new/y")).unwrap();
        access.open_append(Path::new("z")).unwrap();
        access.open_read(&root.join("new/y")).unwrap();
        assert!(FileAccess::None.open_read(&root.join("new/y")).is_err());
    }
}
