//! Jobs on a server, and `run --follow`.

use std::fs;
use std::io::{BufRead, BufReader};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::finite::{PRICED, SNAPSHOTS, at};
use super::{Place, encoded, numbered};
use crate::sink_when;
use crate::support::eventually;

const COPY: &str = "SELECT CAST(n AS bigint) AS n INTO out FROM s";

fn numbers(rows: impl IntoIterator<Item = Value>) -> Vec<u64> {
    let mut numbers: Vec<_> = rows.into_iter().map(|row| row["n"].as_u64().unwrap()).collect();
    numbers.sort();
    numbers
}

#[track_caller]
fn await_numbers(place: &Place, end: u64) {
    let found = eventually(|| numbers(place.server.rows("j", "out")), |it| it.contains(&(end - 1)));
    assert!(found.iter().copied().eq(0..end), "{} rows, and not {end}", found.len());
}

pub fn each_new_file_is_read_once_across_a_crash(mut place: Place) {
    place.put(&[("in/a.csv", b"n\n0\n1,extra\n"), ("in/b.jsonl", numbered(1..3).as_bytes())]);
    let job = json!({ "query": COPY, "inputs": { "s": place.url("in?poll=50ms") } });
    place.server.ok("PUT /v1/jobs/j", job);
    await_numbers(&place, 3);
    let rejects =
        eventually(|| place.server.get("/v1/jobs/j/rejects"), |it| it["rejects"][0].is_object());
    assert!(rejects.to_string().contains("in/a.csv:3: the row has 2 fields"), "{rejects}");

    place.put(&[("in/c.parquet", &encoded(&place, &numbered(3..60_000), "c.parquet"))]);
    place.server.status_when("j", |status| status["events_in"].as_u64() > Some(10));
    place.server.kill();
    // One is written again as it was, one has grown, and one is no data at all.
    place.put(&[
        ("in/a.csv", b"n\n0\n1,extra\n"),
        ("in/b.jsonl", (numbered(1..3) + &numbered(60_000..60_001)).as_bytes()),
        ("in/b.zip", b"PK\x03\x04\0\0"),
        ("in/d.jsonl.gz", &encoded(&place, &numbered(60_001..60_002), "d.jsonl.gz")),
    ]);
    place.server.start();
    place.server.status_when("j", |status| status["events_in"].as_u64() >= Some(60_004));
    place.put(&[("in/b.jsonl", numbered(60_002..60_005).as_bytes())]);
    place.server.status_when("j", |status| status["events_in"].as_u64() >= Some(60_007));
    await_numbers(&place, 60_005);
    assert_eq!(place.server.get("/v1/jobs/j")["rejected"]["malformed"], 2);
}

pub fn follow_reads_files_as_they_appear(place: Place) {
    place.put(&[("in/2020/03/09/a.jsonl", numbered(0..1).as_bytes())]);
    let later = encoded(&place, &numbered(1..3), "b.avro");
    place.server.write("files/copy.sql", COPY);
    let line = format!("run --follow copy.sql --input {}", place.url("in/{date}?poll=50ms"));
    let mut run = place.command(&line).spawn().unwrap();
    let mut rows = BufReader::new(run.stdout.take().unwrap()).lines().map(|it| it.unwrap() + "\n");
    assert_eq!(rows.next().unwrap(), numbered(0..1));
    place.put(&[("in/2020/03/10/b.avro", &later)]);
    assert_eq!(rows.by_ref().take(2).collect::<String>(), numbered(1..3));
    kill_process(Pid::from_child(&run), Signal::INT).unwrap();
    assert_eq!((rows.next(), run.wait().unwrap().code()), (None, Some(0)));
}

pub fn rolled_files_hold_each_row_once_however_a_crash_cuts_them(mut place: Place) {
    let query = "SELECT n, n % 3 AS third INTO out FROM s";
    let job = json!({ "query": query, "outputs": { "out": place.url("out/{third}/rows.csv?roll=50ms") } });
    place.server.ok("PUT /v1/jobs/j", job);
    let send = |place: &Place, range| place.server.ok("POST /v1/hubs/s/events", numbered(range));
    let written = |place: &Place| {
        let files = place.files("out");
        let rows = files.values().flat_map(|text| text.strip_prefix("n,third\n").unwrap().lines());
        let mut numbers: Vec<u64> =
            rows.map(|it| it.split(',').next().unwrap().parse().unwrap()).collect();
        numbers.sort();
        (numbers, files)
    };
    let settled = |place: &Place, end: u64| {
        eventually(|| written(place), |(numbers, _)| numbers.iter().copied().eq(0..end)).1
    };
    send(&place, 0..1);
    settled(&place, 1);
    place.server.stop();
    let sinks = walkdir::WalkDir::new(place.server.path("data/jobs/j")).into_iter().flatten();
    let position = sinks.map(|it| it.into_path()).find(|it| it.ends_with("position")).unwrap();
    let early = fs::read(&position).unwrap();
    place.server.start();
    for end in [10, 20, 30] {
        send(&place, (end - 10).max(1)..end);
        settled(&place, end);
    }

    // As if it had died with all those files written, and no later position stored.
    place.server.kill();
    let before = written(&place).1;
    fs::write(&position, early).unwrap();
    place.service.iter_mut().for_each(|service| service.stop());
    place.server.start();
    send(&place, 30..40);
    if let Some(service) = &mut place.service {
        sink_when(&place.server, |sink| sink["error"].is_string());
        service.restart();
    }
    let after = settled(&place, 40);
    assert!(before.iter().all(|(name, text)| after[name] == *text));
}

pub fn a_new_snapshot_applies_from_the_time_in_its_path(mut place: Place) {
    place.put(&[
        ("rates/2020-03-09/06-00/r.csv", b"id,price\na,low\n"),
        ("rates/2020-03-09/07-00/r.csv", b"id,price\na,high\n"),
    ]);
    let references = json!({ "r": place.url(&format!("{SNAPSHOTS}&poll=50ms")) });
    place.server.ok("PUT /v1/jobs/j", json!({ "query": PRICED, "references": references }));
    place.server.ok("POST /v1/hubs/s/events", at(0, "06:59") + &at(1, "07:00"));
    let prices = ["low", "high", "high", "peak"].iter().enumerate();
    let rows: Vec<_> = prices.map(|(n, price)| json!({ "n": n, "price": price })).collect();
    place.server.await_rows("j", "out", rows[..2].into());

    place.put(&[("rates/2020-03-09/09-00/r.csv", b"id,price\na,peak\n")]);
    eventually(|| place.server.log(), |log| log.contains("2020-03-09T09:00"));
    place.server.kill();
    place.server.start();
    place.server.ok("POST /v1/hubs/s/events", at(2, "08:59") + &at(3, "09:00"));
    place.server.await_rows("j", "out", rows.into());
}
