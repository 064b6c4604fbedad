//! What the names in one `SELECT` can mean.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::kinds::Kind;
use super::pattern::Matching;
use super::{Binder, Relation, Rows};
use crate::data::{Name, Ticks, same_name};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::expr::aggregates::AggregateCall;
use crate::expr::{Expr, Item, Mention, RecordExpr, Unary};
use crate::plan::Analytic;
use crate::saql::ast::Ident;
use crate::saql::{Result, did_you_mean, limits};

/// Stands for a column whose place is not known yet: a window's id, or a match's classifier.
pub const PENDING: usize = usize::MAX / 2;
/// Stands for the first aggregate while a grouped select list is bound. The others follow.
pub const AGGREGATES: usize = PENDING + 1;

/// The rows that a `SELECT` reads, and the sources that they are made of.
#[derive(Default)]
pub struct Scope {
    pub rows: Rows,
    pub sources: Vec<Source>,
    /// The index of the input if this is reference data, in which case `rows` has no node.
    pub reference: Option<usize>,
    /// `PARTITION BY`: further keys for whatever groups or partitions the rows.
    pub partition: Vec<Expr>,
    /// The analytic functions computed over `rows`, with the column of each.
    pub analytics: Vec<(Analytic, usize)>,
    /// The analytic calls computed before a join: where each starts in the text, and its column.
    pub computed: Vec<(usize, usize)>,
    /// The aggregates called so far, if the `SELECT` has a `GROUP BY`.
    pub grouping: Option<Grouping>,
    /// Present while the inside of a `MATCH_RECOGNIZE` is bound.
    pub matching: Option<Matching>,
}

#[derive(Default)]
pub struct Grouping {
    pub keys: Vec<Expr>,
    pub calls: Vec<AggregateCall>,
    /// The select list, whose aliases `HAVING` may use.
    pub selected: Vec<Item>,
}

/// An input, step, subquery or `APPLY` in a `FROM`. Its expressions are over the scope's rows.
#[derive(Clone, Default)]
pub struct Source {
    /// Its alias, or else its own name.
    pub name: Option<Ident>,
    /// The name of the input or step.
    pub original: Option<Ident>,
    pub items: Vec<Item>,
    index: Rc<Index>,
    /// The column that holds an input's metadata.
    pub metadata: Option<usize>,
    /// Present once it has been through a join of streams.
    pub clock: Option<Clock>,
}

/// Finds a source's columns by their names in lower case.
#[derive(Default)]
struct Index {
    /// The position of each named item.
    named: HashMap<Name, usize>,
    /// The positions of the items that are a `*` over events, and so might bring any name.
    spreads: Vec<usize>,
    /// The fields of those that a `CREATE TABLE` promises.
    declared: HashSet<Name>,
}

/// How a source's own time stands to the time of the joined row.
#[derive(Clone, Copy)]
pub struct Clock {
    /// The column that holds the source's time.
    pub column: usize,
    /// The most by which the joined row can be later.
    pub lag: Ticks,
    /// Whether a `LEFT JOIN` may have left the source out, with NULL for its time.
    pub optional: bool,
}

pub fn is_named(item: &Item, name: &str) -> bool {
    item.name.as_ref().is_some_and(|own| same_name(own, name))
}

impl Source {
    /// A source with these items over `rows`.
    pub fn new(name: Option<&Ident>, items: Vec<Item>, rows: &Rows) -> Source {
        let mut index = Index::default();
        for (at, item) in items.iter().enumerate() {
            if let Some(name) = &item.name {
                index.named.insert(name.to_lowercase(), at);
            } else {
                index.spreads.push(at);
                let event = rows.kind(&item.value);
                index.declared.extend(event.fields().iter().map(|(name, _)| name.to_lowercase()));
            }
        }
        Source { name: name.cloned(), items, index: Rc::new(index), ..Source::default() }
    }

    pub fn is(&self, name: &str) -> bool {
        self.name.as_ref().is_some_and(|own| own.is(name))
    }

    /// How a message names it.
    pub fn label(&self) -> &str {
        self.name.as_ref().map_or("the subquery", |name| &name.name)
    }

    fn is_open(&self) -> bool {
        !self.index.spreads.is_empty()
    }

    fn columns(&self) -> impl Iterator<Item = &str> {
        self.items.iter().filter_map(|item| item.name.as_deref())
    }

    /// Whether it is known to have a column of this name.
    pub fn has(&self, column: &Name) -> bool {
        let column = column.to_lowercase();
        self.index.named.contains_key(&column) || self.index.declared.contains(&column)
    }

    /// The items that might bring a column of this name, in order.
    fn candidates(&self, column: &Name) -> Vec<Item> {
        let named = self.index.named.get(&column.to_lowercase());
        let spreads = self.index.spreads.iter().filter(|at| named.is_none_or(|named| *at < named));
        spreads.chain(named).map(|at| self.items[*at].clone()).collect()
    }

    /// Makes room for `width` columns on the left.
    pub fn shift(&mut self, width: usize) {
        for item in &mut self.items {
            item.value = item.value.substitute(|column| Expr::Column(column + width));
        }
        self.metadata.iter_mut().for_each(|column| *column += width);
        self.clock.iter_mut().for_each(|clock| clock.column += width);
    }
}

impl Scope {
    /// The scope of one source.
    pub fn new(relation: Relation, name: Option<&Ident>, alias: Option<&Ident>) -> Scope {
        let Relation { rows, items } = relation;
        let source =
            Source { original: name.cloned(), ..Source::new(alias.or(name), items, &rows) };
        Scope { rows, sources: vec![source], ..Scope::default() }
    }

