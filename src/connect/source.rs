//! Live inputs that are outside Freshet.
//!
//! A source says what has come, and keeps nothing itself. Its position is a set of [`Marks`], each
//! of which is stored in one record with the message that carries it.

use std::collections::BTreeMap;

use super::{Error, Location, Url};
use crate::data::{DateOrder, Name, Record, Timestamp};
use crate::format::Options;

/// How far a source has been read, in terms of its own: an offset for each partition, say.
pub type Marks = BTreeMap<Name, u64>;

/// Somewhere that messages come from. Making one connects to nothing.
pub trait Source: Send + Sync {
    /// Its URL, without secrets or options. Marks are good for as long as this stays the same.
    fn name(&self) -> String;

    /// The order of day and month that its `dates` option gave.
    fn dates(&self) -> Option<DateOrder>;

    /// Whether it can be read again and to its end, with each mark the offset after its message.
    fn is_log(&self) -> bool {
        false
    }

    /// How many sequences of messages it has, each in an order of its own.
    fn partitions(&self) -> Result<u32, Error> {
        Ok(1)
    }

    /// Connects. After any error the subscription is dropped, and this is called again.
    fn open(&self, resume: Resume) -> Result<Box<dyn Subscription>, Error>;
}

impl Url {
    /// The order of day and month that its `dates` option gives.
    pub fn dates(&self) -> Result<Option<DateOrder>, String> {
        let Some(order) = self.option("dates")? else { return Ok(None) };
        let options = format!("-?dates={order}").parse::<Location>();
        Ok(options.map_err(|error| error.cause)?.dates())
    }
}

/// Who is reading, and what they have already.
#[derive(Clone, Debug)]
pub struct Resume {
    /// The marks of all that is stored.
    pub marks: Marks,
    /// Messages that came to the source before this are not needed.
    pub since: Timestamp,
    /// Tells this reader from all others, across restarts too.
    pub id: u64,
    /// Whether the reader ends with this process.
    pub is_temporary: bool,
    /// Whether the query looks at keys and properties.
    pub metadata: bool,
}

/// A connection to a source.
pub trait Subscription {
    /// What has come: a few MiB at most. Time moves only between calls, so it waits no more than a
    /// fraction of a second.
    fn poll(&mut self) -> Result<Delivery, Error>;

    /// Tells the source that the last delivery is on disk.
    fn acknowledge(&mut self) -> Result<(), Error> {
        Ok(())
    }
}

/// What one poll gave.
#[derive(Debug, Default)]
pub struct Delivery {
    /// In order within each partition.
    pub messages: Vec<Received>,
    /// The partitions that may have more waiting. They hold time back.
    pub behind: Vec<u32>,
    /// How many messages are known to be waiting.
    pub backlog: u64,
    /// The marks that are no longer needed. A crash can bring them back.
    pub forget: Vec<Name>,
    /// What the user should know.
    pub warnings: Vec<String>,
}

/// One message.
#[derive(Debug, Default)]
pub struct Received {
    /// Its partition.
    pub partition: u32,
    /// Whole events. If it is blank, only the mark counts; if unreadable, it is set aside.
    pub body: Vec<u8>,
    /// How to read the body.
    pub format: Options,
    /// When it came to the source, if that is known.
    pub time: Option<Timestamp>,
    /// Its partition key.
    pub key: Option<String>,
    /// What its sender or its source says about it.
    pub properties: Option<Record>,
    /// The mark to set once it is stored. A name belongs to one partition.
    pub mark: Option<(Name, u64)>,
}
