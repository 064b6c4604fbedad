//! `freshet explain`

use std::path::PathBuf;

use super::target::Target;
use super::{Failure, Status, console, run};
use crate::plan::{ExplainFormat, explain};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    target: Target,
    /// How to lay the plan out
    #[arg(long, value_name = "text|json|dot", default_value = "text")]
    format: ExplainFormat,
    /// Run the query, discard its results, and add each operator's rows and time
    #[arg(long)]
    analyze: bool,
}

pub fn main(Arguments { target, format, analyze }: Arguments) -> Result<Status, Failure> {
    let (job, plan) = target.compile()?;
    if !analyze {
        console::print(explain(&plan, None, format))?;
        return Ok(Status::Done);
    }
    let mut run = target.file_run(&job, plan)?;
    run.outputs.fill(PathBuf::from("/dev/null").into());
    let report = run::execute(&job, &mut run, &target.spread)?;
    console::print(explain(&run.plan, Some(&report.nodes), format))?;
    Ok(run::status(&report))
}
