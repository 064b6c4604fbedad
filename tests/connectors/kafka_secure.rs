//! Kafka behind TLS and SASL, as Azure's endpoint is, and reading it from a given time.

use std::fs;
use std::time::SystemTime;

use freshet::Timestamp;
use serde_json::json;

use crate::server;
use crate::service::Service;
use crate::sources::{numbered, pipe};
use crate::support::Server;

/// A server that has the broker's certificate as `files/ca.crt`, and the query `q.sql`.
fn start() -> (Service, Server) {
    let (mut broker, server) = (Service::prepare("kafka-secure"), server());
    fs::copy(broker.certify(), server.path("files/ca.crt")).unwrap();
    broker.restart();
    server.write("q.sql", "SELECT n FROM s");
    (broker, server)
}

fn produce(broker: &Service, mechanism: &str, lines: &str) {
    let (port, authority) = (broker.port, broker.path("ca.crt"));
    let command = format!(
        "kcat -P -t t -p 0 -b 127.0.0.1:{port} -X security.protocol=sasl_ssl -X ssl.ca.location={} \
         -X sasl.mechanism={mechanism} -X sasl.username=$ConnectionString -X sasl.password=made-up",
        authority.display()
    );
    pipe(&command, lines);
}

fn url(broker: &Service, password: &str, options: &str) -> String {
    format!("kafka://$ConnectionString:{password}@127.0.0.1:{}/t?{options}", broker.port)
}

#[test]
#[ignore = "needs .ci/services"]
fn each_way_of_signing_in_works_and_a_refusal_shows_no_password() {
    let (broker, server) = start();
    let run = |password: &str, options: &str, status| {
        server.run(&format!("run q.sql --input {}", url(&broker, password, options)), status)
    };
    for (mechanism, n) in ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"].into_iter().zip(0..) {
        produce(&broker, mechanism, &numbered(n..n + 1));
        let options = format!("ca=files/ca.crt&sasl={mechanism}");
        assert_eq!(run("made-up", &options, 0).0, numbered(0..n + 1).replace(' ', ""));
        let (_, refusal) = run("mistaken", &options, 1);
        assert!(refusal.contains("SaslAuthenticationFailed"), "{refusal}");
        assert!(!refusal.contains("mistaken"), "{refusal}");
    }
    assert!(run("made-up", "tls=true", 1).1.contains("UnknownIssuer"));
}

#[test]
#[ignore = "needs .ci/services"]
fn a_range_and_a_start_go_by_the_records_timestamps() {
    let (broker, server) = start();
    let [first, second, _] = [0, 1, 2].map(|n| {
        produce(&broker, "PLAIN", &numbered(n..n + 1));
        Timestamp::from(SystemTime::now())
    });
    let input = url(&broker, "made-up", "ca=files/ca.crt");
    let (rows, _) = server.run(&format!("run q.sql -i {input} --from {first} --to {second}"), 0);
    assert_eq!(rows, "{\"n\":1}\n");

    let inputs = json!({ "s": url(&broker, "${PASSWORD}", "ca=ca.crt") });
    for (name, start) in [("now", "now".into()), ("then", second.to_string())] {
        let job = json!({ "query": "SELECT n INTO out FROM s", "inputs": inputs, "start": start });
        server.ok(&format!("PUT /v1/jobs/{name}"), job);
    }
    produce(&broker, "PLAIN", &numbered(3..4));
    server.await_rows("now", "out", json!([{ "n": 3 }]));
    server.await_rows("then", "out", json!([{ "n": 2 }, { "n": 3 }]));
    assert!(!server.log().contains("made-up"));
}
