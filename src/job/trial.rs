//! A trial: a query that comes with its events, and gives what a file run of them would.
//!
//! It opens no file, and stops once its results outgrow a budget.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::SystemTime;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::definition::{read_compat, read_functions};
use super::{Definition, Job, Reason, Reject, Session, SessionError, SetupError, UserFunction};
use crate::data::{Batch, Name, Record, Timestamp, Value, same_name};
use crate::dataflow::{OrderedSink, Sink};
use crate::diagnostic::{Code, Diagnostic};
use crate::expr::Compat;
use crate::format::json::parse_value;
use crate::format::{Encoder, Style};
use crate::plan::{Input, Output};

type Events = BTreeMap<Name, Vec<Box<RawValue>>>;

/// A query and all that it reads.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trial {
    query: String,
    #[serde(default)]
    inputs: Events,
    #[serde(default)]
    references: Events,
    #[serde(default, deserialize_with = "read_functions")]
    functions: BTreeMap<Name, UserFunction>,
    #[serde(default, deserialize_with = "read_compat")]
    compat: Compat,
}

/// How much a trial may give, in rows and rejects together.
pub struct Budget {
    /// Their number.
    pub rows: usize,
    /// Their size.
    pub bytes: usize,
    /// Ends the trial when it is raised.
    pub stop: Arc<AtomicBool>,
}

/// What a trial gave.
#[derive(Serialize)]
pub struct Outcome<'a> {
    outputs: BTreeMap<Name, Box<RawValue>>,
    rejects: Vec<SetAside<'a>>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct SetAside<'a> {
    reason: Reason,
    message: String,
    position: Option<Position<'a>>,
    event: Option<&'a str>,
}

#[derive(Clone, Copy, Serialize)]
struct Position<'a> {
    input: &'a str,
    offset: usize,
}

/// An event's place in the trial, and its text.
type Given<'a> = (Position<'a>, &'a str);

/// Why a trial gave nothing.
#[derive(Debug, thiserror::Error)]
pub enum TrialError {
    /// It is wrong as written.
    #[error(transparent)]
    Setup(#[from] SetupError),
    /// It spent its budget, or was told to stop.
    #[error("the query was stopped")]
    Stopped,
    /// Its worker failed.
    #[error(transparent)]
    Session(#[from] SessionError),
}

impl Trial {
    /// Runs the query on one worker.
    pub fn run(&self, budget: Budget) -> Result<Outcome<'_>, TrialError> {
        let job = self.job()?;
        let plan = Arc::new(job.compile()?);
        let spending = Arc::new(Spending { budget, rows: 0.into(), bytes: 0.into() });
        let (mut rejects, mut references, mut streams) = (Vec::new(), Vec::new(), Vec::new());
        let mut warnings = plan.warnings.clone();
        for input in &plan.inputs {
            let (given, events): (Vec<_>, Vec<_>) =
                records(self.events(&job, input)?, &mut rejects).unzip();
            warnings.extend(super::unseen::warnings_among(input, &events));
            if input.is_reference {
                references.push((input.name.clone(), events));
            } else {
                streams.extend(given.into_iter().zip(events));
            }
        }
        let arrays: Vec<_> = plan.outputs.iter().map(|it| Array::new(it, &spending)).collect();
        let sinks = arrays.iter().map(|array| Sink::Ordered(array.clone())).collect();
        let stop = spending.budget.stop.clone();
        let mut session = Session::writing_to(plan.clone(), &references, sinks, stop)?;
        // Reference rows have positions of their own, so what they set aside is taken first.
        let of_references = spending.outcome(session.advance_to(Timestamp::DAWN))?.rejects;
        rejects.extend(of_references.into_iter().map(|reject| set_aside(reject, &[])));
        let (arrival, mut pushed) = (SystemTime::now().into(), Vec::new());
        for (given, event) in streams {
            spending.check()?;
            session.push_at(given.0.input, event, arrival)?;
            pushed.push(given);
        }
        let of_events = spending.outcome(session.finish())?.rejects;
        rejects.extend(of_events.into_iter().map(|it| set_aside(it, &pushed)));
        rejects.iter().for_each(|it| spending.add(it.message.len() + it.event.map_or(0, str::len)));
        spending.check()?;
        let outputs =
            plan.outputs.iter().zip(arrays).map(|(it, rows)| (it.name.clone(), rows.take()));
        let warnings = warnings.iter().map(Diagnostic::to_string).collect();
        Ok(Outcome { outputs: outputs.collect(), rejects, warnings })
    }

    fn job(&self) -> Result<Job, SetupError> {
        let definition = Definition {
            query: Some(self.query.clone()),
            compat: self.compat,
            references: self.references.keys().map(|name| (name.clone(), String::new())).collect(),
            functions: self.functions.clone(),
            ..Definition::default()
        };
        Job::new(definition, Path::new(""))
    }

    fn events<'a>(
        &'a self,
        job: &Job,
        input: &Input,
    ) -> Result<impl Iterator<Item = Given<'a>> + use<'a>, SetupError> {
        let given = if input.is_reference { &self.references } else { &self.inputs };
        let Some((name, events)) = given.iter().find(|(name, _)| same_name(name, &input.name))
        else {
            let message = format!("no events are given for the input `{}`", input.name);
            let diagnostic = Diagnostic::error(Code::Name, message).at(input.span, "");
            let diagnostic = diagnostic.hint(format!("add `{}` to `inputs`", input.name)).into();
            return Err(SetupError::Query { diagnostic, script: job.script.clone() });
        };
        Ok(events
            .iter()
            .enumerate()
            .map(|(offset, it)| (Position { input: name, offset }, it.get())))
    }
}

