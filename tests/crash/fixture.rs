//! A data folder of format 1, which every later version must open whole.
//!
//! Its events are dated 2020 and all is kept for millennia, so the date of a run does not matter.

use std::fs::File;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::ledger::Ledger;
use crate::load::{lines, stored};
use crate::support::{Server, eventually, until};

const ARCHIVE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/crash/format-1.tar.gz");
const FOR_EVER: &str = "1000000d";
const LIMITED: &str = "files/reader-token";
/// Enough notes for their rows to be compacted, and for the first to be dropped from their hub.
const NOTES: u64 = 40;

fn reading(device: u32, value: u32, time: &str) -> Value {
    json!({"device": device, "value": value, "t": format!("2020-05-01T{time}Z")})
}

fn total(site: &str, total: u32, end: &str) -> Value {
    json!({"site": site, "total": total, "at": format!("2020-05-01T{end}:00.0000000Z")})
}

fn note(number: u64) -> Value {
    json!({"number": number, "text": "note ".repeat(4000)})
}

fn post(server: &Server, hub: &str, key: &str, headers: &[(&str, &str)], body: String) -> Value {
    let headers = [headers, &[("idempotency-key", key)]].concat();
    let answer = server.try_call(&format!("POST /v1/hubs/{hub}"), &headers, body).unwrap();
    assert!(answer.status < 300, "{answer:?}");
    answer.json()
}

