//! The console's files, and the routes that it is the first to need. `console/tests` has the rest.

use serde_json::{Value, json};

use crate::support::{Server, eventually};
use crate::{COPY, Changes, HOURLY, assert_has, at, column, pick, send, send_at, with_job};

#[test]
fn the_page_needs_no_token_and_may_load_only_its_own_files() {
    let server = Server::new();
    let page = server.with_token("").call("GET /", "");
    assert_has(&page.text, &["<title>Freshet</title>"]);
    let policy = page.headers["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"));
    let version = [("if-none-match", page.headers["etag"].to_str().unwrap())];
    assert_eq!(server.with_token("").try_call("GET /", &version, "").unwrap().status, 304);
}

#[test]
fn a_check_gives_the_plan_that_the_job_has() {
    let server = with_job(json!({ "query": HOURLY }));
    let plan = server.get("/v1/jobs/j/plan");
    let checked = server.ok("POST /v1/check", json!({ "query": HOURLY }));
    assert_eq!(checked, json!({ "plan": plan, "warnings": [] }));
    let operators = server.get("/v1/jobs/j")["operators"].take();
    assert_eq!(pick(&plan["nodes"], "title"), pick(&operators, "operator"));

    let check = |job: Value| server.call("POST /v1/check", job.to_string());
    let error = check(json!({ "query": "SELECT SQRTT(n) FROM s" })).refused(400, "SQRTT");
    assert_eq!(error["span"], json!([7, 15]));
    check(json!({ "query_file": "files/q.sql" })).refused(400, "`query`");
}

#[test]
fn a_sample_is_decoded_up_to_its_limit_with_the_lines_of_bad_events() {
    let server = Server::new();
    let decode = |query: &str, text: &str| {
        let request = format!("POST /v1/decode{query}");
        server.try_call(&request, &[("content-type", "text/plain")], text).unwrap().text
    };
    let exact = r#"{"n":9007199254740993,"x":1.0}"#;
    let sample = decode("", &format!("{exact}\r\n{{oops\r\n{exact}\r\n"));
    assert_has(&sample, &[&format!("[{exact},{exact}]"), r#"[{"line":2,"#, r#""more":false"#]);
    let rows = format!("a;b\n{}", "1;x\n".repeat(100_000));
    let first = r#"{"events":[{"a":"1","b":"x"}],"malformed":[],"more":true}"#;
    assert_eq!(decode("?limit=1", &rows), first);
    assert_has(&decode("?limit=100000", &rows), &[r#""more":false"#]);
}

#[test]
fn every_example_gives_rows_from_its_samples() {
    let server = Server::new();
    let offered = server.get("/v1/examples");
    for example in offered["examples"].as_array().unwrap() {
        let mut trial = json!({ "query": example["query"] });
        for (given, field) in [("input", "inputs"), ("reference", "references")] {
            let Some(alias) = example[given]["alias"].as_str() else { continue };
            let text = &offered["files"][example[given]["file"].as_str().unwrap()];
            let plain = [("content-type", "text/plain")];
            let sample = server.try_call("POST /v1/decode", &plain, text.as_str().unwrap());
            let sample: Value = serde_json::from_str(&sample.unwrap().text).unwrap();
            trial[field][alias] = sample["events"].clone();
        }
        let outcome = server.ok("POST /v1/query", trial);
        let has_rows = |rows: &Value| rows[0].is_object();
        assert!(outcome["outputs"].as_object().unwrap().values().all(has_rows), "{example}");
        assert_eq!(outcome["warnings"], json!([]));
    }
}

#[test]
fn the_compiler_knows_every_function_that_is_offered() {
    let server = Server::new();
    let names = pick(&server.get("/v1/functions")["functions"], "name");
    assert_has(&names.to_string(), &["\"TumblingWindow\"", "\"LAG\"", "\"AVG\"", "\"SQRT\""]);
    let is_unknown = |name: &str| {
        let job = json!({ "query": format!("SELECT {name}() FROM s") });
        server.call("POST /v1/check", job.to_string()).text.contains(r#""code":"name""#)
    };
    assert!(is_unknown("SQRTT"));
    for name in names.as_array().unwrap() {
        assert!(!is_unknown(name.as_str().unwrap()), "{name}");
    }
}

#[test]
fn a_trial_warns_of_a_field_that_no_event_has() {
    let inputs = json!({ "s": [{ "body": { "temp": 1 } }] });
    let trial = json!({ "query": "SELECT body.temp, body.tmep FROM s", "inputs": inputs });
    let warning = "no event of `s` had the field `body.tmep`; did you mean `temp`?";
    assert_eq!(Server::new().ok("POST /v1/query", trial)["warnings"], json!([warning]));
}

#[test]
fn a_stream_can_begin_with_the_latest_rows() {
    let server = with_job(json!({ "query": HOURLY }));
    send_at(&server, &[("01:10", 1), ("02:10", 2), ("03:10", 3), ("04:10", 4)]);
    let latest = json!({ "rows": column("total", [2, 3]), "times": [at("03:00"), at("04:00")] });
    eventually(|| server.get("/v1/jobs/j/outputs/out?last=2"), |given| *given == latest);
    let mut changes = Changes::open(&server, "?last=2", &[]);
    send_at(&server, &[("03:50", 10)]);
    assert_eq!(changes.take_some(4, "total"), json!([[2, 1], [3, 1], [3, -1], [13, 1]]));
    server.call("GET /v1/jobs/j/outputs/out?last=2&limit=1", "").refused(400, "no other");
    server.call("GET /v1/jobs/j/outputs/out?last=0", "").refused(400, "from 1 to");
}

#[test]
fn the_latest_rejects_can_be_read() {
    let server = with_job(json!({ "query": COPY.replace(" n ", " CAST(n AS bigint) AS n ") }));
    for n in ["a", "b", "c"] {
        send(&server, json!({ "n": n }));
        let last = || pick(&server.get("/v1/jobs/j/rejects?last=1")["rejects"], "event");
        eventually(last, |events| *events == json!([json!({ "n": n }).to_string()]));
    }
}
