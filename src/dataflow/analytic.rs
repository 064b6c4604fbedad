//! Analytic functions: one more column for each row, computed from the rows before it.
//!
//! Emits a row once the watermark passes it. Frees what a partition remembers once that is older
//! than the function's duration.

use std::collections::VecDeque;

use super::Rows;
use super::operator::Site;
use super::sequencer::Placed;
use super::shard::{RowRef, Side, split};
use super::timeline::{self, Machine, Out, Owner};
use crate::data::{Column, Ticks, Timestamp, Value, ValueRef};
use crate::diagnostic::Span;
use crate::expr::aggregates::{Aggregator, Partial};
use crate::expr::anomaly::{Detector, Model};
use crate::expr::{Context, Expr, Fault, Unary, cast};
use crate::plan::{Analytic, AnalyticCall};

pub(super) fn analytic<'scope>(rows: Rows<'scope>, site: &Site, node: &Analytic) -> Rows<'scope> {
    let duration = node.duration;
    let remembered = |value: &Expr| match &node.when {
        Some(when) => {
            Expr::Case(vec![[when.clone(), value.clone()]], Box::new(Expr::NULL), span_of(when))
        }
        None => value.clone(),
    };
    match &node.call {
        AnalyticCall::Lag { value, offset, default } => run(
            rows,
            site,
            node,
            vec![remembered(value), default.clone()],
            Lag { offset: *offset, duration },
        ),
        AnalyticCall::IsFirst => run(rows, site, node, vec![], IsFirst { duration }),
        AnalyticCall::Aggregate(call) => {
            let aggregator = Aggregator::new(std::slice::from_ref(call));
            run(
                rows,
                site,
                node,
                aggregator.inputs().iter().map(remembered).collect(),
                Running { aggregator, duration },
            )
        }
        AnalyticCall::Anomaly { value, detector } => {
            let number = Expr::Unary(Unary::Number, Box::new(value.clone()), span_of(value));
            run(
                rows,
                site,
                node,
                vec![remembered(&number)],
                Anomaly { detector: *detector, duration },
            )
        }
    }
}

fn span_of(expr: &Expr) -> Span {
    expr.span().unwrap_or_default()
}

/// The column that takes a function's values, and what computing them may need.
type Target<'a> = (&'a mut Column, &'a Context);

/// One function. The rows that it is given start with its arguments.
trait Function: 'static {
    type State: Clone + PartialEq;

    fn start(&self) -> Self::State;

    /// Takes the next row, which `counts` if it passed `WHEN`, and appends its value.
    fn value(
        &self,
        state: &mut Self::State,
        row: &RowRef,
        counts: bool,
        target: Target<'_>,
    ) -> Result<(), Fault>;

    /// The last time at which some part of the state still matters.
    fn due(&self, state: &Self::State) -> Timestamp;

    /// Forgets that part.
    fn expire(&self, state: &mut Self::State) {
        *state = self.start();
    }

    fn weight(&self, state: &Self::State) -> usize;
}

fn run<'scope>(
    rows: Rows<'scope>,
    site: &Site,
    node: &Analytic,
    mut columns: Vec<Expr>,
    function: impl Function,
) -> Rows<'scope> {
    let width = site.program.plan.width(node.input);
    let when = node.when.as_ref().map(|when| {
        columns.push(Expr::And(vec![when.clone()], span_of(when)));
        columns.len() - 1
    });
    let mut given: Vec<_> = site.live().iter().copied().filter(|at| *at < width).collect();
    let carried = (columns.len()..).take(given.len()).collect();
    columns.extend(given.iter().copied().map(Expr::Column));
    given.push(width);
    let shards = split(rows, site, Side::Both, (&node.partition, &columns), |_, _| {});
    timeline::over_rows(shards, site, given, Annotate { function, when, carried })
}

struct Annotate<F> {
    function: F,
    /// The column that holds the outcome of `WHEN`.
    when: Option<usize>,
    /// The columns that are passed on.
    carried: Vec<usize>,
}

impl<F: Function> Machine for Annotate<F> {
    type Entry = RowRef;
    type State = F::State;

    const KEEPS_ORDER: bool = true;

    fn start(&self) -> F::State {
        self.function.start()
    }

    #[inline]
    fn take(&self, state: &mut F::State, row: RowRef, _: &Owner, out: &mut Out) {
        let counts = self.when.is_none_or(|when| matches!(row.get(when), ValueRef::Bit(true)));
        let (time, origin) = row.place();
        let (columns, context) = out.row_in_context(time, origin);
        row.copy(&self.carried, columns);
        if let Err(fault) =
            self.function.value(state, &row, counts, (&mut columns[self.carried.len()], context))
        {
            out.abandon((time, origin), &fault);
        }
    }

    #[inline]
    fn due(&self, state: &F::State) -> Timestamp {
        self.function.due(state)
    }

    fn wake(&self, state: &mut F::State, _: Timestamp, _: &Owner, _: &mut Out) {
        self.function.expire(state);
    }

    fn weight(&self, state: &F::State) -> usize {
        self.function.weight(state)
    }
}

