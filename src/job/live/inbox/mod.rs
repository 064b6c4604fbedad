//! Inboxes: what a job has taken from a source outside Freshet.
//!
//! A [`Pump`] copies the source's messages into a hub that only this job reads. Recovery and
//! backfills then need no source, and one that cannot be read twice need not be.
//!
//! Invariant: a message and the source's mark for it are one record, so a crash neither loses nor
//! repeats one. The source hears that a message has been taken only once it is synced.

mod catalog;
mod ledger;
mod pump;

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

pub(super) use self::catalog::{FOLDER, Inboxes};
use self::ledger::Ledger;
pub(super) use self::pump::Pump;
use super::JobError;
use crate::connect::{Access, Shelf, Source, Url};
use crate::data::Timestamp;
use crate::hub::{Hub, Message};

pub(super) struct Inbox {
    /// Its messages need [`Inbox::strip`].
    pub hub: Arc<Hub>,
    /// Held while messages are stored.
    ledger: Mutex<Ledger>,
    standing: Mutex<Standing>,
}

/// How an inbox stands with its source.
#[derive(Clone, Debug)]
pub(super) struct Standing {
    /// For each partition, whether the source may have messages that should be here by now.
    pub behind: Vec<bool>,
    /// The other partitions will get nothing that arrived before this.
    pub settled: Timestamp,
    /// How many messages are known to wait at the source.
    pub backlog: u64,
    /// Whether a pump has yet to hear from the source, or to fail.
    pub is_connecting: bool,
    /// Why nothing can be taken at present.
    pub trouble: Option<String>,
    /// The latest few.
    pub warnings: Vec<String>,
}

/// The source that a stream's URL names.
pub(super) fn source_of(url: &str, access: &Access) -> Result<Box<dyn Source>, JobError> {
    if let Some(shelf) = Shelf::parse(url, access).map_err(JobError::invalid)? {
        return Ok(Box::new(shelf));
    }
    Url::parse(url, access).and_then(|url| url.source()).map_err(JobError::invalid)
}

impl Inbox {
    fn open(hub: Arc<Hub>, ledger: PathBuf) -> Result<Inbox, JobError> {
        let standing = Standing {
            behind: vec![true; hub.settings().partitions as usize],
            settled: Timestamp::DAWN,
            backlog: 0,
            is_connecting: true,
            trouble: None,
            warnings: Vec::new(),
        };
        let ledger = Mutex::new(Ledger::open(hub.clone(), ledger)?);
        Ok(Inbox { hub, ledger, standing: Mutex::new(standing) })
    }

    /// To be asked before the hub's heads: what is stored in between is then seen as unread.
    pub fn standing(&self) -> Standing {
        self.standing.lock().clone()
    }

    /// Leaves one of its messages as the source gave it.
    pub fn strip(message: &mut Message) -> Result<(), JobError> {
        ledger::take_marks(message).map(drop)
    }

    /// Tells the job of a change, which may let its time move.
    fn update(&self, change: impl FnOnce(&mut Standing)) {
        let mut standing = self.standing.lock();
        let before = standing.behind.clone();
        change(&mut standing);
        let is_news = standing.behind != before;
        drop(standing);
        if is_news {
            self.hub.signal().notify();
        }
    }
}
