//! Bytes to columns and back. Nothing here knows where the bytes come from or go.
//!
//! A [`Layout`] is what the first bytes of a text say about all of it. With it, a [`Decoder`] can
//! begin at any event, so the parts of one text can be decoded side by side.

mod block;
mod compression;
mod csv;
mod decoder;
mod encoder;
mod events;
mod grid;
pub mod json;
mod layout;
mod options;
mod packed;
mod scan;
mod table;

pub use compression::Compression;
pub use decoder::{Decoder, LOOK_BEHIND, Stop, Window};
pub use encoder::{Encoder, LABEL, Style, beside};
pub use events::Events;
pub use grid::Grid;
pub use layout::Layout;
pub use options::{Decimal, Format, Options};
pub use packed::{Packed, PackedDecoder, Part, Stored, message_text};
pub use scan::line_ends;

const NOT_UTF8: &str =
    "the text is not UTF-8; add its encoding to the input, such as ?encoding=windows-1252";

#[cfg(test)]
pub(crate) mod samples;
#[cfg(test)]
mod tests;
