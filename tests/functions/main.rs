//! The functions, run in whole queries, and their reference page.

mod javascript;
mod page;

use freshet::expr::aggregates::AGGREGATES;
use freshet::expr::functions::FAMILIES;
use freshet::{CompileOptions, Functions, Query, SessionOptions, Timestamp};

/// Each row's `v` as JSON, then `error: ` and the reason for each refusal of the query or of a row.
fn run(query: &str, functions: &Functions, events: &[&str]) -> Vec<String> {
    let options = CompileOptions { functions: functions.clone(), ..CompileOptions::default() };
    let query = match Query::compile_with(query, &options) {
        Ok(query) => query,
        Err(refusal) => return vec![format!("error: {refusal}")],
    };
    let mut session = query.start(SessionOptions { workers: 1, ..Default::default() }).unwrap();
    let arrival: Timestamp = "2031-03-09T07:05:00Z".parse().unwrap();
    for event in events {
        session.push_at("input", event.parse().unwrap(), arrival).unwrap();
    }
    let changes = session.finish().unwrap();
    let rows = changes.rows.iter().map(|change| change.row.to_string());
    let values = rows.map(|row| row[r#"{"v":"#.len()..row.len() - 1].to_owned());
    values.chain(changes.rejects.iter().map(|row| format!("error: {}", row.message))).collect()
}

/// Whether the one outcome is the JSON `expected`, or an error with the words after its `error: `.
fn fits(outcomes: &[String], expected: &str) -> bool {
    match (outcomes, expected.strip_prefix("error: ")) {
        ([outcome], Some(words)) => outcome.starts_with("error: ") && outcome.contains(words),
        _ => outcomes == [expected],
    }
}

/// Runs each expression as written, and again with its text hidden from the compiler, since a
/// function may take another path for a constant.
fn check<'a>(cases: impl Iterator<Item = (&'a str, &'a str)>) {
    let literal = regex::bytes::Regex::new("(?-u)'[^']*'").unwrap();
    let mut wrong = Vec::new();
    for (written, expected) in cases {
        let hidden = literal.replace_all(written.as_bytes(), b"COALESCE(nothing, $0)");
        for expression in [written, str::from_utf8(&hidden).unwrap()] {
            let query = format!("SELECT {expression} AS v FROM input");
            let outcomes = run(&query, &Functions::default(), &[r#"{"nothing": null}"#]);
            if !fits(&outcomes, expected) {
                wrong.push(format!("{expression} gave {outcomes:?}, not {expected}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn functions_give_what_their_examples_show() {
    check(FAMILIES.iter().flat_map(|(_, functions)| *functions).map(|function| function.example));
}

#[test]
fn functions_handle_their_edge_cases() {
    let lines = include_str!("edges.txt").lines();
    let cases = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    check(cases.map(|line| line.split_once(" => ").unwrap()));
}

#[test]
fn aggregates_give_what_their_examples_show() {
    for (call, expected) in AGGREGATES.iter().map(|aggregate| aggregate.example) {
        let query = format!("SELECT {call} AS v FROM input GROUP BY TumblingWindow(hour, 1)");
        let events = [r#"{"x": 10}"#, r#"{"x": 20}"#, r#"{"x": 40}"#];
        assert_eq!(run(&query, &Functions::default(), &events), [expected], "{call}");
    }
}

#[test]
fn a_wildcard_that_nearly_fits_everywhere_meets_its_limit() {
    let slow = "PATINDEX('%' + REPLICATE('a', 4000) + 'b%', REPLICATE('a', 1000000))";
    let query = format!("SELECT {slow} AS v FROM input");
    assert!(fits(&run(&query, &Functions::default(), &["{}"]), "error: limit of 50000000 steps"));
}

#[test]
fn supplied_functions_are_called_with_or_without_a_prefix() {
    let mut functions = Functions::default();
    functions.add_native("count_of", |values| Ok((values.len() as i64).into()));
    functions.add_native("len", |_| Err("out of order".into()));
    functions.add_unsupported("score", "Azure Machine Learning");
    for (call, expected) in [
        ("UDF.Count_Of(1, NULL)", "2"),
        ("count_of()", "0"),
        ("len('abc')", "3"),
        ("udf.len('abc')", "error: out of order"),
        ("udf.count_off()", "error: did you mean `udf.count_of`"),
        ("udf.score(1)", "error: cannot run: Azure Machine Learning"),
    ] {
        let outcomes = run(&format!("SELECT {call} AS v FROM input"), &functions, &["{}"]);
        assert!(fits(&outcomes, expected), "{call} gave {outcomes:?}");
    }
}
