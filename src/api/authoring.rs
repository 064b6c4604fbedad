//! The routes that help to write a query: its functions, examples, a check, and a sample's events.

use std::path::Path;

use serde::Serialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::error::ApiError;
use super::request::{Answer, Request, json};
use super::{jobs, send};
use crate::format::json::write_value;
use crate::format::{Decoder, Layout, Stop, Window, line_ends};
use crate::hub::HubError;
use crate::job::examples::{EXAMPLES, SAMPLES};
use crate::job::{Job, JobError};
use crate::plan::outline;
use crate::saql::glossary;

/// How much of a sample is decoded before looking whether there are enough events.
const STRETCH_BYTES: usize = 64 << 10;

pub fn functions(_: &Request) -> Answer {
    json(&json!({ "functions": glossary() }))
}

pub fn examples(_: &Request) -> Answer {
    let files: serde_json::Value = SAMPLES.into_iter().collect();
    json(&json!({ "examples": EXAMPLES, "files": files }))
}

/// Compiles a job. Its URLs are not looked at.
pub fn check(request: &Request) -> Answer {
    let definition = jobs::read_definition(request)?;
    if definition.query.is_none() || definition.query_file.is_some() {
        return Err(ApiError::invalid("give the script in `query`"));
    }
    let job = Job::new(definition, Path::new("the job")).map_err(JobError::from)?;
    let plan = job.compile().map_err(JobError::from)?;
    let describe = |warning| ApiError::query(warning, &job.script.text).body()["error"].take();
    let warnings: Vec<_> = plan.warnings.iter().cloned().map(describe).collect();
    json(&json!({ "plan": outline(&plan), "warnings": warnings }))
}

#[derive(Default, Serialize)]
struct Sample {
    events: Vec<Box<RawValue>>,
    malformed: Vec<Malformed>,
    /// Whether the limit left some of the text out.
    more: bool,
}

#[derive(Serialize)]
struct Malformed {
    line: usize,
    message: String,
}

/// The first events of a text, as a hub would read them.
pub fn decode(request: &Request) -> Answer {
    let (limit, (options, encoding)) = (request.limit()?, send::format(request)?);
    let bytes = send::to_utf8(request.body.bytes.clone(), encoding);
    let layout = Layout::of(&bytes, true, &options).map_err(HubError::Unreadable)?;
    let window = Window { bytes: &bytes, position: 0, complete: true };
    let mut decoder = Decoder::new(&[vec![]]);
    let (mut events, mut at) = (decoder.no_events(), layout.body());
    while at < bytes.len() && events.positions.len() + events.bad.len() <= limit {
        let until = bytes.len().min(at + STRETCH_BYTES);
        let (Stop::Done(next) | Stop::CutOff(next)) =
            decoder.decode(&layout, window, at, until, &mut events);
        at = next.max(until);
    }
    let more = at < bytes.len() || events.positions.len().max(events.bad.len()) > limit;
    let mut sample = Sample { more, ..Sample::default() };
    for row in 0..events.positions.len().min(limit) {
        let mut text = Vec::new();
        write_value(events.columns[0].get(row), &mut text);
        sample.events.push(serde_json::from_slice(&text).map_err(|_| ApiError::bug())?);
    }
    let (mut line, mut counted) = (1, 0);
    for (position, message) in events.bad.into_iter().take(limit) {
        line += line_ends(&bytes[counted..], position as usize - counted);
        counted = position as usize;
        sample.malformed.push(Malformed { line, message });
    }
    json(&sample)
}
