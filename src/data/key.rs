//! Values as keys of groups and partitions.
//!
//! Keys compare by content: NULL equals NULL, `1` equals `1.0` but not `'1'`, and a record's field
//! names count without regard to case or order. Hashes are the same on every machine, because they
//! choose workers and go into origins.

use std::borrow::Borrow;
use std::sync::Arc;

use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Column, Record, Value, ValueRef};

/// The values of one key, each in its [`canonical`] form.
pub type Key = SmallVec<[Value; 1]>;

/// The bigint equal to `float`, if there is one.
#[inline]
pub fn whole(float: f64) -> Option<i64> {
    let int = float as i64;
    (int as f64 == float && int != i64::MAX).then_some(int)
}

/// Whether `value` is certain to be its own [`canonical`] form.
#[inline]
pub fn is_canonical(value: ValueRef<'_>) -> bool {
    match value {
        ValueRef::Float(float) => whole(float).is_none(),
        ValueRef::Array(_) | ValueRef::Record(_) => false,
        _ => true,
    }
}

/// The one value that stands for all that are the same key as `value`.
#[inline]
pub fn canonical(value: ValueRef<'_>) -> Value {
    match value {
        ValueRef::Float(float) => whole(float).map_or(Value::Float(float), Value::Int),
        ValueRef::Array(array) => Value::Array(array.iter().map(|v| canonical(v.view())).collect()),
        ValueRef::Record(record) => {
            let mut fields: Vec<_> =
                record.iter().map(|(name, v)| (name.to_lowercase(), canonical(v.view()))).collect();
            fields.sort_unstable_by(|a, b| a.0.cmp(&b.0));
            let (names, values): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
            Value::Record(Record::new(names.into(), values))
        }
        _ => value.to_value(),
    }
}

/// Whether two values are the same key.
#[inline(always)]
pub fn same(a: ValueRef<'_>, b: ValueRef<'_>) -> bool {
    match (a, b) {
        (ValueRef::Text(a), ValueRef::Text(b)) => same_bytes(a.as_bytes(), b.as_bytes()),
        (ValueRef::Int(a), ValueRef::Int(b)) => a == b,
        _ => same_by_content(a, b),
    }
}

/// Most keys are short enough to compare as two pieces, which saves a call for each row.
#[inline(always)]
pub fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    match a.len() {
        length if length != b.len() => false,
        8..=16 => a.first_chunk::<8>() == b.first_chunk() && a.last_chunk::<8>() == b.last_chunk(),
        17..=32 => {
            a.first_chunk::<16>() == b.first_chunk() && a.last_chunk::<16>() == b.last_chunk()
        }
        4..8 => a.first_chunk::<4>() == b.first_chunk() && a.last_chunk::<4>() == b.last_chunk(),
        _ => a == b,
    }
}

fn same_by_content(a: ValueRef<'_>, b: ValueRef<'_>) -> bool {
    canonical(a) == canonical(b)
}

/// The hash of a key that goes on with `value`, given the hash of what came before it.
#[inline]
pub fn hash(value: ValueRef<'_>, seed: u64) -> u64 {
    let word = |tag: u64, bits: u64| xxh3_64_with_seed(&bits.to_le_bytes(), seed.wrapping_add(tag));
    match value {
        ValueRef::Text(text) => xxh3_64_with_seed(text.as_bytes(), seed),
        ValueRef::Null => word(1, 0),
        ValueRef::Bit(bit) => word(2, bit.into()),
        ValueRef::Int(int) => word(3, int as u64),
        ValueRef::Float(float) => {
            whole(float).map_or_else(|| word(4, float.to_bits()), |int| word(3, int as u64))
        }
        ValueRef::Time(time) => word(5, time.0 as u64),
        ValueRef::Array(array) => array.iter().fold(word(6, 0), |seed, v| hash(v.view(), seed)),
        ValueRef::Record(record) => record.iter().fold(word(7, 0), |sum, (name, value)| {
            sum.wrapping_add(hash(value.view(), hash(ValueRef::Text(&name.to_lowercase()), 0)))
        }),
    }
}

/// The hash of each row's key.
pub fn hash_rows(columns: &[Arc<Column>], rows: usize) -> Vec<u64> {
    let mut hashes = vec![0; rows];
    for column in columns {
        match &**column {
            Column::Text(texts) => (hashes.iter_mut().enumerate())
                .for_each(|(row, seed)| *seed = xxh3_64_with_seed(texts.bytes(row), *seed)),
            _ => (hashes.iter_mut().enumerate())
                .for_each(|(row, seed)| *seed = hash(column.get(row), *seed)),
        }
    }
    hashes
}

/// One row's key.
#[inline]
pub fn of_row(columns: &[impl Borrow<Column>], row: usize) -> Key {
    match columns {
        [only] => Key::from_buf([canonical(only.borrow().get(row))]),
        _ => columns.iter().map(|column| canonical(column.borrow().get(row))).collect(),
    }
}

/// Whether a row has `key`.
#[inline(always)]
pub fn row_has(columns: &[impl Borrow<Column>], row: usize, key: &[Value]) -> bool {
    if let ([column], [Value::Text(text)]) = (columns, key)
        && let Column::Text(texts) = column.borrow()
    {
        return same_bytes(texts.bytes(row), text.as_bytes());
    }
    columns.iter().zip(key).all(|(column, value)| same(column.borrow().get(row), value.view()))
}
