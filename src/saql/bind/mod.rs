//! From a tree to a plan: names are resolved, rules are checked, and each clause becomes operators.
//!
//! The plan is written plainly. An event is one record, a field is a step into it, and nothing is
//! pruned or merged: that is the optimizer's work. This file binds the script as a whole.

mod aggregate;
mod analytic;
mod bounds;
mod call;
mod expr;
mod from;
mod group;
mod join;
mod kinds;
mod pattern;
mod scope;
mod select;
mod union;
mod window;

use std::collections::HashMap;

use super::ast::{self, Ident, Part};
use super::{Options, Result, did_you_mean, limits};
use crate::data::{Name, Type};
use crate::diagnostic::{Code, Diagnostic, Span, nearest};
use crate::expr::{Expr, Item, RecordExpr};
use crate::plan::{Field, Input, Node, NodeId, Output, Plan, Select};
use kinds::Kind;

/// A node, with what is known of each of its columns.
#[derive(Clone, Default)]
struct Rows {
    node: NodeId,
    kinds: Vec<Kind>,
}

/// The result of a query: rows, and the select list that names their columns.
#[derive(Clone)]
struct Relation {
    rows: Rows,
    items: Vec<Item>,
}

struct Step {
    name: Ident,
    relation: Relation,
    is_read: bool,
}

struct Binder<'a> {
    options: &'a Options,
    plan: Plan,
    /// The columns of each `CREATE TABLE` whose input has not been named yet.
    tables: Vec<(Ident, Vec<(Name, Type)>)>,
    steps: Vec<Step>,
    /// What earlier statements wrote, which later ones may read.
    written: Vec<(Ident, Relation)>,
    /// The first spelling of each field's name, so that equal expressions compare equal.
    spellings: HashMap<Name, Name>,
    /// The parts of expressions made so far.
    parts: usize,
}

pub fn bind(text: &str, script: &ast::Script, options: &Options) -> Result<Plan> {
    let (inputs, nodes, outputs, warnings) = Default::default();
    let plan = Plan { text: text.into(), compat: options.compat, inputs, nodes, outputs, warnings };
    let (tables, steps, written, spellings, parts) = Default::default();
    let mut binder = Binder { options, plan, tables, steps, written, spellings, parts };
    script.tables.iter().try_for_each(|table| binder.declare(table))?;
    for part in &script.parts {
        match part {
            Part::Step(name, query) => binder.step(name, query)?,
            Part::Statement(query) => binder.statement(query)?,
        }
    }
    binder.warn_of_unused();
    match &options.step {
        Some(name) => binder.output_step(name)?,
        None => binder.output_statements()?,
    }
    Ok(binder.plan)
}

