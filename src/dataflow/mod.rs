//! From a plan to timely and differential operators, and the threads that run them.
//!
//! Rows travel as differential collections of [`Batch`]es, stamped with an [`Epoch`]. Every
//! operator takes retractions. Those that keep no state just carry each row's difference through;
//! those that look along a key's timeline share one mechanism, in [`timeline`].

mod analytic;
mod computation;
mod epoch;
mod group;
mod intake;
mod join;
mod lookup;
mod network;
mod operator;
mod out;
mod pattern;
mod program;
mod reject;
mod runner;
mod select;
mod sequencer;
mod shard;
mod sink;
mod timeline;
mod unnest;
mod wire;

pub use computation::{Computation, Failure};
pub use epoch::Epoch;
pub use network::{Connection, Network};
pub use operator::Holding;
pub use program::{Program, Revision};
pub use reject::{Reason, Reject};
pub use runner::{Runner, Stopped};
pub use sequencer::net_changes;
pub use sink::{OrderedSink, Sink};
pub use wire::Flat;

use crate::data::{Batch, Origin, Timestamp};

/// The changing rows of one node.
type Rows<'scope> = differential_dataflow::Collection<'scope, Epoch, Batch>;

/// What rows are ordered by.
type Place = (Timestamp, Origin);

/// How many rows an operator gives before it lets those downstream run. This bounds the memory
/// that a join or a window with a great many results can take.
const ROWS_PER_TURN: usize = 32 * 1024;

impl timely::Accountable for Batch {
    fn record_count(&self) -> i64 {
        self.len() as i64
    }
}
