//! Any bytes as a token, an HTTP batch, a property bag and a body.

#![no_main]

use freshet_fuzz::with_harness;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    with_harness(|harness| harness.text(bytes));
});
