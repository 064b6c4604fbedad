//! Session windows. A partition folds its rows into the open session and keeps none of them.

use super::Results;
use super::table::Groups;
use crate::data::{Ticks, Timestamp, key};
use crate::dataflow::shard::RowRef;
use crate::dataflow::timeline::{Machine, Out, Owner};
use crate::expr::aggregates::Partial;

/// Rows start with the group keys that are not the partition's, then have the aggregator's inputs.
pub(super) struct Sessions {
    pub(super) results: Results,
    pub(super) timeout: Ticks,
    pub(super) max: Ticks,
    pub(super) other_keys: usize,
}

/// A run of rows with no long gap. It is one session, or several if it is cut.
#[derive(Clone, PartialEq)]
pub(super) struct Run {
    start: Timestamp,
    /// When the run ends if no row comes.
    timeout: Timestamp,
    /// When the open session is cut; if none is open, when the last one was.
    cut: Timestamp,
    open: Option<Open>,
}

#[derive(Clone, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "the large one is the usual one")]
enum Open {
    Whole(Partial),
    Split(Box<Groups>),
}

impl Machine for Sessions {
    type Entry = RowRef;
    type State = Run;

    fn start(&self) -> Run {
        Run {
            start: Timestamp::NEVER,
            timeout: Timestamp::NEVER,
            cut: Timestamp::NEVER,
            open: None,
        }
    }

    #[inline]
    fn take(&self, run: &mut Run, row: RowRef, owner: &Owner, _: &mut Out) {
        run.start = run.start.min(row.time);
        run.timeout = row.time.plus(self.timeout);
        let open = run.open.get_or_insert_with(|| {
            let start = run.cut.min(row.time);
            run.cut = start.plus(self.max).max(row.time).round_up(self.max, 0);
            match (self.other_keys, self.results.0.empty(false)) {
                (0, empty) => Open::Whole(empty),
                (width, empty) => Open::Split(Box::new(Groups::new(width, &empty, 0))),
            }
        });
        let batch = &row.shard.batch;
        match open {
            Open::Whole(partial) => partial.add_keyed_row(batch, row.index(), 1),
            Open::Split(groups) => {
                let hash =
                    (0..self.other_keys).fold(owner.hash, |seed, at| key::hash(row.get(at), seed));
                groups.add_row(batch, row.index(), hash);
            }
        }
    }

    #[inline(always)]
    fn due(&self, run: &Run) -> Timestamp {
        if run.open.is_some() { run.timeout.min(run.cut) } else { run.timeout }
    }

    fn wake(&self, run: &mut Run, end: Timestamp, owner: &Owner, out: &mut Out) {
        match run.open.take() {
            Some(Open::Whole(partial)) => {
                self.results.emit(end, (owner.values(), owner.hash), partial.view(), out)
            }
            Some(Open::Split(groups)) => (0..groups.len()).for_each(|group| {
                let key = owner.values().chain(groups.key(group));
                self.results.emit(end, (key, groups.hash(group)), groups.partial(group), out);
            }),
            None => {}
        }
        if end == run.timeout {
            *run = self.start();
        }
    }

    #[inline(always)]
    fn prefetch(&self, run: &Run) {
        if let Some(Open::Whole(partial)) = &run.open {
            partial.prefetch();
        }
    }

    fn since(&self, run: &Run) -> Timestamp {
        run.start
    }

    fn weight(&self, run: &Run) -> usize {
        match &run.open {
            Some(Open::Whole(partial)) => partial.view().weight(),
            Some(Open::Split(groups)) => groups.weight(),
            None => 0,
        }
    }
}
