use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, SystemTime};

use tempfile::{TempDir, tempdir};

use super::*;
use crate::data::{DAY, HOUR, Record};
use crate::format::{Decimal, Format, Options};

fn hub_with(settings: HubSettings) -> (TempDir, Arc<Hub>) {
    let folder = tempdir().unwrap();
    let (hub, _) = Hubs::open(&folder).unwrap().put("Fleet", settings).unwrap();
    (folder, hub)
}

fn hub(partitions: u32) -> (TempDir, Arc<Hub>) {
    hub_with(HubSettings { partitions, ..HubSettings::default() })
}

fn reopen(folder: &TempDir) -> Arc<Hub> {
    Hubs::open(folder).unwrap().get("fleet").unwrap()
}

fn text(body: impl Into<Vec<u8>>) -> Send {
    Send { body: body.into(), ..Send::default() }
}

fn labelled(key: impl ToString, body: &str) -> Send {
    Send { idempotency_key: Some(key.to_string()), ..text(body) }
}

/// Submits them all before waiting for any.
fn send_all(hub: &Arc<Hub>, sends: impl Iterator<Item = Send>) -> Vec<Result<Sent, HubError>> {
    let submit = |send| {
        let (done, answer) = mpsc::channel();
        hub.submit(send, move |sent| done.send(sent).unwrap());
        answer
    };
    sends.map(submit).collect::<Vec<_>>().iter().map(|answer| answer.recv().unwrap()).collect()
}

fn events(message: &Message) -> Vec<&str> {
    message.event_texts(0..u64::MAX).map(|(_, text)| str::from_utf8(text).unwrap()).collect()
}

/// Twice, since a segment is sealed in one pass and dropped in a later one.
fn expire(hub: &Hub, days_on: u64) {
    let then = SystemTime::now() + Duration::from_secs(days_on * 86_400);
    (0..2).for_each(|_| hub.enforce_retention(then).unwrap());
}

#[test]
fn events_are_found_in_any_layout() {
    let (_folder, hub) = hub(1);
    let cases: [(&str, &[&str], u32); 5] = [
        ("{\"a\":1}", &["{\"a\":1}"], 0),
        ("\u{feff}[ {\"a\":1},\r\n {\"a\":\n2} ]", &["{\"a\":1}", "{\"a\":\n2}"], 0),
        ("{\"a\":1}\n{\"a\":x}\n{\"a\":3}\n", &["{\"a\":1}", "{\"a\":x}", "{\"a\":3}"], 1),
        ("a;b\r\n1;\"x\ny\"\r\n2;z", &["1;\"x\ny\"", "2;z"], 0),
        (&"{\"a\":12345}\n".repeat(60_000), &vec!["{\"a\":12345}"; 60_000], 0),
    ];
    for (body, expected, bad) in cases {
        let sent = hub.send(text(body)).unwrap();
        assert_eq!(sent.bad, bad);
        assert_eq!(sent.first_bad.is_some_and(|cause| cause.starts_with("line 2: ")), bad > 0);
        let [message] = &hub.read(0, sent.offsets, usize::MAX).unwrap()[..] else { panic!() };
        assert_eq!((&message.body[..], &events(message)[..]), (body.as_bytes(), expected));
    }
}

