//! `REGEXMATCH`, whose patterns are ECMAScript's.
//!
//! QuickJS defines what a pattern means, and backtracks within its limit of steps. Patterns that
//! mean the same to the `regex` crate, which is most, run there instead, in linear time.

use std::cell::RefCell;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use super::entry::Param::Text;
use super::entry::{Call, Eval, Function, Nulls};
use super::like::check_pattern_length;
use super::memo::Memo;
use crate::data::{Type, Value, ValueRef};
use crate::diagnostic::{Code, Diagnostic};
use crate::expr::javascript::{JavaScript, Script};
use crate::expr::{Context, Expr, Fault, Scalar};

/// The most memory for a pattern's linear form, and again for its cache. It bounds the work too.
const MAX_LINEAR_BYTES: usize = 64 << 10;

pub(super) const FUNCTIONS: &[Function] = &[Function {
    name: "REGEXMATCH",
    params: &[Text("text"), Text("pattern")],
    returns: Some(Type::Int),
    nulls: Nulls::Propagate,
    summary: "The position of the first match of an ECMAScript regular expression, or 0 if there \
              is none or the pattern is invalid. Case is ignored, and `.` matches a line break.",
    example: (r"REGEXMATCH('fault E42', 'e\d+')", "7"),
    eval: Eval::Bind(bind),
}];

/// Gives the position, or null for an invalid pattern. Only built-in objects outlive a call.
const BACKTRACKER: &str = "function main(text, pattern) {
    const known = RegExp.known ??= new Map();
    if (!known.has(pattern)) {
        if (known.size == 256) known.clear();
        try {
            known.set(pattern, new RegExp(pattern, 'is'));
        } catch (error) {
            if (/overflow|too many/.test(error.message)) throw 'the pattern is too intricate';
            return null;
        }
    }
    return text.search(known.get(pattern)) + 1;
}";

fn backtrack(text: &str, pattern: &str) -> Result<Value, Fault> {
    static SCRIPT: LazyLock<Result<Script, Diagnostic>> = LazyLock::new(|| {
        let (name, source) = ("the regular expression".into(), BACKTRACKER.into());
        Script::new(JavaScript { name, source, ..JavaScript::default() })
    });
    thread_local!(static CONTEXT: Context = Context::default());
    let script = SCRIPT.as_ref().map_err(|error| Fault::new(error.to_string()))?;
    CONTEXT.with(|context| script.call(&[ValueRef::Text(text), ValueRef::Text(pattern)], context))
}

fn bind(call: Call) -> Result<Expr, Diagnostic> {
    thread_local!(static SEEN: RefCell<Memo<Pattern>> = const { RefCell::new(Memo::new()) });
    let constant = call.constant_text(1).map(|pattern| Pattern::new(&pattern)).transpose();
    let constant = constant
        .map_err(|fault| Diagnostic::error(Code::Limit, fault.to_string()).at(call.span, ""))?;
    Ok(call.evaluated_by(move |args| {
        let (text, source) = (args.text(0)?, args.text(1)?);
        if let Some(pattern) = &constant {
            return pattern.find(&text, &source);
        }
        let make = || Ok((Pattern::new(&source)?, MAX_LINEAR_BYTES / 4));
        SEEN.with_borrow_mut(|seen| seen.get(source.as_bytes(), make))?.find(&text, &source)
    }))
}

enum Pattern {
    Invalid,
    Linear(Regex),
    Backtracking,
}

impl Pattern {
    fn new(source: &str) -> Result<Pattern, Fault> {
        check_pattern_length(source)?;
        if backtrack("", source)?.is_null() {
            return Ok(Pattern::Invalid);
        }
        let linear = is_portable(source).then(|| {
            let mut builder = RegexBuilder::new(source);
            builder.unicode(false).case_insensitive(true).dot_matches_new_line(true);
            builder.size_limit(MAX_LINEAR_BYTES).dfa_size_limit(MAX_LINEAR_BYTES).nest_limit(50);
            builder.build().ok()
        });
        Ok(linear.flatten().map_or(Pattern::Backtracking, Pattern::Linear))
    }

    fn find(&self, text: &str, source: &str) -> Result<Value, Fault> {
        let position = |regex: &Regex, units: &[u8]| {
            Ok(Value::Int(regex.find(units).map_or(0, |found| found.start() as i64 + 1)))
        };
        let wide_space = |c: char| !c.is_ascii() && (c.is_whitespace() || c == '\u{feff}');
        match self {
            Pattern::Invalid => Ok(Value::Int(0)),
            Pattern::Linear(regex) if text.is_ascii() => position(regex, text.as_bytes()),
            // To a pattern in ASCII, all other units but spaces are alike.
            Pattern::Linear(regex) if !text.contains(wide_space) => {
                let units: Vec<_> = text.encode_utf16().map(|unit| unit.min(0x80) as u8).collect();
                position(regex, &units)
            }
            _ => backtrack(text, source),
        }
    }
}

/// Whether a valid ECMAScript pattern is in ASCII and avoids all that the `regex` crate would
/// accept with another meaning.
fn is_portable(source: &str) -> bool {
    let (mut rest, mut in_class) = (source.as_bytes(), false);
    loop {
        rest = match rest {
            [] => return true,
            [b'\\', b'<' | b'>', ..] | [b'\\', b'b', b'{', ..] => return false,
            [b'\\', c, rest @ ..] if c.is_ascii_punctuation() || b"bBdDsSwWfnrtv".contains(c) => {
                rest
            }
            [b'\\' | 0x80.., ..] => return false,
            [b'[', ..] | [b'&', b'&', ..] | [b'-', b'-', ..] | [b'~', b'~', ..] if in_class => {
                return false;
            }
            [b'[', b']', ..] | [b'[', b'^', b']', ..] => return false,
            [bracket @ (b'[' | b']'), rest @ ..] => {
                in_class = *bracket == b'[';
                rest
            }
            [b'(', b'?', kind, ..] if *kind != b':' => return false,
            [b'{', rest @ ..] if !in_class && !is_count(rest) => return false,
            [_, rest @ ..] => rest,
        };
    }
}

/// Whether what follows a `{` is digits and commas up to a `}`.
fn is_count(text: &[u8]) -> bool {
    text.first().is_some_and(u8::is_ascii_digit)
        && text.iter().find(|c| !matches!(c, b'0'..=b'9' | b',')) == Some(&b'}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_linear_engine_agrees_with_the_backtracker() {
        let pieces: Vec<_> = r"a B k 1 _ . - & ~ , é ^ $ | * + ? ( ) (?: [ [^ ] [a-c] [Z-a] { } {2}
            {1,2} \d \D \w \W \s \S \b \B \. \- \] \< \n \A"
            .split_whitespace()
            .chain([" "])
            .collect();
        let letters: Vec<_> = "abAK12_-&[]{}.,< \n\u{b}é\u{212a}😀\u{a0}".chars().collect();
        let (mut random, mut linear) = (fastrand::Rng::with_seed(3), 0);
        for _ in 0..3000 {
            let source: String =
                (0..random.u8(1..7)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let pattern @ Pattern::Linear(_) = Pattern::new(&source).unwrap() else { continue };
            linear += 1;
            for _ in 0..8 {
                let text: String =
                    (0..random.u8(..8)).map(|_| letters[random.usize(..letters.len())]).collect();
                let (fast, slow) = (pattern.find(&text, &source), backtrack(&text, &source));
                assert_eq!(fast, slow, "{source:?} on {text:?}");
            }
        }
        assert!(linear > 1000);
    }
}
