//! The files that a path, a folder or a glob stands for.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};
use walkdir::WalkDir;

use crate::connect::{Error, Location};

/// A file or folder, and the patterns that the names below it must match in turn.
pub struct Listing {
    pub root: PathBuf,
    patterns: Vec<Pattern>,
}

impl Listing {
    /// A path that exists means itself, whatever characters are in it.
    pub fn of(location: &Location) -> Result<Listing, Error> {
        let (mut root, mut patterns) = (location.base.clone(), Vec::new());
        let pattern =
            location.pattern().map_err(|cause| Error::new(location.path().display(), cause))?;
        let is_plain = pattern.is_fixed() || location.path().exists();
        for name in &if is_plain { location.path.clone() } else { pattern.glob().into() } {
            let wild = name.to_string_lossy().contains(['*', '?', '[']);
            if patterns.is_empty() && (!wild || root.join(name).exists()) {
                root.push(name);
            } else {
                let pattern = Pattern::new(&name.to_string_lossy());
                patterns.push(pattern.map_err(|e| Error::new(location.path().display(), e.msg))?);
            }
        }
        Ok(Listing { root, patterns })
    }

    /// The files, sorted by name. There is at least one.
    pub fn files(&self) -> Result<Vec<PathBuf>, Error> {
        let cause =
            if self.patterns.is_empty() { "the folder has no files" } else { "no file matches" };
        let files = Some(self.present()?).filter(|files| !files.is_empty());
        files.ok_or_else(|| Error::new(self.whole().display(), cause))
    }

    /// The files, if any, sorted by name.
    pub fn present(&self) -> Result<Vec<PathBuf>, Error> {
        let (whole, root) = (self.whole(), self.folder());
        let found = fs::metadata(root).map_err(|error| Error::io(whole.display(), error))?;
        if !found.is_dir() && self.patterns.is_empty() {
            return Ok(vec![self.root.clone()]);
        }
        let below = |path: &Path| path.strip_prefix(root).unwrap_or(path).to_owned();
        let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
        let mut files = Vec::new();
        for entry in walk.filter_entry(|entry| self.reaches(&below(entry.path()), true)) {
            match entry {
                Ok(entry) if entry.file_type().is_file() && self.covers(&below(entry.path())) => {
                    files.push(self.root.join(below(entry.path())));
                }
                Ok(_) => {}
                Err(error) => {
                    let path = error.path().unwrap_or(root);
                    let matters = self.reaches(&below(path), path.is_dir());
                    // A link back to a folder above it leads to nothing new.
                    if let Some(cause) = error.io_error().filter(|_| matters) {
                        return Err(Error::io(path.display(), cause));
                    }
                }
            }
        }
        Ok(files)
    }

    fn whole(&self) -> PathBuf {
        self.patterns.iter().fold(self.root.clone(), |path, pattern| path.join(pattern.as_str()))
    }

    /// The root, in a form that the system accepts.
    pub fn folder(&self) -> &Path {
        if self.root.as_os_str().is_empty() { Path::new(".") } else { &self.root }
    }

    /// Whether a file at this path below the root would be listed.
    pub fn covers(&self, below: &Path) -> bool {
        self.reaches(below, false)
    }

    fn reaches(&self, below: &Path, or_inside: bool) -> bool {
        matches(&self.patterns, &below.iter().collect::<Vec<_>>(), or_inside)
    }
}

/// The names of a glob, for paths that are not those of this machine.
pub struct Wildcards(Vec<Pattern>);

impl Wildcards {
    pub fn of(glob: &str) -> Result<Wildcards, &'static str> {
        let names = glob.split('/').filter(|name| !name.is_empty());
        names.map(Pattern::new).collect::<Result<_, _>>().map(Wildcards).map_err(|error| error.msg)
    }

    /// Whether a file at `path` would be listed.
    pub fn cover(&self, path: &str) -> bool {
        matches(
            &self.0,
            &path.split('/').filter(|name| !name.is_empty()).map(OsStr::new).collect::<Vec<_>>(),
            false,
        )
    }
}

/// All that is not hidden below a matching folder matches too.
fn matches(patterns: &[Pattern], names: &[&OsStr], or_inside: bool) -> bool {
    let visible = |name: &&OsStr| !name.as_encoded_bytes().starts_with(b".");
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    match (patterns, names) {
        ([], _) => names.iter().all(visible),
        (_, []) => or_inside,
        ([pattern, later @ ..], [name, deeper @ ..]) if pattern.as_str() == "**" => {
            matches(later, names, or_inside)
                || visible(name) && matches(patterns, deeper, or_inside)
        }
        ([pattern, later @ ..], [name, deeper @ ..]) => {
            pattern.matches_with(&name.to_string_lossy(), options)
                && matches(later, deeper, or_inside)
        }
    }
}