/// `LAG`, and with an offset of 0 `LAST`. Its arguments are the value and the default.
struct Lag {
    offset: usize,
    duration: Ticks,
}

/// The last `offset` values. The latest is kept apart, since it is usually the only one.
#[derive(Clone, Default, PartialEq)]
struct Recent {
    latest: Option<(Timestamp, Value)>,
    earlier: VecDeque<(Timestamp, Value)>,
}

impl Function for Lag {
    type State = Recent;

    fn start(&self) -> Recent {
        Recent::default()
    }

    #[inline]
    fn value(
        &self,
        recent: &mut Recent,
        row: &RowRef,
        counts: bool,
        (column, _): Target<'_>,
    ) -> Result<(), Fault> {
        while recent.earlier.pop_front_if(|(time, _)| time.plus(self.duration) < row.time).is_some()
        {
        }
        let found = match self.offset {
            0 if counts => Some(row.get(0)),
            0 | 1 => recent.latest.as_ref().map(|latest| latest.1.view()),
            _ => recent
                .earlier
                .front()
                .filter(|_| recent.earlier.len() + 1 == self.offset)
                .map(|e| e.1.view()),
        };
        column.push(found.unwrap_or_else(|| row.get(1)));
        if counts && self.offset > 1 {
            recent.earlier.extend(recent.latest.take());
            if recent.earlier.len() == self.offset {
                recent.earlier.pop_front();
            }
        }
        if counts {
            let (time, value) = recent.latest.get_or_insert_default();
            *time = row.time;
            value.set(row.get(0));
        }
        Ok(())
    }

    #[inline]
    fn due(&self, recent: &Recent) -> Timestamp {
        recent.latest.as_ref().map_or(Timestamp::NEVER, |(time, _)| time.plus(self.duration))
    }

    fn weight(&self, recent: &Recent) -> usize {
        recent.earlier.len()
    }
}

struct IsFirst {
    duration: Ticks,
}

impl Function for IsFirst {
    /// The end of the interval that has had its first row.
    type State = Timestamp;

    fn start(&self) -> Timestamp {
        Timestamp::NEVER
    }

    fn value(
        &self,
        end: &mut Timestamp,
        row: &RowRef,
        counts: bool,
        (column, _): Target<'_>,
    ) -> Result<(), Fault> {
        let is_first = counts && *end == Timestamp::NEVER;
        if is_first {
            *end = row.time.round_up(self.duration, 0);
        }
        column.push(ValueRef::Int(is_first.into()));
        Ok(())
    }

    fn due(&self, end: &Timestamp) -> Timestamp {
        *end
    }

    fn weight(&self, _: &Timestamp) -> usize {
        1
    }
}

/// An aggregate over the recent rows. Its arguments are the aggregator's inputs.
struct Running {
    aggregator: Aggregator,
    duration: Ticks,
}

impl Running {
    fn add(&self, total: &mut Partial, row: &RowRef, diff: i64) {
        total.add_row(&row.shard.batch, row.index(), diff);
    }
}

impl Function for Running {
    type State = (VecDeque<RowRef>, Partial);

    fn start(&self) -> Self::State {
        (VecDeque::new(), self.aggregator.empty(true))
    }

    fn value(
        &self,
        (rows, total): &mut Self::State,
        row: &RowRef,
        counts: bool,
        (column, context): Target<'_>,
    ) -> Result<(), Fault> {
        if counts {
            self.add(total, row, 1);
            rows.push_back(row.clone());
        }
        self.aggregator.push_result(0, total.view(), column, context)
    }

    fn due(&self, (rows, _): &Self::State) -> Timestamp {
        rows.front().map_or(Timestamp::NEVER, |row| row.time.plus(self.duration - 1))
    }

    fn expire(&self, (rows, total): &mut Self::State) {
        rows.pop_front().into_iter().for_each(|row| self.add(total, &row, -1));
    }

    fn weight(&self, (rows, _): &Self::State) -> usize {
        rows.len()
    }
}

/// An anomaly detector. Its argument is the number to judge, NULL if the row does not count.
struct Anomaly {
    detector: Detector,
    duration: Ticks,
}

impl Function for Anomaly {
    /// The model, and the last time at which it remembers anything.
    type State = (Model, Timestamp);

    fn start(&self) -> Self::State {
        (Model::default(), Timestamp::NEVER)
    }

    fn value(
        &self,
        (model, due): &mut Self::State,
        row: &RowRef,
        _: bool,
        (column, _): Target<'_>,
    ) -> Result<(), Fault> {
        if row.get(0).is_null() {
            column.push(ValueRef::Null);
            return Ok(());
        }
        *due = row.time.plus(self.duration - 1);
        let x = cast::number(row.get(0))?.float();
        column.push_owned(model.observe(&self.detector, row.time, self.duration, x));
        Ok(())
    }

    fn due(&self, (_, due): &Self::State) -> Timestamp {
        *due
    }

    fn weight(&self, _: &Self::State) -> usize {
        self.detector.history
    }
}
