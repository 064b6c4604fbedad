//! Windows that overlap: hopping ones, made of panes, and sliding ones, made of rows.
//!
//! A group keeps one running total. Each pane or row is added as it enters and subtracted as it
//! leaves, which is exact, so a result costs the same however long the window is.

use std::collections::VecDeque;
use std::marker::PhantomData;

use super::Results;
use super::fold::Grid;
use crate::data::{Ticks, Timestamp};
use crate::dataflow::shard::RowRef;
use crate::dataflow::timeline::{self, Entry, Machine, Out, Owner};
use crate::expr::aggregates::Partial;

/// Something that is part of a window's total while the window holds it.
pub(super) trait Share: Entry + PartialEq {
    fn add_to(&self, total: &mut Partial, sign: i64);
}

impl Share for RowRef {
    #[inline(always)]
    fn add_to(&self, total: &mut Partial, sign: i64) {
        total.add_keyed_row(&self.shard.batch, self.index(), sign);
    }
}

/// When a window that holds anything gives a row.
pub(super) enum Schedule {
    /// At each end on the grid, changed or not.
    Every(Grid),
    /// Whenever something enters or leaves.
    OnChange,
}

pub(super) struct Moving<S> {
    results: Results,
    size: Ticks,
    schedule: Schedule,
    shares: PhantomData<S>,
}

#[derive(Clone)]
pub(super) struct Contents<S> {
    shares: VecDeque<S>,
    total: Partial,
    next_end: Timestamp,
}

impl<S: PartialEq> PartialEq for Contents<S> {
    fn eq(&self, other: &Self) -> bool {
        self.next_end == other.next_end && self.shares == other.shares
    }
}

impl<S: Share> Moving<S> {
    pub(super) fn new(results: Results, size: Ticks, schedule: Schedule) -> Moving<S> {
        Moving { results, size, schedule, shares: PhantomData }
    }

    /// Leaves only what the window that ends at `end` holds.
    #[inline(always)]
    fn move_to(&self, contents: &mut Contents<S>, end: Timestamp) {
        let start = end.plus(-self.size);
        while let Some(share) = contents.shares.pop_front_if(|share| share.time() <= start) {
            share.add_to(&mut contents.total, -1);
        }
    }
}

impl<S: Share> Machine for Moving<S> {
    type Entry = S;
    type State = Contents<S>;

    fn start(&self) -> Contents<S> {
        Contents {
            shares: VecDeque::new(),
            total: self.results.0.empty(true),
            next_end: Timestamp::NEVER,
        }
    }

    #[inline]
    fn take(&self, contents: &mut Contents<S>, share: S, _: &Owner, _: &mut Out) {
        contents.next_end = match self.schedule {
            Schedule::Every(grid) => share.time().round_up(grid.hop, grid.offset),
            Schedule::OnChange => share.time(),
        };
        share.add_to(&mut contents.total, 1);
        timeline::enqueue(&mut contents.shares, share);
    }

    #[inline(always)]
    fn due(&self, contents: &Contents<S>) -> Timestamp {
        contents.next_end
    }

    #[inline]
    fn wake(&self, contents: &mut Contents<S>, end: Timestamp, owner: &Owner, out: &mut Out) {
        self.move_to(contents, end);
        let Some(oldest) = contents.shares.front().map(S::time) else {
            return contents.next_end = Timestamp::NEVER;
        };
        self.results.emit(end, (owner.values(), owner.hash), contents.total.view(), out);
        contents.next_end = match self.schedule {
            Schedule::Every(grid) => end.plus(grid.hop),
            Schedule::OnChange => oldest.plus(self.size),
        };
    }

    fn weight(&self, contents: &Contents<S>) -> usize {
        contents.shares.len()
    }

    #[inline(always)]
    fn prefetch(&self, contents: &Contents<S>) {
        contents.total.prefetch();
        timeline::prefetch_ends(&contents.shares);
    }

    #[inline(always)]
    fn prefetch_further(&self, contents: &Contents<S>) {
        contents.shares.front().into_iter().for_each(S::prefetch);
    }

    fn pulse(&self) -> Option<Ticks> {
        match self.schedule {
            Schedule::Every(grid) => Some(grid.hop),
            Schedule::OnChange => None,
        }
    }
}
