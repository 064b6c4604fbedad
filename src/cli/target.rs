//! The arguments that `run`, `check` and `explain` share.

use std::path::{Path, PathBuf};

use super::run::Spread;
use super::{Failure, Status, console};
use crate::data::Name;
use crate::expr::Compat;
use crate::job::{Binding, FileRun, Job, MAX_WORKERS};
use crate::plan::Plan;

#[derive(clap::Args)]
pub struct Target {
    /// A query file, a job file (.toml) or a Stream Analytics project folder
    target: PathBuf,
    /// A stream: a file, folder or glob, or - for standard input
    #[arg(short, long, value_name = "[ALIAS=]URL", value_parser = binding)]
    #[arg(allow_hyphen_values = true)]
    input: Vec<Binding>,
    /// Reference data. To compile a query, the alias is enough
    #[arg(short, long, value_name = "ALIAS=URL", value_parser = reference)]
    reference: Vec<Binding>,
    /// A file for an output's rows [default: standard output]
    #[arg(short, long, value_name = "[ALIAS=]URL", value_parser = binding)]
    #[arg(allow_hyphen_values = true)]
    output: Vec<Binding>,
    /// A JavaScript function, called as udf.NAME or uda.NAME
    #[arg(long, value_name = "NAME=FILE.js", value_parser = function)]
    function: Vec<(String, PathBuf)>,
    /// Give the rows of this WITH step, with their timestamps, in place of the outputs
    #[arg(long, value_name = "NAME")]
    step: Option<Name>,
    /// Stop after N rows
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    /// Write every event that is set aside to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,
    /// Threads in each process [default: one for each core, shared out among --processes]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MAX_WORKERS as i64))]
    workers: Option<u16>,
    #[command(flatten)]
    pub spread: Spread,
    /// The compatibility level [default: the job's, or 1.2]
    #[arg(long, value_name = "1.0|1.1|1.2")]
    compat: Option<Compat>,
}

impl Target {
    /// The job on the server that `job://NAME` names, if the target is that. It takes no options.
    pub fn server_job(&self) -> Result<Option<&str>, Failure> {
        let name = self.target.to_str().and_then(|target| target.strip_prefix("job://"));
        let bound =
            self.input.len() + self.reference.len() + self.output.len() + self.function.len();
        let given = [
            self.step.is_some(),
            self.limit.is_some(),
            self.rejects.is_some(),
            self.workers.is_some(),
            self.spread.is_asked_for(),
            self.compat.is_some(),
        ];
        if name.is_some() && (bound > 0 || given.contains(&true)) {
            let cause = "a job on the server is repaired as it stands: give only --from and --to";
            return Err(Failure::new(Status::BadUsage, cause));
        }
        Ok(name)
    }

    /// Loads and compiles the job, and shows its warnings.
    pub fn compile(&self) -> Result<(Job, Plan), Failure> {
        let mut job = Job::load(&self.target)?;
        job.compat = self.compat.unwrap_or(job.compat);
        job.inputs.given.clone_from(&self.input);
        job.references.given.clone_from(&self.reference);
        job.outputs.given.clone_from(&self.output);
        if let Some(step) = &self.step {
            job.show_step(step.clone());
        }
        for (name, file) in &self.function {
            job.add_function(name, file)?;
        }
        let plan = job.compile()?;
        plan.warnings.iter().for_each(|warning| console::tell(job.render(warning)));
        Ok((job, plan))
    }

    /// The run that the options ask for.
    pub fn file_run(&self, job: &Job, plan: Plan) -> Result<FileRun, Failure> {
        let run = job.file_run(plan, self.rejects.clone())?;
        let workers = self.workers.map_or(self.spread.workers_each(run.workers), usize::from);
        Ok(FileRun { workers, limit: self.limit, ..run })
    }
}

fn binding(text: &str) -> Result<Binding, &'static str> {
    Some(Binding::parse(text)).filter(|binding| !binding.url.is_empty()).ok_or("the URL is empty")
}

fn reference(text: &str) -> Result<Binding, &'static str> {
    if Binding::is_alias(text) {
        return Ok(Binding::new(text, "", Path::new("")));
    }
    let named = Some(binding(text)?).filter(|binding| binding.alias.is_some());
    named.ok_or("give the query's name for it too, as in `sites=sites.csv`")
}

fn function(text: &str) -> Result<(String, PathBuf), &'static str> {
    let parts = text.split_once('=').filter(|(name, _)| Binding::is_alias(name));
    let (name, file) = parts.ok_or("give a name and a file, as in `kelvin=kelvin.js`")?;
    Ok((name.into(), file.into()))
}
