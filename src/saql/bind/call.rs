//! Calls: which kind of function a name stands for, and the scalar ones.

use super::expr::{Clause, Place};
use super::{analytic, bounds, window};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::expr::aggregates::{AGGREGATES, Definition};
use crate::expr::functions::FAMILIES;
use crate::expr::{Compat, Expr};
use crate::saql::ast::{self, Call};
use crate::saql::{Result, did_you_mean};

const METADATA: &str = "GetMetadataPropertyValue";

/// Functions of other dialects, and what to write instead.
const ABSENT: &[(&str, &str)] = &[
    ("LEAD", "LAG looks back; to look ahead, join the stream to itself"),
    ("ROW_NUMBER RANK DENSE_RANK", "rank the events of a window with CollectTop"),
    ("GETDATE GETUTCDATE SYSDATETIME NOW", "System.Timestamp() is the time of the row"),
    ("IIF IF", "write CASE WHEN condition THEN a ELSE b END"),
    ("CONVERT", "write CAST(value AS type)"),
    ("NEWID RAND", "results must be repeatable; for an id, read the metadata's 'EventId'"),
    ("STRING_AGG", "use Collect, or a JavaScript aggregate"),
    ("FIRST", "write TopOne(value) OVER (ORDER BY System.Timestamp())"),
    ("ANOMALYDETECTION", "use AnomalyDetection_SpikeAndDip or AnomalyDetection_ChangePoint"),
];

impl Clause<'_, '_> {
    pub fn call(&mut self, call: &Call, span: Span) -> Result<Expr> {
        if let Some(remembered) = self.pattern_call(call, span) {
            remembered
        } else if analytic::is_analytic(call) {
            self.analytic(call, span)
        } else if self.is_aggregate(call) {
            self.aggregate(call, span)
        } else if call.is(METADATA) {
            self.metadata(call, span)
        } else if let Some(distance) = bounds::distance(self.scope, call, span) {
            distance
        } else {
            self.scalar(call, span)
        }
    }

    pub fn is_aggregate(&self, call: &Call) -> bool {
        let (prefix, name) = (self.prefix(call), &call.name.name);
        prefix.is_none() && Definition::find(name).is_some()
            || self.binder.options.functions.reducer(prefix, name).is_some()
    }

    /// Before level 1.2, any prefix but `udf` and `uda` is ignored.
    pub fn prefix<'a>(&self, call: &'a Call) -> Option<&'a str> {
        let checked = self.binder.options.compat >= Compat::V1_2;
        let prefix = call.prefix.as_ref().filter(|it| checked || it.is("udf") || it.is("uda"));
        prefix.map(|prefix| prefix.name.as_str())
    }

    pub fn scalar(&mut self, call: &Call, span: Span) -> Result<Expr> {
        // The name is judged first: the arguments of an unknown function may be no expressions.
        let functions = &self.binder.options.functions;
        match functions.call(self.prefix(call), &call.name.name, vec![], span) {
            Err(error) if error.code == Code::Name => Err(self.unknown(call, error)),
            _ => self.exprs(&call.arguments).and_then(|all| self.known_scalar(call, all, span)),
        }
    }

    fn known_scalar(&self, call: &Call, arguments: Vec<Expr>, span: Span) -> Result<Expr> {
        let (functions, name) = (&self.binder.options.functions, &call.name.name);
        let bound = functions.call(self.prefix(call), name, arguments, span)?;
        if call.distinct || call.over.span.is_some() {
            let word = if call.distinct { "DISTINCT" } else { "OVER" };
            return Err(Diagnostic::error(Code::Arguments, format!("{name} does not take {word}"))
                .at(call.over.span.unwrap_or(span), "")
                .hint("it works on one row at a time"));
        }
        Ok(bound)
    }

    /// Improves the error for a name that is no scalar function.
    fn unknown(&self, call: &Call, error: Diagnostic) -> Diagnostic {
        let (name, span) = (&call.name.name, call.name.span);
        if window::is_window(call) {
            return Diagnostic::error(Code::Misplaced, "a window is not a value")
                .at(span, "")
                .hint("list it by itself in GROUP BY; System.Timestamp() is then its end");
        }
        if call.is("GetArrayElements") || call.is("GetRecordProperties") {
            return Diagnostic::error(Code::Misplaced, format!("{name} gives rows, not a value"))
                .at(span, "")
                .hint(format!("write `FROM source CROSS APPLY {name}(...) AS part`"));
        }
        if let Some((_, hint)) = ABSENT.iter().find(|(all, _)| all.split(' ').any(|it| call.is(it)))
        {
            return Diagnostic::error(Code::Unsupported, format!("{name} is not supported"))
                .at(span, "")
                .hint(*hint);
        }
        let scalars = FAMILIES.iter().flat_map(|(_, family)| family.iter().map(|it| it.name));
        let built_in = scalars.chain(AGGREGATES.iter().map(|it| it.name)).chain([METADATA]);
        let clauses = window::NAMES.iter().chain(analytic::NAMES).copied();
        // The registry has offered the nearest of its own names, the user's functions included.
        let hint = did_you_mean(name, built_in.clone().chain(clauses)).filter(|hint| {
            call.prefix.is_none() && Some(hint) != did_you_mean(name, built_in).as_ref()
        });
        Diagnostic { hint: hint.map(Into::into).or(error.hint), ..error }
    }

    fn metadata(&mut self, call: &Call, span: Span) -> Result<Expr> {
        let misuse = |message: String, span| {
            Diagnostic::error(Code::Arguments, message)
                .at(span, "")
                .hint(format!("write {METADATA}(input, 'path') in the step that reads the input"))
        };
        let [input, path] = &call.arguments[..] else {
            return Err(misuse(format!("{METADATA} takes 2 arguments"), span));
        };
        let source = ast::Expr::as_name(input).and_then(|name| self.scope.source(name));
        let Some(column) =
            source.and_then(|it| it.metadata).filter(|_| self.place != Place::Pattern)
        else {
            return Err(misuse("this is not an input in FROM".into(), input.span));
        };
        let arguments = vec![Expr::Column(column), self.expr(path)?];
        self.binder.options.functions.call(None, "GetRecordPropertyValue", arguments, span)
    }
}
