//! Any bytes decode as JSON, and each good event is what its own text spells.

#![no_main]

use freshet::format::Format;
use freshet::format::json::{parse_value, write_value};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for (event, text) in freshet_fuzz::decode(bytes, Format::Json) {
        let mut written = Vec::new();
        write_value(event.view(), &mut written);
        for text in [text, &written] {
            let text = str::from_utf8(text).expect("a good event is UTF-8");
            assert_eq!(parse_value(text).as_ref(), Ok(&event), "{text}");
        }
    }
});
