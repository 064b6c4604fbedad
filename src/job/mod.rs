//! Jobs: a plan bound to its inputs and outputs, and the clocks that drive it.

mod run;
mod session;
mod time;

pub use run::{FileRun, Progress, Rejected, Report, RunError, run_files};
pub use session::{
    Change, Changes, LiveSession, Query, Receipt, Session, SessionError, SessionOptions,
};
pub use time::{OnLate, TimeSettings};

pub use crate::dataflow::{Reason, Reject};
