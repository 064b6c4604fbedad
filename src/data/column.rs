//! Columns: the values of one field or expression for the rows of a batch.
//!
//! A column is typed while its values agree, and becomes [`Column::Mixed`] when they do not.
//! Invariant: what a query means never depends on which.

use serde::{Deserialize, Serialize};

use super::prefetch::prefetch;
use super::{Timestamp, Value, ValueRef};

/// Strings laid end to end in one buffer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Texts {
    text: String,
    /// Where each string starts, and then where the last one ends.
    bounds: Vec<usize>,
}

impl Texts {
    /// No strings, with room for `rows` of them that take `bytes` in all.
    pub fn with_capacity(rows: usize, bytes: usize) -> Texts {
        let mut bounds = Vec::with_capacity(rows + 1);
        bounds.push(0);
        Texts { text: String::with_capacity(bytes), bounds }
    }

    /// The strings that `bounds` cut `text` into, if they are ordered and cut no character.
    pub fn from_parts(text: String, bounds: Vec<usize>) -> Option<Texts> {
        let is_whole = bounds.first() == Some(&0) && bounds.last() == Some(&text.len());
        let cuts_well = || text.is_ascii() || bounds.iter().all(|at| text.is_char_boundary(*at));
        (is_whole && bounds.is_sorted() && cuts_well()).then_some(Texts { text, bounds })
    }

    /// The string at `row`.
    #[inline(always)]
    pub fn get(&self, row: usize) -> &str {
        &self.text[self.bounds[row]..self.bounds[row + 1]]
    }

    /// The bytes of the string at `row`, which take less checking.
    #[inline(always)]
    pub fn bytes(&self, row: usize) -> &[u8] {
        &self.text.as_bytes()[self.bounds[row]..self.bounds[row + 1]]
    }

    /// Appends a string.
    #[inline(always)]
    pub fn push(&mut self, text: &str) {
        self.text.push_str(text);
        self.bounds.push(self.text.len());
    }

    /// The strings, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        self.bounds.windows(2).map(|bounds| &self.text[bounds[0]..bounds[1]])
    }

    /// All the strings as one.
    pub fn joined(&self) -> &str {
        &self.text
    }

    fn truncate(&mut self, rows: usize) {
        self.bounds.truncate(rows + 1);
        self.text.truncate(self.bounds[self.bounds.len() - 1]);
    }
}

/// One value for each row of a batch. The batch knows how many rows there are.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the typed variants are those of `Value`")]
pub enum Column {
    /// The same value in every row. It cannot be appended to.
    Constant(Value),
    Bit(Vec<bool>),
    Int(Vec<i64>),
    Float(Vec<f64>),
    Time(Vec<Timestamp>),
    Text(Texts),
    /// Values of several types, NULLs, records or arrays.
    Mixed(Vec<Value>),
}

impl Default for Column {
    fn default() -> Column {
        Column::Mixed(Vec::new())
    }
}

impl Column {
    /// An empty column that will take the type of its first value, with room for `rows`.
    pub fn with_capacity(rows: usize) -> Column {
        Column::Mixed(Vec::with_capacity(rows))
    }

