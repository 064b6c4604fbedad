//! The server: hubs and jobs behind HTTP.
//!
//! Invariant: tokio runs the network and nothing else. Whatever blocks is done off its threads.

mod authoring;
mod azure;
mod backup;
mod body;
mod changes;
mod cluster;
mod console;
mod dispatch;
mod error;
mod events;
mod folder;
mod hubs;
mod jobs;
mod limits;
mod listen;
pub mod local;
mod metrics;
mod query;
mod request;
mod routes;
mod send;
mod start;
pub mod tls;
mod tokens;

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

pub use self::folder::MARK;
pub use self::start::{Listening, Settings};
use crate::cluster::Roster;
use crate::gateway::Gateway;
use crate::hub::Hubs;
use crate::job::Jobs;
use crate::log::Signal;

const HUBS: &str = "hubs";
const JOBS: &str = "jobs";

/// What all requests share.
struct Server {
    hubs: Arc<Hubs>,
    jobs: Arc<Jobs>,
    roster: Arc<Roster>,
    /// Held while a job is defined, a job or hub is deleted, or both are copied.
    catalog: Mutex<()>,
    tokens: tokens::Tokens,
    /// Notified when a token or a job is removed, which may end a stream.
    removals: Signal,
    quotas: limits::Quotas,
    traffic: metrics::Traffic,
    url: String,
    gateway: Gateway,
    listeners: azure::listeners::Listeners,
    is_closing: watch::Sender<bool>,
    /// Last, so that it stays locked until all else is closed.
    folder: folder::DataFolder,
}

impl Server {
    /// Waits until the server has been told to stop.
    async fn closing(&self) {
        drop(self.is_closing.subscribe().wait_for(|is_closing| *is_closing).await);
    }
}
