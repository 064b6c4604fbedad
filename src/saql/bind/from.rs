//! `FROM`: inputs, steps and subqueries, with their `TIMESTAMP BY`, `PARTITION BY` and `APPLY`.

use super::expr::Place;
use super::kinds::Kind;
use super::scope::{Scope, Source};
use super::{Binder, Relation, Rows, first_repeat, repeated};
use crate::diagnostic::{Code, Diagnostic};
use crate::expr::{Expr, Item, Mention};
use crate::plan::{self, Node, Unnest};
use crate::saql::ast::{self, Ident, Link};
use crate::saql::{Result, limits};

/// The columns of an input: see [`plan::Field::whole`].
const EVENT: Expr = Expr::Column(0);
const METADATA: usize = 1;

/// The parts of a `FROM`, from the left.
#[derive(Default)]
struct Parts<'a> {
    sources: Vec<Source>,
    /// Beside each source, its scope; an `APPLY` has none of its own.
    leaves: Vec<Option<Scope>>,
    /// The expressions of `ON` and `APPLY`.
    exprs: Vec<&'a ast::Expr>,
}

impl Binder<'_> {
    /// The rows that `select` reads.
    pub(super) fn sources(&mut self, select: &ast::Select) -> Result<Scope> {
        let mut parts = Parts::default();
        self.gather(&select.from, &mut parts)?;
        let Parts { sources, mut leaves, mut exprs } = parts;
        if let Some(name) = first_repeat(sources.iter().filter_map(|it| it.name.as_ref())) {
            return Err(repeated("source", name).hint("give each an alias of its own"));
        }
        if sources.len() > 1 {
            if select.pattern.is_none() {
                exprs.extend(select.items.iter().map(|item| &item.value));
                exprs.extend(select.filter.iter().chain(&select.groups).chain(&select.having));
            }
            self.analytics_before_joins(&exprs, &sources, &mut leaves)?;
        }
        self.linked(&select.from, &mut leaves.into_iter().flatten(), false)
    }

    fn gather<'a>(&mut self, from: &'a ast::From, parts: &mut Parts<'a>) -> Result<()> {
        let leaf = self.leaf(&from.first)?;
        parts.sources.extend(leaf.sources.iter().cloned());
        parts.leaves.push(Some(leaf));
        for link in &from.links {
            match link {
                Link::Join(join) => {
                    parts.exprs.push(&join.on);
                    self.gather(&join.right, parts)?;
                }
                Link::Apply(apply) => {
                    parts.exprs.push(&apply.value);
                    parts.sources.push(applied(apply, 0));
                    parts.leaves.push(None);
                }
            }
            limits::check(
                parts.sources.len(),
                limits::SOURCES,
                "sources in one FROM",
                from.first.span,
            )?;
        }
        Ok(())
    }

    /// Joins the leaves of `from`, which come in the order that [`Self::gather`] found them.
    fn linked(
        &mut self,
        from: &ast::From,
        leaves: &mut dyn Iterator<Item = Scope>,
        is_right_side: bool,
    ) -> Result<Scope> {
        let mut scope = leaves.next().unwrap_or_default();
        if scope.reference.is_some() && !(is_right_side && from.links.is_empty()) {
            let message = "reference data can stand only on the right of a JOIN";
            return Err(Diagnostic::error(Code::Misplaced, message)
                .at(from.first.span, "")
                .hint("start with a stream: FROM stream JOIN reference ON ..."));
        }
        for link in &from.links {
            match link {
                Link::Join(join) => {
                    let right = self.linked(&join.right, leaves, true)?;
                    scope = self.join(scope, right, join)?;
                }
                Link::Apply(apply) => self.apply(&mut scope, apply)?,
            }
        }
        Ok(scope)
    }

    fn leaf(&mut self, source: &ast::Source) -> Result<Scope> {
        let mut scope = match &source.rows {
            ast::Rows::Query(query) => {
                self.inner_query(query).and_then(|relation| self.derived(relation, source, None))
            }
            ast::Rows::Named(name) => match self.step_or_output(name) {
                Some(relation) => self.derived(relation, source, Some(name)),
                None => {
                    let input = self.input(name);
                    self.events(input, source, Some(name))
                }
            },
        }?;
        self.spend(scope.rows.kinds.iter().map(|kind| 1 + kind.fields().len()).sum(), source.span)?;
        let keys = self.clause(&mut scope, Place::Partition).exprs(&source.partition)?;
        scope.partition = keys.iter().map(without_partition_warning).collect();
        Ok(scope)
    }

    /// The step called `name` or else, unless that is an input, what a statement wrote `INTO` it.
    fn step_or_output(&mut self, name: &Ident) -> Option<Relation> {
        if let Some(step) = self.steps.iter_mut().find(|step| step.name.is(&name.name)) {
            step.is_read = true;
            return Some(step.relation.clone());
        }
        let inputs = self.plan.inputs.iter().map(|input| &input.name);
        let tables = self.tables.iter().map(|(table, _)| &table.name);
        let is_input = inputs.chain(tables).chain(&self.options.references).any(|it| name.is(it));
        let written = self.written.iter().find(|(output, _)| !is_input && output.is(&name.name));
        written.map(|(_, relation)| relation.clone())
    }

    /// The scope of a step. One that is only `SELECT * FROM input` can stand for that input.
    fn derived(
        &mut self,
        relation: Relation,
        source: &ast::Source,
        name: Option<&Ident>,
    ) -> Result<Scope> {
        let events = match &self.plan.nodes[relation.rows.node] {
            Node::Source(events) => Some((events.input, events.time.is_some())),
            _ => None,
        };
        let is_whole = matches!(&relation.items[..], [Item { name: None, value: EVENT }]);
        match (&source.timing, events) {
            (None, _) => {
                let mut scope = Scope::new(relation, name, source.alias.as_ref());
                scope.sources[0].metadata = events.map(|_| METADATA);
                Ok(scope)
            }
            (Some(_), Some((input, false))) if is_whole => self.events(input, source, name),
            (Some(timing), _) => Err(untimed("a step", timing)
                .hint("move it to the FROM that reads the input; steps keep the times of rows")),
        }
    }

    fn events(
        &mut self,
        input: usize,
        source: &ast::Source,
        name: Option<&Ident>,
    ) -> Result<Scope> {
        let plan::Input { declared, is_reference, .. } = &self.plan.inputs[input];
        let kinds = vec![Kind::Event(declared.as_slice().into()), Kind::Unknown];
        let items = vec![Item { name: None, value: EVENT }];
        let relation = Relation { rows: Rows { node: 0, kinds: kinds.clone() }, items };
        let mut scope = Scope::new(relation, name, source.alias.as_ref());
        if *is_reference {
            scope.reference = Some(input);
            scope.rows.kinds.truncate(1);
            let refuse = |timing| untimed("reference data", timing).hint("remove it");
            return source.timing.as_ref().map_or(Ok(scope), |timing| Err(refuse(timing)));
        }
        scope.sources[0].metadata = Some(METADATA);
        let mut events = plan::Source { input, time: None, substreams: vec![] };
        if let Some(ast::Timing { time, substreams }) = &source.timing {
            let mut clause = self.clause(&mut scope, Place::Timing);
            events.time = Some((clause.expr(time)?, time.span));
            events.substreams = clause.exprs(substreams)?;
        }
        scope.rows = self.add(Node::Source(events), kinds, source.span)?;
        Ok(scope)
    }

    fn apply(&mut self, scope: &mut Scope, apply: &ast::Apply) -> Result<()> {
        let ast::Apply { outer, of_record, .. } = *apply;
        let (value, span) =
            (self.clause(scope, Place::Apply).expr(&apply.value)?, apply.value.span);
        let label = if of_record { Kind::TEXT } else { Kind::INT };
        let kinds = [&scope.rows.kinds[..], &[label, Kind::Unknown]].concat();
        let unnest = Unnest { input: scope.rows.node, value, of_record, outer, span };
        scope.sources.push(applied(apply, scope.rows.width()));
        scope.analytics.clear();
        scope.rows = self.add(Node::Unnest(unnest), kinds, span)?;
        Ok(())
    }
}

/// The source that an `APPLY` adds, with its two columns from `first` on.
fn applied(apply: &ast::Apply, first: usize) -> Source {
    let names = match apply.of_record {
        true => ["PropertyName", "PropertyValue"],
        false => ["ArrayIndex", "ArrayValue"],
    };
    let item =
        |(name, at): (&str, usize)| Item { name: Some(name.into()), value: Expr::Column(at) };
    let items = names.into_iter().zip(first..).map(item).collect();
    Source::new(Some(&apply.alias), items, &Rows::default())
}

/// A file is one partition, so its events are not expected to have a `PartitionId`.
fn without_partition_warning(key: &Expr) -> Expr {
    match key {
        Expr::Field(event, name, _) if name.eq_ignore_ascii_case("PartitionId") => {
            Expr::Field(event.clone(), name.clone(), Mention(None))
        }
        _ => key.clone(),
    }
}

fn untimed(what: &str, timing: &ast::Timing) -> Diagnostic {
    Diagnostic::error(Code::Misplaced, format!("{what} cannot have TIMESTAMP BY"))
        .at(timing.time.span, "")
}