#[test]
fn a_send_that_cannot_be_stored_is_refused_with_the_cause() {
    let (_folder, hub) = hub(2);
    for (send, cause) in [
        (text(""), "no events"),
        (text("[]"), "no events"),
        (text("{\"a\":"), "line 1: invalid JSON"),
        (text("Obj\x01\x04\x16avro.schema"), "Avro"),
        (Send { partition: Some(2), ..text("{}") }, "partitions 0 to 1"),
        (Send { partition: Some(0), key: Some("k".into()), ..text("{}") }, "not both"),
        (labelled("k".repeat(MAX_KEY + 1), "{}"), "at most 1024 bytes"),
    ] {
        let error = hub.send(send).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(hub.heads().kept, [0..0, 0..0]);
}

#[test]
fn a_message_is_read_back_whole_after_a_restart() {
    let (folder, hub) = hub(4);
    let format = Options {
        format: Some(Format::Csv),
        delimiter: Some(b'|'),
        decimal: Some(Decimal::Comma),
        keep_formulas: true,
    };
    let (key, properties) = (Some("truck-1".into()), Some(Record::from_iter([("Zone", 7i64)])));
    let send = Send { format, key, properties, ..text("a|b\n1,5|2\n") };
    let sent = hub.send(send.clone()).unwrap();
    assert_eq!((sent.partition, sent.offsets), (3, 0..1));
    let message = reopen(&folder).read(3, 0..1, 0).unwrap().remove(0);
    assert_eq!((message.event_text(0), message.event_text(1)), (&b"1,5|2"[..], &b""[..]));
    assert_eq!((message.format, message.arrival), (format, sent.arrival));
    assert_eq!((message.key, message.properties), (send.key, send.properties));
}

#[test]
fn each_part_is_read_by_itself() {
    let (folder, hub) = hub(1);
    let bodies: [&[u8]; 7] = [
        b"{\"a\":",
        b"1}",
        b"",
        b"[{\"a\":2},{\"a\":3}]",
        b"a\n4\n5",
        b"\0\x01\x02\x03\xff",
        b"{}",
    ];
    let mut send = Send::default();
    for (body, index) in bodies.iter().zip(0i64..) {
        send.add_part(body, Some(Record::from_iter([("part", index)])), None);
    }
    let sent = hub.send(send).unwrap();
    assert_eq!((sent.offsets, sent.bad), (0..9, 4));
    let message = reopen(&folder).read(0, 0..9, 0).unwrap().remove(0);
    let decoder = &mut crate::format::Decoder::new(&[vec!["a".into()]]);
    let events = message.events(decoder);
    let values = (0..events.positions.len()).map(|row| events.columns[0].get(row).to_string());
    assert_eq!(values.collect::<Vec<_>>(), ["2", "3", "'4'", "'5'", "NULL"]);
    let part = |offset| message.properties_at(offset).unwrap().values()[0].view().to_string();
    assert_eq!((0..9).map(part).collect::<String>(), "012334456");
    assert_eq!(
        [0, 2, 4, 7].map(|at| message.event_text(at)),
        [bodies[0], b"", b"{\"a\":3}", bodies[5]]
    );
    let lengths = [0, 2, 3, 6].map(|offset| message.events_from(offset, 9, decoder).0.len());
    assert_eq!(lengths, [1, 1, 2, 1]);
}

#[test]
fn sends_without_a_key_take_turns() {
    let (_folder, hub) = hub(3);
    let partitions = (0..6).map(|_| hub.send(text("{}")).unwrap().partition);
    assert_eq!(partitions.collect::<Vec<_>>(), [0, 1, 2, 0, 1, 2]);
}

#[test]
fn any_offset_and_any_arrival_is_found() {
    let limit = Some(200_000);
    let (folder, hub) =
        hub_with(HubSettings { partitions: 1, retention_bytes: limit, ..HubSettings::default() });
    let batch = |_| send_all(&hub, (0..300).map(|n| text("{}\n".repeat(1 + n % 3))));
    let all: Vec<Sent> = (0..5).flat_map(batch).map(Result::unwrap).collect();
    for hub in [hub, reopen(&folder)] {
        for sent in all.iter().rev().step_by(7) {
            let last = sent.offsets.end - 1;
            let [message] = &hub.read(0, last..last + 1, usize::MAX).unwrap()[..] else { panic!() };
            assert_eq!(message.offsets, sent.offsets);
            assert_eq!(hub.offset_at(0, sent.arrival).unwrap(), sent.offsets.start);
            assert_eq!(hub.offset_at(0, sent.arrival.plus(1)).unwrap(), sent.offsets.end);
        }
        let mut next = 0;
        while let Some(last) = hub.read(0, next..u64::MAX, 500).unwrap().pop() {
            assert!(last.offsets.start < next + 50);
            next = last.offsets.end;
        }
        assert_eq!(next, 3000);
    }
}

#[test]
fn a_repeated_key_gets_the_first_answer() {
    let (folder, hub) = hub(2);
    let racing = ["{x", "{}\n{x", "{}", "{}"].map(|body| labelled("a", body));
    let answers = send_all(&hub, racing.into_iter());
    assert!(matches!(answers[0], Err(HubError::Unreadable(_))));
    let first = answers[1].clone().unwrap();
    assert_eq!((first.duplicate, first.bad), (false, 1));
    let repeat = Sent { duplicate: true, ..first };
    assert!(answers[2..].iter().all(|answer| answer.as_ref().unwrap() == &repeat));

    let hub = reopen(&folder);
    assert_eq!(hub.send(labelled("a", "{}")).unwrap(), repeat);
    assert_eq!(hub.heads().kept.iter().map(|kept| kept.end).sum::<u64>(), 2);
    expire(&hub, 8);
    assert_eq!(reopen(&folder).send(labelled("a", "{}")).unwrap(), repeat);
}

#[test]
fn only_the_latest_keys_are_remembered() {
    let (_folder, hub) = hub(1);
    let (sent, mut keys) = (hub.send(text("{}")).unwrap(), Keys::default());
    (0..=REMEMBERED_KEYS as u128).for_each(|digest| keys.remember(digest, sent.clone()));
    assert_eq!([0, 1].map(|digest| keys.answer(digest).is_some()), [false, true]);
}

#[test]
fn nothing_arrives_before_a_time_that_was_settled() {
    let ((_folder, hub), sending) = (hub(3), AtomicBool::new(true));
    let (seen, all) = std::thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            let mut seen = Vec::new();
            while sending.load(Ordering::Relaxed) {
                seen.push(hub.heads());
                std::thread::sleep(Duration::from_micros(100));
            }
            seen
        });
        let sends = || (0..4).map(|n| Send { partition: Some(n % 3), ..text("{}") });
        let all: Vec<_> = (0..30).flat_map(|_| send_all(&hub, sends())).collect();
        sending.store(false, Ordering::Relaxed);
        (watcher.join().unwrap(), all)
    });
    assert!(seen.is_sorted_by_key(|heads| heads.settled));
    for sent in all.into_iter().map(Result::unwrap) {
        let mut later = seen.iter().filter(|heads| sent.arrival < heads.settled);
        assert!(later.all(|heads| sent.offsets.end <= heads.kept[sent.partition as usize].end));
    }
}

