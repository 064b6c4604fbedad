//! Expressions. `BETWEEN`, `IN` and the simple `CASE` are spelt out as comparisons.

use super::Binder;
use super::kinds::Kind;
use super::scope::{PENDING, Scope};
use crate::data::{Type, Value};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::expr::functions::like;
use crate::expr::{Comparison, Context, Expr, Item, RecordExpr, Unary};
use crate::saql::Result;
use crate::saql::ast::{self, Form, Ident};

/// Where an expression stands, which decides what it may hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Timing,
    Partition,
    On,
    Apply,
    Pattern,
    Where,
    GroupBy,
    Select,
    Having,
    InAggregate,
    InAnalytic,
}

impl Place {
    /// The refusal of `what` in this place.
    pub fn refuse(self, what: &str, span: Span) -> Diagnostic {
        let place = match self {
            Place::Timing => "TIMESTAMP BY",
            Place::Partition => "PARTITION BY",
            Place::On => "ON",
            Place::Apply => "APPLY",
            Place::Pattern => "MATCH_RECOGNIZE",
            Place::Where => "WHERE",
            Place::GroupBy => "GROUP BY",
            Place::Select => "the select list",
            Place::Having => "HAVING",
            Place::InAggregate => "the argument of an aggregate",
            Place::InAnalytic => "an analytic function",
        };
        Diagnostic::error(Code::Misplaced, format!("{what} cannot stand in {place}")).at(span, "")
    }
}

/// Binds the expressions of one clause.
pub struct Clause<'a, 'b> {
    pub binder: &'a mut Binder<'b>,
    pub scope: &'a mut Scope,
    pub place: Place,
}

impl<'b> Binder<'b> {
    pub(super) fn clause<'a>(&'a mut self, scope: &'a mut Scope, place: Place) -> Clause<'a, 'b> {
        Clause { binder: self, scope, place }
    }
}

