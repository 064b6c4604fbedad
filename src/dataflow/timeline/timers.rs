//! One alarm for each slot of a table.
//!
//! Alarms move with nearly every row, and need not ring in order, so a heap would be wasted. Setting
//! one is a store; finding those that are due skips each block of slots by a bound on its earliest.

use crate::data::Timestamp;

const BLOCK: usize = 16;

pub(super) struct Timers {
    alarms: Vec<Timestamp>,
    /// For each block, a time that none of its alarms is before.
    bounds: Vec<Timestamp>,
    bound: Timestamp,
}

impl Timers {
    pub(super) fn new() -> Timers {
        Timers { alarms: Vec::new(), bounds: Vec::new(), bound: Timestamp::NEVER }
    }

    /// Sets a slot's alarm. [`Timestamp::NEVER`] turns it off.
    #[inline(always)]
    pub(super) fn set(&mut self, slot: usize, time: Timestamp) {
        if slot >= self.alarms.len() {
            self.bounds.resize(slot / BLOCK + 1, Timestamp::NEVER);
            self.alarms.resize(self.bounds.len() * BLOCK, Timestamp::NEVER);
        }
        self.alarms[slot] = time;
        self.bounds[slot / BLOCK] = time.min(self.bounds[slot / BLOCK]);
        self.bound = time.min(self.bound);
    }

    /// A time that no alarm is before.
    pub(super) fn bound(&self) -> Timestamp {
        self.bound
    }

    /// Turns off the alarms before `end`, and gives their slots.
    pub(super) fn take_before(&mut self, end: Timestamp) -> Vec<usize> {
        let mut due = Vec::new();
        if self.bound >= end {
            return due;
        }
        self.bound = Timestamp::NEVER;
        for (block, (bound, alarms)) in
            self.bounds.iter_mut().zip(self.alarms.chunks_mut(BLOCK)).enumerate()
        {
            if *bound < end {
                *bound = Timestamp::NEVER;
                for (slot, alarm) in (block * BLOCK..).zip(alarms) {
                    if *alarm < end {
                        due.push(slot);
                        *alarm = Timestamp::NEVER;
                    }
                    *bound = (*alarm).min(*bound);
                }
            }
            self.bound = (*bound).min(self.bound);
        }
        due
    }
}
