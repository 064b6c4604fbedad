//! `freshet hub send`
//!
//! Invariant: events are sent in the order that they were read, each once. Gathering a key's events
//! would make fewer requests, but the first key would move time on and make the others late.

use std::time::Instant;

use serde::de::IgnoredAny;

use crate::cli::client::{CallError, Client, patiently, route};
use crate::cli::console::{count, tell};
use crate::cli::{Failure, Status};
use crate::connect::{FileInput, Location, Locator};
use crate::data::{Name, ValueRef};
use crate::format::Events;
use crate::format::json::write_value;

/// A batch is sent once it has this many bytes, however few its events.
const BATCH_BYTES: usize = 1 << 20;
/// How many of the events that are left out are shown.
const SHOWN_BAD: u64 = 5;

#[derive(clap::Args)]
pub struct Arguments {
    hub: String,
    /// Files, folders or globs, as `run` reads them, or - for standard input
    #[arg(value_name = "URL", default_value = "-")]
    inputs: Vec<Location>,
    /// The key of every event. Events of one key stay in one partition, in order
    #[arg(long, group = "place")]
    key: Option<String>,
    /// The field that holds each event's key. Every change of key takes a request
    #[arg(long, value_name = "FIELD", group = "place")]
    key_field: Option<Name>,
    /// The partition of every event
    #[arg(long, value_name = "N", group = "place")]
    partition: Option<u32>,
    /// The most events in a request
    #[arg(long, value_name = "N", default_value_t = 1000)]
    batch: usize,
}

/// Sends batches to one hub. A batch whose answer is lost is sent again, and stored once.
pub struct Sender {
    client: Client,
    hub: String,
    partition: Option<u32>,
    /// Tells this sender's idempotency keys from all others.
    identity: u128,
    batches: u64,
}

impl Sender {
    pub fn new(client: Client, hub: &str, partition: Option<u32>) -> Sender {
        Sender { client, hub: hub.into(), partition, identity: fastrand::u128(..), batches: 0 }
    }

    /// Returns once the JSON `lines` are on the server's disk.
    pub fn send(&mut self, lines: &[u8], key: Option<String>) -> Result<(), CallError> {
        self.batches += 1;
        let label = format!("{:x}-{}", self.identity, self.batches);
        let headers = [("content-type", "application/x-ndjson"), ("idempotency-key", &label)];
        let place = [("key", key), ("partition", self.partition.map(|it| it.to_string()))];
        let route = route(&["hubs", &self.hub, "events"], &place);
        let attempt = || self.client.json(self.client.call("POST", &route, &headers, lines)?);
        patiently(attempt).map(|IgnoredAny| ())
    }
}

struct Upload<'a> {
    arguments: &'a Arguments,
    sender: Sender,
    /// The batch that is being filled, its number of events and its key.
    lines: Vec<u8>,
    waiting: usize,
    key: Option<String>,
    sent: u64,
    bad: u64,
}

pub fn main(client: Client, arguments: Arguments) -> Result<Status, Failure> {
    let (started, hub) = (Instant::now(), &arguments.hub);
    if let Some(input) = arguments.inputs.iter().find(|input| input.dates().is_some()) {
        let cause = "dates are sent as they are written; give `dates` in the job's input instead";
        return Err(Failure::new(Status::BadUsage, format!("{input}: {cause}")));
    }
    // All are opened first, so that a misspelt name leaves nothing half sent.
    let inputs = arguments.inputs.iter().map(|input| FileInput::open(input, 0));
    let inputs: Vec<_> = inputs.collect::<Result<_, _>>()?;
    let (sender, key) = (Sender::new(client, hub, arguments.partition), arguments.key.clone());
    let mut upload =
        Upload { arguments: &arguments, sender, lines: vec![], waiting: 0, key, sent: 0, bad: 0 };
    let result = inputs.iter().try_for_each(|it| upload.file(it)).and_then(|()| upload.flush());
    let seconds = started.elapsed().as_secs_f64();
    tell(format!("sent {} to {hub} in {seconds:.2} s", count(upload.sent, "event")));
    result?;
    if upload.bad == 0 {
        return Ok(Status::Done);
    }
    tell(format!("warning: left out {}", count(upload.bad, "event")));
    Ok(Status::EventsSetAside)
}

impl Upload<'_> {
    fn file(&mut self, input: &FileInput) -> Result<(), Failure> {
        let key_path = self.arguments.key_field.iter().map(|field| vec![field.clone()]);
        let paths: Vec<_> = [vec![]].into_iter().chain(key_path).collect();
        let (mut reader, mut locator, mut start) = (input.reader(&paths), input.locator(), None);
        for chunk in 0..input.chunks().len() {
            let events = reader.read(chunk, start)?;
            start = Some(events.stop);
            for (position, cause) in &events.bad {
                self.leave_out(&mut locator, *position, cause)?;
            }
            self.add(&events, &mut locator)?;
        }
        Ok(())
    }

    fn add(&mut self, events: &Events, locator: &mut Locator) -> Result<(), Failure> {
        for (row, position) in events.positions.iter().enumerate() {
            if let Some(keys) = events.columns.get(1) {
                let Some(key) = key_text(keys.get(row)) else {
                    self.leave_out(locator, *position, "it has nothing in the key's field")?;
                    continue;
                };
                if self.key.as_ref() != Some(&key) {
                    self.flush()?;
                    self.key = Some(key);
                }
            }
            write_value(events.columns[0].get(row), &mut self.lines);
            self.lines.push(b'\n');
            self.waiting += 1;
            if self.waiting >= self.arguments.batch || self.lines.len() >= BATCH_BYTES {
                self.flush()?;
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), Failure> {
        if self.waiting > 0 {
            self.sender.send(&self.lines, self.key.clone())?;
            self.sent += std::mem::take(&mut self.waiting) as u64;
            self.lines.clear();
        }
        Ok(())
    }

    fn leave_out(
        &mut self,
        locator: &mut Locator,
        position: u64,
        cause: &str,
    ) -> Result<(), Failure> {
        self.bad += 1;
        if self.bad <= SHOWN_BAD {
            let place = locator.place(position)?;
            tell(format!("warning: {}:{}: {cause}", place.file, place.line));
        }
        Ok(())
    }
}

fn key_text(value: ValueRef) -> Option<String> {
    let mut json = Vec::new();
    match value {
        ValueRef::Null | ValueRef::Text("") => return None,
        ValueRef::Text(text) => return Some(text.into()),
        other => write_value(other, &mut json),
    }
    String::from_utf8(json).ok()
}
