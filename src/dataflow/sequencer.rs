//! Putting rows in order of time and origin, and cancelling those that were taken back.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::Place;
use crate::data::{Batch, Timestamp, order_of};

/// What came of trying to merge two things that have the same place.
pub(super) enum Merged {
    /// They are different things.
    Apart,
    /// The first now stands for both.
    Joined,
    /// Together they are nothing.
    Cancelled,
}

/// Something with a place in the order of rows.
pub(super) trait Placed {
    fn time(&self) -> Timestamp;

    fn place(&self) -> Place;

    /// Two things merge only if this is true of one of them.
    fn may_merge(&self) -> bool {
        false
    }

    fn merge(&mut self, _other: &Self) -> Merged {
        Merged::Apart
    }
}

/// Holds sorted runs until they are due. Runs that do not overlap, as ordered input gives, come out
/// without being sorted again.
pub(super) struct Sequencer<T> {
    /// By first place, then by a number that tells runs apart.
    runs: BTreeMap<(Place, u64), std::vec::IntoIter<T>>,
    added: u64,
    held: usize,
}

impl<T: Placed> Sequencer<T> {
    pub(super) fn new() -> Sequencer<T> {
        Sequencer { runs: BTreeMap::new(), added: 0, held: 0 }
    }

    /// Takes things that are in order among themselves.
    pub(super) fn add(&mut self, run: Vec<T>) {
        self.held += run.len();
        self.keep(run.into_iter());
    }

    fn keep(&mut self, run: std::vec::IntoIter<T>) {
        if let Some(first) = run.as_slice().first() {
            self.added += 1;
            self.runs.insert((first.place(), self.added), run);
        }
    }

    /// All that is before `end`, in order and merged.
    pub(super) fn release(&mut self, end: Place) -> Vec<T> {
        let (mut due, mut in_order) = (Vec::<T>::new(), true);
        while let Some(first) = self.runs.first_entry().filter(|first| first.key().0 < end) {
            let ((start, _), mut run) = first.remove_entry();
            in_order &= due.last().is_none_or(|last| last.place() <= start);
            let count = run.as_slice().partition_point(|item| item.place() < end);
            due.extend(run.by_ref().take(count));
            self.keep(run);
        }
        self.held -= due.len();
        merge(if in_order { due } else { sorted(due) })
    }

    /// The time of the first thing held.
    pub(super) fn due(&self) -> Timestamp {
        self.runs.keys().next().map_or(Timestamp::NEVER, |(first, _)| first.0)
    }

    pub(super) fn held(&self) -> usize {
        self.held
    }
}

/// A stable sort.
pub(super) fn sorted<T: Placed>(items: Vec<T>) -> Vec<T> {
    let order = order_of(items.len(), |at| items[at].place());
    let mut items: Vec<_> = items.into_iter().map(Some).collect();
    let mut sorted = Vec::with_capacity(items.len());
    sorted.extend(order.into_iter().filter_map(|at| items[at as usize].take()));
    sorted
}

/// Merges what can be merged among sorted things.
pub(super) fn merge<T: Placed>(mut items: Vec<T>) -> Vec<T> {
    let may_merge = |[a, b]: &[T; 2]| (a.may_merge() || b.may_merge()) && a.place() == b.place();
    if !items.array_windows().any(may_merge) {
        return items;
    }
    // Those before `kept` are the result so far.
    let mut kept = 0;
    'items: for next in 0..items.len() {
        let (merged, rest) = items.split_at_mut(next);
        for at in (0..kept)
            .rev()
            .take_while(|at| merged[*at].place() == rest[0].place())
            .collect::<SmallVec<[_; 4]>>()
        {
            match merged[at].merge(&rest[0]) {
                Merged::Apart => continue,
                Merged::Joined => {}
                Merged::Cancelled => {
                    merged[at..kept].rotate_left(1);
                    kept -= 1;
                }
            }
            continue 'items;
        }
        if kept < next {
            items.swap(kept, next);
        }
        kept += 1;
    }
    items.truncate(kept);
    items
}

impl Placed for (&Batch, usize) {
    fn time(&self) -> Timestamp {
        self.0.times[self.1]
    }

    fn place(&self) -> Place {
        self.0.place(self.1)
    }

    fn may_merge(&self) -> bool {
        self.0.diffs[self.1] < 0
    }

    fn merge(&mut self, other: &Self) -> Merged {
        if self.0.cancels(self.1, other.0, other.1) { Merged::Cancelled } else { Merged::Apart }
    }
}

/// The rows of `batches` in order, less each pair in which one takes back the other. Where a row is
/// replaced, the retraction comes first.
pub fn net_changes(batches: &[Batch]) -> Vec<(&Batch, usize)> {
    let mut rows: Vec<_> =
        batches.iter().flat_map(|batch| (0..batch.len()).map(move |row| (batch, row))).collect();
    rows.sort_by_key(|(batch, row)| (batch.place(*row), batch.diffs[*row]));
    merge(rows)
}
