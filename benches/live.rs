//! Measures a real `freshet serve` on loopback, with the load generator on the same cores.
//!
//! `SENSORS=sensors.jsonl cargo bench --bench live [-- NAME...]`, where the file is the harness's
//! standard data. Each measurement gets a new server, a new data folder and default settings.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant, SystemTime};

use fastrand::Rng;
use freshet::Timestamp;
use serde_json::{Value, json};
use tempfile::TempDir;

const TOKEN: &str = "made-up-for-the-benchmark";
const TUMBLING: &str = include_str!("queries/tumbling.sql");
const ABSENCE: &str = include_str!("queries/absence.sql");
const EVENTS: &str = "/v1/hubs/sensors/events";

fn main() {
    let measurements: [(&str, fn()); 8] = [
        ("tumbling", || batches(TUMBLING)),
        ("absence", || batches(ABSENCE)),
        ("late-tumbling", || late(TUMBLING)),
        ("late-absence", || late(ABSENCE)),
        ("singles", singles),
        ("latency", latency),
        ("idle", idle),
        ("memory", memory),
    ];
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    // `cargo test --benches` runs this too, but not to measure.
    for (name, measure) in
        measurements.iter().filter(|_| std::env::args().any(|word| word == "--bench"))
    {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            print!("{name}: ");
            measure();
        }
    }
}

/// The standard data in bodies of 1,000 events, with a share of them held back for up to a minute.
fn bodies(late_share: f64) -> Vec<String> {
    const EVENTS_IN_A_MINUTE: usize = 600_000;
    let file = std::env::var("SENSORS").expect("SENSORS names the data");
    let (data, mut random) = (std::fs::read_to_string(file).unwrap(), Rng::with_seed(1));
    let mut delay =
        || if random.f64() < late_share { random.usize(..EVENTS_IN_A_MINUTE) } else { 0 };
    let mut lines: Vec<_> =
        data.split_inclusive('\n').enumerate().map(|(at, line)| (at + delay(), line)).collect();
    lines.sort_by_key(|(at, _)| *at);
    lines.chunks(1000).map(|batch| batch.iter().map(|(_, line)| *line).collect()).collect()
}

/// Sends the bodies durably to a new job until it has read them all. Gives the events in a second.
fn load(server: &Server, query: &str, bodies: &[String]) -> f64 {
    let events: usize = bodies.iter().map(|body| body.lines().count()).sum();
    server.job("job", json!({ "query": query }));
    let (next, start) = (AtomicUsize::new(0), Instant::now());
    on_connections(server, 8, |connection| {
        while let Some(body) = bodies.get(next.fetch_add(1, Relaxed)) {
            connection.call("POST", EVENTS, body.as_bytes());
        }
    });
    let status = server.until("job", |status| status["events_in"] == events);
    let rate = events as f64 / start.elapsed().as_secs_f64();
    let (rows, peak) = (&status["outputs"][0], server.megabytes("VmHWM"));
    print!(
        "{:.2} M events/s; {} rows, {} retracted, set aside {}; peak {peak} MB; ",
        rate / 1e6,
        rows["added"],
        rows["retracted"],
        status["rejected"]
    );
    rate
}

/// One event in a hundred is late, against none.
fn late(query: &str) {
    let [in_order, late] = [0.0, 0.01].map(|share| load(&Server::new(), query, &bodies(share)));
    println!("{:.0}% of the in-order rate", 100.0 * late / in_order);
}

/// The whole load, and then a crash and recovery.
fn batches(query: &str) {
    let mut server = Server::new();
    load(&server, query, &bodies(0.0));
    sleep(Duration::from_secs(2));
    let start = Instant::now();
    server.restart();
    server.until("job", |status| status["state"] == "running");
    println!("recovery {:.2} s", start.elapsed().as_secs_f64());
}

