//! Runs a case from real files, which must give the reference's rows in order, and the same bytes
//! on any number of workers.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use freshet::data::{Record, Value};
use freshet::format::json::parse_value;
use freshet::job::{FileRun, run_files};
use freshet::plan::Plan;

use crate::case::{Action, Case, Failure};
use crate::compare::{self, json};
use crate::generate::TABLE;
use crate::reference::{self, Event};

/// Gives the number of rows in the answer.
pub fn check(case: &Case, plan: &Plan) -> Result<usize, Failure> {
    let folder = tempfile::tempdir()?;
    let events = write_inputs(case, plan, folder.path())?;
    let answer = reference::evaluate(plan, &events).ok_or(Failure::TooLarge)?;
    let (outputs, rejected) = run(plan, folder.path(), 1)?;
    for (output, text) in plan.outputs.iter().zip(&outputs) {
        let got = text.lines().map(parse_value).collect::<Result<Vec<_>, _>>()?;
        let wanted = (answer.rows.iter().filter(|row| row.output == output.name))
            .map(|row| parse_value(&json(&row.record)))
            .collect::<Result<Vec<_>, _>>()?;
        compare::lists(&got, &wanted, compare::same_row, json)?;
    }
    let any = |some: bool| some.then_some("some rows").into_iter().collect();
    compare::rejects(case, &any(!rejected.is_empty()), &any(!answer.rejects.is_empty()))?;
    let first = (outputs, rejected);
    for workers in [2, 4] {
        let again = run(plan, folder.path(), workers)?;
        if again != first {
            return Err(format!("{workers} workers write {again:?}\nand one {first:?}").into());
        }
    }
    Ok(answer.rows.len())
}

/// Writes a folder for each input. An event's position is that of its first byte.
fn write_inputs(case: &Case, plan: &Plan, folder: &Path) -> Result<Vec<Event>, Failure> {
    let (mut events, mut position) = (Vec::new(), 0);
    for name in plan.inputs.iter().map(|input| &input.name) {
        fs::create_dir(folder.join(name))?;
        for (part, records) in (0..).zip(parts(case)) {
            let mut file = File::create(folder.join(name).join(format!("{part:02}.jsonl")))?;
            let saved = SystemTime::UNIX_EPOCH + Duration::from_secs(1_728_000_030 + part % 3);
            for (input, record) in records.into_iter().filter(|(input, _)| name == input) {
                let line = json(&Value::Record(record.clone())) + "\n";
                file.write_all(line.as_bytes())?;
                events.push(Event { input, record, arrival: saved.into(), position });
                position += line.len() as u64;
            }
            file.set_modified(saved)?;
        }
    }
    Ok(events)
}

/// What goes into the first file of each input, what into the second, and so on.
fn parts(case: &Case) -> Vec<Vec<(&'static str, Record)>> {
    let mut parts = vec![case.table.iter().map(|row| (TABLE, row.clone())).collect::<Vec<_>>()];
    for action in &case.actions {
        match (action, parts.last_mut()) {
            (Action::Push(_, event), Some(part)) => part.push((event.input, event.record.clone())),
            _ => parts.push(vec![]),
        }
    }
    parts
}

/// The text of each output, and of the file of rejects.
fn run(plan: &Plan, folder: &Path, workers: usize) -> Result<(Vec<String>, String), Failure> {
    let file = |name: &str| folder.join(format!("{name}-{workers}.jsonl"));
    let run = FileRun {
        plan: Arc::new(plan.optimize()),
        inputs: plan.inputs.iter().map(|input| folder.join(&input.name).into()).collect(),
        outputs: plan.outputs.iter().map(|output| file(&output.name).into()).collect(),
        workers,
        limit: None,
        range: None,
        rejects: Some(file("rejects")),
    };
    run_files(&run, &Arc::default())?;
    let outputs = plan.outputs.iter().map(|output| fs::read_to_string(file(&output.name)));
    Ok((outputs.collect::<Result<_, _>>()?, fs::read_to_string(file("rejects"))?))
}
