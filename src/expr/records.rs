//! Records that a query puts together: a select list with `*` in it, or a step used as a value.

use std::sync::Arc;

use super::{Expr, Mention};
use crate::data::{Name, Record, Shape, Value, ValueRef, same_name};

/// One item of a select list.
#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    /// The column's name, or `None` for `value.*`, which adds the fields of a record.
    pub name: Option<Name>,
    /// The value.
    pub value: Expr,
}

/// A record made of items. Where two bring the same name, the left one wins.
#[derive(Clone, Debug, PartialEq)]
pub struct RecordExpr {
    items: Vec<Item>,
}

impl RecordExpr {
    /// The record of these items.
    pub fn new(items: Vec<Item>) -> RecordExpr {
        RecordExpr { items }
    }

    /// The items, in order.
    pub fn items(&self) -> &[Item] {
        &self.items
    }

    pub(super) fn map_values(&self, mut change: impl FnMut(&Expr) -> Expr) -> RecordExpr {
        let changed = |item: &Item| Item { name: item.name.clone(), value: change(&item.value) };
        RecordExpr::new(self.items.iter().map(changed).collect())
    }

    /// The field `name`, without making the record. Only the event can tell whether a `*` brings
    /// it, so this takes the first item, up to one of that name, in which it is not NULL.
    pub(super) fn field(self, name: &str, mention: Mention) -> Expr {
        let named = |item: &Item| item.name.as_ref().is_some_and(|own| same_name(own, name));
        let named = self.items.iter().position(named);
        let candidates: Vec<_> = (self.items.into_iter().enumerate())
            .take(named.map_or(usize::MAX, |at| at + 1))
            .filter(|(at, item)| item.name.is_none() || Some(*at) == named)
            .map(|(_, item)| item)
            .collect();
        let mention = if candidates.len() == 1 { mention } else { Mention(None) };
        let mut choices: Vec<_> = (candidates.into_iter())
            .map(
                |item| {
                    if item.name.is_some() { item.value } else { item.value.field(name, mention) }
                },
            )
            .collect();
        if choices.len() > 1 {
            Expr::Coalesce(choices)
        } else {
            choices.pop().unwrap_or(Expr::NULL)
        }
    }
}

/// Finds one field in many records, searching their names only when the shape changes.
pub(super) struct FieldFinder<'a> {
    name: &'a str,
    last: Option<(&'a Shape, Option<usize>)>,
}

impl<'a> FieldFinder<'a> {
    pub(super) fn new(name: &'a str) -> FieldFinder<'a> {
        FieldFinder { name, last: None }
    }

    /// As [`ValueRef::field`].
    #[inline]
    pub(super) fn find(&mut self, value: ValueRef<'a>) -> ValueRef<'a> {
        let ValueRef::Record(record) = value else { return ValueRef::Null };
        let shape = record.shape();
        let at = match self.last {
            Some((last, at)) if Arc::ptr_eq(last, shape) => at,
            _ => {
                self.last.insert((shape, shape.iter().position(|own| same_name(own, self.name)))).1
            }
        };
        at.map_or(ValueRef::Null, |at| record.values()[at].view())
    }
}

/// Makes the records of one [`RecordExpr`], working out their shape only when it changes.
#[derive(Default)]
pub(super) struct RecordMaker {
    spread: Vec<Option<Shape>>,
    shape: Option<Shape>,
    /// For each field that the items bring, whether it is the first of its name.
    kept: Vec<bool>,
}

impl RecordMaker {
    pub(super) fn make(&mut self, expr: &RecordExpr, values: &[ValueRef<'_>]) -> Value {
        let items = || expr.items.iter().map(|item| item.name.as_ref()).zip(values);
        let spread = || {
            items().filter(|(name, _)| name.is_none()).map(|(_, value)| match value {
                ValueRef::Record(record) => Some(record.shape()),
                _ => None,
            })
        };
        let unchanged = spread().zip(&self.spread).all(|(new, old)| match (new, old) {
            (Some(new), Some(old)) => Arc::ptr_eq(new, old) || new == old,
            _ => new.is_none() && old.is_none(),
        });
        let shape = match &self.shape {
            Some(shape) if unchanged => shape.clone(),
            _ => {
                self.spread = spread().map(Option::<&Shape>::cloned).collect();
                let mut names = Vec::new();
                each_field(items(), |name, _| names.push(name));
                let mut taken = std::collections::HashSet::new();
                self.kept = names.iter().map(|name| taken.insert(name.to_lowercase())).collect();
                let names = names.into_iter().zip(&self.kept).filter(|(_, kept)| **kept);
                self.shape.insert(names.map(|(name, _)| name.clone()).collect()).clone()
            }
        };
        let (mut fields, mut kept) = (Vec::with_capacity(shape.len()), self.kept.iter());
        each_field(items(), |_, value| {
            if kept.next() == Some(&true) {
                fields.push(value.to_value());
            }
        });
        Value::Record(Record::new(shape, fields))
    }
}

fn each_field<'a>(
    items: impl Iterator<Item = (Option<&'a Name>, &'a ValueRef<'a>)>,
    mut visit: impl FnMut(&'a Name, ValueRef<'a>),
) {
    for item in items {
        match item {
            (Some(name), value) => visit(name, *value),
            (None, ValueRef::Record(record)) => record.iter().for_each(|(n, v)| visit(n, v.view())),
            (None, _) => {}
        }
    }
}