/// One event to a request on 64 connections, beside the cheapest request there is.
fn singles() {
    let server = Server::new();
    let rate = |method: &str, path: &str, body: &[u8]| {
        let (answered, start) = (AtomicUsize::new(0), Instant::now());
        on_connections(&server, 64, |connection| {
            while start.elapsed() < Duration::from_secs(5) {
                connection.call(method, path, body);
                answered.fetch_add(1, Relaxed);
            }
        });
        answered.into_inner() as f64 / start.elapsed().as_secs_f64()
    };
    let (health, sends) =
        (rate("GET", "/healthz", b""), rate("POST", EVENTS, readings(0, 1, 0).as_bytes()));
    println!("{sends:.0} sends/s, {:.0}% of /healthz's {health:.0}/s", 100.0 * sends / health);
}

/// From the moment a send is due to its change event, for a filter at 100,000 events/s.
fn latency() {
    const SENDS: usize = 2000;
    let server = Server::new();
    server.job(
        "job",
        json!({ "query": "SELECT batch FROM sensors TIMESTAMP BY time WHERE temp > 100" }),
    );
    let mut changes = server.connect();
    changes.request("GET", "/v1/jobs/job/outputs/output/changes", b"");
    let (next, start) = (AtomicUsize::new(0), Instant::now() + Duration::from_millis(200));
    let due = |batch: usize| start + Duration::from_millis(10 * batch as u64);
    let mut waits = Vec::new();
    scope(|threads| {
        threads.spawn(|| {
            on_connections(&server, 8, |connection| {
                while let batch @ ..SENDS = next.fetch_add(1, Relaxed) {
                    let body = readings(1000 * batch, 1000, batch);
                    sleep(due(batch).saturating_duration_since(Instant::now()));
                    connection.call("POST", EVENTS, body.as_bytes());
                }
            })
        });
        let rows = changes.0.lines().map(Result::unwrap).filter_map(|line| {
            let (_, rest) = line.split_once(r#""batch":"#)?;
            rest[..rest.find('}')?].parse().ok()
        });
        waits.extend(rows.take(100 * SENDS).map(|batch| due(batch).elapsed()));
    });
    waits.sort();
    let at = |share: f64| waits[(share * (waits.len() - 1) as f64) as usize].as_secs_f64() * 1e3;
    println!("p50 {:.1} ms, p99 {:.1} ms, greatest {:.1} ms", at(0.5), at(0.99), at(1.0));
}

/// 100 jobs whose input has fallen silent.
fn idle() {
    let server = Server::new();
    (0..100).for_each(|job| {
        server.job(
            &format!("job{job}"),
            json!({ "query": if job % 2 == 0 { TUMBLING } else { ABSENCE } }),
        )
    });
    server.connect().call("POST", EVENTS, readings(0, 1000, 0).as_bytes());
    sleep(Duration::from_secs(10));
    let (before, start) = (server.cpu_seconds(), Instant::now());
    sleep(Duration::from_secs(30));
    let share = (server.cpu_seconds() - before) / start.elapsed().as_secs_f64();
    println!("{:.1}% of a core, {} MB", 100.0 * share, server.megabytes("VmRSS"));
}

/// Resident memory while both jobs take 200,000 events/s, a minute being many times their horizon.
fn memory() {
    let server = Server::new();
    for (name, query) in [("tumbling", TUMBLING), ("absence", ABSENCE)] {
        server.job(name, json!({ "query": query, "time": { "revise_for": "10s" } }));
    }
    let (mut connection, start) = (server.connect(), Instant::now());
    for batch in 1..=12_000 {
        sleep(
            (start + Duration::from_millis(10 * batch as u64))
                .saturating_duration_since(Instant::now()),
        );
        connection.call("POST", EVENTS, readings(2000 * batch, 2000, batch).as_bytes());
        if batch % 1500 == 0 {
            print!("{} ", server.megabytes("VmRSS"));
        }
    }
    println!("MB, every 15 s");
}

/// Readings of this moment from 10,000 sensors, of which one in ten is hot.
fn readings(first: usize, count: usize, batch: usize) -> String {
    let time = Timestamp::from(SystemTime::now()).to_string();
    let line = |n: usize| {
        format!(
            "{{\"time\":\"{time}\",\"dspl\":\"sensor{}\",\"temp\":{}.5,\"batch\":{batch}}}\n",
            n % 10_000,
            91 + n % 10
        )
    };
    (first..first + count).map(line).collect()
}

fn on_connections(server: &Server, count: usize, work: impl Fn(&mut Connection) + Sync) {
    scope(|threads| (0..count).for_each(|_| drop(threads.spawn(|| work(&mut server.connect())))));
}

struct Server {
    process: Child,
    address: String,
    home: TempDir,
}

impl Server {
    fn new() -> Server {
        let home = tempfile::tempdir().unwrap();
        let (process, address) = Server::spawn(&home);
        let server = Server { process, address, home };
        server.connect().call("PUT", "/v1/hubs/sensors", b"{}");
        server
    }

    fn spawn(home: &TempDir) -> (Child, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_freshet"));
        command.args(["serve", "--data=data", "--listen=127.0.0.1:0"]).current_dir(home);
        command.env("FRESHET_TOKEN", TOKEN).env("HOME", home.path()).env_remove("XDG_STATE_HOME");
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        (process, line.trim().rsplit('/').next().unwrap().to_owned())
    }

    fn kill(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }

    fn restart(&mut self) {
        self.kill();
        (self.process, self.address) = Server::spawn(&self.home);
    }

    fn connect(&self) -> Connection {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        Connection(BufReader::new(stream))
    }

    fn job(&self, name: &str, definition: Value) {
        self.connect().call("PUT", &format!("/v1/jobs/{name}"), definition.to_string().as_bytes());
    }

    fn until(&self, job: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let (mut connection, start) = (self.connect(), Instant::now());
        loop {
            let status =
                serde_json::from_slice(&connection.call("GET", &format!("/v1/jobs/{job}"), b""))
                    .unwrap();
            if holds(&status) {
                return status;
            }
            assert!(start.elapsed() < Duration::from_secs(300), "{status}");
            sleep(Duration::from_millis(10));
        }
    }

    fn about(&self, file: &str) -> String {
        std::fs::read_to_string(format!("/proc/{}/{file}", self.process.id())).unwrap()
    }

    fn megabytes(&self, field: &str) -> u64 {
        let status = self.about("status");
        let line = status.lines().find(|line| line.starts_with(field)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() / 1000
    }

    fn cpu_seconds(&self) -> f64 {
        self.about("stat")
            .split_whitespace()
            .skip(13)
            .take(2)
            .map(|ticks| ticks.parse::<f64>().unwrap() / 100.0)
            .sum()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

/// The least of an HTTP client, so that it takes little of the cores that it shares.
struct Connection(BufReader<TcpStream>);

impl Connection {
    fn request(&mut self, method: &str, path: &str, body: &[u8]) {
        let headers = format!(
            "Host: localhost\r\nAuthorization: Bearer {TOKEN}\r\nContent-Type: application/json"
        );
        let head = format!(
            "{method} {path} HTTP/1.1\r\n{headers}\r\nContent-Length: {}\r\n\r\n",
            body.len()
        );
        self.0.get_mut().write_all(&[head.as_bytes(), body].concat()).unwrap();
    }

    /// The body of the answer, which must be a success.
    fn call(&mut self, method: &str, path: &str, body: &[u8]) -> Vec<u8> {
        self.request(method, path, body);
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert!(self.0.read_line(&mut head).unwrap() > 0, "the server hung up");
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut answer = vec![0; length.map_or(0, |length| length.parse().unwrap())];
        self.0.read_exact(&mut answer).unwrap();
        assert!(head.starts_with("HTTP/1.1 2"), "{head}{}", String::from_utf8_lossy(&answer));
        answer
    }
}
