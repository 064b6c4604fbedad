//! `UNION`, which keeps duplicates and matches columns by name.

use super::kinds::Kind;
use super::scope::is_named;
use super::{Binder, Relation, Rows};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::expr::{Expr, Item};
use crate::plan::Node;
use crate::saql::{Result, ast, limits};

impl Binder<'_> {
    pub(super) fn query(&mut self, query: &ast::Query) -> Result<Relation> {
        let mut branches = Vec::new();
        for select in query {
            branches.push((self.select(select)?, select.span));
        }
        match <[_; 1]>::try_from(branches) {
            Ok([(only, _)]) => Ok(only),
            Err(branches) => self.union(branches),
        }
    }

    fn union(&mut self, mut branches: Vec<(Relation, Span)>) -> Result<Relation> {
        let names = |relation: &Relation| -> Vec<_> {
            relation.items.iter().map(|item| item.name.clone()).collect()
        };
        let first = names(&branches[0].0);
        let is_open = branches.iter().any(|(branch, _)| names(branch).contains(&None));
        // Rows of different layouts can only meet as whole records.
        if is_open && branches.iter().any(|(branch, _)| names(branch) != first) {
            for (Relation { rows, items }, _) in &mut branches {
                *items = vec![Item { name: None, value: rows.record(items) }];
            }
        }
        let (layout, span) = (branches[0].0.items.clone(), branches[0].1);
        let mut merged = Vec::new();
        for (Relation { rows, items }, span) in &branches {
            let columns =
                if is_open { super::values(items) } else { matched(&layout, items, *span)? };
            merged.push(self.project(rows, vec![], columns, *span)?);
        }
        Ok(Relation::named_as(&layout, self.merge(merged, span)?))
    }

    /// The rows of all the branches, which have the same columns.
    pub(super) fn merge(&mut self, branches: Vec<Rows>, span: Span) -> Result<Rows> {
        if let [only] = &branches[..] {
            return Ok(only.clone());
        }
        let nodes: Vec<_> = branches.iter().map(|rows| rows.node).collect();
        limits::check(nodes.len(), limits::OPERATORS, "branches in a UNION", span)?;
        let either =
            |a: Vec<Kind>, b: Vec<Kind>| a.into_iter().zip(b).map(|(a, b)| a.or(b)).collect();
        let kinds = branches.into_iter().map(|rows| rows.kinds).reduce(either);
        self.add(Node::Union(nodes), kinds.unwrap_or_default(), span)
    }
}

/// The values of `items` in the order of `layout`, which must have the same names.
fn matched(layout: &[Item], items: &[Item], span: Span) -> Result<Vec<Expr>> {
    let find = |all: &[Item], at: usize, wanted: &Item| {
        let name = wanted.name.as_deref().unwrap_or_default();
        let found = all.get(at).into_iter().chain(all).find(|item| is_named(item, name));
        found.map(|item| item.value.clone()).ok_or_else(|| name.to_owned())
    };
    let differs = |label: String| {
        Diagnostic::error(Code::Name, "the branches of a UNION must have the same columns")
            .at(span, label)
            .hint("name them alike with AS, and select NULL for one that a branch lacks")
    };
    let columns = layout.iter().enumerate().map(|(at, wanted)| find(items, at, wanted));
    let columns = (columns.collect::<Result<_, _>>())
        .map_err(|name| differs(format!("this branch has no `{name}`")))?;
    match items.iter().enumerate().find_map(|(at, item)| find(layout, at, item).err()) {
        Some(name) => Err(differs(format!("the first branch has no `{name}`"))),
        None => Ok(columns),
    }
}
