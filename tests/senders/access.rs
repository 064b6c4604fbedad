//! Policies, publishers and quotas, on every protocol.

use rumqttc::mqttbytes::v4::ConnectReturnCode;

use super::*;
use crate::amqp::{batch, event};

const UNAUTHORIZED: &str = "amqp:unauthorized-access";
const REVOKED: &str = "com.microsoft:publisher-revoked";
const PUBLISHER: &str = "fleet/publishers/truck-1";

/// Whether a token lets an event through to `path`. HTTP and AMQP have to agree.
#[track_caller]
fn may_send(server: &Http, token: &str, path: &str) -> bool {
    let answer = signed(server, token, &format!("POST /{path}/messages"), &[], "{}");
    let mut client = Amqp::connect(listener(server, "amqp"));
    client.put_token(path, token).unwrap();
    let sent = client.sender(path).and_then(|link| client.send(link, &event("{}")));
    match (answer.status, sent.as_ref().map_err(String::as_str)) {
        (201, Ok(())) => true,
        (401, Err(UNAUTHORIZED | REVOKED)) => false,
        _ => panic!("{answer:?} but {sent:?}"),
    }
}

#[test]
fn wrong_expired_and_out_of_scope_tokens_are_refused() {
    let server = fleet(1);
    server.ok("PUT /v1/hubs/fleet2", "");
    let forged = Signature::write("sb://host/fleet", b"another key", Some("send"), FAR);
    let extended = token_until("send", "fleet", 1).replace("&se=1", &format!("&se={FAR}"));
    for (token, path) in [
        (forged, "fleet"),
        (extended, "fleet"),
        ("SharedAccessSignature sr=&sig=&se=".into(), "fleet"),
        (token_until("send", "fleet", in_seconds(0)), "fleet"),
        (token("listen", "fleet"), "fleet"),
        (token("unknown", "fleet"), "fleet"),
        (token("send", "fleet"), "fleet2"),
        (token("send", "fleet2"), "fleet2"),
        (token("send", ""), "fleet"),
        (token("send", "nowhere"), "nowhere"),
        (token("send", PUBLISHER), "fleet"),
        (token("send", PUBLISHER), "fleet/partitions/0"),
        (token("send", PUBLISHER), "fleet/publishers/truck-10"),
        (device_token("truck-1", FAR), "fleet"),
    ] {
        assert!(!may_send(&server, &token, path), "{token} at {path}");
    }
    assert_eq!(stored(&server, ""), json!([]));
    assert!(may_send(&server, &token("SEND", "Fleet/"), "fleet/Partitions/0"));
    assert!(may_send(&server, &token("manage", "fleet"), PUBLISHER));
    assert_eq!(amqp_as(&server, "send", "fleet").read(PARTITION, "", 1).unwrap_err(), UNAUTHORIZED);
    assert!(!server.log().contains(KEY) && !server.log().contains("sig="));
}

#[test]
fn a_device_is_refused_on_both_protocols_unless_the_token_is_its_own() {
    let server = fleet(1);
    let is_let_in = |device: &str, token: &str| {
        let route = format!("POST /devices/{device}/messages/events");
        let socket = mqtt::socket(listener(&server, "mqtt"));
        let refusal = Mqtt::connect(socket, mqtt::hello(device, token)).err();
        match (signed(&server, token, &route, &[], "{}").status, refusal) {
            (204, None) => true,
            (401, Some(ConnectReturnCode::NotAuthorized)) => false,
            other => panic!("{other:?}"),
        }
    };
    let by_policy = |name| Signature::write("host/devices/truck-2", b"secret-key", Some(name), FAR);
    let own = device_token("truck-1", FAR);
    for (device, token) in [
        ("truck-1", device_token("truck-1", in_seconds(0))),
        ("truck-1", device_token("Truck-1", FAR)),
        ("truck-1", Signature::write("host/devices/truck-1", KEY.as_bytes(), None, FAR)),
        ("truck-1", token("send", "fleet")),
        ("truck-2", own.clone()),
        ("truck-2", device_token("truck-2", FAR)),
        ("truck-2", by_policy("send")),
        ("truck-3", device_token("truck-3", FAR)),
    ] {
        assert!(!is_let_in(device, &token), "{device} with {token}");
    }
    assert!(is_let_in("truck-1", &own) && is_let_in("truck-2", &by_policy("manage")));
    server.run("hub device set fleet truck-1 --enabled false", 0);
    assert!(!is_let_in("truck-1", &own));
    assert_eq!(stored(&server, "/key"), json!(["truck-1", "truck-2"]));
}

