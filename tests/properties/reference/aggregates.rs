//! Aggregates over a whole group at once, with sums in big integers so that nothing is rounded.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use freshet::data::{Record, Timestamp, Value, key};
use freshet::expr::aggregates::{Aggregate, AggregateCall};
use freshet::expr::{Context, Fault, cast};
use num_bigint::BigInt;

use super::{Evaluator, Row};

/// Every float is a whole number of units of two to the minus this.
const SCALE: u64 = 1074;

/// What one row gives to one aggregate.
pub(super) struct Sample {
    pub time: Timestamp,
    pub value: Value,
    pub sort_keys: Vec<Value>,
}

impl Evaluator<'_> {
    pub(super) fn sample(&self, call: &AggregateCall, row: &Row) -> Result<Sample, Fault> {
        let value = call.argument.eval(row, &self.context)?;
        let sort_keys = self.values(call.order.iter().map(|key| &key.value), row)?;
        Ok(Sample { time: row.time, value, sort_keys })
    }
}

/// The result of `call` for `samples`, which are in order of time and origin.
pub(super) fn aggregate(
    call: &AggregateCall,
    samples: &[&Sample],
    context: &Context,
) -> Result<Value, Fault> {
    let all = || samples.iter().map(|sample| &sample.value);
    let values: Vec<_> = all().filter(|value| !value.is_null()).collect();
    let count = |count: usize| Value::Int(count as i64);
    Ok(match &call.function {
        Aggregate::CountRows => count(samples.len()),
        Aggregate::Count => count(values.len()),
        Aggregate::CountDistinct => {
            count(values.iter().map(|v| key::canonical(v.view())).collect::<BTreeSet<_>>().len())
        }
        Aggregate::Supplied(reducer) => {
            reducer.reduce(&mut samples.iter().map(|s| (s.time, s.value.view())), context)?
        }
        _ if samples.is_empty() => Value::Null,
        Aggregate::Collect => all().cloned().collect::<Vec<_>>().into(),
        Aggregate::TopOne => sorted(call, samples)[0].value.clone(),
        Aggregate::CollectTop(most) => ranked(call, samples, *most),
        _ if values.is_empty() => Value::Null,
        Aggregate::Min => values.into_iter().min().cloned().into(),
        Aggregate::Max => values.into_iter().max().cloned().into(),
        Aggregate::Sum if values.iter().all(|value| matches!(value, Value::Int(_))) => {
            let sum = exact_sum(&values) >> SCALE;
            Value::Int(sum.try_into().map_err(|_| Fault::new("the sum overflows"))?)
        }
        Aggregate::Sum => cast::finite(rounded_sum(&values))?,
        Aggregate::Avg => cast::finite(mean(&values))?,
        Aggregate::Spread { sample: true, .. } if values.len() == 1 => Value::Null,
        Aggregate::Spread { sample, root } => {
            let deviation = deviation(&values, values.len() - usize::from(*sample));
            cast::finite(if *root { deviation } else { deviation * deviation })?
        }
        Aggregate::Percentile { fraction, continuous, descending } => {
            let mut values = values;
            values.sort_by(|a, b| if *descending { b.cmp(a) } else { a.cmp(b) });
            percentile(&values, *fraction, *continuous)?
        }
    })
}

/// A number in units of two to the minus [`SCALE`].
fn exact(number: &Value) -> BigInt {
    match number {
        Value::Int(int) => BigInt::from(*int) << SCALE,
        Value::Float(float) => {
            let bits = float.abs().to_bits();
            let size = match (bits >> 52, bits % (1 << 52)) {
                (0, subnormal) => BigInt::from(subnormal),
                (exponent, fraction) => BigInt::from(1 << 52 | fraction) << (exponent - 1),
            };
            if *float < 0.0 { -size } else { size }
        }
        _ => panic!("{number:?} was not converted to a number"),
    }
}

fn exact_sum(numbers: &[&Value]) -> BigInt {
    numbers.iter().copied().map(exact).sum()
}

/// `units` over two to the `scale`, written out in full so that the standard parser rounds it.
fn nearest_float(units: BigInt, scale: u64) -> f64 {
    let spare = units.trailing_zeros().unwrap_or(scale).min(scale);
    let places = (scale - spare) as u32;
    let digits = (units >> spare) * BigInt::from(5).pow(places);
    format!("{digits}e-{places}").parse().expect("this spells a number")
}

fn rounded_sum(numbers: &[&Value]) -> f64 {
    nearest_float(exact_sum(numbers), SCALE)
}

/// A sum can be too large for a float when its mean is not.
fn mean(numbers: &[&Value]) -> f64 {
    let halvings = if rounded_sum(numbers).is_finite() { 0 } else { 64 };
    let sum = nearest_float(exact_sum(numbers), SCALE + halvings);
    sum / numbers.len() as f64 * 2f64.powi(halvings as i32)
}

fn deviation(numbers: &[&Value], divisor: usize) -> f64 {
    let squares: BigInt = numbers.iter().map(|number| exact(number).pow(2)).sum();
    let spread = squares * numbers.len() - exact_sum(numbers).pow(2);
    // A variance can be too large for a float when its root is not.
    let halvings = (spread.bits() / 2).saturating_sub(SCALE + 400);
    let variance = nearest_float(spread, 2 * (SCALE + halvings)) / (numbers.len() * divisor) as f64;
    variance.sqrt() * 2f64.powi(halvings as i32)
}

fn percentile(sorted: &[&Value], fraction: f64, continuous: bool) -> Result<Value, Fault> {
    let count = sorted.len() as f64;
    if !continuous {
        return Ok(sorted[((fraction * count).ceil() as usize).saturating_sub(1)].clone());
    }
    let rank = fraction * (count - 1.0);
    let at = |rank: f64| cast::number(sorted[rank as usize].view()).map(cast::Number::float);
    cast::finite(at(rank.floor())? * (1.0 - rank.fract()) + at(rank.ceil())? * rank.fract())
}

/// Keys that are equal as numbers tie, whatever their types.
fn order(call: &AggregateCall, a: &Sample, b: &Sample) -> Ordering {
    let by_key = |((key, a), b): ((&freshet::expr::aggregates::SortKey, &Value), &Value)| {
        let order = key::canonical(a.view()).cmp(&key::canonical(b.view()));
        if key.descending { order.reverse() } else { order }
    };
    let orders = call.order.iter().zip(&a.sort_keys).zip(&b.sort_keys).map(by_key);
    orders.fold(Ordering::Equal, Ordering::then)
}

fn sorted<'s>(call: &AggregateCall, samples: &[&'s Sample]) -> Vec<&'s Sample> {
    let mut samples = samples.to_vec();
    samples.sort_by(|a, b| order(call, a, b));
    samples
}

fn ranked(call: &AggregateCall, samples: &[&Sample], most: usize) -> Value {
    let sorted = sorted(call, samples);
    let ahead_of = |own| sorted.iter().take_while(|other| order(call, other, own).is_lt()).count();
    (sorted.iter().map(|sample| (ahead_of(sample) + 1, sample)))
        .take_while(|(rank, _)| *rank <= most)
        .map(|(rank, sample)| [("rank", Value::Int(rank as i64)), ("value", sample.value.clone())])
        .map(|fields| Value::Record(Record::from_iter(fields)))
        .collect::<Vec<_>>()
        .into()
}
