//! Reading one column of one row group.

use std::sync::Arc;

use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{DataType, Int96};
use parquet::errors::ParquetError;
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescriptor;

use super::damaged;
use crate::data::{Column, Value, ValueRef};
use crate::format::packed::Stored;
use crate::format::packed::meaning::{Flaw, Meaning, OUT_OF_TIME, Unit};

/// How many events are taken from the library at a time, so that its values stay in the cache.
const STEP: usize = 2048;

pub struct Leaf {
    reader: ColumnReader,
    meaning: Meaning,
}

/// What a leaf has for some events, and a place in it.
#[derive(Default)]
pub struct Entries {
    /// The values that are not NULL.
    pub values: Column,
    /// Those of them that cannot be held, in order.
    flaws: Vec<(usize, Flaw)>,
    /// Either is empty if the column has no such levels.
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
    entry: usize,
    value: usize,
}

impl Leaf {
    pub fn open(
        stored: &Arc<Stored>,
        group: &RowGroupMetaData,
        column: usize,
    ) -> Result<Leaf, ParquetError> {
        let column = group.columns().get(column).ok_or_else(|| damaged("a column is missing"))?;
        let pages =
            SerializedPageReader::new(stored.clone(), column, group.num_rows() as usize, None)?;
        let reader = get_column_reader(column.column_descr_ptr(), Box::new(pages));
        Ok(Leaf { reader, meaning: meaning(column.column_descr()) })
    }

    /// Steps over `skip` events, and reads `rows`.
    pub fn read(&mut self, skip: usize, rows: usize) -> Result<Entries, ParquetError> {
        let (meaning, span) = (self.meaning, (skip, rows));
        match &mut self.reader {
            ColumnReader::BoolColumnReader(reader) => read(reader, span, |bits, into| {
                bits.iter().for_each(|bit| into.values.push(ValueRef::Bit(*bit)));
            }),
            ColumnReader::Int32ColumnReader(reader) => read(reader, span, |ints, into| {
                let unsigned = meaning == Meaning::Unsigned;
                let widen = |int: &i32| if unsigned { (*int as u32).into() } else { (*int).into() };
                into.add_ints(meaning, ints.iter().map(widen));
            }),
            ColumnReader::Int64ColumnReader(reader) => {
                read(reader, span, |ints, into| into.add_ints(meaning, ints.iter().copied()))
            }
            ColumnReader::Int96ColumnReader(reader) => read(reader, span, |times, into| {
                times.iter().for_each(|time| into.add(julian(time)));
            }),
            ColumnReader::FloatColumnReader(reader) => read(reader, span, |floats, into| {
                into.add_floats(floats.iter().map(|float| f64::from(*float)));
            }),
            ColumnReader::DoubleColumnReader(reader) => {
                read(reader, span, |floats, into| into.add_floats(floats.iter().copied()))
            }
            ColumnReader::ByteArrayColumnReader(reader) => read(reader, span, |runs, into| {
                into.add_bytes(meaning, runs.iter().map(|run| run.data()));
            }),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                read(reader, span, |runs, into| {
                    into.add_bytes(meaning, runs.iter().map(|run| run.data()));
                })
            }
        }
    }
}

fn read<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    (skip, rows): (usize, usize),
    convert: impl Fn(&[T::T], &mut Entries),
) -> Result<Entries, ParquetError> {
    let mut entries = Entries { values: Column::with_capacity(rows), ..Entries::default() };
    let (mut values, mut done) = (Vec::new(), reader.skip_records(skip)?);
    while done < skip + rows {
        let (definitions, repetitions) = (&mut entries.definitions, &mut entries.repetitions);
        let step = STEP.min(skip + rows - done);
        match reader.read_records(step, Some(definitions), Some(repetitions), &mut values)? {
            (0, ..) => return Err(damaged("a column has too few values")),
            (records, ..) => done += records,
        }
        convert(&values, &mut entries);
        values.clear();
    }
    Ok(entries)
}

impl Entries {
    /// Whether there is one sound value for each of `rows` events.
    pub fn is_plain(&self, rows: usize) -> bool {
        self.values.stored() == rows && self.flaws.is_empty()
    }

    pub fn definition(&self) -> i16 {
        self.definitions.get(self.entry).copied().unwrap_or(0)
    }

    pub fn repetition(&self) -> i16 {
        self.repetitions.get(self.entry).copied().unwrap_or(0)
    }

