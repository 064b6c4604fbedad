//! The dataflow's timestamp.
//!
//! An epoch carries the watermark, so timely's own progress tracking takes the least watermark over
//! workers and inputs, and each operator reads it from its frontier. Event time itself is data.

use differential_dataflow::lattice::Lattice;
use serde::{Deserialize, Serialize};
use timely::order::{PartialOrder, TotalOrder};
use timely::progress::timestamp::Refines;

use super::Place;
use crate::data::{Origin, Timestamp};

/// A stage in the progress of the input.
///
/// A finite input moves `watermark` and `position`, and never sends a row behind them. A revisable
/// one moves `watermark`, `round` and `horizon`, and may send changes back to the horizon. It must
/// keep the sources that meet in an operator at one epoch, and finish a round before the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Epoch {
    /// Rows stamped before this are due.
    pub watermark: Timestamp,
    /// So are those stamped at the watermark whose origin has a lower position than this.
    pub position: u64,
    /// Counts the rounds of a revisable input, in which the watermark need not move.
    pub round: u64,
    /// Nothing before this will change again.
    pub horizon: Timestamp,
}

impl Epoch {
    /// Before any input.
    pub const START: Epoch =
        Epoch { watermark: Timestamp::DAWN, position: 0, round: 0, horizon: Timestamp::DAWN };

    /// After all input.
    pub const END: Epoch =
        Epoch { watermark: Timestamp::NEVER, position: 0, round: 0, horizon: Timestamp::NEVER };

    /// The epoch of a finite input that has no more rows before this time and position.
    pub fn finite(watermark: Timestamp, position: u64) -> Epoch {
        Epoch { watermark, position, ..Epoch::START }
    }

    /// The first place that is not yet due.
    pub(super) fn place(&self) -> Place {
        (self.watermark, Origin::event(self.position))
    }

    /// This epoch with its watermark at `place`.
    pub(super) fn at(self, (watermark, origin): Place) -> Epoch {
        Epoch { watermark, position: origin.position, ..self }
    }
}

impl PartialOrder for Epoch {
    fn less_equal(&self, other: &Epoch) -> bool {
        self <= other
    }
}

impl TotalOrder for Epoch {}

impl Lattice for Epoch {
    fn join(&self, other: &Epoch) -> Epoch {
        *self.max(other)
    }

    fn meet(&self, other: &Epoch) -> Epoch {
        *self.min(other)
    }
}

/// There are no loops, so no path through the dataflow changes an epoch.
impl timely::progress::Timestamp for Epoch {
    type Summary = ();

    fn minimum() -> Epoch {
        Epoch::START
    }
}

impl timely::progress::PathSummary<Epoch> for () {
    fn results_in(&self, epoch: &Epoch) -> Option<Epoch> {
        Some(*epoch)
    }

    fn followed_by(&self, (): &()) -> Option<()> {
        Some(())
    }
}

impl Refines<()> for Epoch {
    fn to_inner((): ()) -> Epoch {
        Epoch::START
    }

    fn to_outer(self) {}

    fn summarize((): ()) {}
}
