//! The auction site of the Nexmark benchmark, as one stream of people, auctions and bids.
//!
//! Invariant: an event names only people and auctions that came before it.

use compact_str::format_compact;
use fastrand::Rng;

use super::{Fleet, check_span, iso};
use crate::data::{
    BatchBuilder, MILLISECOND, Name, Origin, Record, Shape, Text, Timestamp, Value, ValueRef,
};

const USUAL_RATE: f64 = 10_000.0;
/// Each round of events has one person, then the auctions, and then bids.
const ROUND_EVENTS: i64 = 50;
const ROUND_AUCTIONS: i64 = 3;
const FIRST_ID: i64 = 1000;
const ACTIVE_PEOPLE: i64 = 1000;
const OPEN_AUCTIONS: i64 = 100;
/// The first of each so many people, and auctions, is a favourite until the next comes.
const FAVOURITE_EVERY: i64 = 100;
const PLACES: [(&str, &str); 6] = [
    ("Tucson", "AZ"),
    ("Fresno", "CA"),
    ("Moscow", "ID"),
    ("Eugene", "OR"),
    ("Tacoma", "WA"),
    ("Casper", "WY"),
];
const CHANNELS: [&str; 4] = ["app", "mail", "search", "shop"];

pub struct Market {
    gap_ms: f64,
    events: i64,
    people: i64,
    auctions: i64,
    person: Shape,
    auction: Shape,
    bid: Shape,
}

impl Market {
    pub fn new(fleet: &Fleet) -> Result<Market, String> {
        let gap_ms = 1000.0 / fleet.rate.unwrap_or(USUAL_RATE);
        if !(gap_ms > 0.0 && gap_ms.is_finite()) {
            return Err("the rate must be above 0".into());
        }
        // The last auctions stay open beyond the last event.
        check_span(fleet.count as f64 + (OPEN_AUCTIONS * ROUND_EVENTS) as f64, gap_ms)?;
        let shape = |names: &str| names.split(' ').map(Name::from).collect();
        Ok(Market {
            gap_ms,
            events: 0,
            people: 0,
            auctions: 0,
            person: shape("id name email card city state extra"),
            auction: shape("id item description initial_bid reserve expires seller category extra"),
            bid: shape("auction bidder price channel url extra"),
        })
    }

    pub fn push_event(&mut self, start: Timestamp, random: &mut Rng, batch: &mut BatchBuilder) {
        let time = start.plus(self.ticks(self.events));
        let (kind, column, record) = match self.events % ROUND_EVENTS {
            0 => ("person", 0, self.person(random)),
            1..=ROUND_AUCTIONS => ("auction", 1, self.auction(time, random)),
            _ => ("bid", 2, self.bid(random)),
        };
        self.events += 1;
        let (text, mut records) = (iso(time), [ValueRef::Null; 3]);
        records[column] = ValueRef::Record(&record);
        let values = [ValueRef::Text(&text), ValueRef::Text(kind)].into_iter().chain(records);
        let columns = batch.row(time, Origin::default(), 1);
        columns.iter_mut().zip(values).for_each(|(column, value)| column.push(value));
    }

    /// How long so many events take, in whole milliseconds.
    fn ticks(&self, events: i64) -> i64 {
        (events as f64 * self.gap_ms) as i64 * MILLISECOND
    }

    fn person(&mut self, random: &mut Rng) -> Record {
        let id = FIRST_ID + self.people;
        self.people += 1;
        let (city, state) = PLACES[usize::from(random.u8(..PLACES.len() as u8))];
        let values = [
            Value::Int(id),
            Value::Text(format_compact!("{} {}", word(6, random), word(8, random))),
            Value::Text(format_compact!("{}@example.com", word(7, random))),
            Value::Text(format_compact!("{:016}", random.u64(..10_u64.pow(16)))),
            Value::Text(city.into()),
            Value::Text(state.into()),
            Value::Text(word(130, random)),
        ];
        Record::new(self.person.clone(), values)
    }

    fn auction(&mut self, time: Timestamp, random: &mut Rng) -> Record {
        let id = FIRST_ID + self.auctions;
        self.auctions += 1;
        let initial_bid = price(random);
        let open_for = random.i64(1..=2 * OPEN_AUCTIONS * ROUND_EVENTS / ROUND_AUCTIONS);
        let values = [
            Value::Int(id),
            Value::Text(word(20, random)),
            Value::Text(word(100, random)),
            Value::Int(initial_bid),
            Value::Int(initial_bid + price(random)),
            Value::Text(iso(time.plus(self.ticks(open_for) + MILLISECOND))),
            Value::Int(choose(self.people, ACTIVE_PEOPLE, 0.75, random)),
            Value::Int(random.i64(10..15)),
            Value::Text(word(330, random)),
        ];
        Record::new(self.auction.clone(), values)
    }

    fn bid(&self, random: &mut Rng) -> Record {
        let auction = choose(self.auctions, OPEN_AUCTIONS, 0.5, random);
        let channel = CHANNELS[usize::from(random.u8(..CHANNELS.len() as u8))];
        let values = [
            Value::Int(auction),
            Value::Int(choose(self.people, ACTIVE_PEOPLE, 0.75, random)),
            Value::Int(price(random)),
            Value::Text(channel.into()),
            Value::Text(format_compact!("https://example.com/{channel}/item?id={auction}")),
            Value::Text(word(30, random)),
        ];
        Record::new(self.bid.clone(), values)
    }
}

/// The id of the favourite among `count` so far, or else of one of the `recent` ones.
fn choose(count: i64, recent: i64, favourite_share: f64, random: &mut Rng) -> i64 {
    let favourite = (count - 1) / FAVOURITE_EVERY * FAVOURITE_EVERY;
    let any = random.i64((count - recent).max(0)..count);
    FIRST_ID + if random.f64() < favourite_share { favourite } else { any }
}

/// Cents, spread evenly over the powers of ten from a dollar to a million.
fn price(random: &mut Rng) -> i64 {
    libm::pow(10.0, 2.0 + 6.0 * random.f64()).round() as i64
}

/// Letters, about so many.
fn word(length: u16, random: &mut Rng) -> Text {
    (0..random.u16(length * 4 / 5..=length * 6 / 5)).map(|_| random.lowercase()).collect()
}
