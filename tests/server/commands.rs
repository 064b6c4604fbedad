//! The commands that call a server, its backup, and its demo.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::SystemTime;

use freshet::Timestamp;
use serde_json::{Value, json};

use crate::hubs::gzip;
use crate::support::{Server, eventually, finish};
use crate::{
    COPY, HOURLY, assert_has, at, column, json_lines, pick, send, send_at, with_hub, with_job,
};

fn lines(rows: Value) -> String {
    rows.as_array().unwrap().iter().map(|row| format!("{row}\n")).collect()
}

#[test]
fn files_are_sent_in_order_and_read_back() {
    let server = Server::new();
    server.run("hub create s --partitions 3 --retention 2d", 0);
    assert_has(&server.run("hub create s", 0).0, &[r#""partitions":3,"retention":"2d""#]);
    server.write("first.jsonl.gz", gzip(lines(column("n", 0..12_000)).as_bytes()));
    server.write("second.json", "{\"n\": 12000}\n{broken\n{\"n\": 12001}\n");
    server.write("third.csv", "\u{feff}n;site\r\nlast;\"a;b\"\r\n");
    assert_has(&server.run("hub send s first.jsonl.gz missing.csv", 1).1, &["missing.csv"]);
    assert_has(&server.run("hub send nowhere third.csv", 1).1, &["no hub `nowhere`"]);
    let told = server.run("hub send s first.jsonl.gz second.json", 3).1;
    assert_has(&told, &["second.json:2", "sent 12,002 events", "left out 1 event"]);
    finish(server.command("hub send s").stdin(File::open(server.path("third.csv")).unwrap()), 0);

    let read = |options: &str| {
        pick(&json_lines(&server.run(&format!("hub read s {options}"), 0).0), "event")
    };
    assert_eq!(read("--group g --limit 12002"), column("n", 0..12_002));
    assert_eq!(read("--group g"), json!([{ "n": "last", "site": "a;b" }]));
    assert_has(&server.run("hub show s", 0).0, &["\"events\": 12003", "\"g\""]);
    server.run("hub delete s", 0);
    assert_eq!(server.run("hub list", 0).0, "");
}

#[test]
fn a_pipe_is_sent_as_it_comes() {
    let server = with_job(json!({ "query": "SELECT CAST(n AS bigint) AS n INTO out FROM s" }));
    let mut sender =
        server.command("hub send s --key-field id").stdin(Stdio::piped()).spawn().unwrap();
    let (mut pipe, mut tail) =
        (sender.stdin.take().unwrap(), server.command("job tail j").spawn().unwrap());
    pipe.write_all(b"id,n\na,1\nb,2").unwrap();
    let mut tailed = BufReader::new(tail.stdout.take().unwrap()).lines();
    assert_has(&tailed.next().unwrap().unwrap(), &[r#"{"row":{"n":1},"#]);
    pipe.write_all(b"0\n,3\nb,4").unwrap();
    drop(pipe);
    let ended = sender.wait_with_output().unwrap();
    assert_has(&String::from_utf8_lossy(&ended.stderr), &["standard input:4", "sent 3 events"]);
    server.await_rows("j", "out", column("n", [1, 20, 4]));
    server.run("job delete j", 0);
    assert_has(&String::from_utf8_lossy(&tail.wait_with_output().unwrap().stderr), &["no job"]);
}

#[test]
fn sending_by_key_makes_no_event_late() {
    let server = with_job(json!({ "query": HOURLY, "time": { "on_late": "reject" } }));
    let event = |hour| json!({ "t": at(&format!("0{hour}:10")), "n": hour, "id": hour % 2 });
    server.write("day.json", lines((1..=9).map(event).collect()) + "{\"n\": 0}");
    assert_has(&server.run("hub send s day.json --key-field ID", 3).1, &["day.json:10"]);
    server.await_rows("j", "out", column("total", 1..=8));
    let events = &server.get("/v1/hubs/s/events?limit=3")["events"];
    assert_eq!(pick(events, "key"), json!(["1", "0", "1"]));
}

#[test]
fn a_job_is_created_inspected_and_deleted() {
    let server = with_hub();
    server.write("jobs/sum.sql", HOURLY.replace("FROM s", "FROM meters"));
    server.write("jobs/hourly.toml", "query_file = 'sum.sql'\n[inputs]\nmeters = 'hub://s'");
    server.write("bad.sql", "SELECT n\nFROM s WHERE SQRTT(n) > 1");
    assert_has(&server.run("job create bad.sql", 2).1, &["bad.sql:2:14", "^^^^^", "`SQRT`"]);
    assert_has(&server.run("job create jobs/sum.sql", 2).1, &["freshet hub create meters"]);
    server.run("job create jobs/hourly.toml", 0);
    server.run("job create other jobs/sum.sql --input meters=hub://s", 0);
    server.status_when("hourly", |status| status["state"] == "running");
    assert_has(
        &server.run("job status hourly", 0).0,
        &["hourly: running", "none yet", "the first event"],
    );

    send_at(&server, &[("01:10", 1), ("02:10", 2), ("03:10", 3), ("noon", 4)]);
    server.await_rows("hourly", "out", column("total", 1..=2));
    assert_eq!(server.run("job rows hourly", 0).0, lines(column("total", 1..=2)));
    assert_eq!(server.run("job rows hourly out --open", 0).0, lines(column("total", [3])));
    assert_eq!(
        pick(&json_lines(&server.run("job tail hourly --limit 2", 0).0), "row"),
        column("total", 1..=2)
    );
    assert_has(&server.run("job rejects hourly", 0).0, &["timestamp", "noon"]);
    let parts = ["4 events", "out: 2 rows", "1 as timestamp", "next result", "state_rows"];
    assert_has(&server.run("job status hourly", 0).0, &parts);
    assert_has(&server.run("job stop hourly", 0).1, &["hourly: stopped"]);
    server.run("job delete other", 0);
    assert_eq!(pick(&json_lines(&server.run("job list", 0).0), "state"), json!(["stopped"]));
    server.run("job start hourly", 0);
    server.status_when("hourly", |status| status["state"] == "running");
}

#[test]
fn a_sender_and_a_tail_outlast_a_crash() {
    let mut server = Server::prepare();
    server.token = None;
    server.start();
    server.listen = server.address().into();
    server.ok("PUT /v1/hubs/s", "");
    server.ok("PUT /v1/jobs/j", json!({ "query": COPY }));
    server.write("all.jsonl", lines(column("n", 0..2000)));
    let mut tail = server.command("job tail j --limit 2000").spawn().unwrap();
    let mut sender = server.command("hub send s all.jsonl --batch 2").spawn().unwrap();
    let mut tailed = BufReader::new(tail.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut changes: Vec<_> = tailed.by_ref().take(100).collect();
    server.kill();
    server.start();
    changes.extend(tailed);
    assert!(sender.wait().unwrap().success() && tail.wait().unwrap().success());
    let mut rows = pick(&json_lines(&changes.join("\n")), "row");
    rows.as_array_mut().unwrap().sort_by_key(|row| row["n"].as_i64());
    assert_eq!((rows, &server.get("/v1/hubs/s")["events"]), (column("n", 0..2000), &json!(2000)));
}

#[test]
fn a_backup_taken_under_load_is_restored() {
    let server = with_job(json!({ "query": COPY }));
    server.ok("PUT /v1/jobs/hourly", json!({ "query": HOURLY }));
    let token = server.run("token create gate --right send", 0).0;
    send_at(&server, &[("01:10", 1), ("02:10", 2)]);
    server.await_rows("hourly", "out", column("total", [1]));
    let (mut restored, is_done) = (Server::prepare(), AtomicBool::new(false));
    let backup = format!("backup {}", restored.path("data").display());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Relaxed) {
                send_at(&server, &[("02:20", 1)]);
            }
        });
        let ended = server.command(&backup).output();
        is_done.store(true, Relaxed);
        assert!(ended.as_ref().unwrap().status.success(), "{ended:?}");
    });
    assert_has(&server.run(&backup, 2).1, &["not empty"]);
    assert_eq!(fs::read_dir(server.path("data/scratch")).unwrap().count(), 0);

    restored.start();
    let events = restored.get("/v1/hubs/s")["events"].as_i64().unwrap();
    send(&restored.with_token(token.trim()), json!({ "t": at("03:10"), "n": 0 }));
    restored.await_rows("hourly", "out", column("total", [1, events]));
    eventually(|| restored.rows("j", "out").len() as i64, |rows| *rows == events + 1);
}

#[test]
fn generated_events_come_at_their_rate_with_present_day_times() {
    let (server, before) = (with_hub(), Timestamp::from(SystemTime::now()));
    server.run("generate sensors --count 200 --rate 400 --output hub://s", 0);
    let events = server.get("/v1/hubs/s/events")["events"].take();
    assert_eq!(events.as_array().unwrap().len(), 200);
    for event in events.as_array().unwrap() {
        let time = |text: &Value| text.as_str().unwrap().parse::<Timestamp>().unwrap();
        assert!(
            (before..=time(&event["arrival"])).contains(&time(&event["event"]["time"])),
            "{event}"
        );
    }
}

#[test]
fn the_demo_has_results_at_once_and_goes_on() {
    let mut server = Server::prepare();
    server.options = vec!["--demo".into()];
    server.start();
    for job in ["too-hot", "absence", "one-sensor", "archive", "over-limit"] {
        eventually(
            || server.run(&format!("job rows {job} --limit 1"), 0).0,
            |rows| !rows.is_empty(),
        );
    }
    server.run("job tail archive --from now --limit 3", 0);
    server.stop();
}
