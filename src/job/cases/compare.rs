//! Compares rows as multisets, and shows how they differ.
//!
//! Fields may come in any order, but their names must match exactly. Datetimes compare as instants.
//! Two integers must be equal; other numbers may differ by a relative [`TOLERANCE`].

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::fmt::Write;

use crate::data::{Name, Record, Value, ValueRef, same_name};
use crate::format::json::write_value;

const TOLERANCE: f64 = 1e-9;
/// How many rows of each side a difference shows.
const SHOWN: usize = 5;
/// How many unexpected rows are searched for the likeness of a missing one.
const SEARCHED: usize = 1000;

/// A row in the form in which it is compared, and its place among its side's rows.
type Row = (Value, usize);

/// Describes the difference between two sets of rows, if there is one.
pub fn compare(expected: &[Record], actual: &[Record], ignored: &[Name]) -> Option<String> {
    let kept = |row: &Record| {
        let fields = row.iter().filter(|(name, _)| !ignored.iter().any(|it| same_name(it, name)));
        fields.map(|(name, value)| (name.clone(), value.clone())).collect::<Record>()
    };
    let sides = [expected, actual].map(|rows| rows.iter().map(kept).collect::<Vec<_>>());
    let rows = sides.each_ref().map(|side| {
        side.iter().map(|row| normal(&Value::Record(row.clone()))).zip(0..).collect::<Vec<Row>>()
    });
    // Nearness cannot be sorted by, so what is left after the equal rows is sorted by cluster.
    let rows = unpaired(rows, Value::clone);
    let clusters = Clusters::of(&rows);
    let [missing, unexpected] = unpaired(rows, |row| clusters.blur(row));
    if missing.is_empty() && unexpected.is_empty() {
        return None;
    }
    let [missing, unexpected] =
        [(missing, &sides[0]), (unexpected, &sides[1])].map(|(mut rows, side)| {
            rows.sort_by_key(|row| row.1);
            rows.iter().map(|row| &side[row.1]).collect::<Vec<_>>()
        });
    let mut text = format!("expected {} and got {}", count(expected.len()), actual.len());
    describe(&missing, unexpected, &mut text);
    Some(text)
}

fn count(rows: usize) -> String {
    format!("{rows} row{}", if rows == 1 { "" } else { "s" })
}

/// The same value with its fields sorted and its datetimes read.
fn normal(value: &Value) -> Value {
    match value {
        Value::Text(text) => text.parse().map_or_else(|_| value.clone(), Value::Time),
        Value::Array(items) => Value::Array(items.iter().map(normal).collect()),
        Value::Record(record) => {
            let mut fields: Vec<_> = record.iter().map(|(n, v)| (n.clone(), normal(v))).collect();
            fields.sort_by(|a, b| a.0.cmp(&b.0));
            Value::Record(fields.into_iter().collect())
        }
        other => other.clone(),
    }
}

/// Sorts both sides by `key`, and drops the pairs of alike rows that this brings together.
fn unpaired(sides: [Vec<Row>; 2], key: impl Fn(&Value) -> Value) -> [Vec<Row>; 2] {
    let [mut left, mut right] = sides.map(|rows| {
        let mut keyed: Vec<(Value, Row)> = rows.into_iter().map(|row| (key(&row.0), row)).collect();
        keyed.sort_unstable();
        keyed
    });
    let mut rest = [Vec::new(), Vec::new()];
    while let (Some(one), Some(other)) = (left.last(), right.last()) {
        if one.0 == other.0 && alike(&one.1.0, &other.1.0) {
            left.pop();
            right.pop();
        } else if one.cmp(other) == Ordering::Greater {
            rest[0].extend(left.pop().map(|(_, row)| row));
        } else {
            rest[1].extend(right.pop().map(|(_, row)| row));
        }
    }
    rest[0].extend(left.into_iter().map(|(_, row)| row));
    rest[1].extend(right.into_iter().map(|(_, row)| row));
    rest
}

fn number(value: &Value) -> Option<f64> {
    match value {
        Value::Int(int) => Some(*int as f64),
        Value::Float(float) => Some(*float),
        _ => None,
    }
}

fn near(a: f64, b: f64) -> bool {
    (a - b).abs() <= TOLERANCE * a.abs().max(b.abs())
}

fn alike(one: &Value, other: &Value) -> bool {
    let all =
        |a: &[Value], b: &[Value]| a.len() == b.len() && a.iter().zip(b).all(|(a, b)| alike(a, b));
    match (one, other) {
        (Value::Array(a), Value::Array(b)) => all(a, b),
        (Value::Record(a), Value::Record(b)) => {
            a.shape() == b.shape() && all(a.values(), b.values())
        }
        (Value::Int(a), Value::Int(b)) => a == b,
        _ => number(one).zip(number(other)).map_or(one == other, |(a, b)| near(a, b)),
    }
}

/// The least number of each run of numbers that lie near one another, in order.
struct Clusters(Vec<f64>);

