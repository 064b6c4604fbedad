//! Values, the columns that hold them, and the batches in which rows travel.

mod batch;
mod column;
mod dates;
mod hash_index;
pub mod key;
mod key_table;
mod order;
mod origin;
pub mod prefetch;
mod record;
mod time;
mod value;

pub use batch::{Batch, BatchBuilder, Diff};
pub use column::{Column, Texts};
pub use dates::{DateError, DateEvidence, DateOrder, Dates, MONTHS, as_datetime};
pub use hash_index::HashIndex;
pub use key_table::{KeyTable, Keyed};
pub use order::order_of;
pub use origin::Origin;
pub use record::{Name, Record, Shape, same_name};
pub use time::{DAY, HOUR, MICROSECOND, MILLISECOND, MINUTE, SECOND, Ticks, Timestamp};
pub use time::{duration_text, format_duration, parse_duration};
pub(crate) use value::order_by_cmp;
pub use value::{Array, Text, Type, Value, ValueRef};
