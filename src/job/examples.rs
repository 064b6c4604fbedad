//! The examples of `queries/` and their sample data, for the demo and the console.

use serde::Serialize;

/// An example query.
#[derive(Serialize)]
pub struct Example {
    /// The name of its file, without the extension.
    pub name: &'static str,
    /// Its text, which begins with a comment that describes it.
    pub query: &'static str,
    /// Its stream.
    pub input: Sampled,
    /// Its reference data.
    pub reference: Option<Sampled>,
}

/// An input of an example.
#[derive(Serialize)]
pub struct Sampled {
    /// What the query calls it.
    pub alias: &'static str,
    /// Its name among the [`SAMPLES`].
    pub file: &'static str,
}

/// The stream of the demo.
pub const SENSORS: Sampled = Sampled { alias: "sensors", file: "sensors.jsonl" };
const TRUCKS: Sampled = Sampled { alias: "trucks", file: "trucks.csv" };
const VEHICLES: Sampled = Sampled { alias: "vehicles", file: "vehicles.jsonl" };
const DEVICES: Sampled = Sampled { alias: "devices", file: "devices.csv" };

macro_rules! sample {
    ($file:literal) => {
        ($file, include_str!(concat!("../../examples/data/", $file)))
    };
}

macro_rules! example {
    ($name:literal, $input:expr, $reference:expr) => {
        Example {
            name: $name,
            query: include_str!(concat!("../../queries/", $name, ".sql")),
            input: $input,
            reference: $reference,
        }
    };
}

/// The name and text of each file of sample data.
pub const SAMPLES: [(&str, &str); 4] = [
    sample!("sensors.jsonl"),
    sample!("trucks.csv"),
    sample!("vehicles.jsonl"),
    sample!("devices.csv"),
];

/// The examples, simplest first.
pub const EXAMPLES: &[Example] = &[
    example!("archive", SENSORS, None),
    example!("one-sensor", SENSORS, None),
    example!("average-temperature", SENSORS, None),
    example!("too-hot", SENSORS, None),
    example!("truck-departures", TRUCKS, None),
    example!("high-mileage", VEHICLES, None),
    example!("absence", SENSORS, None),
    example!("over-limit", SENSORS, Some(DEVICES)),
    example!("never-reported", SENSORS, Some(DEVICES)),
];
