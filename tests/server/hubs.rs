//! Hubs, sends and reads, and the form of errors.

use std::io::Write;

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use serde_json::json;

use crate::support::Server;
use crate::{COPY, assert_has, column, pick, send, with_hub, with_job};

const SEND: &str = "POST /v1/hubs/s/events";

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_hub_is_made_changed_and_deleted() {
    let server = Server::new();
    let made = server.call("PUT /v1/hubs/Plant", r#"{"partitions": 2, "retention": "30d"}"#);
    assert_eq!((made.status, &made.json()["name"]), (201, &json!("plant")));
    let changed = server.call("PUT /v1/hubs/plant", r#"{"retention_bytes": 1000000}"#);
    let fields = ["partitions", "retention", "retention_bytes"].map(|it| changed.json()[it].take());
    assert_eq!((changed.status, json!(fields)), (200, json!([2, "30d", 1_000_000])));
    server.call("PUT /v1/hubs/plant", r#"{"partitions": 3}"#).refused(409, "cannot change");
    assert_eq!(server.get("/v1/hubs")["hubs"], json!([server.get("/v1/hubs/plant")]));
    assert_eq!(server.call("DELETE /v1/hubs/plant", "").status, 204);
    server.call("GET /v1/hubs/plant", "").refused(404, "no hub `plant`");
}

#[test]
fn a_hub_that_a_job_reads_is_not_deleted() {
    let server = with_job(json!({ "query": COPY }));
    server.call("DELETE /v1/hubs/S", "").refused(409, "read by `j`");
    server.ok("DELETE /v1/jobs/j", "");
    server.ok("DELETE /v1/hubs/s", "");
}

#[test]
fn every_error_is_json_and_names_its_cause() {
    let server = with_hub();
    for (request, body, status, words) in [
        ("GET /v2/hubs", "", 404, "no route"),
        ("POST /v1/hubs/s", "", 405, "PUT, GET, DELETE"),
        ("POST /healthz", "", 405, "GET"),
        ("GET /v1/hubs?verbose=1", "", 400, "no parameter `verbose`"),
        ("GET /v1/hubs/s/events?limit=1&limit=2", "", 400, "twice"),
        ("GET /v1/hubs/s/events?limit=many", "", 400, "limit=many"),
        ("GET /v1/hubs/s/events?limit=0", "", 400, "from 1 to"),
        ("GET /v1/hubs/s/events?partition=4", "", 400, "0 to 3"),
        ("GET /v1/hubs/s/events?offset=9:1", "", 400, "`offset`"),
        ("GET /v1/hubs/s/events?offset=1&group=g", "", 400, "only one"),
        ("PUT /v1/hubs/t", "{", 400, "line 1"),
        ("PUT /v1/hubs/t", r#"{"partition": 1}"#, 400, "unknown field `partition`"),
        ("PUT /v1/hubs/t", r#"{"partitions": 100000}"#, 400, "from 1 to"),
        ("PUT /v1/hubs/..%2Fout", "", 400, "not a valid name"),
        ("POST /v1/hubs/t/events", "{}", 404, "no hub `t`"),
        ("POST /v1/hubs/s/events?partition=4", "{}", 400, "0 to 3"),
        ("POST /v1/hubs/s/events?partition=1&key=a", "{}", 400, "not both"),
        (SEND, "", 400, "no events"),
        (SEND, "{\"n\": }", 400, "line 1"),
        ("GET /v1/jobs/none", "", 404, "`none`"),
        ("GET /v1/jobs/none/outputs/out/changes", "", 404, "`none`"),
    ] {
        server.call(request, body).refused(status, words);
    }
    for (header, status, words) in [
        (("content-type", "application/xml"), 415, "application/xml"),
        (("content-type", "application/avro"), 400, "not an Avro container"),
        (("content-encoding", "br"), 415, "`br`"),
        (("content-encoding", "gzip"), 400, "decompressed"),
    ] {
        server.try_call(SEND, &[header], "{}").unwrap().refused(status, words);
    }
    assert_eq!(server.get("/v1/hubs/s")["events"], 0);
}

#[test]
fn every_kind_of_body_gives_the_same_events() {
    let (server, lines) = (with_hub(), "{\"n\": 1, \"at\": \"Zoë\"}\n{\"n\": 2, \"at\": \"b\"}\n");
    let events = json!([{ "n": 1, "at": "Zoë" }, { "n": 2, "at": "b" }]);
    let mut deflated = ZlibEncoder::new(Vec::new(), Compression::fast());
    deflated.write_all(lines.as_bytes()).unwrap();
    let utf16 = format!("\u{feff}{lines}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    server.write("copy.sql", "SELECT * FROM s");
    server.write("events.jsonl", lines);
    let saved_as = |name: &str| {
        server.run(&format!("run copy.sql --input events.jsonl --output {name}"), 0);
        std::fs::read(server.path(name)).unwrap()
    };
    let bodies: [(_, Vec<u8>); _] = [
        (("content-type", "application/avro"), saved_as("events.avro")),
        (("content-type", "application/octet-stream"), saved_as("events.parquet")),
        (("content-encoding", "zstd"), saved_as("events.jsonl.zst")),
        (("accept", "*/*"), lines.into()),
        (("content-type", "application/x-www-form-urlencoded"), format!("{events:#}").into()),
        (("content-type", "application/json"), utf16),
        (("content-type", "text/plain"), lines.into()),
        (("content-type", "text/csv"), "n,at\r\n1,Zoë\r\n2,b\r\n".into()),
        (("content-type", "Text/CSV; charset=\"windows-1252\""), b"n;at\n1;Zo\xeb\n2;b".into()),
        (("content-encoding", "gzip"), gzip(lines.as_bytes())),
        (("content-encoding", "deflate"), deflated.finish().unwrap()),
    ];
    for (header, body) in bodies {
        let receipt = server.try_call(SEND, &[header], body).unwrap().json();
        assert_eq!(receipt["count"], 2, "{header:?}: {receipt}");
        let since = receipt["arrival"].as_str().unwrap();
        let stored =
            pick(&server.get(&format!("/v1/hubs/s/events?since={since}"))["events"], "event");
        let numbers = pick(&stored, "n").to_string().replace('"', "");
        assert_eq!((pick(&stored, "at"), numbers), (pick(&events, "at"), "[1,2]".into()));
    }
}

#[test]
fn events_are_read_with_their_place_and_queries_see_it_too() {
    let query = "SELECT n, PartitionId AS p, EventEnqueuedUtcTime AS arrival, \
                 GetMetadataPropertyValue(s, '[User].[Site]') AS site INTO out FROM s";
    let server = with_job(json!({ "query": query }));
    let (request, body) = (format!("{SEND}?key=pump%207"), "{\"n\":1}\n{oops}\n");
    let receipt = server.try_call(&request, &[("X-Property-Site", "north")], body).unwrap().json();
    let (partition, arrival) = (&receipt["partition"], &receipt["arrival"]);
    assert_eq!(receipt["malformed"], 1);
    let events = &server.get("/v1/hubs/s/events")["events"];
    let good = json!({
        "partition": partition, "offset": 0, "arrival": arrival, "key": "pump 7",
        "properties": { "site": "north" }, "event": { "n": 1 },
    });
    assert_eq!(events[0], good);
    assert_eq!(json!([events[1]["event"], events[1]["text"]]), json!([null, "{oops}"]));
    let row = json!({ "n": 1, "p": partition, "arrival": arrival, "site": "north" });
    server.await_rows("j", "out", json!([row]));
    let reject = &server.get("/v1/jobs/j/rejects")["rejects"][0];
    assert_eq!(json!([reject["reason"], reject["event"]]), json!(["malformed", "{oops}"]));
    assert_eq!(reject["position"], json!({ "input": "s", "partition": partition, "offset": 1 }));
}

#[test]
fn a_repeated_send_is_stored_once_across_a_crash() {
    let mut server = with_hub();
    let send = |server: &Server| server.try_call(SEND, &[("idempotency-key", "k")], "{}").unwrap();
    let first = send(&server);
    server.kill();
    server.start();
    let again = send(&server);
    assert_eq!((first.status, again.status, &again.json()["duplicate"]), (201, 200, &json!(true)));
    assert_eq!(first.json()["arrival"], again.json()["arrival"]);
    assert_eq!(server.get("/v1/hubs/s")["events"], 1);
}

#[test]
fn a_group_reads_every_event_once_and_in_order() {
    let mut server = with_hub();
    (0..6).for_each(|batch| send(&server, column("n", batch * 300..(batch + 1) * 300)));
    let mut seen = Vec::new();
    for _ in 0..4 {
        let page = server.get("/v1/hubs/s/events?group=audit&limit=470");
        assert_eq!(server.get("/v1/hubs/s/events?group=audit&limit=470"), page);
        seen.append(pick(&page["events"], "event").as_array_mut().unwrap());
        server.ok("PUT /v1/hubs/s/groups/audit", json!({ "offsets": page["next"] }));
    }
    assert_eq!(json!(seen), column("n", 0..1800));
    let half_wrong = r#"{"offsets": {"0": 0, "1": 5000}}"#;
    server.call("PUT /v1/hubs/s/groups/audit", half_wrong).refused(400, "beyond the end");
    server.stop();
    server.start();
    assert_eq!(server.get("/v1/hubs/s/events?group=audit")["events"], json!([]));
    server.ok("DELETE /v1/hubs/s/groups/audit", "");
    assert_eq!(server.get("/v1/hubs/s")["groups"], json!({}));
    let page = server.get("/v1/hubs/s/events?partition=2&offset=299&limit=1");
    assert_eq!((&page["events"][0]["offset"], &page["next"]), (&json!(299), &json!({ "2": 300 })));
}

#[test]
fn the_server_describes_itself() {
    let server = with_job(json!({ "query": r#"SELECT n INTO [o"ut] FROM s"# }));
    server.ok(&format!("{SEND}?partition=1"), column("n", 0..3));
    server.status_when("j", |status| status["outputs"][0]["added"] == 3);
    let metrics = server.call("GET /metrics", "").text;
    let lines = [
        "# TYPE freshet_hub_events_total counter\n",
        "freshet_hub_events_total{hub=\"s\",partition=\"1\"} 3\n",
        "freshet_job_state{job_name=\"j\",state=\"running\"} 1\n",
        "freshet_output_added_total{job_name=\"j\",output=\"o\\\"ut\"} 3\n",
        "freshet_http_responses_total{status=\"201\"} 3\n",
    ];
    assert_has(&metrics, &lines);
    assert_eq!(server.get("/v1/cluster")["members"][0]["jobs"][0]["job"], "j");
    let schemas = &server.get("/openapi.json")["components"]["schemas"];
    let fields =
        |of: &serde_json::Value| of.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    assert_eq!(fields(&schemas["Hub"]["properties"]), fields(&server.get("/v1/hubs/s")));
    assert_eq!(fields(&schemas["JobStatus"]["properties"]), fields(&server.get("/v1/jobs/j")));
}
