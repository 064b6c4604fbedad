//! An alert for a sensor that falls silent, withdrawn when its delayed reading turns up.
//!
//! `cargo run --example silent_sensor`

use freshet::{Changes, Query, SessionOptions};

const QUERY: &str = "
    SELECT seen.sensor, seen.time AS last_seen
    FROM readings seen TIMESTAMP BY time
    LEFT JOIN readings later TIMESTAMP BY time
      ON later.sensor = seen.sensor AND DATEDIFF(second, seen, later) BETWEEN 1 AND 5
    WHERE later.sensor IS NULL";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut session = Query::compile(QUERY)?.start(SessionOptions::default())?;

    session.push("readings", r#"{"sensor": "pump", "time": "2026-05-01T08:00:00Z"}"#.parse()?)?;
    show("six seconds of silence", session.advance_to("2026-05-01T08:00:06Z".parse()?)?);

    session.push("readings", r#"{"sensor": "pump", "time": "2026-05-01T08:00:04Z"}"#.parse()?)?;
    show("a reading comes late", session.advance_to("2026-05-01T08:00:07Z".parse()?)?);

    show("the input ends", session.finish()?);
    Ok(())
}

fn show(what_happened: &str, changes: Changes) {
    println!("{what_happened}:");
    changes.rows.iter().for_each(|change| println!("  {:+} {}", change.diff, change.row));
}
