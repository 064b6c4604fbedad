//! Snapshot windows. A group folds the rows of one instant and keeps none of them.

use super::Results;
use crate::data::Timestamp;
use crate::dataflow::shard::RowRef;
use crate::dataflow::timeline::{Machine, Out, Owner};
use crate::expr::aggregates::Partial;

pub(super) struct Snapshots(pub(super) Results);

impl Machine for Snapshots {
    type Entry = RowRef;
    type State = Option<(Timestamp, Partial)>;

    fn start(&self) -> Self::State {
        None
    }

    #[inline]
    fn take(&self, open: &mut Self::State, row: RowRef, _: &Owner, _: &mut Out) {
        let (_, partial) = open.get_or_insert_with(|| (row.time, self.0.0.empty(false)));
        partial.add_keyed_row(&row.shard.batch, row.index(), 1);
    }

    #[inline(always)]
    fn due(&self, open: &Self::State) -> Timestamp {
        open.as_ref().map_or(Timestamp::NEVER, |(time, _)| *time)
    }

    fn wake(&self, open: &mut Self::State, time: Timestamp, owner: &Owner, out: &mut Out) {
        if let Some((_, partial)) = open.take() {
            self.0.emit(time, (owner.values(), owner.hash), partial.view(), out);
        }
    }

    fn weight(&self, open: &Self::State) -> usize {
        open.as_ref().map_or(0, |(_, partial)| partial.view().weight())
    }
}
