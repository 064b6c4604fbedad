//! Jobs: a plan bound to its inputs and outputs, and the clocks that drive it.

mod access;
mod asa;
pub mod cases;
mod definition;
pub mod journal;
mod run;
mod session;
pub mod sinks;
mod target;
mod time;

pub use access::FileAccess;
pub use asa::{Import, ImportOptions, import};
pub use definition::{Definition, Start, UserFunction};
pub use run::{FileRun, Progress, Rejected, Report, RunError, run_files};
pub use session::{
    Change, Changes, LiveSession, Query, Receipt, Session, SessionError, SessionOptions,
};
pub use target::{Binding, Bindings, Job, Script, SetupError};
pub use time::{OnLate, TimeSettings};

pub use crate::dataflow::{Reason, Reject};