#[test]
fn revoking_a_publisher_ends_its_open_link_and_spares_the_others() {
    let mut server = fleet(1);
    let mut client = amqp_as(&server, "send", PUBLISHER);
    let link = client.sender(PUBLISHER).unwrap();
    client.send(link, &event("{}")).unwrap();
    let manage =
        |server: &Http, request| signed(server, &token("manage", "fleet"), request, &[], "");
    let revoke = "PUT /fleet/revokedpublishers/Truck-1";
    assert_eq!(signed(&server, &token("send", "fleet"), revoke, &[], "").status, 401);
    assert_eq!([manage(&server, revoke).status, manage(&server, revoke).status], [201, 409]);
    assert_eq!(client.send(link, &event("{}")).unwrap_err(), REVOKED);
    server.kill();
    server.start();
    assert!(!may_send(&server, &token("send", PUBLISHER), "fleet/publishers/TRUCK-1"));
    assert!(!may_send(&server, &token("send", "fleet"), PUBLISHER));
    assert!(may_send(&server, &token("send", "fleet"), "fleet/publishers/truck-2"));
    assert!(manage(&server, "GET /fleet/revokedpublishers").text.contains("<Name>truck-1</Name>"));
    assert_eq!(manage(&server, "DELETE /fleet/revokedpublishers/truck-1").status, 200);
    assert!(may_send(&server, &token("send", PUBLISHER), PUBLISHER));
    let publishers = stored(&server, "/system/x-opt-publisher");
    assert_eq!(publishers, json!(["truck-1", "truck-2", "truck-2", "truck-1", "truck-1"]));
}

#[test]
fn open_connections_end_with_their_key_or_their_token() {
    let server = fleet(1);
    let (mut reader, mut device) = (amqp_as(&server, "listen", "fleet"), truck_1(&server));
    reader.read(PARTITION, "", 0).unwrap();
    server.run("hub policy set fleet listen --regenerate primary", 0);
    server.run("hub device delete fleet truck-1", 0);
    server.ok("PUT /v1/hubs/fleet/devices/truck-1", json!({ "primary_key": KEY }));
    assert_eq!(reader.ending(), UNAUTHORIZED);
    assert!(!device.publish(TOPIC, "{}"));

    // A slow machine may need more than one try to sign in before the token expires.
    let sign_in = |seconds| {
        let (mut sender, soon) = (Amqp::connect(listener(&server, "amqp")), in_seconds(seconds));
        let hello = mqtt::hello("truck-1", &device_token("truck-1", soon));
        let device = Mqtt::connect(mqtt::socket(listener(&server, "mqtt")), hello).ok()?;
        sender.put_token("fleet", &token_until("send", "fleet", soon)).ok()?;
        sender.sender("fleet").is_ok().then_some((sender, device))
    };
    let (mut sender, mut device) = [2, 10, 60].into_iter().find_map(sign_in).unwrap();
    assert_eq!((sender.ending().as_str(), device.read()), (UNAUTHORIZED, None));
}

