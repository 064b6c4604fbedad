//! Runs a case to the end of its input files, and checks each output against a file of rows.

use std::path::PathBuf;
use std::sync::Arc;

use super::Counts;
use super::compare::compare;
use crate::connect::{FileInput, Location};
use crate::data::{Name, Record, same_name};
use crate::job::target::Job;
use crate::job::{Progress, run_files};
use crate::plan::Input;

/// The file that holds all the rows that an output must give.
#[derive(Debug)]
pub struct ExpectedFile {
    pub output: Name,
    pub path: PathBuf,
    /// Fields that are left out of the comparison.
    pub ignored: Vec<Name>,
}

/// An output that is neither in `expected` nor in `unchecked` must give no rows.
pub fn check(
    mut job: Job,
    expected: &[ExpectedFile],
    unchecked: &[Name],
    progress: &Arc<Progress>,
) -> Result<Counts, String> {
    job.outputs.defined.clear();
    let plan = job.compile()?;
    plan.inputs.iter().try_for_each(|input| file_of(&job, input).map(drop))?;
    let mut run = job.file_run(plan, None)?;
    let outputs = &run.plan.outputs;
    let has_output =
        |file: &&ExpectedFile| outputs.iter().any(|it| same_name(&it.name, &file.output));
    if let Some(stray) = expected.iter().find(|file| !has_output(file)) {
        return Err(format!("the query has no output `{}`", stray.output));
    }
    let scratch = tempfile::tempdir().map_err(|error| format!("no temporary folder: {error}"))?;
    let result_file = |index| scratch.path().join(format!("{index}.jsonl")).into();
    run.outputs = (0..outputs.len()).map(result_file).collect();
    let report = run_files(&run, progress).map_err(|error| format!("error: {error}"))?;

    let mut counts = Counts { rows: Vec::new(), rejected: report.rejected };
    let mut faults = Vec::new();
    for (output, result) in outputs.iter().zip(&run.outputs) {
        let name = &output.name;
        if unchecked.iter().any(|unchecked| same_name(unchecked, name)) {
            continue;
        }
        let actual = read_rows(result)?;
        counts.rows.push((name.clone(), actual.len()));
        let difference = match expected.iter().find(|file| same_name(&file.output, name)) {
            Some(file) => compare(&read_rows(&file.path.clone().into())?, &actual, &file.ignored),
            None => compare(&[], &actual, &[]),
        };
        faults.extend(difference.map(|difference| format!("output `{name}`: {difference}")));
    }
    if faults.is_empty() {
        return Ok(counts);
    }
    faults.extend(report.warnings.iter().map(|warning| job.render(warning)));
    faults.extend(report.first_rejects.iter().map(|reject| format!("set aside: {reject}")));
    Err(faults.join("\n"))
}

/// The file that the case gives for `input`. No option could supply one that is missing.
pub fn file_of(job: &Job, input: &Input) -> Result<Location, String> {
    job.input(input).map_err(|_| format!("the case has no file for the input `{}`", input.name))
}

/// Every row of a file. One that cannot be read is an error.
pub fn read_rows(location: &Location) -> Result<Vec<Record>, String> {
    let failed = |error| format!("error: {error}");
    let input = FileInput::open(location, 0).map_err(failed)?;
    let mut rows = Vec::new();
    for events in input.in_order(&[Vec::new()]) {
        let events = events.map_err(failed)?;
        if let Some((position, cause)) = events.bad.first() {
            let place = input.locator().place(*position).map_err(failed)?;
            return Err(format!("error: {}:{}: {cause}", place.file, place.line));
        }
        rows.extend(events.records());
    }
    Ok(rows)
}
