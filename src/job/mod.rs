//! Jobs: a plan bound to its inputs and outputs, and the clocks that drive it.

mod time;

pub use time::{OnLate, TimeSettings};
