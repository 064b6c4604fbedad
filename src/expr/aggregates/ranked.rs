//! The aggregates that care about the order of rows.
//!
//! Each row becomes one array, `[sort keys..., time, origin, value]`, whose plain order is the
//! order wanted. So these aggregates keep the same kinds of state as `MIN` and the percentiles.

use std::sync::Arc;

use super::bag::Bag;
use super::{AggregateCall, Reducer};
use crate::data::{Record, Shape, Value, ValueRef};
use crate::expr::{Context, Expr, Fault, Scalar};

/// The entry of a row for `call`.
pub(super) fn entry(call: &AggregateCall) -> Expr {
    let keys = call.order.iter().map(|key| {
        Expr::Call(
            Arc::new(SortKey { descending: key.descending }),
            vec![key.value.clone()],
            call.span,
        )
    });
    let rest = [Expr::Timestamp, Expr::Origin, call.argument.clone()];
    Expr::Array(keys.chain(rest).collect())
}

/// Makes a value that sorts as its argument does, or the other way round, with `1` and `1.0` tied.
struct SortKey {
    descending: bool,
}

impl Scalar for SortKey {
    fn name(&self) -> &str {
        if self.descending { "DESC" } else { "ASC" }
    }

    fn call(&self, arguments: &[ValueRef<'_>], _: &Context) -> Result<Value, Fault> {
        let key = crate::data::key::canonical(arguments[0]);
        Ok(if self.descending { reversed(key) } else { key })
    }
}

/// An array of the key's type and content, both turned round.
fn reversed(key: Value) -> Value {
    let pair = |rank: i64, content: Value| Value::Array([Value::Int(rank), content].into());
    match key {
        // The closing 0 puts a text after those that it is the start of.
        Value::Text(text) => {
            let units = text.encode_utf16().map(|unit| -1 - i64::from(unit)).chain([0]);
            pair(0, Value::Array(units.map(Value::Int).collect()))
        }
        Value::Time(time) => pair(1, Value::Int(-time.0)),
        Value::Int(int) => {
            pair(2, int.checked_neg().map_or(Value::Float(-(int as f64)), Value::Int))
        }
        Value::Float(float) => pair(2, Value::Float(-float)),
        Value::Bit(bit) => pair(3, Value::Bit(!bit)),
        _ => pair(4, Value::Null),
    }
}

fn parts(entry: &Value) -> (&[Value], &Value, &Value) {
    match entry {
        Value::Array(parts) if let [keys @ .., time, _, value] = &parts[..] => (keys, time, value),
        _ => (&[], &Value::Null, &Value::Null),
    }
}

/// The value in an entry.
pub(super) fn value(entry: &Value) -> Value {
    parts(entry).2.clone()
}

/// `CollectTop`: the first `count` entries and those tied with them.
pub(super) fn top(entries: &Bag, count: usize) -> Value {
    thread_local!(static SHAPE: Shape = ["rank".into(), "value".into()].into());
    let (mut ranked, mut rank, mut previous) = (Vec::new(), 0, None);
    for (keys, _, value) in entries.values().map(parts) {
        if previous.replace(keys) != Some(keys) {
            rank = ranked.len() + 1;
        }
        if rank > count {
            break;
        }
        let fields = [Value::Int(rank as i64), value.clone()];
        ranked.push(Value::Record(Record::new(SHAPE.with(Shape::clone), fields)));
    }
    ranked.into()
}

/// A user's aggregate over all the entries.
pub(super) fn reduce(
    entries: &Bag,
    reducer: &dyn Reducer,
    context: &Context,
) -> Result<Value, Fault> {
    let mut values = entries.values().map(parts).filter_map(|(_, time, value)| match time {
        Value::Time(time) => Some((*time, value.view())),
        _ => None,
    });
    reducer.reduce(&mut values, context)
}
