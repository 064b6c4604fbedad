//! The table of one worker's keys, each with its machine's state.
//!
//! Invariant: every line has an alarm. A busy one is woken by the watermark; an idle one is freed,
//! at once if nothing can be revised, and otherwise when the horizon passes the last thing it did.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::history::History;
use super::timers::Timers;
use super::{Entry, Machine, Out, Owner, ROWS_PER_TURN, wake_before};
use crate::data::prefetch::{BLOCK, WORTHWHILE, prefetch};
use crate::data::{HashIndex, Timestamp};
use crate::dataflow::Holding;
use crate::dataflow::sequencer::Placed;

struct Line<M: Machine> {
    owner: Owner,
    state: M::State,
    history: Option<Box<History<M>>>,
}

pub(super) struct Lines<M: Machine> {
    machine: M,
    revisable: bool,
    /// A free slot holds an idle line that `index` does not name.
    slots: Vec<Line<M>>,
    free: Vec<u32>,
    index: HashIndex,
    wakes: Timers,
    expiries: Timers,
    horizon: Timestamp,
}

impl<M: Machine> Lines<M> {
    pub(super) fn new(machine: M, revisable: bool) -> Lines<M> {
        Lines {
            machine,
            revisable,
            slots: Vec::new(),
            free: Vec::new(),
            index: HashIndex::default(),
            wakes: Timers::new(),
            expiries: Timers::new(),
            horizon: Timestamp::DAWN,
        }
    }

    /// Gives the next entry in order to its key's machine.
    #[inline(always)]
    pub(super) fn take(&mut self, entry: M::Entry, out: &mut Out) {
        let slot = self.find(&entry);
        let Line { owner, state, history } = &mut self.slots[slot];
        wake_before(&self.machine, state, entry.time(), owner, out);
        if let Some(history) = history {
            history.record(&self.machine, state, entry.clone(), self.horizon);
        }
        self.machine.take(state, entry, owner, out);
        self.rearm(slot);
    }

    /// Wakes every machine for all that is due before `end`.
    pub(super) fn wake_before(&mut self, end: Timestamp, out: &mut Out) {
        for block in self.wakes.take_before(end).chunks(BLOCK) {
            out.divide();
            self.prefetch_slots(block.iter().copied());
            for &slot in block {
                let Line { owner, state, history } = &mut self.slots[slot];
                let woke = wake_before(&self.machine, state, end, owner, out);
                history.iter_mut().for_each(|history| history.touch(woke));
                self.rearm(slot);
            }
        }
    }

    /// Answers changes, given in order, to the part of the timelines that is before `now`.
    pub(super) fn correct(
        &mut self,
        changes: impl Iterator<Item = M::Entry>,
        now: Timestamp,
        out: &mut Out,
    ) {
        let mut by_slot = BTreeMap::<_, Vec<_>>::new();
        changes.for_each(|change| by_slot.entry(self.find(&change)).or_default().push(change));
        for (slot, changes) in by_slot {
            let Line { owner, state, history } = &mut self.slots[slot];
            let history = history.as_mut().expect("only a revisable input has late rows");
            if let Some(present) = history.revise(&self.machine, changes, now, owner, out) {
                *state = present;
            }
            self.rearm(slot);
        }
    }

    /// Frees the idle lines that nothing at or after `horizon` can concern.
    pub(super) fn forget_before(&mut self, horizon: Timestamp) {
        self.horizon = horizon;
        self.expiries.take_before(horizon).into_iter().for_each(|slot| self.release(slot));
    }

    /// For a machine with a pulse, how far time can go in one turn if no entry is before `next`.
    pub(super) fn stride_from(&self, next: Timestamp) -> Option<Timestamp> {
        let beats = (ROWS_PER_TURN / self.index.count().max(1)).clamp(1, 64) as i64;
        Some(next.min(self.wakes.bound()).plus(self.machine.pulse()? * beats))
    }

    /// A time before which no machine wakes.
    pub(super) fn due(&self) -> Timestamp {
        self.wakes.bound()
    }

