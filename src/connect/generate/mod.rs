//! Made-up events, for examples and measurements.
//!
//! Invariant: events come in time order, and the same [`Fleet`] always gives the same ones.

mod devices;
mod nexmark;

use std::thread;
use std::time::{Duration, SystemTime};

use fastrand::Rng;

use self::devices::{Devices, Model};
use self::nexmark::Market;
use crate::data::{Batch, BatchBuilder, DAY, HOUR, Name, Text, Timestamp};
use crate::format::{Encoder, Style};

/// Noon on 15 January 2026. A day past the 12th shows which way round a date is written.
const START: Timestamp = Timestamp(Timestamp::UNIX_EPOCH.0 + 20_468 * DAY + 12 * HOUR);
const BATCH_ROWS: u64 = 4096;
/// The most events that are played at once, and how long to wait when none is due.
const PLAYED_ROWS: usize = 1000;
const PLAYED_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_SPAN_YEARS: f64 = 1000.0;

/// What sends the events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Kind {
    /// Thermometers that now and then fall silent: time, dspl, temp, hmdt
    Sensors,
    /// Trucks leaving plants, timed as .NET prints it: departed, truck, plant, customer, tonnes
    Trucks,
    /// Vehicles on the road: time, vehicle, speed, odometer
    Vehicles,
    /// The auction site of the Nexmark benchmark: time, kind, and one of person, auction and bid
    Nexmark,
}

impl Kind {
    /// The names of an event's fields.
    pub fn fields(self) -> Vec<Name> {
        let names: &[&str] = match self {
            Kind::Sensors => &["time", "dspl", "temp", "hmdt"],
            Kind::Trucks => &["departed", "truck", "plant", "customer", "tonnes"],
            Kind::Vehicles => &["time", "vehicle", "speed", "odometer"],
            Kind::Nexmark => &["time", "kind", "person", "auction", "bid"],
        };
        names.iter().copied().map(Name::from).collect()
    }
}

/// Everything that determines the events.
#[derive(Clone, Copy, Debug)]
pub struct Fleet {
    /// What sends the events.
    pub kind: Kind,
    /// How many devices there are. An auction site has none.
    pub devices: u32,
    /// How many events they send in all.
    pub count: u64,
    /// How many events they send in a second of event time, if not at their kind's own pace.
    pub rate: Option<f64>,
    /// Where the random numbers start.
    pub seed: u64,
}

/// The events of a [`Fleet`], as batches with a column for each of [`Kind::fields`].
pub struct Generator {
    fleet: Fleet,
    random: Rng,
    world: World,
    start: Timestamp,
    sent: u64,
}

enum World {
    Devices(Devices),
    Market(Market),
}

impl Generator {
    /// Refuses a fleet that is too large, too fast or too slow.
    pub fn new(fleet: Fleet) -> Result<Generator, String> {
        let mut random = Rng::with_seed(fleet.seed);
        let devices = |model, random| Devices::new(model, &fleet, random).map(World::Devices);
        let world = match fleet.kind {
            Kind::Sensors => devices(Model::Sensor, &mut random)?,
            Kind::Trucks => devices(Model::Truck, &mut random)?,
            Kind::Vehicles => devices(Model::Vehicle, &mut random)?,
            Kind::Nexmark => World::Market(Market::new(&fleet)?),
        };
        Ok(Generator { fleet, random, world, start: START, sent: 0 })
    }

    /// Goes on for ever, whatever the fleet's count.
    pub fn endless(self) -> Generator {
        Generator { fleet: Fleet { count: u64::MAX, ..self.fleet }, ..self }
    }

    /// Begins the events at `start`, and hands them to `send`, as JSON Lines, once the clock has
    /// reached their times.
    pub fn play<E>(
        self,
        start: Timestamp,
        mut send: impl FnMut(Vec<u8>) -> Result<(), E>,
    ) -> Result<(), E> {
        let encoder = Encoder::new(Style::Lines, None, Some(&self.fleet.kind.fields()));
        for batch in (Generator { start, ..self }) {
            let mut next = 0;
            while next < batch.len() {
                let now = Timestamp::from(SystemTime::now());
                let due = batch.times[next..].partition_point(|time| *time <= now).min(PLAYED_ROWS);
                if due == 0 {
                    thread::sleep(PLAYED_PAUSE);
                    continue;
                }
                let mut lines = Vec::new();
                (next..next + due).for_each(|row| encoder.encode(&batch, row, &mut lines));
                send(lines)?;
                next += due;
            }
        }
        Ok(())
    }
}

impl Iterator for Generator {
    type Item = Batch;

    fn next(&mut self) -> Option<Batch> {
        let rows = BATCH_ROWS.min(self.fleet.count - self.sent);
        let mut batch = BatchBuilder::new(self.fleet.kind.fields().len(), rows as usize);
        for _ in 0..rows {
            match &mut self.world {
                World::Devices(it) => it.push_event(self.start, &mut self.random, &mut batch),
                World::Market(it) => it.push_event(self.start, &mut self.random, &mut batch),
            }
        }
        self.sent += rows;
        (rows > 0).then(|| batch.finish())
    }
}

/// Refuses so many events, so far apart, that their times would leave the calendar.
fn check_span(events: f64, mean_gap_ms: f64) -> Result<(), String> {
    match events * mean_gap_ms / (365.0 * 86_400_000.0) > LONGEST_SPAN_YEARS {
        true => Err(format!("these events would take more than {LONGEST_SPAN_YEARS} years")),
        false => Ok(()),
    }
}

/// `2026-01-15T12:00:00.250Z`
fn iso(time: Timestamp) -> Text {
    let mut text = time.to_ascii();
    text[23] = b'Z';
    Text::from_utf8(&text[..24]).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{SECOND, Value};

    fn events(kind: Kind, seed: u64) -> Vec<(Timestamp, Vec<Value>)> {
        let fleet = Fleet { kind, devices: 50, count: 5000, rate: Some(0.05), seed };
        let rows =
            |batch: Batch| (0..batch.len()).map(move |at| (batch.times[at], batch.values(at)));
        Generator::new(fleet).unwrap().flat_map(rows).collect()
    }

    #[test]
    fn events_are_seeded_ordered_and_paced_and_spell_their_own_time() {
        for kind in [Kind::Sensors, Kind::Trucks, Kind::Vehicles, Kind::Nexmark] {
            let all = events(kind, 1);
            assert_eq!((all.len(), &all), (5000, &events(kind, 1)));
            assert_ne!(all, events(kind, 2));
            assert!(all.is_sorted_by_key(|(time, _)| *time));
            assert!((97_000..103_000).contains(&((all[4999].0.0 - START.0) / SECOND)));
            for (time, values) in &all {
                let Value::Text(text) = &values[0] else { panic!("{values:?}") };
                assert_eq!(text.parse::<Timestamp>().unwrap().0 / SECOND, time.0 / SECOND);
            }
        }
    }

    #[test]
    fn impossible_fleets_are_refused() {
        for (devices, rate) in
            [(0, 1.0), (1, 0.0), (1, -1.0), (1, f64::NAN), (1, 201.0), (1, 1e-12)]
        {
            let fleet = Fleet { kind: Kind::Sensors, devices, count: 1, rate: Some(rate), seed: 1 };
            assert!(Generator::new(fleet).is_err(), "{devices} devices at {rate}");
        }
    }
}
