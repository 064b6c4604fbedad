//! Writing a Parquet file, a row group at a time. Every value may be NULL.

use std::io::{self, Write};
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{Type, TypePtr};

use crate::data::{MICROSECOND, Name, Value};
use crate::format::packed::kind::{self, Kind};

/// A row group is ended once it has this many rows, or takes this much memory.
const GROUP: (usize, usize) = (128 << 10, 64 << 20);

pub struct Writer<'a> {
    columns: &'a [(Name, Kind)],
    out: &'a mut dyn Write,
    /// The library wants a writer that can change threads, so it is given a buffer.
    file: SerializedFileWriter<Vec<u8>>,
    leaves: Vec<Leaf>,
    rows: usize,
}

/// One column of the row group being gathered. It uses one of its lists of values.
#[derive(Clone, Default)]
struct Leaf {
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
    bits: Vec<bool>,
    ints: Vec<i64>,
    floats: Vec<f64>,
    text: Vec<u8>,
    text_ends: Vec<usize>,
}

/// The levels of an entry, and how many lists enclose it.
#[derive(Clone, Copy, Default)]
struct Levels {
    definition: i16,
    repetition: i16,
    lists: i16,
}

impl<'a> Writer<'a> {
    pub fn new(columns: &'a [(Name, Kind)], out: &'a mut dyn Write) -> io::Result<Writer<'a>> {
        let schema = Type::group_type_builder("schema").with_fields(fields(columns)?).build()?;
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let file = SerializedFileWriter::new(Vec::new(), schema.into(), properties.into())?;
        let leaves = vec![Leaf::default(); file.schema_descr().num_columns()];
        Ok(Writer { columns, out, file, leaves, rows: 0 })
    }

    pub fn add(&mut self, row: &[Value]) -> io::Result<()> {
        let mut leaf = 0;
        for ((_, kind), value) in self.columns.iter().zip(row) {
            leaf += shred(kind, value, Levels::default(), &mut self.leaves[leaf..]);
        }
        self.rows += 1;
        let bytes = self.leaves.iter().map(|leaf| leaf.text.len() + 12 * leaf.definitions.len());
        if self.rows >= GROUP.0 || bytes.sum::<usize>() >= GROUP.1 { self.flush() } else { Ok(()) }
    }

    pub fn finish(mut self) -> io::Result<()> {
        if self.rows > 0 {
            self.flush()?;
        }
        self.out.write_all(&self.file.into_inner()?)
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut group = self.file.next_row_group()?;
        for leaf in &mut self.leaves {
            let Some(mut column) = group.next_column()? else { break };
            std::mem::take(leaf).write(column.untyped())?;
            column.close()?;
        }
        group.close()?;
        self.rows = 0;
        self.out.write_all(&std::mem::take(self.file.inner_mut()))
    }
}

impl Leaf {
    fn write(self, column: &mut ColumnWriter) -> Result<usize, ParquetError> {
        let (defined, repeated) = (Some(&self.definitions[..]), Some(&self.repetitions[..]));
        match column {
            ColumnWriter::BoolColumnWriter(it) => it.write_batch(&self.bits, defined, repeated),
            ColumnWriter::Int64ColumnWriter(it) => it.write_batch(&self.ints, defined, repeated),
            ColumnWriter::DoubleColumnWriter(it) => it.write_batch(&self.floats, defined, repeated),
            ColumnWriter::ByteArrayColumnWriter(it) => {
                let (text, mut start) = (Bytes::from(self.text), 0);
                let cut =
                    |end: &usize| text.slice(std::mem::replace(&mut start, *end)..*end).into();
                let texts: Vec<ByteArray> = self.text_ends.iter().map(cut).collect();
                it.write_batch(&texts, defined, repeated)
            }
            _ => Err(super::damaged("a column has a type that is never written")),
        }
    }
}

/// Adds `value` to the first of `leaves`, and says how many belong to `kind`.
fn shred(kind: &Kind, value: &Value, at: Levels, leaves: &mut [Leaf]) -> usize {
    let at = Levels { definition: at.definition + i16::from(!value.is_null()), ..at };
    match (kind, value) {
        (Kind::List(item), Value::Array(items)) if !items.is_empty() => {
            let mut at = Levels { definition: at.definition + 1, lists: at.lists + 1, ..at };
            items.iter().fold(0, |_, value| {
                let width = shred(item, value, at, leaves);
                at.repetition = at.lists;
                width
            })
        }
        (Kind::List(item), _) => shred(item, &Value::Null, at, leaves),
        (Kind::Record(fields), _) if !fields.is_empty() => {
            fields.iter().enumerate().fold(0, |leaf, (hint, (name, own))| {
                let value = match value {
                    Value::Record(record) => kind::field(record, hint, name),
                    _ => &Value::Null,
                };
                leaf + shred(own, value, at, &mut leaves[leaf..])
            })
        }
        _ => {
            let leaf = &mut leaves[0];
            leaf.definitions.push(at.definition);
            leaf.repetitions.push(at.repetition);
            match (kind, value) {
                (_, Value::Null) => {}
                (Kind::Bit, Value::Bit(bit)) => leaf.bits.push(*bit),
                (Kind::Int { .. }, Value::Int(int)) => leaf.ints.push(*int),
                (Kind::Float, _) => leaf.floats.push(kind::float(value)),
                (Kind::Time { micros, .. }, _) => {
                    let in_unit = |ticks| if *micros { ticks / MICROSECOND } else { ticks * 100 };
                    leaf.ints.extend(kind::ticks_since_1970(value).map(in_unit));
                }
                _ => {
                    leaf.text.extend_from_slice(&kind::text(value));
                    leaf.text_ends.push(leaf.text.len());
                }
            }
            1
        }
    }
}

fn fields(columns: &[(Name, Kind)]) -> Result<Vec<TypePtr>, ParquetError> {
    columns.iter().map(|(name, kind)| field(name, kind)).collect()
}

fn field(name: &str, kind: &Kind) -> Result<TypePtr, ParquetError> {
    let group = Type::group_type_builder(name).with_repetition(Repetition::OPTIONAL);
    let (physical, logical) = match kind {
        Kind::List(item) => {
            let list = Type::group_type_builder("list").with_repetition(Repetition::REPEATED);
            let list = list.with_fields(vec![field("element", item)?]).build()?;
            let group = group.with_logical_type(Some(LogicalType::List));
            return group.with_fields(vec![list.into()]).build().map(Arc::new);
        }
        Kind::Record(own) if !own.is_empty() => {
            return group.with_fields(fields(own)?).build().map(Arc::new);
        }
        Kind::Bit => (Physical::BOOLEAN, None),
        Kind::Int { .. } => (Physical::INT64, None),
        Kind::Float => (Physical::DOUBLE, None),
        Kind::Time { micros, .. } => {
            let unit = if *micros { TimeUnit::MICROS } else { TimeUnit::NANOS };
            (Physical::INT64, Some(LogicalType::timestamp(true, unit)))
        }
        // A group must have a field, so a record that never has one is the text `{}`.
        Kind::Null | Kind::Text | Kind::Record(_) => {
            (Physical::BYTE_ARRAY, Some(LogicalType::String))
        }
    };
    let leaf = Type::primitive_type_builder(name, physical).with_repetition(Repetition::OPTIONAL);
    leaf.with_logical_type(logical).build().map(Arc::new)
}
