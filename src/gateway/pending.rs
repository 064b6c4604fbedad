//! The sends of one client that are on their way to the disk.

use std::collections::VecDeque;
use std::sync::Arc;

use tokio::sync::oneshot;

use crate::hub::{Hub, HubError, Send};

/// With this much under way, nothing more is read from the client.
const MAX_SENDS: usize = 1024;
const MAX_BYTES: usize = 8 << 20;

type Outcome = Result<(), HubError>;

/// Sends in order, each with a tag that says how to acknowledge it.
pub struct Pending<T> {
    sends: VecDeque<(T, usize, oneshot::Receiver<Outcome>)>,
    bytes: usize,
}

impl<T> Default for Pending<T> {
    fn default() -> Pending<T> {
        Pending { sends: VecDeque::new(), bytes: 0 }
    }
}

impl<T> Pending<T> {
    /// Hands a send to its hub.
    pub fn submit(&mut self, tag: T, hub: &Arc<Hub>, send: Send) {
        let ((done, outcome), bytes) = (oneshot::channel(), send.weight());
        self.bytes += bytes;
        self.sends.push_back((tag, bytes, outcome));
        hub.submit(send, move |sent| drop(done.send(sent.map(drop))));
    }

    /// Whether the client has to wait.
    pub fn is_full(&self) -> bool {
        self.sends.len() >= MAX_SENDS || self.bytes >= MAX_BYTES
    }

    /// What became of the oldest send. `None` if there is none. It is safe to cancel.
    pub async fn next(&mut self) -> Option<(T, Outcome)> {
        // Only a writer that has panicked gives no answer, and its successor may do better.
        let outcome = (&mut self.sends.front_mut()?.2).await.unwrap_or(Err(HubError::Overloaded));
        let (tag, bytes, _) = self.sends.pop_front()?;
        self.bytes -= bytes;
        Some((tag, outcome))
    }
}