impl Clusters {
    fn of(sides: &[Vec<Row>; 2]) -> Clusters {
        let mut numbers = Vec::new();
        let mut values: Vec<&Value> = sides.iter().flatten().map(|row| &row.0).collect();
        while let Some(value) = values.pop() {
            match value {
                Value::Array(items) => values.extend(items.iter()),
                Value::Record(record) => values.extend(record.values()),
                scalar => numbers.extend(number(scalar)),
            }
        }
        numbers.sort_unstable_by(f64::total_cmp);
        Clusters(numbers.chunk_by(|a, b| near(*a, *b)).map(|run| run[0]).collect())
    }

    /// The same value with each number replaced by its cluster.
    fn blur(&self, value: &Value) -> Value {
        let all =
            |values: &[Value]| values.iter().map(|value| self.blur(value)).collect::<Vec<_>>();
        match (value, number(value)) {
            (_, Some(number)) => {
                Value::Int(self.0.partition_point(|least| *least <= number) as i64)
            }
            (Value::Array(items), _) => all(items).into(),
            (Value::Record(record), _) => {
                Record::new(record.shape().clone(), all(record.values())).into()
            }
            _ => value.clone(),
        }
    }
}

/// Lists the first rows of each side, a missing row together with the unexpected one most like it.
fn describe(missing: &[&Record], mut unexpected: Vec<&Record>, text: &mut String) {
    for wanted in missing.iter().take(SHOWN) {
        let _ = write!(text, "\n  missing     {}", json(wanted));
        let candidates = unexpected.iter().take(SEARCHED).map(|row| differing(wanted, row));
        let nearest = candidates.enumerate().min_by_key(|(_, fields)| fields.len());
        let Some((index, fields)) = nearest else { continue };
        if fields.len() <= wanted.values().len().div_ceil(2) {
            let _ = write!(text, "\n  but got     {}", json(unexpected.remove(index)));
            let _ = write!(text, "\n  differs in  {}", Vec::from_iter(fields).join(", "));
        }
    }
    for row in unexpected.iter().take(SHOWN) {
        let _ = write!(text, "\n  unexpected  {}", json(row));
    }
    for (rows, side) in [(missing.len(), "missing"), (unexpected.len(), "unexpected")] {
        if rows > SHOWN {
            let _ = write!(text, "\n  and {} more {side}", rows - SHOWN);
        }
    }
}

/// The names of the fields that differ, or that only one of the rows has.
fn differing<'a>(one: &'a Record, other: &'a Record) -> BTreeSet<&'a str> {
    let lacks = |row: &Record, name: &Name, value: &Value| {
        !row.iter().any(|(own, held)| own == name && alike(&normal(held), &normal(value)))
    };
    [(one, other), (other, one)]
        .into_iter()
        .flat_map(|(a, b)| a.iter().filter(move |(name, value)| lacks(b, name, value)))
        .map(|(name, _)| name.as_str())
        .collect()
}

fn json(row: &Record) -> String {
    let mut bytes = Vec::new();
    write_value(ValueRef::Record(row), &mut bytes);
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::json::parse_value;

    fn difference(expected: &str, actual: &str) -> Option<String> {
        let rows = |text: &str| -> Vec<Record> {
            let row = |line| match parse_value(line) {
                Ok(Value::Record(record)) => record,
                other => panic!("{other:?}"),
            };
            text.lines().map(row).collect()
        };
        compare(&rows(expected), &rows(actual), &["RunId".into()])
    }

    #[test]
    fn order_spelling_rounding_and_ignored_fields_do_not_count() {
        let expected = r#"{"a":0.3,"b":1,"t":["2031-03-09T07:05:00Z"],"runid":1}
                          {"a":0.30000000000000004,"b":2,"t":null}"#;
        let actual = r#"{"t":null,"b":2.0,"a":0.3}
                        {"a":0.30000000000000004,"b":1,"t":["2031-03-09T08:05:00.000+01:00"]}"#;
        assert_eq!(difference(expected, actual), None);
    }

    #[test]
    fn repeats_types_names_and_integers_count() {
        for (expected, actual) in [
            ("{\"a\":1}\n{\"a\":1}", "{\"a\":1}"),
            (r#"{"a":1}"#, r#"{"a":"1"}"#),
            (r#"{"a":1}"#, r#"{"A":1}"#),
            (r#"{"a":null}"#, "{}"),
            (r#"{"a":1.0}"#, r#"{"a":1.00000001}"#),
            (r#"{"a":1767225600000}"#, r#"{"a":1767225600001}"#),
        ] {
            assert!(difference(expected, actual).is_some(), "{expected} and {actual}");
        }
    }

    #[test]
    fn a_missing_row_is_shown_beside_its_likeness() {
        let shown = difference(r#"{"id":1,"n":2}"#, "{\"id\":7,\"n\":8}\n{\"id\":1,\"n\":3}");
        let wanted = r#"expected 1 row and got 2
  missing     {"id":1,"n":2}
  but got     {"id":1,"n":3}
  differs in  n
  unexpected  {"id":7,"n":8}"#;
        assert_eq!(shown.unwrap(), wanted);
    }
}
