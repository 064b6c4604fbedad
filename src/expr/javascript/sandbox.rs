//! The runtimes in which scripts run: one for each script on each thread, with no way out.
//!
//! Invariant: a call starts with the script's top level run anew and no global variable left over.
//! A runtime that passed a limit, or cannot be tidied, is thrown away.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::{Arc, Weak};

use rquickjs::context::{EvalOptions, intrinsic as part};
use rquickjs::{Atom, Coerced, Ctx, Function, Persistent, Runtime, qjs};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::convert::{Converter, Shapes, milliseconds};
use super::meter::{Limit, Meter, Metered};
use crate::data::Timestamp;
use crate::expr::Fault;

/// Half of the smallest stack that a Rust thread has by default.
const MAX_STACK_BYTES: usize = 1 << 20;
const FILE_NAME: &str = "script";

/// The standard library, less timers and weak references, whose results vary from run to run.
type Library = (
    part::Date,
    part::Eval,
    part::RegExpCompiler,
    part::RegExp,
    part::Json,
    part::Proxy,
    part::MapSet,
    part::TypedArrays,
    part::Promise,
);

/// Why a script gave no result.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("{message}{}", line.map(|line| format!(" (line {line} of the script)")).unwrap_or_default())]
    Thrown { message: String, line: Option<usize> },
    #[error(transparent)]
    Limit(#[from] Limit),
    #[error(transparent)]
    Unfit(#[from] Fault),
    #[error(transparent)]
    Engine(#[from] rquickjs::Error),
}

/// What stands in for the clock and for randomness.
#[derive(Default)]
pub(super) struct World {
    pub now: Cell<Option<Timestamp>>,
    /// Each random number is made from this, and replaces it.
    pub seed: Cell<u64>,
}

/// What a piece of work can use while it is in a sandbox.
pub(super) struct Inside<'a, 'js> {
    pub ctx: Ctx<'js>,
    pub convert: Converter<'a, 'js>,
    pub meter: &'a Meter,
    pub world: &'a World,
    loader: &'a RefCell<Option<Persistent<Function<'static>>>>,
}

/// The fields are dropped in order: values before the runtime that holds them.
struct Sandbox {
    loader: RefCell<Option<Persistent<Function<'static>>>>,
    tools: Persistent<Vec<Function<'static>>>,
    context: rquickjs::Context,
    shapes: Shapes,
    meter: Rc<Meter>,
    world: Rc<World>,
}

/// Runs `work` in the sandbox that this thread keeps for as long as `owner` lives.
pub(super) fn run_for<T>(
    owner: &Arc<str>,
    work: impl Fn(&Inside<'_, '_>) -> Result<T, Failure>,
) -> Result<T, Failure> {
    thread_local!(static KEPT: RefCell<Vec<(Weak<str>, Sandbox)>> = const { RefCell::new(vec![]) });
    KEPT.with_borrow_mut(|kept| {
        let own = |(key, _): &(Weak<str>, _)| std::ptr::addr_eq(key.as_ptr(), Arc::as_ptr(owner));
        if let Some(at) = kept.iter().position(own) {
            let (result, reusable) = kept[at].1.run(&work);
            if !reusable {
                kept.swap_remove(at);
            }
            if !matches!(result, Err(Failure::Limit(limit)) if limit != Limit::Time) {
                return result;
            }
        }
        kept.retain(|(key, _)| key.strong_count() > 0);
        let sandbox = Sandbox::new()?;
        let (result, reusable) = sandbox.run(&work);
        kept.extend(reusable.then(|| (Arc::downgrade(owner), sandbox)));
        result
    })
}

/// Runs `work` in a sandbox of its own.
pub(super) fn run_once<T>(
    work: impl Fn(&Inside<'_, '_>) -> Result<T, Failure>,
) -> Result<T, Failure> {
    Sandbox::new()?.run(&work).0
}

impl Sandbox {
    fn new() -> Result<Sandbox, Failure> {
        let (meter, world) = (Rc::<Meter>::default(), Rc::<World>::default());
        meter.refill(1);
        let runtime = Runtime::new_with_alloc(Metered(meter.clone()))?;
        runtime.set_max_stack_size(MAX_STACK_BYTES);
        let polled = meter.clone();
        runtime.set_interrupt_handler(Some(Box::new(move || polled.poll())));
        let context = rquickjs::Context::custom::<Library>(&runtime)?;
        let tools = context.with(|ctx| {
            let (clock, dice) = (world.clone(), world.clone());
            let now = Function::new(ctx.clone(), move || clock.now.get().map(milliseconds))?;
            let random = Function::new(ctx.clone(), move || {
                dice.seed.update(|seed| xxh3_64_with_seed(b"next", seed));
                (dice.seed.get() >> 11) as f64 / (1_u64 << 53) as f64
            })?;
            let prelude: Function = evaluate(&ctx, "prelude", include_str!("prelude.js"))?;
            let tools: Vec<Function> = prelude.call((now, random))?;
            Ok::<_, Failure>(Persistent::save(&ctx, tools))
        })?;
        Ok(Sandbox { loader: None.into(), tools, context, shapes: Shapes::default(), meter, world })
    }

    /// The result of `work`, and whether this sandbox can be used again.
    fn run<T>(
        &self,
        work: &impl Fn(&Inside<'_, '_>) -> Result<T, Failure>,
    ) -> (Result<T, Failure>, bool) {
        self.meter.refill(1);
        self.world.now.set(None);
        self.world.seed.set(0);
        let (result, tidy) = self.context.with(|ctx| {
            // SAFETY: the runtime is alive and belongs to this thread. This makes its stack limit
            // count from here, rather than from wherever it was created.
            unsafe { qjs::JS_UpdateStackTop(qjs::JS_GetRuntime(ctx.as_raw().as_ptr())) };
            let result = self.enter(&ctx).and_then(|inside| work(&inside));
            let result = result.map_err(|failure| match failure {
                Failure::Engine(rquickjs::Error::Exception) => thrown(&ctx),
                other => other,
            });
            let globals = ctx.globals();
            (result, globals.keys::<Atom>().try_for_each(|name| globals.remove(name?)).is_ok())
        });
        self.meter.used.set(true);
        match self.meter.passed.get() {
            Some(limit) => (Err(limit.into()), false),
            None => (result, tidy && !self.context.runtime().is_job_pending()),
        }
    }

    fn enter<'js>(&self, ctx: &Ctx<'js>) -> Result<Inside<'_, 'js>, Failure> {
        let convert = Converter::new(self.tools.clone().restore(ctx)?, &self.shapes)?;
        let (meter, world) = (&*self.meter, &*self.world);
        Ok(Inside { ctx: ctx.clone(), convert, meter, world, loader: &self.loader })
    }
}

impl<'js> Inside<'_, 'js> {
    /// Runs `source` as a script, and gives the value of its last statement.
    pub fn evaluate<T: rquickjs::FromJs<'js>>(&self, source: &str) -> rquickjs::Result<T> {
        evaluate(&self.ctx, FILE_NAME, source)
    }

    /// Calls the function that `loader` spells, which is compiled once, for what it returns.
    pub fn load(&self, loader: &str) -> rquickjs::Result<rquickjs::Value<'js>> {
        let kept = self.loader.borrow().clone();
        let function = match kept {
            Some(function) => function.restore(&self.ctx)?,
            None => {
                let function: Function = self.evaluate(loader)?;
                self.loader.replace(Some(Persistent::save(&self.ctx, function.clone())));
                function
            }
        };
        function.call(())
    }
}

fn evaluate<'js, T: rquickjs::FromJs<'js>>(
    ctx: &Ctx<'js>,
    name: &str,
    source: &str,
) -> rquickjs::Result<T> {
    let mut options = EvalOptions::default();
    (options.strict, options.filename) = (false, Some(name.into()));
    ctx.eval_with_options(source, options)
}

/// Takes the pending exception.
fn thrown(ctx: &Ctx<'_>) -> Failure {
    const LONGEST: usize = 200;
    let exception = ctx.catch();
    let text = exception.get::<Coerced<String>>().map_or("an exception".into(), |text| text.0);
    let message = text[..text.floor_char_boundary(LONGEST)].replace(char::is_control, " ");
    let line = exception.as_exception().and_then(|error| {
        error.stack()?.split(&format!("{FILE_NAME}:")).nth(1)?.split(':').next()?.parse().ok()
    });
    Failure::Thrown { message, line }
}
