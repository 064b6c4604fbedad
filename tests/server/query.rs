//! `POST /v1/query`

use serde_json::json;

use crate::support::{Server, eventually};
use crate::{COPY, HOURLY, at, column, json_lines};

const QUERY: &str = "POST /v1/query";

#[test]
fn a_query_gives_what_a_file_run_gives() {
    let server = Server::new();
    let times = ["09:10", "01:10", "09:20", "01:20"];
    let events: Vec<_> =
        times.iter().zip(1..).map(|(t, n)| json!({ "t": at(t), "n": n })).collect();
    server.write("q.sql", HOURLY);
    server.write("s.json", json!(events).to_string());
    let rows = json_lines(&server.run("run q.sql --input s.json", 0).0);
    assert_eq!(rows, column("total", [6, 4]));
    let answer = server.ok(QUERY, json!({ "query": HOURLY, "inputs": { "S": events } }));
    assert_eq!(answer, json!({ "outputs": { "out": rows }, "rejects": [], "warnings": [] }));
}

#[test]
fn a_query_has_references_functions_and_rejects() {
    let trial = json!({
        "query": "SELECT udf.twice(CAST(s.n AS bigint)) AS n, r.name INTO out FROM s JOIN r ON r.id = s.id",
        "inputs": { "s": [7, { "id": 1, "n": 4 }, { "id": 1, "n": "four" }] },
        "references": { "r": [{ "id": 1, "name": "pump" }] },
        "functions": { "twice": "function main(x) { return 'twice ' + x }" },
    });
    let answer = Server::new().ok(QUERY, trial);
    assert_eq!(answer["outputs"]["out"], json!([{ "n": "twice 4", "name": "pump" }]));
    let outline = |at: usize| ["reason", "position", "event"].map(|it| &answer["rejects"][at][it]);
    assert_eq!(json!(outline(0)), json!(["malformed", { "input": "s", "offset": 0 }, "7"]));
    let event = r#"{"id":1,"n":"four"}"#;
    assert_eq!(json!(outline(1)), json!(["expression", { "input": "s", "offset": 2 }, event]));
}

#[test]
fn a_faulty_query_is_refused_with_its_place() {
    let server = Server::new();
    let error = server.call(QUERY, json!({ "query": COPY }).to_string()).refused(400, "input `s`");
    assert_eq!(json!([error["line"], error["column"]]), json!([1, 24]));
    let deep = format!("SELECT {}1{} FROM s", "(".repeat(100_000), ")".repeat(100_000));
    server.call(QUERY, json!({ "query": deep }).to_string()).refused(400, "more than");
    let nested = format!(r#"{{"query": "{COPY}", "inputs": {{"s": [{}]}}}}"#, "[".repeat(100_000));
    server.call(QUERY, nested).refused(400, "JSON");
}

#[test]
fn a_query_is_stopped_at_its_limit_of_rows() {
    let query = "SELECT n, COUNT(*) AS c FROM s TIMESTAMP BY t GROUP BY n, HoppingWindow(second, 600000, 1)";
    let events: Vec<_> = (0..1000).map(|n| json!({ "t": at("01:00"), "n": n })).collect();
    let trial = json!({ "query": query, "inputs": { "s": events } });
    Server::new().call(QUERY, trial.to_string()).refused(422, "100000 rows");
}

#[test]
fn queries_are_limited_in_time_and_number() {
    let server = Server::new();
    let query = "SELECT n FROM s TIMESTAMP BY t GROUP BY n, HoppingWindow(second, 600000, 1) HAVING COUNT(*) > 1";
    let events: Vec<_> = (0..10_000).map(|n| json!({ "t": at("01:00"), "n": n })).collect();
    let endless = json!({ "query": query, "inputs": { "s": events } }).to_string();
    let mut answers: Vec<_> = std::thread::scope(|scope| {
        let calls = [(); 5].map(|()| scope.spawn(|| server.call(QUERY, &endless)));
        calls.map(|call| call.join().unwrap()).into()
    });
    answers.sort_by_key(|answer| answer.status);
    answers[..4].iter().for_each(|answer| drop(answer.refused(422, "10 seconds")));
    answers[4].refused(503, "4 queries");
    let quick = json!({ "query": COPY, "inputs": { "s": [] } }).to_string();
    eventually(|| server.call(QUERY, &quick), |answer| answer.status == 200);
}
