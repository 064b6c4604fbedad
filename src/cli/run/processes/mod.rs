//! `--processes` and `--hosts`: finding the other processes of a run.

mod children;

use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use self::children::{Children, Inheritance};
use crate::cli::{Failure, Status, console};
use crate::cluster::{ClusterError, Hosts, Identity, MAX_PROCESSES, Peers};
use crate::data::{SECOND, Ticks, parse_duration};
use crate::job::{FileRun, Job, Progress, all_cores, read_text};

#[derive(clap::Args)]
pub struct Spread {
    /// Share the work among N processes on this machine
    #[arg(long, value_name = "N", conflicts_with = "hosts")]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=MAX_PROCESSES as i64))]
    processes: Option<u8>,
    /// Share it among the processes in this file, one host:port a line. Needs FRESHET_CLUSTER_SECRET
    #[arg(long, value_name = "FILE", requires = "process")]
    hosts: Option<PathBuf>,
    /// Which of them this is, from 0
    #[arg(long, value_name = "I", requires = "hosts")]
    process: Option<usize>,
    /// How long to wait for the others to start
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = parse_duration)]
    wait: Ticks,
}

/// What this process is to the others.
pub enum Role {
    Alone,
    /// It starts so many in all.
    Parent(usize, Duration),
    /// It was started by another, or by hand.
    Listed {
        hosts: Hosts,
        own: usize,
        door: (TcpListener, Identity),
        wait: Duration,
    },
}

/// The processes of a run. Those that this one started end with it.
pub struct Team {
    pub peers: Peers,
    /// Last, so that they have heard of the end before they are waited for.
    _children: Children,
}

impl Spread {
    pub fn is_asked_for(&self) -> bool {
        self.processes.is_some() || self.hosts.is_some()
    }

    /// The threads of each process, for a job that asks for `workers`.
    pub fn workers_each(&self, workers: usize) -> usize {
        let sharers = self.processes.filter(|_| workers == all_cores()).unwrap_or(1);
        workers.div_ceil(sharers.into())
    }

    /// A process that another has started reads what that has saved for it.
    pub fn role(&self, job: &Job, run: &mut FileRun) -> Result<Role, Failure> {
        let refuse = |cause: &dyn std::fmt::Display| Failure::new(Status::BadUsage, cause);
        let wait = Duration::from_secs_f64(self.wait.max(0) as f64 / SECOND as f64);
        let is_split = run.outputs.iter().any(|output| output.of_process(0).is_some());
        if is_split && run.limit.is_some() && self.is_asked_for() {
            return Err(refuse(&"--limit needs the rows in one place; leave out {process}"));
        }
        match (self.processes, self.hosts.as_ref().zip(self.process)) {
            (Some(2..), _) if job.is_read_from_a_pipe() => Err(refuse(
                &"each process reads the query and its functions, so save them as files",
            )),
            (Some(processes @ 2..), _) => Ok(match Inheritance::take_up(run).map_err(failed)? {
                Some((hosts, own, door)) => Role::Listed { hosts, own, door, wait },
                None => Role::Parent(processes.into(), wait),
            }),
            (_, Some((file, own))) => {
                let in_file = |cause: String| refuse(&format!("{}: {cause}", file.display()));
                let hosts: Hosts = read_text(file)?.parse().map_err(in_file)?;
                if own >= hosts.0.len() {
                    let last = hosts.0.len() - 1;
                    return Err(in_file(format!("it lists processes 0 to {last}, and no {own}")));
                }
                let identity = crate::cli::worker::identity()?;
                Ok(Role::Listed {
                    door: (hosts.listen(own).map_err(failed)?, identity),
                    hosts,
                    own,
                    wait,
                })
            }
            _ => Ok(Role::Alone),
        }
    }
}

impl Role {
    /// Waits for the others. From then on, losing one cancels `progress`.
    pub fn gather(self, run: &mut FileRun, progress: &Arc<Progress>) -> Result<Team, Failure> {
        let mut children = Children::default();
        let (hosts, own, door, wait) = match self {
            Role::Alone => return Ok(Team { peers: Peers::default(), _children: children }),
            Role::Listed { hosts, own, door, wait } => (hosts, own, door, wait),
            Role::Parent(processes, wait) => {
                let (hosts, door) = children.start(processes, run).map_err(failed)?;
                (hosts, 0, door, wait)
            }
        };
        let check = || {
            if progress.is_cancelled() { Err(ClusterError::CalledOff) } else { children.check() }
        };
        let cancelled = progress.clone();
        let on_loss = move |loss: &ClusterError| console::abandon(&cancelled, failed(loss.clone()));
        let peers = Peers::gather((&hosts, own), door, (wait, &check), on_loss).map_err(failed)?;
        Ok(Team { peers, _children: children })
    }
}

fn failed(error: ClusterError) -> Failure {
    Failure::new(Status::Failed, error)
}
