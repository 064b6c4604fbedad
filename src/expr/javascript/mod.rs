//! Functions and aggregates written in JavaScript, run by QuickJS.
//!
//! Invariant: a call's result follows from its row, since a retraction or a replay makes the call
//! again, perhaps on another worker. So the clock shows the row's time, and random numbers are
//! seeded by the row.

mod convert;
mod meter;
mod sandbox;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use rquickjs::function::{Args, Constructor, This};
use rquickjs::{Function, Object};
use sandbox::{Failure, Inside};
use xxhash_rust::xxh3::xxh3_64;

use super::aggregates::Reducer;
use super::{Context, Expr, Fault, Scalar, cast};
use crate::data::{Timestamp, Type, Value, ValueRef};
use crate::diagnostic::{Code, Diagnostic};

/// An aggregate's `computeResult` gets the allowance of one more call for every so many values.
const VALUES_PER_ALLOWANCE: usize = 10_000;

static IS_HALTED: AtomicBool = AtomicBool::new(false);

/// A function or an aggregate written in JavaScript.
#[derive(Clone, Debug, Default)]
pub struct JavaScript {
    /// What follows `udf.` or `uda.` in a query.
    pub name: String,
    /// The script.
    pub source: String,
    /// The type to cast each argument to (`None` is "any"), if the parameters were declared.
    pub parameters: Option<Vec<Option<Type>>>,
    /// The type to cast the result to.
    pub returns: Option<Type>,
}

/// A script that has been checked, and can be called as a function or as an aggregate.
#[derive(Clone)]
pub(super) struct Script {
    /// The name to show.
    pub name: String,
    /// The text of a function that runs the script's top level and returns its main function.
    loader: Arc<str>,
    parameters: Vec<Option<Type>>,
    returns: Option<Type>,
    /// What a call must be given after its own arguments, for the clock and for random numbers.
    pub row_arguments: &'static [Expr],
}

impl Script {
    pub fn new(script: JavaScript) -> Result<Script, Diagnostic> {
        static NEEDS_ROW: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
            let pattern = r"(?-u)Date\s*\.\s*now|Date\s*\(\s*\)|new\s+Date\s*[^\s(]|\brandom\b";
            regex::bytes::Regex::new(pattern).expect("the pattern is valid")
        });
        let loader = loader(&script.source).map_err(|failure| {
            let message = format!("the JavaScript of `{}` does not load: {failure}", script.name);
            Diagnostic::error(Code::Syntax, message)
        })?;
        let needs_row = NEEDS_ROW.is_match(script.source.as_bytes());
        Ok(Script {
            name: script.name,
            loader: loader.into(),
            parameters: script.parameters.unwrap_or_default(),
            returns: script.returns,
            row_arguments: if needs_row { &[Expr::Timestamp, Expr::Origin] } else { &[] },
        })
    }

    /// The same script under another name.
    pub fn shown_as(&self, name: String) -> Script {
        Script { name, ..self.clone() }
    }

    /// Runs `work`, and makes a value of the declared type from what it gives.
    fn run(
        &self,
        context: &Context,
        work: impl for<'js> Fn(&Inside<'_, 'js>) -> Result<rquickjs::Value<'js>, Failure>,
    ) -> Result<Value, Fault> {
        if IS_HALTED.load(Relaxed) {
            return Err(Fault::new("the process is ending"));
        }
        let result = sandbox::run_for(&self.loader, |inside| {
            let value = inside.convert.read(work(inside)?, context.compat)?;
            Ok(match self.returns {
                Some(declared) => cast::cast(value.view(), declared, context)?,
                None => value,
            })
        });
        result.map_err(|failure| Fault::new(format!("{} failed: {failure}", self.name)))
    }

    fn argument<'js>(
        &self,
        inside: &Inside<'_, 'js>,
        index: usize,
        value: ValueRef<'_>,
        context: &Context,
    ) -> Result<rquickjs::Value<'js>, Failure> {
        Ok(match self.parameters.get(index).copied().flatten() {
            Some(declared) => inside.convert.write(cast::cast(value, declared, context)?.view())?,
            None => inside.convert.write(value)?,
        })
    }
}

impl Scalar for Script {
    fn name(&self) -> &str {
        &self.name
    }

