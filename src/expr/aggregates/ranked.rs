//! The aggregates that care about the order of rows.
//!
//! A row that is kept becomes one array, `[sort keys..., time, origin, value]`, whose plain order is
//! the order wanted. Where no row can be taken back, one that cannot be among the first is dropped
//! before its array is made. A value that is a record lies there as its fields, until it is a result.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::bag::Bag;
use super::{Aggregate, AggregateCall, Reducer};
use crate::data::prefetch::prefetch;
use crate::data::{Array, Column, Origin, Record, Shape, Timestamp, Value, ValueRef, key};
use crate::expr::records::RecordMaker;
use crate::expr::{Context, Expr, Fault, RecordExpr, Scalar};

/// The entries of some rows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Ranked {
    /// How many parts the sort keys take.
    keys: u32,
    /// How many the value takes.
    values: u32,
    /// Whether all that tie with an entry are kept if it is.
    ties: bool,
    /// The greatest rank that is kept.
    most: usize,
    /// The entry of that rank, once there is one.
    bar: Option<Array>,
    /// `None` until there is one, and for good if only the bar is kept.
    entries: Option<Box<Bag>>,
}

impl Ranked {
    /// The state of no rows for `call`, and what goes into it.
    pub(super) fn of(call: &AggregateCall) -> (Ranked, Vec<Expr>) {
        let mut inputs = Vec::new();
        for key in &call.order {
            let parts: &[_] =
                if key.descending { &[Part::Type, Part::Reversed] } else { &[Part::Whole] };
            let part =
                |part: &Part| Expr::Call(Arc::new(*part), vec![key.value.clone()], call.span);
            inputs.extend(parts.iter().map(part));
        }
        let (most, ties) = match call.function {
            Aggregate::TopOne => (1, false),
            Aggregate::CollectTop(count) => (count, true),
            _ => (usize::MAX, true),
        };
        let keys = inputs.len() as u32;
        match &call.argument {
            Expr::Record(record) => {
                inputs.extend(record.items().iter().map(|item| item.value.clone()))
            }
            value => inputs.push(value.clone()),
        }
        let values = inputs.len() as u32 - keys;
        let ranked = Ranked { keys, values, ties, most, bar: None, entries: None };
        (ranked, inputs)
    }

    /// A state of no rows for the same call. A `reversible` one keeps every entry.
    pub(super) fn emptied(&self, reversible: bool) -> Ranked {
        let most = if reversible { usize::MAX } else { self.most };
        Ranked { most, bar: None, entries: None, ..*self }
    }

    /// How many inputs it takes.
    #[inline(always)]
    pub(super) fn width(&self) -> usize {
        (self.keys + self.values) as usize
    }

    #[inline(always)]
    pub(super) fn prefetch(&self) {
        self.bar.iter().for_each(|bar| prefetch(&bar[..self.keys as usize]));
    }

    #[inline(always)]
    pub(super) fn add(
        &mut self,
        inputs: &[Arc<Column>],
        row: usize,
        place: (Timestamp, Origin),
        diff: i64,
    ) {
        let is_behind = |bar: &Array| {
            for (column, own) in inputs.iter().zip(&bar[..self.keys as usize]) {
                match column.get(row).total_cmp(own.view()) {
                    Ordering::Equal => {}
                    order => return order.is_gt(),
                }
            }
            false
        };
        if !self.bar.as_ref().is_some_and(is_behind) {
            self.keep(inputs, row, place, diff);
        }
    }

    fn keep(&mut self, inputs: &[Arc<Column>], row: usize, place: (Timestamp, Origin), diff: i64) {
        let (keys, values) = inputs[..self.width()].split_at(self.keys as usize);
        let [keys, values] = [keys, values].map(|own| own.iter().map(|column| column.get(row)));
        let [position, branch] = place.1.sortable().map(ValueRef::Int);
        let parts = keys.chain([ValueRef::Time(place.0), position, branch]).chain(values);
        let entry: Array = parts.map(ValueRef::to_value).collect();
        self.insert(entry, diff);
        self.trim();
    }

    fn keeps_one(&self) -> bool {
        self.most == 1 && !self.ties
    }

    fn insert(&mut self, entry: Array, count: i64) {
        if !self.keeps_one() {
            self.entries.get_or_insert_default().add(ValueRef::Array(&entry), count);
        } else if self.bar.as_ref().is_none_or(|bar| entry < *bar) {
            self.bar = Some(entry);
        }
    }

    /// The entries in order, each with its count.
    fn entries(&self) -> impl Iterator<Item = (&Array, i64)> {
        let kept =
            self.entries.iter().flat_map(|bag| bag.entries()).filter_map(|entry| match entry {
                (Value::Array(parts), count) => Some((parts, *count)),
                _ => None,
            });
        self.bar.iter().filter(|_| self.keeps_one()).map(|bar| (bar, 1)).chain(kept)
    }

    /// How many different entries there are, and the first.
    pub(super) fn held(&self) -> (usize, Option<ValueRef<'_>>) {
        let count = self.entries.as_ref().map_or(self.bar.iter().len(), |bag| bag.distinct());
        (count, self.entries().next().map(|(entry, _)| ValueRef::Array(entry)))
    }

    /// Adds `other`, or subtracts it if `sign` is -1.
    pub(super) fn merge(&mut self, other: &Ranked, sign: i64) {
        other.entries().for_each(|(entry, count)| self.insert(entry.clone(), sign * count));
        self.trim();
    }

