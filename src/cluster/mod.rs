//! The mesh of processes: how they find each other, prove the secret, and notice a loss.
//!
//! Every connection is a [`link`]. One carries either a computation's rows, or the messages of a
//! [`Channel`]. The processes of a file run are equals, and know each other as [`Peers`]. A server
//! keeps a [`Roster`] of the workers that have joined it, and gives each [`Assignment`]s.
//!
//! Invariant: nothing is taken from a connection before it has proved the secret, nothing but its
//! greeting before it has shown the same build, and no wait on a peer outlasts [`SILENCE`].

mod channel;
mod door;
mod error;
mod identity;
mod link;
mod peers;
mod roster;
mod worker;

pub use channel::Channel;
pub use error::ClusterError;
pub use identity::{Identity, SECRET_VARIABLE};
pub use link::SILENCE;
pub use peers::{Hosts, Peers, is_host_and_port};
pub use roster::{Member, Roster, SERVER};
pub use worker::{Assignment, Lender};

/// The most processes of one computation. Each holds connections and threads for every other.
pub const MAX_PROCESSES: usize = 64;
