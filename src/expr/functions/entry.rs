//! What the registry records of a built-in function, and how a call of one is checked and bound.

use std::borrow::Cow;
use std::sync::Arc;

use crate::data::{Timestamp, Type, Value, ValueRef};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::expr::cast::{self, Number};
use crate::expr::{Context, Expr, Fault, Scalar};

/// One built-in function.
pub struct Function {
    /// The name, as the reference page spells it.
    pub name: &'static str,
    pub(super) params: &'static [Param],
    /// The type of the result, unless that depends on the arguments.
    pub returns: Option<Type>,
    pub(super) nulls: Nulls,
    /// What it gives.
    pub summary: &'static str,
    /// A call, and its result as JSON. Run as a test.
    pub example: (&'static str, &'static str),
    pub(super) eval: Eval,
}

/// What a parameter takes, and what the reference page calls it.
#[derive(Clone, Copy)]
pub(super) enum Param {
    Any(&'static str),
    Number(&'static str),
    Text(&'static str),
    Date(&'static str),
    Array,
    /// A word such as `hour`.
    Part,
    /// The last parameter, which may be left out.
    Optional(&'static Param),
    /// Any number more of the parameter before.
    More,
}

/// What a NULL argument does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Nulls {
    /// The result is NULL.
    Propagate,
    /// The function decides, and its summary says how.
    Handled,
}

/// How a function gets its value.
#[derive(Clone, Copy)]
pub(super) enum Eval {
    /// From the arguments on each row.
    Row(fn(Args<'_>) -> Result<Value, Fault>),
    /// From an expression made for this call, so that work on constant arguments is done once.
    Bind(fn(Call) -> Result<Expr, Diagnostic>),
}

impl Param {
    fn label(self) -> String {
        match self {
            Param::Any(name) | Param::Number(name) | Param::Text(name) | Param::Date(name) => {
                name.into()
            }
            Param::Array => "array".into(),
            Param::Part => "part".into(),
            Param::Optional(param) => format!("[{}]", param.label()),
            Param::More => "...".into(),
        }
    }

    /// Converts a literal argument now, or says why no row could.
    fn accept(self, literal: &mut Value) -> Result<(), Fault> {
        let cast = |to| cast::cast(literal.view(), to, &Context::default());
        *literal = match (self, &*literal) {
            (_, Value::Null) => return Ok(()),
            (Param::Optional(param), _) => return param.accept(literal),
            (Param::Number(_), _) => cast::number(literal.view())?.into(),
            (Param::Text(_), _) => cast(Type::Text)?,
            // Other spellings depend on the input's order of day and month.
            (Param::Date(_), Value::Text(text)) => {
                Timestamp::from_iso(text).map_or_else(|| literal.clone(), Value::Time)
            }
            (Param::Date(_), _) => cast(Type::Time)?,
            (Param::Array, _) => cast(Type::Array)?,
            (Param::Any(_) | Param::Part | Param::More, _) => return Ok(()),
        };
        Ok(())
    }
}

impl Function {
    /// How it is called: `LEFT(text, count)`.
    pub fn signature(&self) -> String {
        let labels: Vec<_> = self.params.iter().map(|param| param.label()).collect();
        format!("{}({})", self.name, labels.join(", "))
    }

    pub(super) fn bind(
        &'static self,
        mut arguments: Vec<Expr>,
        span: Span,
    ) -> Result<Expr, Diagnostic> {
        self.check_count(arguments.len()).map_err(|message| self.misuse(message, span))?;
        for (param, argument) in self.params.iter().zip(&mut arguments) {
            let Expr::Literal(literal) = argument else { continue };
            param.accept(literal).map_err(|fault| {
                self.misuse(
                    format!("{} cannot take this `{}`: {fault}", self.name, param.label()),
                    span,
                )
            })?;
        }
        let call = Call { function: self, arguments, span };
        match self.eval {
            Eval::Row(eval) => Ok(call.evaluated_by(eval)),
            Eval::Bind(bind) => bind(call),
        }
    }

    fn check_count(&self, given: usize) -> Result<(), String> {
        let all = self.params.len();
        let (fits, wanted) = match self.params.last() {
            Some(Param::More) => (given >= all - 1, format!("{} or more", all - 1)),
            Some(Param::Optional(_)) => {
                ((all - 1..=all).contains(&given), format!("{} or {all}", all - 1))
            }
            _ => (given == all, all.to_string()),
        };
        if fits { Ok(()) } else { Err(wrong_count(self.name, &wanted, given)) }
    }

    fn misuse(&self, message: String, span: Span) -> Diagnostic {
        Diagnostic::error(Code::Arguments, message).at(span, "").hint(format!(
            "write {}, as in {}",
            self.signature(),
            self.example.0
        ))
    }
}

pub(super) fn wrong_count(name: &str, wanted: &str, given: usize) -> String {
    let plural = if wanted == "1" { "" } else { "s" };
    format!("{name} takes {wanted} argument{plural}, not {given}")
}

/// A call whose arguments fit the function's parameters.
pub(super) struct Call {
    pub function: &'static Function,
    pub arguments: Vec<Expr>,
    pub span: Span,
}

impl Call {
    /// The value of an argument, if it is the same for every row and is not NULL.
    pub fn constant(&self, index: usize) -> Option<Value> {
        let argument = self.arguments.get(index).filter(|argument| argument.is_constant())?;
        argument.eval_constant(&Context::default()).ok().filter(|value| !value.is_null())
    }

    /// As [`Self::constant`], converted to text.
    pub fn constant_text(&self, index: usize) -> Option<crate::data::Text> {
        cast::spell(self.constant(index)?.view()).ok()
    }

    /// The call, with `eval` giving its value on each row.
    pub fn evaluated_by(
        self,
        eval: impl Fn(Args<'_>) -> Result<Value, Fault> + Send + Sync + 'static,
    ) -> Expr {
        Expr::Call(Arc::new(Bound(self.function, eval)), self.arguments, self.span)
    }
}

struct Bound<F>(&'static Function, F);

impl<F: Fn(Args<'_>) -> Result<Value, Fault> + Send + Sync> Scalar for Bound<F> {
    fn name(&self) -> &str {
        self.0.name
    }

    fn returns(&self) -> Option<Type> {
        self.0.returns
    }

    fn takes_number(&self, index: usize) -> bool {
        matches!(
            self.0.params.get(index),
            Some(Param::Number(_) | Param::Optional(Param::Number(_)))
        )
    }

    fn takes_time(&self, index: usize) -> bool {
        matches!(self.0.params.get(index), Some(Param::Date(_)))
    }

    fn call(&self, values: &[ValueRef<'_>], context: &Context) -> Result<Value, Fault> {
        if self.0.nulls == Nulls::Propagate && values.iter().any(|value| value.is_null()) {
            return Ok(Value::Null);
        }
        self.1(Args { values, context })
    }
}

/// The arguments on one row, with the conversions that every function shares.
#[derive(Clone, Copy)]
pub(super) struct Args<'a> {
    pub values: &'a [ValueRef<'a>],
    pub context: &'a Context,
}

impl<'a> Args<'a> {
    /// NULL for an argument that was left out.
    #[inline]
    pub fn get(self, index: usize) -> ValueRef<'a> {
        self.values.get(index).copied().unwrap_or(ValueRef::Null)
    }

    #[inline]
    pub fn number(self, index: usize) -> Result<Number, Fault> {
        cast::number(self.get(index))
    }

    #[inline]
    pub fn float(self, index: usize) -> Result<f64, Fault> {
        self.number(index).map(Number::float)
    }

    #[inline]
    pub fn int(self, index: usize) -> Result<i64, Fault> {
        self.number(index)?.int()
    }

    /// A whole number that must not be negative.
    #[inline]
    pub fn length(self, index: usize) -> Result<usize, Fault> {
        usize::try_from(self.int(index)?)
            .map_err(|_| Fault::expected("a length of 0 or more", self.get(index)))
    }

    #[inline]
    pub fn text(self, index: usize) -> Result<Cow<'a, str>, Fault> {
        cast::text(self.get(index))
    }

    #[inline]
    pub fn time(self, index: usize) -> Result<Timestamp, Fault> {
        cast::time(self.get(index), self.context)
    }
}
