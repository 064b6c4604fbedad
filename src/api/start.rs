//! A server's start and end.

use std::error::Error;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::Runtime;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_rustls::TlsAcceptor;

use super::azure::listeners::{self, Listeners, Protocol};
use super::folder::DataFolder;
use super::limits::Quotas;
use super::local::{self, Published};
use super::tokens::{ADMIN_FILE, Tokens, stored_admin_token};
use super::{HUBS, JOBS, Server, listen};
use crate::cluster::{Identity, Roster};
use crate::connect::{Access, Allowed, FileAccess};
use crate::gateway::Gateway;
use crate::hub::Hubs;
use crate::job::Jobs;

/// The compiler recurses to a stated depth, on the thread that handles the request.
const STACK_BYTES: usize = 16 << 20;
const BACKLOG: u32 = 1024;
/// How long the requests under way have to finish, once the server is told to stop.
const GRACE: Duration = Duration::from_secs(5);

/// How to run a server.
pub struct Settings {
    /// The data folder.
    pub data: PathBuf,
    /// The address. Port 0 takes any that is free.
    pub listen: SocketAddr,
    /// Where Event Hubs clients connect, if anywhere.
    pub amqp: Option<SocketAddr>,
    /// Where IoT Hub devices connect, if anywhere.
    pub mqtt: Option<SocketAddr>,
    /// Whether a proxy in front does TLS.
    pub behind_proxy: bool,
    /// The only folder that jobs may read and write.
    pub files: Option<PathBuf>,
    /// The hosts and secrets that jobs may name.
    pub allowed: Allowed,
    /// Serves HTTPS if given.
    pub tls: Option<TlsAcceptor>,
    /// The admin token, in place of the one in the data folder.
    pub token: Option<String>,
    /// Where to take workers, and how to know them.
    pub cluster: Option<(SocketAddr, Identity)>,
}

/// A server whose jobs are running, and whose clients wait to be served.
pub struct Listening {
    server: Arc<Server>,
    listener: TcpListener,
    amqp: Option<TcpListener>,
    mqtt: Option<TcpListener>,
    tls: Option<TlsAcceptor>,
    signals: [Signal; 2],
    published: Option<Published>,
    runtime: Runtime,
}

impl Listening {
    /// Claims the data folder and the address, and starts the jobs that were running.
    pub fn start(settings: Settings) -> Result<Listening, Box<dyn Error>> {
        let Settings {
            data,
            listen,
            amqp,
            mqtt,
            behind_proxy,
            files,
            allowed,
            cluster,
            tls,
            token,
        } = settings;
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime =
            runtime.enable_all().thread_name("api").thread_stack_size(STACK_BYTES).build()?;
        let _inside = runtime.enter();
        let signals = [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?];
        let (quotas, folder) = (Quotas::new(), DataFolder::open(&data)?);
        let files = files.map_or(Ok(FileAccess::None), |files| file_access(&files, &folder))?;
        let access = Access { files, allowed: Some(allowed) };
        let open = |at| bind(at).map_err(|error| format!("cannot listen on {at}: {error}"));
        let (listener, amqp, mqtt) =
            (open(listen)?, amqp.map(open).transpose()?, mqtt.map(open).transpose()?);
        let listeners = Listeners {
            amqp: amqp.as_ref().map(TcpListener::local_addr).transpose()?,
            mqtt: mqtt.as_ref().map(TcpListener::local_addr).transpose()?,
            is_secure: tls.is_some() || behind_proxy,
        };
        let address = listener.local_addr()?;
        let (token, published) = match token {
            Some(token) => (token, None),
            None => own_token(&folder, address)?,
        };
        let tokens = Tokens::open(folder.path(), &token)?;
        let hubs = Arc::new(Hubs::open(folder.path().join(HUBS))?);
        let roster = cluster.map(|(address, identity)| Roster::open(address, identity));
        let roster = Arc::new(roster.transpose()?.unwrap_or_default());
        roster.address().inspect(|address| tracing::info!(%address, "taking workers"));
        let scheme = if tls.is_some() { "https" } else { "http" };
        let is_closing = tokio::sync::watch::Sender::default();
        let server = Arc::new(Server {
            gateway: Gateway::new(hubs.clone(), is_closing.subscribe()),
            listeners,
            jobs: Jobs::open(folder.path().join(JOBS), hubs.clone(), roster.clone(), access)?,
            hubs,
            roster,
            catalog: Default::default(),
            tokens,
            removals: Default::default(),
            quotas,
            traffic: Default::default(),
            url: format!("{scheme}://{}", local::reachable(address)),
            is_closing,
            folder,
        });
        tracing::info!(%address, data = %server.folder.path().display(), "listening");
        Ok(Listening { server, listener, amqp, mqtt, tls, signals, published, runtime })
    }

