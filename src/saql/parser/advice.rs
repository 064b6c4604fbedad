//! Syntax errors: what was expected, and the likeliest reason that something else is there.

use super::{PAIRS, Parser, RESERVED};
use crate::diagnostic::{Code, Diagnostic, nearest};
use crate::saql::lexer::{Kind, Token};

const SWAP_SIDES: &str = "swap the two sides and write LEFT JOIN";
const BOTH_SIDES: &str = "write a UNION of two LEFT JOINs, one each way";
const FIRST_ROWS: &str =
    "use CollectTop(n) OVER (ORDER BY ...) in a window, or stop a run early with `--limit`";
const BY_JOIN: &str = "use a JOIN, or a LEFT JOIN with `WHERE right.key IS NULL`";
const BY_TIME: &str = "say how far to look back with LIMIT DURATION(unit, n)";
const ONLY_SELECT: &str = "a script has only CREATE TABLE, WITH and SELECT ... INTO";

/// SQL that the language does not have: its first tokens, its name, and what to write instead.
const ABSENT: &[(&str, &str, &str)] = &[
    ("ORDER BY", "ORDER BY", "rows come in time order; to rank them in a window, use CollectTop"),
    ("RIGHT JOIN", "RIGHT JOIN", SWAP_SIDES),
    ("RIGHT OUTER", "RIGHT JOIN", SWAP_SIDES),
    ("FULL JOIN", "FULL JOIN", BOTH_SIDES),
    ("FULL OUTER", "FULL JOIN", BOTH_SIDES),
    ("CROSS JOIN", "CROSS JOIN", "write `JOIN ... ON 1 = 1`, or for streams `ON DATEDIFF(...)`"),
    ("EXCEPT", "EXCEPT", BY_JOIN),
    ("INTERSECT", "INTERSECT", BY_JOIN),
    ("EXISTS (", "EXISTS", BY_JOIN),
    ("USING (", "JOIN ... USING", "write `ON a.key = b.key`"),
    ("ALL ROWS", "ALL ROWS PER MATCH", "a match gives one row; Classifier() lists its events"),
    ("ROWS BETWEEN", "ROWS BETWEEN", BY_TIME),
    ("RANGE BETWEEN", "RANGE BETWEEN", BY_TIME),
    ("INSERT INTO", "INSERT", ONLY_SELECT),
    ("DELETE FROM", "DELETE", ONLY_SELECT),
    ("DROP TABLE", "DROP TABLE", ONLY_SELECT),
    ("CREATE VIEW", "CREATE VIEW", "name a step: `WITH name AS (SELECT ...)`"),
];

impl Parser {
    /// The error for finding the next token where `wanted` should be.
    pub(super) fn unexpected(&self, wanted: &str) -> Diagnostic {
        if let Some(refusal) = self.absent() {
            return refusal;
        }
        let token = self.peek();
        let found = match token.kind {
            Kind::End => "the end of the query".into(),
            Kind::String => "text in quotes".into(),
            _ => format!("`{}`", token.text),
        };
        let error = Diagnostic::error(Code::Syntax, format!("expected {wanted}, found {found}"));
        // A misspelt keyword often passes for an alias, so the trouble shows one token later.
        let suspects = [Some(self.previous()).filter(|_| token.kind != Kind::Symbol), Some(token)];
        match suspects.into_iter().flatten().find_map(|it| Some((it.span, misspelt(it)?))) {
            Some((span, keyword)) => error.at(span, "").hint(format!("did you mean `{keyword}`?")),
            None => Diagnostic { hint: self.advice().map(Into::into), ..error.at(token.span, "") },
        }
    }

    /// The refusal of the next tokens, if they begin SQL that the language does not have.
    pub(super) fn absent(&self) -> Option<Diagnostic> {
        let counted = self.ahead(1).kind == Kind::Number;
        let (name, hint, last) = match ABSENT.iter().find(|(start, ..)| self.sees(start)) {
            Some((start, name, hint)) => (*name, *hint, start.matches(' ').count()),
            None if self.sees("TOP") && counted || self.sees("TOP (") => ("TOP", FIRST_ROWS, 0),
            None if self.sees("LIMIT") && counted => ("LIMIT", FIRST_ROWS, 0),
            None if self.sees("ESCAPE") && self.ahead(1).kind == Kind::String => {
                ("LIKE ... ESCAPE", "use CHARINDEX or REGEXMATCH to find a `%` or a `_`", 0)
            }
            None => return None,
        };
        let error = Diagnostic::error(Code::Unsupported, format!("{name} is not supported"));
        Some(error.at(self.peek().span.to(self.ahead(last).span), "").hint(hint))
    }

    fn advice(&self) -> Option<String> {
        let (previous, token) = (self.previous(), self.peek());
        let touches = previous.span.end == token.span.start;
        Some(if previous.is(",") && (token.kind != Kind::Word || self.sees_keyword()) {
            "remove the comma before this, or add what should follow it".into()
        } else if self.sees("-") && touches {
            "put a name that has a dash in square brackets: [my-name]".into()
        } else if self.sees("INTO") {
            "INTO goes between the select list and FROM".into()
        } else if self.sees("TIMESTAMP BY") {
            "TIMESTAMP BY goes once after an input's name or alias, before any JOIN or APPLY".into()
        } else if self.sees("WHERE") || self.sees("GROUP BY") {
            "the order of clauses is SELECT, INTO, FROM, JOIN, WHERE, GROUP BY, HAVING".into()
        } else if self.sees("OUTER JOIN") {
            "write LEFT OUTER JOIN".into()
        } else if previous.is_name() && token.kind == Kind::Number && self.ahead(1).is(")") {
            "is a comma missing before this?".into()
        } else if previous.is_name() && self.sees_name() {
            "is a comma missing? A name that has a space goes in square brackets".into()
        } else if self.sees_keyword() && [",", "FROM", "="].iter().any(|it| self.ahead(1).is(it)) {
            format!("`{0}` is a keyword; for a name, write [{0}]", token.text)
        } else {
            return None;
        })
    }
}

/// The keyword that this word is one slip of the hand away from.
fn misspelt(token: &Token) -> Option<&'static str> {
    let word = Some(token.text.to_uppercase()).filter(|_| token.kind == Kind::Word)?;
    let keywords = RESERVED.split(' ').chain(PAIRS.iter().flat_map(|pair| pair.split(' ')));
    let close = keywords.filter(|it| it.len() > 3 && strsim::osa_distance(&word, it) <= 1);
    nearest(&word, close).filter(|keyword| *keyword != word)
}
