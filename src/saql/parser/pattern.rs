//! The grammar of `MATCH_RECOGNIZE`.

use super::Parser;
use crate::diagnostic::{Code, Diagnostic};
use crate::plan::Term;
use crate::saql::ast::{Expr, Ident, Match};
use crate::saql::lexer::Kind;
use crate::saql::{Result, limits};

impl Parser {
    pub(super) fn match_recognize(&mut self) -> Result<Box<Match>> {
        let span = self.previous().span;
        self.expect("(")?;
        let mut partition = self.exprs_after("PARTITION BY")?;
        self.expect("LIMIT DURATION")?;
        let limit = self.duration()?;
        partition.extend(self.exprs_after("PARTITION BY")?);
        self.expect("MEASURES")?;
        let measures = self.list(",", Self::item)?;
        self.eat("ONE ROW PER MATCH");
        if self.eat("AFTER MATCH") && !self.eat("SKIP TO NEXT ROW") {
            return Err(Diagnostic::error(Code::Unsupported, "this way to skip is not supported")
                .at(self.peek().span, "")
                .hint("write AFTER MATCH SKIP TO NEXT ROW"));
        }
        self.expect("PATTERN")?;
        let (start, mut variables) = (self.peek().span, Vec::new());
        let term = self.bracketed(|parser| parser.choice(&mut variables))?;
        limits::check(length(&term), limits::PATTERN_LENGTH, IN_A_PATTERN, self.since(start))?;
        let definitions = self.after("DEFINE", |parser| parser.list(",", Self::definition))?;
        self.expect(")")?;
        let (definitions, alias) = (definitions.unwrap_or_default(), self.alias()?);
        Ok(Box::new(Match {
            partition,
            limit,
            measures,
            term,
            variables,
            definitions,
            alias,
            span,
        }))
    }

    fn definition(&mut self) -> Result<(Ident, Expr)> {
        let name = self.name("a variable of the pattern")?;
        self.expect("AS")?;
        Ok((name, self.expr()?))
    }

    fn choice(&mut self, variables: &mut Vec<Ident>) -> Result<Term> {
        Ok(one_or(self.list("|", |parser| parser.sequence(variables))?, Term::Choice))
    }

    fn sequence(&mut self, variables: &mut Vec<Ident>) -> Result<Term> {
        let mut terms = vec![self.repeated(variables)?];
        while self.sees_name() || self.sees("(") || self.sees(".") {
            terms.push(self.repeated(variables)?);
        }
        Ok(one_or(terms, Term::Sequence))
    }

    fn repeated(&mut self, variables: &mut Vec<Ident>) -> Result<Term> {
        let term = match self.sees("(") {
            true => self.bracketed(|parser| parser.choice(variables))?,
            false => Term::Variable(self.variable(variables)?),
        };
        let (least, most) = match () {
            _ if self.eat("*") => (0, None),
            _ if self.eat("+") => (1, None),
            _ if self.eat("?") => (0, Some(1)),
            _ if self.sees("{") => self.counts()?,
            _ => return Ok(term),
        };
        Ok(Term::Repeat(Box::new(term), least, most))
    }

    fn variable(&mut self, variables: &mut Vec<Ident>) -> Result<usize> {
        let name = if self.sees(".") { self.take() } else { self.name("a variable")? };
        limits::check(variables.len(), limits::PATTERN_LENGTH, IN_A_PATTERN, name.span)?;
        Ok(variables.iter().position(|known| known.is(&name.name)).unwrap_or_else(|| {
            variables.push(name);
            variables.len() - 1
        }))
    }

    /// `{n}`, `{n,}`, `{,m}` or `{n,m}`.
    fn counts(&mut self) -> Result<(usize, Option<usize>)> {
        let start = self.take().span;
        let least = if self.sees(",") { 0 } else { self.count()? };
        let most = match self.eat(",") {
            true => (!self.sees("}")).then(|| self.count()).transpose()?,
            false => Some(least),
        };
        self.expect("}")?;
        if most.is_some_and(|most| most < least) {
            return Err(Diagnostic::error(Code::Arguments, "these counts are the wrong way round")
                .at(self.since(start), "")
                .hint("write the smaller one first"));
        }
        Ok((least, most))
    }

    fn count(&mut self) -> Result<usize> {
        let count = self.peek().text.parse().ok().filter(|_| self.peek().kind == Kind::Number);
        let count = count.ok_or_else(|| self.unexpected("a whole number"))?;
        self.take();
        Ok(count)
    }
}

const IN_A_PATTERN: &str = "steps in a pattern, counting each repeat";

fn one_or(terms: Vec<Term>, several: fn(Vec<Term>) -> Term) -> Term {
    <[Term; 1]>::try_from(terms).map_or_else(several, |[term]| term)
}

/// The variables in `term` once its counted repeats are spelt out.
fn length(term: &Term) -> usize {
    match term {
        Term::Variable(_) => 1,
        Term::Sequence(all) | Term::Choice(all) => {
            all.iter().map(length).fold(0, usize::saturating_add)
        }
        Term::Repeat(term, least, most) => {
            length(term).saturating_mul(most.unwrap_or(*least).max(1))
        }
    }
}
