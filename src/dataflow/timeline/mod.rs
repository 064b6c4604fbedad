//! The operator behind everything that looks along a key's timeline: windows, joins, analytic
//! functions and patterns.
//!
//! Each of those is written only for the easy case, as a [`Machine`] that takes one key's entries
//! in order and never sees a retraction. This module puts entries in order, keeps a state for each
//! key, wakes it when it is due, and frees it when it falls idle, whether or not the key returns.
//! For a revisable input it also keeps a [`history`], from which it answers late entries and
//! retractions with the difference that they make.

mod history;
mod lines;
mod timers;

use std::collections::VecDeque;

use differential_dataflow::AsCollection;
use timely::Container;
use timely::dataflow::Stream;
use timely::dataflow::channels::pact::ParallelizationContract;

use self::lines::Lines;
use super::operator::{Holding, Site, Stage, stage};
pub(super) use super::out::Out;
use super::sequencer::{Placed, Sequencer};
use super::shard::{self, RowRef, Shard};
use super::{Epoch, Place, ROWS_PER_TURN, Revision, Rows};
use crate::data::key::Key;
use crate::data::prefetch::{BLOCK, prefetch};
use crate::data::{Batch, Origin, Ticks, Timestamp, Value, ValueRef};

/// A row or a partial aggregate on the timeline of a key.
pub(super) trait Entry: Placed + Clone + 'static {
    fn key_hash(&self) -> u64;
    fn has_key(&self, key: &[Value]) -> bool;
    fn key(&self) -> Key;
    /// Roughly how much memory it keeps alive.
    fn bytes(&self) -> usize;
    /// Starts to load what it points to.
    fn prefetch(&self) {}
    /// The same, for entries that are about to be taken in turn.
    fn prefetch_block(entries: &[Self]) {
        entries.iter().for_each(Self::prefetch);
    }
}

/// The key whose timeline a machine is working on.
pub(super) struct Owner {
    pub(super) key: Key,
    pub(super) hash: u64,
}

impl Owner {
    #[inline(always)]
    pub(super) fn values(&self) -> impl Iterator<Item = ValueRef<'_>> + Clone {
        self.key.iter().map(Value::view)
    }
}

/// What an operator does with one key's entries, given in order.
///
/// It must be deterministic, and may give a row only at the time of the entry or the wake-up at
/// hand.
pub(super) trait Machine: 'static {
    type Entry: Entry;
    /// Equal states must have the same future.
    type State: Clone + PartialEq;

    /// Whether each row given has the time and origin of the entry at hand.
    const KEEPS_ORDER: bool = false;

    /// The state of a key with no past.
    fn start(&self) -> Self::State;

    /// Takes the next entry. Every wake-up due before its time has happened.
    fn take(&self, state: &mut Self::State, entry: Self::Entry, owner: &Owner, out: &mut Out);

    /// When to wake. [`Timestamp::NEVER`] says that the state is as good as a new one.
    fn due(&self, state: &Self::State) -> Timestamp;

    /// Wakes at `time`, once every entry up to and at that time has been taken.
    fn wake(&self, state: &mut Self::State, time: Timestamp, owner: &Owner, out: &mut Out);

    /// Roughly how many rows' worth it costs to copy the state.
    fn weight(&self, state: &Self::State) -> usize;

    /// Starts to load what the state points to.
    fn prefetch(&self, _state: &Self::State) {}

    /// Starts to load what that points to in turn, if waking will read it.
    fn prefetch_further(&self, _state: &Self::State) {}

    /// The oldest entry that decides the state, if the plan alone gives no useful bound on that.
    fn since(&self, _state: &Self::State) -> Timestamp {
        Timestamp::NEVER
    }

    /// The time between rows, if a key goes on giving them with no new entries.
    fn pulse(&self) -> Option<Ticks> {
        None
    }
}

/// Wakes a state for all that is due before `end`, and gives the time at which it last woke.
#[inline(always)]
fn wake_before<M: Machine>(
    machine: &M,
    state: &mut M::State,
    end: Timestamp,
    owner: &Owner,
    out: &mut Out,
) -> Timestamp {
    let mut last = Timestamp::DAWN;
    while let due = machine.due(state)
        && due < end
    {
        machine.wake(state, due, owner, out);
        last = due;
    }
    last
}

/// Appends to a key's queue, which starts with room for one: many keys are never seen again.
#[inline(always)]
pub(super) fn enqueue<T>(queue: &mut VecDeque<T>, item: T) {
    if queue.capacity() == 0 {
        queue.reserve_exact(1);
    }
    queue.push_back(item);
}

/// Starts to load the two ends of a queue.
#[inline(always)]
pub(super) fn prefetch_ends<T>(queue: &VecDeque<T>) {
    queue.front().into_iter().chain(queue.back()).for_each(prefetch);
}

