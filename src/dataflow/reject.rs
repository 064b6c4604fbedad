//! The account of what was set aside. No event or row is dropped without an entry here.

use serde::{Deserialize, Serialize};

use crate::data::{Diff, Origin, Timestamp};

/// Why something was set aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// The event could not be decoded.
    Malformed,
    /// It does not fit the input's `CREATE TABLE`.
    Schema,
    /// Its `TIMESTAMP BY` value or one of its `OVER` keys is NULL or unreadable.
    Timestamp,
    /// An expression failed on the row.
    Expression,
    /// It was older on arrival than `late_arrival` allows.
    LateArrival,
    /// It was behind the watermark, by more than `revise_for` if late events revise.
    OutOfOrder,
    /// It was dated more than five minutes after its arrival.
    Early,
    /// It is a result that its sink can never take.
    Sink,
}

/// An event or a row that was set aside.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Reject {
    /// Its origin, which gives the position of the event that led to it.
    pub origin: Origin,
    /// Its time, or its arrival time if it has none.
    pub time: Timestamp,
    /// The kind of cause.
    pub reason: Reason,
    /// The cause, with the value and the expression at fault.
    pub message: String,
    /// -1 if the row that was set aside has itself been taken back.
    pub diff: Diff,
}

impl Reject {
    /// Sets aside one row of a batch.
    pub fn of_row(
        batch: &crate::data::Batch,
        row: usize,
        reason: Reason,
        message: String,
    ) -> Reject {
        let (time, origin) = batch.place(row);
        Reject { origin, time, reason, message, diff: batch.diffs[row] }
    }

    /// Sorts `rejects`, and drops each pair in which one takes back the other.
    pub fn net(rejects: Vec<Reject>) -> Vec<Reject> {
        let mut counted: Vec<_> = rejects
            .into_iter()
            .map(|r| (i64::from(r.diff), Reject { diff: 1, ..r }))
            .map(|(n, r)| (r, n))
            .collect();
        differential_dataflow::consolidation::consolidate(&mut counted);
        let copies = |(reject, count): (Reject, i64)| {
            std::iter::repeat_n(
                Reject { diff: count.signum() as Diff, ..reject },
                count.unsigned_abs() as usize,
            )
        };
        counted.into_iter().flat_map(copies).collect()
    }
}
