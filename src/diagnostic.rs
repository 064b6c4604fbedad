//! Errors and warnings about a query: what is wrong, where, and what to do about it.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

/// A range of bytes in the query's text.
///
/// All spans are equal to each other, so that two expressions that differ only in where they were
/// written compare equal.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    /// The first byte.
    pub start: usize,
    /// One past the last byte.
    pub end: usize,
}

impl PartialEq for Span {
    fn eq(&self, _: &Span) -> bool {
        true
    }
}

impl Span {
    /// The span from the start of this one to the end of `last`.
    pub fn to(self, last: Span) -> Span {
        Span { start: self.start, end: last.end }
    }

    /// The text that this span covers.
    pub fn text(self, query: &str) -> &str {
        query.get(self.start..self.end).unwrap_or_default()
    }

    /// The line and column of the start, both counted from 1.
    pub fn line_and_column(self, query: &str) -> (usize, usize) {
        let before = query.get(..self.start).unwrap_or(query);
        let line = before.rsplit('\n').next().unwrap_or_default();
        (before.matches('\n').count() + 1, line.chars().count() + 1)
    }
}

/// The kind of a [`Diagnostic`], for programs to match on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Code {
    /// The text is not a query.
    Syntax,
    /// A column, source, step or function does not exist, or could be one of several.
    Name,
    /// A function, window or clause was given arguments that it does not take.
    Arguments,
    /// A construct stands where it is not allowed.
    Misplaced,
    /// A join of two streams has no time bound.
    UnboundedJoin,
    /// The query passes a stated limit.
    Limit,
    /// Freshet does not have this feature.
    Unsupported,
    /// The query runs, but probably does not mean what its author wanted.
    Doubtful,
}

/// An error or a warning about a query.
#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    /// What kind of trouble this is. [`Code::Doubtful`] is a warning; the others are errors.
    pub code: Code,
    /// What is wrong.
    pub message: String,
    /// The text at fault, and a few words to print under it.
    pub place: Option<(Span, Box<str>)>,
    /// What to do about it.
    pub hint: Option<Box<str>>,
}

impl Diagnostic {
    /// An error that stops the query from running.
    pub fn error(code: Code, message: impl Into<String>) -> Diagnostic {
        Diagnostic { code, message: message.into(), place: None, hint: None }
    }

    /// A doubt that does not stop the query from running.
    pub fn warning(message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(Code::Doubtful, message)
    }

    /// Points at the text at fault. The label may be empty.
    pub fn at(self, span: Span, label: impl Into<Box<str>>) -> Diagnostic {
        Diagnostic { place: Some((span, label.into())), ..self }
    }

    /// Says what to do next.
    pub fn hint(self, hint: impl Into<Box<str>>) -> Diagnostic {
        Diagnostic { hint: Some(hint.into()), ..self }
    }

    /// Lays this out for a person, underlining the place in `query`, which was read from `path`.
    pub fn render(&self, path: &str, query: &str) -> String {
        let level = if self.code == Code::Doubtful { Level::WARNING } else { Level::ERROR };
        let mut group = Group::with_title(level.primary_title(&self.message));
        if let Some((span, label)) = &self.place
            && query.get(span.start..span.end).is_some()
        {
            let underline = AnnotationKind::Primary.span(span.start..span.end).label(&**label);
            group = group.element(Snippet::source(query).path(path).annotation(underline));
        }
        if let Some(hint) = &self.hint {
            group = group.element(Level::HELP.message(&**hint));
        }
        Renderer::plain().render(&[group])
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, "; {hint}"))
    }
}

impl std::error::Error for Diagnostic {}

/// The candidate that `wanted` is most likely a misspelling of, if any is close.
pub fn nearest<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wanted = wanted.to_lowercase();
    candidates
        .into_iter()
        // The measure rates a short name as close to any long one that it begins.
        .filter(|name| name.len().min(wanted.len()) * 3 >= name.len().max(wanted.len()))
        .map(|name| (strsim::jaro_winkler(&wanted, &name.to_lowercase()), name))
        .filter(|(likeness, _)| *likeness >= 0.7)
        .min_by(|a, b| b.0.total_cmp(&a.0))
        .map(|(_, name)| name)
}
