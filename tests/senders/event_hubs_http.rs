//! Event Hubs' HTTP sends.

use super::*;

const BATCH: (&str, &str) = ("content-type", "application/vnd.microsoft.servicebus.json");

fn post(server: &Http, path: &str, headers: &[(&str, &str)], body: &str) -> Answer {
    let request = format!("POST /{path}?timeout=60&api-version=2014-01");
    signed(server, &token("send", "fleet"), &request, headers, body)
}

#[test]
fn a_single_event_goes_where_its_path_or_key_says_with_its_headers_as_properties() {
    let server = fleet(4);
    let headers = [
        ("content-type", "application/atom+xml;type=entry;charset=utf-8"),
        ("BrokerProperties", r#"{"PartitionKey":"truck-1"}"#),
        ("Cookie", "a=b"),
        ("Zone", "\"7\""),
        ("Load", "2.5"),
        ("Axles", "3"),
        ("Full", "true"),
        ("Plate", "007 A"),
    ];
    let answer = post(&server, "fleet/messages", &headers, r#"{"n":1}"#);
    assert_eq!((answer.status, answer.text.as_str()), (201, ""));
    assert_eq!(post(&server, "Fleet/Partitions/2/Messages", &[], r#"{"n":2}"#).status, 201);
    assert_eq!(post(&server, "fleet/publishers/pump/messages", &[], r#"{"n":3}"#).status, 201);
    assert_eq!(stored(&server, "/event/n"), json!([1, 2, 3]));
    assert_eq!(stored(&server, "/partition"), json!([3, 2, 0]));
    assert_eq!(stored(&server, "/key"), json!(["truck-1", null, "pump"]));
    let typed = json!({ "zone": "7", "load": 2.5, "axles": 3, "full": true, "plate": "007 A" });
    assert_eq!(stored(&server, "/properties"), json!([typed, null, null]));
}

#[test]
fn a_job_reads_each_body_of_a_batch_by_itself() {
    let server = fleet(1);
    let query = "SELECT n, GetMetadataPropertyValue(fleet, '[User].[zone]') AS zone, \
        GetMetadataPropertyValue(fleet, 'EventHub.Publisher') AS publisher, \
        IoTHub.ConnectionDeviceId AS device INTO out FROM fleet";
    server.ok("PUT /v1/jobs/j", json!({ "query": query }));
    let batch = json!([
        { "Body": r#"{"n":1,"IoTHub":{"ConnectionDeviceId":"x"}}"#, "UserProperties": { "zone": "a" } },
        { "Body": r#"{"n":"# },
        { "Body": r#"[{"n":2},{"n":3}]"#, "UserProperties": { "zone": 5 } },
        { "Body": "ping" },
        { "Body": "eyJuIjo0fQ==", "IsBodyBase64": true },
        { "Body": { "n": 5 } },
    ]);
    let answer = post(&server, "fleet/publishers/p/messages", &[BATCH], &batch.to_string());
    assert_eq!(answer.status, 201);
    let zones = [json!("a"), json!(5), json!(5), Value::Null, Value::Null];
    let row = |(n, zone)| json!({ "n": n, "zone": zone, "publisher": "p", "device": null });
    server.await_rows("j", "out", (1..).zip(zones).map(row).collect());
    let rejects = server.get("/v1/jobs/j/rejects")["rejects"].take();
    assert_eq!([&rejects[0]["event"], &rejects[1]["event"]], [r#"{"n":"#, "ping"]);
    assert_eq!(stored(&server, "/text"), json!([null, r#"{"n":"#, null, null, "ping", null, null]));
}

#[test]
fn a_batch_is_routed_by_each_key_and_refused_whole() {
    let server = fleet(4);
    let keyed = |key: &str| json!({ "Body": "{}", "BrokerProperties": { "PartitionKey": key } });
    let (mixed, large) =
        (json!([keyed("truck-1"), keyed("pump")]).to_string(), " ".repeat(1 << 20));
    let long_key = json!([keyed("a"), keyed(&"k".repeat(2000))]).to_string();
    for (path, body, status, words) in [
        ("fleet", "[]", 400, "no events"),
        ("fleet", r#"[{"Body":"{}"},{"body":1}]"#, 400, "`Body`"),
        ("fleet", r#"[{"Body":"{}"},{"Body":"?","IsBodyBase64":true}]"#, 400, "event 2"),
        ("fleet", &long_key, 400, "1024 bytes"),
        ("fleet", &format!("{mixed}{large}"), 413, "1048576"),
        ("fleet/partitions/%3C4", &mixed, 400, "0 to 3, not &lt;4"),
        ("fleet/publishers/pump", &mixed, 400, "is its name"),
    ] {
        let Answer { status: given, text, .. } =
            post(&server, &format!("{path}/messages"), &[BATCH], body);
        let start = format!("<Error><Code>{status}</Code><Detail>");
        assert!(given == status && text.starts_with(&start) && text.contains(words), "{text}");
    }
    assert_eq!(post(&server, "fleet/messages", &[BATCH], &mixed).status, 201);
    assert_eq!(stored(&server, "/partition"), json!([0, 3]));
}
