//! A process's port, and how the processes of one computation come to hold a link to each other.
//!
//! Each calls those that come before it, and waits for the rest to call.

use std::collections::{HashMap, VecDeque};
use std::io::ErrorKind;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use serde::{Deserialize, Serialize};

use super::link::Link;
use super::{ClusterError, Identity, SECRET_VARIABLE};
use crate::dataflow::{Connection, Network};

/// How many callers may be unproven at once. One more puts out the oldest, so that connections which
/// say nothing cannot keep a peer out.
const MOST_STRANGERS: usize = 128;
/// How long a link waits for the meeting that it came for.
const UNCLAIMED: Duration = Duration::from_secs(120);
/// How often a wait looks whether it is still wanted.
const POLL: Duration = Duration::from_millis(20);

/// Why a process calls.
#[derive(Serialize, Deserialize)]
pub(super) enum Purpose {
    /// To lend itself to a server.
    Join(Offer),
    /// To be process number `from` at a meeting.
    Meet { meeting: u64, from: usize },
}

#[derive(Serialize, Deserialize)]
pub(super) struct Offer {
    pub name: String,
    pub cores: usize,
    /// Where other workers can call it. An unspecified address stands for the one that it calls from.
    pub address: SocketAddr,
}

/// One of the processes at a meeting.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Guest {
    pub name: String,
    pub address: String,
}

pub(super) struct Meeting<'a> {
    pub number: u64,
    pub guests: &'a [Guest],
    pub own: usize,
    pub patience: Duration,
    /// Ends the wait by failing.
    pub check: &'a dyn Fn() -> Result<(), ClusterError>,
}

/// By meeting and process, each with when it called.
type Callers = HashMap<(u64, usize), (Instant, Arc<Link>)>;

type OnJoin = Box<dyn Fn(Arc<Link>, Offer) + Send + Sync>;

/// A listening port, which closes when this is dropped.
pub(super) struct Door {
    pub identity: Identity,
    pub address: SocketAddr,
    port: TcpStream,
    hall: Arc<Hall>,
}

struct Hall {
    identity: Identity,
    on_join: OnJoin,
    waiting: Mutex<Callers>,
    arrival: Condvar,
    has_refused: AtomicBool,
}

impl Door {
    pub(super) fn open(
        listener: TcpListener,
        identity: Identity,
        on_join: impl Fn(Arc<Link>, Offer) + Send + Sync + 'static,
    ) -> Result<Door, ClusterError> {
        let hall = Arc::new(Hall {
            identity: identity.clone(),
            on_join: Box::new(on_join),
            waiting: Mutex::default(),
            arrival: Condvar::new(),
            has_refused: false.into(),
        });
        let (address, port) = (listener.local_addr()?, OwnedFd::from(listener.try_clone()?).into());
        let weak = Arc::downgrade(&hall);
        std::thread::Builder::new().name("door".into()).spawn(move || attend(&listener, &weak))?;
        Ok(Door { identity, address, port, hall })
    }

    /// A link to each of the guests but this one.
    pub(super) fn meet(&self, meeting: &Meeting) -> Result<Vec<Option<Arc<Link>>>, ClusterError> {
        let deadline = Instant::now() + meeting.patience;
        let link = |other| (other != meeting.own).then(|| self.reach(meeting, other, deadline));
        let links = (0..meeting.guests.len()).map(|other| link(other).transpose());
        let links: Vec<_> = links.collect::<Result<_, _>>()?;
        // Only now, so that every process gets to name the one that differs.
        for (link, guest) in links.iter().zip(meeting.guests) {
            link.iter().try_for_each(|link| link.check_build(&guest.name))?;
        }
        Ok(links)
    }

    /// As [`Self::meet`], for a computation's rows.
    pub(super) fn network(&self, meeting: &Meeting) -> Result<Network, ClusterError> {
        let connection = |link: Option<Arc<Link>>| link.map(|it| it as Arc<dyn Connection>);
        Ok(Network(self.meet(meeting)?.into_iter().map(connection).collect()))
    }

    /// The link to one other guest.
    pub(super) fn reach(
        &self,
        meeting: &Meeting,
        other: usize,
        deadline: Instant,
    ) -> Result<Arc<Link>, ClusterError> {
        let Guest { name, address } = &meeting.guests[other];
        let purpose = Purpose::Meet { meeting: meeting.number, from: meeting.own };
        loop {
            (meeting.check)()?;
            let outcome = match other < meeting.own {
                true => Link::dial(address, name, &self.identity, &purpose)
                    .inspect_err(|_| std::thread::sleep(POLL)),
                false => self.hall.await_call(meeting, other),
            };
            if !matches!(outcome, Err(ClusterError::Missing { .. })) || deadline <= Instant::now() {
                return outcome;
            }
        }
    }
}

impl Drop for Door {
    fn drop(&mut self) {
        drop(self.port.shutdown(Shutdown::Both));
    }
}

impl Hall {
    fn await_call(&self, meeting: &Meeting, other: usize) -> Result<Arc<Link>, ClusterError> {
        let (key, mut waiting) = ((meeting.number, other), self.waiting.lock());
        self.arrival.wait_while_for(&mut waiting, |waiting| !waiting.contains_key(&key), POLL);
        waiting.remove(&key).map(|(_, link)| link).ok_or_else(|| {
            let mut cause = format!("did not connect within {} s", meeting.patience.as_secs());
            if self.has_refused.load(Relaxed) {
                cause += &format!("; a caller without this {SECRET_VARIABLE} was turned away");
            }
            ClusterError::Missing { peer: meeting.guests[other].name.clone(), cause }
        })
    }

    fn admit(&self, link: Arc<Link>, purpose: Purpose) {
        match purpose {
            Purpose::Join(offer) => (self.on_join)(link, offer),
            Purpose::Meet { meeting, from } => {
                let mut waiting = self.waiting.lock();
                waiting.retain(|_, (since, _)| since.elapsed() < UNCLAIMED);
                waiting.insert((meeting, from), (Instant::now(), link));
                self.arrival.notify_all();
            }
        }
    }
}

/// Gives each caller a thread in which to prove itself.
fn attend(listener: &TcpListener, hall: &Weak<Hall>) {
    let mut strangers = VecDeque::<Weak<TcpStream>>::new();
    loop {
        let socket = listener.accept();
        let Some(hall) = hall.upgrade() else { return };
        let Ok((socket, _)) = socket else {
            std::thread::sleep(POLL);
            continue;
        };
        strangers.retain(|stranger| stranger.strong_count() > 0);
        if strangers.len() >= MOST_STRANGERS {
            let oldest = strangers.pop_front().and_then(|oldest| oldest.upgrade());
            oldest.iter().for_each(|oldest| drop(oldest.shutdown(Shutdown::Both)));
        }
        let stranger = Arc::new(socket);
        strangers.push_back(Arc::downgrade(&stranger));
        let greet = move || {
            let answered = stranger.try_clone().and_then(|it| Link::answer(it, &hall.identity));
            drop(stranger);
            match answered {
                Ok((link, purpose)) => {
                    serde_json::from_value(purpose)
                        .into_iter()
                        .for_each(|it| hall.admit(link.clone(), it));
                }
                Err(error) => {
                    _ = hall.has_refused.fetch_or(error.kind() == ErrorKind::InvalidData, Relaxed)
                }
            }
        };
        drop(std::thread::Builder::new().name("greeter".into()).spawn(greet));
    }
}
