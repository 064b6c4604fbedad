//! Sources and sinks, against the real services. `.ci/services` runs the tests that need one.

#[path = "../support/mod.rs"]
mod support;

#[cfg(any(feature = "mongodb", feature = "postgres", feature = "sqlite"))]
mod database;
#[cfg(feature = "kafka")]
mod kafka;
#[cfg(feature = "kafka")]
mod kafka_secure;
#[cfg(all(feature = "kafka", feature = "postgres"))]
mod kafka_to_postgres;
#[cfg(feature = "mongodb")]
mod mongo;
mod mqtt;
#[cfg(feature = "postgres")]
mod postgres;
mod service;
mod sources;
#[cfg(feature = "sqlite")]
mod sqlite;
mod stores;
mod webhook;

use serde_json::Value;
use support::Server;

/// A running server with the hub `s`, whose jobs may reach loopback and use `${PASSWORD}`.
fn server() -> Server {
    let mut server = Server::prepare();
    server.options.extend(["--allow-host=127.0.0.1", "--allow-secret=PASSWORD"].map(String::from));
    server.prelude = "export PASSWORD=made-up";
    server.start();
    server.ok("PUT /v1/hubs/s", r#"{"partitions": 1}"#);
    server
}

/// Waits until the status of the first sink of the job `j` passes `test`, and gives it.
#[track_caller]
fn sink_when(server: &Server, test: impl Fn(&Value) -> bool) -> Value {
    support::eventually(|| server.get("/v1/jobs/j")["outputs"][0]["sink"].take(), test)
}
