//! timely's networking, over connections that can fail.
//!
//! timely panics when a socket does. So it is never shown a failure, nor a part of a message: a
//! connection that is lost raises the stop flag, and then reads as one that ended well.

use std::io::{self, Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use timely::communication::Hooks;
use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::allocator::TcpBuilder;
use timely::communication::allocator::zero_copy::initialize::{
    CommsGuard, initialize_networking_from_sockets,
};
use timely::communication::allocator::zero_copy::stream::Stream;
use timely::communication::networking::MessageHeader;

/// A stream of bytes to another process and back. One thread may send while another receives.
pub trait Connection: Send + Sync {
    /// Sends all of `bytes`.
    fn send(&self, bytes: &[u8]) -> io::Result<()>;

    /// Waits for more bytes, and appends them. It fails once the other end is gone.
    fn receive(&self, bytes: &mut Vec<u8>) -> io::Result<()>;

    /// Makes both ends fail from now on, and ends their waits.
    fn cut(&self);
}

/// For each process of a computation, the connection to it; `None` for this one.
#[derive(Clone)]
pub struct Network(pub Vec<Option<Arc<dyn Connection>>>);

impl Default for Network {
    /// That of a process on its own.
    fn default() -> Network {
        Network(vec![None])
    }
}

/// timely's threads for a network. They end when this is dropped, which the workers must be first.
pub(super) struct Traffic {
    network: Network,
    /// The first process whose connection failed, and how.
    lost: Arc<OnceLock<(usize, String)>>,
    threads: Option<CommsGuard>,
}

impl Traffic {
    pub(super) fn start(
        network: Network,
        allocators: Vec<ProcessBuilder>,
        stop: &Arc<AtomicBool>,
    ) -> io::Result<(Traffic, Vec<TcpBuilder>)> {
        let lost = Arc::new(OnceLock::new());
        let socket = |(process, connection): (usize, &Option<Arc<dyn Connection>>)| {
            let (lost, stop) = (lost.clone(), stop.clone());
            let peer = Arc::new(Peer { process, connection: connection.clone()?, lost, stop });
            Some(Socket { peer, received: vec![], whole: 0..0, has_ended: false })
        };
        let sockets: Vec<_> = network.0.iter().enumerate().map(socket).collect();
        let (own, workers) = (sockets.iter().map_while(Option::as_ref).count(), allocators.len());
        let (allocators, threads) = initialize_networking_from_sockets(
            allocators,
            sockets,
            own,
            workers,
            Hooks::default(),
        )?;
        Ok((Traffic { network, lost, threads: Some(threads) }, allocators))
    }

    pub(super) fn lost(&self) -> Option<(usize, String)> {
        self.lost.get().cloned()
    }

    /// Has the other processes stop.
    pub(super) fn cut(&self) {
        self.network.0.iter().flatten().for_each(|connection| connection.cut());
    }
}

impl Drop for Traffic {
    /// The guard panics if one of its threads did, which a worker's panic leads to.
    fn drop(&mut self) {
        let threads = std::panic::AssertUnwindSafe(self.threads.take());
        drop(std::panic::catch_unwind(move || drop(threads)));
    }
}

struct Peer {
    process: usize,
    connection: Arc<dyn Connection>,
    lost: Arc<OnceLock<(usize, String)>>,
    stop: Arc<AtomicBool>,
}

struct Socket {
    peer: Arc<Peer>,
    received: Vec<u8>,
    /// The part of that which timely has yet to read, up to the end of the last whole message.
    whole: std::ops::Range<usize>,
    has_ended: bool,
}

impl Socket {
    fn receive_a_message(&mut self) -> io::Result<()> {
        self.received.drain(..std::mem::take(&mut self.whole).end);
        while self.whole.is_empty() {
            self.peer.connection.receive(&mut self.received)?;
            while let Some(header) = MessageHeader::try_read(&self.received[self.whole.end..]) {
                self.whole.end += header.required_bytes();
                self.has_ended = header.length == 0;
            }
        }
        Ok(())
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.whole.is_empty()
            && !self.has_ended
            && let Err(error) = self.receive_a_message()
        {
            self.peer.lost.get_or_init(|| (self.peer.process, error.to_string()));
            self.peer.stop.store(true, Ordering::Release);
            // A header of zeros is timely's farewell.
            self.received = vec![0; size_of::<MessageHeader>()];
            (self.whole, self.has_ended) = (0..self.received.len(), true);
        }
        let length = (&self.received[self.whole.clone()]).read(buffer)?;
        self.whole.start += length;
        Ok(length)
    }
}

impl Write for Socket {
    /// The reading half reports a failure.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.peer.connection.send(bytes).unwrap_or_else(|_| self.peer.connection.cut());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for Socket {
    fn try_clone(&self) -> io::Result<Socket> {
        Ok(Socket { peer: self.peer.clone(), received: vec![], whole: 0..0, has_ended: false })
    }

    fn set_nonblocking(&self, _: bool) -> io::Result<()> {
        Ok(())
    }

    fn shutdown(&self, _: std::net::Shutdown) -> io::Result<()> {
        Ok(())
    }
}