/// How the archive was made. A new format gets an archive of its own, and this one stays.
#[test]
#[ignore = "writes the archive, if there is none"]
fn make() {
    let mut server = Server::new();
    server.write("files/sites.csv", "device,site\n1,north\n2,south\n");
    for (hub, partitions) in [("readings", 2), ("alerts", 1), ("notes", 1)] {
        let settings = json!({"partitions": partitions, "retention": FOR_EVER});
        server.ok(&format!("PUT /v1/hubs/{hub}"), settings);
    }
    make_totals(&server);
    make_notes(&server);
    server.ok("PUT /v1/hubs/readings/groups/billing", json!({"offsets": {"0": 2}}));
    let token = server.ok("POST /v1/tokens", json!({"name": "reader", "right": "read"}));
    server.write(LIMITED, token["token"].as_str().unwrap());
    server.stop();

    let file = GzEncoder::new(File::create_new(ARCHIVE).unwrap(), Compression::best());
    let mut archive = tar::Builder::new(file);
    archive.mode(tar::HeaderMode::Deterministic);
    for folder in ["data", "files"] {
        archive.append_dir_all(folder, server.path(folder)).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap();
}

fn put_job(server: &Server, name: &str, mut definition: Value) {
    definition["keep_results"] = FOR_EVER.into();
    server.ok(&format!("PUT /v1/jobs/{name}"), definition);
}

fn make_totals(server: &Server) {
    let totals = json!({
        "query": "SELECT s.site, SUM(r.value) AS total, System.Timestamp() AS at INTO out
                  FROM readings r TIMESTAMP BY t JOIN sites s ON r.device = s.device
                  GROUP BY s.site, TumblingWindow(minute, 10)",
        "references": {"sites": "sites.csv"},
        "outputs": {"out": "totals.jsonl?emit=changes"},
    });
    let alerts = json!({
        "query": "SELECT site, total, at INTO out FROM totals WHERE total > 10",
        "inputs": {"totals": "job://totals/out"},
        "outputs": {"out": "hub://alerts?emit=changes"},
    });
    put_job(server, "totals", totals);
    put_job(server, "alerts", alerts);
    let first = lines(&[reading(1, 5, "00:01:00"), reading(1, 7, "00:02:00")]) + "{broken\n";
    post(server, "readings/events?partition=0", "json", &[("x-property-zone", "b")], first);
    let csv = "device;value;t\n2;20;2020-05-01T00:13:00Z\n2;1;2020-05-01T00:21:00Z\n";
    post(server, "readings/events?key=truck-1", "csv", &[("content-type", "text/csv")], csv.into());
    let rows = json!([total("north", 12, "00:10"), total("south", 20, "00:20")]);
    server.await_rows("alerts", "out", rows);
}

fn make_notes(server: &Server) {
    server.ok("PUT /v1/hubs/notes", json!({"retention_bytes": 100_000_000}));
    put_job(server, "notes", json!({"query": "SELECT number, text INTO out FROM notes"}));
    for number in 0..NOTES {
        if number == NOTES / 2 {
            server.status_when("notes", |status| status["events_in"] == number);
            server.ok("PUT /v1/hubs/notes", json!({"retention_bytes": 700_000}));
        }
        post(server, "notes/events", &number.to_string(), &[], note(number).to_string());
        server.status_when("notes", |status| status["events_in"] == number + 1);
    }
    for file in ["hubs/notes/checkpoint.json", "jobs/notes/journal/rows/manifest"] {
        until(file, || server.path("data").join(file).exists().then_some(()));
    }
    server.ok("POST /v1/jobs/notes/stop", "");
}

#[test]
fn a_folder_of_format_1_opens_whole() {
    let mut server = Server::prepare();
    let archive = GzDecoder::new(File::open(ARCHIVE).unwrap());
    tar::Archive::new(archive).unpack(server.path("")).unwrap();
    server.start();
    check_hubs(&server);

    assert_eq!(server.get("/v1/jobs/notes")["state"], "stopped");
    let reader = server.with_token(&server.read(LIMITED));
    assert_eq!(reader.rows("notes", "out"), Vec::from_iter((0..NOTES).map(note)));
    assert_eq!(server.get("/v1/jobs/totals/rejects")["rejects"][0]["event"], "{broken");
    let before = [total("north", 12, "00:10"), total("south", 20, "00:20")];
    assert_eq!(server.rows("totals", "out"), before);

    // One is late, and one closes the window that was open.
    let more = lines(&[reading(1, 30, "00:03:00"), reading(2, 0, "00:31:00")]);
    post(&server, "readings/events", "more", &[], more);
    let after = [total("north", 42, "00:10"), before[1].clone(), total("south", 1, "00:30")];
    server.await_rows("totals", "out", json!(after));
    server.await_rows("alerts", "out", json!(after[..2]));
    eventually(|| stored(&server, "alerts").len(), |changes| *changes >= 4);
    let alerts = Ledger::of("the hub", stored(&server, "alerts").into_values());
    server.stop();
    let text = server.read("files/totals.jsonl");
    let file = Ledger::of("the file", text.lines().map(|line| line.parse().unwrap()));
    assert_eq!((file.rows, file.changes), (Ledger::of("all", after.clone()).rows, 5));
    assert_eq!((alerts.rows, alerts.changes), (Ledger::of("two", after[..2].to_vec()).rows, 4));
}

fn check_hubs(server: &Server) {
    let events = &server.get("/v1/hubs/readings/events")["events"];
    assert_eq!(events[0]["event"], reading(1, 5, "00:01:00"));
    assert_eq!(events[1]["properties"], json!({"zone": "b"}));
    assert_eq!(events[2]["text"], "{broken");
    assert_eq!(
        events[4]["event"],
        json!({"device": "2", "value": "1", "t": "2020-05-01T00:21:00Z"})
    );
    assert_eq!((&events[4]["key"], &events[5]), (&json!("truck-1"), &Value::Null));
    assert_eq!(server.get("/v1/hubs/readings")["groups"], json!({"billing": {"0": 2, "1": 0}}));

    let kept = &server.get("/v1/hubs/notes")["offsets"][0];
    assert!(kept["start"] != 0 && kept["end"] == NOTES, "{kept}");
    for (hub, key) in [("readings/events", "csv"), ("notes/events", "0")] {
        assert_eq!(post(server, hub, key, &[], "{}".into())["duplicate"], true);
    }
}
