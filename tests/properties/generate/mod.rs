//! Seeded queries and events.
//!
//! Events, reference rows and every step of a query have the same four fields, so that any operator
//! can read any other:
//!
//! | Field | Holds, unless it is NULL or missing |
//! |---|---|
//! | `k` | A key of any type, in several spellings |
//! | `g` | Text |
//! | `v` | A number of any size, or text that spells one |
//! | `w` | A small bigint |

mod events;
mod expressions;
mod queries;

use fastrand::Rng;

pub use events::{Arrival, reference_rows, streams};
pub use queries::{Operator, Script, functions};

/// The name of the reference input.
pub const TABLE: &str = "devices";

/// How the names start of columns of floats whose last digits depend on the method.
pub const APPROXIMATE: &str = "near_";

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// True one time in `times`.
pub fn one_in(rng: &mut Rng, times: u32) -> bool {
    rng.u32(..times) == 0
}
