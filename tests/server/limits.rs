//! What happens past each limit, and that the server is as before afterwards.

use std::io::{self, Write};
use std::net::TcpStream;

use serde_json::json;

use crate::hubs::gzip;
use crate::support::{Answer, DEADLINE, Server, TOKEN, eventually};
use crate::{COPY, Changes, assert_has, with_hub, with_job};

const SEND: &str = "POST /v1/hubs/s/events";
const LARGEST_BODY: usize = 16 << 20;

/// A connection on which a send has been begun, and `rest` written.
fn begin_send(server: &Server, rest: &str) -> TcpStream {
    let mut socket = TcpStream::connect(server.address()).unwrap();
    socket.set_read_timeout(Some(DEADLINE)).unwrap();
    write!(socket, "{SEND} HTTP/1.1\r\nhost: h\r\nauthorization: Bearer {TOKEN}\r\n{rest}")
        .unwrap();
    socket
}

#[track_caller]
fn assert_asks_for_retry(answer: &Answer, status: u16, words: &str) {
    answer.refused(status, words);
    assert!(answer.headers.contains_key("retry-after"));
}

#[test]
fn a_body_is_limited_however_it_comes() {
    let server = with_hub();
    let mut body = format!("{{}}{}", " ".repeat(LARGEST_BODY - 2));
    assert_eq!(server.ok(SEND, &body)["count"], 1);
    body.push(' ');
    server.call(SEND, &body).refused(413, "16 MiB");
    let packed = gzip(&body.as_bytes()[..1 << 20]).repeat(1000);
    server.try_call(SEND, &[("content-encoding", "gzip")], packed).unwrap().refused(413, "16 MiB");
    let chunked = format!("transfer-encoding: chunked\r\n\r\n{:x}\r\n{body}", body.len() + 1);
    assert_has(&io::read_to_string(begin_send(&server, &chunked)).unwrap(), &["413", "16 MiB"]);
    let cut_short = begin_send(&server, "content-length: 10\r\n\r\n{}\n");
    cut_short.shutdown(std::net::Shutdown::Write).unwrap();
    io::read_to_string(cut_short).unwrap();
    assert_eq!(server.get("/v1/hubs/s")["events"], 1);
}

#[test]
fn bodies_in_flight_are_limited_together() {
    let server = with_hub();
    let head = format!("content-length: {LARGEST_BODY}\r\nexpect: 100-continue\r\n\r\n");
    let uploads = [(); 16].map(|()| begin_send(&server, &head));
    uploads.iter().for_each(|upload| _ = upload.peek(&mut [0]).unwrap());
    assert_asks_for_retry(&server.call(SEND, "{}"), 503, "bodies");
    drop(uploads);
    eventually(|| server.call(SEND, "{}"), |answer| answer.status == 201);
}

#[test]
fn subscribers_are_limited() {
    let server = with_job(json!({ "query": COPY }));
    let mut subscribers: Vec<_> = (0..256).map(|_| Changes::open(&server, "", &[])).collect();
    let request = "GET /v1/jobs/j/outputs/out/changes";
    assert_asks_for_retry(&server.call(request, ""), 503, "256 streams");
    server.ok(SEND, r#"{"n": 1}"#);
    subscribers.iter_mut().for_each(|it| assert_eq!(it.take_some(1, "n"), json!([[1, 1]])));
    subscribers.pop();
    eventually(|| server.open(request, &[], "").unwrap().status(), |status| status.is_success());
}

#[test]
fn connections_are_limited_to_half_of_the_open_files() {
    let mut server = Server::prepare();
    server.prelude = "ulimit -n 128";
    server.start();
    let idle = [(); 64].map(|()| TcpStream::connect(server.address()).unwrap());
    assert_asks_for_retry(&server.call("GET /healthz", ""), 503, "64 connections");
    drop(idle);
    eventually(|| server.call("GET /healthz", ""), |answer| answer.status == 200);
}

#[test]
fn a_slow_client_is_dropped_but_a_quiet_stream_is_kept_alive() {
    let server = with_job(json!({ "query": COPY }));
    let mut quiet = Changes::open(&server, "", &[]);
    let [in_head, in_body] = ["", "content-length: 9\r\n\r\n{"].map(|it| begin_send(&server, it));
    assert_has(&io::read_to_string(in_body).unwrap(), &["408", "too_slow"]);
    io::read_to_string(in_head).unwrap();
    assert!(quiet.lines.by_ref().take(3).any(|line| line.unwrap() == ": keep-alive"));
    server.ok(SEND, r#"{"n": 1}"#);
    assert_eq!(quiet.take_some(1, "n"), json!([[1, 1]]));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_refuses_sends_until_there_is_room() {
    use rustix::process::{Resource, Rlimit, getrlimit, prlimit};
    let mut server = Server::prepare();
    // A write past the limit on a file's size then fails much as it would on a full disk.
    server.prelude = "trap '' XFSZ";
    server.start();
    server.ok("PUT /v1/hubs/s", "");
    let (usual, body) = (getrlimit(Resource::Fsize), "{}\n".repeat(10_000));
    prlimit(Some(server.pid()), Resource::Fsize, Rlimit { current: Some(8192), ..usual }).unwrap();
    assert_asks_for_retry(&server.call(SEND, &body), 507, "disk is full");
    prlimit(Some(server.pid()), Resource::Fsize, usual).unwrap();
    server.ok(SEND, &body);
    assert_eq!(server.get("/v1/hubs/s")["events"], 10_000);
}
