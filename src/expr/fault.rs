//! The failure of an expression on one row. It sets that row aside and stops nothing else.

use crate::data::ValueRef;
use crate::diagnostic::Span;

/// Why an expression has no value for a row.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Fault(Box<Detail>);

/// Boxed, so that a `Result<Value, Fault>` is no larger than a value.
#[derive(Clone, Debug, PartialEq)]
struct Detail {
    message: String,
    span: Option<Span>,
}

impl Fault {
    /// A fault with this cause, which should name the value at fault.
    #[cold]
    pub fn new(message: impl Into<String>) -> Fault {
        Fault(Box::new(Detail { message: message.into(), span: None }))
    }

    /// The fault of finding `value` where `wanted`, such as "a number", was needed.
    #[cold]
    pub fn expected(wanted: &str, value: ValueRef<'_>) -> Fault {
        Fault::new(format!("{value} is not {wanted}"))
    }

    /// Blames the text at `span`, unless a part of it was blamed already.
    #[cold]
    pub fn at(mut self, span: impl Into<Option<Span>>) -> Fault {
        self.0.span = self.0.span.or(span.into());
        self
    }

    /// The cause, with the expression to blame and its place in `query`.
    pub fn explain(&self, query: &str) -> String {
        let Some(span) = self.0.span else { return self.to_string() };
        let (line, column) = span.line_and_column(query);
        let mut expression = span.text(query).split_whitespace().collect::<Vec<_>>().join(" ");
        expression.truncate(expression.floor_char_boundary(120));
        format!("{self}, in `{expression}` (query line {line}, column {column})")
    }
}
