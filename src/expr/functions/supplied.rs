//! The functions that a query may call: the built-in ones, and those that the user supplied.

use std::sync::Arc;

use super::entry::wrong_count;
use super::{built_in, built_ins};
use crate::data::{Name, Value, ValueRef, same_name};
use crate::diagnostic::{Code, Diagnostic, Span, nearest};
use crate::expr::aggregates::{AGGREGATES, Reducer};
use crate::expr::javascript::{JavaScript, Script};
use crate::expr::{Context, Expr, Fault, Scalar};

/// The built-in functions, and any that were added. A later one replaces an earlier of its name.
#[derive(Clone, Debug, Default)]
pub struct Functions {
    supplied: Vec<(Name, Supplied)>,
}

#[derive(Clone, Debug)]
enum Supplied {
    Runnable {
        scalar: Arc<dyn Scalar>,
        reducer: Option<Arc<dyn Reducer>>,
        parameters: Option<usize>,
        row_arguments: &'static [Expr],
    },
    Unsupported(String),
}

impl Functions {
    /// Checks and binds a call of a scalar function. `prefix` is the `udf` of `udf.name(...)`.
    pub fn call(
        &self,
        prefix: Option<&str>,
        name: &str,
        mut arguments: Vec<Expr>,
        span: Span,
    ) -> Result<Expr, Diagnostic> {
        if let (None, Some(function)) = (prefix, built_in(name)) {
            return function.bind(arguments, span);
        }
        let scalar_prefix = prefix.is_none_or(|prefix| prefix.eq_ignore_ascii_case("udf"));
        let error = match self.find(name) {
            Some(Supplied::Unsupported(kind)) => Diagnostic::error(
                Code::Unsupported,
                format!("`{name}` is a function of a kind that Freshet cannot run: {kind}"),
            )
            .hint("write it in JavaScript"),
            Some(Supplied::Runnable { scalar, parameters, row_arguments, .. }) if scalar_prefix => {
                let Some(wanted) = parameters.filter(|wanted| *wanted != arguments.len()) else {
                    arguments.extend_from_slice(row_arguments);
                    return Ok(Expr::Call(scalar.clone(), arguments, span));
                };
                let message = wrong_count(scalar.name(), &wanted.to_string(), arguments.len());
                Diagnostic::error(Code::Arguments, message)
            }
            _ => self.unknown(prefix, name),
        };
        Err(error.at(span, ""))
    }

    /// The aggregate that `uda.name` stands for.
    pub fn reducer(&self, prefix: Option<&str>, name: &str) -> Option<Arc<dyn Reducer>> {
        match self.find(name)? {
            Supplied::Runnable { reducer, .. } if prefix?.eq_ignore_ascii_case("uda") => {
                reducer.clone()
            }
            _ => None,
        }
    }

    /// Adds a JavaScript function or aggregate, unless its script has an error.
    pub fn add_javascript(&mut self, script: JavaScript) -> Result<(), Diagnostic> {
        let parameters = script.parameters.as_ref().map(Vec::len);
        let script = Script::new(script)?;
        let called = |prefix| Arc::new(script.shown_as(format!("{prefix}.{}", script.name)));
        let function = Supplied::Runnable {
            scalar: called("udf"),
            reducer: Some(called("uda")),
            parameters,
            row_arguments: script.row_arguments,
        };
        self.add(&script.name, function);
        Ok(())
    }

    /// Notes a function of a `kind`, such as "C#", that cannot be run, so that calls are refused.
    pub fn add_unsupported(&mut self, name: impl AsRef<str>, kind: impl AsRef<str>) {
        self.add(name.as_ref(), Supplied::Unsupported(kind.as_ref().into()));
    }

    /// Adds a Rust function. It must give the same result whenever it is given the same arguments.
    /// An error sets the row aside.
    pub fn add_native(
        &mut self,
        name: impl AsRef<str>,
        function: impl Fn(&[Value]) -> Result<Value, String> + Send + Sync + 'static,
    ) {
        let scalar = Arc::new(Native { name: format!("udf.{}", name.as_ref()), function });
        self.add(
            name.as_ref(),
            Supplied::Runnable { scalar, reducer: None, parameters: None, row_arguments: &[] },
        );
    }

    fn add(&mut self, name: &str, function: Supplied) {
        self.supplied.retain(|(own, _)| !same_name(own, name));
        self.supplied.push((name.into(), function));
    }

    fn find(&self, name: &str) -> Option<&Supplied> {
        self.supplied.iter().find(|(own, _)| same_name(own, name)).map(|(_, function)| function)
    }

    fn unknown(&self, prefix: Option<&str>, name: &str) -> Diagnostic {
        let supplied = self.supplied.iter().map(|(name, _)| name.as_str());
        let built_in = built_ins().map(|f| f.name).chain(AGGREGATES.iter().map(|a| a.name));
        let near = nearest(name, supplied.chain(built_in.filter(|_| prefix.is_none())));
        let dotted = prefix.map(|prefix| format!("{prefix}.")).unwrap_or_default();
        let hint = match (near, prefix) {
            (Some(near), Some(_)) if same_name(near, name) => format!("did you mean `udf.{near}`?"),
            (Some(near), _) => format!("did you mean `{dotted}{near}`?"),
            (None, Some(_)) => {
                format!("supply its script as `{name}.js` in the folder of functions")
            }
            (None, None) => "docs/functions.md lists the built-in functions".into(),
        };
        Diagnostic::error(Code::Name, format!("there is no function `{dotted}{name}`")).hint(hint)
    }
}

struct Native<F> {
    name: String,
    function: F,
}

impl<F: Fn(&[Value]) -> Result<Value, String> + Send + Sync> Scalar for Native<F> {
    fn name(&self) -> &str {
        &self.name
    }

    fn call(&self, arguments: &[ValueRef<'_>], _: &Context) -> Result<Value, Fault> {
        let arguments: smallvec::SmallVec<[Value; 4]> =
            arguments.iter().map(|argument| argument.to_value()).collect();
        match (self.function)(&arguments).map_err(Fault::new)? {
            Value::Float(float) => Ok(float.into()),
            value => Ok(value),
        }
    }
}
