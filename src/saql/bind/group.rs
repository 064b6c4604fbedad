//! `GROUP BY` and `HAVING`.
//!
//! The select list is first bound over the ungrouped rows, with stand-ins for its aggregates. Then
//! each part of it that equals a key becomes that key's column. Any other column left is an error.

use super::expr::{Clause, Place};
use super::kinds::Kind;
use super::scope::{AGGREGATES, Grouping, PENDING, Scope, is_named};
use super::window::{Listed, is_window};
use super::{Binder, Rows};
use crate::data::Value;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::expr::{Expr, Item};
use crate::plan::{Group, Node, Window};
use crate::saql::ast::{self, Form, Ident};
use crate::saql::{Result, limits};

impl Grouping {
    /// `expr` over grouped rows, whose columns are the keys, the window's id and the aggregates.
    /// If it uses a column that is none of those, the error is the path to that.
    fn rewrite(&self, expr: &Expr) -> Result<Expr, Expr> {
        let mut stray = None;
        let rewritten = expr.replace(&mut |part| match (self.key(part), part) {
            (Some(key), _) => Some(Expr::Column(key)),
            (_, Expr::Column(column @ PENDING..)) => {
                Some(Expr::Column(self.keys.len() + (column - PENDING)))
            }
            _ if self.is_stray(part) => Some(stray.get_or_insert_with(|| part.clone()).clone()),
            _ => None,
        });
        stray.map_or(Ok(rewritten), Err)
    }

    fn key(&self, expr: &Expr) -> Option<usize> {
        self.keys.iter().position(|key| key == expr)
    }

    fn is_stray(&self, expr: &Expr) -> bool {
        match expr {
            _ if self.key(expr).is_some() => false,
            Expr::Field(record, ..) => self.is_stray(record),
            _ => matches!(expr, Expr::Column(..PENDING)),
        }
    }

    fn add_key(&mut self, key: Expr, span: Span) -> Result<()> {
        match key {
            // A whole step stands for its columns, so that each of them may be selected.
            Expr::Record(record) => {
                record
                    .items()
                    .iter()
                    .try_for_each(|item| self.add_key(item.value.clone(), span))?;
            }
            _ if self.key(&key).is_none() => self.keys.push(key),
            _ => {}
        }
        limits::check(self.keys.len(), limits::COLUMNS, "keys in one GROUP BY", span)
    }
}

impl Binder<'_> {
    /// The groups of the rows that pass `filter`, then `HAVING` and the select list over them.
    pub(super) fn grouped(
        &mut self,
        scope: &mut Scope,
        select: &ast::Select,
        filter: Vec<Expr>,
    ) -> Result<(Rows, Vec<Expr>, Vec<Item>)> {
        let windows = self.clause(scope, Place::GroupBy).group_by(select)?;
        let mut items = self.clause(scope, Place::Select).items(&select.items)?;
        scope.grouping.get_or_insert_default().selected = items.clone();
        let mut having = self.clause(scope, Place::Having).conjuncts(select.having.as_ref())?;
        let grouping = scope.grouping.take().unwrap_or_default();
        for expr in items.iter_mut().map(|item| &mut item.value).chain(&mut having) {
            *expr = (grouping.rewrite(expr))
                .map_err(|stray| self.clause(scope, Place::Select).ungrouped(select, &stray))?;
        }
        let rows =
            self.project(&scope.rows, filter, scope.rows.columns().collect(), select.span)?;
        let mut branches = Vec::new();
        for listed in windows {
            branches.push(self.group(&rows, &grouping, listed, select.span)?);
        }
        Ok((self.merge(branches, select.span)?, having, items))
    }

    /// One window's groups, with the columns that [`Grouping::rewrite`] expects.
    fn group(
        &mut self,
        rows: &Rows,
        grouping: &Grouping,
        listed: Listed,
        span: Span,
    ) -> Result<Rows> {
        let Listed { mut window, partition, id } = listed;
        // A session's own keys come first.
        let mut ordered = Grouping::default();
        partition.into_iter().try_for_each(|key| ordered.add_key(key, span))?;
        if let Window::Session { partition, .. } = &mut window {
            *partition = ordered.keys.len();
        }
        for key in &grouping.keys {
            ordered.add_key(self.copy(key, span)?, span)?;
        }
        for expr in grouping.calls.iter().flat_map(|call| call.exprs()) {
            self.copy(expr, span)?;
        }
        let keys = grouping.keys.iter().filter_map(|key| ordered.key(key)).map(Expr::Column);
        let id = Expr::Literal(Value::from(id.map(|id| id.name)));
        let results = (ordered.keys.len()..).take(grouping.calls.len()).map(Expr::Column);
        let columns = keys.chain([id]).chain(results).collect();
        let kinds = grouping.calls.iter().map(|call| rows.kind(&call.argument).aggregated(call));
        let kinds: Vec<Kind> = ordered.keys.iter().map(|key| rows.kind(key)).chain(kinds).collect();
        let (keys, calls) = (ordered.keys, grouping.calls.clone());
        let groups =
            self.add(Node::Group(Group { input: rows.node, keys, window, calls }), kinds, span)?;
        self.project(&groups, vec![], columns, span)
    }
}

