//! Live time: silence, wrong clocks, late events and backlogs.

use std::time::SystemTime;

use freshet::{DAY, MILLISECOND, MINUTE, SECOND, Ticks, Timestamp};
use serde_json::{Value, json};

use crate::support::{Server, eventually};
use crate::{Changes, HOURLY, assert_has, at, column, pick, send, send_at, with_job};

/// Readings that no other from their device followed within `seconds`.
fn absence(seconds: u32) -> String {
    format!(
        "SELECT a.id, a.n INTO out FROM s a TIMESTAMP BY t LEFT OUTER JOIN s b TIMESTAMP BY t \
         ON a.id = b.id AND DATEDIFF(millisecond, a, b) BETWEEN 1 AND {seconds}000 WHERE b.id IS NULL"
    )
}

fn now() -> Timestamp {
    SystemTime::now().into()
}

fn reading(id: &str, n: i64, time: Timestamp) -> Value {
    json!({ "id": id, "n": n, "t": time.to_string() })
}

fn silence_closes_what_is_open(age: Ticks) {
    let count =
        "SELECT COUNT(*) AS c INTO counts FROM s TIMESTAMP BY t GROUP BY TumblingWindow(second, 1)";
    let server = with_job(json!({ "query": format!("{}\n{count}", absence(1)) }));
    let second = now().plus(-age).round_up(SECOND, 0);
    let times = [-200, -100].map(|ms| second.plus(ms * MILLISECOND));
    send(&server, json!([reading("pump", 1, times[0]), reading("pump", 2, times[1])]));
    server.await_rows("j", "counts", column("c", [2]));
    server.await_rows("j", "out", json!([{ "id": "pump", "n": 2 }]));
    let status = server.get("/v1/jobs/j");
    assert_eq!(json!([status["rejected"], status["adjusted"]]), json!([{}, 0]));
    let watermark: Timestamp = status["watermark"].as_str().unwrap().parse().unwrap();
    assert!(watermark < second.plus(10 * MINUTE), "{status}");
}

#[test]
fn silence_closes_the_last_window_and_raises_the_alarm() {
    silence_closes_what_is_open(0);
}

#[test]
fn old_data_runs_on_its_own_time() {
    silence_closes_what_is_open(3000 * DAY);
}

#[test]
fn a_fast_clock_causes_no_false_alarm_and_no_retraction() {
    let server = with_job(json!({ "query": absence(100) }));
    send(&server, reading("true", 1, now()));
    send(&server, reading("fast", 2, now().plus(4 * MINUTE)));
    send(&server, reading("faster", 3, now().plus(DAY)));
    server.status_when("j", |status| status["events_in"] == 3);
    send(&server, reading("true", 4, now()));
    let status = server.status_when("j", |status| status["events_in"] == 4);
    let output = &status["outputs"][0];
    assert_eq!(
        json!([output["added"], output["retracted"], status["rejected"]]),
        json!([0, 0, { "early": 1 }])
    );
    assert!(status["watermark"].as_str().unwrap().parse::<Timestamp>().unwrap() < now());
    assert_has(
        server.get("/v1/jobs/j/rejects")["rejects"][0]["event"].as_str().unwrap(),
        &["faster"],
    );
}

/// An event of the first hour comes when that has been given, and then the second hour ends.
fn with_late_event(on_late: &str) -> Server {
    let server = with_job(json!({ "query": HOURLY, "time": { "on_late": on_late } }));
    send_at(&server, &[("01:10", 1), ("02:10", 2)]);
    server.await_rows("j", "out", column("total", [1]));
    send_at(&server, &[("01:50", 10)]);
    server.status_when("j", |status| status["events_in"] == 3);
    send_at(&server, &[("03:10", 0)]);
    server
}

#[test]
fn a_late_event_revises_its_result() {
    let server = with_late_event("revise");
    server.await_rows("j", "out", column("total", [11, 2]));
    let changes = Changes::open(&server, "", &[]).take_some(4, "total");
    assert_eq!(changes, json!([[1, 1], [1, -1], [11, 1], [2, 1]]));
}

#[test]
fn a_late_event_is_adjusted_or_rejected_on_request() {
    let server = with_late_event("adjust");
    server.await_rows("j", "out", column("total", [1, 12]));
    assert_eq!(server.get("/v1/jobs/j")["adjusted"], 1);
    let server = with_late_event("reject");
    server.await_rows("j", "out", column("total", [1, 2]));
    let rejects = &server.get("/v1/jobs/j/rejects")["rejects"];
    assert_eq!(
        (pick(rejects, "reason"), pick(rejects, "time")),
        (json!(["out_of_order"]), json!([at("01:50")]))
    );
}

