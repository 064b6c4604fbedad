//! Analytic functions: `LAG`, `LAST`, `ISFIRST`, the anomaly detectors, and aggregates with `OVER`.
//!
//! They see a step's whole input, so each adds its operator under the scope's rows before any
//! filter is added. In a join, one that uses a single source is computed before the join.

use super::Binder;
use super::expr::{Clause, Place};
use super::kinds::Kind;
use super::scope::{Scope, Source, only, owner};
use crate::data::{Ticks, Type, Value};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::expr::anomaly::{Detector, Mode};
use crate::expr::{Expr, Unary, cast};
use crate::plan::{Analytic, AnalyticCall, Node};
use crate::saql::ast::{self, Call, Form};
use crate::saql::{Result, limits};

const SPIKE_AND_DIP: &str = "AnomalyDetection_SpikeAndDip";
const CHANGE_POINT: &str = "AnomalyDetection_ChangePoint";

pub const NAMES: &[&str] = &["LAG", "LAST", "ISFIRST", SPIKE_AND_DIP, CHANGE_POINT];

const MODES: &[(&str, Mode)] =
    &[("spikes", Mode::Spikes), ("dips", Mode::Dips), ("spikesanddips", Mode::SpikesAndDips)];

pub fn is_analytic(call: &Call) -> bool {
    call.over.limit.is_some() || NAMES.iter().any(|name| call.is(name))
}

impl Binder<'_> {
    /// Computes, on the source that it uses, each analytic call in `exprs` that uses only one.
    /// `sources` has every source of the `FROM`, and `leaves` the scope of those that are no `APPLY`.
    pub(super) fn analytics_before_joins(
        &mut self,
        exprs: &[&ast::Expr],
        sources: &[Source],
        leaves: &mut [Option<Scope>],
    ) -> Result<()> {
        let is_stream = |leaf: &Scope| leaf.reference.is_none();
        let sole_stream =
            only((0..leaves.len()).filter(|&at| leaves[at].as_ref().is_some_and(is_stream)));
        let mut calls = Vec::new();
        for expr in exprs {
            expr.walk(&mut |part| {
                let call = part.as_call().filter(|call| is_analytic(call));
                calls.extend(call.map(|call| (part, call)));
                call.is_none()
            });
        }
        for (expr, call) in calls {
            let used = sources_used(expr, sources);
            let index = if used.is_empty() { sole_stream } else { only(used.into_iter()) };
            if let Some(leaf) = index.and_then(|at| leaves[at].as_mut()).filter(|it| is_stream(it))
            {
                let column = self.clause(leaf, Place::InAnalytic).compute(call, expr.span)?;
                leaf.computed.push((call.name.span.start, column));
            }
        }
        Ok(())
    }
}

fn sources_used(expr: &ast::Expr, sources: &[Source]) -> std::collections::BTreeSet<usize> {
    let mut used = std::collections::BTreeSet::new();
    expr.walk(&mut |part| {
        match &part.form {
            // A name that cannot be resolved is reported when it is bound.
            Form::Path(path) => used.extend(owner(sources, path).map(|(index, _)| index)),
            Form::Call(call) if !call.is("COUNT") => {
                let is_star = |it: &ast::Expr| matches!(it.form, Form::Star(None));
                used.extend((0..sources.len()).take_while(|_| call.arguments.iter().any(is_star)));
            }
            _ => {}
        }
        true
    });
    used
}

impl Clause<'_, '_> {
    pub fn analytic(&mut self, call: &Call, span: Span) -> Result<Expr> {
        let refuse =
            |what| self.place.refuse(what, span).hint("compute it in an earlier WITH step");
        if matches!(
            self.place,
            Place::Timing | Place::Partition | Place::Pattern | Place::InAnalytic
        ) {
            return Err(refuse("an analytic function"));
        }
        let computed = self.scope.computed.iter().find(|(start, _)| *start == call.name.span.start);
        match computed {
            Some((_, column)) => Ok(Expr::Column(*column)),
            None if self.place == Place::On => Err(refuse("an analytic function of joined rows")),
            None => self.within(Place::InAnalytic).compute(call, span).map(Expr::Column),
        }
    }

    /// Adds the call's value to the scope's rows, unless it is there already, and gives its column.
    fn compute(&mut self, call: &Call, span: Span) -> Result<usize> {
        let function = self.analytic_call(call, span)?;
        let duration = self.analytic_duration(call, span)?;
        let mut partition = self.exprs(&call.over.partition)?;
        for key in
            self.scope.partition.iter().filter(|key| !partition.contains(key)).collect::<Vec<_>>()
        {
            partition.push(self.binder.copy(key, span)?);
        }
        let when = call.over.when.as_ref().map(|when| self.condition(when)).transpose()?;
        let analytic = Analytic { input: 0, partition, when, duration, call: function };
        if let Some((_, column)) = self.scope.analytics.iter().find(|(known, _)| *known == analytic)
        {
            return Ok(*column);
        }
        let rows = &self.scope.rows;
        let (column, kinds) =
            (rows.width(), [&rows.kinds[..], &[self.kind(&analytic.call)]].concat());
        let node = Node::Analytic(Analytic { input: rows.node, ..analytic.clone() });
        self.scope.rows = self.binder.add(node, kinds, span)?;
        self.scope.analytics.push((analytic, column));
        Ok(column)
    }