impl<'b> Clause<'_, 'b> {
    /// The same scope, seen from another place.
    pub fn within(&mut self, place: Place) -> Clause<'_, 'b> {
        self.binder.clause(self.scope, place)
    }

    pub fn expr(&mut self, expr: &ast::Expr) -> Result<Expr> {
        let span = expr.span;
        self.binder.spend(1, span)?;
        match &expr.form {
            Form::Literal(value) => Ok(Expr::Literal(value.clone())),
            Form::Path(path) => self.path(path, span),
            Form::Star(record) => self.star_value(record.as_deref(), span),
            Form::Field(record, name) => self
                .expr(record)
                .and_then(|it| self.binder.fields(it, std::slice::from_ref(name), span)),
            Form::Timestamp => self.timestamp(span),
            Form::Window => self.window_record(span),
            Form::Unary(op, operand) | Form::Cast(_, op, operand) => {
                self.expr(operand).map(|it| Expr::Unary(*op, it.into(), span))
            }
            Form::Arithmetic(op, pair) => self.pair(pair).map(|it| Expr::Arithmetic(*op, it, span)),
            Form::Compare(op, pair) => self.compared(pair).map(|it| Expr::Compare(*op, it, span)),
            Form::And(all) => self.conditions(all).map(|all| Expr::And(all, span)),
            Form::Or(all) => self.conditions(all).map(|all| Expr::Or(all, span)),
            Form::Between(operands) => self.between(operands, span),
            Form::In(subject, list) => self.in_list(subject, list, span),
            Form::Like(pair) => self.like(pair, span),
            Form::Case(case) => self.case(case, span),
            Form::Call(call) => self.call(call, span),
        }
    }

    pub fn exprs(&mut self, exprs: &[ast::Expr]) -> Result<Vec<Expr>> {
        self.each(exprs, Self::expr)
    }

    fn conditions(&mut self, exprs: &[ast::Expr]) -> Result<Vec<Expr>> {
        self.each(exprs, Self::condition)
    }

    /// A plain loop, since an unoptimized `collect` takes much stack for each level of nesting.
    fn each(
        &mut self,
        exprs: &[ast::Expr],
        mut bind: impl FnMut(&mut Self, &ast::Expr) -> Result<Expr>,
    ) -> Result<Vec<Expr>> {
        let mut bound = Vec::with_capacity(exprs.len());
        for expr in exprs {
            bound.push(bind(self, expr)?);
        }
        Ok(bound)
    }

    /// An expression that must be able to be true or false.
    pub fn condition(&mut self, expr: &ast::Expr) -> Result<Expr> {
        let condition = self.expr(expr)?;
        match self.scope.kind(&condition) {
            Kind::Of(kind) if !matches!(kind, Type::Bit | Type::Int) => {
                Err(not_a_condition(kind, expr.span))
            }
            _ => Ok(condition),
        }
    }

    /// The conditions that must all hold for `expr`, if there is one, to hold.
    pub fn conjuncts(&mut self, expr: Option<&ast::Expr>) -> Result<Vec<Expr>> {
        expr.map_or(Ok(vec![]), |expr| self.condition(expr).map(Expr::conjuncts))
    }

    /// The value of `expr`, if it is the same for every row.
    pub fn constant(&mut self, expr: &ast::Expr) -> Result<Option<Value>> {
        Ok(constant(&self.expr(expr)?))
    }

    /// What `*` or `record.*` stands for.
    pub fn star(&mut self, record: Option<&ast::Expr>, span: Span) -> Result<Vec<Item>> {
        if self.scope.matching.is_some() {
            return Err(self.place.refuse("`*`", span).hint("name each field, as in `Last(A.id)`"));
        }
        let name = record.and_then(ast::Expr::as_name);
        let source = name.and_then(|name| self.scope.sources.iter().find(|it| it.is(&name.name)));
        let items = match (source, record) {
            (Some(source), _) => source.items.clone(),
            (None, None) => self.scope.all_items(),
            (None, Some(record)) => vec![Item { name: None, value: self.expr(record)? }],
        };
        self.binder.spend(items.len(), span).map(|()| items)
    }

    /// `*` as an argument: the row as a record.
    pub fn star_value(&mut self, record: Option<&ast::Expr>, span: Span) -> Result<Expr> {
        self.star(record, span).map(|items| self.scope.rows.record(&items))
    }

    fn path(&mut self, path: &[Ident], span: Span) -> Result<Expr> {
        match self.place {
            Place::Pattern => self.last_matched(path, span),
            Place::Having => self.key_or_alias(path, span),
            _ => self.binder.path(self.scope, path, span),
        }
    }

    fn timestamp(&self, span: Span) -> Result<Expr> {
        if self.place == Place::Timing {
            let hint = "without TIMESTAMP BY, an event has its time of arrival";
            return Err(self.place.refuse("System.Timestamp()", span).hint(hint));
        }
        Ok(Expr::Timestamp)
    }

    fn window_record(&self, span: Span) -> Result<Expr> {
        if self.scope.grouping.is_none() || !matches!(self.place, Place::Select | Place::Having) {
            return Err(Diagnostic::error(Code::Misplaced, "System.Window() has no window here")
                .at(span, "")
                .hint("use it in the select list of a query that has GROUP BY"));
        }
        let id = Item { name: Some("Id".into()), value: Expr::Column(PENDING) };
        Ok(Expr::Record(RecordExpr::new(vec![id])))
    }

    fn pair(&mut self, [left, right]: &[ast::Expr; 2]) -> Result<Box<[Expr; 2]>> {
        Ok(Box::new([self.expr(left)?, self.expr(right)?]))
    }

    fn compared(&mut self, pair: &[ast::Expr; 2]) -> Result<Box<[Expr; 2]>> {
        if !matches!(pair[0].form, Form::Literal(_)) {
            self.doubt_operand(&pair[1]);
        }
        self.pair(pair)
    }

    /// Warns of what is compared with `"door"` or with NULL, as neither does what it seems to.
    fn doubt_operand(&mut self, operand: &ast::Expr) {
        let is_known = |name: &Ident| self.scope.sources.iter().any(|it| it.has(&name.name));
        let is_quoted = |name: &Ident| name.span.text(&self.binder.plan.text).starts_with('"');
        let warning = match (operand.as_name(), &operand.form) {
            (Some(name), _) if is_quoted(name) && !is_known(name) => {
                Diagnostic::warning(format!("\"{}\" names a field; it is not text", name.name))
                    .hint(format!("write '{0}' for text, or [{0}] for the field", name.name))
            }
            (_, Form::Literal(Value::Null)) => {
                Diagnostic::warning("a comparison with NULL is never true")
                    .hint("write IS NULL or IS NOT NULL")
            }
            _ => return,
        };
        self.binder.warn(warning.at(operand.span, ""));
    }

    /// `subject op other`, where `subject` is bound already and is used more than once.
    fn test(
        &mut self,
        subject: &Expr,
        op: Comparison,
        other: &ast::Expr,
        span: Span,
    ) -> Result<Expr> {
        self.doubt_operand(other);
        let pair = [self.binder.copy(subject, span)?, self.expr(other)?];
        Ok(Expr::Compare(op, Box::new(pair), span))
    }

    fn between(&mut self, [subject, low, high]: &[ast::Expr; 3], span: Span) -> Result<Expr> {
        let subject = self.expr(subject)?;
        let low = self.test(&subject, Comparison::GreaterOrEqual, low, span)?;
        let high = self.test(&subject, Comparison::LessOrEqual, high, span)?;
        Ok(Expr::And(vec![low, high], span))
    }

    fn in_list(&mut self, subject: &ast::Expr, list: &[ast::Expr], span: Span) -> Result<Expr> {
        let subject = self.expr(subject)?;
        let equals =
            |this: &mut Self, it: &ast::Expr| this.test(&subject, Comparison::Equal, it, span);
        self.each(list, equals).map(|all| Expr::Or(all, span))
    }

    fn like(&mut self, pair: &[ast::Expr; 2], span: Span) -> Result<Expr> {
        let [text, pattern] = *self.compared(pair)?;
        Ok(like(text, pattern, span))
    }

    fn case(&mut self, case: &ast::Case, span: Span) -> Result<Expr> {
        let subject = case.subject.as_ref().map(|subject| self.expr(subject)).transpose()?;
        let mut arms = Vec::new();
        for [when, then] in &case.arms {
            let condition = match &subject {
                Some(subject) => self.test(subject, Comparison::Equal, when, span),
                None => self.condition(when),
            };
            arms.push([condition?, self.expr(then)?]);
        }
        let otherwise = case.otherwise.as_ref().map_or(Ok(Expr::NULL), |it| self.expr(it))?;
        Ok(self.promoted(arms, otherwise, span))
    }

    /// A `CASE` whose values are known to be bigints and floats gives floats.
    fn promoted(&self, mut arms: Vec<[Expr; 2]>, mut otherwise: Expr, span: Span) -> Expr {
        let values = arms.iter_mut().map(|[_, value]| value).chain([&mut otherwise]);
        let values: Vec<_> = values.map(|value| (self.scope.kind(value), value)).collect();
        let numeric = values.iter().all(|it| [Kind::INT, Kind::FLOAT, Kind::Null].contains(&it.0));
        if numeric && values.iter().any(|(kind, _)| *kind == Kind::FLOAT) {
            for (_, value) in values.into_iter().filter(|(kind, _)| *kind == Kind::INT) {
                let int = std::mem::replace(value, Expr::NULL);
                *value = Expr::Unary(Unary::Cast(Type::Float), Box::new(int), span);
            }
        }
        Expr::Case(arms, Box::new(otherwise), span)
    }
}

/// The value of `expr`, if it has one that is the same for every row.
pub fn constant(expr: &Expr) -> Option<Value> {
    expr.is_constant().then(|| expr.eval_constant(&Context::default()).ok())?
}

fn not_a_condition(kind: Type, span: Span) -> Diagnostic {
    Diagnostic::error(Code::Misplaced, format!("this gives {}, not true or false", kind.name()))
        .at(span, "")
        .hint("compare it with something; to test for several values, write `x IN (a, b)`")
}
