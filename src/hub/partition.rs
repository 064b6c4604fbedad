//! One partition: a log of messages, found by offset or by arrival time.

use std::collections::VecDeque;
use std::ops::Range;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Message;
use crate::data::Timestamp;
use crate::log::{Log, LogError};

/// How many of the newest messages are found with no search.
const RECENT: usize = 1024;
/// How many readers can go on from where they stopped with no search.
const BOOKMARKS: usize = 128;

/// Where a message is, or will be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// The number of its record in the log.
    pub sequence: u64,
    /// The offset of its first event.
    pub offset: u64,
    /// How many earlier events followed another in their part.
    #[serde(default)]
    pub followers: u64,
}

pub struct Partition {
    pub log: Log,
    extent: Mutex<Extent>,
}

#[derive(Default)]
struct Extent {
    oldest: u64,
    end: Place,
    recent: VecDeque<Place>,
    /// Offsets, and the record of the message that has the first, or will.
    bookmarks: VecDeque<(Range<u64>, u64)>,
}

impl Extent {
    fn find(&self, offset: u64) -> Option<u64> {
        let after = self.recent.partition_point(|place| place.offset <= offset);
        after.checked_sub(1).map(|at| self.recent[at].sequence).or_else(|| {
            let mut bookmarks = self.bookmarks.iter();
            bookmarks.find(|(offsets, _)| offsets.contains(&offset)).map(|(_, sequence)| *sequence)
        })
    }

    /// Notes that a read ended with this message, and so will go on inside it or after it.
    fn bookmark(&mut self, offsets: &Range<u64>, sequence: u64) {
        self.bookmarks.truncate(2 * (BOOKMARKS - 1));
        self.bookmarks.push_front((offsets.clone(), sequence));
        self.bookmarks.push_front((offsets.end..offsets.end + 1, sequence + 1));
    }
}

impl Partition {
    /// Takes up `log`, which once ended at `known`, and shows `each` the messages stored since.
    pub fn open(
        log: Log,
        known: Place,
        mut each: impl FnMut(Message),
    ) -> Result<Partition, LogError> {
        let (records, mut end) = (log.range(), known);
        if records.end < known.sequence {
            let cause =
                format!("its records {} to {} are missing", records.end, known.sequence - 1);
            return Err(LogError::damaged(log.folder(), 0, cause));
        }
        while end.sequence < records.end {
            let read = log.read(end.sequence, 1 << 20)?;
            if read.is_empty() {
                return Err(LogError::damaged(log.folder(), 0, "its next offset is not recorded"));
            }
            for (sequence, record) in read {
                let message = decode(&log, sequence, record)?;
                let (offset, followers) = (message.offsets.end, message.followers_after());
                end = Place { sequence: sequence + 1, offset, followers };
                each(message);
            }
        }
        let partition = Partition { log, extent: Mutex::new(Extent { end, ..Extent::default() }) };
        partition.keep_from(records.start)?;
        Ok(partition)
    }

    pub fn kept(&self) -> Range<u64> {
        let extent = self.extent.lock();
        extent.oldest..extent.end.offset
    }

    pub fn end(&self) -> Place {
        self.extent.lock().end
    }

    /// Lets readers see the next messages in the log, which end at these offsets and with
    /// these counts of followers.
    pub fn publish(&self, ends: impl Iterator<Item = (u64, u64)>) {
        let extent = &mut *self.extent.lock();
        for (offset, followers) in ends {
            if extent.recent.len() == RECENT {
                extent.recent.pop_front();
            }
            extent.recent.push_back(extent.end);
            extent.end = Place { sequence: extent.end.sequence + 1, offset, followers };
        }
    }

    /// The message that is record `sequence`, if that is kept.
    pub fn message(&self, sequence: u64) -> Result<Option<Message>, LogError> {
        let record = self.log.read_range(sequence..sequence + 1, 0)?.pop();
        record.map(|(_, record)| decode(&self.log, sequence, record)).transpose()
    }

    pub fn read(&self, offsets: Range<u64>, max_bytes: usize) -> Result<Vec<Message>, LogError> {
        let (end, known) = {
            let extent = self.extent.lock();
            (extent.end, extent.find(offsets.start))
        };
        if offsets.is_empty() || offsets.start >= end.offset {
            return Ok(Vec::new());
        }
        let search = || self.search(|message| message.offsets.end <= offsets.start);
        let first = known.map_or_else(search, Ok)?;
        let (mut messages, mut last, mut bytes) = (Vec::new(), first, 0);
        self.log.read_while(first..end.sequence, |sequence, record| {
            (last, bytes) = (sequence, bytes + record.len());
            let message = messages.push_mut(decode(&self.log, sequence, record)?);
            Ok(bytes < max_bytes && message.offsets.end < offsets.end)
        })?;
        if let Some(message) = messages.last() {
            self.extent.lock().bookmark(&message.offsets, last);
        }
        Ok(messages)
    }

    pub fn offset_at(&self, arrival: Timestamp) -> Result<u64, LogError> {
        let end = self.end();
        self.offset_of(self.search(|message| message.arrival < arrival)?, end)
    }

    /// The first offset in the records from `sequence` to `end`, or else that of `end`.
    fn offset_of(&self, sequence: u64, end: Place) -> Result<u64, LogError> {
        match self.log.read_range(sequence..end.sequence, 0)?.pop() {
            Some((sequence, record)) => Ok(decode(&self.log, sequence, record)?.offsets.start),
            None => Ok(end.offset),
        }
    }

    /// The first record whose message is not `before`.
    pub fn search(&self, before: impl Fn(&Message) -> bool) -> Result<u64, LogError> {
        self.log.partition_point(|number, record| Ok(before(&decode(&self.log, number, record)?)))
    }

    /// Drops the records before `sequence`, at which a segment ends.
    pub fn trim_before(&self, sequence: u64) -> Result<(), LogError> {
        self.keep_from(sequence)?;
        self.log.trim_before(sequence)
    }

    fn keep_from(&self, sequence: u64) -> Result<(), LogError> {
        let oldest = self.offset_of(sequence, self.end())?;
        self.extent.lock().oldest = oldest;
        Ok(())
    }
}

fn decode(log: &Log, sequence: u64, record: Vec<u8>) -> Result<Message, LogError> {
    Message::decode(record).ok_or_else(|| {
        let cause = format!("record {sequence} is not a message that this version can read");
        LogError::damaged(log.folder(), 0, cause)
    })
}
