//! `freshet import`

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::{Failure, Status, console};
use crate::job::{ImportOptions, import};

#[derive(clap::Args)]
pub struct Arguments {
    /// A project folder, its asaproj.json, or an ARM template
    project: PathBuf,
    /// The job file to make, which must not exist [default: standard output]
    #[arg(short, long, value_name = "FILE.toml")]
    output: Option<PathBuf>,
    /// The template's parameters [default: NAME.parameters.json beside it]
    #[arg(long, value_name = "FILE")]
    parameters: Option<PathBuf>,
    /// Which job, if the template has several
    #[arg(long, value_name = "NAME")]
    job: Option<String>,
}

pub fn main(arguments: Arguments) -> Result<Status, Failure> {
    let imported = import(&ImportOptions {
        source: &arguments.project,
        parameters: arguments.parameters.as_deref(),
        job: arguments.job.as_deref(),
        destination: arguments.output.as_deref().unwrap_or(Path::new("the job file")),
    })?;
    match &arguments.output {
        Some(path) => write_new(path, &imported.toml)?,
        None => _ = console::print(&imported.toml)?,
    }
    if !imported.notes.is_empty() {
        console::tell(format!("Needs your attention:\n- {}", imported.notes.join("\n- ")));
    }
    Ok(Status::Done)
}

/// A job file is edited by hand after its import, so one that exists is never replaced.
fn write_new(path: &Path, text: &str) -> Result<(), Failure> {
    let file =
        path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| File::create_new(path));
    file.and_then(|mut file| file.write_all(text.as_bytes())).map_err(|error| {
        let exists = error.kind() == ErrorKind::AlreadyExists;
        let status = if exists { Status::BadUsage } else { Status::Failed };
        Failure::new(status, format!("{}: {error}", path.display()))
    })
}