    fn trim(&mut self) {
        let Some(bag) = self.entries.as_mut().filter(|bag| bag.distinct() >= self.most) else {
            return;
        };
        let Some(Value::Array(bar)) = bag.nth(self.most as i64 - 1).cloned() else { return };
        let deciding = self.keys as usize;
        let is_behind = |entry: &Value| matches!(entry, Value::Array(parts) if parts[..deciding] > bar[..deciding]);
        while bag.greatest().is_some_and(is_behind) {
            bag.remove_greatest();
        }
        self.bar = Some(bar);
    }
}

/// What an entry holds of a sort key. `1` and `1.0` tie.
#[derive(Clone, Copy)]
enum Part {
    /// A value that sorts as the key does.
    Whole,
    /// The key's type, in the opposite order.
    Type,
    /// A value that sorts the other way round among those of its type.
    Reversed,
}

impl Scalar for Part {
    fn name(&self) -> &str {
        ["ASC", "DESC TYPE", "DESC"][*self as usize]
    }

    fn call(&self, arguments: &[ValueRef<'_>], _: &Context) -> Result<Value, Fault> {
        Ok(match (self, arguments[0]) {
            (Part::Whole, key) => tied(key),
            (Part::Type, ValueRef::Text(_)) => Value::Int(0),
            (Part::Type, ValueRef::Time(_)) => Value::Int(1),
            (Part::Type, ValueRef::Int(_) | ValueRef::Float(_)) => Value::Int(2),
            (Part::Type, ValueRef::Bit(_)) => Value::Int(3),
            (Part::Type, _) => Value::Int(4),
            (Part::Reversed, key) => reversed(key),
        })
    }
}

/// The one value for all that tie with `key`. Numbers are floats wherever that loses nothing, so
/// that their column stays typed.
#[inline]
fn tied(key: ValueRef<'_>) -> Value {
    const EXACT: u64 = 1 << 53;
    match key {
        ValueRef::Int(int) if int.unsigned_abs() < EXACT => Value::Float(int as f64),
        // Adding zero takes the sign off a zero.
        ValueRef::Float(float) if float.abs() < EXACT as f64 => Value::Float(float + 0.0),
        _ => key::canonical(key),
    }
}

#[inline]
fn reversed(key: ValueRef<'_>) -> Value {
    match key {
        // The closing 0 puts a text after those that it is the start of.
        ValueRef::Text(text) => {
            let units = text.encode_utf16().map(|unit| -1 - i64::from(unit)).chain([0]);
            Value::Array(units.map(Value::Int).collect())
        }
        ValueRef::Time(time) => Value::Int(-time.0),
        ValueRef::Int(int) => {
            tied(int.checked_neg().map_or(ValueRef::Float(-(int as f64)), ValueRef::Int))
        }
        ValueRef::Float(float) => tied(ValueRef::Float(-float)),
        ValueRef::Bit(bit) => Value::Bit(!bit),
        _ => Value::Null,
    }
}

/// Reads the results of one call from its entries.
pub(super) struct Reader {
    /// What puts the value together, if it is a record.
    record: Option<(RecordExpr, RefCell<RecordMaker>)>,
}

impl Reader {
    pub(super) fn new(call: &AggregateCall) -> Reader {
        match &call.argument {
            Expr::Record(record) => Reader { record: Some((record.clone(), RefCell::default())) },
            _ => Reader { record: None },
        }
    }

    /// The sort keys, the time and the value of each row, in order.
    pub(super) fn rows<'a>(
        &self,
        rows: &'a Ranked,
    ) -> impl Iterator<Item = (&'a [Value], Timestamp, Value)> {
        let entries = rows.entries().flat_map(|(parts, count)| (0..count).map(move |_| parts));
        entries.filter_map(|parts| {
            let (keys, rest) = parts.split_at(rows.keys as usize);
            let [Value::Time(time), _, _, values @ ..] = rest else { return None };
            let value = match &self.record {
                Some((record, maker)) => {
                    let values: SmallVec<[_; 8]> = values.iter().map(Value::view).collect();
                    maker.borrow_mut().make(record, &values)
                }
                None => values.first()?.clone(),
            };
            Some((keys, *time, value))
        })
    }

    /// `CollectTop`: the first `count` rows and those tied with them.
    pub(super) fn top(&self, rows: &Ranked, count: usize) -> Value {
        thread_local!(static SHAPE: Shape = ["rank".into(), "value".into()].into());
        let (mut ranked, mut rank, mut previous) = (Vec::new(), 0, None);
        for (keys, _, value) in self.rows(rows) {
            if previous.replace(keys) != Some(keys) {
                rank = ranked.len() + 1;
            }
            if rank > count {
                break;
            }
            let fields = [Value::Int(rank as i64), value];
            ranked.push(Value::Record(Record::new(SHAPE.with(Shape::clone), fields)));
        }
        ranked.into()
    }

    /// A user's aggregate over all the rows.
    pub(super) fn reduce(
        &self,
        rows: &Ranked,
        reducer: &dyn Reducer,
        context: &Context,
    ) -> Result<Value, Fault> {
        let rows: Vec<_> = self.rows(rows).collect();
        reducer.reduce(&mut rows.iter().map(|(_, time, value)| (*time, value.view())), context)
    }
}
