//! Why processes could not work together.

/// Each names the other process.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ClusterError {
    /// It could not be reached, or did not connect. That may change.
    #[error("{peer} {cause}")]
    Missing {
        /// Which process.
        peer: String,
        /// What happened, as the rest of a sentence about it.
        cause: String,
    },
    /// It has another secret, build or plan. That will not change.
    #[error("{peer} {cause}")]
    Unfit {
        /// Which process.
        peer: String,
        /// What differs, as the rest of a sentence about it.
        cause: String,
    },
    /// Its connection failed.
    #[error("lost {peer}: {cause}")]
    Lost {
        /// Which process.
        peer: String,
        /// How.
        cause: String,
    },
    /// It gave up, for this reason, which names the process at fault.
    #[error("{0}")]
    Told(String),
    /// This process cannot do its part.
    #[error("{0}")]
    Own(String),
    /// The wait for the others was called off.
    #[error("the wait for the other processes was called off")]
    CalledOff,
}

impl ClusterError {
    /// The process at fault, if it is known to be another.
    pub fn peer(&self) -> Option<&str> {
        let (Self::Missing { peer, .. } | Self::Unfit { peer, .. } | Self::Lost { peer, .. }) =
            self
        else {
            return None;
        };
        Some(peer)
    }
}

impl From<std::io::Error> for ClusterError {
    fn from(error: std::io::Error) -> ClusterError {
        ClusterError::Own(error.to_string())
    }
}