/// Runs `machine` on rows that were [split](shard::split) by key. It gives the `columns` listed of
/// the node's rows; the others are NULL.
pub(super) fn over_rows<'scope, M: Machine<Entry = RowRef>>(
    shards: Stream<'scope, Epoch, Vec<Shard>>,
    site: &Site,
    columns: Vec<usize>,
    machine: M,
) -> Rows<'scope> {
    let runs = |shards: Vec<Shard>| shards.into_iter().map(Shard::into_rows).collect();
    over(shards, shard::to_owners(), runs, site, columns, machine)
}

/// As [`over_rows`], for any containers that `runs` can turn into sorted runs of entries.
pub(super) fn over<'scope, C: Container, M: Machine>(
    stream: Stream<'scope, Epoch, C>,
    pact: impl ParallelizationContract<Epoch, C>,
    runs: fn(C) -> Vec<Vec<M::Entry>>,
    site: &Site,
    columns: Vec<usize>,
    machine: M,
) -> Rows<'scope> {
    let timeline = Timeline {
        runs,
        waiting: Sequencer::new(),
        released: None,
        lines: Lines::new(machine, site.program.revision != Revision::None),
        out: Out::new(site, columns),
        entry_bytes: 0,
    };
    stage(stream, pact, site, timeline).as_collection()
}

struct Timeline<C, M: Machine> {
    runs: fn(C) -> Vec<Vec<M::Entry>>,
    waiting: Sequencer<M::Entry>,
    /// The entries still to be taken on the way to the present goal.
    released: Option<std::vec::IntoIter<M::Entry>>,
    lines: Lines<M>,
    out: Out,
    /// The average of recent entries.
    entry_bytes: usize,
}

impl<C, M: Machine> Timeline<C, M> {
    /// Releases the entries before `goal`, and answers at once those that are before `from`.
    fn release(
        &mut self,
        from: Epoch,
        goal: Epoch,
        output: &mut Vec<Batch>,
    ) -> std::vec::IntoIter<M::Entry> {
        let mut entries = self.waiting.release(goal.place());
        let late = entries.partition_point(|entry| entry.place() < from.place());
        if late > 0 {
            self.lines.correct(entries.drain(..late), from.watermark, &mut self.out);
            output.push(self.out.take_net());
        }
        entries.into_iter()
    }

    /// Works towards `end` until enough rows have been given for one turn. Says how far it got.
    fn run(&mut self, entries: &mut std::vec::IntoIter<M::Entry>, end: Place) -> Place {
        loop {
            let next_entry = entries.as_slice().first().map_or(Timestamp::NEVER, Placed::time);
            let mut stop = self
                .lines
                .stride_from(next_entry)
                .map_or(end, |time| end.min((time, Origin::default())));
            let mut due =
                entries.as_slice().partition_point(|entry| stop == end || entry.time() < stop.0);
            while due > 0 && self.out.len() < ROWS_PER_TURN {
                let count = due.min(BLOCK);
                self.lines.prefetch(&entries.as_slice()[..count]);
                entries.take(count).for_each(|entry| self.lines.take(entry, &mut self.out));
                due -= count;
            }
            if due > 0 {
                stop = entries.as_slice()[0].place();
            }
            self.lines.wake_before(stop.0, &mut self.out);
            if stop == end || self.out.len() >= ROWS_PER_TURN {
                return stop;
            }
        }
    }
}

impl<C: Container, M: Machine> Stage for Timeline<C, M> {
    type Input = C;
    type Output = Batch;

    fn keeps_order(&self) -> bool {
        M::KEEPS_ORDER
    }

    fn accept(&mut self, input: C) {
        for run in (self.runs)(input) {
            let sample = run.first().map_or(0, Entry::bytes);
            self.entry_bytes =
                if self.entry_bytes == 0 { sample } else { (self.entry_bytes * 7 + sample) / 8 };
            self.waiting.add(run);
        }
    }

    fn advance(&mut self, from: Epoch, goal: Epoch, output: &mut Vec<Batch>) -> Epoch {
        let mut entries = self.released.take().unwrap_or_else(|| self.release(from, goal, output));
        let reached = self.run(&mut entries, goal.place());
        output.extend(self.out.take());
        if reached < goal.place() {
            self.released = Some(entries);
            return from.max(from.at(reached));
        }
        self.lines.forget_before(goal.horizon);
        goal
    }

    fn due(&self) -> Timestamp {
        self.waiting.due().min(self.lines.due())
    }

    fn review(&mut self) -> Holding {
        let waiting = Holding {
            rows: self.waiting.held(),
            bytes: self.waiting.held() * self.entry_bytes,
            ..Holding::NOTHING
        };
        waiting + self.lines.review(self.entry_bytes, &mut self.out.silent())
    }
}
