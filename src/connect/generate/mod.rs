//! Made-up events from a fleet of devices, for examples and measurements.
//!
//! Invariant: events come in time order, and the same [`Fleet`] always gives the same ones.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::thread;
use std::time::{Duration, SystemTime};

use compact_str::format_compact;
use fastrand::Rng;

use crate::data::{
    Batch, BatchBuilder, Column, DAY, HOUR, MILLISECOND, MINUTE, Name, Origin, SECOND, Text,
    Timestamp, ValueRef,
};
use crate::format::{Encoder, Style};

/// Noon on 15 January 2026. A day past the 12th shows which way round a date is written.
const START: Timestamp = Timestamp(Timestamp::UNIX_EPOCH.0 + 20_468 * DAY + 12 * HOUR);
const BATCH_ROWS: u64 = 4096;
/// The most events that are played at once, and how long to wait when none is due.
const PLAYED_ROWS: usize = 1000;
const PLAYED_PAUSE: Duration = Duration::from_millis(10);
const MOST_DEVICES: u32 = 10_000_000;
const LEAST_MEAN_GAP_MS: f64 = 5.0;
const LONGEST_SPAN_YEARS: f64 = 1000.0;
const SILENCE_SHARE: f64 = 0.03;
const SILENCE_MEAN_MS: f64 = 12_000.0;
const PLANTS: [&str; 3] = ["North", "Harbour", "Quarry"];
const CUSTOMERS: [&str; 4] = ["Bridgeworks", "City Roads", "Homebuilders", "Tunnel Group"];

/// What the devices are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Kind {
    /// Thermometers that now and then fall silent: time, dspl, temp, hmdt
    Sensors,
    /// Trucks leaving plants, timed as .NET prints it: departed, truck, plant, customer, tonnes
    Trucks,
    /// Vehicles on the road: time, vehicle, speed, odometer
    Vehicles,
}

impl Kind {
    /// The names of an event's fields.
    pub fn fields(self) -> Vec<Name> {
        let names: &[&str] = match self {
            Kind::Sensors => &["time", "dspl", "temp", "hmdt"],
            Kind::Trucks => &["departed", "truck", "plant", "customer", "tonnes"],
            Kind::Vehicles => &["time", "vehicle", "speed", "odometer"],
        };
        names.iter().copied().map(Name::from).collect()
    }

    /// What one device is called, and the milliseconds between its events unless a rate is given.
    fn device(self) -> (&'static str, f64) {
        match self {
            Kind::Sensors => ("sensor", 1000.0),
            Kind::Trucks => ("truck", 3_600_000.0),
            Kind::Vehicles => ("vehicle", 20_000.0),
        }
    }
}

/// Everything that determines the events.
#[derive(Clone, Copy, Debug)]
pub struct Fleet {
    /// What the devices are.
    pub kind: Kind,
    /// How many there are.
    pub devices: u32,
    /// How many events they send in all.
    pub count: u64,
    /// How many events they send in a second of event time, if not at their kind's own pace.
    pub rate: Option<f64>,
    /// Where the random numbers start.
    pub seed: u64,
}

struct Device {
    name: Text,
    /// A sensor's usual temperature, or a vehicle's odometer.
    level: f64,
}

/// The events of a [`Fleet`], as batches with a column for each of [`Kind::fields`].
pub struct Generator {
    fleet: Fleet,
    random: Rng,
    mean_gap_ms: f64,
    devices: Vec<Device>,
    /// When each device sends next, in milliseconds since `start`.
    due: BinaryHeap<Reverse<(i64, u32)>>,
    start: Timestamp,
    sent: u64,
}