/// The events that are objects. The others are set aside.
fn records<'a>(
    events: impl Iterator<Item = Given<'a>>,
    rejects: &mut Vec<SetAside<'a>>,
) -> impl Iterator<Item = (Given<'a>, Record)> {
    events.filter_map(|(position, text)| {
        let message = match parse_value(text) {
            Ok(Value::Record(record)) => return Some(((position, text), record)),
            Ok(_) => "an event must be a JSON object".into(),
            Err(message) => message,
        };
        let (reason, position) = (Reason::Malformed, Some(position));
        rejects.push(SetAside { reason, message, position, event: Some(text) });
        None
    })
}

fn set_aside<'a>(reject: Reject, pushed: &[Given<'a>]) -> SetAside<'a> {
    let given = reject.origin.event_position().and_then(|at| pushed.get(at as usize));
    let (position, event) = given.copied().unzip();
    SetAside { reason: reject.reason, message: reject.message, position, event }
}

struct Spending {
    budget: Budget,
    rows: AtomicUsize,
    bytes: AtomicUsize,
}

impl Spending {
    fn add(&self, bytes: usize) {
        let rows = self.rows.fetch_add(1, Relaxed) + 1;
        let bytes = self.bytes.fetch_add(bytes, Relaxed) + bytes;
        self.budget.stop.fetch_or(rows > self.budget.rows || bytes > self.budget.bytes, Relaxed);
    }

    /// A worker that was told to stop reports a failure, which is none.
    fn outcome<T>(&self, result: Result<T, SessionError>) -> Result<T, TrialError> {
        self.check().and(result.map_err(TrialError::from))
    }

    fn check(&self) -> Result<(), TrialError> {
        if self.budget.stop.load(Relaxed) { Err(TrialError::Stopped) } else { Ok(()) }
    }
}

/// An output, as a JSON array.
struct Array {
    encoder: Encoder,
    spending: Arc<Spending>,
    rows: Mutex<Vec<String>>,
}

impl Array {
    fn new(output: &Output, spending: &Arc<Spending>) -> Arc<Array> {
        let encoder = Encoder::new(Style::Lines, None, output.columns.as_deref());
        Arc::new(Array { encoder, spending: spending.clone(), rows: Mutex::default() })
    }

    fn take(&self) -> Box<RawValue> {
        RawValue::from_string(format!("[{}]", self.rows.lock().join(","))).unwrap_or_default()
    }
}

impl OrderedSink for Array {
    fn encode(&self, batch: &Batch, row: usize, bytes: &mut Vec<u8>) {
        if self.spending.check().is_ok() {
            let start = bytes.len();
            self.encoder.encode(batch, row, bytes);
            self.spending.add(bytes.len() - start);
        }
    }

    fn write(&self, rows: &mut dyn ExactSizeIterator<Item = &[u8]>) {
        let texts = rows.map(|row| String::from_utf8_lossy(row.trim_ascii_end()).into_owned());
        self.rows.lock().extend(texts);
    }
}
