//! Any bytes decode as CSV, or are refused.

#![no_main]

use freshet::format::Format;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    freshet_fuzz::decode(bytes, Format::Csv);
});
