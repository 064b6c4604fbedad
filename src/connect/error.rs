//! The error of a source or a sink.

use std::fmt::Display;

/// Why an input or an output cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct Error {
    /// The file or the URL.
    pub place: String,
    /// What is wrong with it.
    pub cause: String,
}

impl Error {
    /// Trouble with the file or URL `place`.
    pub fn new(place: impl Display, cause: impl Display) -> Error {
        Error { place: place.to_string(), cause: cause.to_string() }
    }

    /// A failure that the system reported, without its number or the names of temporary files.
    pub fn io(place: impl Display, error: impl Display) -> Error {
        Error::new(place, error.to_string().split(" (os error").next().unwrap_or_default())
    }
}
