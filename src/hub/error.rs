//! Why a hub refuses.

use crate::data::Name;
use crate::log::LogError;

/// Why a hub did not do what was asked. Nothing was stored.
#[derive(Clone, Debug, thiserror::Error)]
pub enum HubError {
    /// There is no hub of this name.
    #[error("there is no hub `{0}`")]
    NotFound(Name),
    /// A name, a setting, a partition or an offset is not valid.
    #[error("{0}")]
    Invalid(String),
    /// The body of a send has no event that can be read.
    #[error("{0}")]
    Unreadable(String),
    /// A send is beyond a limit of size.
    #[error("{0}")]
    TooLarge(String),
    /// The hub exists with settings that cannot change.
    #[error("{0}")]
    Conflict(String),
    /// Too many sends are waiting for the disk. The same send may succeed later.
    #[error("too many sends are waiting to be stored")]
    Overloaded,
    /// A file cannot be read or written.
    #[error(transparent)]
    Storage(#[from] LogError),
}