impl Generator {
    /// Refuses a fleet that is too large, too fast or too slow.
    pub fn new(fleet: Fleet) -> Result<Generator, String> {
        let (noun, own_gap_ms) = fleet.kind.device();
        let size = f64::from(fleet.devices);
        let mean_gap_ms = fleet.rate.map_or(own_gap_ms, |rate| 1000.0 * size / rate);
        let years = (fleet.count as f64 / size + 1.0) * mean_gap_ms / (365.0 * 86_400_000.0);
        if !(1..=MOST_DEVICES).contains(&fleet.devices) {
            return Err(format!("there must be from 1 to {MOST_DEVICES} devices"));
        } else if !(LEAST_MEAN_GAP_MS..f64::INFINITY).contains(&mean_gap_ms) {
            let most = 1000.0 / LEAST_MEAN_GAP_MS;
            return Err(format!("the rate must be above 0, and at most {most} for each device"));
        } else if years > LONGEST_SPAN_YEARS {
            return Err(format!("these events would take more than {LONGEST_SPAN_YEARS} years"));
        }
        let mut random = Rng::with_seed(fleet.seed);
        let (least, spread) =
            if fleet.kind == Kind::Sensors { (70.0, 36.0) } else { (2000.0, 16_000.0) };
        let device = |number| Device {
            name: format_compact!("{noun}{number}"),
            level: least + spread * random.f64(),
        };
        let devices = (0..fleet.devices).map(device).collect();
        let first = |number| Reverse(((mean_gap_ms * random.f64()) as i64, number));
        let due = (0..fleet.devices).map(first).collect();
        Ok(Generator { fleet, random, mean_gap_ms, devices, due, start: START, sent: 0 })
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

    /// The milliseconds from a device's event to its next. A sensor's silence is 6 to 18 seconds.
    fn gap_ms(&mut self) -> i64 {
        let share = match self.fleet.kind {
            Kind::Sensors => SILENCE_SHARE.min(0.5 * self.mean_gap_ms / SILENCE_MEAN_MS),
            _ => 0.0,
        };
        let usual = (self.mean_gap_ms - share * SILENCE_MEAN_MS) / (1.0 - share);
        let mean = if self.random.f64() < share { SILENCE_MEAN_MS } else { usual };
        (mean * (0.5 + self.random.f64())).round() as i64
    }

    fn push_event(&mut self, batch: &mut BatchBuilder) {
        let gap_ms = self.gap_ms();
        let Some(mut next) = self.due.peek_mut() else { return };
        let Reverse((since_start_ms, number)) = *next;
        next.0.0 += gap_ms;
        let time = self.start.plus(since_start_ms * MILLISECOND);
        let (device, random) = (&mut self.devices[number as usize], &mut self.random);
        let columns = batch.row(time, Origin::default(), 1);
        let tenths = |value: f64| ValueRef::Float((value * 10.0).round() / 10.0);
        match self.fleet.kind {
            Kind::Sensors => {
                let noise = 12.0 * (random.f64() + random.f64() - 1.0);
                let rest = [tenths(device.level + noise), ValueRef::Int(random.i64(10..=90))];
                fill(columns, &iso(time), device, rest);
            }
            Kind::Trucks => {
                let plant = ValueRef::Text(PLANTS[number as usize % PLANTS.len()]);
                let customer = CUSTOMERS[usize::from(random.u8(..CUSTOMERS.len() as u8))];
                let rest = [plant, ValueRef::Text(customer), tenths(8.0 + 16.0 * random.f64())];
                fill(columns, &dotnet(time), device, rest);
            }
            Kind::Vehicles => {
                let speed = random.i64(0..=120);
                fill(columns, &iso(time), device, [ValueRef::Int(speed), tenths(device.level)]);
                device.level += (speed * gap_ms) as f64 / 3_600_000.0;
            }
        }
    }
}

impl Iterator for Generator {
    type Item = Batch;

    fn next(&mut self) -> Option<Batch> {
        let rows = BATCH_ROWS.min(self.fleet.count - self.sent);
        let mut batch = BatchBuilder::new(self.fleet.kind.fields().len(), rows as usize);
        (0..rows).for_each(|_| self.push_event(&mut batch));
        self.sent += rows;
        (rows > 0).then(|| batch.finish())
    }
}

fn fill<const N: usize>(columns: &mut [Column], time: &str, by: &Device, rest: [ValueRef<'_>; N]) {
    let values = [ValueRef::Text(time), ValueRef::Text(&by.name)].into_iter().chain(rest);
    columns.iter_mut().zip(values).for_each(|(column, value)| column.push(value));
}

/// `2026-01-15T12:00:00.250Z`
fn iso(time: Timestamp) -> Text {
    let mut text = time.to_ascii();
    text[23] = b'Z';
    Text::from_utf8(&text[..24]).unwrap_or_default()
}

/// `1/15/2026 1:07:53 PM`
fn dotnet(time: Timestamp) -> Text {
    let (date, ticks) = time.civil();
    let (month, day, year) = (date.month(), date.day(), date.year());
    let (hour, minute, second) = (ticks / HOUR, ticks / MINUTE % 60, ticks / SECOND % 60);
    let (hour, half) = ((hour + 11) % 12 + 1, if hour < 12 { "AM" } else { "PM" });
    format_compact!("{month}/{day}/{year} {hour}:{minute:02}:{second:02} {half}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Value;

    fn events(kind: Kind, seed: u64) -> Vec<(Timestamp, Vec<Value>)> {
        let fleet = Fleet { kind, devices: 50, count: 5000, rate: Some(0.05), seed };
        let rows =
            |batch: Batch| (0..batch.len()).map(move |at| (batch.times[at], batch.values(at)));
        Generator::new(fleet).unwrap().flat_map(rows).collect()
    }

    #[test]
    fn events_are_seeded_ordered_and_paced_and_spell_their_own_time() {
        for kind in [Kind::Sensors, Kind::Trucks, Kind::Vehicles] {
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
