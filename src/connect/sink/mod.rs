//! What every kind of output implements.
//!
//! Invariant: after a failure or a crash a sink is opened afresh, and is given again all that came
//! since its last flush: the same rows, in the same order, with the same numbers and ids.

mod guarded;
mod rows;
mod spooled;

use std::fmt::Display;
use std::io;
use std::ops::Range;
use std::time::Duration;

pub(super) use guarded::Guarded;
pub use rows::{Row, RowBuffer, RowId, Rows};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
pub use spooled::{Refused, SpooledOutput};

use crate::data::{Name, Timestamp};

/// The wait after a failure, which doubles from the first up to the second.
pub const RETRY: [Duration; 2] = [Duration::from_millis(50), Duration::from_secs(5)];

/// An output's URL, checked. Making one touches no network.
pub trait Destination: Send + Sync {
    /// How it must be driven.
    fn manner(&self) -> Manner;

    /// Connects. It may block, as may every method of the sink.
    fn open(&self, output: &OutputInfo) -> Result<Box<dyn Sink>, SinkError>;
}

/// How a sink must be driven.
#[derive(Clone, Copy, Debug, Default)]
pub struct Manner {
    /// Whether it applies retractions. If not, it is given none.
    pub deletes: bool,
    /// Whether old results would reach people or programs, so that a job must say where it starts.
    pub needs_start: bool,
    /// How long its rows may wait for a flush. With `None` they are flushed at once, and after a
    /// crash only the last writes come again, cut as they were.
    pub gathers: Option<Duration>,
}

/// The output whose rows a sink takes.
#[derive(Clone, Debug)]
pub struct OutputInfo {
    /// Its alias.
    pub name: Name,
    /// Its columns, unless each row has its own.
    pub columns: Option<Vec<Name>>,
    /// Tells its rows from those of every other output. A crash does not change it.
    pub writer: u64,
}

/// An open output.
pub trait Sink {
    /// Called after opening, and before each run of writes. A change to `note` is stored first.
    fn prepare(&mut self, _note: &mut Note) -> Result<(), SinkError> {
        Ok(())
    }

    /// Takes `rows`, and says which of them can never go in.
    fn write(&mut self, rows: &Rows, note: &mut Note) -> Result<Vec<Refusal>, SinkError>;

    /// Makes all that was written durable. `note` is stored afterwards.
    fn flush(&mut self, _note: &mut Note) -> Result<(), SinkError> {
        Ok(())
    }

    /// Removes the rows stamped in `range`. Asked only of a sink that [deletes](Manner::deletes).
    fn delete_range(&mut self, _range: &Range<Timestamp>) -> Result<(), SinkError> {
        Ok(())
    }
}

/// What a sink keeps for itself, stored with its position.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Note(serde_json::Value);

impl Note {
    /// What was last set, if anything was.
    pub fn get<T: DeserializeOwned>(&self) -> Option<T> {
        T::deserialize(&self.0).ok()
    }

    /// Replaces it.
    pub fn set(&mut self, value: &impl Serialize) {
        self.0 = serde_json::json!(value);
    }
}

/// A row that can never go in.
#[derive(Clone, Debug)]
pub struct Refusal {
    /// Its place among the rows of the write.
    pub index: usize,
    /// Why.
    pub cause: String,
}

/// Why a sink cannot go on.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SinkError {
    /// It may pass by itself.
    #[error("{cause}")]
    Retry {
        /// What went wrong.
        cause: String,
        /// How long the service asks to be left alone.
        after: Option<Duration>,
    },
    /// Someone must act. It names the column, the right or the setting at fault.
    #[error("{0}")]
    Paused(String),
    /// The reader has gone, as `head` does.
    #[error("its reader has gone")]
    Closed,
}

impl SinkError {
    /// Trouble that may pass by itself.
    pub fn retry(cause: impl Display) -> SinkError {
        SinkError::Retry { cause: cause.to_string(), after: None }
    }

    /// Trouble that needs someone to act.
    pub fn paused(cause: impl Display) -> SinkError {
        SinkError::Paused(cause.to_string())
    }
}

/// The failure of a local file or stream.
impl From<io::Error> for SinkError {
    fn from(error: io::Error) -> SinkError {
        let has_gone = error.kind() == io::ErrorKind::BrokenPipe;
        if has_gone { SinkError::Closed } else { SinkError::paused(error) }
    }
}