    /// Where this machine reaches the server.
    pub fn url(&self) -> &str {
        &self.server.url
    }

    /// A link to the console that signs in the first who opens it, until the server stops.
    pub fn sign_in_link(&self) -> std::io::Result<String> {
        Ok(format!("{}/#/?ticket={}", self.server.url, self.server.tokens.new_ticket()?))
    }

    /// A line for each further protocol that it listens for.
    pub fn other_listeners(&self) -> String {
        let Listeners { amqp, mqtt, .. } = self.server.listeners;
        let line = |(name, address): (_, Option<_>)| Some(format!("{name} on {}\n", address?));
        [("AMQP", amqp), ("MQTT", mqtt)].into_iter().filter_map(line).collect()
    }

    /// Its hubs and jobs.
    pub fn contents(&self) -> (&Hubs, &Jobs) {
        (&self.server.hubs, &self.server.jobs)
    }

    /// Serves until SIGTERM or Ctrl-C. Then finishes the requests under way, and commits the jobs.
    pub fn serve(self) {
        let Listening { server, listener, amqp, mqtt, tls, signals, published, runtime } = self;
        let [mut terminate, mut interrupt] = signals;
        runtime.block_on(async {
            let mut accepting = Box::pin(listen::accept(listener, tls.clone(), &server));
            tokio::select! {
                () = &mut accepting => {}
                () = listeners::accept(amqp, Protocol::Amqp, tls.clone(), &server) => {}
                () = listeners::accept(mqtt, Protocol::Mqtt, tls.clone(), &server) => {}
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            // In this order, so that the token is not on offer once the port is free.
            drop(published);
            drop(accepting);
            tracing::info!("stopping");
            server.is_closing.send_replace(true);
            drop(tokio::time::timeout(GRACE, server.quotas.connections.unused()).await);
        });
        runtime.shutdown_background();
        server.jobs.shutdown();
        tracing::info!("stopped");
    }
}

fn bind(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

fn own_token(
    folder: &DataFolder,
    address: SocketAddr,
) -> Result<(String, Option<Published>), Box<dyn Error>> {
    let token = stored_admin_token(folder.path())?;
    let published = local::publish(address, &token).inspect_err(|error| {
        let file = folder.path().join(ADMIN_FILE);
        tracing::warn!(%error, file = %file.display(), "commands need FRESHET_TOKEN set from the file");
    });
    Ok((token, published.ok()))
}

/// A job that could reach the server's own files could read its token and damage its logs.
fn file_access(given: &Path, data: &DataFolder) -> Result<FileAccess, String> {
    let refuse = |cause: &dyn std::fmt::Display| format!("--files {}: {cause}", given.display());
    let files = given.canonicalize().map_err(|error| refuse(&error))?;
    let handed_over = local::folder().map(|folder| folder.canonicalize().unwrap_or(folder));
    let mut own = [data.path()].into_iter().chain(handed_over.as_deref());
    match own.find(|own| own.starts_with(&files) || files.starts_with(own)) {
        Some(own) => Err(refuse(&format!("it overlaps {}, the server's own", own.display()))),
        None if files.is_dir() => Ok(FileAccess::Under(given.into())),
        None => Err(refuse(&"it is not a folder")),
    }
}
