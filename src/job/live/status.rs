//! How a live job is doing, and above all why it has no output.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::data::Name;
use crate::dataflow::Reason;
use crate::job::sinks::SinkStatus;

/// A job's status. Times are text, and absent until there is one.
#[derive(Clone, Debug, Default, Serialize)]
pub struct JobStatus {
    /// The job's name.
    pub name: Name,
    /// `recovering`, `running`, `stopped` or `failed`.
    pub state: &'static str,
    /// Why it failed, or cannot commit.
    pub error: Option<String>,
    /// Results before this have been given.
    pub watermark: Option<String>,
    /// How many seconds the watermark is behind the server's clock.
    pub watermark_delay: Option<f64>,
    /// Results before this will not change.
    pub horizon: Option<String>,
    /// Results before this are an earlier query's, or from before the job's start.
    pub final_before: Option<String>,
    /// What holds the watermark where it is.
    pub waiting_on: String,
    /// The watermark must pass this before there can be another result.
    pub next_result_at: Option<String>,
    /// The events read.
    pub events_in: u64,
    /// The events and rows set aside, by reason.
    pub rejected: BTreeMap<Reason, u64>,
    /// The events that were given another time.
    pub adjusted: u64,
    /// What is still to be read.
    pub lag: Lag,
    /// An estimate of the operators' state.
    pub memory_bytes: u64,
    /// The streams.
    pub inputs: Vec<InputStatus>,
    /// The outputs.
    pub outputs: Vec<OutputStatus>,
    /// The processes that it runs in, the server first.
    pub processes: Vec<ProcessStatus>,
    /// The operators, as `explain` lists them. Their rows count from the last start.
    pub operators: Vec<OperatorStatus>,
    /// Results that lack events which came too late.
    pub missed: Option<Missed>,
    /// What else deserves a look.
    pub warnings: Vec<String>,
}

/// One process of a job.
#[derive(Clone, Debug, Serialize)]
pub struct ProcessStatus {
    /// `server`, or a worker's name.
    pub member: String,
    /// Its number in this job.
    pub process: usize,
    /// Its threads.
    pub workers: usize,
    /// For each input, the partitions that it decodes.
    pub partitions: BTreeMap<Name, Vec<u32>>,
}

/// A backlog.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Lag {
    /// The events in it; for another job's output, the commits that hold any.
    pub events: u64,
    /// How long the oldest has waited.
    pub seconds: f64,
}

/// One stream of a job.
#[derive(Clone, Debug, Serialize)]
pub struct InputStatus {
    /// Its alias.
    pub name: Name,
    /// What it reads.
    pub url: String,
    /// Where reading goes on in each partition.
    pub offsets: Vec<u64>,
    /// What is still to be read.
    pub lag: Lag,
    /// Why its source cannot be read at present.
    pub error: Option<String>,
}

/// One output of a job.
#[derive(Clone, Debug, Serialize)]
pub struct OutputStatus {
    /// Its alias.
    pub name: Name,
    /// Its rows before this have been given.
    pub watermark: Option<String>,
    /// Its rows before this are not the present query's.
    pub final_before: Option<String>,
    /// Whether its rows can be taken back.
    pub revisable: bool,
    /// The rows added.
    pub added: u64,
    /// The rows taken back.
    pub retracted: u64,
    /// The changes that were withheld because their rows were final.
    pub suppressed: u64,
    /// Its sink, if it is bound.
    pub sink: Option<SinkStatus>,
}

/// One operator of a job.
#[derive(Clone, Debug, Serialize)]
pub struct OperatorStatus {
    /// What it does.
    pub operator: String,
    /// The rows that it was given.
    pub rows_in: u64,
    /// The rows that it gave.
    pub rows_out: u64,
    /// The keys, rows and groups that it holds.
    pub state_rows: usize,
    /// An estimate of their size.
    pub state_bytes: usize,
}

/// A range of results that a backfill would repair.
#[derive(Clone, Debug, Serialize)]
pub struct Missed {
    /// Its start.
    pub from: String,
    /// Its end, which is not in it.
    pub to: String,
    /// The events that were set aside.
    pub events: u64,
    /// The command that repairs it.
    pub repair: String,
}