    fn kind(&self, call: &AnalyticCall) -> Kind {
        let kind = |expr| self.scope.kind(expr);
        match call {
            AnalyticCall::Lag { value, default, .. } => kind(value).or(kind(default)),
            AnalyticCall::IsFirst => Kind::INT,
            AnalyticCall::Aggregate(call) => kind(&call.argument).aggregated(call),
            AnalyticCall::Anomaly { .. } => Kind::Record(
                [("IsAnomaly".into(), Type::Int), ("Score".into(), Type::Float)].into(),
            ),
        }
    }

    fn analytic_duration(&mut self, call: &Call, span: Span) -> Result<Ticks> {
        match (&call.arguments[..], &call.over.limit) {
            ([unit, count], None) if call.is("ISFIRST") => self.length(unit, count),
            _ if call.is("ISFIRST") => Err(misuse(call, span)),
            (_, Some(limit)) => self.length(&limit.unit, &limit.count),
            (_, None) => Err(unlimited(call, span)),
        }
    }

    fn analytic_call(&mut self, call: &Call, span: Span) -> Result<AnalyticCall> {
        if self.is_aggregate(call) {
            return self.aggregate_call(call, span).map(AnalyticCall::Aggregate);
        }
        if !NAMES.iter().any(|name| call.is(name)) {
            // A scalar function refuses OVER, and an unknown one is reported as such.
            return Err(self.scalar(call, span).err().unwrap_or_else(|| misuse(call, span)));
        }
        let bound = match &call.arguments[..] {
            _ if call.distinct || !call.over.order.is_empty() => None,
            _ if call.is("ISFIRST") => Some(AnalyticCall::IsFirst),
            [value, default @ ..] if call.is("LAST") => self.lag(value, Some(0), default)?,
            [value] if call.is("LAG") => self.lag(value, Some(1), &[])?,
            [value, offset, default @ ..] if call.is("LAG") => {
                let offset = self.history(offset)?;
                self.lag(value, offset, default)?
            }
            [value, confidence, history, mode @ ..] => {
                let value = Expr::Unary(Unary::Number, Box::new(self.expr(value)?), value.span);
                let detector = self.detector(call, confidence, history, mode)?;
                detector.map(|detector| AnalyticCall::Anomaly { value, detector })
            }
            _ => None,
        };
        bound.ok_or_else(|| misuse(call, span))
    }

    fn lag(
        &mut self,
        value: &ast::Expr,
        offset: Option<usize>,
        default: &[ast::Expr],
    ) -> Result<Option<AnalyticCall>> {
        let (value, mut defaults) = (self.expr(value)?, self.exprs(default)?);
        let default = defaults.pop().unwrap_or(Expr::NULL);
        let offset = offset.filter(|_| defaults.is_empty());
        Ok(offset.map(|offset| AnalyticCall::Lag { value, offset, default }))
    }

    /// A constant number of rows, if it is whole and at least 1.
    fn history(&mut self, count: &ast::Expr) -> Result<Option<usize>> {
        let Some(Value::Int(rows @ 1..)) = self.constant(count)? else { return Ok(None) };
        let rows = usize::try_from(rows).unwrap_or(usize::MAX);
        limits::check(rows, limits::HISTORY, "rows of history", count.span).map(|()| Some(rows))
    }

    fn detector(
        &mut self,
        call: &Call,
        confidence: &ast::Expr,
        history: &ast::Expr,
        mode: &[ast::Expr],
    ) -> Result<Option<Detector>> {
        let mode = match mode {
            [] if call.is(CHANGE_POINT) => Some(Mode::ChangePoint),
            [mode] if call.is(SPIKE_AND_DIP) => match self.constant(mode)? {
                Some(Value::Text(text)) => {
                    MODES.iter().find(|(name, _)| text.eq_ignore_ascii_case(name)).map(|it| it.1)
                }
                _ => None,
            },
            _ => None,
        };
        let confidence = self.constant(confidence)?.and_then(|it| cast::number(it.view()).ok());
        let confidence = confidence.map(|it| it.float()).filter(|it| (1.0..=100.0).contains(it));
        let parts = mode.zip(confidence).zip(self.history(history)?);
        Ok(parts.map(|((mode, confidence), history)| Detector { mode, confidence, history }))
    }
}

pub fn unlimited(call: &Call, span: Span) -> Diagnostic {
    Diagnostic::error(Code::Arguments, format!("{} needs a LIMIT DURATION", call.name.name))
        .at(span, "nothing here says how far back to look")
        .hint("write OVER (PARTITION BY key LIMIT DURATION(hour, 1))")
}

fn misuse(call: &Call, span: Span) -> Diagnostic {
    const OVER: &str = "OVER ([PARTITION BY keys] LIMIT DURATION(unit, n) [WHEN condition])";
    const MODEL: &str = "number, confidence from 1 to 100, history size";
    let signature = match () {
        _ if call.is("ISFIRST") => {
            "ISFIRST(unit, n) [OVER ([PARTITION BY keys] [WHEN condition])]".into()
        }
        _ if call.is("LAG") => format!("LAG(value [, rows back, from 1 [, default]]) {OVER}"),
        _ if call.is("LAST") => format!("LAST(value [, default]) {OVER}"),
        _ if call.is(CHANGE_POINT) => format!("{CHANGE_POINT}({MODEL}) {OVER}"),
        _ => format!("{SPIKE_AND_DIP}({MODEL}, 'spikes' or 'dips' or 'spikesanddips') {OVER}"),
    };
    Diagnostic::error(Code::Arguments, format!("this is not how {} is called", call.name.name))
        .at(span, "")
        .hint(format!("write {signature}"))
}
