//! What a job's thread and a worker say to each other.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::data::{Batch, Column, DateEvidence, DateOrder, Timestamp, Value};
use crate::dataflow::{Flat, Holding, Reject, Revision};
use crate::job::clock::Marks;
use crate::job::live::decode::Stream;
use crate::job::live::decoding::Lot;
use crate::plan::{ExplainFormat, NodeStats, Plan, explain};

/// The first message: all that a worker needs to build its part of the dataflow. It names no source
/// or sink beyond what a query can see, so no secret of theirs leaves the server.
#[derive(Serialize, Deserialize)]
pub(super) struct Brief {
    /// A [recipe](crate::job::Job::recipe), in JSON.
    pub recipe: String,
    /// The [`digest`] of the plan that it must compile to.
    pub plan: u64,
    pub dates: Vec<Option<DateOrder>>,
    pub revision: Revision,
    pub streams: Vec<Option<Stream>>,
    pub workers: usize,
    pub most_bytes: usize,
}

pub(super) fn digest(plan: &Plan) -> u64 {
    xxh3_64(explain(plan, None, ExplainFormat::Text).as_bytes())
}

/// Every later message. The last three get an [`Answer`], as the brief does.
#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    LoadReference {
        input: usize,
        from: Timestamp,
        table: Vec<Flat>,
    },
    ForgetReferencesBefore(Timestamp),
    /// Keep the rows, and answer with an [`outline`] of each batch.
    Decode(Vec<Lot>),
    /// With a verdict on each batch that is kept, and each node's marks. Answer with [`Ran`].
    Run(Vec<Verdict>, Vec<Marks>),
    /// Answer with [`Reviewed`].
    Review,
}

pub(super) type Answer<T> = Result<T, Trouble>;

/// Why a worker cannot go on.
#[derive(Serialize, Deserialize)]
pub(super) enum Trouble {
    /// It cannot reach `peer`.
    Cut { peer: String, cause: String },
    /// The job would fail anywhere.
    Failed(String),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Ran {
    /// For each output.
    pub changes: Vec<Vec<Flat>>,
    pub rejects: Vec<Reject>,
    /// For each node.
    pub due: Vec<Timestamp>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Reviewed {
    pub nodes: Vec<(Holding, NodeStats)>,
    pub seen: Vec<Vec<bool>>,
    pub dates: Vec<DateEvidence>,
}

/// What a clock needs to judge rows: all but their first `width` columns, which are their values.
pub(super) fn outline(rows: &Batch, width: usize) -> Flat {
    let nothing = std::iter::repeat_n(Arc::new(Column::Constant(Value::Null)), width);
    Flat(rows.with_columns(nothing.chain(rows.columns.iter().skip(width).cloned()).collect()))
}

/// What the clocks have made of one batch. Each part is `None` if they changed nothing.
#[derive(Serialize, Deserialize)]
pub(super) struct Verdict {
    kept: Option<Vec<u32>>,
    times: Option<Arc<Vec<Timestamp>>>,
}

impl Verdict {
    /// The one that turns `rows` into `admitted`. No two events have the same origin.
    pub fn between(rows: &Batch, admitted: &Batch) -> Verdict {
        let kept = (admitted.len() < rows.len()).then(|| {
            let mut wanted = admitted.origins.iter().peekable();
            let kept =
                (0..).zip(rows.origins.iter()).filter(|(_, own)| wanted.next_if_eq(own).is_some());
            kept.map(|(row, _)| row).collect::<Vec<u32>>()
        });
        let is_on_time = match &kept {
            Some(kept) => {
                kept.iter().map(|row| &rows.times[*row as usize]).eq(admitted.times.iter())
            }
            None => rows.times == admitted.times,
        };
        Verdict { kept, times: (!is_on_time).then(|| admitted.times.clone()) }
    }

    pub fn apply(self, rows: Batch) -> Batch {
        let rows = self.kept.map(|kept| rows.take(&kept)).unwrap_or(rows);
        Batch { times: self.times.unwrap_or(rows.times), ..rows }
    }
}