    fn returns(&self) -> Option<Type> {
        self.returns
    }

    fn call(&self, arguments: &[ValueRef<'_>], context: &Context) -> Result<Value, Fault> {
        let (own, row) =
            arguments.split_at(arguments.len().saturating_sub(self.row_arguments.len()));
        self.run(context, |inside| {
            if let [ValueRef::Time(time), _] = row {
                inside.world.now.set(Some(*time));
                inside.world.seed.set(seed(&self.name, arguments.iter().copied()));
            }
            let main: Function = inside.load(&self.loader)?.get()?;
            let mut passed = Args::new(inside.ctx.clone(), own.len());
            for (index, value) in own.iter().enumerate() {
                passed.push_arg(self.argument(inside, index, *value, context)?)?;
            }
            Ok(main.call_arg(passed)?)
        })
    }
}

impl Reducer for Script {
    fn name(&self) -> &str {
        &self.name
    }

    fn reduce(
        &self,
        values: &mut dyn Iterator<Item = (Timestamp, ValueRef<'_>)>,
        context: &Context,
    ) -> Result<Value, Fault> {
        let values: Vec<_> = values.collect();
        self.run(context, |inside| {
            if let Some((time, value)) = values.first() {
                inside.world.now.set(Some(*time));
                inside.world.seed.set(seed(&self.name, [ValueRef::Time(*time), *value]));
            }
            let state: Object = inside.load(&self.loader)?.get::<Constructor>()?.construct(())?;
            let method = |name: &str| {
                let method = state.get::<_, rquickjs::Value>(name)?.into_function();
                let missing = || Fault::new(format!("an aggregate must set `this.{name}`")).into();
                method.ok_or_else(missing) as Result<Function, Failure>
            };
            method("init")?.call::<_, ()>((This(state.clone()),))?;
            let accumulate = method("accumulate")?;
            for (time, value) in &values {
                inside.meter.refill(1);
                inside.world.now.set(Some(*time));
                let value = self.argument(inside, 0, *value, context)?;
                let time = inside.convert.write(ValueRef::Time(*time))?;
                accumulate.call::<_, ()>((This(state.clone()), value, time))?;
            }
            inside.meter.refill(1 + values.len() / VALUES_PER_ALLOWANCE);
            Ok(method("computeResult")?.call((This(state.clone()),))?)
        })
    }
}

/// Makes every later call in this process fail, so that a batch of slow ones does not delay its end.
pub fn halt_javascript() {
    IS_HALTED.store(true, Relaxed);
}

fn seed<'a>(name: &str, values: impl IntoIterator<Item = ValueRef<'a>>) -> u64 {
    let mut bytes = name.as_bytes().to_vec();
    values.into_iter().for_each(|value| crate::format::json::write_value(value, &mut bytes));
    xxh3_64(&bytes)
}

/// Wraps `source` for [`Script::loader`], on the same lines. The source is either statements that
/// define `main` or some other function, or one function with no name.
fn loader(source: &str) -> Result<String, Failure> {
    let statements = sandbox::run_once(|inside| {
        inside.world.now.set(Some(Timestamp::UNIX_EPOCH));
        inside.evaluate::<()>(source)?;
        if inside.evaluate("typeof main === 'function'")? {
            return Ok(Some("main".into()));
        }
        let functions = inside.ctx.globals().props::<String, rquickjs::Value>().flatten();
        Ok(functions.filter(|(_, value)| value.is_function()).map(|(name, _)| name).next())
    });
    if let Ok(Some(main)) = &statements {
        return Ok(format!("(function () {{ {source}\n; return {main}; }})"));
    }
    let nameless = format!("var main = {source}\n; main");
    let expression = sandbox::run_once(|inside| {
        Ok(inside.evaluate::<rquickjs::Value>(&nameless)?.is_function())
    });
    match (statements, expression) {
        (_, Ok(true)) => Ok(format!("(function () {{ var main = {source}\n; return main; }})")),
        (Err(nameless), Err(failure))
            if nameless.to_string().contains("function name expected") =>
        {
            Err(failure)
        }
        (Err(failure), _) => Err(failure),
        _ => Err(Fault::new("it defines no function; write `function main(...) { ... }`").into()),
    }
}
