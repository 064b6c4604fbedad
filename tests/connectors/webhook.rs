//! Webhooks, and with them what all sinks share: secrets, allowed hosts, and rows set aside.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::{Server, eventually};
use crate::{server, sink_when};

/// Keeps what it is sent. It refuses a batch with a negative `n`, and quotes the request's head.
#[derive(Clone)]
struct Receiver {
    address: String,
    /// What it answers to any other batch.
    status: Arc<Mutex<String>>,
    requests: Arc<Mutex<Vec<Request>>>,
}

/// Its head, its rows, and the answer that it got.
type Request = (String, Vec<Value>, String);

impl Receiver {
    fn start(status: &str) -> Receiver {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let receiver = Receiver {
            address,
            status: Arc::new(Mutex::new(status.into())),
            requests: Arc::default(),
        };
        let own = receiver.clone();
        thread::spawn(move || listener.incoming().flatten().for_each(|it| _ = own.answer(it)));
        receiver
    }

    fn answer(&self, mut stream: TcpStream) -> Option<()> {
        let mut reader = BufReader::new(&stream);
        let head: Vec<_> =
            (&mut reader).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: "))?;
        let rows: Vec<Value> = serde_json::from_reader(reader.take(length.parse().ok()?)).ok()?;
        let is_bad = rows.iter().any(|row| row["n"].as_i64() < Some(0));
        let (status, head) =
            (if is_bad { "422 No".into() } else { self.status.lock().clone() }, head.join("\n"));
        self.requests.lock().push((head.clone(), rows, status.clone()));
        let length = head.len();
        write!(
            stream,
            "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{head}"
        )
        .ok()
    }

    /// The `n` of the rows that it took, once for each `_id`.
    fn taken(&self) -> Vec<i64> {
        let requests = self.requests.lock();
        let rows = requests.iter().filter(|it| it.2 == "200 OK").flat_map(|it| &it.1);
        let rows: BTreeMap<_, _> =
            rows.map(|row| (row["_id"].as_str().unwrap(), row["n"].as_i64().unwrap())).collect();
        let mut numbers: Vec<_> = rows.into_values().collect();
        numbers.sort_unstable();
        numbers
    }
}

fn job(url: &str) -> Value {
    json!({ "query": "SELECT n INTO o FROM s", "start": "earliest", "outputs": { "o": url } })
}

fn send(server: &Server, numbers: impl IntoIterator<Item = i64>) {
    server.ok(
        "POST /v1/hubs/s/events",
        Value::from_iter(numbers.into_iter().map(|n| json!({ "n": n }))),
    );
}

