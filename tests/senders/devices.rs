//! IoT Hub's device-to-cloud messages.

use freshet::gateway::amqp::value::{entry, text};
use rumqttc::mqttbytes::QoS;
use rumqttc::mqttbytes::v4::{
    Connect, ConnectReturnCode, LastWill, Packet, Publish, Subscribe, SubscribeReasonCode,
};

use super::*;

const ROUTE: &str = "POST /devices/truck-1/messages/events?api-version=2021-04-12";

fn connect(server: &Http, change: impl FnOnce(&mut Connect)) -> Result<Mqtt, ConnectReturnCode> {
    let mut hello = mqtt::hello("truck-1", &device_token("truck-1", FAR));
    change(&mut hello);
    Mqtt::connect(mqtt::socket(listener(server, "mqtt")), hello)
}

#[test]
fn queries_and_readers_see_the_device_that_signed_in_whatever_it_claims() {
    let server = fleet(1);
    let query = "SELECT n, IoTHub.ConnectionDeviceId AS device, IoTHub.MessageId AS id, \
        GetMetadataPropertyValue(fleet, 'IoTHub.ConnectionModuleId') AS module, \
        GetMetadataPropertyValue(fleet, 'User') AS own INTO out FROM fleet \
        SELECT * INTO everything FROM fleet";
    server.ok("PUT /v1/jobs/j", json!({ "query": query }));
    let posing = |n| json!({ "n": n, "iothub": { "ConnectionDeviceId": "truck-2" } }).to_string();
    let bag = "%24.mid=m1&$.ct=application%2Fjson&$.cdid=truck-2&iothub-connection-device-id=truck-2\
        &zone=b%202&none&empty=";
    assert!(truck_1(&server).publish(&format!("{TOPIC}{bag}"), posing(1)));
    let headers = [
        ("iothub-messageid", "m2"),
        ("iothub-app-zone", "7"),
        ("iothub-connection-device-id", "truck-2"),
    ];
    let token = device_token("truck-1", FAR);
    assert_eq!(signed(&server, &token, ROUTE, &headers, &posing(2)).status, 204);
    let batch = json!([{ "body": "eyJuIjozfQ==", "properties": { "iothub-app-Zone": "c" } }]);
    let headers = [("content-type", "application/vnd.microsoft.iothub.json")];
    assert_eq!(signed(&server, &token, ROUTE, &headers, &batch.to_string()).status, 204);
    let mut module = connect(&server, |hello| *hello = mqtt::hello("truck-1/gps", &token)).unwrap();
    assert!(module.publish("devices/truck-1/modules/gps/messages/events/", posing(4)));

    let row = |n, id: Option<&str>, module: Option<&str>, own| json!({ "n": n, "device": "truck-1", "id": id, "module": module, "own": own });
    let rows = json!([
        row(1, Some("m1"), None, json!({ "zone": "b 2", "none": null, "empty": "" })),
        row(2, Some("m2"), None, json!({ "zone": "7" })),
        row(3, None, None, json!({ "Zone": "c" })),
        row(4, None, Some("gps"), Value::Null),
    ]);
    server.await_rows("j", "out", rows.clone());
    let whole = Value::from(server.rows("j", "everything"));
    assert!(
        whole[0]["IoTHub"]["ConnectionDeviceId"] == "truck-1"
            && !whole.to_string().contains("truck-2")
    );
    server.write("q.sql", query);
    let (backfill, _) = server.run(
        "run q.sql --input hub://fleet --to 2999-01-01T00:00:00Z --output everything=all.json",
        0,
    );
    assert_eq!(
        backfill.lines().map(|line| line.parse::<Value>().unwrap()).collect::<Value>(),
        rows
    );
    let read = amqp_as(&server, "listen", "fleet").read(PARTITION, "", 1).unwrap();
    assert_eq!(text(entry(&read[0].annotations, "iothub-connection-device-id")), Some("truck-1"));
}

