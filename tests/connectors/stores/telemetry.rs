//! `examples/vehicle-telemetry`

use std::fs;
use std::path::Path;

use super::{Kind, Place};
use crate::mqtt::publish;
use crate::service::Service;
use crate::support::{eventually, finish};

fn example(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").join(name)).unwrap()
}

/// Each row as `FOLDER/ROW`, in order.
fn archive(place: &Place) -> Vec<String> {
    let mut rows = Vec::new();
    for (name, text) in ["north", "harbour"].iter().flat_map(|depot| place.files(depot)) {
        let (header, body) = text.split_once('\n').unwrap();
        assert_eq!(header, "time,vehicle,model,depot,speed,odometer,speeding");
        rows.extend(body.lines().map(|row| format!("{}/{row}", name.rsplit_once('/').unwrap().0)));
    }
    rows.sort();
    rows
}

fn expected(readings: &[&str]) -> Vec<String> {
    let fleet = example("vehicle-telemetry/fleet.csv");
    let row = |reading: &&str| {
        let reading: serde_json::Value = serde_json::from_str(reading).unwrap();
        let (time, vehicle) =
            (reading["time"].as_str().unwrap(), reading["vehicle"].as_str().unwrap());
        let known = fleet.lines().find(|line| line.starts_with(vehicle)).unwrap();
        let (known, limit) = known.rsplit_once(',').unwrap();
        let (speed, odometer) =
            (reading["speed"].as_i64().unwrap(), reading["odometer"].as_f64().unwrap());
        let speeding = if speed > limit.parse().unwrap() { "yes" } else { "no" };
        format!("2026/01/15/12/{time},{known},{speed},{odometer},{speeding}")
    };
    let mut rows: Vec<_> = readings.iter().map(row).collect();
    rows.sort();
    rows
}

#[test]
#[ignore = "needs .ci/services"]
fn every_reading_is_archived_once_across_a_kill_and_a_restart_of_the_store() {
    let (broker, mut place) = (Service::start("mosquitto"), Place::new(Kind::Azure));
    let job = example("vehicle-telemetry/job.toml")
        .replace(":1883/", &format!(":{}/", broker.port))
        .replace("http://127.0.0.1:10000/freshet", &place.endpoint())
        .replace("az://telemetry", "az://data")
        .replace("STORAGE_KEY", "KEY");
    place.server.write("files/job.toml", job);
    place.server.write("files/fleet.csv", example("vehicle-telemetry/fleet.csv"));
    finish(&mut place.command("job create j job.toml"), 0);

    let readings = example("data/vehicles.jsonl");
    let readings: Vec<_> = readings.lines().collect();
    let send = |range: std::ops::Range<usize>| {
        publish(&broker, "vehicles/all/telemetry", &(readings[range].join("\n") + "\n"));
    };
    send(0..100);
    eventually(|| archive(&place).len(), |rows| *rows > 0);
    send(100..150);
    place.server.kill();
    // Ten of these come for the second time.
    send(140..200);
    place.service.as_mut().unwrap().stop();
    place.server.start();
    send(200..300);
    crate::sink_when(&place.server, |sink| sink["error"].is_string());
    place.service.as_mut().unwrap().restart();
    let rows = eventually(|| archive(&place), |rows| rows.len() >= readings.len());
    assert_eq!(rows, expected(&readings));
}
