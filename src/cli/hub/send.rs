//! `freshet hub send`
//!
//! Invariant: events are sent in the order that they were read, each once. Gathering a key's events
//! would make fewer requests, but the first key would move time on and make the others late.

use std::fs;
use std::time::Instant;

use super::Sender;
use crate::cli::client::Client;
use crate::cli::console::{count, tell};
use crate::cli::{Failure, Status};
use crate::connect::{self, FileInput, Location, News, Piece, Tail};
use crate::data::{Name, ValueRef};
use crate::format::json::write_value;
use crate::format::{Decoder, Events, Format, Options, line_ends};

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

enum Input {
    Files(FileInput),
    /// It may never end, so its events are sent as they come.
    Pipe(Tail),
}

/// An event's file and line.
type Located = Result<(String, u64), connect::Error>;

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
    let inputs: Vec<_> = arguments.inputs.iter().map(Input::open).collect::<Result<_, _>>()?;
    let (sender, key) = (Sender::new(client, hub, arguments.partition), arguments.key.clone());
    let mut upload =
        Upload { arguments: &arguments, sender, lines: vec![], waiting: 0, key, sent: 0, bad: 0 };
    let result = inputs.into_iter().try_for_each(|input| match input {
        Input::Files(files) => upload.files(&files),
        Input::Pipe(pipe) => upload.pipe(pipe),
    });
    let seconds = started.elapsed().as_secs_f64();
    tell(format!("sent {} to {hub} in {seconds:.2} s", count(upload.sent, "event")));
    result?;
    if upload.bad == 0 {
        return Ok(Status::Done);
    }
    tell(format!("warning: left out {}", count(upload.bad, "event")));
    Ok(Status::EventsSetAside)
}

impl Input {
    fn open(location: &Location) -> Result<Input, connect::Error> {
        let is_redirected = || fs::metadata("/dev/stdin").is_ok_and(|stdin| stdin.is_file());
        match location.is_standard() && !is_redirected() {
            true => Tail::open(location).map(Input::Pipe),
            false => FileInput::open(location, 0).map(Input::Files),
        }
    }
}

impl Upload<'_> {
    /// What is decoded: the whole event, and then its key.
    fn paths(&self) -> Vec<Vec<Name>> {
        let key = self.arguments.key_field.iter().map(|field| vec![field.clone()]);
        [vec![]].into_iter().chain(key).collect()
    }

    fn files(&mut self, input: &FileInput) -> Result<(), Failure> {
        let mut locator = input.locator();
        for events in input.in_order(&self.paths()) {
            let events = events?;
            self.add(&events, &mut |at| locator.place(at).map(|it| (it.file, it.line)))?;
        }
        self.flush()
    }

    fn pipe(&mut self, pipe: Tail) -> Result<(), Failure> {
        let (mut decoder, mut result) = (Decoder::new(&self.paths()), Ok(()));
        pipe.follow(|news| {
            if let News::Events(piece) = news {
                result = self.piece(piece, &mut decoder);
            }
            result.is_ok()
        })?;
        result
    }

    fn piece(&mut self, piece: Piece, decoder: &mut Decoder) -> Result<(), Failure> {
        let Piece { file, line, json, bad } = piece;
        for (place, cause) in bad {
            self.leave_out(|| Ok((place.file, place.line)), &cause)?;
        }
        let options = Options { format: Some(Format::Json), ..Options::default() };
        let events = decoder.decode_all(&json, &options);
        let events = events.map_err(|cause| connect::Error::new(&file, cause))?;
        self.add(&events, &mut |at| {
            Ok((file.clone(), line + line_ends(&json, at as usize) as u64))
        })?;
        self.flush()
    }

    fn add(
        &mut self,
        events: &Events,
        locate: &mut dyn FnMut(u64) -> Located,
    ) -> Result<(), Failure> {
        for (position, cause) in &events.bad {
            self.leave_out(|| locate(*position), cause)?;
        }
        for (row, position) in events.positions.iter().enumerate() {
            if let Some(keys) = events.columns.get(1) {
                let Some(key) = key_text(keys.get(row)) else {
                    self.leave_out(|| locate(*position), "it has nothing in the key's field")?;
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

    fn leave_out(&mut self, locate: impl FnOnce() -> Located, cause: &str) -> Result<(), Failure> {
        self.bad += 1;
        if self.bad <= SHOWN_BAD {
            let (file, line) = locate()?;
            tell(format!("warning: {file}:{line}: {cause}"));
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
