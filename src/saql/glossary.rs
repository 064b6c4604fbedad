//! All that a script can call, for an editor to offer.

use serde::Serialize;

use crate::expr::aggregates::AGGREGATES;
use crate::expr::functions::FAMILIES;

/// Something that is written as a call.
#[derive(Serialize)]
pub struct Term {
    name: &'static str,
    family: &'static str,
    signature: String,
    summary: &'static str,
}

/// The calls that are part of the grammar, and so are in no registry: signatures and summaries.
const FORMS: &[(&str, &[(&str, &str)])] =
    &[("Windows", WINDOWS), ("Analytic", ANALYTIC), ("Types and NULL", CASTS), ("Events", EVENTS)];

const WINDOWS: &[(&str, &str)] = &[
    ("TumblingWindow(unit, size [, offset])", "Windows that follow each other with no overlap."),
    ("HoppingWindow(unit, size, hop [, offset])", "A window that ends at each hop."),
    ("SlidingWindow(unit, size)", "A window whenever an event enters or leaves it."),
    ("SessionWindow(unit, timeout, max)", "A window that ends after a pause in the events."),
    ("Windows(window, ...)", "Several windows at once."),
];

const ANALYTIC: &[(&str, &str)] = &[
    ("LAG(value [, back [, default]]) OVER (LIMIT DURATION(unit, n))", "An earlier row's value."),
    ("LAST(value) OVER (LIMIT DURATION(unit, n) [WHEN test])", "The latest value that passes."),
    ("ISFIRST(unit, n)", "1 for the first row of each tumbling window, else 0."),
    (
        "AnomalyDetection_SpikeAndDip(number, confidence, history, mode) OVER (...)",
        "Scores a brief departure from recent values.",
    ),
    (
        "AnomalyDetection_ChangePoint(number, confidence, history) OVER (...)",
        "Scores a lasting change in the values.",
    ),
];

const CASTS: &[(&str, &str)] = &[
    ("CAST(value AS type)", "Converts a value. If it cannot, the row is set aside."),
    ("TRY_CAST(value AS type)", "Converts a value, or gives NULL."),
];

const EVENTS: &[(&str, &str)] = &[
    ("System.Timestamp()", "The time of the row: its event's, or the end of its window."),
    ("GetMetadataPropertyValue(source, 'path')", "What the hub knows of an event."),
    ("GetArrayElements(array)", "After APPLY, a row with ArrayIndex and ArrayValue for each."),
    ("GetRecordProperties(record)", "After APPLY, a row with PropertyName and PropertyValue."),
];

/// Every built-in function, aggregate and window.
pub fn glossary() -> Vec<Term> {
    let mut terms = Vec::new();
    for (family, forms) in FORMS {
        terms.extend(forms.iter().map(|(signature, summary)| {
            let name = signature.split('(').next().unwrap_or(signature);
            Term { name, family, signature: signature.to_string(), summary }
        }));
    }
    terms.extend(AGGREGATES.iter().map(|it| Term {
        name: it.name,
        family: "Aggregates",
        signature: it.signature.into(),
        summary: it.summary,
    }));
    for (family, functions) in FAMILIES {
        terms.extend(functions.iter().map(|it| Term {
            name: it.name,
            family,
            signature: it.signature(),
            summary: it.summary,
        }));
    }
    terms
}
