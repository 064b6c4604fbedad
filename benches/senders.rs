//! Measures the AMQP and MQTT listeners of a real `freshet serve`, with the load on the same cores.
//!
//! `cargo bench --bench senders`. `FRESHET` names another binary to measure.

#[path = "../tests/support/amqp.rs"]
mod amqp;
#[path = "../tests/support/mqtt.rs"]
mod mqtt;
#[path = "../tests/support/mod.rs"]
mod support;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Instant;

use amqp::Amqp;
use freshet::hub::access::Signature;
use mqtt::Mqtt;
use serde_json::json;
use support::{Server, TOKEN};
use tokio_rustls::rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

const CONNECTIONS: usize = 8;
const BATCHES_EACH: usize = 500;
const BATCH: usize = 1000;
const REPEATS: usize = 3;
const DEVICES: usize = 5000;
/// `key`, in base64.
const KEY: &str = "a2V5";

fn main() {
    // `cargo test --benches` runs this too, but not to measure.
    if std::env::args().any(|word| word == "--bench") {
        batches();
        devices();
    }
}

fn server(listener: &str) -> (Server, SocketAddr) {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut server = Server::prepare();
    server.program = std::env::var("FRESHET").unwrap_or(server.program.clone());
    server.options.push(format!("--{listener}-listen={address}"));
    server.start();
    server.ok("PUT /v1/hubs/fleet", "");
    (server, address)
}

fn reading(n: usize) -> String {
    let (device, temp) = (n * 7 % 1000, 60.0 + (n % 400) as f64 / 10.0);
    format!(
        r#"{{"time":"2026-01-15T12:00:00.{n:03}Z","dspl":"sensor{device}","temp":{temp:.1},"hmdt":{}}}"#,
        n % 100
    )
}

/// The same events by both routes, in turns. Each connection waits for one batch at a time.
fn batches() {
    let events: Vec<_> = (0..BATCH).map(reading).collect();
    let (lines, batch) = (events.join("\n"), amqp::batch(events.iter().map(amqp::event)));
    let request = format!(
        "POST /v1/hubs/fleet/events HTTP/1.1\r\nhost: h\r\nauthorization: Bearer {TOKEN}\r\n\
         content-length: {}\r\n\r\n{lines}",
        lines.len()
    );
    let over_http = |server: &Server, _| {
        let mut socket = BufReader::new(mqtt::socket(server.address().parse().unwrap()));
        for _ in 0..BATCHES_EACH {
            socket.get_mut().write_all(request.as_bytes()).unwrap();
            // The receipt is one flat object.
            socket.skip_until(b'}').unwrap();
        }
    };
    let over_amqp = |_: &Server, address| {
        let mut client = Amqp::open(address, Some(("send", KEY)), 100).unwrap();
        let link = client.sender("fleet").unwrap();
        (0..BATCHES_EACH).for_each(|_| client.send(link, &batch).unwrap());
    };
    let (mut http, mut amqp): (Vec<_>, Vec<_>) =
        (0..REPEATS).map(|_| (rate(over_http), rate(over_amqp))).unzip();
    [&mut http, &mut amqp].into_iter().for_each(|rates| rates.sort_by(f64::total_cmp));
    let share = 100.0 * amqp[REPEATS / 2] / http[REPEATS / 2];
    println!(
        "M events/s: HTTP {http:.2?}, AMQP {amqp:.2?}; AMQP's median is {share:.0}% of HTTP's"
    );
}

/// In millions of events a second, on a new server.
fn rate(send: impl Fn(&Server, SocketAddr) + Sync) -> f64 {
    let (server, address) = server("amqp");
    server
        .ok("PUT /v1/hubs/fleet/policies/send", json!({ "rights": ["Send"], "primary_key": KEY }));
    let start = Instant::now();
    std::thread::scope(|scope| {
        (0..CONNECTIONS).for_each(|_| _ = scope.spawn(|| send(&server, address)))
    });
    let (seconds, events) = (start.elapsed().as_secs_f64(), CONNECTIONS * BATCHES_EACH * BATCH);
    assert_eq!(server.get("/v1/hubs/fleet")["events"], events);
    events as f64 / seconds / 1e6
}

/// Every device connects over TLS. Then all of them send a message at once, three times.
fn devices() {
    let files = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    let files = rustix::process::Rlimit { current: files.maximum, ..files };
    rustix::process::setrlimit(rustix::process::Resource::Nofile, files).unwrap();
    let (mut server, address) = server("mqtt");
    for device in 0..DEVICES {
        server.ok(&format!("PUT /v1/hubs/fleet/devices/{device}"), json!({ "primary_key": KEY }));
    }
    let trust = restart_with_tls(&mut server);
    let connect = |device: usize| {
        let tls = ClientConnection::new(trust.clone(), address.ip().into()).unwrap();
        let token = Signature::write(&format!("host/devices/{device}"), b"key", None, u64::MAX);
        let hello = mqtt::hello(&device.to_string(), &token);
        Mqtt::connect(StreamOwned::new(tls, mqtt::socket(address)), hello).unwrap()
    };
    let (before, mut devices) =
        (peak_megabytes(&server), Vec::from_iter((0..DEVICES).map(connect)));
    (0..3).for_each(|_| publish_from_all(&mut devices));
    println!(
        "{DEVICES} devices over TLS: peak {} MB, {before} MB before they connected",
        peak_megabytes(&server)
    );
}

fn restart_with_tls(server: &mut Server) -> Arc<ClientConfig> {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    server.write("cert.pem", made.cert.pem());
    server.write("key.pem", made.signing_key.serialize_pem());
    server.options.extend(["--tls-cert=cert.pem".into(), "--tls-key=key.pem".into()]);
    server.stop();
    server.start();
    let mut roots = RootCertStore::empty();
    roots.add(made.cert.der().clone()).unwrap();
    let config = ClientConfig::builder_with_provider(freshet::api::tls::provider());
    let config = config.with_safe_default_protocol_versions().unwrap();
    Arc::new(config.with_root_certificates(roots).with_no_client_auth())
}

fn publish_from_all(devices: &mut [Mqtt<impl Read + Write>]) {
    for (id, device) in devices.iter_mut().enumerate() {
        let publish = mqtt::publish(&format!("devices/{id}/messages/events/"), reading(id % BATCH));
        device.write(&mqtt::encode(rumqttc::Packet::Publish(publish)));
    }
    assert!(devices.iter_mut().all(|it| matches!(it.read(), Some(rumqttc::Packet::PubAck(_)))));
}

fn peak_megabytes(server: &Server) -> u64 {
    let status =
        std::fs::read_to_string(format!("/proc/{}/status", server.pid().as_raw_pid())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() * 1024 / 1_000_000
}
