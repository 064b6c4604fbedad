//! Group commit: the records that come while one write is under way share the next.

use std::sync::{Arc, OnceLock};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::LogError;

/// The sequence number of a write's first record.
type Outcome = Result<u64, LogError>;

#[derive(Default)]
pub struct GroupCommit {
    next: Mutex<Group>,
    finished: Condvar,
}

#[derive(Default)]
struct Group {
    /// Whether an earlier group is being written.
    held_back: bool,
    records: Vec<Vec<u8>>,
    outcome: Arc<OnceLock<Outcome>>,
}

impl GroupCommit {
    /// Has the record written, by `write` or by that of another caller, and gives its number.
    pub fn join(&self, parts: &[&[u8]], write: impl FnOnce(&[Vec<&[u8]>]) -> Outcome) -> Outcome {
        let mut next = self.next.lock();
        if !next.held_back && next.records.is_empty() {
            // Alone, the record needs no copy.
            return self.lead(&mut next, || write(&[parts.to_vec()]));
        }
        let (rank, outcome) = (next.records.len() as u64, next.outcome.clone());
        next.records.push(parts.concat());
        self.finished.wait_while(&mut next, |next| next.held_back && outcome.get().is_none());
        if outcome.get().is_none() {
            let group = std::mem::take(&mut *next);
            let records: Vec<_> = group.records.iter().map(|record| vec![&record[..]]).collect();
            self.lead(&mut next, || outcome.get_or_init(|| write(&records)));
        }
        outcome.wait().clone().map(|first| first + rank)
    }

    fn lead<T>(&self, next: &mut MutexGuard<Group>, write: impl FnOnce() -> T) -> T {
        next.held_back = true;
        let outcome = MutexGuard::unlocked(next, write);
        next.held_back = false;
        self.finished.notify_all();
        outcome
    }
}
