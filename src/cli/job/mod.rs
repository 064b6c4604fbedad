//! `freshet job`

mod create;
mod results;
mod status;

use serde_json::{Value, json};

use super::client::{Client, route};
use super::{Failure, Status, console};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a job and start it, or change the one of that name
    Create(create::Arguments),
    /// List the jobs
    List,
    /// Say what a job is doing, and what it is waiting for
    Status {
        job: String,
        /// Print the server's own answer
        #[arg(long)]
        json: bool,
    },
    /// Stop a job. It keeps its results and its place in its inputs
    Stop { job: String },
    /// Start a job where it stopped
    Start { job: String },
    /// Delete a job and its results
    Delete { job: String },
    /// Print an output's current rows
    Rows(results::Rows),
    /// Print an output's changes as they happen
    Tail(results::Tail),
    /// Print the events that a job set aside
    Rejects(results::Rejects),
    /// Read a job's reference data again
    Refresh { job: String },
}

pub fn main(command: Command) -> Result<Status, Failure> {
    let client = Client::new()?;
    let ask = |job: &str, action: &str| {
        client.send::<Value>("POST", &route(&["jobs", job, action], &[]), &json!({}))
    };
    match command {
        Command::Create(arguments) => create::main(&client, arguments)?,
        Command::List => {
            let list: Value = client.get(&route(&["jobs"], &[]))?;
            console::print_rows(
                list["jobs"].as_array().into_iter().flatten().map(status::summary),
            )?;
        }
        Command::Status { job, json } => {
            let status: Value = client.get(&route(&["jobs", &job], &[]))?;
            console::print(if json { format!("{status:#}\n") } else { status::describe(&status) })?;
        }
        Command::Stop { job } => status::tell_state(&ask(&job, "stop")?),
        Command::Start { job } => status::tell_state(&ask(&job, "start")?),
        Command::Refresh { job } => status::tell_state(&ask(&job, "refresh")?),
        Command::Delete { job } => client.delete(&["jobs", &job])?,
        Command::Rows(arguments) => results::rows(&client, arguments)?,
        Command::Tail(arguments) => results::tail(&client, arguments)?,
        Command::Rejects(arguments) => results::rejects(&client, arguments)?,
    }
    Ok(Status::Done)
}
