//! AMQP's errors, under the names that Event Hubs clients know.

use serde_amqp::Value;

use super::value::{described, symbol};
use crate::hub::HubError;

const ERROR: u64 = 0x1d;

pub const ARGUMENT: &str = "com.microsoft:argument-error";
pub const FORCED: &str = "amqp:connection:forced";
pub const INTERNAL: &str = "amqp:internal-error";
pub const LIMIT: &str = "amqp:resource-limit-exceeded";
pub const NOT_ALLOWED: &str = "amqp:not-allowed";
pub const NOT_FOUND: &str = "amqp:not-found";
pub const REVOKED: &str = "com.microsoft:publisher-revoked";
pub const STOLEN: &str = "amqp:link:stolen";
pub const UNAUTHORIZED: &str = "amqp:unauthorized-access";

/// Why a delivery, a link or a connection is refused.
#[derive(Debug)]
pub struct Fault {
    /// Its symbol.
    pub condition: &'static str,
    /// Its cause, for a person.
    pub description: String,
}

impl Fault {
    pub(super) fn new(condition: &'static str, description: impl Into<String>) -> Fault {
        Fault { condition, description: description.into() }
    }

    pub(super) fn malformed(description: impl Into<String>) -> Fault {
        Fault::new("amqp:decode-error", description)
    }

    /// The HTTP status that stands for it in the reply to a request.
    pub(super) fn status(&self) -> i32 {
        match self.condition {
            UNAUTHORIZED | REVOKED => 401,
            NOT_FOUND => 404,
            INTERNAL => 500,
            _ => 400,
        }
    }
}

impl From<Fault> for Value {
    fn from(Fault { condition, mut description }: Fault) -> Value {
        // It can quote the client's text, and has to fit in the smallest frame.
        description.truncate(description.floor_char_boundary(300));
        described(ERROR, vec![symbol(condition), description.into(), Value::Null])
    }
}

impl From<HubError> for Fault {
    fn from(error: HubError) -> Fault {
        let condition = match &error {
            HubError::NotFound(_) => NOT_FOUND,
            HubError::NoPartition { .. } => "com.microsoft:argument-out-of-range",
            HubError::Invalid(_) | HubError::Unreadable(_) => ARGUMENT,
            HubError::TooLarge(_) => "amqp:link:message-size-exceeded",
            HubError::Conflict(_) => NOT_ALLOWED,
            HubError::Denied(_) => UNAUTHORIZED,
            HubError::Revoked(_) => REVOKED,
            HubError::Overloaded | HubError::Throttled(_) => "com.microsoft:server-busy",
            HubError::Storage(error) => {
                tracing::error!(%error, "an AMQP client met a storage failure");
                return Fault::new(INTERNAL, "the server cannot use its disk; its log says why");
            }
        };
        Fault::new(condition, error.to_string())
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Fault {
        Fault::new(FORCED, error.to_string())
    }
}
