//! `freshet serve` and its clients, as their users meet them.

mod access;
mod clock;
mod cluster;
mod commands;
mod console;
mod hubs;
mod jobs;
mod limits;
mod manual;
mod query;
mod run;
mod sinks;
#[path = "../support/mod.rs"]
mod support;

use std::io::{BufRead, BufReader, Lines};

use serde_json::{Value, json};
use support::{Http, Server};
use ureq::BodyReader;

/// Passes on each event's `n`.
const COPY: &str = "SELECT n INTO out FROM s";
/// Adds up `n` by the hour. Silence closes no window of this while a test lasts.
const HOURLY: &str =
    "SELECT SUM(n) AS total INTO out FROM s TIMESTAMP BY t GROUP BY TumblingWindow(hour, 1)";

/// A server with the hub `s`.
fn with_hub() -> Server {
    let server = Server::new();
    server.ok("PUT /v1/hubs/s", "");
    server
}

/// A server with the hub `s`, and the job `j`.
fn with_job(job: Value) -> Server {
    let server = with_hub();
    server.ok("PUT /v1/jobs/j", job);
    server
}

fn send(server: &Http, events: Value) {
    server.ok("POST /v1/hubs/s/events", events);
}

/// A time of one day in the past, such as `12:30`.
fn at(time: &str) -> String {
    format!("2024-05-01T{time}:00.0000000Z")
}

/// Sends events as one message, each as its time of day and its `n`.
fn send_at(server: &Http, events: &[(&str, i64)]) {
    send(server, events.iter().map(|(time, n)| json!({ "t": at(time), "n": n })).collect());
}

/// Rows that have one field.
fn column(field: &str, values: impl IntoIterator<Item = i64>) -> Value {
    values.into_iter().map(|value| json!({ field: value })).collect()
}

/// One field of each of `rows`.
fn pick(rows: &Value, field: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

fn json_lines(text: &str) -> Value {
    text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}

/// The data of server-sent events.
struct Changes {
    lines: Lines<BufReader<BodyReader<'static>>>,
    last_id: String,
}

impl Changes {
    /// Those of the output `out` of the job `j`.
    fn open(server: &Http, query: &str, headers: &[(&str, &str)]) -> Changes {
        let request = format!("GET /v1/jobs/j/outputs/out/changes{query}");
        let response = server.open(&request, headers, "").unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        let lines = BufReader::new(response.into_body().into_reader()).lines();
        Changes { lines, last_id: String::new() }
    }

    /// The next few, each as a field of its row and its diff.
    fn take_some(&mut self, count: usize, field: &str) -> Value {
        self.take(count).map(|change| json!([change["row"][field], change["diff"]])).collect()
    }
}

impl Iterator for Changes {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        loop {
            match self.lines.next()?.unwrap().split_once(": ") {
                Some(("id", id)) => self.last_id = id.into(),
                Some(("data", data)) => return Some(serde_json::from_str(data).unwrap()),
                _ => {}
            }
        }
    }
}
