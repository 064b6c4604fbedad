//! `freshet run`

use std::time::Instant;

use indicatif::DecimalBytes;

use super::console::{self, count, tell};
use super::target::Target;
use super::{Failure, Status};
use crate::job::{FileRun, Job, Report, run_files};

pub fn main(target: Target) -> Result<Status, Failure> {
    let (job, plan) = target.compile()?;
    Ok(status(&execute(&job, &target.file_run(&job, plan)?)?))
}

/// Does the run, and tells the user how it goes and how it went.
pub fn execute(job: &Job, run: &FileRun) -> Result<Report, Failure> {
    let (started, progress) = (Instant::now(), console::interruptible()?);
    let report = console::showing(&progress, || run_files(run, &progress))?;
    report.warnings.iter().for_each(|warning| tell(job.render(warning)));
    tell_rejects(&report, run);
    let outputs = run.plan.outputs.iter().zip(&report.rows);
    let rows: Vec<String> = outputs
        .map(|(output, rows)| format!("{} to {}", count(*rows, "row"), output.name))
        .collect();
    let (events, bytes) = (count(report.events, "event"), DecimalBytes(report.bytes));
    let seconds = started.elapsed().as_secs_f64();
    tell(format!("read {events} ({bytes}) in {seconds:.2} s; {}", rows.join(", ")));
    Ok(report)
}

pub fn status(report: &Report) -> Status {
    if report.rejected == 0 { Status::Done } else { Status::EventsSetAside }
}

fn tell_rejects(report: &Report, run: &FileRun) {
    if report.rejected == 0 {
        return;
    }
    tell(format!("warning: set aside {}", count(report.rejected, "event")));
    report.first_rejects.iter().for_each(|reject| tell(format!("  {reject}")));
    match &run.rejects {
        Some(file) => tell(format!("  all of them are in {}", file.display())),
        None => tell("  add `--rejects FILE` to keep all of them"),
    }
}
