//! `freshet worker`

use std::net::SocketAddr;

use super::serve::{address, log_to_standard_error};
use super::{Failure, Status};
use crate::cluster::{Identity, Lender};
use crate::data::Name;
use crate::job::{MAX_WORKERS, all_cores, work_for_server};
use crate::log::check_name;

#[derive(clap::Args)]
#[command(after_help = "FRESHET_CLUSTER_SECRET must be the same as the server's.")]
pub struct Arguments {
    /// The server's host, and the port of its --cluster-listen
    #[arg(long, value_name = "ADDR", value_parser = host_and_port)]
    join: String,
    /// Where the other workers call this one [default: any port of the address that reaches the server]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    listen: Option<SocketAddr>,
    /// What the server calls it [default: this machine's name]
    #[arg(long, value_parser = |name: &str| check_name(name))]
    name: Option<Name>,
    /// The threads that it offers to each job [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MAX_WORKERS as i64))]
    workers: Option<u16>,
}

pub fn main(Arguments { join, listen, name, workers }: Arguments) -> Result<Status, Failure> {
    let machine = || rustix::system::uname().nodename().to_string_lossy().into();
    let (name, cores) =
        (name.map_or_else(machine, Name::into), workers.map_or(all_cores(), usize::from));
    let lender = Lender { server: join, listen, name, cores, identity: identity()? };
    log_to_standard_error();
    // It holds nothing that its jobs cannot rebuild.
    let leave = || {
        tracing::info!("stopped");
        std::process::exit(Status::Done as i32);
    };
    ctrlc::set_handler(leave).map_err(|error| Failure::new(Status::Failed, error))?;
    let Err(refusal) = lender.lend(work_for_server);
    Err(Failure::new(Status::Failed, refusal))
}

/// The credentials of a process whose peers may be on other machines.
pub fn identity() -> Result<Identity, Failure> {
    Identity::from_environment().map_err(|error| Failure::new(Status::BadUsage, error))
}

fn host_and_port(text: &str) -> Result<String, &'static str> {
    let is_one = crate::cluster::is_host_and_port(text);
    is_one.then(|| text.into()).ok_or("give a host and a port, such as node1:7411")
}
