//! Text to tokens. Keywords are ordinary words here: only the parser knows where they count.

use super::Result;
use crate::data::Text;
use crate::diagnostic::{Code, Diagnostic, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Word,
    /// `[name]`
    Bracketed,
    /// `"name"`
    Quoted,
    /// `'text'`
    String,
    Number,
    Symbol,
    End,
}

#[derive(Clone, Debug)]
pub struct Token {
    pub kind: Kind,
    /// The text, without its quotes and their escapes.
    pub text: Text,
    pub span: Span,
}

/// Longer symbols come before those that they start with.
const SYMBOLS: &[&str] = &[
    "<>", "<=", ">=", "!=", "!<", "!>", "=", "<", ">", "+", "-", "*", "/", "%", "&", "|", "^", "~",
    "(", ")", ",", ".", ";", "?", "{", "}",
];

/// What other languages and word processors leave in a query, and what to write instead.
const FOREIGN: &[(&[&str], &str)] = &[
    (&["=="], "compare with a single `=`"),
    (&["&&"], "write `AND`"),
    (&["||"], "write `OR` for a condition, or CONCAT(a, b) to join text"),
    (&["//", "#"], "a comment starts with `--`"),
    (&["::"], "write CAST(value AS type)"),
    (&["`"], "put a name in square brackets: [my name]"),
    (&["‘", "’", "“", "”"], "put text in straight single quotes: 'text'"),
    (&["@", "$"], "there are no variables; put a name that starts this way in square brackets"),
];

/// The tokens of `text`. The last is always [`Kind::End`].
pub fn tokens(text: &str) -> Result<Vec<Token>> {
    let mut lexer = Lexer { text, at: 0 };
    let mut tokens: Vec<Token> = Vec::new();
    while let Some(first) = lexer.skip_blanks()? {
        let start = lexer.at;
        let (kind, text) = lexer.token(first)?;
        tokens.push(Token { kind, text, span: lexer.since(start) });
    }
    // An error at the end of the script points just past its last token, not at a blank line.
    let end = tokens.last().map_or(0, |last| last.span.end);
    tokens.push(Token { kind: Kind::End, text: Text::default(), span: Span { start: end, end } });
    Ok(tokens)
}

struct Lexer<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn since(&self, start: usize) -> Span {
        Span { start, end: self.at }
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let found = self.rest().starts_with(prefix);
        self.at += if found { prefix.len() } else { 0 };
        found
    }

    fn eat_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.find(|c| !wanted(c)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    /// Moves past white space and comments, and gives the character after them.
    fn skip_blanks(&mut self) -> Result<Option<char>> {
        loop {
            self.eat_while(|c| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'));
            if self.eat("--") {
                self.eat_while(|c| c != '\n' && c != '\r');
            } else if self.rest().starts_with("/*") {
                self.skip_block_comment()?;
            } else {
                return Ok(self.rest().chars().next());
            }
        }
    }

    fn skip_block_comment(&mut self) -> Result<()> {
        let opening = Span { start: self.at, end: self.at + 2 };
        let mut depth = 0;
        while let Some(next) = self.rest().chars().next() {
            if self.eat("/*") {
                depth += 1;
            } else if self.eat("*/") {
                depth -= 1;
            } else {
                self.at += next.len_utf8();
            }
            if depth == 0 {
                return Ok(());
            }
        }
        Err(Diagnostic::error(Code::Syntax, "this comment is never closed")
            .at(opening, "")
            .hint("end it with `*/`; comments nest, so each `/*` inside it needs its own"))
    }

    fn token(&mut self, first: char) -> Result<(Kind, Text)> {
        let second = self.rest().chars().nth(1).unwrap_or_default();
        Ok(match (first, second) {
            ('N' | 'n', '\'') => {
                self.at += 1;
                (Kind::String, self.quoted("'")?)
            }
            ('\'', _) => (Kind::String, self.quoted("'")?),
            ('"', _) => (Kind::Quoted, self.quoted("\"")?),
            ('[', _) => (Kind::Bracketed, self.quoted("]")?),
            ('0'..='9', _) | ('.', '0'..='9') => (Kind::Number, self.number()?),
            _ if first.is_alphabetic() || first == '_' => {
                (Kind::Word, self.eat_while(continues_word).into())
            }
            _ => (Kind::Symbol, self.symbol(first)?.into()),
        })
    }

    /// The text up to `close`, which stands for itself when doubled.
    fn quoted(&mut self, close: &str) -> Result<Text> {
        let opening = Span { start: self.at, end: self.at + 1 };
        self.at += 1;
        let mut content = Text::default();
        while let Some((piece, _)) = self.rest().split_once(close) {
            content.push_str(piece);
            self.at += piece.len() + close.len();
            if !self.eat(close) {
                return Ok(content);
            }
            content.push_str(close);
        }
        let what = if close == "'" { "text" } else { "name" };
        Err(Diagnostic::error(Code::Syntax, format!("this {what} is never closed"))
            .at(opening, "")
            .hint(format!("end it with {close}, and write {close}{close} for one inside it")))
    }

    fn number(&mut self) -> Result<Text> {
        let start = self.at;
        let is_digit = |c: char| c.is_ascii_digit();
        self.eat_while(is_digit);
        if self.eat(".") {
            self.eat_while(is_digit);
        }
        let exponent = (self.rest().strip_prefix(['e', 'E']))
            .map(|rest| rest.strip_prefix(['+', '-']).unwrap_or(rest));
        if let Some(digits) = exponent.filter(|digits| digits.starts_with(is_digit)) {
            self.at = self.text.len() - digits.len();
            self.eat_while(is_digit);
        }
        let runs_on = !self.eat_while(continues_word).is_empty();
        let text = &self.text[start..self.at];
        if runs_on {
            return Err(Diagnostic::error(Code::Syntax, format!("`{text}` is not a number"))
                .at(self.since(start), "")
                .hint(format!(
                    "numbers are decimal and have no unit; for a name, write [{text}]"
                )));
        }
        Ok(text.into())
    }

    fn symbol(&mut self, first: char) -> Result<&'static str> {
        let start = self.at;
        let foreign = FOREIGN.iter().find(|(marks, _)| marks.iter().any(|mark| self.eat(mark)));
        if foreign.is_none() {
            if let Some(symbol) = SYMBOLS.iter().find(|symbol| self.eat(symbol)) {
                return Ok(symbol);
            }
            self.at += first.len_utf8();
        }
        let span = self.since(start);
        let message = format!("`{}` has no meaning here", span.text(self.text).escape_debug());
        let otherwise = "text goes in single quotes, and an unusual name in square brackets";
        let hint = foreign.map_or(otherwise, |(_, hint)| hint);
        Err(Diagnostic::error(Code::Syntax, message).at(span, "").hint(hint))
    }
}

fn continues_word(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '@' | '#' | '$')
}