const _: () = assert!(AGGREGATES == PENDING + 1, "the aggregates follow the window's id");

impl Clause<'_, '_> {
    /// Starts the scope's grouping with its keys, and gives its windows.
    fn group_by(&mut self, select: &ast::Select) -> Result<Vec<Listed>> {
        let is_timestamp = |expr: &&ast::Expr| matches!(expr.form, Form::Timestamp);
        let (windows, mut keys): (Vec<_>, Vec<_>) =
            select.groups.iter().partition(|expr| expr.as_call().is_some_and(is_window));
        let is_snapshot = windows.is_empty() && keys.iter().any(is_timestamp);
        keys.retain(|key| !(is_snapshot && is_timestamp(key)));
        let mut grouping = Grouping::default();
        for key in keys {
            grouping.add_key(self.group_key(key, &select.items)?, key.span)?;
        }
        let mut windows = match windows[..] {
            [] if is_snapshot => vec![Listed::SNAPSHOT],
            [] => return Err(windowless(&select.groups)),
            [window] => self.windows(window)?,
            [_, second, ..] => {
                return Err(Diagnostic::error(Code::Misplaced, "GROUP BY takes one window")
                    .at(second.span, "this is a second")
                    .hint("to compute several, list them in Windows(...)"));
            }
        };
        let own = if let [only] = &windows[..] { only.partition.clone() } else { vec![] };
        for key in own.iter().chain(&self.scope.partition) {
            grouping.add_key(key.clone(), select.span)?;
        }
        for listed in windows.iter_mut().filter(|it| matches!(it.window, Window::Session { .. })) {
            for key in &self.scope.partition {
                listed.partition.push(self.binder.copy(key, select.span)?);
            }
        }
        self.scope.grouping = Some(grouping);
        Ok(windows)
    }

    /// A name that no source can have is taken for the select list's alias.
    fn group_key(&mut self, key: &ast::Expr, items: &[ast::Item]) -> Result<Expr> {
        self.expr(key).or_else(|error| {
            let is_alias = |item: &&ast::Item| {
                item.alias.as_ref().zip(key.as_name()).is_some_and(|(a, b)| a.is(&b.name))
            };
            items.iter().find(is_alias).map_or(Err(error), |item| self.expr(&item.value))
        })
    }

    /// A name in `HAVING` is a key if it can be, and otherwise an alias from the select list.
    pub fn key_or_alias(&mut self, path: &[Ident], span: Span) -> Result<Expr> {
        let column = self.binder.path(self.scope, path, span);
        let (Some(grouping), [first, fields @ ..]) = (&self.scope.grouping, path) else {
            return column;
        };
        let is_key = column.as_ref().is_ok_and(|column| grouping.rewrite(column).is_ok());
        match grouping.selected.iter().find(|item| !is_key && is_named(item, &first.name)) {
            Some(item) => {
                let value = self.binder.copy(&item.value, span)?;
                self.binder.fields(value, fields, span)
            }
            None => column,
        }
    }

    /// The error for using `stray`, which points at its first mention outside an aggregate.
    fn ungrouped(&mut self, select: &ast::Select, stray: &Expr) -> Diagnostic {
        let mut mentions = Vec::new();
        for expr in select.items.iter().map(|item| &item.value).chain(&select.having) {
            expr.walk(&mut |part| {
                let is_analytic = part.as_call().is_some_and(super::analytic::is_analytic);
                let is_leaf = is_analytic || matches!(part.form, Form::Path(_) | Form::Star(_));
                mentions.extend(is_leaf.then_some(part));
                !is_leaf && !part.as_call().is_some_and(|call| self.is_aggregate(call))
            });
        }
        let holds_stray = |mention: &&ast::Expr| {
            self.expr(mention).is_ok_and(|bound| bound.any(&mut |part| part == stray))
        };
        let mention = mentions.into_iter().find(holds_stray);
        let span = mention.map_or(stray.span().unwrap_or(select.span), |mention| mention.span);
        let text = span.text(&self.binder.plan.text);
        let (subject, hint) = match mention.map(|mention| &mention.form) {
            Some(Form::Star(_)) => (
                format!("`{text}`"),
                "name the keys, or keep events with Collect() or TopOne()".into(),
            ),
            Some(Form::Call(call)) => (
                format!("this {}", call.name.name),
                "it is computed before grouping; to use it on groups, do so in a later step".into(),
            ),
            _ => (
                format!("`{text}`"),
                format!("add it to GROUP BY, or write MAX({text}) or the like"),
            ),
        };
        let message = format!("{subject} is neither in GROUP BY nor inside an aggregate");
        Diagnostic::error(Code::Misplaced, message).at(span, "").hint(hint)
    }
}

fn windowless(groups: &[ast::Expr]) -> Diagnostic {
    let span = groups.iter().map(|key| key.span).reduce(Span::to).unwrap_or_default();
    Diagnostic::error(Code::Misplaced, "GROUP BY has no window")
        .at(span, "a stream has no end at which to close these groups")
        .hint("add one such as TumblingWindow(minute, 1), or System.Timestamp()")
}