impl Binder<'_> {
    fn declare(&mut self, table: &ast::Table) -> Result<()> {
        let name = &table.name;
        limits::check(self.tables.len() + 1, limits::OPERATORS, "tables", name.span)?;
        limits::check(table.columns.len(), limits::COLUMNS, "columns in a row", name.span)?;
        if self.tables.iter().any(|(known, _)| known.is(&name.name)) {
            return Err(repeated("table", name).hint("declare each input once"));
        }
        if let Some(column) = first_repeat(table.columns.iter().map(|(column, _)| column)) {
            return Err(repeated("column", column).hint("remove one of them"));
        }
        let columns = table.columns.iter().map(|(column, kind)| (column.name.clone(), *kind));
        self.tables.push((name.clone(), columns.collect()));
        Ok(())
    }

    fn step(&mut self, name: &Ident, query: &ast::Query) -> Result<()> {
        limits::check(self.steps.len() + 1, limits::OPERATORS, "steps", name.span)?;
        if self.steps.iter().any(|step| step.name.is(&name.name)) {
            return Err(repeated("step", name).hint("give this one another name"));
        }
        let relation = self.inner_query(query)?;
        self.steps.push(Step { name: name.clone(), relation, is_read: false });
        Ok(())
    }

    /// A step or a subquery.
    fn inner_query(&mut self, query: &ast::Query) -> Result<Relation> {
        if let Some(into) = query.iter().find_map(|select| select.into.as_ref()) {
            return Err(Diagnostic::error(Code::Misplaced, "a step or subquery cannot have INTO")
                .at(into.span, "")
                .hint(format!("write it out afterwards: SELECT * INTO {} FROM step", into.name)));
        }
        self.query(query)
    }

    fn statement(&mut self, query: &ast::Query) -> Result<()> {
        let mut targets = query.iter().filter_map(|select| select.into.as_ref());
        let unnamed = Ident { name: "output".into(), span: query[0].span };
        let target = targets.next().unwrap_or(&unnamed);
        if let Some(other) = targets.find(|other| !other.is(&target.name)) {
            return Err(Diagnostic::error(Code::Misplaced, "a UNION writes to one output")
                .at(other.span, "")
                .hint("keep INTO in the first branch only"));
        }
        limits::check(self.written.len() + 1, limits::OPERATORS, "outputs", target.span)?;
        if self.written.iter().any(|(known, _)| known.is(&target.name)) {
            let message = format!("two statements write to `{}`", target.name);
            return Err(Diagnostic::error(Code::Name, message)
                .at(target.span, "")
                .hint("give this one an INTO of its own, or merge the two with UNION"));
        }
        let relation = self.query(query)?;
        self.written.push((target.clone(), relation));
        Ok(())
    }

    fn output_statements(&mut self) -> Result<()> {
        if self.written.is_empty() {
            let end = self.plan.text.trim_end().len();
            return Err(Diagnostic::error(Code::Syntax, "the query has no SELECT statement")
                .at(Span { start: end, end }, "")
                .hint("add one, such as `SELECT * FROM input`"));
        }
        let written = std::mem::take(&mut self.written);
        written.into_iter().try_for_each(|(name, relation)| self.output(name, relation))
    }

    fn output_step(&mut self, wanted: &str) -> Result<()> {
        let Some(step) = self.steps.iter().find(|step| step.name.is(wanted)) else {
            let names: Vec<_> = self.steps.iter().map(|step| step.name.name.as_str()).collect();
            let all = match names.is_empty() {
                true => "the query has no WITH".into(),
                false => format!("the steps are {}", names.join(", ")),
            };
            return Err(Diagnostic::error(Code::Name, format!("there is no step `{wanted}`"))
                .hint(did_you_mean(wanted, names).unwrap_or(all)));
        };
        let (name, mut relation) = (step.name.clone(), step.relation.clone());
        relation.items.retain(|item| !scope::is_named(item, "_timestamp"));
        relation.items.insert(0, Item { name: Some("_timestamp".into()), value: Expr::Timestamp });
        self.output(name, relation)
    }

    fn output(&mut self, name: Ident, Relation { rows, items }: Relation) -> Result<()> {
        let columns: Option<Vec<Name>> = items.iter().map(|item| item.name.clone()).collect();
        let values = if columns.is_some() { values(&items) } else { vec![rows.record(&items)] };
        let node = self.project(&rows, vec![], values, name.span)?.node;
        self.plan.outputs.push(Output { name: name.name, node, columns });
        Ok(())
    }

    /// Any unknown name in `FROM` is an input, so a slip shows only in what is left unused.
    fn warn_of_unused(&mut self) {
        let inputs = &self.plan.inputs;
        let input_like = |name: &Ident| {
            let near = nearest(&name.name, inputs.iter().map(|input| input.name.as_str()))?;
            inputs.iter().find(|input| input.name == near && !name.is(near))
        };
        let unread = self.steps.iter().filter(|step| !step.is_read && self.options.step.is_none());
        let steps = unread.take(MOST_WARNINGS).filter_map(|step| {
            let (input, step) = (input_like(&step.name)?, &step.name.name);
            let message =
                format!("`{}` is read as an input, and no one reads the step `{step}`", input.name);
            Some(
                Diagnostic::warning(message)
                    .at(input.span, "")
                    .hint(format!("did you mean `{step}`?")),
            )
        });
        let tables = self.tables.iter().take(MOST_WARNINGS).map(|(table, _)| {
            let hint = input_like(table).map(|input| format!("did you mean `{}`?", input.name));
            Diagnostic::warning(format!("the query reads no input called `{}`", table.name))
                .at(table.span, "")
                .hint(hint.unwrap_or("CREATE TABLE declares the columns of an input".into()))
        });
        let warnings: Vec<_> = steps.chain(tables).collect();
        warnings.into_iter().for_each(|warning| self.warn(warning));
    }

    fn warn(&mut self, warning: Diagnostic) {
        if self.plan.warnings.len() < MOST_WARNINGS {
            self.plan.warnings.push(warning);
        }
    }

    /// The index of the input called `name`, which is added if this is its first mention.
    fn input(&mut self, name: &Ident) -> usize {
        self.plan.inputs.iter().position(|input| name.is(&input.name)).unwrap_or_else(|| {
            let table = self.tables.iter().position(|(table, _)| table.is(&name.name));
            self.plan.inputs.push(Input {
                name: name.name.clone(),
                span: name.span,
                is_reference: self.options.references.iter().any(|it| name.is(it)),
                declared: table.map(|at| self.tables.remove(at).1).unwrap_or_default(),
                fields: Field::whole(),
            });
            self.plan.inputs.len() - 1
        })
    }

    /// Adds a node whose columns are of these kinds, blaming `span` if that passes a limit.
    fn add(&mut self, node: Node, kinds: Vec<Kind>, span: Span) -> Result<Rows> {
        limits::check(kinds.len(), limits::COLUMNS, "columns in a row", span)?;
        self.spend(kinds.len(), span)?;
        let node = self.plan.add(node);
        limits::check(self.plan.nodes.len(), limits::OPERATORS, "operators", span)?;
        Ok(Rows { node, kinds })
    }

    /// The rows that pass `conditions`, with new columns.
    fn project(
        &mut self,
        rows: &Rows,
        conditions: Vec<Expr>,
        columns: Vec<Expr>,
        span: Span,
    ) -> Result<Rows> {
        if conditions.is_empty() && columns.iter().cloned().eq(rows.columns()) {
            return Ok(rows.clone());
        }
        let kinds = columns.iter().map(|column| rows.kind(column)).collect();
        self.add(Node::Select(Select { input: rows.node, conditions, columns }), kinds, span)
    }

    fn spend(&mut self, parts: usize, span: Span) -> Result<()> {
        self.parts += parts;
        limits::check(self.parts, limits::EXPRESSION_PARTS, "parts in its expressions", span)
            .map_err(|error| error.hint("compute what is repeated in an earlier WITH step"))
    }

    /// Every copy of an expression is paid for, so that nesting cannot make a plan explode.
    fn copy(&mut self, expr: &Expr, span: Span) -> Result<Expr> {
        let mut parts = 0;
        expr.any(&mut |_| {
            parts += 1;
            false
        });
        self.spend(parts, span).map(|()| expr.clone())
    }
}

