//! Any text either compiles to a plan that can be optimized and explained, or gets an error that
//! can be shown.

#![no_main]

use freshet::plan::{ExplainFormat, explain};
use freshet::saql::{Options, compile};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let options = Options { references: vec!["devices".into()], ..Options::default() };
    let diagnostics = match compile(text, &options) {
        Ok(plan) => {
            let optimized = plan.optimize();
            for format in [ExplainFormat::Text, ExplainFormat::Json, ExplainFormat::Dot] {
                explain(&optimized, None, format);
            }
            optimized.warnings
        }
        Err(error) => vec![error],
    };
    for diagnostic in diagnostics {
        diagnostic.render("query.sql", text);
    }
});
