//! Kafka as a source and a sink, against librdkafka's mock cluster, with kcat at the far end.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::thread;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::server;
use crate::sources::{numbered, numbers, pipe, stands_still};
use crate::support::workers::Worker;
use crate::support::{Server, eventually};

/// Three brokers.
pub struct Cluster {
    process: Child,
    brokers: String,
}

impl Cluster {
    pub fn start(topics: &[&str]) -> Cluster {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/services"));
        command.args(["start", "kafka", "0", "."]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let (mut process, mut line) = (command.spawn().unwrap(), String::new());
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let (_, brokers) = line.trim().split_once("replaced with ").expect(&line);
        let cluster = Cluster { process, brokers: brokers.into() };
        topics.iter().for_each(|topic| drop(cluster.kcat(&format!("-L -t {topic}"), "")));
        cluster
    }

    #[track_caller]
    pub fn kcat(&self, options: &str, input: &str) -> String {
        pipe(&format!("kcat -b {} {options}", self.brokers), input)
    }

    /// Sends each line to a partition of chance.
    pub fn produce(&self, topic: &str, lines: &str) {
        self.kcat(&format!("-P -t {topic} -X sticky.partitioning.linger.ms=0"), lines);
    }

    /// Names only one broker, which must tell of the others.
    pub fn url(&self, rest: &str) -> String {
        format!("kafka://{}/{rest}", self.brokers.split(',').next().unwrap())
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

fn job(query: &str, input: &str) -> Value {
    json!({ "query": query, "inputs": { "s": input } })
}

fn sorted(lines: &str) -> Vec<&str> {
    let mut lines: Vec<_> = lines.lines().collect();
    lines.sort_unstable();
    lines
}

#[test]
#[ignore = "needs .ci/services"]
fn each_record_counts_once_however_often_the_server_is_killed() {
    let (cluster, mut server) = (Cluster::start(&["t"]), server());
    server.ok("PUT /v1/jobs/j", job("SELECT n INTO out FROM s", &cluster.url("t")));
    for (codec, round) in ["none", "gzip", "snappy", "lz4", "zstd"].into_iter().zip(0..) {
        let options = format!("-P -t t -z {codec} -X sticky.partitioning.linger.ms=0");
        let lines = numbered(round * 5000..(round + 1) * 5000);
        thread::scope(|scope| {
            scope.spawn(|| cluster.kcat(&(options + " -X batch.num.messages=100"), &lines));
            server.status_when("j", |status| status["events_in"].as_i64() > Some(round * 5000));
            server.kill();
        });
        server.start();
    }
    eventually(|| numbers(&server).len(), |count| *count >= 25_000);
    assert_eq!(numbers(&server), Vec::from_iter(0..25_000));
}

#[test]
#[ignore = "needs .ci/services"]
fn a_finite_run_and_a_job_see_the_same_keys_headers_and_bad_records() {
    let (cluster, server) = (Cluster::start(&["t"]), server());
    let records = "a|{\"n\": 1}#b|{\"n\": #c|[{\"n\": 2},\n{\"n\": 3}]#gone|#d|n,m\n4,5#";
    cluster.kcat("-P -t t -p 2 -K | -D # -Z -H zone=north", records);
    let query = "SELECT CAST(n AS bigint) AS n, PartitionId AS p, \
        GetMetadataPropertyValue(s, '[User].[zone]') AS zone, \
        GetMetadataPropertyValue(s, '[EventHub].[PartitionKey]') AS k INTO out FROM s";
    let rows = [(1, "a"), (2, "c"), (3, "c"), (4, "d")]
        .map(|(n, key)| json!({ "n": n, "p": 2, "zone": "north", "k": key }));
    server.write("q.sql", query);
    let (out, err) = server.run(&format!("run q.sql --input {}", cluster.url("t")), 3);
    assert_eq!(out, rows.iter().map(|row| format!("{row}\n")).collect::<String>());
    assert!(err.contains(&cluster.url("t/2:1")), "{err}");

    server.ok("PUT /v1/jobs/j", job(query, &cluster.url("t")));
    server.await_rows("j", "out", json!(rows));
    assert_eq!(server.get("/v1/jobs/j/rejects")["rejects"][0]["event"], "{\"n\":");
}

#[test]
#[ignore = "needs .ci/services"]
fn a_topic_gives_the_results_of_a_file_with_the_same_events() {
    let (cluster, server) = (Cluster::start(&["t"]), server());
    let events = include_str!("../../examples/data/sensors.jsonl");
    cluster.produce("t", events);
    server.write("events.jsonl", events);
    server.write("q.sql", include_str!("../../queries/absence.sql"));
    let [file, topic, spread] =
        ["events.jsonl".into(), cluster.url("t"), cluster.url("t --processes 2")]
            .map(|input| server.run(&format!("run q.sql --input {input}"), 0).0);
    assert!(!file.is_empty());
    assert_eq!(sorted(&topic), sorted(&file));
    assert_eq!(spread, topic);
}

#[test]
#[ignore = "needs .ci/services"]
fn a_job_shares_the_partitions_with_a_worker_and_outlives_it() {
    let (cluster, mut server) = (Cluster::start(&["t"]), Server::prepare());
    server
        .options
        .extend(["--allow-host=127.0.0.1", "--cluster-listen=127.0.0.1:0"].map(Into::into));
    server.start();
    let address = server.get("/v1/cluster")["listen"].take();
    let options = format!("--join {} --name lent --workers 1", address.as_str().unwrap());
    let worker = Worker::start(&server, "", &options);
    let query = "SELECT n INTO out FROM s GROUP BY n, TumblingWindow(millisecond, 100)";
    server.ok("PUT /v1/jobs/j", job(query, &cluster.url("t")));
    let status = server.await_workers("j", &["lent"]);
    assert_eq!(status["processes"][1]["partitions"]["s"].as_array().unwrap().len(), 2);
    cluster.produce("t", &numbered(0..1000));
    eventually(|| numbers(&server), |all| *all == Vec::from_iter(0..1000));
    drop(worker);
    cluster.produce("t", &numbered(1000..2000));
    eventually(|| numbers(&server), |all| *all == Vec::from_iter(0..2000));
}

#[test]
#[ignore = "needs .ci/services"]
fn rows_go_to_the_partitions_that_kafkas_producer_chooses() {
    let (cluster, server) = (Cluster::start(&["ours", "theirs", "pairs"]), server());
    let name = |n: usize| "é".repeat(n % 3) + &"truck".repeat(n / 10) + &n.to_string();
    let rows: Vec<_> = (0..50).map(|n| json!({ "name": name(n), "n": n })).collect();
    server.write("rows.json", json!(rows).to_string());
    server.write("q.sql", "SELECT name, n FROM s");
    let run = |output, status| {
        server.run(&format!("run q.sql -i rows.json -o {}", cluster.url(output)), status).1
    };
    run("ours?key=name", 0);
    let keyed: String = (0..50).map(|n| format!("{}|{}\n", name(n), rows[n])).collect();
    cluster.kcat("-P -t theirs -K | -X partitioner=murmur2_random", &keyed);
    let read = |topic, form| cluster.kcat(&format!("-C -e -q -t {topic} -f {form}\\n"), "");
    assert_eq!(sorted(&read("ours", "%p,%k,%s")), sorted(&read("theirs", "%p,%k,%s")));
    assert!(read("ours", "%h").lines().all(|header| header.starts_with("freshet-id=")));

    run("pairs?key=n,name", 0);
    assert!(sorted(&read("pairs", "%k")).contains(&r#"[3,"3"]"#));
    assert!(run("pairs?key=nmae", 1).contains("`nmae` is no column"));
    assert!(run("absent", 1).contains("no topic `absent`"));
}

#[test]
#[ignore = "needs .ci/services"]
fn a_job_from_topic_to_topic_loses_nothing_in_a_kill() {
    let (cluster, mut server) = (Cluster::start(&["in", "out"]), server());
    let mut job = job("SELECT n INTO out FROM s", &cluster.url("in"));
    job["outputs"] = json!({ "out": cluster.url("out") });
    server.call("PUT /v1/jobs/j", job.to_string()).refused(400, "`start`");
    job["start"] = "earliest".into();
    let circle = job.to_string().replace("/out", "/in");
    server.call("PUT /v1/jobs/j", circle).refused(400, "its own results");
    server.ok("PUT /v1/jobs/j", job);
    cluster.produce("in", &numbered(0..5000));
    crate::sink_when(&server, |sink| sink["rows"].as_i64() > Some(0));
    server.kill();
    cluster.produce("in", &numbered(5000..6000));
    server.start();
    crate::sink_when(&server, |sink| sink["rows"] == 6000);
    let records = cluster.kcat("-C -e -q -t out -f %s,%h\\n", "");
    let mut distinct = sorted(&records);
    distinct.dedup();
    let expected = numbered(0..6000).replace(' ', "");
    let values: Vec<_> = distinct.iter().map(|it| it.split_once(',').unwrap().0).collect();
    assert_eq!(values, sorted(&expected));
}

#[test]
#[ignore = "needs .ci/services"]
fn time_stands_still_while_the_brokers_are_silent() {
    let (cluster, server) = (Cluster::start(&["t"]), server());
    let query =
        "SELECT SUM(n) AS n INTO out FROM s TIMESTAMP BY t GROUP BY TumblingWindow(hour, 1)";
    server.ok("PUT /v1/jobs/j", job(query, &cluster.url("t")));
    cluster.produce("t", r#"{"n": 1, "t": "2024-05-01T12:30:00Z"}"#);
    server.status_when("j", |status| status["watermark"].is_string());
    cluster.signal(Signal::STOP);
    let held = stands_still(&server);
    cluster.signal(Signal::CONT);
    server.status_when("j", |status| status["watermark"] != held);
    cluster.produce("t", r#"{"n": 2, "t": "2024-05-01T14:00:00Z"}"#);
    server.await_rows("j", "out", json!([{ "n": 1 }]));
}

#[test]
#[ignore = "needs .ci/services"]
fn records_that_the_topic_dropped_unread_are_named() {
    let (cluster, mut server) = (Cluster::start(&["t"]), server());
    server.ok("PUT /v1/jobs/j", job("SELECT n INTO out FROM s", &cluster.url("t")));
    cluster.kcat("-P -t t -p 0", &numbered(0..1));
    server.await_rows("j", "out", json!([{ "n": 0 }]));
    server.kill();
    let padded = |n| format!("{}\n", json!({ "n": n, "padding": "x".repeat(100_000) }));
    cluster.kcat("-P -t t -p 0", &(1..80).map(padded).collect::<String>());
    server.start();
    server.status_when("j", |it| it["warnings"].to_string().contains("dropped offsets 1 to"));
    eventually(|| numbers(&server), |numbers| numbers.last() == Some(&79));
}

#[test]
#[ignore = "needs .ci/services"]
fn a_broker_that_the_server_does_not_allow_is_not_dialled() {
    let (cluster, mut server) = (Cluster::start(&["t"]), Server::prepare());
    server.options.push(format!("--allow-host={}", cluster.brokers.split(',').next().unwrap()));
    server.start();
    let put = |topic| {
        server.call(
            "PUT /v1/jobs/j",
            job("SELECT n INTO out FROM s", &cluster.url(topic)).to_string(),
        )
    };
    assert_eq!(put("absent").status, 400);
    let answer = put("t");
    let cause = match answer.status {
        400 => answer.text,
        _ => server.status_when("j", |it| it["inputs"][0]["error"].is_string()).to_string(),
    };
    assert!(cause.contains("--allow-host"), "{cause}");
}
