//! JSON.

mod keys;
mod parse;
mod write;

pub use parse::parse_value;
pub use write::write_value;
