//! Events that crowd onto the same instants, the edges of windows, and a few keys.

use fastrand::Rng;
use freshet::data::{DAY, Record, SECOND, Timestamp, Value};
use freshet::format::json::parse_value;

use super::{one_in, pick};

const KEYS: &[&str] = &[
    "1",
    "1.0",
    r#""1""#,
    "2",
    r#""a""#,
    r#""A""#,
    "null",
    "0",
    "-0.0",
    "2.5",
    r#""2.5""#,
    "true",
    r#""""#,
    r#""a key too long to be kept inline""#,
    r#"{"p":1,"q":2}"#,
    r#"{"Q":2.0,"p":1}"#,
    "[1,2]",
];
const TEXTS: &[&str] = &[r#""a""#, r#""b""#, r#""ab""#, r#""é""#];
const INTS: &[&str] = &["0", "1", "2", "3", "-4", "7"];
const FLOATS: &[&str] = &["0.1", "0.2", "0.3", "1.0", "-2.5", "3.0", "1e-7"];
const AWKWARD: &[&str] = &[
    "1e16",
    "-1e16",
    "1",
    "1.0",
    "0.1",
    "-0.0",
    "0",
    "5e-324",
    "1e-300",
    "1e100",
    "-1e100",
    "9007199254740993",
    "1000000000.1",
    "1000000000.2",
    r#""3""#,
    r#""0.7""#,
];
const HAZARDS: &[&str] = &[
    "0",
    "1",
    "2.5",
    "9223372036854775807",
    "-9223372036854775808",
    "1.5e308",
    "-1.5e308",
    r#""7""#,
    r#""oops""#,
    r#""2024-03-01T00:00:00Z""#,
    "true",
    "[1]",
    r#"{"a":1}"#,
];
const RECORDS: &[&str] =
    &[r#"{"a":1,"b":{"c":2}}"#, r#"{"B":{"C":3.5},"A":2}"#, r#"{"a":0,"k":9}"#, "{}", "5"];
const ARRAYS: &[&str] = &["[]", "[1]", "[1,1,2.5]", r#"[{"a":1},null,{"a":2}]"#, r#""no""#];
const AREAS: &[&str] = &[
    r#""POLYGON((-1 -1, 2 -1, 2 2, -1 2, -1 -1))""#,
    r#""POLYGON((0.5 0.5, 9 0.5, 0.5 9, 0.5 0.5))""#,
    r#""POLYGON((20 20, 21 20, 21 21, 20 20))""#,
];

/// An event that is yet to be sent.
#[derive(Clone, Debug)]
pub struct Arrival {
    pub input: &'static str,
    pub record: Record,
    /// The time in its field `t`, unless that is spoilt. No clock of a query is earlier.
    pub time: Timestamp,
}

/// Events for the inputs `s` and `u`, in no order.
pub fn streams(rng: &mut Rng) -> Vec<Arrival> {
    let hot = one_in(rng, 8);
    let count = if hot { rng.usize(150..400) } else { rng.usize(1..50) };
    let seconds = (count as i64 * pick(rng, &[1, 2, 4, 8]) / 4).max(2);
    let start = Timestamp::UNIX_EPOCH.plus(20_000 * DAY + rng.i64(0..60) * SECOND);
    let fields = Fields::new(rng, hot);
    (0..count)
        .map(|id| {
            let nudge = pick(rng, &[0, 0, 0, 0, 0, 0, 1, -1, SECOND / 2, SECOND / 2]);
            let time = start.plus(rng.i64(0..seconds) * SECOND + nudge);
            let stamp = match fields.gaps && one_in(rng, 40) {
                true => pick(rng, &[None, Some("soon")]).into(),
                false => time.to_string().into(),
            };
            let own = [("id", Value::Int(id as i64)), ("t", stamp)];
            let record = own.into_iter().chain(fields.draw(rng)).collect();
            Arrival { input: pick(rng, &["s", "s", "u"]), record, time }
        })
        .collect()
}

/// Rows of reference data, whose keys can repeat.
pub fn reference_rows(rng: &mut Rng) -> Vec<Record> {
    let fields = Fields::new(rng, false);
    (0..rng.usize(0..8))
        .map(|_| fields.draw(rng).into_iter().chain([("area", draw(rng, AREAS))]).collect())
        .collect()
}

/// What each field is drawn from. Some runs keep to one type, so that typed columns are met too.
struct Fields {
    pools: [(&'static str, &'static [&'static str]); 7],
    /// Whether fields can be NULL, missing or out of order.
    gaps: bool,
}

impl Fields {
    fn new(rng: &mut Rng, hot: bool) -> Fields {
        let keys = match hot {
            true => pick(rng, &[&KEYS[..1], &KEYS[..2], &KEYS[4..5]]),
            false => pick(rng, &[KEYS, &KEYS[..4], &KEYS[..7], &KEYS[4..6], &INTS[..3]]),
        };
        let pools = [
            ("k", keys),
            ("g", &TEXTS[..rng.usize(1..=if hot { 2 } else { TEXTS.len() })]),
            ("v", pick(rng, &[INTS, FLOATS, AWKWARD, AWKWARD])),
            ("w", &INTS[..4]),
            ("x", pick(rng, &[HAZARDS, &HAZARDS[..5], &HAZARDS[..7]])),
            ("r", RECORDS),
            ("items", ARRAYS),
        ];
        Fields { pools, gaps: !one_in(rng, 3) }
    }

    fn draw(&self, rng: &mut Rng) -> Vec<(&'static str, Value)> {
        let mut fields: Vec<_> = (self.pools.iter())
            .filter_map(|(name, pool)| match rng.u32(..24) {
                0 if self.gaps => None,
                1 if self.gaps => Some((*name, Value::Null)),
                2 if self.gaps && *name == "v" => Some(("V", draw(rng, pool))),
                _ => Some((*name, draw(rng, pool))),
            })
            .collect();
        if self.gaps && one_in(rng, 10) {
            rng.shuffle(&mut fields);
        }
        fields
    }
}

fn draw(rng: &mut Rng, pool: &[&str]) -> Value {
    parse_value(pick(rng, pool)).expect("the pools hold JSON")
}