#[test]
fn a_late_reading_withdraws_an_alarm() {
    let server = with_job(json!({ "query": absence(600) }));
    let send = |id, n, time| send(&server, json!({ "id": id, "n": n, "t": at(time) }));
    send("pump", 1, "01:00");
    send("other", 0, "01:30");
    server.await_rows("j", "out", json!([{ "id": "pump", "n": 1 }]));
    send("pump", 2, "01:05");
    server.await_rows("j", "out", json!([{ "id": "pump", "n": 2 }]));
}

/// Three hours of backlog come when all of them are behind the horizon. Gives the status's `missed`.
fn with_backlog() -> (Server, Value) {
    let server = with_job(json!({ "query": HOURLY }));
    send_at(&server, &[("01:10", 1), ("02:10", 2), ("03:10", 3), ("05:10", 0)]);
    server.await_rows("j", "out", column("total", 1..=3));
    send_at(&server, &[("01:20", 10), ("02:20", 20), ("03:20", 30)]);
    let mut status = server.status_when("j", |status| status["missed"]["events"] == 3);
    assert_eq!(json!(server.rows("j", "out")), column("total", 1..=3));
    (server, status["missed"].take())
}

#[test]
fn a_backlog_is_repaired_by_a_backfill_of_the_range_that_the_status_names() {
    let (server, missed) = with_backlog();
    let range = json!({ "from": missed["from"], "to": missed["to"] });
    let done = server.ok("POST /v1/jobs/j/backfill", range);
    assert_eq!(done, json!({ "added": 3, "retracted": 3, "to": missed["to"], "notes": [] }));
    server.await_rows("j", "out", column("total", [11, 22, 33]));
    eventually(|| server.get("/v1/jobs/j")["missed"].take(), Value::is_null);
}

#[test]
fn a_backlog_is_repaired_by_the_command_that_the_status_names() {
    let (server, missed) = with_backlog();
    let repair = missed["repair"].as_str().unwrap();
    assert_has(&server.run("job status j", 0).0, &["3 events that came too late", repair]);
    server.run(repair.strip_prefix("freshet ").unwrap(), 0);
    server.await_rows("j", "out", column("total", [11, 22, 33]));
}

#[test]
fn a_job_with_no_state_takes_late_events() {
    let server = with_job(json!({ "query": "SELECT n INTO out FROM s TIMESTAMP BY t" }));
    send_at(&server, &[("12:30", 2)]);
    server.status_when("j", |status| status["watermark"].is_string());
    send_at(&server, &[("12:00", 1)]);
    server.await_rows("j", "out", column("n", [1, 2]));
}

#[test]
fn a_backfill_repairs_the_jobs_that_read_the_results() {
    let server = with_job(json!({ "query": HOURLY }));
    let copy = json!({ "query": "SELECT * INTO out FROM x", "inputs": { "x": "job://j/out" } });
    server.ok("PUT /v1/jobs/copy", copy);
    send_at(&server, &[("08:30", 1), ("12:30", 100)]);
    server.await_rows("copy", "out", column("total", [1]));
    send_at(&server, &[("08:40", 2), ("09:30", 5)]);
    let missed = &server.status_when("j", |status| status["missed"].is_object())["missed"];
    server.ok("POST /v1/jobs/j/backfill", json!({ "from": missed["from"], "to": missed["to"] }));
    assert_eq!(json!(server.rows("copy", "out")), column("total", [3, 5]));
}

#[test]
fn a_backfill_leaves_the_rows_of_an_earlier_query() {
    let server = with_job(json!({ "query": HOURLY }));
    send_at(&server, &[("08:30", 1), ("12:30", 100)]);
    server.await_rows("j", "out", column("total", [1]));
    server.ok("PUT /v1/jobs/j", json!({ "query": HOURLY.replace("SUM(n)", "SUM(n * 2)") }));
    send_at(&server, &[("14:30", 0)]);
    server.await_rows("j", "out", column("total", [1, 200]));
    let range = json!({ "from": at("00:00"), "to": at("14:00") });
    assert_has(&server.ok("POST /v1/jobs/j/backfill", range)["notes"].to_string(), &["stay"]);
    assert_eq!(json!(server.rows("j", "out")), column("total", [1, 200]));
}
