//! The life of a job, and the ways to its results.

use serde_json::json;

use crate::support::eventually;
use crate::{
    COPY, Changes, HOURLY, at, column, json_lines, pick, send, send_at, with_hub, with_job,
};

#[test]
fn a_job_is_stopped_started_and_deleted_and_outlives_its_server() {
    let mut server = with_hub();
    let toml = format!("query = '{COPY}'\n[outputs]\nout = 'out.jsonl'");
    assert_eq!(server.call("PUT /v1/jobs/j", &toml).status, 201);
    assert_eq!(server.call("PUT /v1/jobs/j", &toml).status, 200);
    assert_eq!(server.get("/v1/jobs/j/definition")["query"], COPY);
    send(&server, column("n", [1]));
    server.await_rows("j", "out", column("n", [1]));
    assert_eq!(server.ok("POST /v1/jobs/j/stop", "")["state"], "stopped");
    send(&server, column("n", [2]));
    server.stop();
    server.start();
    let listed = &server.get("/v1/jobs")["jobs"][0];
    assert_eq!(json!([listed["state"], listed["lag"]["events"]]), json!(["stopped", 1]));
    server.ok("POST /v1/jobs/j/start", "");
    send(&server, column("n", [3]));
    server.kill();
    server.start();
    send(&server, column("n", [4]));
    server.await_rows("j", "out", column("n", 1..=4));
    let file = eventually(|| server.read("files/out.jsonl"), |text| text.ends_with("4}\n"));
    assert_eq!(json_lines(&file), column("n", 1..=4));
    assert_eq!(server.call("DELETE /v1/jobs/j", "").status, 204);
    server.call("GET /v1/jobs/j", "").refused(404, "`j`");
}

#[test]
fn a_faulty_job_is_refused_with_its_place() {
    let server = with_hub();
    let put = |job: serde_json::Value| server.call("PUT /v1/jobs/j", job.to_string());
    let error =
        put(json!({ "query": "SELECT n\nFROM s WHERE SQRTT(n) > 1" })).refused(400, "SQRTT");
    assert_eq!(json!([error["line"], error["column"]]), json!([2, 14]));
    put(json!({ "query": "SELECT n FROM nowhere" })).refused(400, "`nowhere`");
    put(json!({ "query": COPY, "wrokers": 1 })).refused(400, "`wrokers`");
    put(json!({ "query_file": "log" })).refused(400, "`query`");
    put(json!({ "query": HOURLY, "outputs": { "out": "out.csv" } })).refused(400, "emit=");
    server.call("PUT /v1/jobs/j", "\nquery = SELECT").refused(400, "line 2");
    assert_eq!(server.get("/v1/jobs")["jobs"], json!([]));
}

#[test]
fn rows_are_paged_ranged_and_seen_while_their_window_is_open() {
    let server = with_job(json!({ "query": HOURLY }));
    server.call("GET /v1/jobs/j/outputs/other", "").refused(404, "`other`");
    assert_eq!(server.get("/v1/jobs/j/outputs/out")["rows"], json!([]));
    send_at(&server, &[("01:10", 1), ("02:10", 2), ("03:10", 3), ("04:10", 4), ("04:11", 5)]);
    server.await_rows("j", "out", column("total", 1..=3));
    let page = |query: &str| server.get(&format!("/v1/jobs/j/outputs/OUT?{query}"));
    let first = page("limit=2");
    let second = page(&format!("after={}", first["next"].as_str().unwrap()));
    assert_eq!((&first["rows"], &second["rows"]), (&column("total", 1..=2), &column("total", [3])));
    assert!(
        second["next"].is_null() && second["watermark"].as_str().unwrap() > at("04:10").as_str()
    );
    let range = format!("from={}&to={}", at("03:00"), at("04:00"));
    assert_eq!(page(&range)["rows"], column("total", [2]));
    assert_eq!(page("open=true")["rows"], column("total", [9]));
    server.call("GET /v1/jobs/j/outputs/out?after=x", "").refused(400, "cursor");
}

#[test]
fn changes_begin_where_they_are_asked_to_and_resume_across_a_restart() {
    let mut server = with_job(json!({ "query": COPY }));
    send(&server, column("n", 1..=3));
    server.await_rows("j", "out", column("n", 1..=3));
    let (mut all, mut fresh) =
        (Changes::open(&server, "", &[]), Changes::open(&server, "?from=now", &[]));
    send(&server, column("n", [4]));
    assert_eq!(all.take_some(2, "n"), json!([[1, 1], [2, 1]]));
    let change = fresh.next().unwrap();
    assert!(change["row"]["n"] == 4 && change["time"].as_str().unwrap().ends_with('Z'));
    server.stop();
    assert_eq!(fresh.next(), None);

    server.start();
    let mut resumed = Changes::open(&server, "?from=now", &[("last-event-id", &all.last_id)]);
    send(&server, column("n", [5]));
    assert_eq!(resumed.take_some(3, "n"), json!([[3, 1], [4, 1], [5, 1]]));
    for id in ["first", "999999-0"] {
        let request = "GET /v1/jobs/j/outputs/out/changes";
        server.try_call(request, &[("last-event-id", id)], "").unwrap().refused(400, "cursor");
    }
    server.ok("DELETE /v1/jobs/j", "");
    assert_eq!(resumed.next().unwrap()["error"]["code"], "not_found");
    assert_eq!(resumed.next(), None);
}

