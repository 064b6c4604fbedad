//! Any bytes on an AMQP connection, after some sound frames or as a batch.

#![no_main]

use freshet_fuzz::harness::amqp_frames;
use freshet_fuzz::with_harness;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&sound, bytes)) = bytes.split_first() else { return };
    let frames = amqp_frames(bytes);
    let stream = match frames.get(..usize::from(sound) % 32) {
        Some(sound) => [&sound.concat(), bytes].concat(),
        None => frames.concat(),
    };
    with_harness(|harness| harness.amqp(&stream));
});