#[test]
fn it_catches_up_after_an_outage_and_kills_and_a_repeated_row_has_the_same_id() {
    let (mut server, receiver) = (server(), Receiver::start("503 Down"));
    let url = format!(
        "http://{}/in?batch=7&authorization=Bearer%20${{PASSWORD}}&code=${{PASSWORD}}",
        receiver.address
    );
    server.ok("PUT /v1/jobs/j", job(&url));
    send(&server, 0..50);
    let sink = sink_when(&server, |sink| sink["error"].is_string());
    assert!(sink["error"].as_str().unwrap().contains("503") && sink["paused"] == false, "{sink}");
    assert_eq!(server.rows("j", "o").len(), 50);
    *receiver.status.lock() = "200 OK".into();
    for first in [50, 100, 150] {
        send(&server, (first..first + 50).chain([-first]));
        server.kill();
        server.start();
    }
    sink_when(&server, |sink| sink["rows"] == 200 && sink["set_aside"] == 3);
    assert_eq!(receiver.taken(), Vec::from_iter(0..200));
    let (head, rows, _) = receiver.requests.lock()[0].clone();
    assert!(
        head.starts_with("POST /in?code=made-up ") && head.contains("Bearer made-up"),
        "{head}"
    );
    assert_eq!(rows.len(), 7);

    let (status, rejects) = (server.get("/v1/jobs/j"), server.get("/v1/jobs/j/rejects?limit=1"));
    assert_eq!(
        (&status["rejected"]["sink"], &rejects["rejects"][0]["event"]),
        (&json!(3), &json!(r#"{"n":-50}"#))
    );
    let shown = [
        status.to_string(),
        sink.to_string(),
        server.run("job rejects j", 0).0,
        server.log(),
        server.read("data/jobs/j/job.json"),
    ];
    assert!(shown[2].contains("-150") && !shown.concat().contains("made-up"), "{shown:?}");
}

#[test]
fn a_server_refuses_what_its_operator_has_not_allowed() {
    let (receiver, mut server) = (Receiver::start("200 OK"), Server::prepare());
    let elsewhere = format!("http://{}/", receiver.address);
    let moved = Receiver::start(&format!("307 Moved\r\nlocation: {elsewhere}"));
    server.options.push(format!("--allow-host={}", moved.address));
    server.start();
    server.ok("PUT /v1/hubs/s", "");
    let refused =
        |job: Value, cause| server.call("PUT /v1/jobs/j", job.to_string()).refused(400, cause);
    let allowed = format!("http://{}/", moved.address);
    refused(job(&elsewhere), "--allow-host");
    refused(job(&format!("{allowed}?a=${{HOME}}")), "--allow-secret HOME");
    refused(json!({ "query": "SELECT n INTO o FROM s", "outputs": { "o": allowed } }), "`start`");
    let unused = json!({ "query": "SELECT n INTO o FROM s", "outputs": { "x": format!("{allowed}?token=hunter2") } });
    assert!(!refused(unused, "must be a secret").to_string().contains("hunter2"));

    server.ok("PUT /v1/jobs/j", job(&allowed));
    send(&server, [1]);
    let sink = sink_when(&server, |sink| sink["paused"] == true);
    assert!(sink["error"].as_str().unwrap().contains("redirects are not followed"));
    assert!(receiver.requests.lock().is_empty());
}

#[test]
fn a_run_posts_its_rows_and_sets_aside_those_that_are_refused() {
    let (server, receiver) = (Server::new(), Receiver::start("200 OK"));
    server.write("q.sql", "SELECT n FROM s");
    server.write("in.json", r#"[{"n": 1}, {"n": -2}, {"n": 3}]"#);
    let run = format!(
        "run q.sql -i in.json -o http://me:hunter2@{}/ --rejects bad.jsonl",
        receiver.address
    );
    for _ in 0..2 {
        let told = server.run(&run, 3).1;
        assert!(
            told.contains("422") && told.contains("2 rows") && !told.contains("bWU6aHVudGVyMg"),
            "{told}"
        );
        assert_eq!(receiver.taken(), [1, 3]);
    }
    assert!(server.read("bad.jsonl").contains(r#""reason":"sink""#));
    *receiver.status.lock() = "401 Who".into();
    let told = server.run(&run, 1).1;
    assert!(
        told.contains("me:***@") && told.contains("401") && !told.contains("hunter2"),
        "{told}"
    );
}

#[test]
fn a_followed_run_waits_for_a_receiver_that_is_down() {
    let (server, receiver) = (Server::new(), Receiver::start("500 Down"));
    server.write("q.sql", "SELECT n FROM s");
    let mut run =
        server.command(&format!("run q.sql --follow -i - -o http://{}/", receiver.address));
    let mut run = run.stdin(std::process::Stdio::piped()).spawn().unwrap();
    run.stdin.take().unwrap().write_all(b"{\"n\":1}\n{\"n\":-2}\n").unwrap();
    eventually(|| receiver.requests.lock().len(), |requests| *requests > 6);
    *receiver.status.lock() = "200 OK".into();
    let output = run.wait_with_output().unwrap();
    let told = String::from_utf8_lossy(&output.stderr);
    assert_eq!((output.status.code(), receiver.taken()), (Some(3), vec![1]), "{told}");
    assert!(told.contains("422"), "{told}");
}
