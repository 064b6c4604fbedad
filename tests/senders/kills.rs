//! SIGKILL while every protocol is sending.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::*;

const PROTOCOLS: [&str; 4] = ["http", "amqp", "iot-http", "mqtt"];
/// Events in a batch, where the protocol has batches.
const BATCH: u64 = 5;

/// Sends the events of one batch, and tells whether they were acknowledged.
type Sender = Box<dyn FnMut(Vec<String>) -> bool + Send>;

fn sender(server: &Http, protocol: &str) -> Sender {
    let over_http = |route, token: String, media_type, entry: fn(String) -> Value| -> Sender {
        let http = server.with_token("");
        Box::new(move |events| {
            let headers = [("authorization", token.as_str()), ("content-type", media_type)];
            let body = Value::from_iter(events.into_iter().map(entry)).to_string();
            http.try_call(route, &headers, body).is_ok_and(|answer| answer.status < 300)
        })
    };
    match protocol {
        "http" => {
            let (route, media_type) = ("POST /fleet/messages", freshet::gateway::http::BATCH);
            over_http(route, token("send", "fleet"), media_type, |event| json!({ "Body": event }))
        }
        "iot-http" => over_http(
            "POST /devices/truck-1/messages/events",
            device_token("truck-1", FAR),
            freshet::gateway::device::BATCH,
            |event| json!({ "body": event, "base64Encoded": false }),
        ),
        "amqp" => {
            let mut client = amqp_as(server, "send", "fleet");
            let link = client.sender("fleet").unwrap();
            Box::new(move |events| {
                client.send(link, &amqp::batch(events.iter().map(amqp::event))).is_ok()
            })
        }
        _ => {
            let mut device = truck_1(server);
            Box::new(move |events| device.publish(TOPIC, events.join("\n")))
        }
    }
}

#[test]
fn no_acknowledged_event_is_lost_and_no_batch_is_stored_in_part() {
    let (mut server, mut acknowledged) = (fleet(4), Vec::new());
    for life in 0..6 {
        let counts = PROTOCOLS.map(|_| AtomicU64::new(0));
        std::thread::scope(|scope| {
            for (protocol, count) in PROTOCOLS.iter().zip(&counts) {
                let mut send = sender(&server, protocol);
                scope.spawn(move || {
                    let event =
                        |n| json!({ "batch": format!("{protocol} {life} {n}") }).to_string();
                    while send(vec![event(count.load(Relaxed)); BATCH as usize]) {
                        count.fetch_add(1, Relaxed);
                    }
                });
            }
            let least = || counts.iter().map(|count| count.load(Relaxed)).min().unwrap();
            support::eventually(least, |least| *least > 20 + 7 * life);
            server.kill();
        });
        for (protocol, count) in PROTOCOLS.iter().zip(counts) {
            acknowledged.extend((0..count.into_inner()).map(|n| format!("{protocol} {life} {n}")));
        }
        server.start();
    }
    let mut found = BTreeMap::<String, u64>::new();
    for line in server.run("hub read fleet", 0).0.lines() {
        let event: Value = line.parse().unwrap();
        *found.entry(event["event"]["batch"].as_str().unwrap().into()).or_default() += 1;
    }
    assert_eq!(acknowledged.iter().find(|batch| !found.contains_key(*batch)), None);
    assert_eq!(found.iter().find(|(_, events)| **events != BATCH), None);
}
