//! Holding all that the server has stored to what was acknowledged, and to `freshet run`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::jobs::{Job, Kind, UPSTREAM};
use crate::ledger::{Ledger, Subscriber};
use crate::load::{Load, lines, stored};
use crate::support::{Server, eventually};

type Events = BTreeMap<(usize, u64), Value>;

/// Sends what is left, closes every window, and checks the hub and every way to each job's rows.
pub fn check(server: &mut Server, load: &mut Load, jobs: &[Job], subscribers: &mut [Subscriber]) {
    load.flush(server);
    let end = load.close();
    load.flush(server);
    let events = load.acknowledged();
    let texts = |events: &Events| events.iter().map(|entry| format!("{entry:?}")).collect();
    assert_same("the hub", &texts(&stored(server, "readings")), &texts(&events));

    for job in jobs {
        let status =
            eventually(|| job.status(server).unwrap(), |status| has_finished(status, &end));
        assert!(status["rejected"].as_object().unwrap().is_empty(), "{status}");
        assert!(job.kind.is_chained() || status["events_in"] == events.len(), "{status}");
    }
    // A stop commits the horizon and lets the sinks catch up.
    server.stop();
    server.start();
    let mut upstream = Vec::new();
    for (job, subscriber) in jobs.iter().zip(subscribers) {
        let expected = if job.kind.is_chained() {
            let query = job.kind.query(0).replace("FROM totals", "FROM totals TIMESTAMP BY at");
            run(server, job.kind, &query, &upstream)
        } else {
            expected(server, job, &events)
        };
        check_job(server, job, subscriber, &Ledger::of("a file run", expected.clone()), &end);
        if job.kind.name == UPSTREAM {
            upstream = expected;
        }
    }
}

fn has_finished(status: &Value, end: &str) -> bool {
    let is_past = |mark: &str| status[mark].as_str().is_some_and(|time| time > end);
    status["lag"]["events"] == 0 && is_past("watermark") && is_past("horizon")
}

fn check_job(
    server: &Server,
    job: &Job,
    subscriber: &mut Subscriber,
    expected: &Ledger,
    end: &str,
) {
    let Kind { name, sink, .. } = job.kind;
    let before_end = |ledger: &Ledger| {
        let is_before = |row: &&String| time_of(&serde_json::from_str(row).unwrap()) < end;
        ledger.rows.iter().filter(is_before).cloned().collect::<BTreeSet<_>>()
    };
    let expected = before_end(expected);
    assert!(!expected.is_empty(), "{name} has no rows to compare");
    let rows = Ledger::of(name, server.rows(name, "out"));
    assert_same(&format!("the rows of {name}"), &before_end(&rows), &expected);

    let output = &job.status(server).unwrap()["outputs"][0];
    let changes = output["added"].as_u64().unwrap() + output["retracted"].as_u64().unwrap();
    subscriber.follow(server, name, changes);
    assert_same(&format!("the changes of {name}"), &before_end(&subscriber.ledger), &expected);

    let written = match job.kind.sink_hub() {
        Some(hub) => stored(server, hub).into_values().collect(),
        None => {
            // The last line may be under way, with a row of the closing event.
            let text = server.read(&format!("files/{}", sink.split('?').next().unwrap()));
            parse(text.rsplit_once('\n').unwrap_or_default().0)
        }
    };
    assert_same(sink, &before_end(&Ledger::of(sink, written)), &expected);
}

/// Each query that the job has had, for its own stretch of time or of events.
fn expected(server: &Server, job: &Job, events: &Events) -> Vec<Value> {
    let (mut rows, mut unread) = (Vec::new(), events.clone());
    for version in 0..=job.switches.len() {
        let (next, query) = (job.switches.get(version), job.kind.query(version));
        let was_read = |&(partition, offset): &(usize, u64)| {
            next.is_none_or(|next| offset < next.offsets[partition])
        };
        if job.kind.waits {
            let from = version.checked_sub(1).map_or("", |last| &job.switches[last].final_before);
            let is_own = |row: &Value| {
                from <= time_of(row) && next.is_none_or(|next| *time_of(row) < *next.final_before)
            };
            let read = events.iter().filter(|(place, _)| was_read(place)).map(|(_, event)| event);
            rows.extend(run(server, job.kind, &query, read).into_iter().filter(is_own));
        } else {
            let read = unread.extract_if(.., |place, _| was_read(place)).map(|(_, event)| event);
            rows.extend(run(server, job.kind, &query, &Vec::from_iter(read)));
        }
    }
    rows
}

fn run<'a>(
    server: &Server,
    kind: &Kind,
    query: &str,
    events: impl IntoIterator<Item = &'a Value>,
) -> Vec<Value> {
    server.write("query.sql", query);
    server.write("events.jsonl", lines(events));
    let reference = if kind.has_reference() { "--reference devices=files/devices.csv" } else { "" };
    parse(&server.run(&format!("run query.sql --input events.jsonl {reference}"), 0).0)
}

fn parse(text: &str) -> Vec<Value> {
    let row = |line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{line}: {error}"));
    text.lines().map(row).collect()
}

fn time_of(row: &Value) -> &str {
    row["at"].as_str().unwrap()
}

fn assert_same(place: &str, found: &BTreeSet<String>, expected: &BTreeSet<String>) {
    let only = |one: &BTreeSet<String>, other| {
        let rows: Vec<_> = one.difference(other).map(String::as_str).collect();
        format!("{} of {}\n{}", rows.len(), one.len(), rows[..rows.len().min(12)].join("\n"))
    };
    let (missing, extra) = (only(expected, found), only(found, expected));
    assert!(found == expected, "{place}\nmissing: {missing}\nnot expected: {extra}");
}
