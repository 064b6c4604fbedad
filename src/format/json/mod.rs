//! JSON: objects one after another or in an array, on one line each or on several.

mod decoder;
mod framing;
mod keys;
mod parse;
mod recover;
mod template;
mod text;
mod write;

pub(super) use decoder::Decoder;
pub(super) use framing::Framing;
pub(super) use parse::DEEPEST;
pub use parse::parse_value;
pub(super) use write::write_fields;
pub use write::{put_first, write_value};
