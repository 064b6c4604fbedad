//! Choosing what a job reads in a round, and having its clocks judge it.

use super::Supervisor;
use crate::data::Timestamp;
use crate::job::clock::Progress;
use crate::job::live::JobError;
use crate::job::live::engine::Intake;
use crate::job::live::feed::Parcel;
use crate::job::live::state::{State, Step};

impl Supervisor {
    /// Reads about `budget` bytes, from the partitions that are furthest behind. Says if there was any.
    pub(super) fn read(&mut self, budget: usize) -> Result<bool, JobError> {
        let (spec, rebuilding) = (self.shared.spec.clone(), self.state.is_rebuilding());
        let mut unread = Vec::new();
        for (input, feed) in spec.feeds() {
            let awaited = feed.inbox().map_or(vec![], |inbox| inbox.standing().behind);
            let (kept, settled) = feed.heads();
            let settled = if rebuilding { Timestamp::DAWN } else { settled };
            self.progress[input] = Progress {
                unread: vec![false; kept.len()],
                awaited,
                settled,
                upstream: self.state.upstream[input],
            };
            let source = spec.timing.sources.iter().position(|source| source.input == input);
            for (partition, kept) in kept.into_iter().enumerate() {
                let end = if rebuilding { self.state.cut[input][partition] } else { kept.end };
                let reached =
                    source.map(|source| self.state.clocks.sources[source].reached(partition));
                unread.extend(
                    (self.state.ends[input][partition] < end)
                        .then_some((reached, input, partition, end)),
                );
            }
        }
        unread.sort_unstable();
        let (mut intake, has_read) = (Intake::new(), budget > 0 && !unread.is_empty());
        for (_, input, partition, end) in unread {
            let next = &mut self.state.ends[input][partition];
            if let Some(feed) = spec.feed(input).filter(|_| intake.bytes < budget) {
                let read = feed.read(partition, *next..end, budget - intake.bytes)?;
                *next = read.next;
                self.state.counts.lost += read.lost;
                self.state.counts.events +=
                    read.parcels.iter().map(Parcel::events).filter(|_| !rebuilding).sum::<u64>();
                self.state.upstream[input] =
                    read.parcels.last().and_then(Parcel::marks).or(self.state.upstream[input]);
                self.progress[input].upstream = self.state.upstream[input];
                intake.add((), input, partition, read.parcels);
            }
            self.progress[input].unread[partition] = *next < end;
        }
        if !has_read {
            return Ok(false);
        }
        *self.unreviewed.get_or_insert(0) += intake.bytes;

        let State { clocks, greatest, counts, floors, steps, ends, .. } = &mut self.state;
        let marks = clocks.marks.clone();
        self.engine.gather(intake, |piece, source, rows, rejects| {
            let rows = rows.filter(|row| rows.times[row] >= floors[piece.input]);
            let (rows, adjusted) =
                clocks.admit(&spec.timing, (source, piece.partition), &marks, &rows, rejects);
            let greatest = &mut greatest[spec.timing.sources[source].part];
            *greatest = rows.times.iter().copied().fold(*greatest, Timestamp::max);
            counts.adjusted += if rebuilding { 0 } else { adjusted };
            rows
        })?;
        steps.push(Step { ends: ends.clone(), marks });
        Ok(true)
    }
}
