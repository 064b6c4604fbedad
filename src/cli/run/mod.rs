//! `freshet run`

mod follow;
mod processes;
mod server;

use std::time::Instant;

use indicatif::DecimalBytes;

pub use self::processes::Spread;
use super::console::{self, count, tell};
use super::target::Target;
use super::{Failure, Status};
use crate::data::Timestamp;
use crate::job::{FileRun, Job, Report, run_with_peers};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    target: Target,
    /// Read the inputs as they grow, and run until stopped or until every pipe has ended
    #[arg(long, conflicts_with_all = ["from", "to", "limit", "processes", "hosts"])]
    follow: bool,
    /// Write only the rows stamped at or after this time. With job://NAME as the target, repair that range of a server's job
    #[arg(long, value_name = "DATETIME")]
    from: Option<Timestamp>,
    /// Write only the rows stamped before this time
    #[arg(long, value_name = "DATETIME")]
    to: Option<Timestamp>,
}

pub fn main(Arguments { target, follow, from, to }: Arguments) -> Result<Status, Failure> {
    let range = from.unwrap_or(Timestamp::DAWN)..to.unwrap_or(Timestamp::NEVER);
    let refuse = |cause| Err(Failure::new(Status::BadUsage, cause));
    match target.server_job()? {
        _ if range.is_empty() => return refuse("--from must be before --to"),
        Some(job) if from.is_some() && to.is_some() => return server::repair(job, range),
        Some(_) => return refuse("give the range of results to repair, with --from and --to"),
        None => {}
    }
    let (job, plan) = target.compile()?;
    let mut run = FileRun { range: from.or(to).map(|_| range), ..target.file_run(&job, plan)? };
    if follow {
        follow::main(&job, &run)
    } else {
        Ok(status(&execute(&job, &mut run, &target.spread)?))
    }
}

/// Does the run, and tells the user how it goes and how it went.
pub fn execute(job: &Job, run: &mut FileRun, spread: &Spread) -> Result<Report, Failure> {
    job.unused_start().iter().for_each(|warning| tell(job.render(warning)));
    let (started, range) =
        (Instant::now(), run.range.clone().unwrap_or(Timestamp::DAWN..Timestamp::NEVER));
    let role = spread.role(job, run)?;
    let _saved = server::save_hubs(&run.plan, &mut run.inputs, &range)?;
    let progress = console::interruptible()?;
    let team = role.gather(run, &progress)?;
    let report = console::showing(&progress, || run_with_peers(job, run, &progress, &team.peers));
    let report = report.map_err(console::unless_interrupted)?;
    let (own, processes) = (team.peers.own(), team.peers.count());
    drop(team);
    if own > 0 {
        tell(format!("process {own} is done; process 0 has the account of the run"));
        return Ok(report);
    }
    report.warnings.iter().for_each(|warning| tell(job.render(warning)));
    tell_rejects(&report, run);
    let read = format!("{} ({})", count(report.events, "event"), DecimalBytes(report.bytes));
    tell_summary(run, read, started, &report.rows);
    if processes > 1 {
        let each = report.bytes_sent as f64 / report.events.max(1) as f64;
        let sent = DecimalBytes(report.bytes_sent);
        tell(format!(
            "{processes} processes sent each other {sent}, {each:.1} bytes for each event"
        ));
    }
    Ok(report)
}

fn tell_summary(run: &FileRun, read: String, started: Instant, rows: &[u64]) {
    let outputs = run.plan.outputs.iter().zip(rows);
    let rows: Vec<String> = outputs
        .map(|(output, rows)| format!("{} to {}", count(*rows, "row"), output.name))
        .collect();
    tell(format!("read {read} in {:.2} s; {}", started.elapsed().as_secs_f64(), rows.join(", ")));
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
    tell_where_rejects_are(run);
}

fn tell_where_rejects_are(run: &FileRun) {
    match &run.rejects {
        Some(file) => tell(format!("  all of them are in {}", file.display())),
        None => tell("  add `--rejects FILE` to keep all of them"),
    }
}
