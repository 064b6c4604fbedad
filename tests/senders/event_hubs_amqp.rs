//! Event Hubs over AMQP.

use freshet::gateway::amqp::frame::Kind;
use freshet::gateway::amqp::value::{entry, integer, text};

use super::*;
use crate::amqp::{Event, Outgoing, application, batch, data, encode, event, partition_key};

fn numbers(events: &[Event]) -> Vec<i64> {
    events
        .iter()
        .map(|it| integer(entry(&it.annotations, "x-opt-sequence-number")).unwrap())
        .collect()
}

fn describe(client: &mut Amqp, kind: &str, partition: &str) -> (u16, serde_amqp::Value) {
    let kind = format!("com.microsoft:{kind}");
    let asked =
        [("operation", "READ"), ("name", "fleet"), ("type", &kind), ("partition", partition)];
    client.ask("$management", &amqp::request(&asked.map(|(k, v)| (k, v.into())), "")).unwrap()
}

#[test]
fn readers_get_each_body_as_it_was_sent_and_numbered_with_no_gaps() {
    let mut server = fleet(1);
    let mut client = amqp_as(&server, "manage", "fleet");
    let link = client.sender("amqps://host:5671/fleet").unwrap();
    let large = format!("{{\"text\":\"{}\"}}", "x".repeat(900_000));
    let bodies: [&[u8]; 4] = [b"[{},{},{}]", b"\xff\0\x01\x02", b"", large.as_bytes()];
    client.send(link, &batch(bodies.map(event))).unwrap();
    let own = [("Zone", "b".into()), ("axles", 3i64.into()), ("full", true.into())];
    client
        .send(link, &Outgoing(0, encode(&[partition_key("k"), application(&own), data("{}")])))
        .unwrap();
    server.kill();
    server.start();
    server
        .try_call("POST /v1/hubs/fleet/events", &[("content-type", "text/csv")], "n\n1\n2")
        .unwrap();

    let mut client = amqp_as(&server, "listen", "fleet");
    let events = client.read(PARTITION, "amqp.annotation.x-opt-offset > '-1'", 7).unwrap();
    assert!(
        events.iter().map(|it| &it.body[..]).eq([&bodies[..], &[b"{}", b"n\n1", b"n\n2"]].concat())
    );
    assert_eq!(numbers(&events), [0, 1, 2, 3, 4, 5, 6]);
    assert_eq!(text(entry(&events[1].annotations, "x-opt-offset")), Some("3"));
    assert_eq!(text(entry(&events[4].annotations, "x-opt-partition-key")), Some("k"));
    assert!(own.iter().all(|(name, value)| entry(&events[4].properties, name) == value));
    let (_, partition) = describe(&mut client, "partition", "0");
    assert_eq!(integer(entry(&partition, "last_enqueued_sequence_number")), Some(6));
    assert_eq!(text(entry(&partition, "last_enqueued_offset")), Some("8"));
}