const MOST_WARNINGS: usize = 20;

impl Rows {
    fn width(&self) -> usize {
        self.kinds.len()
    }

    fn columns(&self) -> impl Iterator<Item = Expr> + use<> {
        (0..self.width()).map(Expr::Column)
    }

    fn kind(&self, expr: &Expr) -> Kind {
        Kind::of(expr, &|column| self.kinds.get(column).cloned().unwrap_or(Kind::Unknown))
    }

    /// These items as one record. The spread of a lone event is that event.
    fn record(&self, items: &[Item]) -> Expr {
        match items {
            [Item { name: None, value }] if matches!(self.kind(value), Kind::Event(_)) => {
                value.clone()
            }
            _ => Expr::Record(RecordExpr::new(items.to_vec())),
        }
    }
}

impl Relation {
    /// The relation whose columns, in order, have the names of `items`.
    fn named_as(items: &[Item], rows: Rows) -> Relation {
        let named = |(item, value): (&Item, Expr)| Item { name: item.name.clone(), value };
        Relation { items: items.iter().zip(rows.columns()).map(named).collect(), rows }
    }
}

fn values(items: &[Item]) -> Vec<Expr> {
    items.iter().map(|item| item.value.clone()).collect()
}

fn first_repeat<'a>(names: impl IntoIterator<Item = &'a Ident>) -> Option<&'a Ident> {
    let mut seen = std::collections::HashSet::new();
    names.into_iter().find(|ident| !seen.insert(ident.name.to_lowercase()))
}

fn repeated(what: &str, name: &Ident) -> Diagnostic {
    Diagnostic::error(Code::Name, format!("there is already a {what} called `{}`", name.name))
        .at(name.span, "")
}
