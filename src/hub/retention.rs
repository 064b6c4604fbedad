//! Dropping a hub's oldest events, a segment at a time.
//!
//! Age never drops what is pinned. Size drops it only when nothing else is left to drop.

use std::time::SystemTime;

use super::Hub;
use super::keys::Checkpointed;
use super::partition::Partition;
use super::settings::SEGMENTS_KEPT;
use crate::data::{Ticks, Timestamp};
use crate::log::LogError;

/// The oldest segment of a partition.
struct Candidate {
    partition: usize,
    /// The record after its last.
    end: u64,
    newest: Timestamp,
    pinned: bool,
}

impl Hub {
    pub(super) fn enforce_retention(&self, now: SystemTime) -> Result<(), LogError> {
        let (mut checkpointed, settings) = (self.checkpointed.lock(), self.settings());
        if self.queue.is_closed() {
            return Ok(());
        }
        let ago = |ticks: Ticks| Timestamp::from(now).plus(-ticks);
        let mut candidates = Vec::new();
        for partition in 0..self.partitions.len() {
            candidates.extend(self.candidate(partition)?);
        }
        let too_big = || settings.retention_bytes.is_some_and(|limit| self.bytes() > limit);
        loop {
            candidates.sort_by_key(|one| std::cmp::Reverse((one.pinned, one.newest)));
            let expired = |one: &Candidate| !one.pinned && one.newest < ago(settings.retention);
            let Some(oldest) = candidates.pop_if(|one| expired(one) || too_big()) else { break };
            if self.drop_segment(&oldest, &mut checkpointed)? {
                candidates.extend(self.candidate(oldest.partition)?);
            }
        }
        // Last, because these need room on the disk.
        let stale = ago(settings.retention / Ticks::from(SEGMENTS_KEPT));
        self.partitions.iter().try_for_each(|partition| seal_if_stale(partition, stale))?;
        if self.is_checkpoint_due(&checkpointed) {
            self.checkpoint(&mut checkpointed)?;
        }
        Ok(())
    }

    fn candidate(&self, number: usize) -> Result<Option<Candidate>, LogError> {
        let partition = &self.partitions[number];
        let [oldest, _, ..] = &partition.log.segments()[..] else { return Ok(None) };
        let end = oldest.records.end;
        Ok(partition.message(end - 1)?.map(|last| {
            let needed = |pin: &Vec<u64>| pin.get(number).is_some_and(|&at| at < last.offsets.end);
            let pinned = self.pins.lock().values().any(needed);
            Candidate { partition: number, end, newest: last.arrival, pinned }
        }))
    }

    fn drop_segment(
        &self,
        oldest: &Candidate,
        checkpointed: &mut Checkpointed,
    ) -> Result<bool, LogError> {
        let partition = &self.partitions[oldest.partition];
        if checkpointed.end(oldest.partition) < oldest.end {
            match self.checkpoint(checkpointed) {
                // Dropping is what makes room. The next offset must stay known from a later record.
                Err(error) if error.is_disk_full() => {
                    if oldest.end >= partition.end().sequence {
                        return Ok(false);
                    }
                }
                written => written?,
            }
        }
        if oldest.pinned {
            let (hub, partition) = (self.name.as_str(), oldest.partition);
            tracing::warn!(hub, partition, "retention_bytes drops events that a job still needs");
        }
        partition.trim_before(oldest.end).map(|()| true)
    }
}

/// Ends a segment that began before `stale`, or in a quiet hub its events would never expire.
fn seal_if_stale(partition: &Partition, stale: Timestamp) -> Result<(), LogError> {
    let first = partition.log.segments().pop().map_or(0, |last| last.records.start);
    match partition.message(first)? {
        Some(message) if message.arrival < stale => partition.log.seal(),
        _ => Ok(()),
    }
}
