//! `LIKE` and `PATINDEX`: `%` is any run of characters, `_` is any one, and case is ignored.
//!
//! The pieces between the `%`s are each matched once, as far left as they go, so nothing backtracks.

use super::entry::Param::Text;
use super::entry::{Call, Eval, Function, Nulls};
use super::units;
use crate::data::{Type, Value};
use crate::diagnostic::Span;
use crate::expr::{Expr, Fault};

/// The most characters in a pattern.
const MAX_PATTERN_LENGTH: usize = 8000;
/// The most characters that one match may compare.
const MAX_COMPARISONS: usize = 50_000_000;

pub(super) const FUNCTIONS: &[Function] = &[Function {
    name: "PATINDEX",
    params: &[Text("pattern"), Text("text")],
    returns: Some(Type::Int),
    nulls: Nulls::Propagate,
    summary: "If the text is `LIKE` the pattern, the position of what follows the pattern's \
              leading `%`; otherwise 0.",
    example: ("PATINDEX('%p_mp%', 'Heat pump 4')", "6"),
    eval: Eval::Bind(|call| {
        Ok(bind(call, 0, |text, found| {
            found
                .map_or(0, |characters| {
                    text.chars().take(characters).map(char::len_utf16).sum::<usize>() as i64 + 1
                })
                .into()
        }))
    }),
}];

const LIKE: Function = Function {
    name: "LIKE",
    params: &[Text("text"), Text("pattern")],
    returns: Some(Type::Bit),
    ..FUNCTIONS[0]
};

/// `text LIKE pattern`.
pub fn like(text: Expr, pattern: Expr, span: Span) -> Expr {
    let call = Call { function: &LIKE, arguments: vec![text, pattern], span };
    bind(call, 1, |_, found| found.is_some().into())
}

/// Binds a call of two arguments, of which the one at `pattern_at` is the pattern.
fn bind(
    call: Call,
    pattern_at: usize,
    result: impl Fn(&str, Option<usize>) -> Value + Send + Sync + 'static,
) -> Expr {
    let constant = call.constant_text(pattern_at).and_then(|text| Pattern::new(&text).ok());
    call.evaluated_by(move |args| {
        let text = args.text(1 - pattern_at)?;
        let found = match &constant {
            Some(pattern) => pattern.find(&text),
            None => Pattern::new(&args.text(pattern_at)?)?.find(&text),
        };
        Ok(result(&text, found?))
    })
}

/// The characters of a pattern, in one case.
struct Pattern(smallvec::SmallVec<[char; 24]>);

#[inline]
fn fold(character: char) -> char {
    if character.is_ascii() {
        return character.to_ascii_uppercase();
    }
    units::recased(character, character.to_uppercase())
}

impl Pattern {
    fn new(pattern: &str) -> Result<Pattern, Fault> {
        check_pattern_length(pattern)?;
        Ok(Pattern(pattern.chars().map(fold).collect()))
    }

    /// If all of `text` matches, how many characters the leading `%`s stand for.
    fn find(&self, text: &str) -> Result<Option<usize>, Fault> {
        let mut budget = MAX_COMPARISONS;
        let found = match text.is_ascii() {
            true => {
                self.find_in(text.as_bytes(), |byte| byte.to_ascii_uppercase().into(), &mut budget)
            }
            false => self.find_in(&text.chars().map(fold).collect::<Vec<_>>(), |c| c, &mut budget),
        };
        match budget {
            0 => {
                Err(Fault::new(format!("the pattern passes the limit of {MAX_COMPARISONS} steps")))
            }
            _ => Ok(found.filter(|_| !self.0.is_empty())),
        }
    }

    #[inline]
    fn find_in<T: Copy>(
        &self,
        text: &[T],
        folded: impl Fn(T) -> char,
        budget: &mut usize,
    ) -> Option<usize> {
        let mut fits = |piece: &[char], at: usize| {
            let pairs =
                piece.iter().zip(text.get(at..).filter(|_| *budget > 0).unwrap_or_default());
            let same = pairs.take_while(|(own, c)| **own == '_' || **own == folded(**c)).count();
            *budget = budget.saturating_sub(same);
            same == piece.len()
        };
        let mut pieces = self.0.split(|character| *character == '%');
        let head = pieces.next()?;
        let Some(tail) = pieces.next_back() else {
            return (text.len() == head.len() && fits(head, 0)).then_some(0);
        };
        let end = text.len().checked_sub(tail.len()).filter(|end| *end >= head.len())?;
        (fits(head, 0) && fits(tail, end)).then_some(())?;
        let (mut first, mut from) = ((!head.is_empty()).then_some(0), head.len());
        for piece in pieces.filter(|piece| !piece.is_empty()) {
            let at = (from..end.checked_sub(piece.len())? + 1).find(|at| fits(piece, *at))?;
            first.get_or_insert(at);
            from = at + piece.len();
        }
        Some(first.unwrap_or(if tail.is_empty() { 0 } else { end }))
    }
}

pub(super) fn check_pattern_length(pattern: &str) -> Result<(), Fault> {
    if units::count(pattern) > MAX_PATTERN_LENGTH {
        let message = format!("the pattern passes the limit of {MAX_PATTERN_LENGTH} characters");
        return Err(Fault::new(message));
    }
    Ok(())
}
