//! What a key remembers so that its past can be revised.
//!
//! The entries since the horizon lie in segments, each of which starts with a copy of the machine's
//! state. To answer a change, its segment is replayed twice: as it was, taking back every row, and
//! as it now is. That goes on through later segments until the two runs come to the same state.
//!
//! A segment has at least as many entries as its state has rows, so the copies cost no more than
//! the entries, in time or in memory.

use std::collections::VecDeque;

use super::{Machine, Out, Owner, Place, wake_before};
use crate::data::{Origin, Timestamp};
use crate::dataflow::sequencer::{Placed, merge, sorted};

const SHORTEST_SEGMENT: usize = 16;

struct Segment<M: Machine> {
    /// It holds the entries from this place to the start of the next segment.
    start: Place,
    /// The state when all that is due before the start has happened.
    state: M::State,
    entries: Vec<M::Entry>,
}

pub(super) struct History<M: Machine> {
    /// Never empty.
    segments: VecDeque<Segment<M>>,
    len: usize,
    last_active: Timestamp,
}

impl<M: Machine> History<M> {
    pub(super) fn new(machine: &M) -> History<M> {
        let start = (Timestamp::DAWN, Origin::default());
        let segments = [Segment { start, state: machine.start(), entries: Vec::new() }].into();
        History { segments, len: 0, last_active: Timestamp::DAWN }
    }

    /// The number of entries.
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// The latest time at which the machine took an entry or woke.
    pub(super) fn last_active(&self) -> Timestamp {
        self.last_active
    }

    pub(super) fn touch(&mut self, time: Timestamp) {
        self.last_active = self.last_active.max(time);
    }

    /// Remembers an entry that a machine in `state` is about to take.
    pub(super) fn record(
        &mut self,
        machine: &M,
        state: &M::State,
        entry: M::Entry,
        horizon: Timestamp,
    ) {
        self.append(self.segments.len() - 1, machine, state, entry);
        self.drop_segments_before(horizon);
    }

    /// The state from which all that is remembered can be replayed.
    pub(super) fn oldest_state(&self) -> &M::State {
        &self.segments[0].state
    }

    /// Roughly how much memory the segments take beside their entries.
    pub(super) fn bytes_of_states(&self, machine: &M) -> usize {
        let each =
            size_of::<Segment<M>>() + machine.weight(self.oldest_state()) * size_of::<M::Entry>();
        size_of::<Self>() + self.segments.len() * each
    }

    /// Drops every entry before `horizon`. A quiet key is slow to fill a segment, and each of its
    /// entries keeps a whole batch alive.
    pub(super) fn trim(
        &mut self,
        machine: &M,
        horizon: Timestamp,
        owner: &Owner,
        silent: &mut Out,
    ) {
        self.drop_segments_before(horizon);
        let Segment { state, entries, .. } = &mut self.segments[0];
        let old = entries.partition_point(|entry| entry.time() < horizon);
        self.len -= old;
        entries.drain(..old).for_each(|entry| replay(machine, state, entry, owner, silent));
        wake_before(machine, state, horizon, owner, silent);
    }

    fn drop_segments_before(&mut self, horizon: Timestamp) {
        while self.segments.get(1).is_some_and(|next| next.start.0 < horizon) {
            self.len -= self.segments.pop_front().map_or(0, |first| first.entries.len());
        }
    }

    /// Adds an entry to segment `at`, or to a new one after it. Gives the segment's index.
    fn append(&mut self, mut at: usize, machine: &M, state: &M::State, entry: M::Entry) -> usize {
        let entries = &self.segments[at].entries;
        if entries.len() >= SHORTEST_SEGMENT
            && entries.len() >= machine.weight(state)
            && entries.last().is_some_and(|last| last.place() < entry.place())
        {
            let entries = Vec::with_capacity(SHORTEST_SEGMENT);
            at += 1;
            self.segments
                .insert(at, Segment { start: entry.place(), state: state.clone(), entries });
        }
        self.touch(entry.time());
        self.len += 1;
        self.segments[at].entries.push(entry);
        at
    }

    /// Applies changes, given in order and all before `now`, and gives the difference that they
    /// make to `out`. Returns the machine's state at `now`, unless that is as it was.
    pub(super) fn revise(
        &mut self,
        machine: &M,
        changes: Vec<M::Entry>,
        now: Timestamp,
        owner: &Owner,
        out: &mut Out,
    ) -> Option<M::State> {
        let mut changes = changes.into_iter().peekable();
        loop {
            let place = changes.peek()?.place();
            let mut at =
                self.segments.partition_point(|segment| segment.start <= place).saturating_sub(1);
            let mut old = self.segments[at].state.clone();
            loop {
                let next = self.segments.get(at + 1).map(|next| next.start);
                let end = next.map_or(now, |next| next.0);
                let mut entries = std::mem::take(&mut self.segments[at].entries);
                self.len -= entries.len();

                out.diff = -1;
                entries
                    .iter()
                    .for_each(|entry| replay(machine, &mut old, entry.clone(), owner, out));
                wake_before(machine, &mut old, end, owner, out);

                out.diff = 1;
                entries.extend(std::iter::from_fn(|| {
                    changes.next_if(|c| next.is_none_or(|next| c.place() < next))
                }));
                let mut new = self.segments[at].state.clone();
                for entry in merge(sorted(entries)) {
                    wake_before(machine, &mut new, entry.time(), owner, out);
                    at = self.append(at, machine, &new, entry.clone());
                    machine.take(&mut new, entry, owner, out);
                }
                self.touch(wake_before(machine, &mut new, end, owner, out));

                at += 1;
                match self.segments.get_mut(at) {
                    None => return Some(new),
                    Some(next) if next.state == new => break,
                    Some(next) => next.state = new,
                }
            }
        }
    }
}

fn replay<M: Machine>(
    machine: &M,
    state: &mut M::State,
    entry: M::Entry,
    owner: &Owner,
    out: &mut Out,
) {
    wake_before(machine, state, entry.time(), owner, out);
    machine.take(state, entry, owner, out);
}
