//! The clock that gives arrival times.
//!
//! Invariant: it never falls. When the system's clock is set back this one runs on a little slowly
//! until the two meet, because to stand still would keep every window open for that long.

use std::time::{Instant, SystemTime};

use crate::data::{Ticks, Timestamp};

/// While ahead of the system's clock, it loses one part in this many.
const SLEW: Ticks = 16;

pub struct Clock {
    latest: Timestamp,
    read_at: Instant,
    /// The earliest arrival among the messages being stored.
    in_flight: Option<Timestamp>,
}

impl Clock {
    pub fn new(floor: Timestamp) -> Clock {
        Clock { latest: floor, read_at: Instant::now(), in_flight: None }
    }

    pub fn raise(&mut self, floor: Timestamp) {
        self.latest = self.now().max(floor);
    }

    pub fn now(&mut self) -> Timestamp {
        let before = std::mem::replace(&mut self.read_at, Instant::now());
        let elapsed = ((self.read_at - before).as_nanos() / 100) as Ticks;
        self.latest = self.latest.plus(elapsed - elapsed / SLEW).max(SystemTime::now().into());
        self.latest
    }

    pub fn settled(&mut self) -> Timestamp {
        self.in_flight.unwrap_or_else(|| self.now())
    }

    /// Reserves a tick for each of `messages`, from the one returned, until [`Clock::settle`].
    pub fn reserve(&mut self, messages: usize) -> Timestamp {
        let first = self.now();
        self.latest = first.plus(messages as Ticks);
        *self.in_flight.insert(first)
    }

    pub fn settle(&mut self) {
        self.in_flight = None;
    }
}
