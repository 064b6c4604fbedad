//! A query that calls a Rust function and joins reference data.
//!
//! `cargo run --example own_function`

use freshet::{CompileOptions, Query, Record, SessionOptions, Value};

const QUERY: &str = "
    SELECT site.name, AVG(udf.celsius(reading.fahrenheit)) AS celsius
    FROM readings reading TIMESTAMP BY time
    JOIN sites site ON site.id = reading.site
    GROUP BY site.name, TumblingWindow(minute, 1)";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut options = CompileOptions { references: vec!["sites".into()], ..Default::default() };
    options.functions.add_native("celsius", |arguments| match arguments {
        [Value::Int(fahrenheit)] => Ok(Value::from((*fahrenheit as f64 - 32.0) / 1.8)),
        _ => Err("expected one whole number of degrees".into()),
    });

    let references = vec![("sites".into(), vec![r#"{"id": 1, "name": "Harbour"}"#.parse()?])];
    let query = Query::compile_with(QUERY, &options)?;
    let mut session = query.start(SessionOptions { references, ..Default::default() })?;
    for fahrenheit in [Value::Int(50), Value::Int(68), Value::from("broken")] {
        let fields = [
            ("site", 1.into()),
            ("time", "2026-05-01T08:00:30Z".into()),
            ("fahrenheit", fahrenheit),
        ];
        session.push("readings", Record::from_iter(fields))?;
    }

    let changes = session.finish()?;
    changes.rows.iter().for_each(|change| println!("{} {}", change.time, change.row));
    changes.rejects.iter().for_each(|reject| println!("set aside: {}", reject.message));
    Ok(())
}
