//! Live jobs: queries that are kept current over hubs, other jobs and outside sources, and survive a crash.
//!
//! A job's thread runs rounds: it reads what is new, lets the clocks judge it, moves the dataflow on,
//! and commits the changes to the journal together with its own [`state`]. Only then does anyone see
//! them. Operators' state is never stored. Every query looks back a bounded time, so [`recovery`]
//! reads that much input again, with the same verdicts, and shows nothing of it.
//!
//! A new job and a changed query are one mechanism too, in [`genesis`]: a run that starts early
//! enough to fill its windows, behind a [`gate`] that hides what is not its to say.

mod backfill;
mod catalog;
mod crew;
mod decode;
mod decoding;
mod engine;
mod entry;
mod error;
mod feed;
mod gate;
mod genesis;
mod inbox;
mod recovery;
mod references;
mod rejects;
mod report;
mod sender;
mod snapshots;
mod spec;
mod state;
mod status;
mod supervisor;
mod tables;

use std::time::SystemTime;

pub use backfill::Backfilled;
pub use catalog::{Jobs, MAX_JOBS};
pub use crew::work as work_for_server;
pub(super) use decode::Envelope;
pub use decode::with_system_fields;
pub use error::JobError;
pub(super) use sender::{IOT_HUB, with_sender};
pub use status::*;

use crate::data::Timestamp;

fn now() -> Timestamp {
    SystemTime::now().into()
}