#[test]
fn a_reader_starts_at_an_offset_a_number_a_time_or_the_end() {
    let server = fleet(1);
    let mut client = amqp_as(&server, "manage", "fleet");
    let link = client.sender("fleet/Partitions/0").unwrap();
    client.send(link, &batch([event("{} {}"), event("{}")])).unwrap();
    std::thread::sleep(std::time::Duration::from_millis(2));
    client.send(link, &batch([event("{}"), event("{} {}")])).unwrap();
    let first = client.read(PARTITION, "", 1).unwrap().remove(0);
    let serde_amqp::Value::Timestamp(time) = entry(&first.annotations, "x-opt-enqueued-time")
    else {
        panic!("{first:?}")
    };
    let time = time.milliseconds();
    let beyond = Err("com.microsoft:argument-error".to_owned());
    for (group, (selector, expected)) in [
        ("offset > '0'", Ok(1)),
        ("offset >= '3'", Ok(2)),
        ("offset > '6'", beyond.clone()),
        ("sequence-number > '-1'", Ok(0)),
        ("sequence-number > '1'", Ok(2)),
        ("sequence-number >= '3'", Ok(3)),
        ("sequence-number > '4'", beyond.clone()),
        (&format!("enqueued-time > '{time}'"), Ok(2)),
        (&format!("enqueued-time >= '{time}'"), Ok(0)),
        ("colour > '1'", beyond),
    ]
    .into_iter()
    .enumerate()
    {
        let path = format!("fleet/ConsumerGroups/g{group}/Partitions/0");
        let events = client.read(&path, &format!("amqp.annotation.x-opt-{selector}"), 1);
        assert_eq!(events.map(|events| numbers(&events)[0]), expected, "{selector}");
    }
    let latest = client.attach(PARTITION, Some(("amqp.annotation.x-opt-offset > '@latest'", None)));
    client.write(&amqp::flow(latest.unwrap(), 10, 1000)).unwrap();
    server.ok("POST /v1/hubs/fleet/events", r#"{"n":1}"#);
    assert_eq!(client.receive().unwrap().body, br#"{"n":1}"#);
}

#[test]
fn a_reader_gets_no_more_than_its_credit_and_its_window_allow() {
    let server = fleet(1);
    server.ok("POST /v1/hubs/fleet/events", "{}\n".repeat(10));
    let mut client = Amqp::open(listener(&server, "amqp"), Some(("manage", KEY)), 0).unwrap();
    let link = client.attach(PARTITION, Some(("", None))).unwrap();
    for (credit, window, expected) in [(5, 2, 0..2), (5, 100, 2..5), (6, 100, 5..6)] {
        client.write(&amqp::flow(link, credit, window)).unwrap();
        let events: Vec<_> = expected.clone().map(|_| client.receive().unwrap()).collect();
        assert_eq!(numbers(&events), Vec::from_iter(expected));
        // One transfer too many would be skipped here, and so be missed above.
        let open = freshet::gateway::amqp::frame::frame;
        client
            .write(&open(1, Kind::Begin, vec![0u16.into(), 0u32.into(), 0u32.into()], &[]))
            .unwrap();
        client.expect(Kind::Begin).unwrap();
        client.write(&open(1, Kind::End, vec![], &[])).unwrap();
    }
}

#[test]
fn an_epoch_takes_a_partition_from_other_readers_of_its_group() {
    const STOLEN: &str = "amqp:link:stolen";
    let server = fleet(1);
    let [mut plain, mut owner, mut rival] = [(); 3].map(|()| amqp_as(&server, "listen", "fleet"));
    let outcomes = [(); 6].map(|()| plain.attach(PARTITION, Some(("", None))).err());
    assert_eq!(outcomes[4..], [None, Some("amqp:resource-limit-exceeded".into())]);
    owner.attach(PARTITION, Some(("", Some(2)))).unwrap();
    assert_eq!(plain.ending(), STOLEN);
    for epoch in [None, Some(1)] {
        assert_eq!(rival.attach(PARTITION, Some(("", epoch))).unwrap_err(), STOLEN);
    }
    rival.attach("fleet/ConsumerGroups/other/Partitions/0", Some(("", None))).unwrap();
    rival.attach(PARTITION, Some(("", Some(2)))).unwrap();
    assert_eq!(owner.ending(), STOLEN);
}

#[test]
fn what_is_refused_is_refused_by_name_and_the_rest_goes_on() {
    let server = fleet(2);
    let address = listener(&server, "amqp");
    assert_eq!(Amqp::open(address, Some(("send", "wrong")), 1).err().unwrap(), "sasl");
    assert_eq!(describe(&mut Amqp::connect(address), "eventhub", "").0, 401);
    let mut client = amqp_as(&server, "send", "fleet");
    assert_eq!(
        integer(entry(&describe(&mut client, "eventhub", "").1, "partition_count")),
        Some(2)
    );
    assert_eq!(
        text(entry(&describe(&mut client, "partition", "1").1, "last_enqueued_offset")),
        Some("-1")
    );
    assert_eq!(describe(&mut client, "partition", "2").0, 400);
    assert_eq!(
        client.sender("fleet/Partitions/2").unwrap_err(),
        "com.microsoft:argument-out-of-range"
    );
    assert_eq!(client.sender("fleet/elsewhere").unwrap_err(), "amqp:not-found");
    let link = client.sender("fleet").unwrap();
    let nested = [&[0, 0x53, 0x77, 0xd0, 0, 1, 0, 4, 0, 0, 0, 1][..], &[0; 1 << 16]].concat();
    for (message, condition) in [
        (event(vec![b' '; 1 << 20]), "amqp:link:message-size-exceeded"),
        (batch([event("{}"), Outgoing(0, vec![0, 0x53, 0x75, 0xa0, 9])]), "amqp:decode-error"),
        (Outgoing(0, nested), "amqp:decode-error"),
    ] {
        assert_eq!(client.send(link, &message).unwrap_err(), condition);
    }
    for (bytes, condition) in [
        (&[0x7f, 0, 0, 0, 2, 0, 0, 0][..], "amqp:connection:framing-error"),
        (&[0, 0, 0, 9, 2, 0, 0, 0, 0xff], "amqp:decode-error"),
        (
            &Vec::from_iter((0..20).flat_map(|at| amqp::attach(at, "$cbs", None))),
            "amqp:resource-limit-exceeded",
        ),
    ] {
        let mut other = Amqp::connect(address);
        other.write(bytes).unwrap();
        assert_eq!(other.ending(), condition);
    }
    client.send(link, &event("{}")).unwrap();
    assert_eq!(server.get("/v1/hubs/fleet")["events"], 1);
}

#[test]
fn a_connection_that_never_signs_in_is_closed() {
    let server = fleet(1);
    let mut known = amqp_as(&server, "send", "fleet");
    let silent = ["amqp", "mqtt"].map(|protocol| mqtt::socket(listener(&server, protocol)));
    assert_eq!(Amqp::connect(listener(&server, "amqp")).ending(), "amqp:unauthorized-access");
    assert_eq!(silent.map(|socket| std::io::read_to_string(socket).unwrap()), ["", ""]);
    known.sender("fleet").unwrap();
}
