//! A worker's side of a cluster: joining a server, and taking part in its computations.

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs, UdpSocket};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::door::{Door, Guest, Meeting, Offer, Purpose};
use super::link::Link;
use super::{Channel, ClusterError, Identity, SILENCE};
use crate::dataflow::{Computation, Network};

/// How long the processes of a job have to reach each other.
pub(super) const MEETING_PATIENCE: Duration = SILENCE;
/// The pause between tries at a server that cannot be reached.
const RETRY: Duration = Duration::from_millis(500);

/// What a server sends a worker to have it be one process of a computation.
#[derive(Serialize, Deserialize)]
pub(super) struct Invitation {
    /// One for the server's orders, and one for the rows.
    pub meetings: [u64; 2],
    pub guests: Vec<Guest>,
    pub own: usize,
}

/// A worker's part in one computation. It ends when the server closes the channel.
pub struct Assignment {
    /// To the server.
    pub channel: Channel,
    /// To all the other processes, unless one could not be reached.
    pub network: Result<Network, ClusterError>,
    /// What errors call each process.
    pub names: Vec<String>,
}

/// A process that lends itself to a server.
pub struct Lender {
    /// Where the server takes workers, as `host:port`.
    pub server: String,
    /// Where the other workers are to call; by default, any port of the address that reaches the server.
    pub listen: Option<SocketAddr>,
    /// What the server is to call it.
    pub name: String,
    /// How many threads it offers to each job.
    pub cores: usize,
    /// Its credentials.
    pub identity: Identity,
}

impl Lender {
    /// Joins the server, again whenever it is lost, and does `work` on a thread for each assignment.
    /// It ends only if the server will not have it.
    pub fn lend(&self, work: fn(Assignment)) -> Result<Infallible, ClusterError> {
        let (mut door, mut last) = (None, String::new());
        loop {
            let Err(error) = self.stay(&mut door, work);
            if !matches!(error, ClusterError::Missing { .. } | ClusterError::Lost { .. }) {
                return Err(error);
            }
            if std::mem::replace(&mut last, error.to_string()) != last {
                tracing::warn!(%error, "trying again until the server is there");
            }
            std::thread::sleep(RETRY);
        }
    }

    fn stay(
        &self,
        door: &mut Option<Arc<Door>>,
        work: fn(Assignment),
    ) -> Result<Infallible, ClusterError> {
        let peer = format!("the server at {}", self.server);
        let unreachable = |error| ClusterError::Missing {
            peer: peer.clone(),
            cause: format!("cannot be reached: {error}"),
        };
        let address =
            self.listen.map_or_else(|| self.outward_address(), Ok).map_err(unreachable)?;
        let door = match door.take().filter(|door| door.address.ip() == address.ip()) {
            Some(open) => door.insert(open),
            None => {
                let refused =
                    |error| ClusterError::Own(format!("cannot listen on {address}: {error}"));
                let listener = TcpListener::bind(address).map_err(refused)?;
                door.insert(Door::open(listener, self.identity.clone(), |_, _| {})?.into())
            }
        };
        let offer = Offer { name: self.name.clone(), cores: self.cores, address: door.address };
        let link = Link::dial(&self.server, &peer, &self.identity, &Purpose::Join(offer))?;
        link.check_build(&peer)?;
        let (server, channel) = (link.ends()?.1, Channel::new(link, peer, |_| {})?);
        let name: String = channel.receive()?;
        tracing::info!(%server, name, address = %door.address, "joined");
        loop {
            let (mut invitation, door): (Invitation, _) = (channel.receive()?, door.clone());
            invitation.guests[0].address = server.to_string();
            Computation::thread("assignment".into()).spawn(move || {
                match accept(&door, &invitation) {
                    Ok(assignment) => work(assignment),
                    Err(error) => tracing::warn!(%error, "could not take part in a job"),
                }
            })?;
        }
    }

    /// Connecting a datagram socket sends nothing, but chooses a route.
    fn outward_address(&self) -> std::io::Result<SocketAddr> {
        let servers: Vec<_> = self.server.to_socket_addrs()?.collect();
        let socket = match servers.iter().any(SocketAddr::is_ipv4) {
            true => UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)),
            false => UdpSocket::bind("[::]:0"),
        }?;
        socket.connect(&servers[..])?;
        Ok(SocketAddr::new(socket.local_addr()?.ip(), 0))
    }
}

fn accept(
    door: &Door,
    Invitation { meetings, guests, own }: &Invitation,
) -> Result<Assignment, ClusterError> {
    let (own, patience) = (*own, MEETING_PATIENCE);
    let orders = Meeting { number: meetings[0], guests, own, patience, check: &|| Ok(()) };
    let link = door.reach(&orders, 0, Instant::now() + patience)?;
    let channel = Channel::new(link, guests[0].name.clone(), |_| {})?;
    let network =
        door.network(&Meeting { number: meetings[1], check: &|| channel.check(), ..orders });
    Ok(Assignment {
        channel,
        network,
        names: guests.iter().map(|guest| guest.name.clone()).collect(),
    })
}
