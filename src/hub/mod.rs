//! Hubs: the durable, partitioned record of the events that were sent to the server.
//!
//! A send becomes one message in one partition, stored as it came. Offsets count events, good and
//! bad alike.
//!
//! Invariant: a send is acknowledged only after it is synced, and its offsets and arrival time
//! never change afterwards. Jobs rely on this to replay exactly.

pub mod access;
mod catalog;
mod clock;
mod copy;
mod error;
mod groups;
mod items;
mod keys;
mod message;
mod partition;
mod parts;
mod retention;
mod routing;
mod send;
mod settings;
pub mod system;
mod throughput;
mod writer;

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;

use parking_lot::Mutex;

use crate::data::{Name, Timestamp};
use crate::log::{Signal, check_name};
use access::Access;
pub use catalog::Hubs;
use clock::Clock;
pub use copy::Copied;
pub use error::HubError;
use groups::Groups;
pub use groups::{DEFAULT_GROUP, MAX_GROUPS, group_name};
pub use items::Item;
pub use keys::REMEMBERED_KEYS;
use keys::{Checkpointed, Keys};
pub use message::Message;
use partition::Partition;
pub use parts::Part;
pub use send::{MAX_BODY, MAX_EVENTS, MAX_KEY, Send, Sent};
pub use settings::{HubSettings, MAX_PARTITIONS};
use throughput::Meter;
use writer::Queue;

/// One hub, which any number of threads may send to and read.
pub struct Hub {
    name: Name,
    id: u64,
    created: Timestamp,
    folder: PathBuf,
    settings: Mutex<HubSettings>,
    partitions: Vec<Partition>,
    queue: Queue,
    clock: Mutex<Clock>,
    /// Held while a round of sends is stored, so its holder sees keys and partitions agree.
    keys: Mutex<Keys>,
    /// Held by whatever removes or copies files.
    checkpointed: Mutex<Checkpointed>,
    groups: Mutex<Groups>,
    pins: Mutex<HashMap<String, Vec<u64>>>,
    signal: Signal,
    access: Access,
    ingress: Meter,
    egress: Meter,
}

/// How far a hub reaches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Heads {
    /// The offsets of the events that can be read, for each partition.
    pub kept: Vec<Range<u64>>,
    /// No message beyond `kept` has, or will get, an earlier arrival time. It never falls, and is
    /// about now unless a send is being stored.
    pub settled: Timestamp,
}

impl Hub {
    /// Its name, in lower case.
    pub fn name(&self) -> &Name {
        &self.name
    }

    /// Tells it from any other hub that has had the same name.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// When it was made.
    pub fn created(&self) -> Timestamp {
        self.created
    }

    /// Its policies, publishers and devices.
    pub fn access(&self) -> &Access {
        &self.access
    }

    /// Its present settings.
    pub fn settings(&self) -> HubSettings {
        *self.settings.lock()
    }

    /// The size of its messages on disk.
    pub fn bytes(&self) -> u64 {
        self.partitions.iter().map(|partition| partition.log.bytes()).sum()
    }

    /// Notified whenever messages have been added, and when the hub is deleted.
    pub fn signal(&self) -> &Signal {
        &self.signal
    }

    /// How far it reaches now.
    pub fn heads(&self) -> Heads {
        // In this order: what is stored in between arrives at or after `settled`.
        let settled = self.clock.lock().settled();
        Heads { kept: self.partitions.iter().map(Partition::kept).collect(), settled }
    }

    /// Keeps a promise that [`Heads::settled`] made before a restart, even if the system's clock
    /// has been set back since: no further message arrives before `settled`.
    pub fn resume_from(&self, settled: Timestamp) {
        self.clock.lock().raise(settled);
    }

    /// The whole messages that overlap `offsets`, until they amount to `max_bytes`. If the first
    /// offset has expired they start at the oldest kept. Empty only if there is nothing to read.
    pub fn read(
        &self,
        partition: u32,
        offsets: Range<u64>,
        max_bytes: usize,
    ) -> Result<Vec<Message>, HubError> {
        self.unless_deleted(self.partition(partition)?.read(offsets, max_bytes))
    }

    /// The offset of the first event kept that arrived at or after `arrival`, or else of the next.
    pub fn offset_at(&self, partition: u32, arrival: Timestamp) -> Result<u64, HubError> {
        self.unless_deleted(self.partition(partition)?.offset_at(arrival))
    }

    /// Has retention spare each partition from its offset on, until [`Hub::unpin`] or a restart.
    /// Only a hub that cannot otherwise keep to its size overrides a pin.
    pub fn pin(&self, owner: &str, offsets: &[u64]) {
        self.pins.lock().insert(owner.into(), offsets.into());
    }

    /// Ends the pin of `owner`.
    pub fn unpin(&self, owner: &str) {
        self.pins.lock().remove(owner);
    }

    fn partition(&self, partition: u32) -> Result<&Partition, HubError> {
        self.partitions.get(partition as usize).ok_or_else(|| {
            let (hub, last) = (self.name.clone(), self.partitions.len() as u32 - 1);
            HubError::NoPartition { hub, last, asked: partition.to_string() }
        })
    }

    /// Fails once it has been deleted.
    pub fn check_not_deleted(&self) -> Result<(), HubError> {
        if self.queue.is_closed() { Err(HubError::NotFound(self.name.clone())) } else { Ok(()) }
    }

    /// The files of a deleted hub are gone or another's, so what came of using them means nothing.
    fn unless_deleted<T>(&self, result: Result<T, impl Into<HubError>>) -> Result<T, HubError> {
        self.check_not_deleted().and(result.map_err(Into::into))
    }
}

fn valid_name(name: &str) -> Result<Name, HubError> {
    check_name(name).map_err(HubError::Invalid)
}

#[cfg(test)]
mod tests;
