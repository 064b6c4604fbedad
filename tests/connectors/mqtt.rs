//! MQTT as a source, against Mosquitto.

use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::{fs, thread};

use serde_json::{Value, json};

use crate::server;
use crate::service::{Service, free_port};
use crate::sources::{numbered, numbers, pipe, stands_still};
use crate::support::{Server, eventually};

/// Publishes each line as a message, at QoS 1.
pub fn publish(broker: &Service, topic: &str, lines: &str) {
    pipe(&format!("mosquitto_pub -h 127.0.0.1 -p {} -q 1 -t {topic} -l", broker.port), lines);
}

fn url(broker: &Service, rest: &str) -> String {
    format!("mqtt://127.0.0.1:{}/{rest}", broker.port)
}

fn put(server: &Server, query: &str, url: &str) -> Value {
    server.ok("PUT /v1/jobs/j", json!({ "query": query, "inputs": { "s": url } }))
}

fn await_numbers(server: &Server, range: Range<i64>) {
    eventually(|| numbers(server).len(), |count| *count >= range.clone().count());
    assert_eq!(numbers(server), Vec::from_iter(range));
}

#[test]
#[ignore = "needs .ci/services"]
fn filters_choose_the_messages_and_a_bad_one_costs_only_itself() {
    let (broker, server) = (Service::start("mosquitto"), server());
    let query = "SELECT n, GetMetadataPropertyValue(s, '[User].[topic]') AS topic INTO out FROM s";
    put(&server, query, &url(&broker, "fleet/+/data?also=depot/#"));
    publish(&broker, "fleet/a/other", r#"{"n": 0}"#);
    publish(&broker, "fleet/a/data", "{\"n\": \n[{\"n\": 1}, {\"n\": 2}]\n21.5");
    publish(&broker, "depot/b/c", r#"{"n": 3}"#);
    let row = |n, topic| json!({ "n": n, "topic": topic });
    let rows = [row(1, "fleet/a/data"), row(2, "fleet/a/data"), row(3, "depot/b/c")];
    server.await_rows("j", "out", json!(rows));
    let rejects = server.get("/v1/jobs/j/rejects")["rejects"].take();
    assert_eq!([&rejects[0]["event"], &rejects[1]["event"]], ["{\"n\":", "21.5"]);

    let entries = || fs::read_dir(server.path("data/jobs/.inboxes")).unwrap().count();
    let with_inbox = entries();
    server.ok("DELETE /v1/jobs/j", "");
    assert_eq!(entries(), with_inbox - 1);
}

#[test]
#[ignore = "needs .ci/services"]
fn each_message_counts_once_however_often_the_server_is_killed() {
    for (version, count) in [("5", 20_000), ("3.1.1", 4_000)] {
        let (broker, mut server) = (Service::start("mosquitto"), server());
        put(&server, "SELECT n INTO out FROM s", &url(&broker, &format!("t?version={version}")));
        thread::scope(|scope| {
            scope.spawn(|| publish(&broker, "t", &numbered(0..count)));
            for fifth in 1..5 {
                server.status_when("j", |it| it["events_in"].as_i64() >= Some(count * fifth / 5));
                server.kill();
                server.start();
            }
        });
        server.kill();
        publish(&broker, "t", &numbered(count..count + 10));
        server.start();
        await_numbers(&server, 0..count + 10);
    }
}

#[test]
#[ignore = "needs .ci/services"]
fn a_changed_job_and_a_backup_go_on_where_they_were() {
    let (broker, mut server) = (Service::start("mosquitto"), server());
    pipe(&format!("mosquitto_pub -h 127.0.0.1 -p {} -q 1 -t t -r -s", broker.port), "{\"n\": 0}");
    put(&server, "SELECT n INTO out FROM s", &url(&broker, "t"));
    publish(&broker, "t", &numbered(1..5));
    await_numbers(&server, 0..5);
    server.ok("POST /v1/jobs/j/stop", "");
    publish(&broker, "t", &numbered(5..10));
    server.status_when("j", |status| status["lag"]["events"] == 5);
    put(&server, "SELECT n, 1 AS more INTO out FROM s", &url(&broker, "t?dates=dmy"));

    server.run("backup copy", 0);
    server.stop();
    fs::remove_dir_all(server.path("data")).unwrap();
    fs::rename(server.path("copy"), server.path("data")).unwrap();
    publish(&broker, "t", &numbered(10..15));
    server.start();
    server.ok("POST /v1/jobs/j/start", "");
    await_numbers(&server, 0..15);
}

#[test]
#[ignore = "needs .ci/services"]
fn time_stands_still_while_the_broker_is_down() {
    let (mut broker, server) = (Service::start("mosquitto"), server());
    let query =
        "SELECT SUM(n) AS n INTO out FROM s TIMESTAMP BY t GROUP BY TumblingWindow(hour, 1)";
    put(&server, query, &url(&broker, "t"));
    publish(&broker, "t", r#"{"n": 1, "t": "2024-05-01T12:30:00Z"}"#);
    server.status_when("j", |status| status["watermark"].is_string());
    broker.stop();
    let held = stands_still(&server);
    broker.restart();
    let status = server.status_when("j", |status| status["watermark"] != held);
    assert_eq!((&status["inputs"][0]["error"], &status["warnings"]), (&Value::Null, &json!([])));
    publish(&broker, "t", r#"{"n": 2, "t": "2024-05-01T14:00:00Z"}"#);
    server.await_rows("j", "out", json!([{ "n": 1 }]));

    broker.stop();
    fs::remove_file(broker.path("mosquitto.db")).unwrap();
    broker.restart();
    server.status_when("j", |status| status["warnings"].to_string().contains("kept the session"));
}

#[test]
#[ignore = "needs .ci/services"]
fn a_followed_run_signs_in_over_tls() {
    let (mut broker, server) = (Service::prepare("mosquitto"), server());
    let authority = broker.certify().display().to_string();
    fs::write(broker.path("passwords"), "me:made-up\n").unwrap();
    broker.restart();
    let (port, login) = (broker.port, format!("--cafile {authority} -u me -P made-up"));
    pipe(&format!("mosquitto_pub -h 127.0.0.1 -p {port} {login} -q 1 -t t -r -s"), "n;m\n7;8");
    server.write("q.sql", "SELECT n FROM s");
    let run = |password: &str, options: &str| {
        format!("run q.sql --follow --input mqtts://me:{password}@127.0.0.1:{port}/t{options}")
    };
    let trusting = format!("?ca={authority}");
    let (_, refusal) = server.run(&run("mistaken", &trusting), 1);
    assert!(refusal.contains("NotAuthorized") && !refusal.contains("mistaken"), "{refusal}");
    assert!(server.run(&run("made-up", ""), 1).1.contains("UnknownIssuer"));

    let mut process = server.command(&run("made-up", &trusting)).spawn().unwrap();
    let first = BufReader::new(process.stdout.take().unwrap()).lines().next();
    process.kill().and_then(|()| process.wait()).unwrap();
    assert_eq!(first.unwrap().unwrap(), r#"{"n":"7"}"#);
}

#[test]
fn a_url_that_cannot_work_is_refused_and_a_broker_that_is_down_is_awaited() {
    let (server, port) = (server(), free_port());
    for (url, words) in [
        (format!("mqtt://127.0.0.1:{port}/a/#/b"), "not a topic filter"),
        (format!("mqtt://127.0.0.1:{port}"), "not a topic filter"),
        (format!("mqtt://127.0.0.1:{port}/t?version=4"), "5 or 3.1.1"),
        (format!("mqtt://localhost:{port}/t"), "--allow-host"),
    ] {
        let job = json!({ "query": "SELECT n INTO out FROM s", "inputs": { "s": url } });
        server.call("PUT /v1/jobs/j", job.to_string()).refused(400, words);
    }
    let url = format!("mqtt://127.0.0.1:{port}/t");
    put(&server, "SELECT n INTO out FROM s", &url);
    assert_eq!(stands_still(&server), Value::Null);
    server.write("q.sql", "SELECT n FROM s");
    assert!(server.run(&format!("run q.sql --input {url}"), 2).1.contains("--follow"));
}
