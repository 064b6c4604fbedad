//! Who reads each partition for each consumer group.
//!
//! A reader with an epoch has the partition to itself, until one with that epoch or a higher comes.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::fault::{Fault, LIMIT, STOLEN};
use crate::data::Name;

const MAX_READERS: usize = 5;

/// A hub's id, a group and a partition.
type Place = (u64, Name, u32);

#[derive(Default)]
pub(in crate::gateway) struct Seats(Mutex<HashMap<Place, Vec<Weak<Seat>>>>);

/// A reader's claim, which ends when it is dropped.
pub(super) struct Seat {
    epoch: Option<i64>,
    is_stolen: AtomicBool,
    wake: Arc<Notify>,
}

impl Seats {
    /// `wake` is notified if the seat is stolen.
    pub(super) fn take(
        &self,
        place: Place,
        epoch: Option<i64>,
        wake: Arc<Notify>,
    ) -> Result<Arc<Seat>, Fault> {
        let mut places = self.0.lock();
        places.retain(|_, seats| {
            seats.retain(|seat| seat.strong_count() > 0);
            !seats.is_empty()
        });
        let seats = places.entry(place).or_default();
        let highest = seats.iter().filter_map(|seat| seat.upgrade()?.epoch).max();
        if let Some(highest) = highest.filter(|_| epoch < highest) {
            let cause = format!("a reader with the epoch {highest} has this partition");
            return Err(Fault::new(STOLEN, cause));
        } else if epoch.is_some() {
            for seat in seats.drain(..).filter_map(|seat| seat.upgrade()) {
                seat.is_stolen.store(true, Ordering::SeqCst);
                seat.wake.notify_one();
            }
        } else if seats.len() >= MAX_READERS {
            let rule = format!("a partition has at most {MAX_READERS} readers in one group");
            return Err(Fault::new(LIMIT, rule));
        }
        let seat = Arc::new(Seat { epoch, is_stolen: false.into(), wake });
        seats.push(Arc::downgrade(&seat));
        Ok(seat)
    }
}

impl Seat {
    pub fn check(&self) -> Result<(), Fault> {
        match self.is_stolen.load(Ordering::SeqCst) {
            true => Err(Fault::new(STOLEN, "a reader with a higher or equal epoch took over")),
            false => Ok(()),
        }
    }
}
