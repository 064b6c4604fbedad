//! Storing what a source delivers, and knowing where that leaves it.
//!
//! Each message ends in its marks. A checkpoint and the messages that follow it give all of them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use serde::{Deserialize, Serialize};

use crate::connect::{Marks, Received};
use crate::data::{Name, Timestamp};
use crate::format::{Options, message_text};
use crate::hub::{Copied, Hub, Message, Send};
use crate::job::live::engine::ROUND_BYTES;
use crate::job::live::{JobError, now};
use crate::log;

const CHECKPOINT_EVERY: Duration = Duration::from_secs(5);
/// Messages of one time are stored as one, up to about this size.
const BUNDLE_BYTES: usize = 128 << 10;

#[derive(Default, Serialize, Deserialize)]
struct Checkpoint {
    /// Fixed when the source is first read.
    since: Option<Timestamp>,
    marks: Marks,
    /// For each partition, its next offset and the earliest arrival that it can still give.
    ends: Vec<(u64, Timestamp)>,
}

pub struct Ledger {
    hub: Arc<Hub>,
    path: PathBuf,
    present: Checkpoint,
    unsaved_since: Option<Instant>,
}

/// Messages that become one.
struct Bundle {
    send: Send,
    time: Option<Timestamp>,
    marks: Vec<(Name, u64)>,
}

impl Ledger {
    pub fn open(hub: Arc<Hub>, path: PathBuf) -> Result<Ledger, JobError> {
        let mut present: Checkpoint = log::read_json(&path)?.unwrap_or_default();
        present.ends.resize(hub.settings().partitions as usize, (0, Timestamp::DAWN));
        let mut ledger = Ledger { hub, path, present, unsaved_since: Some(Instant::now()) };
        ledger.pin("marks");
        let Ledger { hub, present, .. } = &mut ledger;
        for (partition, end) in (0..).zip(&mut present.ends) {
            while let messages = hub.read(partition, end.0..u64::MAX, ROUND_BYTES)?
                && !messages.is_empty()
            {
                for mut message in messages {
                    let marks: Vec<(Name, u64)> =
                        postcard::from_bytes(&take_marks(&mut message)?).map_err(|_| damaged())?;
                    present.marks.extend(marks);
                    *end = (message.offsets.end, message.arrival.plus(1));
                }
            }
        }
        Ok(ledger)
    }

    pub fn marks(&self) -> &Marks {
        &self.present.marks
    }

    /// The time from which the source is wanted. The first one proposed stands for good.
    pub fn since(&mut self, proposed: Timestamp) -> Result<Timestamp, JobError> {
        if self.present.since.is_none() {
            self.present.since = Some(proposed);
            self.save().inspect_err(|_| self.present.since = None)?;
        }
        Ok(self.present.since.unwrap_or(proposed))
    }

    /// Syncs `messages`. Partitions beyond those of the hub share its own.
    pub fn store(&mut self, messages: Vec<Received>, forget: &[Name]) -> Result<(), JobError> {
        if !messages.is_empty() || !forget.is_empty() {
            self.unsaved_since.get_or_insert_with(Instant::now);
        }
        forget.iter().for_each(|name| _ = self.present.marks.remove(name));
        let mut partitions = BTreeMap::<u32, Vec<Bundle>>::new();
        for message in messages {
            let partition = message.partition % self.present.ends.len() as u32;
            let bundles = partitions.entry(partition).or_default();
            let mark = add(bundles, message);
            match (mark, bundles.last_mut()) {
                (Some(mark), Some(Bundle { marks, .. })) => {
                    marks.pop_if(|(name, _)| *name == mark.0);
                    marks.push(mark);
                }
                // It has no events, and all before it are stored: at worst it is read again.
                (mark, _) => self.present.marks.extend(mark),
            }
        }
        partitions.retain(|_, bundles| !bundles.is_empty());
        partitions.into_iter().try_for_each(|(partition, bundles)| self.append(partition, bundles))
    }

    fn append(&mut self, partition: u32, bundles: Vec<Bundle>) -> Result<(), JobError> {
        let (now, mut earliest) = (now(), self.present.ends[partition as usize].1);
        let (mut messages, mut all_marks) = (Vec::new(), Vec::new());
        for Bundle { send, time, marks } in bundles {
            let arrival = time.unwrap_or(now).min(now).max(earliest);
            earliest = arrival.plus(1);
            let mut trailer = postcard::to_stdvec(&marks).map_err(|_| damaged())?;
            trailer.extend((trailer.len() as u32).to_le_bytes());
            messages.push(Copied { send, arrival, trailer });
            all_marks.extend(marks);
        }
        self.present.ends[partition as usize] = (self.hub.copy_in(partition, messages)?, earliest);
        self.present.marks.extend(all_marks);
        Ok(())
    }

    /// Promises that nothing more arrives before `time`, but in the partitions that are `behind`.
    pub fn settle(&mut self, time: Timestamp, behind: &[bool]) {
        let ends = self.present.ends.iter_mut().zip(behind).filter(|(_, behind)| !**behind);
        ends.for_each(|((_, earliest), _)| *earliest = time.max(*earliest));
    }

    pub fn save_if_due(&mut self) -> Result<(), JobError> {
        let is_due = self.unsaved_since.is_some_and(|since| since.elapsed() >= CHECKPOINT_EVERY);
        if is_due { self.save() } else { Ok(()) }
    }

    fn save(&mut self) -> Result<(), JobError> {
        log::write_json(&self.path, &self.present)?;
        self.pin("marks");
        self.unsaved_since = None;
        Ok(())
    }

    /// Writes a checkpoint at `path`, and has `owner` pin the messages that follow it.
    pub fn copy_to(&self, path: PathBuf, owner: &str) -> Result<(), JobError> {
        self.pin(owner);
        Ok(log::write_json(&path, &self.present)?)
    }

    fn pin(&self, owner: &str) {
        self.hub.pin(owner, &self.present.ends.iter().map(|end| end.0).collect::<Vec<_>>());
    }
}

/// Puts a message in the last of `bundles` or in a new one, and gives its mark.
fn add(bundles: &mut Vec<Bundle>, message: Received) -> Option<(Name, u64)> {
    let Received { body, format, time, key, properties, mark, .. } = message;
    let body = message_text(body);
    if body.trim_ascii().is_empty() {
        return mark;
    }
    let fits = |Bundle { send, time: own, .. }: &Bundle| {
        (own, &send.key) == (&time, &key)
            && !send.parts.is_empty()
            && send.body.len() < BUNDLE_BYTES
    };
    // Parts are read by their content alone.
    if format != Options::default() {
        let send = Send { body, format, key, properties, ..Send::default() };
        bundles.push(Bundle { send, time, marks: Vec::new() });
        return mark;
    }
    if !bundles.last().is_some_and(fits) {
        bundles.push(Bundle { send: Send { key, ..Send::default() }, time, marks: Vec::new() });
    }
    bundles.last_mut()?.send.add_part(&body, properties, None);
    mark
}

/// Cuts the encoded marks off the body of a stored message.
pub fn take_marks(message: &mut Message) -> Result<Bytes, JobError> {
    let mut cut = |length: usize| {
        let start = message.body.len().checked_sub(length).ok_or_else(damaged)?;
        Ok::<_, JobError>(message.body.split_off(start))
    };
    let length = cut(4)?.get_u32_le();
    cut(length as usize)
}

fn damaged() -> JobError {
    JobError::Failed("a message in the job's inbox has no readable marks".into())
}
