//! The formats, and the choices that a user can make about them.

use serde::{Deserialize, Serialize};

/// How events are laid out as bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    /// JSON, written as an object on each line and read in any layout.
    Json,
    /// JSON, written as one array and read in any layout.
    JsonArray,
    /// A header, then rows. Written with commas, and read with the separator of the header.
    Csv,
    /// As [`Format::Csv`], but written with tabs.
    Tsv,
    /// An Avro object container file.
    Avro,
    /// A Parquet file.
    Parquet,
}

impl Format {
    /// The format that has this name or file extension, in any letter case.
    pub fn named(name: &str) -> Option<Format> {
        match name.to_ascii_lowercase().as_str() {
            "json" | "jsonl" | "ndjson" => Some(Format::Json),
            "json-array" => Some(Format::JsonArray),
            "csv" => Some(Format::Csv),
            "tsv" | "tab" => Some(Format::Tsv),
            "avro" => Some(Format::Avro),
            "parquet" | "pq" => Some(Format::Parquet),
            _ => None,
        }
    }

    /// Whether it is binary, and holds its own schema.
    pub fn is_packed(self) -> bool {
        matches!(self, Format::Avro | Format::Parquet)
    }
}

/// The mark between the whole part of a number in CSV and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Decimal {
    /// `1,234.5`.
    Point,
    /// `1.234,5`.
    Comma,
    /// No field is taken for a number, so all stay as they were written.
    Verbatim,
}

/// What the user has said about a format. Whatever is `None` is left to the data or the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Options {
    /// The format.
    pub format: Option<Format>,
    /// The ASCII character between CSV fields.
    pub delimiter: Option<u8>,
    /// How numbers are spelt in the CSV that is read.
    pub decimal: Option<Decimal>,
    /// Whether CSV text that looks like a formula is written, and read, as it is.
    pub keep_formulas: bool,
}
