//! The library's way in: compile a query, push events, move time on, and receive changes.

mod live;
mod manual;
mod records;

use std::sync::Arc;

pub use self::live::LiveSession;
pub use self::manual::{Receipt, Session};
use super::TimeSettings;
use crate::data::{Diff, Name, Origin, Record, Ticks, Timestamp};
use crate::dataflow::{Failure, Reject};
use crate::diagnostic::Diagnostic;
use crate::plan::Plan;
use crate::saql;

/// A compiled script. It can be started any number of times.
#[derive(Clone, Debug)]
pub struct Query {
    plan: Arc<Plan>,
}

impl Query {
    /// Compiles a script that reads only streams and calls only built-in functions.
    pub fn compile(text: &str) -> Result<Query, Diagnostic> {
        Query::compile_with(text, &saql::Options::default())
    }

    /// Compiles a script with reference inputs, functions of your own or a compatibility level.
    pub fn compile_with(text: &str, options: &saql::Options) -> Result<Query, Diagnostic> {
        Ok(Query::from_plan(Arc::new(saql::compile(text, options)?.optimize())))
    }

    /// The query of an optimized plan.
    #[doc(hidden)]
    pub fn from_plan(plan: Arc<Plan>) -> Query {
        Query { plan }
    }

    /// What the compiler had doubts about.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.plan.warnings
    }

    /// Starts a session in which you set the watermark.
    pub fn start(&self, options: SessionOptions) -> Result<Session, SessionError> {
        Session::new(self.plan.clone(), options)
    }

    /// Starts a session whose watermark follows the events and the clock, as a live job's does.
    /// `time` takes the place of the options' `revise_for`.
    pub fn start_live(
        &self,
        options: SessionOptions,
        time: TimeSettings,
    ) -> Result<LiveSession, SessionError> {
        LiveSession::new(self.plan.clone(), options, time)
    }
}

/// How a session runs.
#[derive(Clone, Debug)]
pub struct SessionOptions {
    /// The number of threads. All cores by default.
    pub workers: usize,
    /// How far behind the watermark an event may be pushed or retracted, and still correct the
    /// results; an hour by default. With `None`, results are final and nothing is kept to revise
    /// them.
    pub revise_for: Option<Ticks>,
    /// The rows of each reference input.
    pub references: Vec<(Name, Vec<Record>)>,
}

impl Default for SessionOptions {
    fn default() -> SessionOptions {
        SessionOptions {
            workers: super::all_cores(),
            revise_for: Some(TimeSettings::default().revise_for),
            references: Vec::new(),
        }
    }
}

/// A row that is added to an output, or taken back from it.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// The output's name.
    pub output: Name,
    /// The row.
    pub row: Record,
    /// Its timestamp.
    pub time: Timestamp,
    /// With `time`, tells it from the output's other rows.
    pub origin: Origin,
    /// 1 adds it. -1 takes back the row that was added with the same time, origin and values.
    pub diff: Diff,
}

/// What came of one step of a session.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Changes {
    /// Output by output, in order of time and origin. A row is taken back before it is replaced.
    pub rows: Vec<Change>,
    /// The events and rows that were set aside.
    pub rejects: Vec<Reject>,
}

/// Why a session could not do what was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SessionError {
    /// The query reads no stream of this name.
    #[error("the query reads no stream called `{0}`")]
    UnknownInput(Name),
    /// The options lack the rows of a reference input.
    #[error("no rows were given for the reference input `{0}`")]
    MissingReference(Name),
    /// The session was started without `revise_for`, or the receipt is another session's.
    #[error("only a session started with `revise_for` can retract, and only its own events")]
    CannotRetract,
    /// A time is outside the years 1 to 9999.
    #[error("an arrival time must be in the years 1 to 9999")]
    ArrivalOutOfRange,
    /// A worker failed. The session is of no further use.
    #[error(transparent)]
    Worker(#[from] Failure),
}
