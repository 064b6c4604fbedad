//! `freshet completions`

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Command, Failure, Status, console};

#[derive(clap::Args)]
pub struct Arguments {
    shell: Shell,
}

pub fn main(Arguments { shell }: Arguments) -> Result<Status, Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "freshet", &mut script);
    console::print(script)?;
    Ok(Status::Done)
}