    /// The value at `row`.
    #[inline(always)]
    pub fn get(&self, row: usize) -> ValueRef<'_> {
        match self {
            Column::Constant(value) => value.view(),
            Column::Bit(bits) => ValueRef::Bit(bits[row]),
            Column::Int(ints) => ValueRef::Int(ints[row]),
            Column::Float(floats) => ValueRef::Float(floats[row]),
            Column::Time(times) => ValueRef::Time(times[row]),
            Column::Text(texts) => ValueRef::Text(texts.get(row)),
            Column::Mixed(values) => values[row].view(),
        }
    }

    /// Starts to load the value at `row`.
    #[inline(always)]
    pub fn prefetch(&self, row: usize) {
        match self {
            Column::Constant(_) => {}
            Column::Bit(bits) => prefetch(&bits[row]),
            Column::Int(ints) => prefetch(&ints[row]),
            Column::Float(floats) => prefetch(&floats[row]),
            Column::Time(times) => prefetch(&times[row]),
            Column::Text(texts) => prefetch(texts.bytes(row)),
            Column::Mixed(values) => prefetch(&values[row]),
        }
    }

    /// Appends a copy of `value`.
    #[inline(always)]
    pub fn push(&mut self, value: ValueRef<'_>) {
        match (&mut *self, value) {
            (Column::Bit(bits), ValueRef::Bit(bit)) => bits.push(bit),
            (Column::Int(ints), ValueRef::Int(int)) => ints.push(int),
            (Column::Float(floats), ValueRef::Float(float)) => floats.push(float),
            (Column::Time(times), ValueRef::Time(time)) => times.push(time),
            (Column::Text(texts), ValueRef::Text(text)) => texts.push(text),
            (Column::Mixed(values), ValueRef::Null) => ValueRef::Null.push_to(values),
            (Column::Mixed(values), ValueRef::Int(int)) if !values.is_empty() => {
                ValueRef::Int(int).push_to(values)
            }
            (Column::Mixed(values), ValueRef::Float(float)) if !values.is_empty() => {
                ValueRef::Float(float).push_to(values)
            }
            _ => self.push_untyped(value),
        }
    }

    /// Appends `value`, without copying it where the column can take it as it is.
    #[inline(always)]
    pub fn push_owned(&mut self, value: Value) {
        match self {
            Column::Mixed(values) if !values.is_empty() => values.push(value),
            _ => self.push(value.view()),
        }
    }

    #[inline(never)]
    fn push_untyped(&mut self, value: ValueRef<'_>) {
        match self {
            Column::Mixed(values) if values.is_empty() => {
                let rows = values.capacity();
                *self = match value {
                    ValueRef::Bit(_) => Column::Bit(Vec::with_capacity(rows)),
                    ValueRef::Int(_) => Column::Int(Vec::with_capacity(rows)),
                    ValueRef::Float(_) => Column::Float(Vec::with_capacity(rows)),
                    ValueRef::Time(_) => Column::Time(Vec::with_capacity(rows)),
                    ValueRef::Text(text) => {
                        Column::Text(Texts::with_capacity(rows, rows * (text.len() + 2).min(64)))
                    }
                    _ => return values.push(value.to_value()),
                };
                self.push(value);
            }
            Column::Mixed(values) => value.push_to(values),
            _ => {
                let earlier = (0..self.stored()).map(|row| self.get(row));
                *self = Column::Mixed(earlier.chain([value]).map(ValueRef::to_value).collect());
            }
        }
    }

    /// How many values have been appended.
    pub fn stored(&self) -> usize {
        match self {
            Column::Constant(_) => 0,
            Column::Bit(bits) => bits.len(),
            Column::Int(ints) => ints.len(),
            Column::Float(floats) => floats.len(),
            Column::Time(times) => times.len(),
            Column::Text(texts) => texts.bounds.len() - 1,
            Column::Mixed(values) => values.len(),
        }
    }

    /// Those of the first `rows` rows that are NULL.
    pub fn null_rows(&self, rows: usize) -> impl Iterator<Item = u32> {
        let may_be_null = matches!(self, Column::Mixed(_) | Column::Constant(Value::Null));
        (0..if may_be_null { rows as u32 } else { 0 })
            .filter(|&row| self.get(row as usize).is_null())
    }

    /// Drops all but the first `rows` values.
    pub fn truncate(&mut self, rows: usize) {
        match self {
            Column::Constant(_) => {}
            Column::Bit(bits) => bits.truncate(rows),
            Column::Int(ints) => ints.truncate(rows),
            Column::Float(floats) => floats.truncate(rows),
            Column::Time(times) => times.truncate(rows),
            Column::Text(texts) => texts.truncate(rows),
            Column::Mixed(values) => values.truncate(rows),
        }
    }

    /// The values at `rows`, in that order.
    pub fn take(&self, rows: &[u32]) -> Column {
        match self {
            Column::Constant(value) => Column::Constant(value.clone()),
            Column::Bit(bits) => Column::Bit(take(bits, rows)),
            Column::Int(ints) => Column::Int(take(ints, rows)),
            Column::Float(floats) => Column::Float(take(floats, rows)),
            Column::Time(times) => Column::Time(take(times, rows)),
            Column::Text(texts) => {
                let width = (texts.text.len() / texts.bounds.len() + 1).min(64);
                let mut taken = Texts::with_capacity(rows.len(), rows.len() * width);
                rows.iter().for_each(|&row| taken.push(texts.get(row as usize)));
                Column::Text(taken)
            }
            // Collecting finds a type again when the odd values were left behind.
            Column::Mixed(values) => rows.iter().map(|&row| values[row as usize].view()).collect(),
        }
    }
}

impl<'a> FromIterator<ValueRef<'a>> for Column {
    fn from_iter<I: IntoIterator<Item = ValueRef<'a>>>(values: I) -> Column {
        let values = values.into_iter();
        let mut column = Column::with_capacity(values.size_hint().0);
        values.for_each(|value| column.push(value));
        column
    }
}

impl FromIterator<Value> for Column {
    fn from_iter<I: IntoIterator<Item = Value>>(values: I) -> Column {
        let values = values.into_iter();
        let mut column = Column::with_capacity(values.size_hint().0);
        values.for_each(|value| column.push_owned(value));
        column
    }
}

/// The items at `rows`, in that order.
pub(super) fn take<T: Copy>(items: &[T], rows: &[u32]) -> Vec<T> {
    rows.iter().map(|&row| items[row as usize]).collect()
}
