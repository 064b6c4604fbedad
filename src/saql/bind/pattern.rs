//! `MATCH_RECOGNIZE`. Each mention of a variable's field becomes a register of the match.

use super::expr::{Clause, Place};
use super::kinds::Kind;
use super::scope::{PENDING, Scope};
use super::{Binder, Relation, first_repeat, repeated};
use crate::data::Type;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::expr::{Expr, Unary};
use crate::plan::{Keep, Node, Pattern, Register, Variable};
use crate::saql::ast::{self, Call, Form, Ident};
use crate::saql::{Result, did_you_mean, limits};

const KEEPS: &[(&str, Keep)] =
    &[("First", Keep::First), ("Last", Keep::Last), ("Min", Keep::Min), ("Max", Keep::Max)];

/// What is gathered while the inside of a `MATCH_RECOGNIZE` is bound. The columns of the scope
/// that holds this are the registers.
pub struct Matching {
    /// The rows that the pattern is matched against.
    events: Box<Scope>,
    partition: Vec<Expr>,
    variables: Vec<Ident>,
    registers: Vec<Register>,
    /// The variable whose rule is being bound, if this is not `MEASURES`.
    defining: Option<usize>,
}

impl Binder<'_> {
    /// The scope of the matches of `pattern` in `events`.
    pub(super) fn match_recognize(
        &mut self,
        events: &mut Scope,
        pattern: &ast::Match,
    ) -> Result<Scope> {
        let ast::Match { limit, span, .. } = pattern;
        let mut clause = self.clause(events, Place::Partition);
        let duration = clause.length(&limit.unit, &limit.count)?;
        let partition = [clause.exprs(&pattern.partition)?, events.partition.clone()].concat();
        let input = events.rows.node;
        let matching = Matching {
            events: Box::new(std::mem::take(events)),
            partition: partition.clone(),
            variables: pattern.variables.clone(),
            registers: vec![],
            defining: None,
        };
        let mut scope = Scope { matching: Some(matching), ..Scope::default() };
        let mut clause = self.clause(&mut scope, Place::Pattern);
        let mut items = clause.items(&pattern.measures)?;
        let variables = clause.definitions(pattern)?;
        let registers = scope.matching.map(|matching| matching.registers).unwrap_or_default();
        let classifier = registers.len();
        for item in &mut items {
            item.value = item.value.substitute(|column| Expr::Column(column.min(classifier)));
        }
        let (term, span) = (pattern.term.clone(), *span);
        let node = Pattern { input, partition, duration, term, variables, registers, span };
        scope.rows.kinds.push(Kind::Of(Type::Array));
        let rows = self.add(Node::Pattern(node), scope.rows.kinds, span)?;
        let measures = self.computed(&Relation { rows, items }, vec![], span)?;
        Ok(Scope::new(measures, None, pattern.alias.as_ref()))
    }
}

impl Clause<'_, '_> {
    fn definitions(&mut self, pattern: &ast::Match) -> Result<Vec<Variable>> {
        if let Some(name) = first_repeat(pattern.definitions.iter().map(|(name, _)| name)) {
            return Err(repeated("rule", name).hint("join the two conditions with AND or OR"));
        }
        let undefined = |it: &Ident| Variable { name: it.name.clone(), condition: None };
        let mut variables: Vec<_> = pattern.variables.iter().map(undefined).collect();
        for (name, rule) in &pattern.definitions {
            let index = (pattern.variables.iter().position(|variable| variable.is(&name.name)))
                .ok_or_else(|| unknown_variable(name, &pattern.variables))?;
            self.scope.matching.iter_mut().for_each(|matching| matching.defining = Some(index));
            variables[index].condition = Some(self.condition(rule)?);
        }
        Ok(variables)
    }