    /// Drops all history from before the horizon, and adds up what is left.
    pub(super) fn review(&mut self, entry_bytes: usize, silent: &mut Out) -> Holding {
        let mut all = Holding::NOTHING;
        for slot in self.index.numbers() {
            let Line { owner, state, history } = &mut self.slots[slot as usize];
            let weight = self.machine.weight(state);
            let bytes = size_of::<Line<M>>() + weight * entry_bytes;
            let mut own = Holding {
                rows: 1 + weight,
                bytes,
                revising_bytes: 0,
                since: self.machine.since(state),
            };
            if let Some(history) = history {
                history.trim(&self.machine, self.horizon, owner, silent);
                let past = history.len().saturating_sub(weight);
                let extra = past * entry_bytes + history.bytes_of_states(&self.machine);
                // What a busy key would keep with no horizon at all does not count.
                let revising_bytes = match self.machine.due(state) {
                    Timestamp::NEVER => bytes + extra,
                    _ if history.len() == 0 => 0,
                    _ => extra,
                };
                let since = self.machine.since(history.oldest_state());
                own = own + Holding { rows: past, bytes: extra, revising_bytes, since };
            }
            all = all + own;
        }
        all
    }

    /// Starts to load the lines that these entries probably belong to.
    #[inline]
    pub(super) fn prefetch(&self, entries: &[M::Entry]) {
        Entry::prefetch_block(entries);
        if self.index.count() >= WORTHWHILE {
            let likely = entries.iter().filter_map(|entry| self.index.likely(entry.key_hash()));
            self.prefetch_slots(likely.map(|slot| slot as usize));
        }
    }

    #[inline(always)]
    fn prefetch_slots(&self, slots: impl Iterator<Item = usize>) {
        let lines: SmallVec<[_; BLOCK]> =
            slots.map(|slot| &self.slots[slot]).inspect(|line| prefetch(*line)).collect();
        lines.iter().for_each(|line| self.machine.prefetch(&line.state));
        lines.iter().for_each(|line| self.machine.prefetch_further(&line.state));
    }

    #[inline(always)]
    fn find(&mut self, entry: &M::Entry) -> usize {
        let likely = self.index.likely(entry.key_hash()).map(|slot| slot as usize);
        match likely {
            Some(slot) if entry.has_key(&self.slots[slot].owner.key) => slot,
            _ => self.open(entry),
        }
    }

    /// Finds the line of a key that is not where it was likely to be, or makes one.
    #[inline(never)]
    fn open(&mut self, entry: &M::Entry) -> usize {
        let is_own = |slot: u32| entry.has_key(&self.slots[slot as usize].owner.key);
        if let Some(slot) = self.index.find(entry.key_hash(), is_own) {
            return slot as usize;
        }
        let owner = Owner { key: entry.key(), hash: entry.key_hash() };
        let history = self.revisable.then(|| Box::new(History::new(&self.machine)));
        let slot = self.free.pop().map_or(self.slots.len(), |slot| slot as usize);
        match self.slots.get_mut(slot) {
            // An idle state is as good as a new one, and has its allocations already.
            Some(line) => (line.owner, line.history) = (owner, history),
            None => self.slots.push(Line { owner, state: self.machine.start(), history }),
        }
        self.index.insert(entry.key_hash(), slot as u32);
        slot
    }

    #[inline(always)]
    fn rearm(&mut self, slot: usize) {
        let line = &self.slots[slot];
        let due = self.machine.due(&line.state);
        self.wakes.set(slot, due);
        match (&line.history, due) {
            (Some(history), Timestamp::NEVER) => self.expiries.set(slot, history.last_active()),
            (Some(_), _) => self.expiries.set(slot, Timestamp::NEVER),
            (None, Timestamp::NEVER) => self.release(slot),
            (None, _) => {}
        }
    }

    fn release(&mut self, slot: usize) {
        let line = &mut self.slots[slot];
        self.index.remove(line.owner.hash, slot as u32);
        line.history = None;
        self.free.push(slot as u32);
    }
}
