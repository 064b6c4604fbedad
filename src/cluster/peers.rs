//! The processes of one file run. They take the same steps in the same order, and after each tell
//! one another how it went.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::str::FromStr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::door::{Door, Guest, Meeting};
use super::{Channel, ClusterError, Identity, MAX_PROCESSES, SILENCE};
use crate::dataflow::Network;

/// Where each process listens, as `host:port`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hosts(pub Vec<String>);

/// Whether `text` has the form `host:port`.
pub fn is_host_and_port(text: &str) -> bool {
    text.rsplit_once(':').is_some_and(|(host, port)| {
        !host.is_empty()
            && !host.contains([' ', ',', '/'])
            && matches!(port.parse::<u16>(), Ok(1..))
    })
}

impl FromStr for Hosts {
    type Err = String;

    /// One on each line. Empty lines, and all after a `#`, do not count.
    fn from_str(text: &str) -> Result<Hosts, String> {
        let mut hosts: Vec<String> = Vec::new();
        for (number, line) in (1..).zip(text.lines()) {
            let host = line.split('#').next().unwrap_or_default().trim().to_lowercase();
            match host {
                _ if host.is_empty() => {}
                _ if !is_host_and_port(&host) => {
                    return Err(format!(
                        "line {number}: give one host and port, as in `node1:7411`"
                    ));
                }
                _ if hosts.contains(&host) => {
                    return Err(format!(
                        "line {number}: {host} is listed twice; give it another port"
                    ));
                }
                _ => hosts.push(host),
            }
        }
        match hosts.len() {
            1..=MAX_PROCESSES => Ok(Hosts(hosts)),
            _ => Err(format!("list from 1 to {MAX_PROCESSES} processes")),
        }
    }
}

impl Hosts {
    /// Opens the port of one of the processes.
    pub fn listen(&self, process: usize) -> Result<TcpListener, ClusterError> {
        let own = &self.0[process];
        let (name, port) = own.rsplit_once(':').unwrap_or_default();
        // A machine's own name often stands for loopback on that machine alone.
        let listener = match own.parse::<SocketAddr>().is_ok() || name == "localhost" {
            true => TcpListener::bind(own),
            false => TcpListener::bind((Ipv4Addr::UNSPECIFIED, port.parse().unwrap_or_default())),
        };
        listener.map_err(|error| {
            ClusterError::Own(format!("process {process} cannot listen on {own}: {error}"))
        })
    }
}

/// This process and the others, if there are any.
#[derive(Default)]
pub struct Peers {
    own: usize,
    guests: Vec<Guest>,
    /// For each process but this one.
    channels: Vec<Option<Channel>>,
    door: Option<Door>,
    meetings: AtomicU64,
    loss: Arc<OnceLock<ClusterError>>,
}

impl Peers {
    /// Waits for all of `hosts`, of which this is number `own`, unless `check` fails first.
    /// `on_loss` is called when the first of them is gone, for whatever reason.
    pub fn gather(
        (hosts, own): (&Hosts, usize),
        (listener, identity): (TcpListener, Identity),
        (patience, check): (Duration, &dyn Fn() -> Result<(), ClusterError>),
        on_loss: impl Fn(&ClusterError) + Clone + Send + 'static,
    ) -> Result<Peers, ClusterError> {
        let guest = |(at, address): (usize, &String)| Guest {
            name: format!("process {at} ({address})"),
            address: address.clone(),
        };
        let guests: Vec<_> = hosts.0.iter().enumerate().map(guest).collect();
        let (door, loss) = (Door::open(listener, identity, |_, _| {})?, Arc::new(OnceLock::new()));
        let links = door.meet(&Meeting { number: 0, guests: &guests, own, patience, check });
        let links = links.map_err(|error| match error {
            ClusterError::Missing { peer, cause } => {
                let advice =
                    "see what it has printed, and that it has this --hosts and its own --process";
                ClusterError::Missing { peer, cause: format!("{cause}; {advice}") }
            }
            other => other,
        })?;
        let channel = |(link, guest): (Option<_>, &Guest)| {
            let (loss, on_loss) = (loss.clone(), on_loss.clone());
            let on_end = move |cause: &ClusterError| {
                loss.set(cause.clone()).into_iter().for_each(|()| on_loss(cause));
            };
            link.map(|link| Channel::new(link, guest.name.clone(), on_end)).transpose()
        };
        let channels = links.into_iter().zip(&guests).map(channel).collect::<Result<_, _>>()?;
        Ok(Peers { own, guests, channels, door: Some(door), meetings: 1.into(), loss })
    }

    /// Which process this is, from 0.
    pub fn own(&self) -> usize {
        self.own
    }

    /// How many there are, with this one.
    pub fn count(&self) -> usize {
        self.guests.len().max(1)
    }

    /// What errors call a process.
    pub fn name(&self, process: usize) -> &str {
        self.guests.get(process).map_or("this process", |guest| &guest.name)
    }

    /// The way to reach one of the others.
    pub fn channel(&self, process: usize) -> Option<&Channel> {
        self.channels.get(process)?.as_ref()
    }

    /// Tells every process `own`, and gives what each has told in turn.
    pub fn share<T: Serialize + DeserializeOwned>(&self, own: T) -> Result<Vec<T>, ClusterError> {
        self.channels.iter().flatten().for_each(|channel| channel.send(&own));
        let others = self.channels.iter().flatten().map(Channel::receive);
        let mut all = others.collect::<Result<Vec<T>, _>>()?;
        all.insert(self.own, own);
        Ok(all)
    }

    /// New connections for one computation.
    pub fn network(&self) -> Result<Network, ClusterError> {
        let Some(door) = &self.door else { return Ok(Network::default()) };
        door.network(&Meeting {
            number: self.meetings.fetch_add(1, Relaxed),
            guests: &self.guests,
            own: self.own,
            patience: 2 * SILENCE,
            check: &|| self.check(),
        })
    }

    /// Fails once any of the others is gone, with what became of the first.
    pub fn check(&self) -> Result<(), ClusterError> {
        self.loss.get().cloned().map_or(Ok(()), Err)
    }

    /// Has the others fail for this reason.
    pub fn give_up(&self, reason: &str) {
        self.channels.iter().flatten().for_each(|channel| channel.give_up(reason));
    }

    /// How many bytes this process has sent to the others.
    pub fn bytes_sent(&self) -> u64 {
        self.door.as_ref().map_or(0, |door| door.identity.bytes_sent())
    }
}
