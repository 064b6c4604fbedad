//! One connection between two processes.
//!
//! It starts with a Noise handshake, in which each end proves the secret and from which come keys
//! that no other connection has. Then each greets the other with its build, and the caller says why
//! it has called. All travels in frames of a 16-bit length and that many bytes. An empty frame is a
//! heartbeat: a thread of its own sends them, so a process that is busy is told from one that hangs.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use snow::resolvers::{DefaultResolver, FallbackResolver, RingResolver};
use snow::{Builder, StatelessTransportState};

use super::{ClusterError, Identity, SECRET_VARIABLE};
use crate::dataflow::Connection;

/// A peer that has sent nothing for this long is lost.
pub const SILENCE: Duration = Duration::from_secs(5);
const HEARTBEAT: Duration = Duration::from_secs(1);

const NOISE: &str = "Noise_NNpsk0_25519_AESGCM_SHA256";
/// What encryption adds to a frame.
const TAG: usize = 16;
/// The size of both messages of the handshake: a public key and a tag.
const PROOF: usize = 32 + TAG;
const LARGEST_PIECE: usize = u16::MAX as usize - TAG;

/// JSON, so that any two builds can tell that they differ.
#[derive(Serialize, Deserialize)]
struct Greeting {
    build: String,
    purpose: serde_json::Value,
}

pub(super) struct Link {
    socket: TcpStream,
    cipher: Option<StatelessTransportState>,
    /// Each with the number of frames so far, which is the next nonce, and room for one.
    incoming: Mutex<(BufReader<TcpStream>, u64, Vec<u8>)>,
    outgoing: Mutex<(u64, Vec<u8>)>,
    sent: Arc<AtomicU64>,
    /// The build of this end, then that of the other.
    builds: (Arc<str>, String),
}

impl Link {
    /// Calls `address`, where the process that errors name as `peer` listens.
    pub(super) fn dial(
        address: &str,
        peer: &str,
        identity: &Identity,
        purpose: &impl Serialize,
    ) -> Result<Arc<Link>, ClusterError> {
        let connect = || {
            let tries = address.to_socket_addrs()?;
            let mut outcome = Err(ErrorKind::AddrNotAvailable.into());
            for address in tries {
                outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, SILENCE));
            }
            Link::open(outcome?, identity, Some(serde_json::to_value(purpose)?))
        };
        connect().map(|(link, _)| link).map_err(|error: io::Error| match error.kind() {
            ErrorKind::InvalidData => ClusterError::Unfit {
                peer: peer.into(),
                cause: format!("has another {SECRET_VARIABLE}, or that is not a cluster's port"),
            },
            _ => ClusterError::Missing {
                peer: peer.into(),
                cause: format!("cannot be reached: {}", explained(error)),
            },
        })
    }

    /// Answers a call, and gives its purpose. [`ErrorKind::InvalidData`] stands for a wrong secret.
    pub(super) fn answer(
        socket: TcpStream,
        identity: &Identity,
    ) -> io::Result<(Arc<Link>, serde_json::Value)> {
        Link::open(socket, identity, None)
    }

    fn open(
        socket: TcpStream,
        identity: &Identity,
        purpose: Option<serde_json::Value>,
    ) -> io::Result<(Arc<Link>, serde_json::Value)> {
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(SILENCE))?;
        let mut link = Link {
            cipher: Some(handshake(&socket, identity, purpose.is_some())?),
            incoming: Mutex::new((BufReader::new(socket.try_clone()?), 0, vec![])),
            outgoing: Mutex::default(),
            sent: identity.sent.clone(),
            builds: (identity.build.clone(), String::new()),
            socket,
        };
        // A recorded handshake could be played again, but not a greeting under the new keys.
        let (build, mut theirs) = (identity.build.to_string(), Vec::new());
        link.send(&serde_json::to_vec(&Greeting { build, purpose: purpose.unwrap_or_default() })?)?;
        link.receive(&mut theirs)?;
        let Greeting { build, purpose } = serde_json::from_slice(&theirs)?;
        link.builds.1 = build;
        link.cipher.take_if(|_| !identity.encrypts);
        let link = Arc::new(link);
        let weak = Arc::downgrade(&link);
        std::thread::Builder::new().name("heartbeat".into()).spawn(move || beat(&weak))?;
        Ok((link, purpose))
    }

    /// Refuses a peer of another build.
    pub(super) fn check_build(&self, peer: &str) -> Result<(), ClusterError> {
        let (own, theirs) = &self.builds;
        let cause = || format!("is the build {theirs}, not {own}; run the same binary everywhere");
        let unfit = || ClusterError::Unfit { peer: peer.into(), cause: cause() };
        (**own == **theirs).then_some(()).ok_or_else(unfit)
    }

    /// The addresses of this end and of the other.
    pub(super) fn ends(&self) -> io::Result<(std::net::SocketAddr, std::net::SocketAddr)> {
        Ok((self.socket.local_addr()?, self.socket.peer_addr()?))
    }

    /// Lets what has been sent arrive, and then has the other end fail.
    pub(super) fn finish(&self) {
        drop(self.socket.shutdown(Shutdown::Write));
    }

    fn send_frame(&self, (frames, frame): &mut (u64, Vec<u8>), piece: &[u8]) -> io::Result<()> {
        frame.resize(2 + usize::from(u16::MAX), 0);
        let length = match &self.cipher {
            Some(cipher) => {
                cipher.write_message(*frames, piece, &mut frame[2..]).map_err(invalid)?
            }
            None => (&mut frame[2..]).write(piece)?,
        };
        frame[..2].copy_from_slice(&(length as u16).to_be_bytes());
        *frames += 1;
        self.sent.fetch_add(2 + length as u64, Relaxed);
        (&self.socket).write_all(&frame[..2 + length])
    }

    fn receive_frame(&self, bytes: &mut Vec<u8>) -> io::Result<()> {
        let ((socket, frames, sealed), mut length) = (&mut *self.incoming.lock(), [0; 2]);
        socket.read_exact(&mut length)?;
        let (start, length) = (bytes.len(), usize::from(u16::from_be_bytes(length)));
        bytes.resize(start + length, 0);
        let Some(cipher) = &self.cipher else { return socket.read_exact(&mut bytes[start..]) };
        sealed.resize(sealed.len().max(length), 0);
        socket.read_exact(&mut sealed[..length])?;
        let opened = cipher.read_message(*frames, &sealed[..length], &mut bytes[start..]);
        bytes.truncate(start + opened.map_err(invalid)?);
        *frames += 1;
        Ok(())
    }
}

