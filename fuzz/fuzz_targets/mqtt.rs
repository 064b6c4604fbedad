//! Any bytes on an MQTT connection, after some sound packets.

#![no_main]

use freshet_fuzz::harness::mqtt_packets;
use freshet_fuzz::with_harness;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&sound, bytes)) = bytes.split_first() else { return };
    let packets = mqtt_packets();
    let sound = packets[..usize::from(sound) % packets.len()].concat();
    with_harness(|harness| harness.mqtt(&[&sound, bytes].concat()));
});
