//! The most that clients may ask of one server. Past any of these, a request is refused at once.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::error::ApiError;

/// The bytes of a request's body, both before and after decompression.
pub const BODY_BYTES: usize = 16 << 20;
/// The bytes of all the bodies that are in memory at once.
pub const BODY_BYTES_IN_ALL: usize = 256 << 20;
/// The bytes of a request's line and headers.
pub const HEAD_BYTES: usize = 64 << 10;
/// Open connections, if the process may open twice as many files.
pub const CONNECTIONS: usize = 10_000;
/// Requests that are being worked on, other than sends and streams.
pub const CALLS: usize = 128;
/// Open streams of changes.
pub const SUBSCRIBERS: usize = 256;
/// Hubs.
pub const HUBS: usize = 1000;
/// Tokens besides the admin's.
pub const TOKENS: usize = 256;
/// The rows, events or rejects in a page, unless it asks for another number.
pub const USUAL_PAGE: usize = 1000;
/// The most that it can ask for.
pub const LARGEST_PAGE: usize = 100_000;
/// How long a client may take over a request's head, stall in its body, or leave an answer unread.
pub const PATIENCE: Duration = Duration::from_secs(30);
/// How long it may take over a whole body.
pub const BODY_TIME: Duration = Duration::from_secs(300);
/// Calls of `POST /v1/query` at once.
pub const QUERIES: usize = 4;
/// How long one may run.
pub const QUERY_TIME: Duration = Duration::from_secs(10);
/// The rows that it may give.
pub const QUERY_ROWS: usize = 100_000;
/// The bytes that they may take.
pub const QUERY_BYTES: usize = 64 << 20;

/// A limit on how much of something is in use at once. Nothing ever waits for it.
#[derive(Clone)]
pub struct Quota {
    free: Arc<Semaphore>,
    size: usize,
    things: &'static str,
}

/// A part of a quota, which is given back when dropped.
pub type Share = OwnedSemaphorePermit;

impl Quota {
    pub fn new(size: usize, things: &'static str) -> Quota {
        Quota { free: Arc::new(Semaphore::new(size)), size, things }
    }

    pub fn take(&self, amount: usize) -> Result<Share, ApiError> {
        let share = self.free.clone().try_acquire_many_owned(amount.try_into().unwrap_or(u32::MAX));
        share.map_err(|_| self.exhausted())
    }

    pub fn exhausted(&self) -> ApiError {
        ApiError::overloaded(format!("the server is at its limit of {} {}", self.size, self.things))
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn used(&self) -> usize {
        self.size - self.free.available_permits()
    }

    /// Waits until every share has been given back.
    pub async fn unused(&self) {
        drop(self.free.acquire_many(self.size as u32).await);
    }
}

/// The quotas of one server.
pub struct Quotas {
    pub connections: Quota,
    pub body_bytes: Quota,
    pub calls: Quota,
    pub subscribers: Quota,
    pub queries: Quota,
    pub backups: Quota,
}

impl Quotas {
    pub fn new() -> Quotas {
        Quotas {
            // The other half is kept for the logs.
            connections: Quota::new(CONNECTIONS.min(most_open_files() / 2), "connections"),
            body_bytes: Quota::new(BODY_BYTES_IN_ALL, "bytes of request bodies"),
            calls: Quota::new(CALLS, "requests at once"),
            subscribers: Quota::new(SUBSCRIBERS, "streams of changes"),
            queries: Quota::new(QUERIES, "queries at once"),
            backups: Quota::new(1, "backup at a time"),
        }
    }
}

/// Raises this process's limit on open files as far as it may go, and gives it.
fn most_open_files() -> usize {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let maximum = getrlimit(Resource::Nofile).maximum;
    // Where that is refused, the old limit stands.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    getrlimit(Resource::Nofile).current.and_then(|it| it.try_into().ok()).unwrap_or(usize::MAX)
}
