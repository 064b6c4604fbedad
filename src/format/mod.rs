//! Bytes to columns and back. Nothing here knows where the bytes come from or go.

pub mod json;
mod options;

pub use options::{Decimal, Format, Options};

const NOT_UTF8: &str =
    "the text is not UTF-8; add its encoding to the input, such as ?encoding=windows-1252";
