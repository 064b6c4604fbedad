//! CSV, as programs, spreadsheets and people write it. Fields are text.

mod decoder;
mod formula;
mod header;
mod numbers;
mod row;
mod sample;
mod write;

pub(super) use decoder::Decoder;
pub(super) use header::Header;
pub(super) use write::Writer;

/// The separators that are recognised unasked. Where several fit equally well, the last wins.
const DELIMITERS: [u8; 4] = *b",|;\t";
