//! What can go wrong with a stored file.

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Why a stored file cannot be read or written.
#[derive(Clone, Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say what the fields are")]
pub enum LogError {
    /// The system refused.
    #[error("{}: {error}", path.display())]
    Io { path: PathBuf, error: Arc<io::Error> },
    /// The file does not hold what was written to it.
    #[error("{} is damaged at byte {byte}: {cause}; restore it from a backup", path.display())]
    Damaged { path: PathBuf, byte: u64, cause: String },
    /// The file is of a format that this program does not know.
    #[error("{} has format version {version}, which needs a newer Freshet", path.display())]
    Newer { path: PathBuf, version: u32 },
}

impl LogError {
    /// A failure that the system reported.
    pub fn io(path: &Path, error: impl Into<io::Error>) -> LogError {
        LogError::Io { path: path.into(), error: Arc::new(error.into()) }
    }

    /// Damage to the file at `path`.
    pub fn damaged(path: &Path, byte: u64, cause: impl Display) -> LogError {
        LogError::Damaged { path: path.into(), byte, cause: cause.to_string() }
    }

    /// Whether the same write may succeed once there is room.
    pub fn is_disk_full(&self) -> bool {
        use ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        matches!(self.kind(), Some(StorageFull | QuotaExceeded | FileTooLarge))
    }

    /// Whether the file is not there.
    pub fn is_not_found(&self) -> bool {
        self.kind() == Some(ErrorKind::NotFound)
    }

    fn kind(&self) -> Option<ErrorKind> {
        match self {
            LogError::Io { error, .. } => Some(error.kind()),
            _ => None,
        }
    }
}

/// Names the file in the result of a system call.
pub trait At<T> {
    /// The same result, with an error that names `path`.
    fn at(self, path: &Path) -> Result<T, LogError>;
}

impl<T, E: Into<io::Error>> At<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T, LogError> {
        self.map_err(|error| LogError::io(path, error))
    }
}
