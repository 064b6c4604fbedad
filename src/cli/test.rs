//! `freshet test`

use std::path::PathBuf;

use super::console::{self, count};
use super::{Failure, Status};
use crate::connect;
use crate::job::cases::{Case, Outcome, junit};

#[derive(clap::Args)]
pub struct Arguments {
    /// Folders to search, or test configurations of any name
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

pub fn main(arguments: Arguments) -> Result<Status, Failure> {
    let mut cases = Vec::new();
    for path in &arguments.paths {
        let found = Case::find(path)?;
        if found.is_empty() {
            let cause = "no case folder (one with a query.sql) and no case in a testConfig.json";
            return Err(Failure::new(Status::BadUsage, format!("{}: {cause}", path.display())));
        }
        cases.extend(found);
    }
    let progress = console::interruptible()?;
    let mut outcomes = Vec::new();
    for case in cases {
        let outcome = case.run(&progress);
        if progress.is_cancelled() {
            return Err(Failure::interrupted());
        }
        console::print(describe(&outcome))?;
        outcomes.push(outcome);
    }
    let failed = outcomes.iter().filter(|outcome| outcome.result.is_err()).count();
    console::print(format!("\n{} passed, {failed} failed\n", outcomes.len() - failed))?;
    if let Some(path) = &arguments.junit {
        let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
        let written = folder.and_then(|()| std::fs::write(path, junit(&outcomes)));
        written.map_err(|error| connect::Error::new(path.display(), error))?;
    }
    Ok(if failed == 0 { Status::Done } else { Status::Failed })
}

fn describe(Outcome { name, result, .. }: &Outcome) -> String {
    let counts = match result {
        Ok(counts) => counts,
        Err(failure) => {
            return format!("FAIL  {name}\n      {}\n", failure.replace('\n', "\n      "));
        }
    };
    let rows = counts
        .rows
        .iter()
        .map(|(output, rows)| format!("{output}: {}", count(*rows as u64, "row")));
    let rejected =
        (counts.rejected > 0).then(|| format!("{} set aside", count(counts.rejected, "event")));
    let notes: Vec<String> = rows.chain(rejected).collect();
    let notes = if notes.is_empty() { "no output is checked".into() } else { notes.join(", ") };
    format!("ok    {name} ({notes})\n")
}
