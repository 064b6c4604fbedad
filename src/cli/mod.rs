//! The command line, with a file for each subcommand.
//!
//! Invariant: standard output gets results and nothing else.

mod backup;
mod bench;
mod check;
mod client;
mod completions;
mod console;
mod explain;
mod generate;
mod hub;
mod import;
mod job;
mod run;
mod serve;
mod target;
mod test;
mod token;
mod worker;

use std::process::ExitCode;

use clap::Parser;

use crate::connect;
use crate::job::{RunError, SetupError};

/// Runs Azure Stream Analytics SQL on your own machine.
#[derive(Parser)]
#[command(name = "freshet", version, max_term_width = 100)]
#[command(after_help = "Exit status: 0 done; 1 failed; 2 bad usage or query; \
                        3 done, but some events were set aside.")]
enum Command {
    /// Run a query, a job or a Stream Analytics project to the end of its input
    Run(run::Arguments),
    /// Compile a query, a job or a project, and read no data
    Check(target::Target),
    /// Print the plan: its operators, the fields it reads and the state it keeps
    Explain(explain::Arguments),
    /// Run every case folder and testConfig.json below the paths
    Test(test::Arguments),
    /// Write made-up events to try queries on
    Generate(generate::Arguments),
    /// Measure a query, or the standard set, across worker and process counts
    Bench(bench::Arguments),
    /// Turn a Stream Analytics project or an ARM template into a job file
    Import(import::Arguments),
    /// Run the server: it takes events, keeps jobs current and serves their results
    Serve(serve::Arguments),
    /// Lend this machine to a server that was started with --cluster-listen
    Worker(worker::Arguments),
    /// Make, fill and read the hubs of the server at FRESHET_URL
    #[command(subcommand)]
    Hub(hub::Command),
    /// Create, watch and read the jobs of that server
    #[command(subcommand)]
    Job(job::Command),
    /// Make and revoke its tokens
    #[command(subcommand)]
    Token(token::Command),
    /// Copy its data folder while it runs
    Backup(backup::Arguments),
    /// Print a script that completes commands and options in a shell
    Completions(completions::Arguments),
}

/// How a command ended.
#[derive(Clone, Copy)]
enum Status {
    Done = 0,
    Failed = 1,
    BadUsage = 2,
    EventsSetAside = 3,
}

/// Why a command stopped short, laid out for standard error.
struct Failure(Status, String);

impl Failure {
    fn new(status: Status, cause: impl std::fmt::Display) -> Failure {
        Failure(status, format!("error: {cause}"))
    }

    fn interrupted() -> Failure {
        Failure::new(Status::Failed, RunError::Cancelled)
    }
}

impl From<SetupError> for Failure {
    fn from(error: SetupError) -> Failure {
        Failure(Status::BadUsage, error.to_string())
    }
}

impl From<connect::Error> for Failure {
    fn from(error: connect::Error) -> Failure {
        Failure::new(Status::Failed, error)
    }
}

impl From<RunError> for Failure {
    fn from(error: RunError) -> Failure {
        Failure::new(Status::Failed, error)
    }
}

/// Does what the process's arguments ask.
pub fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Run(arguments) => run::main(arguments),
        Command::Check(target) => check::main(target),
        Command::Explain(arguments) => explain::main(arguments),
        Command::Test(arguments) => test::main(arguments),
        Command::Generate(arguments) => generate::main(arguments),
        Command::Bench(arguments) => bench::main(arguments),
        Command::Import(arguments) => import::main(arguments),
        Command::Serve(arguments) => serve::main(arguments),
        Command::Worker(arguments) => worker::main(arguments),
        Command::Hub(command) => hub::main(command),
        Command::Job(command) => job::main(command),
        Command::Token(command) => token::main(command),
        Command::Backup(arguments) => backup::main(arguments),
        Command::Completions(arguments) => completions::main(arguments),
    };
    let status = result.unwrap_or_else(|Failure(status, message)| {
        console::tell(message);
        status
    });
    ExitCode::from(status as u8)
}
