//! `freshet bench`

mod child;
mod latency;
mod standard;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clap::Parser;
use clap::builder::RangedU64ValueParser;
use serde_json::{Value, json};

use super::console::{self, count, tell};
use super::target::Target;
use super::{Failure, Status};
use crate::job::{Binding, FileRun, MAX_WORKERS, Progress, all_cores, run_files};

#[derive(clap::Args)]
pub struct Arguments {
    /// A query file, a job file or a project, as for `run` [default: eight standard queries]
    target: Option<PathBuf>,
    /// A stream: a file, folder or glob
    #[arg(short, long, value_name = "[ALIAS=]URL", requires = "target")]
    input: Vec<String>,
    /// Reference data
    #[arg(short, long, value_name = "ALIAS=URL", requires = "target")]
    reference: Vec<String>,
    /// A JavaScript function
    #[arg(long, value_name = "NAME=FILE.js", requires = "target")]
    function: Vec<String>,
    /// How many events to make for the standard queries
    #[arg(long, value_name = "N", default_value_t = 2_000_000, conflicts_with = "target")]
    events: u64,
    /// The threads in each process [default: 1, 2, 4 and so on, until every core has one]
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = few())]
    workers: Vec<usize>,
    /// The numbers of processes
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = few())]
    #[arg(default_value = "1,2")]
    processes: Vec<usize>,
    /// How many runs each figure is the median of
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = few())]
    repeats: usize,
}

fn few() -> RangedU64ValueParser<usize> {
    (1..=MAX_WORKERS as u64).into()
}

/// A query to measure.
struct Subject {
    name: String,
    /// What follows `freshet run`.
    words: Vec<OsString>,
}

#[derive(Parser)]
#[command(name = "freshet bench", no_binary_name = true)]
struct RunOptions {
    #[command(flatten)]
    target: Target,
}

pub fn main(arguments: Arguments) -> Result<Status, Failure> {
    let progress = console::interruptible()?;
    let scratch = tempfile::tempdir().map_err(failed)?;
    let subjects = match &arguments.target {
        Some(target) => vec![arguments.subject(target)],
        None => standard::subjects(arguments.events, scratch.path(), &progress)?,
    };
    let mut rows = Vec::new();
    for subject in subjects {
        rows.extend(arguments.measure(subject, scratch.path(), &progress)?);
    }
    console::print_rows(rows)?;
    Ok(Status::Done)
}

impl Arguments {
    fn subject(&self, target: &Path) -> Subject {
        let options =
            [("input", &self.input), ("reference", &self.reference), ("function", &self.function)];
        let options = options.into_iter().flat_map(|(option, values)| {
            values.iter().map(move |value| format!("--{option}={value}").into())
        });
        Subject {
            name: target.display().to_string(),
            words: options.chain([target.into()]).collect(),
        }
    }

    /// Each number of processes, with each number of workers.
    fn layouts(&self) -> impl Iterator<Item = (usize, usize)> {
        self.processes.iter().flat_map(|&processes| {
            let most = (all_cores() / processes).clamp(1, MAX_WORKERS);
            let doubling = (0..).map(|power| 1 << power).take_while(|workers| *workers < most);
            let workers = match self.workers.is_empty() {
                true => doubling.chain([most]).collect(),
                false => self.workers.clone(),
            };
            workers.into_iter().map(move |workers| (processes, workers))
        })
    }

    fn measure(
        &self,
        Subject { name, mut words }: Subject,
        scratch: &Path,
        progress: &Arc<Progress>,
    ) -> Result<Vec<Value>, Failure> {
        let options = RunOptions::try_parse_from(&words);
        let target = options.map_err(|error| Failure(Status::BadUsage, error.to_string()))?.target;
        let (job, plan) = target.compile()?;
        let mut run = target.file_run(&job, plan)?;
        check_inputs(&run)?;
        words.extend(divert_outputs(&mut run, scratch)?);

        // Untimed, this counts the events and brings the files into memory.
        let report = console::showing(progress, || run_files(&run, progress))?;
        report.warnings.iter().for_each(|warning| tell(job.render(warning)));
        let (events, rows) =
            (count(report.events, "event"), count(report.rows.iter().sum(), "row"));
        tell(format!("{name}: {events}, {rows}, {} set aside", report.rejected));

        let sample = latency::Sample::read(&run)?;
        let row = |(processes, workers)| {
            let once = |_| child::run(&words, processes, workers, progress);
            let (mut times, peaks): (Vec<_>, Vec<_>) =
                (0..self.repeats).map(once).collect::<Result<_, _>>()?;
            let seconds = percentile(&mut times, 50).unwrap_or_default().as_secs_f64();
            let mut waits = match processes {
                1 => sample.play(job.time, workers, progress)?,
                _ => Vec::new(),
            };
            let mut wait_ms = |at| percentile(&mut waits, at).map(|it| it.as_micros() as f64 / 1e3);
            Ok(json!({
                "query": name,
                "processes": processes,
                "workers": workers,
                "seconds": (seconds * 1e3).round() / 1e3,
                "events_per_second": (report.events as f64 / seconds) as u64,
                "peak_mib": peaks.into_iter().max().map(|kib: u64| kib / 1024),
                "p50_ms": wait_ms(50),
                "p99_ms": wait_ms(99),
            }))
        };
        self.layouts().map(row).collect()
    }
}

fn check_inputs(run: &FileRun) -> Result<(), Failure> {
    let is_device = |path: PathBuf| path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir());
    let mut inputs = run.inputs.iter();
    match inputs.find(|it| it.is_standard() || it.hub().is_some() || is_device(it.path())) {
        Some(input) => {
            let cause = format!("`{input}` would be read many times; save it to a file first");
            Err(Failure::new(Status::BadUsage, cause))
        }
        None => Ok(()),
    }
}

/// Sends the results to `scratch`, never where the job does. Gives the options that do the same.
fn divert_outputs(run: &mut FileRun, scratch: &Path) -> Result<Vec<OsString>, Failure> {
    let mut options = Vec::new();
    for (index, (output, location)) in run.plan.outputs.iter().zip(&mut run.outputs).enumerate() {
        if !Binding::is_alias(&output.name) {
            let cause = format!("no option can bind the output `{}`; rename it", output.name);
            return Err(Failure::new(Status::BadUsage, cause));
        }
        let file = scratch.join(format!("output-{index}.jsonl"));
        options.push(format!("--output={}={}", output.name, file.display()).into());
        *location = file.into();
    }
    Ok(options)
}

fn percentile(times: &mut [Duration], percent: usize) -> Option<Duration> {
    times.sort();
    times.get(times.len() * percent / 100).copied()
}

fn failed(cause: impl std::fmt::Display) -> Failure {
    Failure::new(Status::Failed, cause)
}
