//! Why something could not be done to a live job.

use crate::cluster::ClusterError;
use crate::dataflow::Failure;
use crate::diagnostic::Diagnostic;
use crate::hub::HubError;
use crate::job::SetupError;
use crate::job::journal::ReadError;
use crate::log::LogError;

/// Sorted by whose fault it is, and so by whether trying again can help.
#[derive(Debug, thiserror::Error)]
pub enum JobError {
    /// There is no such job or output.
    #[error("{0}")]
    NotFound(String),
    /// The query does not compile.
    #[error("{diagnostic}")]
    Query {
        /// What is wrong, and where.
        diagnostic: Box<Diagnostic>,
        /// The text that it points into.
        text: String,
    },
    /// The request is wrong in itself.
    #[error("{message}")]
    Invalid {
        /// What is wrong.
        message: String,
        /// What to do about it.
        hint: Option<String>,
    },
    /// The request does not fit how things stand.
    #[error("{message}")]
    Conflict {
        /// What stands in the way.
        message: String,
        /// What to do about it.
        hint: Option<String>,
    },
    /// The data folder could not be read or written.
    #[error(transparent)]
    Storage(#[from] LogError),
    /// The job must go back to its last commit, and on with the workers that there are now.
    #[error("{cause}")]
    Regroup {
        /// The worker at fault, if that is known.
        blamed: Option<String>,
        /// What happened.
        cause: String,
    },
    /// The job cannot go on.
    #[error("{0}")]
    Failed(String),
}

impl JobError {
    pub(super) fn invalid(message: impl Into<String>) -> JobError {
        JobError::Invalid { message: message.into(), hint: None }
    }

    pub(super) fn conflict(message: impl Into<String>) -> JobError {
        JobError::Conflict { message: message.into(), hint: None }
    }

    pub(super) fn hint(mut self, advice: impl Into<String>) -> JobError {
        if let JobError::Invalid { hint, .. } | JobError::Conflict { hint, .. } = &mut self {
            *hint = Some(advice.into());
        }
        self
    }
}

impl From<ClusterError> for JobError {
    fn from(error: ClusterError) -> JobError {
        JobError::Regroup { blamed: error.peer().map(String::from), cause: error.to_string() }
    }
}

impl From<SetupError> for JobError {
    fn from(error: SetupError) -> JobError {
        match error {
            SetupError::Job(message) => JobError::invalid(message),
            SetupError::Query { diagnostic, script } => {
                JobError::Query { diagnostic, text: script.text }
            }
        }
    }
}

macro_rules! fails_the_job {
    ($($cause:ty),*) => {$(
        impl From<$cause> for JobError {
            fn from(cause: $cause) -> JobError {
                JobError::Failed(cause.to_string())
            }
        }
    )*};
}

fails_the_job!(Failure, HubError, ReadError);
