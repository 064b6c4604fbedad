//! A server's side of a cluster: the workers that have joined, and how it puts them to work.

use std::net::{SocketAddr, TcpListener};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Instant, SystemTime};

use parking_lot::Mutex;

use super::door::{Door, Guest, Meeting, Offer};
use super::link::Link;
use super::worker::{Invitation, MEETING_PATIENCE};
use super::{Channel, ClusterError, Identity, MAX_PROCESSES};
use crate::data::Timestamp;
use crate::dataflow::Network;

/// What errors call the server.
pub const SERVER: &str = "the server";

/// A worker, from when it joins until it is lost. If it joins again, it is another member.
pub struct Member {
    /// No other member of this server has had it.
    pub number: u64,
    /// No other present member has it.
    pub name: String,
    /// Where the other workers call it.
    pub address: SocketAddr,
    /// How many threads it offers to each job.
    pub cores: usize,
    /// When it joined.
    pub joined: Timestamp,
    channel: Channel,
}

impl Member {
    /// What errors call it.
    pub fn title(&self) -> &str {
        self.channel.peer()
    }
}

#[derive(Default)]
struct Members {
    all: Mutex<Vec<Arc<Member>>>,
    numbers: AtomicU64,
}

/// The workers of a server. By default it takes none.
#[derive(Default)]
pub struct Roster {
    members: Arc<Members>,
    door: Option<Door>,
}

impl Roster {
    /// Takes workers at `address`.
    pub fn open(address: SocketAddr, identity: Identity) -> Result<Roster, ClusterError> {
        let listener = TcpListener::bind(address)
            .map_err(|error| ClusterError::Own(format!("cannot listen on {address}: {error}")))?;
        let members = Arc::new(Members::default());
        let weak = Arc::downgrade(&members);
        let on_join = move |link, offer: Offer| {
            let worker = offer.name.clone();
            match enrol(&weak, link, offer) {
                Ok(member) => tracing::info!(worker = member.name, %member.address, "joined"),
                Err(error) => tracing::warn!(worker, %error, "was not let into the cluster"),
            }
        };
        Ok(Roster { door: Some(Door::open(listener, identity, on_join)?), members })
    }

    /// Where workers join.
    pub fn address(&self) -> Option<SocketAddr> {
        self.door.as_ref().map(|door| door.address)
    }

    /// The workers that are there now, in the order in which they meet: the oldest first, but last
    /// those that listen on loopback, as no other machine could call them.
    pub fn members(&self) -> Vec<Arc<Member>> {
        let mut all = self.members.all.lock();
        all.retain(|member| member.channel.check().is_ok());
        all.sort_by_key(|member| member.address.ip().is_loopback());
        all.clone()
    }

    /// Has `members` be processes 1 and up of a new computation, unless `check` fails first. Gives a
    /// channel to each, and the connections for the rows.
    pub fn convene(
        &self,
        members: &[Arc<Member>],
        check: &dyn Fn() -> Result<(), ClusterError>,
    ) -> Result<(Vec<Channel>, Network), ClusterError> {
        let Some(door) = self.door.as_ref().filter(|_| !members.is_empty()) else {
            return Ok((vec![], Network::default()));
        };
        let guest = |member: &Arc<Member>| Guest {
            name: member.title().into(),
            address: member.address.to_string(),
        };
        let server = Guest { name: SERVER.into(), address: String::new() };
        let guests: Vec<_> = [server].into_iter().chain(members.iter().map(guest)).collect();
        // Drawn afresh, so that nothing left over from an earlier computation can be part of this.
        let meetings = [fastrand::u64(..), fastrand::u64(..)];
        for (own, member) in (1..).zip(members) {
            member.channel.send(&Invitation { meetings, guests: guests.clone(), own });
        }
        let [orders, rows] = meetings.map(|number| Meeting {
            number,
            guests: &guests,
            own: 0,
            patience: MEETING_PATIENCE,
            check,
        });
        let deadline = Instant::now() + MEETING_PATIENCE;
        let channel = |other: usize| {
            Channel::new(door.reach(&orders, other, deadline)?, guests[other].name.clone(), |_| {})
        };
        let channels = (1..guests.len()).map(channel).collect::<Result<_, _>>()?;
        Ok((channels, door.network(&rows)?))
    }
}

fn enrol(
    members: &Weak<Members>,
    link: Arc<Link>,
    offer: Offer,
) -> Result<Arc<Member>, ClusterError> {
    let Offer { name: wanted, cores, mut address } = offer;
    link.check_build("it")?;
    if address.ip().is_unspecified() {
        address.set_ip(link.ends()?.1.ip().to_canonical());
    }
    let members = members.upgrade().ok_or(ClusterError::CalledOff)?;
    let mut all = members.all.lock();
    all.retain(|member| member.channel.check().is_ok());
    let is_free = |name: &String| name != "server" && all.iter().all(|it| it.name != *name);
    let numbered = (2..).map(|number| format!("{wanted}-{number}"));
    let name = [wanted.clone()].into_iter().chain(numbered).find(is_free).unwrap_or_default();
    let worker = name.clone();
    let channel = Channel::new(link, format!("the worker {name}"), move |cause| {
        tracing::warn!(worker, %cause, "left the cluster");
    })?;
    if all.len() + 1 == MAX_PROCESSES {
        let refusal = format!("the server has {} workers, which is the most", all.len());
        channel.give_up(&refusal);
        drop(all);
        return Err(ClusterError::Own(refusal));
    }
    channel.send(&name);
    let (number, joined) = (members.numbers.fetch_add(1, Relaxed), SystemTime::now().into());
    Ok(all.push_mut(Arc::new(Member { number, name, address, cores, joined, channel })).clone())
}