#[test]
fn the_commands_give_credentials_that_work_and_list_no_keys() {
    let server = fleet(1);
    let print = |line: &str| server.run(line, 0).0.trim().to_owned();
    let port = listener(&server, "amqp").port();
    assert_eq!(
        print("hub policy connect fleet send"),
        format!(
            "Endpoint=sb://127.0.0.1:{port}/;SharedAccessKeyName=Send;SharedAccessKey={KEY};\
             EntityPath=fleet;UseDevelopmentEmulator=true"
        )
    );
    assert_eq!(
        print("hub device connect fleet truck-1 --host iot.example"),
        format!("HostName=iot.example;DeviceId=truck-1;SharedAccessKey={KEY}")
    );
    let publisher = "hub policy connect fleet send --publisher truck-1";
    assert!(!print(publisher).contains("SharedAccessKey"));
    let own = print(&format!("{publisher} --token --key secondary"));
    assert!(may_send(&server, &own, PUBLISHER) && !may_send(&server, &own, "fleet"));
    print("hub publisher revoke fleet truck-1");
    assert_eq!(print("hub publisher revoked fleet"), r#"{"name":"truck-1"}"#);
    print("hub publisher restore fleet truck-1");
    print("hub policy set fleet send --regenerate primary");
    assert!(
        may_send(&server, &own, PUBLISHER) && !may_send(&server, &token("send", "fleet"), "fleet")
    );

    assert!(!print("hub policy set root --rights Send,listen").contains("EntityPath"));
    let root = print("hub policy connect root --token");
    assert!(may_send(&server, &root, "fleet"));
    assert_eq!(signed(&server, &root, "POST /nowhere/messages", &[], "{}").status, 404);
    assert_eq!(print("hub policy list"), r#"{"name":"root","rights":["Send","Listen"]}"#);
    print("hub policy delete root");
    assert!(!may_send(&server, &root, "fleet"));

    let device = print("hub device connect fleet truck-2 --token");
    assert_eq!(
        signed(&server, &device, "POST /devices/truck-2/messages/events", &[], "{}").status,
        204
    );
    let lists = print("hub policy list fleet") + &print("hub device list fleet");
    assert!(lists.contains("truck-2") && !lists.contains("key"), "{lists}");
    assert_eq!(server.get("/v1/hubs/fleet/devices?limit=1")["next"], "truck-1");
    server.call("PUT /v1/hubs/fleet/policies/p", "{}").refused(400, "`rights`");
    server.call("PUT /v1/hubs/fleet/policies/p", r#"{"right":["Send"]}"#).refused(400, "`right`");
    server.call("PUT /v1/hubs/fleet/devices/d", r#"{"primary_key":"?"}"#).refused(400, "base64");
    server.call("PUT /v1/hubs/fleet/devices/a%2Fb", "").refused(400, "an id has");
}

#[test]
fn a_signature_opens_the_routes_of_its_own_hub_that_its_right_allows() {
    let server = fleet(1);
    let status = |policy, request| {
        let body = if str::starts_with(request, "GET") { "" } else { "{}" };
        signed(&server, &token(policy, "fleet"), request, &[], body).status
    };
    let requests =
        ["POST /v1/hubs/fleet/events", "GET /v1/hubs/fleet/events", "GET /v1/hubs/fleet/devices"];
    assert_eq!(requests.map(|it| status("send", it)), [201, 401, 401]);
    assert_eq!(requests.map(|it| status("listen", it)), [401, 200, 401]);
    assert_eq!(requests.map(|it| status("manage", it)), [201, 200, 200]);
    let others =
        ["GET /v1/hubs", "PUT /v1/hubs/other", "PUT /v1/policies/fleet", "GET /v1/jobs/fleet"];
    assert_eq!(others.map(|it| status("manage", it)), [401; 4]);
}

#[test]
fn a_backup_has_the_rules() {
    let mut server = fleet(1);
    server.ok("PUT /v1/policies/root", json!({ "rights": ["Send"], "primary_key": KEY }));
    server.ok("PUT /v1/hubs/fleet/revoked-publishers/truck-1", "");
    let archive = server.open("POST /v1/backup", &[], "").unwrap().into_body().into_reader();
    tar::Archive::new(archive).unpack(server.path("copy")).unwrap();
    server.kill();
    std::fs::remove_dir_all(server.path("data")).unwrap();
    std::fs::rename(server.path("copy"), server.path("data")).unwrap();
    server.start();
    assert!(
        may_send(&server, &token("root", ""), "fleet") && truck_1(&server).publish(TOPIC, "{}")
    );
    assert!(!may_send(&server, &token("send", "fleet"), PUBLISHER));
}

#[test]
fn each_protocol_is_throttled_in_its_own_way() {
    let server = fleet(1);
    server.run("hub create fleet --throughput-units 1", 0);
    // This many events use up the quota for longer than the test can take.
    server.ok("POST /v1/hubs/fleet/events", "{}\n".repeat(500_000));
    server.call("POST /v1/hubs/fleet/events", "{}").refused(503, "throughput units");
    let event_hubs = signed(&server, &token("send", "fleet"), "POST /fleet/messages", &[], "{}");
    let route = "POST /devices/truck-1/messages/events";
    let iot_hub = signed(&server, &device_token("truck-1", FAR), route, &[], "{}");
    assert_eq!([event_hubs.status, iot_hub.status], [503, 429]);
    assert!([event_hubs, iot_hub].iter().all(|it| it.headers.contains_key("retry-after")));
    let (mut client, mut device) = (amqp_as(&server, "send", "fleet"), truck_1(&server));
    device.write(&mqtt::encode(rumqttc::Packet::Publish(mqtt::publish(TOPIC, "{}"))));
    let link = client.sender("fleet").unwrap();
    assert_eq!(client.send(link, &batch([event("{}")])).unwrap_err(), "com.microsoft:server-busy");
    assert_eq!(server.get("/v1/hubs/fleet")["events"], 500_000);
    server.run("hub create fleet --throughput-units 0", 0);
    assert!(matches!(device.read(), Some(rumqttc::Packet::PubAck(_))));
    client.send(link, &event("{}")).unwrap();
    assert_eq!(server.get("/v1/hubs/fleet")["events"], 500_002);
}
