//! The most that a script may ask for. Past any of these it is refused when compiled.

use crate::data::{DAY, Ticks};
use crate::diagnostic::{Code, Diagnostic, Span};

/// The bytes in a script.
pub const SCRIPT_BYTES: usize = 1 << 20;
/// The levels in an expression. `a + b + c` has three; `AND`, `OR` and `IN` lists are flat.
pub const EXPRESSION_DEPTH: usize = 128;
/// The levels of brackets around queries, joins and patterns.
pub const QUERY_DEPTH: usize = 32;
/// The parts in all of a script's expressions, once `*`, `BETWEEN`, `IN` and `CASE` are spelt out.
pub const EXPRESSION_PARTS: usize = 1_000_000;
/// The operators in a plan.
pub const OPERATORS: usize = 4096;
/// The different names of fields and columns that a script reads.
pub const NAMES: usize = 10_000;
/// The sources in one `FROM`.
pub const SOURCES: usize = 256;
/// The columns in a row, and the keys, aggregates or pattern variables in one `SELECT`.
pub const COLUMNS: usize = 2048;
/// The length of a window, a join's bound or a `LIMIT DURATION`.
pub const DURATION: Ticks = 7 * DAY;
/// The hopping windows that one event falls in.
pub const HOPS_PER_WINDOW: usize = 1_000_000;
/// The variables in a `PATTERN`, once its counted repeats are spelt out.
pub const PATTERN_LENGTH: usize = 1000;
/// The values that an anomaly function remembers, and the rows that `LAG` goes back.
pub const HISTORY: usize = 100_000;

/// Refuses the text at `span` if it brings the number of `things` past `limit`.
pub(super) fn check(count: usize, limit: usize, things: &str, span: Span) -> super::Result<()> {
    if count <= limit {
        return Ok(());
    }
    Err(Diagnostic::error(Code::Limit, format!("the query has more than {limit} {things}"))
        .at(span, "the limit is passed here"))
}
