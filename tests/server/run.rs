//! `freshet run` over a server's hub.

use serde_json::{Value, json};

use crate::support::eventually;
use crate::{COPY, HOURLY, assert_has, at, column, json_lines, send, send_at, with_hub, with_job};

#[test]
fn a_run_sees_a_hubs_events_as_a_live_job_does() {
    let query = "SELECT *, System.Timestamp() AS at, GetType(EventEnqueuedUtcTime) AS kind,
        GetMetadataPropertyValue(s, 'EventId') AS id,
        GetMetadataPropertyValue(s, '[EventHub].[PartitionKey]') AS sender INTO out FROM s";
    let server = with_job(json!({ "query": query }));
    server.ok("POST /v1/hubs/s/events?partition=3", "{\"n\": 1}\n{broken\n{\"n\": 2.0}");
    server.ok("POST /v1/hubs/s/events?key=pump", json!({ "n": 3 }));
    server.ok("POST /v1/hubs/s/events?partition=0", json!({ "n": 4 }));
    let live = eventually(|| server.rows("j", "out"), |rows| rows.len() == 4);

    server.write("q.sql", query);
    let (rows, told) = server.run("run q.sql --input hub://s --rejects bad.jsonl", 3);
    assert_eq!(json_lines(&rows), json!(live));
    assert_has(&told, &["hub://s/3:1: "]);
    assert_has(&server.read("bad.jsonl"), &[r#""event":"{broken""#]);
    let time = |row: &Value| row["at"].as_str().unwrap().to_owned();
    let range = format!("--from {} --to {}", time(&live[2]), time(&live[3]));
    let (rows, _) = server.run(&format!("run q.sql --input hub://s {range}"), 0);
    assert_eq!(json_lines(&rows), json!([live[2]]));
}

#[test]
fn a_range_of_a_hub_has_whole_windows_however_late_their_events_came() {
    let server = with_hub();
    send_at(&server, &[("01:10", 1), ("02:10", 2), ("03:10", 3), ("23:10", 0)]);
    send_at(&server, &[("01:20", 10), ("02:20", 20)]);
    server.write("q.sql", HOURLY);
    let run = format!("run q.sql -i hub://s --from {} --to {}", at("02:00"), at("04:00"));
    assert_eq!(json_lines(&server.run(&run, 0).0), column("total", [11, 22]));

    send(&server, json!({ "t": "2999-01-01T00:00:00Z", "n": 7 }));
    let (rows, told) = server.run("run q.sql -i hub://s", 3);
    assert_eq!(json_lines(&rows), column("total", [11, 22, 3, 0]));
    assert_has(&told, &["more than 5m before its time"]);
    assert_has(&server.run("run q.sql -i hub://other", 1).1, &["no hub `other`"]);
}

#[test]
fn a_hub_of_several_pages_is_read_whole() {
    let server = with_hub();
    server.ok("POST /v1/hubs/s/events?partition=1", column("n", 0..60_000));
    server.write("q.sql", COPY);
    assert_eq!(json_lines(&server.run("run q.sql -i hub://s", 0).0), column("n", 0..60_000));
}
