//! What a live job reads: a hub, an output of another job, or its own copy of an outside source.
//! All are partitioned logs that can be read again, which is what recovery needs.

use std::ops::Range;
use std::sync::Arc;

use super::inbox::Inbox;
use super::{JobError, now};
use crate::connect::Source;
use crate::data::{Name, Timestamp};
use crate::hub::{Hub, Message};
use crate::job::clock::Marks;
use crate::job::journal::{Journal, OutputCommit};
use crate::log::Signal;

#[derive(Clone)]
pub(super) enum Feed {
    /// Its offsets count events.
    Hub(Name, Arc<Hub>),
    /// It has one partition, whose offsets count commits.
    Job { job: Name, output: Name, journal: Arc<Journal> },
    /// Its offsets count events, and are not the source's own.
    Inbox(Arc<dyn Source>, Arc<Inbox>),
}

/// Where a feed's parcels lie.
enum Store<'a> {
    Hub(&'a Hub),
    Journal(&'a Journal, &'a Name),
}

/// One message or commit.
#[derive(serde::Serialize, serde::Deserialize)]
pub(super) enum Parcel {
    Message(Message),
    /// With the time at which it was committed. It never leaves the server.
    #[serde(skip)]
    Changes(Timestamp, OutputCommit),
}

impl Parcel {
    pub fn bytes(&self) -> usize {
        // Handling one costs about as much as decoding this many bytes.
        const OVERHEAD: usize = 256;
        OVERHEAD
            + match self {
                Parcel::Message(message) => message.body.len(),
                Parcel::Changes(_, commit) => commit.changes.lines().len(),
            }
    }

    pub fn events(&self) -> u64 {
        match self {
            Parcel::Message(message) => message.offsets.end - message.offsets.start,
            Parcel::Changes(_, commit) => commit.changes.len() as u64,
        }
    }

    pub fn arrival(&self) -> Timestamp {
        match self {
            Parcel::Message(message) => message.arrival,
            Parcel::Changes(committed, _) => *committed,
        }
    }

    /// How far the job that wrote it had got.
    pub fn marks(&self) -> Option<Marks> {
        let Parcel::Changes(_, commit) = self else { return None };
        Some(Marks { watermark: commit.watermark, horizon: commit.horizon })
    }
}

/// What one read gave.
pub(super) struct Read {
    pub parcels: Vec<Parcel>,
    /// How many offsets at the start of the range were no longer kept.
    pub lost: u64,
    /// Where to go on.
    pub next: u64,
}

impl Feed {
    pub fn url(&self) -> String {
        match self {
            Feed::Hub(name, _) => format!("hub://{name}"),
            Feed::Job { job, output, .. } => format!("job://{job}/{output}"),
            Feed::Inbox(source, _) => source.name(),
        }
    }

    pub fn inbox(&self) -> Option<&Arc<Inbox>> {
        if let Feed::Inbox(_, inbox) = self { Some(inbox) } else { None }
    }

    fn store(&self) -> Store<'_> {
        match self {
            Feed::Hub(_, hub) => Store::Hub(hub),
            Feed::Inbox(_, inbox) => Store::Hub(&inbox.hub),
            Feed::Job { output, journal, .. } => Store::Journal(journal, output),
        }
    }

    /// The offsets that each partition holds, and a time before which nothing more will arrive.
    pub fn heads(&self) -> (Vec<Range<u64>>, Timestamp) {
        let at_source = self.inbox().map(|inbox| inbox.standing().settled);
        match self.store() {
            Store::Hub(hub) => {
                let heads = hub.heads();
                (heads.kept, at_source.unwrap_or(heads.settled))
            }
            Store::Journal(journal, _) => (vec![journal.range()], now()),
        }
    }

    /// About `max_bytes` from the start of `offsets`, which is not empty.
    pub fn read(
        &self,
        partition: usize,
        offsets: Range<u64>,
        max_bytes: usize,
    ) -> Result<Read, JobError> {
        let (parcels, start, next) = match self.store() {
            Store::Hub(hub) => {
                let mut messages = hub.read(partition as u32, offsets.clone(), max_bytes)?;
                if self.inbox().is_some() {
                    messages.iter_mut().try_for_each(Inbox::strip)?;
                }
                messages.retain(|message| message.offsets.start < offsets.end);
                let start = messages.first().map_or(offsets.end, |first| first.offsets.start);
                let next = messages.last().map_or(offsets.end, |last| last.offsets.end);
                (messages.into_iter().map(Parcel::Message).collect(), start, next)
            }
            Store::Journal(journal, output) => {
                let start = offsets.start.max(journal.range().start).min(offsets.end);
                let page = journal.changes(output, start, max_bytes)?;
                let wanted =
                    page.commits.into_iter().filter(|(sequence, ..)| *sequence < offsets.end);
                (
                    wanted.map(|(_, at, commit)| Parcel::Changes(at, commit)).collect(),
                    start,
                    page.next.min(offsets.end),
                )
            }
        };
        Ok(Read { parcels, lost: start.saturating_sub(offsets.start), next })
    }

    /// For each partition, an offset before which nothing arrived at or after `arrival`.
    pub fn offsets_at(&self, arrival: Timestamp) -> Result<Vec<u64>, JobError> {
        let at = |(partition, kept): (u32, Range<u64>)| match self.store() {
            Store::Hub(hub) => Ok(hub.offset_at(partition, arrival)?),
            Store::Journal(..) => Ok(kept.start),
        };
        (0..).zip(self.heads().0).map(at).collect()
    }

    /// Spares everything from `offsets` on from retention.
    pub fn pin(&self, owner: &str, offsets: &[u64]) {
        match self.store() {
            Store::Hub(hub) => hub.pin(owner, offsets),
            Store::Journal(journal, _) => journal.pin(owner, offsets[0]),
        }
    }

    pub fn unpin(&self, owner: &str) {
        match self.store() {
            Store::Hub(hub) => hub.unpin(owner),
            Store::Journal(journal, _) => journal.unpin(owner),
        }
    }

    /// Raised when there is more to read.
    pub fn signal(&self) -> &Signal {
        match self.store() {
            Store::Hub(hub) => hub.signal(),
            Store::Journal(journal, _) => journal.signal(),
        }
    }
}

/// Where in a job's hubs an event is. Packed into the position of its origin, so that ties go by
/// input, partition and offset.
#[derive(Clone, Copy, Debug)]
pub(super) struct Address {
    pub input: usize,
    pub partition: usize,
    pub offset: u64,
}

impl Address {
    pub const MAX_INPUTS: usize = 1 << 7;
    const PARTITION_BITS: u32 = 10;
    const OFFSET_BITS: u32 = 46;

    pub fn position(self) -> u64 {
        ((self.input << Self::PARTITION_BITS | self.partition) as u64) << Self::OFFSET_BITS
            | self.offset
    }

    pub fn of(position: u64) -> Address {
        let (high, offset) =
            ((position >> Self::OFFSET_BITS) as usize, position & !(!0 << Self::OFFSET_BITS));
        Address {
            input: high >> Self::PARTITION_BITS,
            partition: high & !(!0 << Self::PARTITION_BITS),
            offset,
        }
    }
}
