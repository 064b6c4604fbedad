//! What the asynchronous clients share: running one on a sink's own thread, and when to use TLS.

use std::net::IpAddr;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

use crate::connect::Url;

/// How long a server has to let a client in, and to carry out a request.
pub const CONNECT_WITHIN: Duration = Duration::from_secs(10);
pub const ANSWER_WITHIN: Duration = Duration::from_secs(600);

pub struct Waiter(Runtime);

impl Waiter {
    pub fn new() -> Result<Waiter, String> {
        Builder::new_current_thread().enable_all().build().map(Waiter).map_err(|it| it.to_string())
    }

    pub fn wait<T>(&self, limit: Duration, work: impl IntoFuture<Output = T>) -> Result<T, String> {
        let outcome = self.0.block_on(async { tokio::time::timeout(limit, work).await });
        outcome.map_err(|_| format!("it did not answer within {} s", limit.as_secs()))
    }
}

/// Whether to use TLS when the URL does not say: always, but on loopback with no `ca`.
pub fn wants_tls(url: &Url, hosts: &[(String, u16)]) -> Result<bool, String> {
    let is_local =
        |host: &str| host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    Ok(url.option("ca")?.is_some() || !hosts.iter().all(|(host, _)| is_local(host)))
}
