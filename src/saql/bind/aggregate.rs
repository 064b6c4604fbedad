//! Calls of aggregates, in a `GROUP BY` query or with `OVER`.

use super::expr::{Clause, Place};
use super::kinds::Kind;
use super::scope::AGGREGATES;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::expr::Expr;
use crate::expr::aggregates::{Aggregate, AggregateCall, Definition, SortKey, Written};
use crate::saql::ast::{Call, Form};
use crate::saql::{Result, limits};

impl Clause<'_, '_> {
    /// An aggregate over a group, as a stand-in for its column.
    pub fn aggregate(&mut self, call: &Call, span: Span) -> Result<Expr> {
        self.check_grouped(call, span)?;
        let bound = self.within(Place::InAggregate).aggregate_call(call, span)?;
        let calls = &mut self.scope.grouping.get_or_insert_default().calls;
        let index = calls.iter().position(|known| *known == bound).unwrap_or_else(|| {
            calls.push(bound);
            calls.len() - 1
        });
        limits::check(calls.len(), limits::COLUMNS, "aggregates in one SELECT", span)?;
        Ok(Expr::Column(AGGREGATES + index))
    }

    fn check_grouped(&mut self, call: &Call, span: Span) -> Result<()> {
        let name = &call.name.name;
        if !matches!(self.place, Place::Select | Place::Having) {
            return Err(self.place.refuse(&format!("the aggregate {name}"), span).hint(match self
                .place
            {
                Place::Where => "filter groups with HAVING, after GROUP BY",
                _ => "compute it in an earlier WITH step",
            }));
        }
        // Partitioning a group by its own keys changes nothing.
        let partition = self.within(Place::InAggregate).exprs(&call.over.partition)?;
        let keys = self.scope.grouping.as_ref().map(|grouping| &grouping.keys);
        let is_key = |key| keys.is_some_and(|keys| keys.contains(key));
        if call.over.when.is_some() || !partition.iter().all(is_key) {
            return Err(super::analytic::unlimited(call, span));
        }
        if keys.is_none() {
            return Err(Diagnostic::error(Code::Misplaced, format!("{name} needs a window"))
                .at(span, "a stream has no end at which to give a total")
                .hint("add `GROUP BY TumblingWindow(minute, 1)`, or `OVER (LIMIT DURATION(minute, 1))`"));
        }
        Ok(())
    }

    pub fn aggregate_call(&mut self, call: &Call, span: Span) -> Result<AggregateCall> {
        let mut arguments = match self.counts_rows(call) {
            true => vec![],
            false => self.exprs(&call.arguments)?,
        };
        let mut order = Vec::new();
        for (key, descending) in &call.over.order {
            order.push(SortKey { value: self.expr(key)?, descending: *descending });
        }
        let (prefix, name) = (self.prefix(call), &call.name.name);
        if let Some(definition) = Definition::find(name).filter(|_| prefix.is_none()) {
            let takes_row = definition.signature.contains("value]") && arguments.len() < 2;
            let whole_row = if takes_row { self.star_value(None, span)? } else { Expr::NULL };
            let is_text = &|expr: &Expr| self.scope.kind(expr) == Kind::TEXT;
            let distinct = call.distinct;
            return definition.bind(&Written {
                arguments,
                distinct,
                order,
                whole_row,
                is_text,
                span,
            });
        }
        match (self.binder.options.functions.reducer(prefix, name), arguments.pop()) {
            (Some(reducer), Some(argument))
                if arguments.is_empty() && order.is_empty() && !call.distinct =>
            {
                Ok(AggregateCall { function: Aggregate::Supplied(reducer), argument, order, span })
            }
            _ => Err(Diagnostic::error(Code::Arguments, format!("uda.{name} takes one argument"))
                .at(span, "")
                .hint("pass several values as one record: the name of a step that selects them")),
        }
    }

    /// Whether this is `COUNT(*)`, or the count of a source that every row has.
    fn counts_rows(&self, call: &Call) -> bool {
        let ([argument], true) = (&call.arguments[..], call.is("COUNT") && !call.distinct) else {
            return false;
        };
        let is_sole_source = |name: &crate::saql::ast::Ident| matches!(&self.scope.sources[..], [source] if source.is(&name.name) && !source.has(&name.name));
        matches!(argument.form, Form::Star(None)) || argument.as_name().is_some_and(is_sole_source)
    }
}