#[test]
fn a_reader_that_stalls_holds_up_nothing_and_misses_nothing() {
    let server =
        with_job(json!({ "query": "SELECT n, REPLICATE('x', 4000) AS pad INTO out FROM s" }));
    let stalled = Changes::open(&server, "", &[]);
    (0..8).for_each(|batch| send(&server, column("n", batch * 500..(batch + 1) * 500)));
    server.status_when("j", |status| status["outputs"][0]["added"] == 4000);
    let mut seen: Vec<_> = stalled.take(4000).map(|it| it["row"]["n"].as_i64().unwrap()).collect();
    seen.sort();
    assert!(seen.into_iter().eq(0..4000));
}

#[test]
fn a_change_of_query_or_of_workers_misses_and_repeats_no_row() {
    let server = with_job(json!({ "query": HOURLY, "workers": 1 }));
    send_at(&server, &[("01:10", 1), ("02:10", 2)]);
    server.await_rows("j", "out", column("total", [1]));
    server.ok("PUT /v1/jobs/j", json!({ "query": HOURLY, "workers": 3 }));
    send_at(&server, &[("02:20", 3), ("03:10", 4)]);
    server.await_rows("j", "out", column("total", [1, 5]));
    server.ok("PUT /v1/jobs/j", json!({ "query": HOURLY.replace("SUM(n)", "SUM(10 * n)") }));
    send_at(&server, &[("02:50", 100), ("03:20", 5), ("04:10", 6)]);
    server.await_rows("j", "out", column("total", [1, 5, 90]));
    assert_eq!(
        Changes::open(&server, "", &[]).take_some(3, "total"),
        json!([[1, 1], [5, 1], [90, 1]])
    );
}

#[test]
fn corrections_pass_to_a_job_and_a_hub_downstream() {
    let server = with_hub();
    server.ok("PUT /v1/hubs/copies", "");
    let outputs = json!({ "out": "hub://copies?emit=changes" });
    server.ok("PUT /v1/jobs/j", json!({ "query": HOURLY, "outputs": outputs }));
    let query = "SELECT total INTO out FROM totals WHERE total < 10";
    server
        .ok("PUT /v1/jobs/small", json!({ "query": query, "inputs": { "totals": "job://j/out" } }));
    send_at(&server, &[("01:10", 1), ("02:10", 2)]);
    server.await_rows("small", "out", column("total", [1]));
    send_at(&server, &[("01:50", 20)]);
    server.await_rows("small", "out", json!([]));
    let copies = || pick(&server.get("/v1/hubs/copies/events")["events"], "event");
    let changes =
        [(1, 1), (1, -1), (21, 1)].map(|(total, diff)| json!({ "total": total, "_diff": diff }));
    eventually(copies, |copies| *copies == json!(changes));
    server.call("DELETE /v1/jobs/j", "").refused(409, "`small`");
}

#[test]
fn a_replay_joins_the_reference_data_that_applied_the_first_time() {
    let mut server = with_hub();
    server.write("files/rates.json", r#"{"id": 1, "rate": 10}"#);
    let query = "SELECT SUM(r.rate * s.n) AS total INTO out FROM s TIMESTAMP BY t \
                 JOIN rates r ON r.id = 1 GROUP BY TumblingWindow(hour, 1)";
    server.ok("PUT /v1/jobs/j", json!({ "query": query, "references": { "rates": "rates.json" } }));
    send_at(&server, &[("01:10", 1)]);
    server.status_when("j", |status| status["events_in"] == 1);
    server.write("files/rates.json", r#"{"id": 1, "rate": 500}"#);
    server.ok("POST /v1/jobs/j/refresh", "");
    send_at(&server, &[("01:40", 2)]);
    server.kill();
    server.start();
    send_at(&server, &[("02:10", 0)]);
    server.await_rows("j", "out", column("total", [1010]));
}

#[test]
fn a_job_that_passes_its_memory_limit_stops_alone() {
    let server = with_job(json!({ "query": COPY }));
    let query = "SELECT n, COUNT(*) AS c INTO out FROM s GROUP BY n, TumblingWindow(day, 7)";
    server.ok("PUT /v1/jobs/greedy", json!({ "query": query, "memory_limit": "100KB" }));
    send(&server, column("n", 0..20_000));
    let failed = server.status_when("greedy", |status| status["state"] == "failed");
    assert!(failed["error"].as_str().unwrap().contains("memory_limit"), "{failed}");
    send(&server, column("n", [0]));
    let status = server.status_when("j", |status| status["outputs"][0]["added"] == 20_001);
    assert_eq!(status["state"], "running");
}
