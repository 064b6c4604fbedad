//! Idempotency keys, and the checkpoint that saves reading a whole hub to find them.
//!
//! Invariant: a key is in the record of its own message, so the two are stored together or not at
//! all. The checkpoint and the records that follow it give every key and each partition's end.

use std::collections::{HashMap, VecDeque};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::partition::{Partition, Place};
use super::{Hub, HubSettings, Sent};
use crate::data::Timestamp;
use crate::log::{Log, LogError, read_json, write_json};

/// A hub remembers the idempotency keys of this many sends, the latest, however old they are.
pub const REMEMBERED_KEYS: usize = 100_000;

pub const CHECKPOINT: &str = "checkpoint.json";

/// About the most that has to be read again when a hub is opened.
const CHECKPOINT_BYTES: u64 = 128 << 20;

pub type Digest = u128;

pub fn digest(key: &str) -> Digest {
    xxhash_rust::xxh3::xxh3_128(key.as_bytes())
}

/// The answers that were given to the latest sends with keys.
#[derive(Default)]
pub struct Keys {
    answers: HashMap<Digest, Sent>,
    oldest_first: VecDeque<Digest>,
}

impl Keys {
    pub fn answer(&self, digest: Digest) -> Option<Sent> {
        self.answers.get(&digest).map(|sent| Sent { duplicate: true, ..sent.clone() })
    }

    pub fn remember(&mut self, digest: Digest, sent: Sent) {
        if self.answers.len() == REMEMBERED_KEYS
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.answers.remove(&oldest);
        }
        if self.answers.insert(digest, sent).is_none() {
            self.oldest_first.push_back(digest);
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Checkpoint {
    clock: Timestamp,
    ends: Vec<Place>,
    keys: Vec<(Digest, Sent)>,
}

/// How far the stored checkpoint reaches in each partition.
pub struct Checkpointed(Vec<Place>);

impl Checkpointed {
    /// The first record that it does not cover.
    pub fn end(&self, partition: usize) -> u64 {
        self.0[partition].sequence
    }
}

/// What a hub's files hold.
pub struct Recovered {
    pub partitions: Vec<Partition>,
    pub keys: Keys,
    /// Later than every arrival.
    pub clock: Timestamp,
    pub checkpointed: Checkpointed,
}

pub fn recover(folder: &Path, settings: &HubSettings) -> Result<Recovered, LogError> {
    let Checkpoint { mut clock, mut ends, keys: mut found } =
        read_json(&folder.join(CHECKPOINT))?.unwrap_or_default();
    ends.resize(settings.partitions as usize, Place::default());
    let mut partitions = Vec::new();
    for (&known, number) in ends.iter().zip(0u32..) {
        let folder = folder.join(number.to_string());
        if !folder.is_dir() {
            return Err(LogError::damaged(&folder, 0, "the partition is missing"));
        }
        let log = Log::open(folder, settings.log_options())?;
        partitions.push(Partition::open(log, known, |message| {
            clock = clock.max(message.arrival.plus(1));
            found.extend(message.digest.map(|digest| (digest, message.answer(number))));
        })?);
    }
    found.sort_by_key(|(_, sent)| sent.arrival);
    let mut keys = Keys::default();
    for (digest, sent) in found.split_off(found.len().saturating_sub(REMEMBERED_KEYS)) {
        keys.remember(digest, sent);
    }
    Ok(Recovered { partitions, keys, clock, checkpointed: Checkpointed(ends) })
}

impl Hub {
    pub(super) fn checkpoint(&self, checkpointed: &mut Checkpointed) -> Result<(), LogError> {
        let checkpoint = {
            let Keys { answers, oldest_first } = &*self.keys.lock();
            Checkpoint {
                clock: self.clock.lock().now(),
                ends: self.partitions.iter().map(Partition::end).collect(),
                keys: oldest_first.iter().map(|key| (*key, answers[key].clone())).collect(),
            }
        };
        write_json(&self.folder.join(CHECKPOINT), &checkpoint)?;
        *checkpointed = Checkpointed(checkpoint.ends);
        Ok(())
    }

    pub(super) fn is_checkpoint_due(&self, checkpointed: &Checkpointed) -> bool {
        let uncovered = self.partitions.iter().zip(&checkpointed.0).flat_map(|(partition, end)| {
            let segments = partition.log.segments().into_iter();
            segments.filter(|segment| segment.records.start >= end.sequence)
        });
        uncovered.map(|segment| segment.bytes).sum::<u64>() > CHECKPOINT_BYTES
    }
}