    pub fn kind(&self, expr: &Expr) -> Kind {
        Kind::of(expr, &|column| {
            let call = column.checked_sub(AGGREGATES).zip(self.grouping.as_ref());
            match call.and_then(|(index, grouping)| grouping.calls.get(index)) {
                Some(call) => self.rows.kind(&call.argument).aggregated(call),
                None => self.rows.kind(&Expr::Column(column)),
            }
        })
    }

    /// What `*` stands for.
    pub fn all_items(&self) -> Vec<Item> {
        self.sources.iter().flat_map(|source| source.items.iter().cloned()).collect()
    }

    /// The source called `name`, by its alias or, if that is clear, by its own name.
    pub fn source(&self, name: &Ident) -> Option<&Source> {
        let is_original = |it: &&Source| it.original.as_ref().is_some_and(|it| it.is(&name.name));
        let aliased = self.sources.iter().find(|source| source.is(&name.name));
        aliased.or_else(|| only(self.sources.iter().filter(is_original)))
    }

    /// A source as a value: its row as a record.
    pub fn whole(&self, source: &Source, span: Span) -> Expr {
        match (&source.items[..], source.clock) {
            ([Item { name: None, value }], _) if matches!(self.kind(value), Kind::Record(_)) => {
                value.clone()
            }
            (items, Some(Clock { column, optional: true, .. })) => {
                let absent = Expr::Unary(Unary::IsNull, Box::new(Expr::Column(column)), span);
                Expr::Case(vec![[absent, Expr::NULL]], Box::new(self.rows.record(items)), span)
            }
            (items, _) => self.rows.record(items),
        }
    }
}

/// The index of the source that `path` starts in, and the names that follow the source's own.
pub fn owner<'a>(sources: &[Source], path: &'a [Ident]) -> Result<(usize, &'a [Ident])> {
    let [first, rest @ ..] = path else { return Ok((0, path)) };
    if let Some(index) = sources.iter().position(|source| source.is(&first.name)) {
        // In `w.x`, where the step `w` has no column `x` but has a column `w`, that is meant.
        let source = &sources[index];
        let lacks = rest.first().is_some_and(|next| !source.is_open() && !source.has(&next.name));
        return Ok((index, if lacks && source.has(&first.name) { path } else { rest }));
    }
    let tests: [&dyn Fn(&Source) -> bool; 3] = [
        &|source| source.has(&first.name),
        &|source| source.is_open() && source.index.declared.is_empty(),
        &Source::is_open,
    ];
    for test in tests {
        let mut candidates = sources.iter().enumerate().filter(|(_, source)| test(source));
        match (candidates.next(), candidates.next()) {
            (Some((index, _)), None) => return Ok((index, path)),
            (Some((_, one)), Some((_, other))) => return Err(ambiguous(first, one, other)),
            _ => {}
        }
    }
    Err(unknown_column(first, sources))
}

impl Binder<'_> {
    /// The value that a dotted name stands for.
    pub(super) fn path(&mut self, scope: &Scope, path: &[Ident], span: Span) -> Result<Expr> {
        let (index, names) = owner(&scope.sources, path)?;
        let source = &scope.sources[index];
        let Some(column) = names.first() else {
            if source.name.as_ref().is_some_and(|own| source.has(&own.name)) {
                self.warn(whole_row_hides_column(source, span));
            }
            return self.copy(&scope.whole(source, span), span);
        };
        if !source.is_open() && !source.has(&column.name) {
            return Err(unknown_column(column, std::slice::from_ref(source)));
        }
        let row =
            self.copy(&Expr::Record(RecordExpr::new(source.candidates(&column.name))), span)?;
        self.fields(row, names, span)
    }

    /// What lies in `record` under these names, one inside the other.
    pub(super) fn fields(&mut self, record: Expr, names: &[Ident], span: Span) -> Result<Expr> {
        let value = names.iter().fold(record, |record, Ident { name, span: last }| {
            let spelling = self.spellings.entry(name.to_lowercase());
            record.field(spelling.or_insert_with(|| name.clone()), Mention(Some(span.to(*last))))
        });
        limits::check(self.spellings.len(), limits::NAMES, "different names of columns", span)?;
        Ok(value)
    }
}

/// The item, if there is exactly one.
pub fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

fn ambiguous(column: &Ident, one: &Source, other: &Source) -> Diagnostic {
    let (name, one, other) = (&column.name, one.label(), other.label());
    Diagnostic::error(Code::Name, format!("`{name}` could belong to `{one}` or to `{other}`"))
        .at(column.span, "")
        .hint(format!("write `{one}.{name}` or `{other}.{name}`"))
}

fn unknown_column(column: &Ident, sources: &[Source]) -> Diagnostic {
    const MOST_LISTED: usize = 12;
    let columns = || sources.iter().flat_map(Source::columns);
    let message = match sources {
        [Source { name: Some(name), .. }] => {
            format!("`{}` has no column `{}`", name.name, column.name)
        }
        _ => format!("there is no column `{}`", column.name),
    };
    let aliases = sources.iter().filter_map(|source| Some(source.name.as_ref()?.name.as_str()));
    let hint = did_you_mean(&column.name, columns().chain(aliases)).unwrap_or_else(|| {
        let more = if columns().count() > MOST_LISTED { ", ..." } else { "" };
        let listed: Vec<_> = columns().take(MOST_LISTED).collect();
        format!("the columns are {}{more}", listed.join(", "))
    });
    Diagnostic::error(Code::Name, message).at(column.span, "").hint(hint)
}

fn whole_row_hides_column(source: &Source, span: Span) -> Diagnostic {
    let name = source.label();
    Diagnostic::warning(format!("`{name}` here is the whole row, not its column of that name"))
        .at(span, "")
        .hint(format!("for the column, write `{name}.{name}`"))
}
