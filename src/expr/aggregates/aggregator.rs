//! From a query's aggregate calls to the state that they share, and from that state to results.

use super::bag::Bag;
use super::distinct::Distinct;
use super::exact::ExactSum;
use super::partial::{Partial, PartialRef};
use super::ranked::{Ranked, Reader};
use super::state::{State, Sum};
use super::{Aggregate, AggregateCall};
use crate::data::{Column, Value, ValueRef};
use crate::diagnostic::Span;
use crate::expr::{Context, Expr, Fault, cast};

/// The aggregates of one operator. Calls that need the same state of the same value share it.
pub struct Aggregator {
    /// Each call, with the index of its state.
    calls: Vec<(Aggregate, Option<usize>, Reader, Span)>,
    inputs: Vec<Expr>,
    empty: Vec<State>,
}

impl Aggregator {
    /// Plans the state for `calls`.
    pub fn new(calls: &[AggregateCall]) -> Aggregator {
        let mut needs: Vec<(State, Vec<Expr>)> = Vec::new();
        let mut index_of = |need| {
            needs.iter().position(|known| *known == need).unwrap_or_else(|| {
                needs.push(need);
                needs.len() - 1
            })
        };
        let calls = (calls.iter())
            .map(|call| {
                (call.function.clone(), need(call).map(&mut index_of), Reader::new(call), call.span)
            })
            .collect();
        let (empty, inputs): (_, Vec<_>) = needs.into_iter().unzip();
        Aggregator { calls, inputs: inputs.concat(), empty }
    }

    /// What to evaluate on each row, to give to [`Partial::add_row`].
    pub fn inputs(&self) -> &[Expr] {
        &self.inputs
    }

    /// How many results there are.
    #[inline]
    pub fn calls(&self) -> usize {
        self.calls.len()
    }

    /// The partial of no rows. Only a `reversible` one can have rows taken back.
    pub fn empty(&self, reversible: bool) -> Partial {
        let states = self.empty.iter().map(|state| state.emptied(reversible)).collect();
        Partial { rows: 0, states, spellings: None }
    }

    /// Appends the result of call number `index` for the rows of `partial`.
    #[inline(always)]
    pub fn push_result(
        &self,
        index: usize,
        partial: PartialRef<'_>,
        column: &mut Column,
        context: &Context,
    ) -> Result<(), Fault> {
        let (function, state, reader, span) = &self.calls[index];
        // The commonest results go straight into the column.
        match (function, state.map(|state| &partial.states[state])) {
            (_, None) => column.push(ValueRef::Int(partial.rows)),
            (Aggregate::Avg, Some(State::Sum(sum))) if sum.count > 0 => {
                column.push(ValueRef::Float(mean(sum)))
            }
            (Aggregate::Min, Some(state)) => column.push(least(state).view()),
            (Aggregate::Max, Some(state)) => column.push(greatest(state).view()),
            (_, Some(state)) => column.push_owned(
                finish(function, state, reader, context).map_err(|fault| fault.at(*span))?,
            ),
        }
        Ok(())
    }
}

/// The empty state that a call needs, and what goes into it.
fn need(call: &AggregateCall) -> Option<(State, Vec<Expr>)> {
    let state = match call.function {
        Aggregate::CountRows => return None,
        Aggregate::Count => State::Count(0),
        Aggregate::CountDistinct => State::Distinct(Distinct::default()),
        Aggregate::Sum | Aggregate::Avg => State::Sum(Sum::default()),
        Aggregate::Spread { .. } => State::Spread(Box::default()),
        Aggregate::Min => State::Least(Value::Null),
        Aggregate::Max => State::Greatest(Value::Null),
        Aggregate::Percentile { .. } => State::All(Bag::default()),
        Aggregate::TopOne
        | Aggregate::Collect
        | Aggregate::CollectTop(_)
        | Aggregate::Supplied(_) => {
            let (ranked, inputs) = Ranked::of(call);
            return Some((State::Ranked(ranked), inputs));
        }
    };
    Some((state, vec![call.argument.clone()]))
}

