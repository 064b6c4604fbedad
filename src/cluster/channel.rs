//! Messages over a link, in postcard's encoding. Both ends know which type comes next.

use std::sync::{Arc, OnceLock, mpsc};
use std::thread::JoinHandle;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::ClusterError;
use super::link::Link;
use crate::dataflow::Connection;

/// A message starts with its length and one of these.
const MESSAGE: u8 = 0;
const FAREWELL: u8 = 1;
const HEAD: usize = size_of::<u64>() + 1;

/// A thread always listens, so a loss is noticed whatever the owner is doing.
pub struct Channel {
    peer: String,
    link: Arc<Link>,
    inbox: Mutex<mpsc::Receiver<Vec<u8>>>,
    end: Arc<OnceLock<ClusterError>>,
    listener: Option<JoinHandle<()>>,
}

impl Channel {
    /// `on_end` is called once the other end is gone.
    pub(super) fn new(
        link: Arc<Link>,
        peer: String,
        on_end: impl FnOnce(&ClusterError) + Send + 'static,
    ) -> Result<Channel, ClusterError> {
        let ((messages, inbox), end) = (mpsc::channel(), Arc::new(OnceLock::new()));
        let (listened, name, ended) = (link.clone(), peer.clone(), end.clone());
        let listen = move || {
            let cause = match listen(&listened, &messages) {
                Ok(reason) => ClusterError::Told(reason),
                Err(error) => ClusterError::Lost { peer: name, cause: error.to_string() },
            };
            listened.cut();
            on_end(ended.get_or_init(|| cause));
        };
        let listener = Some(std::thread::Builder::new().name("channel".into()).spawn(listen)?);
        Ok(Channel { peer, link, inbox: Mutex::new(inbox), end, listener })
    }

    /// What errors call the other end.
    pub fn peer(&self) -> &str {
        &self.peer
    }

    /// If the message cannot be sent, the next [`Self::receive`] says why.
    pub fn send(&self, message: &impl Serialize) {
        match postcard::to_io(message, vec![0; HEAD]) {
            Ok(bytes) => self.send_as(MESSAGE, bytes),
            Err(_) => self.cut(),
        }
    }

    /// Waits for the next message.
    pub fn receive<T: DeserializeOwned>(&self) -> Result<T, ClusterError> {
        let lost =
            |cause: &str| ClusterError::Lost { peer: self.peer.clone(), cause: cause.into() };
        let Ok(bytes) = self.inbox.lock().recv() else {
            return Err(self.check().err().unwrap_or_else(|| lost("its connection closed")));
        };
        postcard::from_bytes(&bytes[HEAD..]).map_err(|_| lost("it sent what was not expected"))
    }

    /// Fails once the other end is gone.
    pub fn check(&self) -> Result<(), ClusterError> {
        self.end.get().cloned().map_or(Ok(()), Err)
    }

    /// Has the other end fail with [`ClusterError::Told`].
    pub fn give_up(&self, reason: &str) {
        self.send_as(FAREWELL, [&[0; HEAD], reason.as_bytes()].concat());
    }

    /// Ends it at once. What is still on its way may be lost.
    pub fn cut(&self) {
        self.link.cut();
    }

    fn send_as(&self, kind: u8, mut bytes: Vec<u8>) {
        let length = bytes.len() as u64;
        bytes[..HEAD - 1].copy_from_slice(&length.to_le_bytes());
        bytes[HEAD - 1] = kind;
        drop(self.link.send(&bytes));
    }
}

impl Drop for Channel {
    /// Waits until the other end has read all and closed, or is lost.
    fn drop(&mut self) {
        self.link.finish();
        self.listener.take().into_iter().for_each(|listener| drop(listener.join()));
    }
}

/// Passes on each message, and gives the reason of a farewell.
fn listen(link: &Link, messages: &mpsc::Sender<Vec<u8>>) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    loop {
        let stated = bytes.first_chunk().map(|length| u64::from_le_bytes(*length) as usize);
        let Some(length) = stated.map(|it| it.max(HEAD)).filter(|it| *it <= bytes.len()) else {
            link.receive(&mut bytes)?;
            continue;
        };
        let rest = bytes.split_off(length);
        let message = std::mem::replace(&mut bytes, rest);
        if message[HEAD - 1] == FAREWELL {
            return Ok(String::from_utf8_lossy(&message[HEAD..]).into_owned());
        }
        drop(messages.send(message));
    }
}
