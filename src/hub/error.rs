//! Why a hub refuses.

use std::time::Duration;

use crate::data::Name;
use crate::log::LogError;

/// Why a hub did not do what was asked. Nothing was stored.
#[derive(Clone, Debug, thiserror::Error)]
pub enum HubError {
    /// There is no hub of this name.
    #[error("there is no hub `{0}`")]
    NotFound(Name),
    /// The hub has no such partition.
    #[error("hub `{hub}` has partitions 0 to {last}, not {asked}")]
    NoPartition {
        /// The hub.
        hub: Name,
        /// Its last partition.
        last: u32,
        /// The one that was asked for.
        asked: String,
    },
    /// A signature is not valid, or does not allow this.
    #[error("{0}")]
    Denied(String),
    /// This publisher has been revoked.
    #[error("the publisher `{0}` is revoked")]
    Revoked(String),
    /// The hub's quota is used up for this long.
    #[error("the hub's throughput units are used up; try again in {:.1} s", .0.as_secs_f32())]
    Throttled(Duration),
    /// A name, a setting or an offset is not valid.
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
