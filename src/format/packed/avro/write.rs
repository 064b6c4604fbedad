//! Writing an Avro file. Every value may be NULL, and a datetime is text, as it is from Azure.

use std::collections::HashSet;
use std::io::{self, Write};

use serde_json::{Value as Json, json};
use xxhash_rust::xxh3::xxh3_128;

use super::{CODEC_KEY, MAGIC, SCHEMA_KEY};
use crate::data::{Name, Value};
use crate::format::Compression;
use crate::format::packed::kind::{self, Kind};

const BLOCK_BYTES: usize = 256 << 10;

pub struct Writer<'a> {
    columns: &'a [(Name, Kind)],
    out: &'a mut dyn Write,
    marker: [u8; 16],
    block: Vec<u8>,
    rows: i64,
}

impl<'a> Writer<'a> {
    pub fn new(columns: &'a [(Name, Kind)], out: &'a mut dyn Write) -> io::Result<Writer<'a>> {
        let schema = record_schema(columns, &mut 0).to_string();
        // Not random, so that the same rows give the same bytes.
        let marker = xxh3_128(schema.as_bytes()).to_le_bytes();
        let mut header = MAGIC.to_vec();
        long(2, &mut header);
        for text in [SCHEMA_KEY, schema.as_bytes(), CODEC_KEY, b"deflate"] {
            counted(text, &mut header);
        }
        long(0, &mut header);
        header.extend(marker);
        out.write_all(&header)?;
        Ok(Writer { columns, out, marker, block: Vec::new(), rows: 0 })
    }

    pub fn add(&mut self, row: &[Value]) -> io::Result<()> {
        for ((_, kind), value) in self.columns.iter().zip(row) {
            encode(kind, value, &mut self.block);
        }
        self.rows += 1;
        if self.block.len() >= BLOCK_BYTES { self.flush() } else { Ok(()) }
    }

    /// Ends the block. The file is whole after any.
    pub fn flush(&mut self) -> io::Result<()> {
        if self.rows == 0 {
            return Ok(());
        }
        let (mut packed, mut framed) = (Vec::new(), Vec::new());
        Compression::Deflate.write(&mut packed, |out| out.write_all(&self.block))?;
        self.block.clear();
        long(std::mem::take(&mut self.rows), &mut framed);
        counted(&packed, &mut framed);
        framed.extend(self.marker);
        self.out.write_all(&framed)
    }
}

/// `records` counts those so far, since each needs a name of its own.
fn record_schema(fields: &[(Name, Kind)], records: &mut usize) -> Json {
    let name = if *records == 0 { "Row".into() } else { format!("Record{records}") };
    *records += 1;
    let mut taken = fields.iter().map(|(name, _)| name.to_lowercase()).collect();
    let field = |(name, kind): &(Name, Kind)| json!({"name": field_name(name, &mut taken), "type": schema(kind, records), "default": null});
    json!({"type": "record", "name": name, "fields": fields.iter().map(field).collect::<Json>()})
}

fn schema(kind: &Kind, records: &mut usize) -> Json {
    let own = match kind {
        Kind::Bit => json!("boolean"),
        Kind::Int { .. } => json!("long"),
        Kind::Float => json!("double"),
        Kind::Null | Kind::Time { .. } | Kind::Text => json!("string"),
        Kind::List(item) => json!({"type": "array", "items": schema(item, records)}),
        Kind::Record(fields) => record_schema(fields, records),
    };
    json!(["null", own])
}

/// Avro's names have only ASCII letters, digits and `_`, and no digit first.
fn field_name(name: &str, taken: &mut HashSet<Name>) -> String {
    let mut fit = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if !fit.starts_with(|c: char| !c.is_ascii_digit()) {
        fit.insert(0, '_');
    }
    while fit != name && !taken.insert(fit.to_lowercase().into()) {
        fit.push('_');
    }
    fit
}

fn encode(kind: &Kind, value: &Value, out: &mut Vec<u8>) {
    long((!value.is_null()).into(), out);
    match (kind, value) {
        (_, Value::Null) => {}
        (Kind::Bit, Value::Bit(bit)) => out.push((*bit).into()),
        (Kind::Int { .. }, Value::Int(int)) => long(*int, out),
        (Kind::Float, _) => out.extend(kind::float(value).to_le_bytes()),
        (Kind::List(item), Value::Array(items)) => {
            if !items.is_empty() {
                long(items.len() as i64, out);
                items.iter().for_each(|value| encode(item, value, out));
            }
            long(0, out);
        }
        (Kind::Record(fields), Value::Record(record)) => {
            for (at, (name, own)) in fields.iter().enumerate() {
                encode(own, kind::field(record, at, name), out);
            }
        }
        _ => counted(&kind::text(value), out),
    }
}

fn long(number: i64, out: &mut Vec<u8>) {
    let mut zigzag = (number << 1 ^ number >> 63) as u64;
    while zigzag >= 0x80 {
        out.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    out.push(zigzag as u8);
}

fn counted(bytes: &[u8], out: &mut Vec<u8>) {
    long(bytes.len() as i64, out);
    out.extend_from_slice(bytes);
}