#[test]
fn arrival_times_run_on_when_the_clock_is_set_back() {
    let (folder, hub) = hub(2);
    hub.resume_from(hub.heads().settled.plus(HOUR));
    let before = hub.send(text("{}")).unwrap().arrival;
    let hub = reopen(&folder);
    let after = hub.send(text("{}")).unwrap().arrival;
    std::thread::sleep(Duration::from_millis(2));
    assert!(before < after && after.plus(10_000) < hub.heads().settled);
    expire(&hub, 8);
    assert!(after < reopen(&folder).heads().settled);
}

#[test]
fn age_drops_all_that_is_not_pinned_and_offsets_go_on() {
    let (folder, hub) = hub(1);
    for _ in 0..3 {
        hub.send(text("{}{}")).unwrap();
        expire(&hub, 6);
    }
    assert_eq!(hub.heads().kept[0], 0..6);
    hub.pin("job", &[3]);
    expire(&hub, 8);
    assert_eq!(hub.heads().kept[0], 2..6);
    assert_eq!(hub.read(0, 0..1, usize::MAX).unwrap()[0].offsets, 2..4);
    hub.unpin("job");
    expire(&hub, 8);
    let hub = reopen(&folder);
    assert_eq!(hub.heads().kept[0], 6..6);
    assert!(hub.read(0, 0..9, 0).unwrap().is_empty());
    assert_eq!(hub.send(text("{}")).unwrap().offsets, 6..7);
}