impl Connection for Link {
    fn send(&self, bytes: &[u8]) -> io::Result<()> {
        let mut outgoing = self.outgoing.lock();
        bytes.chunks(LARGEST_PIECE).try_for_each(|piece| self.send_frame(&mut outgoing, piece))
    }

    fn receive(&self, bytes: &mut Vec<u8>) -> io::Result<()> {
        let before = bytes.len();
        while bytes.len() == before {
            // A sender that waits on a frozen peer is let go by the cut.
            self.receive_frame(bytes).inspect_err(|_| self.cut()).map_err(explained)?;
        }
        Ok(())
    }

    fn cut(&self) {
        drop(self.socket.shutdown(Shutdown::Both));
    }
}

fn handshake(
    mut socket: &TcpStream,
    identity: &Identity,
    is_caller: bool,
) -> io::Result<StatelessTransportState> {
    let resolver = FallbackResolver::new(Box::new(RingResolver), Box::new(DefaultResolver));
    let builder = Builder::with_resolver(NOISE.parse().map_err(invalid)?, Box::new(resolver));
    // Ends that disagree about encryption must not get as far as finding out.
    let prologue: &[u8] = if identity.encrypts { b"freshet" } else { b"freshet on one machine" };
    let builder = builder.psk(0, &identity.key).and_then(|it| it.prologue(prologue));
    let build = if is_caller { Builder::build_initiator } else { Builder::build_responder };
    let (mut noise, mut proof) = (builder.and_then(build).map_err(invalid)?, [0; PROOF + TAG]);
    while !noise.is_handshake_finished() {
        if noise.is_my_turn() {
            noise.write_message(&[], &mut proof).map_err(invalid)?;
            socket.write_all(&proof[..PROOF])?;
        } else {
            socket.read_exact(&mut proof[..PROOF])?;
            // An answer that proves nothing tells the caller that its secret is not this one.
            let refuse = |_: &snow::Error| drop(socket.write_all(&[0; PROOF]));
            noise.read_message(&proof[..PROOF], &mut []).inspect_err(refuse).map_err(invalid)?;
        }
    }
    noise.into_stateless_transport_mode().map_err(invalid)
}

fn beat(link: &Weak<Link>) {
    let mut outcome = Ok(());
    while outcome.is_ok() {
        std::thread::sleep(HEARTBEAT);
        let Some(link) = link.upgrade() else { return };
        outcome = link.send_frame(&mut link.outgoing.lock(), &[]);
    }
}

fn invalid(error: snow::Error) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, error.to_string())
}

fn explained(error: io::Error) -> io::Error {
    let cause = match error.kind() {
        ErrorKind::WouldBlock => format!("it was silent for {} s", SILENCE.as_secs()),
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset => "its connection closed".into(),
        _ => return error,
    };
    io::Error::new(error.kind(), cause)
}
