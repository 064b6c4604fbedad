//! The account of what a file run set aside.
//!
//! Only positions are noted while the run goes on. Files and lines are looked up afterwards, in
//! order of position, so the account is the same for any number of workers.

use std::fmt;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use super::saved_hub;
use crate::connect::{Error, FileInput, FileOutput, Location, Locator, Place, Refused};
use crate::data::{Origin, Timestamp};
use crate::dataflow::{Reason, Reject};

/// How many rejects a report shows.
const SHOWN: usize = 5;

/// An event or a row that was set aside, and where it came from.
#[derive(Clone, Debug, Serialize)]
pub struct Rejected {
    /// The kind of cause.
    pub reason: Reason,
    /// The cause.
    pub message: String,
    /// The file of the event that led to it. A window's result has none.
    pub file: Option<String>,
    /// The line on which that event starts.
    pub line: Option<u64>,
    /// That event's text.
    pub event: Option<String>,
    /// The end of the window whose result it was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window_end: Option<String>,
}

impl fmt::Display for Rejected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line, &self.window_end) {
            (Some(file), Some(line), _) => write!(f, "{file}:{line}: ")?,
            (.., Some(end)) => write!(f, "the result for {end}: ")?,
            _ => {}
        }
        f.write_str(&self.message)
    }
}

impl Rejected {
    /// What was set aside at an event's `place`, or else in the window that ends then.
    pub fn new(reason: Reason, message: String, place: Result<Place, Timestamp>) -> Rejected {
        let window_end = place.as_ref().err().map(Timestamp::to_string);
        let line = place.as_ref().ok().map(|place| place.line);
        let (file, event) = place.ok().map(|place| (place.file, place.excerpt)).unzip();
        Rejected { reason, message, file, line, event, window_end }
    }

    /// A result that its sink would not take.
    pub fn of_sink((time, row, message): Refused) -> Rejected {
        Rejected { event: Some(row), ..Rejected::new(Reason::Sink, message, Err(time)) }
    }

    pub(super) fn create_file(location: &Location) -> Result<FileOutput, Error> {
        FileOutput::create(&location.as_json_lines(), None, None)
    }
}

/// A reject whose message lies in the spool.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Spooled {
    origin: Origin,
    time: Timestamp,
    reason: Reason,
    message_hash: u64,
    message: (u64, usize),
}

impl Spooled {
    fn read(&self, spool: &File) -> Result<Reject, Error> {
        let Spooled { origin, time, reason, message: (start, length), .. } = *self;
        let mut message = vec![0; length];
        spool.read_exact_at(&mut message, start).map_err(spool_error)?;
        Ok(Reject {
            origin,
            time,
            reason,
            message: String::from_utf8_lossy(&message).into(),
            diff: 1,
        })
    }
}

pub(super) struct RejectLog {
    pub(super) count: u64,
    first: Vec<Reject>,
    /// Every reject, if they are to be written out.
    all: Option<(File, Vec<Spooled>)>,
}

fn spool_error(error: std::io::Error) -> Error {
    Error::io("the temporary file of rejects", error)
}

impl RejectLog {
    pub(super) fn new(keep_all: bool) -> Result<RejectLog, Error> {
        let spool = keep_all.then(tempfile::tempfile).transpose().map_err(spool_error)?;
        Ok(RejectLog { count: 0, first: vec![], all: spool.map(|file| (file, vec![])) })
    }

    pub(super) fn add(&mut self, mut rejects: Vec<Reject>) -> Result<(), Error> {
        if rejects.is_empty() {
            return Ok(());
        }
        self.count += rejects.len() as u64;
        if let Some((spool, index)) = &mut self.all {
            let end = index.last().map_or(0, |last| last.message.0 + last.message.1 as u64);
            let mut messages = Vec::new();
            for Reject { origin, time, reason, message, .. } in &rejects {
                let (message_hash, place) =
                    (xxh3_64(message.as_bytes()), (end + messages.len() as u64, message.len()));
                index.push(Spooled {
                    origin: *origin,
                    time: *time,
                    reason: *reason,
                    message_hash,
                    message: place,
                });
                messages.extend_from_slice(message.as_bytes());
            }
            spool.write_all(&messages).map_err(spool_error)?;
        }
        self.first.append(&mut rejects);
        self.first.sort_unstable();
        self.first.truncate(SHOWN);
        Ok(())
    }

    /// Gives up all that it has kept, a few at a time.
    pub(super) fn hand_over(&mut self, mut take: impl FnMut(Vec<Reject>)) -> Result<(), Error> {
        const AT_A_TIME: usize = 4096;
        let first = std::mem::take(&mut self.first);
        let Some((spool, index)) = self.all.take() else {
            take(first);
            return Ok(());
        };
        for some in index.chunks(AT_A_TIME) {
            take(some.iter().map(|it| it.read(&spool)).collect::<Result<_, _>>()?);
        }
        Ok(())
    }

    /// Writes them all to `file`, and gives their number and the first few.
    pub(super) fn finish(
        &mut self,
        inputs: &[FileInput],
        mut file: Option<FileOutput>,
    ) -> Result<Account, Error> {
        let mut finder = Finder::new(inputs);
        let first =
            self.first.drain(..).map(|reject| finder.describe(reject)).collect::<Result<_, _>>()?;
        if let Some((file, (spool, mut index))) = file.as_mut().zip(self.all.take()) {
            index.sort_unstable();
            let mut finder = Finder::new(inputs);
            for spooled in index {
                write(file, &finder.describe(spooled.read(&spool)?)?)?;
            }
        }
        Ok(Account { count: self.count, first, file })
    }
}

/// What a run has set aside by its end, to which its sinks may still add.
pub(super) struct Account {
    count: u64,
    first: Vec<Rejected>,
    file: Option<FileOutput>,
}

impl Account {
    pub(super) fn add(&mut self, rejected: Rejected) -> Result<(), Error> {
        self.file.as_mut().map(|file| write(file, &rejected)).transpose()?;
        self.count += 1;
        self.first.extend((self.first.len() < SHOWN).then_some(rejected));
        Ok(())
    }

    /// Delivers the file, and gives the number of rejects and the first few.
    pub(super) fn commit(self) -> Result<(u64, Vec<Rejected>), Error> {
        self.file.map(FileOutput::commit).transpose().map(|_| (self.count, self.first))
    }
}

fn write(file: &mut FileOutput, rejected: &Rejected) -> Result<(), Error> {
    file.write(&serde_json::to_vec(rejected).map_err(|error| spool_error(error.into()))?)?;
    file.write(b"\n")
}

/// Finds the events of rejects, which it is given in order.
struct Finder(Vec<(FileInput, Locator)>);

impl Finder {
    fn new(inputs: &[FileInput]) -> Finder {
        Finder(inputs.iter().map(|input| (input.clone(), input.locator())).collect())
    }

    fn describe(
        &mut self,
        Reject { origin, time, reason, message, .. }: Reject,
    ) -> Result<Rejected, Error> {
        let locate = |position| {
            let (input, locator) =
                self.0.iter_mut().find(|(it, _)| position < it.end_position())?;
            Some(locator.place(position).map(|line| saved_hub::place(input, line)))
        };
        let place = origin.event_position().and_then(locate).transpose()?;
        Ok(Rejected::new(reason, message, place.ok_or(time)))
    }
}