    /// Steps over an entry that has no value.
    pub fn pass(&mut self) {
        self.entry += 1;
    }

    pub fn next_value(&mut self, flaw: &mut Option<Flaw>) -> Value {
        let at = self.value;
        (self.entry, self.value) = (self.entry + 1, at + 1);
        if let Ok(found) = self.flaws.binary_search_by_key(&at, |(at, _)| *at) {
            *flaw = Some(self.flaws[found].1);
        } else if at >= self.values.stored() {
            *flaw = Some("the columns disagree on how values are nested");
            return Value::Null;
        }
        self.values.get(at).to_value()
    }

    fn add(&mut self, value: Result<Value, Flaw>) {
        self.flaws.extend(value.as_ref().err().map(|flaw| (self.values.stored(), *flaw)));
        self.values.push_owned(value.unwrap_or_default());
    }

    #[inline(always)]
    fn add_ints(&mut self, meaning: Meaning, ints: impl Iterator<Item = i64>) {
        for int in ints {
            match (meaning, &mut self.values) {
                (Meaning::Plain, values) => values.push(ValueRef::Int(int)),
                (Meaning::Instant(unit), Column::Time(times))
                    if let Some(time) = unit.instant(int) =>
                {
                    times.push(time);
                }
                _ => self.add(meaning.of_int(int)),
            }
        }
    }

    #[inline(always)]
    fn add_floats(&mut self, floats: impl Iterator<Item = f64> + Clone) {
        match &mut self.values {
            Column::Float(own) if floats.clone().all(f64::is_finite) => own.extend(floats),
            values => floats.for_each(|float| values.push_owned(float.into())),
        }
    }

    #[inline(always)]
    fn add_bytes<'a>(&mut self, meaning: Meaning, runs: impl Iterator<Item = &'a [u8]> + Clone) {
        // One check of them all costs far less than a check of each.
        let mut joined = Vec::new();
        runs.clone().for_each(|run| joined.extend_from_slice(run));
        let mut rest =
            simdutf8::basic::from_utf8(&joined).ok().filter(|_| meaning == Meaning::Text);
        for run in runs {
            let split = rest.and_then(|rest| rest.split_at_checked(run.len()));
            match split {
                Some((text, _)) => self.values.push(ValueRef::Text(text)),
                None => self.add(meaning.of_bytes(run)),
            }
            rest = split.map(|(_, rest)| rest);
        }
    }
}

/// The timestamp of early writers: the nanosecond of a day, and that day's Julian number.
fn julian(time: &Int96) -> Result<Value, Flaw> {
    const JULIAN_1970: i64 = 2_440_588;
    let words = time.data();
    let nanos = i64::from(words[1]) << 32 | i64::from(words[0]);
    let day = Unit::Days.instant(i64::from(words[2]) - JULIAN_1970);
    day.and_then(|day| day.checked_add(nanos.div_euclid(100))).map(Value::Time).ok_or(OUT_OF_TIME)
}

fn meaning(column: &ColumnDescriptor) -> Meaning {
    let unit = |unit: &TimeUnit| match unit {
        TimeUnit::MILLIS => Unit::Millis,
        TimeUnit::MICROS => Unit::Micros,
        TimeUnit::NANOS => Unit::Nanos,
    };
    use ConvertedType::*;
    match (column.logical_type_ref(), column.converted_type()) {
        (Some(LogicalType::Timestamp(time)), _) => Meaning::Instant(unit(&time.unit)),
        (Some(LogicalType::Time(time)), _) => Meaning::TimeOfDay(unit(&time.unit)),
        (Some(LogicalType::Uuid), _) => Meaning::Uuid,
        (Some(LogicalType::Float16), _) => Meaning::HalfFloat,
        (_, UTF8 | ENUM | JSON) => Meaning::Text,
        (_, DECIMAL) => column.type_scale().try_into().map_or(Meaning::Plain, Meaning::Decimal),
        (_, DATE) => Meaning::Instant(Unit::Days),
        (_, TIMESTAMP_MILLIS) => Meaning::Instant(Unit::Millis),
        (_, TIMESTAMP_MICROS) => Meaning::Instant(Unit::Micros),
        (_, TIME_MILLIS) => Meaning::TimeOfDay(Unit::Millis),
        (_, TIME_MICROS) => Meaning::TimeOfDay(Unit::Micros),
        (_, UINT_32 | UINT_64) => Meaning::Unsigned,
        _ => Meaning::Plain,
    }
}