#[test]
fn size_drops_what_is_pinned_last() {
    let (_folder, hub) = hub_with(HubSettings {
        partitions: 2,
        retention: DAY,
        retention_bytes: Some(85_000),
        ..HubSettings::default()
    });
    let body = format!("{{\"a\":\"{}\"}}", "x".repeat(11_000));
    let fill = |partition, sends| {
        for _ in 0..sends {
            hub.send(Send { partition: Some(partition), ..text(&*body) }).unwrap();
        }
        expire(&hub, 0);
        hub.heads().kept
    };
    hub.pin("job", &[0, 9]);
    assert_eq!(fill(0, 5), [0..5, 0..0]);
    assert_eq!(fill(1, 5), [0..5, 3..5]);
    assert_eq!(fill(0, 3), [2..8, 4..5]);
}

#[test]
fn groups_and_settings_last_and_are_copied() {
    let (folder, copy) = (tempdir().unwrap(), tempdir().unwrap());
    let (hubs, two) =
        (Hubs::open(&folder).unwrap(), HubSettings { partitions: 2, ..<_>::default() });
    let (hub, created) = hubs.put("fleet", two).unwrap();
    let changed = HubSettings { retention: HOUR, ..two };
    assert!(created && !hubs.put("FLEET", changed).unwrap().1);
    assert!(matches!(hubs.put("fleet", HubSettings::default()), Err(HubError::Conflict(_))));
    hub.send(Send { partition: Some(1), ..labelled("a", "{}{}") }).unwrap();
    ["$Default", "Billing", "old"].iter().for_each(|name| hub.commit_group(name, 1, 2).unwrap());
    assert!(hub.delete_group("old").unwrap());
    assert!(hub.commit_group("billing", 1, 3).is_err() && hub.commit_group("../x", 1, 0).is_err());
    hubs.copy_to(&copy).unwrap();
    for again in [reopen(&folder), reopen(&copy)] {
        assert_eq!((again.id(), again.settings()), (hub.id(), changed));
        assert_eq!(Vec::from_iter(again.groups().into_keys()), ["$default", "billing"]);
        assert_eq!(
            [again.group("BILLING").unwrap(), again.group("new").unwrap()],
            [[0, 2], [0, 0]]
        );
        assert!(again.send(labelled("a", "{}")).unwrap().duplicate);
    }
}

#[test]
fn a_deleted_hub_never_touches_its_successor() {
    let folder = tempdir().unwrap();
    let hubs = Hubs::open(&folder).unwrap();
    let (old, _) = hubs.put("fleet", HubSettings::default()).unwrap();
    old.send(text("{}")).unwrap();
    hubs.delete("fleet").unwrap();
    assert!(Hubs::open(&folder).unwrap().list().is_empty());
    let (new, _) = hubs.put("fleet", HubSettings::default()).unwrap();
    assert_ne!(old.id(), new.id());
    assert!(matches!(old.send(text("{}")), Err(HubError::NotFound(_))));
    assert!(matches!(old.read(0, 0..1, 0), Err(HubError::NotFound(_))));
    assert!(matches!(old.commit_group("a", 0, 0), Err(HubError::NotFound(_))));
    assert!(reopen(&folder).heads().kept.iter().all(Range::is_empty));
}

#[test]
fn a_full_queue_refuses_and_recovers() {
    let (_folder, hub) = hub(1);
    let (answer, answers) = mpsc::channel();
    let stalled = hub.keys.lock();
    let overloaded = (0..100_000).any(|_| {
        let answer = answer.clone();
        hub.submit(labelled("a", "{}"), move |sent| _ = answer.send(sent));
        matches!(answers.try_recv(), Ok(Err(HubError::Overloaded)))
    });
    drop(stalled);
    assert!(overloaded);
    assert_eq!(hub.send(text("{}")).unwrap().offsets, 1..2);
}
