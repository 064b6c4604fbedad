//! Jobs: a plan bound to its inputs and outputs, and the clocks that drive it.

mod asa;
pub mod cases;
mod clock;
mod definition;
pub mod examples;
pub mod follow;
pub mod journal;
mod live;
mod rounds;
mod run;
mod session;
pub mod sinks;
mod target;
mod time;
pub mod trial;
mod unseen;

pub use asa::{Import, ImportOptions, import};
pub use clock::EARLY_TOLERANCE;
pub use definition::{Definition, MAX_WORKERS, Start, UserFunction};
pub use run::{FileRun, Progress, Rejected, Report, RunError};
pub use run::{run_files, run_with_peers, save_source};
pub use session::{
    Change, Changes, LiveSession, Query, Receipt, Session, SessionError, SessionOptions,
};
pub use target::{Binding, Bindings, Job, Script, SetupError, read_text};
pub use time::{OnLate, TimeSettings};

pub use crate::connect::FileAccess;
pub use crate::dataflow::{Reason, Reject};
pub use live::*;

/// The number of workers when none is asked for.
pub fn all_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
