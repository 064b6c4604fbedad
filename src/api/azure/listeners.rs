//! The AMQP and MQTT listeners.

use std::net::SocketAddr;
use std::sync::Arc;

use serde::Serialize;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::api::Server;
use crate::api::listen::{linger, next_socket, secure};
use crate::api::request::{Answer, Request, json};
use crate::gateway::{amqp, mqtt};

#[derive(Clone, Copy)]
pub enum Protocol {
    Amqp,
    Mqtt,
}

/// Where the server listens for them, if it does.
#[derive(Serialize)]
pub struct Listeners {
    pub amqp: Option<SocketAddr>,
    pub mqtt: Option<SocketAddr>,
    /// Whether senders use TLS, be it the server's or that of a proxy.
    #[serde(rename = "tls")]
    pub is_secure: bool,
}

pub fn describe(request: &Request) -> Answer {
    json(&request.server.listeners)
}

/// Serves whoever connects, until this future is dropped.
pub async fn accept(
    listener: Option<TcpListener>,
    protocol: Protocol,
    tls: Option<TlsAcceptor>,
    server: &Arc<Server>,
) {
    let Some(listener) = listener else { return std::future::pending().await };
    loop {
        let (socket, connections) = (next_socket(&listener).await, &server.quotas.connections);
        // A tenth is left for HTTP, so that no fleet can lock its operator out.
        if connections.used() < connections.size() - connections.size() / 10
            && let Ok(share) = connections.take(1)
        {
            let (server, tls) = (server.clone(), tls.clone());
            tokio::spawn(async move {
                connection(socket, protocol, tls, &server).await;
                drop(share);
            });
        }
    }
}

async fn connection(
    socket: TcpStream,
    protocol: Protocol,
    tls: Option<TlsAcceptor>,
    server: &Server,
) {
    let Some(mut socket) = secure(socket, tls).await else { return };
    match protocol {
        // Boxed, so that a device's task is no larger than it needs to be.
        Protocol::Amqp => Box::pin(amqp::serve(&server.gateway, &mut *socket)).await,
        Protocol::Mqtt => mqtt::serve(&server.gateway, &mut *socket).await,
    }
    linger(socket).await;
}