fn finish(
    function: &Aggregate,
    state: &State,
    reader: &Reader,
    context: &Context,
) -> Result<Value, Fault> {
    Ok(match (function, state) {
        (_, State::Count(count)) => Value::Int(*count),
        (_, State::Sum(Sum { count: 0, .. })) => Value::Null,
        (_, State::Sum(sum)) => total(sum)?,
        (Aggregate::Spread { sample, root }, State::Spread(sums)) => {
            spread(&sums.0, &sums.1, *sample, *root)?
        }
        (_, State::Distinct(values)) => Value::Int(values.len() as i64),
        _ if state.is_zero() => Value::Null,
        (Aggregate::Percentile { fraction, continuous, descending }, State::All(bag)) => {
            percentile(bag, *fraction, *continuous, *descending)?
        }
        (Aggregate::TopOne, State::Ranked(rows)) => {
            reader.rows(rows).next().map(|row| row.2).into()
        }
        (Aggregate::Collect, State::Ranked(rows)) => {
            Value::Array(reader.rows(rows).map(|row| row.2).collect())
        }
        (Aggregate::CollectTop(count), State::Ranked(rows)) => reader.top(rows, *count),
        (Aggregate::Supplied(reducer), State::Ranked(rows)) => {
            reader.reduce(rows, &**reducer, context)?
        }
        _ => unreachable!("{function:?} does not keep {state:?}"),
    })
}

fn least(state: &State) -> &Value {
    match state {
        State::All(bag) if let Some(value) = bag.least() => value,
        State::Least(value) => value,
        _ => &Value::Null,
    }
}

#[inline]
fn greatest(state: &State) -> &Value {
    match state {
        State::All(bag) if let Some(value) = bag.greatest() => value,
        State::Greatest(value) => value,
        _ => &Value::Null,
    }
}

fn total(sum: &Sum) -> Result<Value, Fault> {
    if sum.floats == 0 {
        return sum
            .total
            .int()
            .map(Value::Int)
            .ok_or_else(|| Fault::new("the sum overflows a bigint"));
    }
    let (rounded, exponent) = sum.total.rounded();
    cast::finite(libm::scalbn(rounded, exponent))
}

#[inline]
fn mean(sum: &Sum) -> f64 {
    let ((rounded, exponent), count) = (sum.total.rounded(), sum.count as f64);
    match libm::scalbn(rounded, exponent) {
        total if total.is_finite() => total / count,
        _ => libm::scalbn(rounded / count, exponent).clamp(f64::MIN, f64::MAX),
    }
}

fn spread(sum: &Sum, squares: &ExactSum, sample: bool, root: bool) -> Result<Value, Fault> {
    let freedom = sum.count - i64::from(sample);
    if freedom <= 0 {
        return Ok(Value::Null);
    }
    let (rounded, exponent) =
        squares.wide().times_less_square(sum.count, &sum.total.wide()).rounded();
    let variance = rounded / (sum.count as f64 * freedom as f64);
    cast::finite(match root {
        true => libm::scalbn(libm::scalbn(variance, exponent & 1).sqrt(), exponent >> 1),
        false => libm::scalbn(variance, exponent),
    })
}

fn percentile(
    bag: &Bag,
    fraction: f64,
    continuous: bool,
    descending: bool,
) -> Result<Value, Fault> {
    let last = bag.count() - 1;
    let nth =
        |rank: i64| bag.nth(if descending { last - rank } else { rank }).unwrap_or(&Value::Null);
    if !continuous {
        return Ok(nth(((fraction * (last + 1) as f64).ceil() as i64 - 1).max(0)).clone());
    }
    let rank = fraction * last as f64;
    let float = |rank: f64| cast::number(nth(rank as i64).view()).map(cast::Number::float);
    let (below, above, share) = (float(rank.floor())?, float(rank.ceil())?, rank.fract());
    cast::finite(match above - below {
        gap if gap.is_finite() => below + share * gap,
        _ => below * (1.0 - share) + above * share,
    })
}
