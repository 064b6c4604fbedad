//! `DATEDIFF(unit, a, b)` between two sources, and the bounds that it puts on a join.
//!
//! This is the one place that decides its meaning: the exact distance between the two rows' times,
//! with no rounding to whole units, and not the number of boundaries between them.

use std::sync::Arc;

use super::expr::constant;
use super::scope::{Clock, Scope, Source};
use super::window::{ticks, unit_ticks};
use crate::data::{Ticks, Type, Value, ValueRef};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::expr::{Comparison, Context, Expr, Fault, Scalar, cast};
use crate::saql::Result;
use crate::saql::ast::Call;

/// The time from one instant to another, in units of so many ticks, with its fraction.
struct Distance;

impl Scalar for Distance {
    fn name(&self) -> &str {
        "ELAPSED"
    }

    fn returns(&self) -> Option<Type> {
        Some(Type::Float)
    }

    fn call(&self, arguments: &[ValueRef<'_>], _: &Context) -> Result<Value, Fault> {
        Ok(match arguments {
            [ValueRef::Time(from), ValueRef::Time(to), ValueRef::Int(unit)] => {
                Value::from(to.0.saturating_sub(from.0) as f64 / *unit as f64)
            }
            _ => Value::Null,
        })
    }
}

/// The value of `call`, if it is a `DATEDIFF` of two sources.
pub fn distance(scope: &Scope, call: &Call, span: Span) -> Option<Result<Expr>> {
    let ([unit, from, to], true) = (&call.arguments[..], call.is("DATEDIFF")) else { return None };
    let (from, to) = (scope.source(from.as_name()?)?, scope.source(to.as_name()?)?);
    let (Some(from), Some(to), None) = (from.clock, to.clock, &scope.matching) else {
        let message = "DATEDIFF of two sources needs a join of two streams";
        return Some(Err(Diagnostic::error(Code::Misplaced, message)
            .at(span, "")
            .hint("reference data has no time, so a join to it needs no bound")));
    };
    Some(unit_ticks(unit).map(|unit| {
        let arguments =
            vec![Expr::Column(from.column), Expr::Column(to.column), Expr::Literal(unit.into())];
        Expr::Call(Arc::new(Distance), arguments, span)
    }))
}

/// What the conditions of a join say of the times of its rows: see [`crate::plan::Join`].
pub struct Bounds {
    pub range: (Ticks, Ticks),
    pub deadline: Option<(usize, Ticks)>,
}

/// One condition on the time of a right source less that of a left source.
struct Bound {
    left: Clock,
    right: Clock,
    least: Option<Ticks>,
    most: Option<Ticks>,
}

impl Bounds {
    /// Finds the bounds among `conditions`, and takes out those that the range enforces in full.
    pub fn take(
        conditions: &mut Vec<Expr>,
        left: &[Source],
        right: &[Source],
        span: Span,
    ) -> Result<Bounds> {
        let mut bounds = Vec::new();
        for condition in std::mem::take(conditions) {
            let bound = Bound::read(&condition, left, right).transpose()?;
            if !bound.as_ref().is_some_and(|it| it.left.is_exact() && it.right.is_exact()) {
                conditions.push(condition);
            }
            bounds.extend(bound);
        }
        // A row can be later than a source of it, which widens the range between rows.
        let least =
            bounds.iter().filter_map(|it| Some(it.least?.saturating_sub(it.left.lag))).max();
        let most = (bounds.iter())
            .filter_map(|it| Some((it.most?.saturating_add(it.right.lag), it.left)))
            .min_by_key(|(most, left)| (*most, std::cmp::Reverse(left.lag)));
        let (Some(least), Some((most, from))) = (least, most) else {
            return Err(unbounded(left, right, !bounds.is_empty(), span));
        };
        if least > most {
            return Err(Diagnostic::error(Code::Arguments, "no two rows can meet these bounds")
                .at(span, "")
                .hint("in BETWEEN, write the smaller number first"));
        }
        let deadline = (!from.is_exact()).then_some((from.column, most));
        Ok(Bounds { range: (least, most), deadline })
    }
}

impl Clock {
    /// Whether the source's time is always the row's.
    fn is_exact(self) -> bool {
        self.lag == 0 && !self.optional
    }
}

impl Bound {
    fn read(condition: &Expr, left: &[Source], right: &[Source]) -> Option<Result<Bound>> {
        let Expr::Compare(op, pair, span) = condition else { return None };
        let (op, (from, to, unit), limit) = match (operands(&pair[0]), operands(&pair[1])) {
            (Some(distance), _) => (*op, distance, &pair[1]),
            (_, distance) => (mirrored(*op), distance?, &pair[0]),
        };
        let limit = cast::number(constant(limit)?.view()).ok()?.float();
        let clock = |side: &[Source], column| {
            side.iter().filter_map(|source| source.clock).find(|clock| clock.column == column)
        };
        let ((left, right), op, limit) = match clock(left, from).zip(clock(right, to)) {
            Some(clocks) => (clocks, op, limit),
            None => (clock(left, to).zip(clock(right, from))?, mirrored(op), -limit),
        };
        // A strict bound moves in by one tick.
        let (above, below) = match op {
            Comparison::Equal => (Some(0), Some(0)),
            Comparison::GreaterOrEqual => (Some(0), None),
            Comparison::Greater => (Some(1), None),
            Comparison::LessOrEqual => (None, Some(0)),
            Comparison::Less => (None, Some(1)),
            Comparison::NotEqual => return None,
        };
        Some(ticks(limit, unit, *span).map(|limit| {
            let (least, most) = (above.map(|gap| limit + gap), below.map(|gap| limit - gap));
            Bound { left, right, least, most }
        }))
    }
}

/// The columns of the two times, and the unit, if `expr` is a [`Distance`].
fn operands(expr: &Expr) -> Option<(usize, usize, Ticks)> {
    let Expr::Call(function, arguments, _) = expr else { return None };
    match arguments[..] {
        [Expr::Column(from), Expr::Column(to), Expr::Literal(Value::Int(unit))] => {
            (function.name() == Distance.name()).then_some((from, to, unit))
        }
        _ => None,
    }
}

/// The comparison that says the same with its operands swapped.
fn mirrored(op: Comparison) -> Comparison {
    match op {
        Comparison::Less => Comparison::Greater,
        Comparison::LessOrEqual => Comparison::GreaterOrEqual,
        Comparison::Greater => Comparison::Less,
        Comparison::GreaterOrEqual => Comparison::LessOrEqual,
        Comparison::Equal | Comparison::NotEqual => op,
    }
}

fn unbounded(left: &[Source], right: &[Source], has_one_end: bool, span: Span) -> Diagnostic {
    let alias = |side: &[Source]| match side.iter().find_map(|source| source.name.as_ref()) {
        Some(ident) if ident.name.chars().all(|c| c.is_alphanumeric() || c == '_') => {
            ident.name.to_string()
        }
        Some(ident) => format!("[{}]", ident.name),
        None => "alias".into(),
    };
    let bound = format!("DATEDIFF(second, {}, {}) BETWEEN 0 AND 5", alias(left), alias(right));
    let (label, hint) = match right {
        _ if has_one_end => {
            ("this bounds it in one direction only", format!("give both ends: `{bound}`"))
        }
        [Source { original: Some(input), metadata: Some(_), .. }] => (
            NO_BOUND,
            format!(
                "add `AND {bound}`; or, if `{0}` is a table, bind it with `--reference {0}=FILE`",
                input.name
            ),
        ),
        _ => (NO_BOUND, format!("add `AND {bound}`")),
    };
    Diagnostic::error(Code::UnboundedJoin, "this join of two streams has no time bound")
        .at(span, label)
        .hint(hint)
}

const NO_BOUND: &str = "nothing here limits how far apart two events may be";
