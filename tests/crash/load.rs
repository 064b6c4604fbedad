//! Seeded events, and a producer that sends each batch until it is acknowledged.

use std::collections::{BTreeMap, HashSet};
use std::sync::Mutex;

use fastrand::Rng;
use freshet::{HOUR, MILLISECOND, MINUTE, SECOND, Ticks, Timestamp};
use serde_json::{Value, json};

use crate::support::{Answer, Http};

pub const DEVICES: u32 = 12;
/// Far more than `OPEN_BATCHES` and `LATEST` together, so that no event is ever set aside.
pub const REVISE_FOR: &str = "10m";

/// The event time that a batch covers. It outruns the wall clock, so events drive the watermark.
const BATCH_TIME: Ticks = 5 * SECOND;
/// How far sending may get ahead of the oldest batch that is not acknowledged.
const OPEN_BATCHES: usize = 40;
const LATEST: Ticks = 2 * MINUTE;
const START: Timestamp = Timestamp(Timestamp::UNIX_EPOCH.0 + 19_844 * 24 * HOUR);

pub struct Batch {
    pub events: Vec<Value>,
    route: String,
    /// The partition and offset of the first acknowledgement.
    pub receipt: Mutex<Option<(usize, u64)>>,
}

pub struct Load {
    rng: Rng,
    pub batches: Vec<Batch>,
    /// No device has two events at one time, since a file and a hub break such ties differently.
    taken: HashSet<(u32, Timestamp)>,
}

impl Load {
    pub fn new(rng: Rng) -> Load {
        Load { rng, batches: Vec::new(), taken: HashSet::new() }
    }

    /// Makes as many batches as may be open.
    pub fn top_up(&mut self) {
        let done = self.batches.iter().take_while(|batch| batch.is_acknowledged()).count();
        while self.batches.len() < done + OPEN_BATCHES {
            let events = (0..self.rng.usize(1..30)).filter_map(|_| self.event()).collect();
            self.push(events);
        }
    }

    /// Adds an event that closes every window, and gives a time between it and all the others.
    pub fn close(&mut self) -> String {
        let now = self.now();
        self.push(vec![
            json!({"id": -1, "device": 0, "value": 0, "t": now.plus(HOUR).to_string()}),
        ]);
        now.plus(HOUR / 2).to_string()
    }

    fn now(&self) -> Timestamp {
        START.plus(self.batches.len() as Ticks * BATCH_TIME)
    }

    fn event(&mut self) -> Option<Value> {
        let spread = if self.rng.u32(..10) == 0 { LATEST } else { BATCH_TIME };
        let time = self.now().plus(-self.rng.i64(0..spread)).round_up(100 * MILLISECOND, 0);
        let (id, device, value) = (self.taken.len(), self.rng.u32(..DEVICES), self.rng.u32(..100));
        let event = json!({"id": id, "device": device, "value": value, "t": time.to_string()});
        self.taken.insert((device, time)).then_some(event)
    }

    fn push(&mut self, events: Vec<Value>) {
        let route = match self.rng.u32(..3) {
            0 => format!("?key=gateway-{}", self.rng.u32(..5)),
            _ => String::new(),
        };
        if !events.is_empty() {
            self.batches.push(Batch { events, route, receipt: Mutex::default() });
        }
    }

    /// The batches that are not acknowledged, in order, and before them a few that are.
    pub fn next_sends(&mut self) -> Vec<usize> {
        let (done, open): (Vec<_>, Vec<_>) =
            (0..self.batches.len()).partition(|number| self.batches[*number].is_acknowledged());
        (0..2).filter_map(|_| self.rng.choice(&done).copied()).chain(open).collect()
    }

    /// Sends a batch. If it is acknowledged again, that must be as the first time.
    pub fn send(&self, http: &Http, number: usize) -> Result<Answer, ureq::Error> {
        let (batch, key) = (&self.batches[number], format!("batch-{number}"));
        let request = format!("POST /v1/hubs/readings/events{}", batch.route);
        let answer = http.try_call(&request, &[("idempotency-key", &key)], lines(&batch.events))?;
        if answer.status < 300 {
            let receipt = answer.json();
            if let Some(first) = batch.receipt.lock().unwrap().replace(place(&receipt)) {
                assert_eq!((place(&receipt), &receipt["duplicate"]), (first, &json!(true)));
            }
        }
        Ok(answer)
    }

    /// Sends all that is open to a server that is well.
    pub fn flush(&mut self, http: &Http) {
        for number in self.next_sends() {
            let answer = self.send(http, number).unwrap();
            assert!(answer.status < 300, "{answer:?}");
        }
    }

    /// Every event, by the partition and offset that its acknowledgement gave.
    pub fn acknowledged(&self) -> BTreeMap<(usize, u64), Value> {
        let mut events = BTreeMap::new();
        for batch in &self.batches {
            let (partition, first) = batch.receipt.lock().unwrap().unwrap();
            for (event, offset) in batch.events.iter().zip(first..) {
                let other = events.insert((partition, offset), event.clone());
                assert_eq!(other, None, "offset {offset} of partition {partition} was given twice");
            }
        }
        events
    }
}

impl Batch {
    pub fn is_acknowledged(&self) -> bool {
        self.receipt.lock().unwrap().is_some()
    }
}

pub fn lines<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    values.into_iter().map(|value| format!("{value}\n")).collect()
}

fn place(holder: &Value) -> (usize, u64) {
    (holder["partition"].as_u64().unwrap() as usize, holder["offset"].as_u64().unwrap())
}

/// Every event of a hub, by partition and offset.
pub fn stored(http: &Http, hub: &str) -> BTreeMap<(usize, u64), Value> {
    let (mut events, mut from) = (BTreeMap::new(), "0".to_owned());
    loop {
        let page = http.get(&format!("/v1/hubs/{hub}/events?limit=10000&offset={from}"));
        let found = page["events"].as_array().unwrap();
        if found.is_empty() {
            return events;
        }
        events.extend(found.iter().map(|entry| (place(entry), entry["event"].clone())));
        let next = page["next"].as_object().unwrap().iter();
        from =
            next.map(|(partition, at)| format!("{partition}:{at}")).collect::<Vec<_>>().join(",");
    }
}