#[test]
fn whatever_a_device_may_not_do_closes_its_connection_and_stores_nothing() {
    let server = fleet(1);
    let to = |topic: &str| mqtt::encode(Packet::Publish(mqtt::publish(topic, "{}")));
    for bytes in [
        to("devices/truck-2/messages/events/"),
        to("devices/truck-1/messages/events2"),
        to("devices/truck-1/modules/gps/messages/events/"),
        to(&format!("{TOPIC}$.mid={}", "m".repeat(129))),
        mqtt::encode(Packet::Publish(mqtt::publish(TOPIC, vec![b' '; (256 << 10) + 1]))),
        mqtt::encode(Packet::Publish(Publish {
            qos: QoS::ExactlyOnce,
            ..mqtt::publish(TOPIC, "{}")
        })),
        vec![0x30, 0xff, 0xff, 0xff, 0x7f],
        vec![0xf0, 0x00],
    ] {
        let mut device = truck_1(&server);
        device.write(&bytes);
        assert_eq!(device.read(), None);
    }
    let will = LastWill::new("devices/truck-2/messages/events/", "{}", QoS::AtLeastOnce, false);
    for refusal in [
        connect(&server, |hello| hello.login.as_mut().unwrap().username = "host/truck-10/".into()),
        connect(&server, |hello| hello.last_will = Some(will)),
        connect(&server, |hello| hello.login = None),
    ] {
        assert_eq!(refusal.err(), Some(ConnectReturnCode::NotAuthorized));
    }
    let large = signed(&server, &device_token("truck-1", FAR), ROUTE, &[], &" ".repeat(300_000));
    assert!(large.status == 413 && large.json()["Message"].is_string());
    assert_eq!(stored(&server, ""), json!([]));
}

#[test]
fn a_session_goes_as_it_does_on_iot_hub() {
    let server = fleet(1);
    let with_will = |n: u8, keep_alive| {
        let will = LastWill::new(TOPIC, json!({ "n": n }).to_string(), QoS::AtLeastOnce, false);
        connect(&server, |it| (it.last_will, it.keep_alive) = (Some(will), keep_alive)).unwrap()
    };
    let mut polite = with_will(0, 600);
    let mut subscribe = Subscribe::new("devices/truck-1/messages/devicebound/#", QoS::ExactlyOnce);
    subscribe.add("#".into(), QoS::AtMostOnce).pkid = 1;
    let Some(Packet::SubAck(granted)) = polite.ask(Packet::Subscribe(subscribe)) else { panic!() };
    let codes = [SubscribeReasonCode::Success(QoS::AtLeastOnce), SubscribeReasonCode::Failure];
    assert_eq!(granted.return_codes, codes);
    assert_eq!(polite.ask(Packet::PingReq), Some(Packet::PingResp));
    let retained = Publish { retain: true, ..Publish::new(TOPIC, QoS::AtMostOnce, r#"{"n":1}"#) };
    polite.write(&mqtt::encode(Packet::Publish(retained)));
    assert_eq!(polite.ask(Packet::Disconnect), None);

    let (mut replaced, _second) = (with_will(2, 600), truck_1(&server));
    assert_eq!(replaced.read(), None);
    assert_eq!(with_will(3, 1).read(), None);
    assert_eq!(stored(&server, "/event/n"), json!([1, 2, 3]));
    let will = json!({ "iothub-MessageType": "Will" });
    assert_eq!(stored(&server, "/properties"), json!([{ "mqtt-retain": "true" }, will, will]));
}

#[test]
fn an_id_in_two_hubs_goes_by_its_key_and_then_by_the_host_name() {
    let server = fleet(1);
    for (hub, key) in [("a", "b3RoZXI="), ("host", KEY)] {
        server.ok(&format!("PUT /v1/hubs/{hub}"), "");
        server.ok(&format!("PUT /v1/hubs/{hub}/devices/truck-1"), json!({ "primary_key": key }));
    }
    for (host, key, hub) in [("host", "other", "a"), ("host.example", "secret-key", "host")] {
        let token = Signature::write(&format!("{host}/devices/truck-1"), key.as_bytes(), None, FAR);
        assert_eq!(signed(&server, &token, ROUTE, &[], "{}").status, 204);
        assert_eq!(server.get(&format!("/v1/hubs/{hub}"))["events"], 1);
    }
}
