//! Parquet files. The library reads and writes pages; this turns its columns into ours.

mod decoder;
mod footer;
mod leaf;
mod nesting;
mod tree;
mod write;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use decoder::Decoder;
pub use footer::Footer;
use parquet::errors::ParquetError;
pub use write::Writer;

/// Runs a read. The library trusts some of what a file says, and panics where that is false.
fn guarded<T>(read: impl FnOnce() -> Result<T, ParquetError>) -> Result<T, String> {
    match catch_unwind(AssertUnwindSafe(read)) {
        Ok(Err(ParquetError::General(cause) | ParquetError::EOF(cause))) => Err(cause),
        Ok(outcome) => outcome.map_err(|error| error.to_string()),
        Err(_) => Err("it contradicts itself".into()),
    }
}

fn damaged(cause: &str) -> ParquetError {
    ParquetError::General(cause.into())
}
