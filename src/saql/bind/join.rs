//! Joins of two streams, and of a stream to reference data.
//!
//! `ON` is bound over the joined row and then taken apart: into bounds in time, keys, and the rest.

use std::sync::Arc;

use super::bounds::Bounds;
use super::expr::Place;
use super::kinds::Kind;
use super::scope::{Clock, Scope};
use super::{Binder, Rows};
use crate::data::{Type, Value, ValueRef};
use crate::diagnostic::Span;
use crate::expr::{Comparison, Context, Expr, Fault, Scalar, Unary};
use crate::plan::{Join, JoinKind, Lookup, Node};
use crate::saql::{Result, ast};

impl Binder<'_> {
    pub(super) fn join(
        &mut self,
        mut left: Scope,
        mut right: Scope,
        join: &ast::Join,
    ) -> Result<Scope> {
        let (outer, span, reference) = (join.outer, join.on.span, right.reference);
        if reference.is_none() {
            self.carry_time(&mut left, span)?;
            self.carry_time(&mut right, span)?;
        }
        let (nodes, width) = ((left.rows.node, right.rows.node), left.rows.width());
        let on_left = left.sources.len();
        let mut scope = side_by_side(left, right);
        let mut conditions = self.clause(&mut scope, Place::On).conjuncts(Some(&join.on))?;
        let node = if let Some(reference) = reference {
            let (keys, columns) =
                (take_keys(&mut conditions, &scope.rows, width), vec![Expr::Column(0)]);
            Node::Lookup(Lookup { input: nodes.0, reference, columns, keys, conditions, outer })
        } else {
            let sides = scope.sources.split_at_mut(on_left);
            let Bounds { range, deadline } = Bounds::take(&mut conditions, sides.0, sides.1, span)?;
            for clock in sides.0.iter_mut().filter_map(|source| source.clock.as_mut()) {
                clock.lag = clock.lag.saturating_add(range.1.max(0));
            }
            for clock in sides.1.iter_mut().filter_map(|source| source.clock.as_mut()) {
                clock.lag = clock.lag.saturating_sub(range.0.min(0));
                clock.optional |= outer;
            }
            let kind = if outer { JoinKind::LeftOuter } else { JoinKind::Inner };
            let (keys, deadline) =
                (take_keys(&mut conditions, &scope.rows, width), deadline.filter(|_| outer));
            Node::Join(Join {
                kind,
                left: nodes.0,
                right: nodes.1,
                keys,
                range,
                conditions,
                deadline,
            })
        };
        let mut kinds = scope.rows.kinds;
        for kind in kinds.iter_mut().skip(width).filter(|_| outer) {
            *kind = kind.clone().or(Kind::Null);
        }
        scope.rows = self.add(node, kinds, span)?;
        Ok(scope)
    }

    /// Gives the rows' time a column, for the sources that have no time of their own yet.
    fn carry_time(&mut self, scope: &mut Scope, span: Span) -> Result<()> {
        if scope.sources.iter().all(|source| source.clock.is_some()) {
            return Ok(());
        }
        let clock = Clock { column: scope.rows.width(), lag: 0, optional: false };
        for source in &mut scope.sources {
            source.clock.get_or_insert(clock);
        }
        let columns = scope.rows.columns().chain([Expr::Timestamp]).collect();
        scope.rows = self.project(&scope.rows, vec![], columns, span)?;
        Ok(())
    }
}

/// The scope of the joined row. Its node is not made yet.
fn side_by_side(mut left: Scope, mut right: Scope) -> Scope {
    let width = left.rows.width();
    right.sources.iter_mut().for_each(|source| source.shift(width));
    left.sources.extend(right.sources);
    left.rows.kinds.extend(right.rows.kinds);
    left.computed.extend(right.computed.iter().map(|(start, column)| (*start, column + width)));
    left.analytics.clear();
    left
}

/// Takes out the equalities between the `width` columns on the left and those on the right.
fn take_keys(conditions: &mut Vec<Expr>, rows: &Rows, width: usize) -> Vec<[Expr; 2]> {
    let uses_only = |expr: &Expr, left: bool| {
        let is_foreign = &mut |part: &Expr| match part {
            Expr::Column(column) => (*column < width) != left,
            // That is the time of the pair.
            _ => *part == Expr::Timestamp,
        };
        !expr.is_constant() && !expr.any(is_foreign)
    };
    let mut keys = Vec::new();
    conditions.retain(|condition| {
        let Expr::Compare(Comparison::Equal, pair, span) = condition else { return true };
        let mut orders = [(&pair[0], &pair[1]), (&pair[1], &pair[0])].into_iter();
        let Some((left, right)) = orders.find(|(a, b)| uses_only(a, true) && uses_only(b, false))
        else {
            return true;
        };
        let [left, right] = comparable([left, right], rows, *span);
        let sides = [left, right.substitute(|column| Expr::Column(column - width))];
        keys.push(sides.map(|side| Expr::Unary(Unary::JoinKey, Box::new(side), *span)));
        false
    });
    keys
}

/// Keys of different types never match, so a field that is joined to its own `MAX`, or to any
/// datetime, must be converted as well.
fn comparable(sides: [&Expr; 2], rows: &Rows, span: Span) -> [Expr; 2] {
    let is_converted = |side| matches!(rows.kind(side), Kind::Ordered | Kind::Of(Type::Time));
    let converts = sides.into_iter().any(is_converted);
    sides.map(|side| match converts && !is_converted(side) {
        true => Expr::Call(Arc::new(Ordered), vec![side.clone()], span),
        false => side.clone(),
    })
}

/// Text as `MIN` and `MAX` read it, where they can. Any other value is left as it is.
struct Ordered;

impl Scalar for Ordered {
    fn name(&self) -> &str {
        "AS_ORDERED"
    }

    fn call(&self, arguments: &[ValueRef<'_>], context: &Context) -> Result<Value, Fault> {
        let value = arguments.first().copied().unwrap_or(ValueRef::Null);
        Ok(Unary::Orderable.apply(value, context).unwrap_or_else(|_| value.to_value()))
    }
}
