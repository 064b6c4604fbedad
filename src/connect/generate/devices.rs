//! Sensors, trucks and vehicles, each of which reports at its own pace.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use compact_str::format_compact;
use fastrand::Rng;

use super::{Fleet, check_span, iso};
use crate::data::{
    BatchBuilder, Column, HOUR, MILLISECOND, MINUTE, Origin, SECOND, Text, Timestamp, ValueRef,
};

const MOST_DEVICES: u32 = 10_000_000;
const LEAST_MEAN_GAP_MS: f64 = 5.0;
const SILENCE_SHARE: f64 = 0.03;
const SILENCE_MEAN_MS: f64 = 12_000.0;
const PLANTS: [&str; 3] = ["North", "Harbour", "Quarry"];
const CUSTOMERS: [&str; 4] = ["Bridgeworks", "City Roads", "Homebuilders", "Tunnel Group"];

#[derive(Clone, Copy, PartialEq)]
pub enum Model {
    Sensor,
    Truck,
    Vehicle,
}

struct Device {
    name: Text,
    /// A sensor's usual temperature, or a vehicle's odometer.
    level: f64,
}

pub struct Devices {
    model: Model,
    mean_gap_ms: f64,
    devices: Vec<Device>,
    /// When each device sends next, in milliseconds since the start.
    due: BinaryHeap<Reverse<(i64, u32)>>,
}

impl Devices {
    pub fn new(model: Model, fleet: &Fleet, random: &mut Rng) -> Result<Devices, String> {
        let (noun, own_gap_ms) = match model {
            Model::Sensor => ("sensor", 1000.0),
            Model::Truck => ("truck", 3_600_000.0),
            Model::Vehicle => ("vehicle", 20_000.0),
        };
        let size = f64::from(fleet.devices);
        let mean_gap_ms = fleet.rate.map_or(own_gap_ms, |rate| 1000.0 * size / rate);
        if !(1..=MOST_DEVICES).contains(&fleet.devices) {
            return Err(format!("there must be from 1 to {MOST_DEVICES} devices"));
        } else if !(LEAST_MEAN_GAP_MS..f64::INFINITY).contains(&mean_gap_ms) {
            let most = 1000.0 / LEAST_MEAN_GAP_MS;
            return Err(format!("the rate must be above 0, and at most {most} for each device"));
        }
        check_span(fleet.count as f64 / size + 1.0, mean_gap_ms)?;
        let (least, spread) =
            if model == Model::Sensor { (70.0, 36.0) } else { (2000.0, 16_000.0) };
        let device = |number| Device {
            name: format_compact!("{noun}{number}"),
            level: least + spread * random.f64(),
        };
        let devices = (0..fleet.devices).map(device).collect();
        let first = |number| Reverse(((mean_gap_ms * random.f64()) as i64, number));
        let due = (0..fleet.devices).map(first).collect();
        Ok(Devices { model, mean_gap_ms, devices, due })
    }

    /// The milliseconds from a device's event to its next. A sensor's silence is 6 to 18 seconds.
    fn gap_ms(&self, random: &mut Rng) -> i64 {
        let share = match self.model {
            Model::Sensor => SILENCE_SHARE.min(0.5 * self.mean_gap_ms / SILENCE_MEAN_MS),
            _ => 0.0,
        };
        let usual = (self.mean_gap_ms - share * SILENCE_MEAN_MS) / (1.0 - share);
        let mean = if random.f64() < share { SILENCE_MEAN_MS } else { usual };
        (mean * (0.5 + random.f64())).round() as i64
    }

    pub fn push_event(&mut self, start: Timestamp, random: &mut Rng, batch: &mut BatchBuilder) {
        let gap_ms = self.gap_ms(random);
        let Some(mut next) = self.due.peek_mut() else { return };
        let Reverse((since_start_ms, number)) = *next;
        next.0.0 += gap_ms;
        let time = start.plus(since_start_ms * MILLISECOND);
        let device = &mut self.devices[number as usize];
        let columns = batch.row(time, Origin::default(), 1);
        let tenths = |value: f64| ValueRef::Float((value * 10.0).round() / 10.0);
        match self.model {
            Model::Sensor => {
                let noise = 12.0 * (random.f64() + random.f64() - 1.0);
                let rest = [tenths(device.level + noise), ValueRef::Int(random.i64(10..=90))];
                fill(columns, &iso(time), device, rest);
            }
            Model::Truck => {
                let plant = ValueRef::Text(PLANTS[number as usize % PLANTS.len()]);
                let customer = CUSTOMERS[usize::from(random.u8(..CUSTOMERS.len() as u8))];
                let rest = [plant, ValueRef::Text(customer), tenths(8.0 + 16.0 * random.f64())];
                fill(columns, &dotnet(time), device, rest);
            }
            Model::Vehicle => {
                let speed = random.i64(0..=120);
                fill(columns, &iso(time), device, [ValueRef::Int(speed), tenths(device.level)]);
                device.level += (speed * gap_ms) as f64 / 3_600_000.0;
            }
        }
    }
}

fn fill<const N: usize>(columns: &mut [Column], time: &str, by: &Device, rest: [ValueRef<'_>; N]) {
    let values = [ValueRef::Text(time), ValueRef::Text(&by.name)].into_iter().chain(rest);
    columns.iter_mut().zip(values).for_each(|(column, value)| column.push(value));
}

/// `1/15/2026 1:07:53 PM`
fn dotnet(time: Timestamp) -> Text {
    let (date, ticks) = time.civil();
    let (month, day, year) = (date.month(), date.day(), date.year());
    let (hour, minute, second) = (ticks / HOUR, ticks / MINUTE % 60, ticks / SECOND % 60);
    let (hour, half) = ((hour + 11) % 12 + 1, if hour < 12 { "AM" } else { "PM" });
    format_compact!("{month}/{day}/{year} {hour}:{minute:02}:{second:02} {half}")
}
