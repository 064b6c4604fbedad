//! One `SELECT`: its clauses in the order that they act, and the names of its columns.

use std::collections::HashSet;

use super::expr::{Clause, Place};
use super::{Binder, Relation, first_repeat, repeated, values};
use crate::data::Name;
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::{Compat, Expr, Item};
use crate::plan::{Group, Node, Window};
use crate::saql::ast::{self, Form, Ident};
use crate::saql::{Result, limits};

impl Binder<'_> {
    pub(super) fn select(&mut self, select: &ast::Select) -> Result<Relation> {
        let scope = &mut self.sources(select)?;
        if let Some(pattern) = &select.pattern {
            *scope = self.match_recognize(scope, pattern)?;
        }
        let mut filter = self.clause(scope, Place::Where).conjuncts(select.filter.as_ref())?;
        let (rows, conditions, items) = if select.groups.is_empty() {
            let items = self.clause(scope, Place::Select).items(&select.items)?;
            filter.extend(self.clause(scope, Place::Having).conjuncts(select.having.as_ref())?);
            (scope.rows.clone(), filter, items)
        } else {
            self.grouped(scope, select, filter)?
        };
        let relation = Relation { rows, items };
        let only_renames = relation.items.iter().all(|item| matches!(item.value, Expr::Column(_)));
        let relation = match conditions.is_empty() && only_renames {
            true => relation,
            false => self.computed(&relation, conditions, select.span)?,
        };
        if select.distinct { self.distinct(&relation, select.span) } else { Ok(relation) }
    }

    /// The rows that pass `conditions`, with each item as a column of its own.
    pub(super) fn computed(
        &mut self,
        relation: &Relation,
        conditions: Vec<Expr>,
        span: Span,
    ) -> Result<Relation> {
        let rows = self.project(&relation.rows, conditions, values(&relation.items), span)?;
        Ok(Relation::named_as(&relation.items, rows))
    }

    fn distinct(&mut self, Relation { rows, items }: &Relation, span: Span) -> Result<Relation> {
        let keys = values(items);
        let kinds = keys.iter().map(|key| rows.kind(key)).collect();
        let group = Group { input: rows.node, keys, window: Window::Snapshot, calls: vec![] };
        Ok(Relation::named_as(items, self.add(Node::Group(group), kinds, span)?))
    }
}

impl Clause<'_, '_> {
    /// A select list, with each `*` over known columns spelt out. Of equal names, the left wins.
    pub fn items(&mut self, written: &[ast::Item]) -> Result<Vec<Item>> {
        let names: Vec<_> = (1..).zip(written).map(|(at, item)| column_name(item, at)).collect();
        if let Some(name) = first_repeat(names.iter().flatten()) {
            return Err(repeated("column", name).hint("rename one of them with AS"));
        }
        let (mut items, mut taken) = (Vec::new(), HashSet::new());
        let mut is_new = |name: &Name| taken.insert(name.to_lowercase());
        for (ast::Item { value, .. }, name) in written.iter().zip(names) {
            if let Form::Star(record) = &value.form {
                let spread = self.star(record.as_deref(), value.span)?.into_iter();
                items.extend(spread.filter(|item| item.name.as_ref().is_none_or(&mut is_new)));
            } else if let Some(name) = name {
                let value = self.expr(value)?;
                match is_new(&name.name) {
                    true => items.push(Item { name: Some(self.spelling(name)), value }),
                    false => self.binder.warn(hidden_by_star(&name)),
                }
            }
            limits::check(items.len(), limits::COLUMNS, "columns in a row", value.span)?;
        }
        Ok(items)
    }

    fn spelling(&self, Ident { name, .. }: Ident) -> Name {
        if self.binder.options.compat == Compat::V1_0 { name.to_lowercase() } else { name }
    }
}

/// The name of the item at `position`, counted from 1. A `*` has none.
fn column_name(item: &ast::Item, position: usize) -> Option<Ident> {
    let made_up = |name: Name| Some(Ident { name, span: item.value.span });
    match &item.value.form {
        Form::Star(_) => None,
        _ if item.alias.is_some() => item.alias.clone(),
        Form::Path(path) => path.last().cloned(),
        Form::Field(_, name) | Form::Cast(name, ..) => Some(name.clone()),
        Form::Call(call) => Some(call.name.clone()),
        Form::Timestamp => made_up("timestamp".into()),
        Form::Window => made_up("window".into()),
        _ => made_up(format!("expr{position}").into()),
    }
}

fn hidden_by_star(column: &Ident) -> Diagnostic {
    Diagnostic::warning(format!("the `*` before this already has a column `{}`", column.name))
        .at(column.span, "this one is left out")
        .hint("put it before the `*` to replace that column, or give it another name")
}