    /// The value of `call`, if it is one of the functions that only a pattern has.
    pub fn pattern_call(&mut self, call: &Call, span: Span) -> Option<Result<Expr>> {
        let matching = self.scope.matching.as_ref().filter(|_| call.over.span.is_none())?;
        if call.is("Classifier") && call.arguments.is_empty() {
            return Some(match matching.defining {
                None => Ok(Expr::Column(PENDING)),
                Some(_) => {
                    Err(Diagnostic::error(Code::Misplaced, "Classifier() cannot stand in DEFINE")
                        .at(span, "")
                        .hint("use it in MEASURES"))
                }
            });
        }
        let keep = KEEPS.iter().find(|(name, _)| call.is(name)).map(|(_, keep)| *keep);
        Some(match (keep, &call.arguments[..]) {
            (Some(keep), [ast::Expr { form: Form::Path(path), span, .. }]) => {
                self.remembered(keep, path, *span)
            }
            _ if keep.is_none() && !self.is_aggregate(call) => return None,
            _ => Err(Diagnostic::error(Code::Arguments, "a pattern cannot compute this")
                .at(span, "")
                .hint("it has First, Last, Min and Max, each of one `Variable.field`")),
        })
    }

    /// A bare `Variable.field` is that of the last row that the variable took.
    pub fn last_matched(&mut self, path: &[Ident], span: Span) -> Result<Expr> {
        self.remembered(Keep::Last, path, span)
    }

    fn remembered(&mut self, keep: Keep, path: &[Ident], span: Span) -> Result<Expr> {
        let (Some(matching), [first, rest @ ..]) = (&mut self.scope.matching, path) else {
            return Ok(Expr::NULL);
        };
        let named = matching.variables.iter().position(|variable| variable.is(&first.name));
        let events = &matching.events;
        let value = match (named, rest) {
            (Some(_), []) => self.binder.copy(&events.rows.record(&events.all_items()), span)?,
            (Some(_), _) => self.binder.path(events, rest, span)?,
            (None, _) => self.binder.path(events, path, span)?,
        };
        // With no variable, a name is the field of the row under test, or a key that all rows share.
        let is_qualified = events.sources.iter().any(|source| source.is(&first.name));
        let variables =
            match named.or(matching.defining.filter(|_| rest.is_empty() || is_qualified)) {
                Some(variable) => variable..variable + 1,
                None if matching.partition.contains(&value) => 0..matching.variables.len(),
                None => return Err(unknown_variable(first, &matching.variables)),
            };
        let value = match matches!(keep, Keep::Min | Keep::Max) && events.kind(&value) != Kind::TEXT
        {
            true => Expr::Unary(Unary::Orderable, Box::new(value), span),
            false => value,
        };
        let (kind, kinds) = (events.kind(&value).or(Kind::Null), &mut self.scope.rows.kinds);
        let mut columns = Vec::new();
        for variable in variables {
            let register = Register { variable, keep, value: self.binder.copy(&value, span)? };
            let known = matching.registers.iter().position(|known| *known == register);
            columns.push(Expr::Column(known.unwrap_or(kinds.len())));
            if known.is_none() {
                matching.registers.push(register);
                kinds.push(kind.clone());
            }
        }
        limits::check(kinds.len(), limits::COLUMNS, "values kept for a match", span)?;
        Ok(<[_; 1]>::try_from(columns).map_or_else(Expr::Coalesce, |[column]| column))
    }
}

fn unknown_variable(name: &Ident, variables: &[Ident]) -> Diagnostic {
    let names = || variables.iter().map(|variable| variable.name.as_str()).filter(|it| *it != ".");
    let example = names().next().unwrap_or("Variable");
    Diagnostic::error(Code::Name, format!("`{}` is not a variable of the PATTERN", name.name))
        .at(name.span, "")
        .hint(did_you_mean(&name.name, names()).unwrap_or_else(|| {
            format!(
                "a field follows the variable whose row it is in, as in `{example}.{}`",
                name.name
            )
        }))
}
