//! Event Hubs and IoT Hub senders, against the real server.

mod access;
#[path = "../support/amqp.rs"]
mod amqp;
mod devices;
mod event_hubs_amqp;
mod event_hubs_http;
mod fuzz;
mod harness;
mod kills;
#[path = "../support/mqtt.rs"]
mod mqtt;
#[path = "../support/mod.rs"]
mod support;

use std::net::SocketAddr;
use std::time::{SystemTime, UNIX_EPOCH};

use amqp::Amqp;
use freshet::hub::access::Signature;
use mqtt::Mqtt;
use serde_json::{Value, json};
use support::{Answer, Http, Server};

/// The key of every policy, and of the device `truck-1`. It is `secret-key` in base64.
const KEY: &str = "c2VjcmV0LWtleQ==";
const FAR: u64 = 9_000_000_000;
const PARTITION: &str = "fleet/ConsumerGroups/$Default/Partitions/0";
const TOPIC: &str = "devices/truck-1/messages/events/";

/// A server with the hub `fleet`, a policy named after each right, and two devices.
fn fleet(partitions: u32) -> Server {
    let mut server = Server::prepare();
    server.options.extend(["--amqp-listen=127.0.0.1:0".into(), "--mqtt-listen=127.0.0.1:0".into()]);
    server.start();
    server.ok("PUT /v1/hubs/fleet", json!({ "partitions": partitions }));
    for right in ["Send", "Listen", "Manage"] {
        let policy = json!({ "rights": [right], "primary_key": KEY });
        server.ok(&format!("PUT /v1/hubs/fleet/policies/{right}"), policy);
    }
    server.ok("PUT /v1/hubs/fleet/devices/truck-1", json!({ "primary_key": KEY }));
    server.ok("PUT /v1/hubs/fleet/devices/truck-2", "");
    server
}

fn token(policy: &str, path: &str) -> String {
    token_until(policy, path, FAR)
}

fn token_until(policy: &str, path: &str, expires: u64) -> String {
    Signature::write(&format!("sb://host/{path}"), KEY.as_bytes(), Some(policy), expires)
}

/// Signed with the key of `truck-1`.
fn device_token(device: &str, expires: u64) -> String {
    Signature::write(&format!("host/devices/{device}"), b"secret-key", None, expires)
}

fn in_seconds(seconds: u64) -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() + seconds
}

fn listener(server: &Http, protocol: &str) -> SocketAddr {
    server.get("/v1/listeners")[protocol].as_str().unwrap().parse().unwrap()
}

/// A request that carries a signature.
fn signed(
    server: &Http,
    token: &str,
    request: &str,
    headers: &[(&str, &str)],
    body: &str,
) -> Answer {
    let headers = [headers, &[("authorization", token)]].concat();
    server.with_token("").try_call(request, &headers, body).unwrap()
}

/// A connection that has put a token for `path`.
fn amqp_as(server: &Http, policy: &str, path: &str) -> Amqp {
    let mut client = Amqp::connect(listener(server, "amqp"));
    assert_eq!(client.put_token(path, &token(policy, path)), Ok(202));
    client
}

fn truck_1(server: &Http) -> Mqtt {
    let hello = mqtt::hello("truck-1", &device_token("truck-1", FAR));
    Mqtt::connect(mqtt::socket(listener(server, "mqtt")), hello).unwrap()
}

/// What is at a JSON pointer in the envelope of each of the hub's events.
fn stored(server: &Http, pointer: &str) -> Value {
    let page = server.get("/v1/hubs/fleet/events");
    let events = page["events"].as_array().unwrap().iter();
    events.map(|event| event.pointer(pointer).cloned().unwrap_or_default()).collect()
}
