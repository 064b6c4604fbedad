//! Avro object container files.
//!
//! The fields that are not wanted are stepped over, and the others go straight into columns.

mod container;
mod datum;
mod decoder;
mod schema;
mod write;

pub use container::Container;
pub use decoder::Decoder;
pub use write::Writer;

const MAGIC: &[u8] = b"Obj\x01";
const SCHEMA_KEY: &[u8] = b"avro.schema";
const CODEC_KEY: &[u8] = b"avro.codec";
