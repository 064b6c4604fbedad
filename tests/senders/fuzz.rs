//! The fuzz targets of `fuzz/`, for a moment and from fixed seeds.

use crate::harness::{Harness, amqp_frames, message, mqtt_packets, texts};

/// Bytes that mean something to one of the parsers.
const TELLING: &[u8] = b"\0\x01\x40\x45\x53\x7f\xa0\xa1\xb0\xc0\xc1\xd0\xd1\xe0\xf0\xff%&=/\"{[,\n";

fn damaged(sound: &[u8], seed: u64) -> Vec<u8> {
    let (mut random, mut bytes) = (fastrand::Rng::with_seed(seed), sound.to_vec());
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..bytes.len());
        match random.u8(..8) {
            0 => _ = bytes.remove(at),
            1 => bytes.insert(at, random.u8(..)),
            2..5 => bytes[at] = TELLING[random.usize(..TELLING.len())],
            _ => bytes[at] ^= 1 << random.u8(..8),
        }
    }
    bytes
}

/// Checks that the sound input stores `events`, and then feeds it with damage.
fn fuzz(sound: &[u8], events: u64, rounds: u64, feed: impl Fn(&mut Harness, &[u8])) {
    let mut harness = Harness::new();
    feed(&mut harness, sound);
    assert_eq!(harness.checked, events);
    let scale = std::env::var("FRESHET_FUZZ_SCALE").map_or(1, |scale| scale.parse().unwrap());
    (0..rounds * scale).for_each(|seed| feed(&mut harness, &damaged(sound, seed)));
}

#[test]
fn damaged_amqp_frames() {
    fuzz(&amqp_frames(&message()).concat(), 4, 500, Harness::amqp);
}

#[test]
fn damaged_amqp_messages() {
    fuzz(&message(), 4, 500, |harness, batch| harness.amqp(&amqp_frames(batch).concat()));
}

#[test]
fn damaged_mqtt_packets() {
    fuzz(&mqtt_packets().concat(), 2, 1000, Harness::mqtt);
}

#[test]
fn damaged_tokens_and_batches() {
    for (text, events) in texts().iter().zip([2, 3, 3]) {
        fuzz(text.as_bytes(), events, 200, Harness::text);
    }
}
