//! The thread that carries one input's events into its hub.

use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use super::{FollowError, JOB, Note};
use crate::connect::{News, Piece, Place, Tail};
use crate::data::{Record, Value, ValueRef};
use crate::format::{Format, Options, line_ends};
use crate::hub::{Hub, Send};
use crate::job::Jobs;

/// How far an input may be ahead of the job, in bytes. The rest waits where it is.
const LEAD_BYTES: usize = 32 << 20;
/// How many commits a sink may be behind.
const SINK_LAG: u64 = 64;
/// How much is sent between looks at the job.
const LOOK_BYTES: usize = 1 << 20;
const PAUSE: Duration = Duration::from_millis(10);

pub(super) struct Feeder {
    pub hub: Arc<Hub>,
    pub jobs: Weak<Jobs>,
    pub notes: SyncSender<Note>,
}

impl Feeder {
    pub fn run(self, tail: Tail) {
        let (mut ready, mut failure, mut sent, mut looked) = (false, None, 0, 0);
        let outcome = tail.follow(|news| {
            let caught_up = matches!(news, News::CaughtUp);
            match news {
                News::Events(piece) => {
                    sent += piece.json.len();
                    failure = self.send(piece).err();
                }
                News::Skipped(error) => _ = self.notes.send(Note::Skipped(error)),
                News::CaughtUp => {}
            }
            if !ready && (caught_up || sent >= LEAD_BYTES) {
                ready = self.notes.send(Note::Ready).is_ok();
            }
            if sent >= LEAD_BYTES.max(looked + LOOK_BYTES) {
                looked = sent;
                self.wait_for_the_job(sent);
            }
            failure.is_none() && self.jobs.strong_count() > 0
        });
        let _ = self.notes.send(Note::Ended(failure.map_or(outcome.map_err(Into::into), Err)));
    }

    fn send(&self, Piece { file, line, json, bad }: Piece) -> Result<(), FollowError> {
        if !bad.is_empty() {
            let _ = self.notes.send(Note::Malformed(bad));
        }
        if !json.trim_ascii().is_empty() {
            let place = [("file", Value::from(file)), ("line", Value::Int(line as i64))];
            let format = Options { format: Some(Format::Json), ..Options::default() };
            let properties = Some(Record::from_iter(place));
            self.hub.send(Send { body: json, format, properties, ..Send::default() })?;
        }
        Ok(())
    }

    fn wait_for_the_job(&self, sent_bytes: usize) {
        let sent = self.hub.heads().kept.iter().map(|kept| kept.end).sum::<u64>();
        let lead = (sent as f64 * LEAD_BYTES as f64 / sent_bytes as f64) as u64;
        let url = format!("hub://{}", self.hub.name());
        let is_behind = |jobs: Arc<Jobs>| {
            // Until the other inputs are ready, there is no job.
            jobs.status(JOB).ok().is_none_or(|status| {
                let mut sinks = status.outputs.iter().flat_map(|output| &output.sink);
                status.inputs.iter().any(|input| input.url == url && input.lag.events > lead)
                    || sinks.any(|sink| sink.lag > SINK_LAG)
            })
        };
        while self.jobs.upgrade().is_some_and(is_behind) {
            thread::sleep(PAUSE);
        }
    }
}

/// Finds the files and lines of the events that a feeder sent. It is quickest in ascending order.
pub(super) struct Places {
    hub: Arc<Hub>,
    /// The first offset of the message that was read last, its file, and each event's line.
    known: (u64, String, Vec<u64>),
}

impl Places {
    pub fn new(hub: Arc<Hub>) -> Places {
        Places { hub, known: Default::default() }
    }

    pub fn of(&mut self, offset: u64, excerpt: String) -> Option<Place> {
        let line = |(first, _, lines): &(u64, _, Vec<u64>)| {
            lines.get(offset.checked_sub(*first)? as usize).copied()
        };
        if line(&self.known).is_none() {
            self.known = self.read(offset)?;
        }
        Some(Place { file: self.known.1.clone(), line: line(&self.known)?, excerpt })
    }

    fn read(&self, offset: u64) -> Option<(u64, String, Vec<u64>)> {
        let message = self.hub.read(0, offset..offset + 1, 0).ok()?.pop()?;
        let field = |name| Some(message.properties.as_ref()?.get(name)?.view());
        let (ValueRef::Text(file), ValueRef::Int(first)) = (field("file")?, field("line")?) else {
            return None;
        };
        let lines = message.starts.iter().scan((0, first as u64), |(at, line), &start| {
            *line += line_ends(&message.body[*at..], start as usize - *at) as u64;
            *at = start as usize;
            Some(*line)
        });
        Some((message.offsets.start, file.into(), lines.collect()))
    }
}
