//! Tokens to a tree, by recursive descent. This file has the cursor that the grammar moves.
//!
//! Few words are reserved: most keywords count only beside their partner (`GROUP BY`), so that
//! `group`, `timestamp` and `left` can name columns.

mod advice;
mod expr;
mod from;
mod pattern;
mod query;

use super::ast::{Ident, Script};
use super::lexer::{self, Kind, Token};
use super::{Result, limits};
use crate::diagnostic::{Code, Diagnostic, Span};

/// Words that are never a bare name, except after `.` or `AS`.
const RESERVED: &str = "SELECT FROM WHERE HAVING INTO UNION EXCEPT INTERSECT JOIN ON AS AND OR NOT \
    CASE WHEN THEN ELSE END IS IN LIKE BETWEEN NULL WITH OVER BY DISTINCT MATCH_RECOGNIZE";

/// Words that are keywords only as a pair.
const PAIRS: &[&str] = &[
    "GROUP BY",
    "ORDER BY",
    "PARTITION BY",
    "TIMESTAMP BY",
    "LIMIT DURATION",
    "CREATE TABLE",
    "INNER JOIN",
    "LEFT JOIN",
    "LEFT OUTER",
    "RIGHT JOIN",
    "RIGHT OUTER",
    "FULL JOIN",
    "FULL OUTER",
    "OUTER JOIN",
    "CROSS JOIN",
    "CROSS APPLY",
    "OUTER APPLY",
    "AFTER MATCH",
    "ONE ROW",
    "ALL ROWS",
    "PATTERN (",
];

pub fn parse(text: &str) -> Result<Script> {
    if text.len() > limits::SCRIPT_BYTES {
        let message = format!("the query has more than {} bytes", limits::SCRIPT_BYTES);
        return Err(Diagnostic::error(Code::Limit, message)
            .hint("move long lists of values into reference data"));
    }
    let tokens = lexer::tokens(text)?;
    Parser { tokens, at: 0, expression_depth: 0, query_depth: 0, in_timing: false }.script()
}

struct Parser {
    /// Never empty, and `at` never passes the last.
    tokens: Vec<Token>,
    at: usize,
    expression_depth: usize,
    query_depth: usize,
    /// In `TIMESTAMP BY`, an `OVER` after a call does not belong to the call.
    in_timing: bool,
}

impl Token {
    /// Whether this is the keyword or symbol `word`.
    fn is(&self, word: &str) -> bool {
        matches!(self.kind, Kind::Word | Kind::Symbol) && self.text.eq_ignore_ascii_case(word)
    }

    fn is_name(&self) -> bool {
        matches!(self.kind, Kind::Word | Kind::Bracketed | Kind::Quoted)
    }
}

impl Parser {
    fn ahead(&self, count: usize) -> &Token {
        &self.tokens[(self.at + count).min(self.tokens.len() - 1)]
    }

    fn peek(&self) -> &Token {
        self.ahead(0)
    }

    fn previous(&self) -> &Token {
        &self.tokens[self.at.saturating_sub(1)]
    }

    /// Takes the next token, whatever it is, as a name.
    fn take(&mut self) -> Ident {
        let ident = Ident { name: self.peek().text.clone(), span: self.peek().span };
        self.at = (self.at + 1).min(self.tokens.len() - 1);
        ident
    }

    /// The span from `start` to the last token taken.
    fn since(&self, start: Span) -> Span {
        start.to(self.previous().span)
    }

    /// Whether the next tokens are these keywords and symbols, which have spaces between them.
    fn sees(&self, phrase: &str) -> bool {
        phrase.split(' ').enumerate().all(|(count, word)| self.ahead(count).is(word))
    }

    fn eat(&mut self, phrase: &str) -> bool {
        let found = self.sees(phrase);
        self.at += if found { phrase.split(' ').count() } else { 0 };
        found
    }

    fn expect(&mut self, phrase: &str) -> Result<()> {
        if self.eat(phrase) { Ok(()) } else { Err(self.unexpected(&format!("`{phrase}`"))) }
    }

    /// What `parse` reads after `phrase`, if that comes next.
    fn after<T>(
        &mut self,
        phrase: &str,
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        self.eat(phrase).then(|| parse(self)).transpose()
    }

    /// One or more of what `parse` reads, with `separator` between them.
    fn list<T>(
        &mut self,
        separator: &str,
        mut parse: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut all = vec![parse(self)?];
        while self.eat(separator) {
            all.push(parse(self)?);
        }
        Ok(all)
    }

    /// A query, a join or a pattern in brackets.
    fn bracketed<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        self.query_depth += 1;
        let things = "levels of brackets around queries, joins or patterns";
        limits::check(self.query_depth, limits::QUERY_DEPTH, things, self.previous().span)?;
        let inside = parse(self)?;
        self.query_depth -= 1;
        self.expect(")")?;
        Ok(inside)
    }

    fn sees_keyword(&self) -> bool {
        self.peek().kind == Kind::Word
            && RESERVED.split(' ').chain(PAIRS.iter().copied()).any(|phrase| self.sees(phrase))
    }

    fn sees_name(&self) -> bool {
        self.peek().is_name() && !self.sees_keyword()
    }

    /// A name that is not a keyword. `what` describes it if there is none.
    fn name(&mut self, what: &str) -> Result<Ident> {
        if self.sees_name() { Ok(self.take()) } else { Err(self.unexpected(what)) }
    }

    /// `AS name`, a name alone, or nothing.
    fn alias(&mut self) -> Result<Option<Ident>> {
        let is_string = |token: &Token| token.kind == Kind::String;
        if !self.eat("AS") {
            let found = (self.sees_name() || is_string(self.peek())) && self.absent().is_none();
            return Ok(found.then(|| self.take()));
        }
        match self.peek().is_name() || is_string(self.peek()) {
            true => Ok(Some(self.take())),
            false => Err(self.unexpected("a name")),
        }
    }
}
