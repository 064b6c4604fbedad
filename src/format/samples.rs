//! Seeded texts for property tests: events of a few layouts, and damage to them.

use fastrand::Rng;

use super::Events;
use crate::data::{Name, Value};

const SCALARS: [&str; 22] = [
    "0",
    "-0",
    "-0.0",
    "17",
    "74.5",
    "0.000001",
    "1e3",
    "2.5E-3",
    "0.30000000000000004",
    "123456789012345678",
    "-9223372036854775808",
    "100000000000000000000.5",
    "true",
    "false",
    "null",
    r#""""#,
    r#""pump""#,
    r#""a text of well over sixteen bytes""#,
    r#""é},{✓""#,
    r#""a\"b\\\ud83d\ude00""#,
    "[]",
    r#"[{"a":1},{"a":2}]"#,
];

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

/// The keys come from `layout`, and the values from `random`.
fn object(layout: &mut Rng, random: &mut Rng, depth: usize) -> String {
    let mut keys = ["a", "B", "c", "a key of some length"];
    layout.shuffle(&mut keys);
    let fields = keys[..layout.usize(..=4)].iter().map(|key| {
        let value = match random.u8(..4) {
            _ if depth < 2 && layout.u8(..3) == 0 => object(layout, random, depth + 1),
            0 => format!("{:.*}", random.usize(..18), random.f64() * 2000.0 - 1000.0),
            _ => pick(random, &SCALARS).into(),
        };
        format!("\"{key}\":{}{value}", pick(layout, &["", "", " "]))
    });
    format!("{{{}}}", fields.collect::<Vec<_>>().join(","))
}

/// JSON as lines, as an array on one line, or pretty-printed.
pub fn json(random: &mut Rng) -> Vec<u8> {
    let layouts = [(); 3].map(|()| random.u64(..));
    let events: Vec<_> = (0..40)
        .map(|_| object(&mut Rng::with_seed(layouts[random.usize(..3)]), random, 0))
        .collect();
    let array = format!("[{}]", events.join(","));
    match random.u8(..4) {
        0 => array.into(),
        1 => serde_json::to_vec_pretty(&array.parse::<serde_json::Value>().unwrap()).unwrap(),
        _ => events.join(pick(random, &["\n", "\r\n", "\n\n", ",\n  "])).into(),
    }
}

/// CSV whose fields have line breaks in them only if `multiline`.
pub fn csv(random: &mut Rng, multiline: bool) -> Vec<u8> {
    let fields = ["", "x", "1.5", "é", "\"p,q;r\"", "\"say \"\"hi\"\"\"", "\"two\nlines\""];
    let fields = &fields[..6 + usize::from(multiline)];
    let (delimiter, end) = (pick(random, &[",", ";"]), pick(random, &["\n", "\r\n", "\r", "\n\n"]));
    let rows = (0..60).map(|_| [(); 3].map(|()| pick(random, fields)).join(delimiter) + end);
    (["a", "B", "c"].join(delimiter) + end + &rows.collect::<String>()).into()
}

/// Changes, adds or drops a few bytes.
pub fn damage(random: &mut Rng, text: &mut Vec<u8>) {
    for _ in 0..random.usize(..12) {
        let at = random.usize(8..text.len());
        let byte = *random.choice(b"{}[]\",:\\\n\r 0-.eAb\x01\xff\xc3").unwrap();
        match random.u8(..4) {
            0 => text[at] = byte,
            1 => text.insert(at, byte),
            2 => drop(text.drain(at..=at)),
            _ => drop(text.drain(at..text.len().min(at + random.usize(..10)))),
        }
    }
}

/// Some fields that the events may have.
pub fn paths(random: &mut Rng) -> Vec<Vec<Name>> {
    let path = |random: &mut Rng| {
        (0..random.usize(..3)).map(|_| pick(random, &["a", "b", "C"]).into()).collect()
    };
    (0..random.usize(..4)).map(|_| path(random)).collect()
}

/// Each event's position, and its values with `None` for those it lacks.
pub fn rows(events: &Events) -> Vec<(u64, Vec<Option<Value>>)> {
    assert!(events.columns.iter().all(|column| column.stored() == events.positions.len()));
    let values = |row: usize| {
        let columns = events.columns.iter().zip(&events.missing);
        let value = |(column, missing): (&crate::data::Column, &Vec<u32>)| {
            (!missing.contains(&(row as u32))).then(|| column.get(row).to_value())
        };
        columns.map(value).collect()
    };
    events.positions.iter().enumerate().map(|(row, position)| (*position, values(row))).collect()
}
