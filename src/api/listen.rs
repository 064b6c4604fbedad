//! Connections: accepting them, TLS, and the ways in which a slow or surplus one ends.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::TlsAcceptor;
use warp::Reply;
use warp::http::{HeaderValue, Request, header};
use warp::reply::Response;

use super::limits::{HEAD_BYTES, PATIENCE, Quota};
use super::{Server, dispatch};
use crate::gateway::Socket;

/// How many surplus connections are being told so at once. Any more are closed with no answer.
const REFUSALS: usize = 32;
/// How long one of them has to make its request.
const REFUSAL_TIME: Duration = Duration::from_secs(2);
/// How long the rest of a refused body is read, so that its sender gets to read the answer.
const LINGER: Duration = Duration::from_secs(2);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(200);

/// Serves whoever connects, until this future is dropped.
pub async fn accept(listener: TcpListener, tls: Option<TlsAcceptor>, server: &Arc<Server>) {
    let service = TowerToHyperService::new(warp::service(dispatch::filter(server.clone())));
    let refusals = Quota::new(REFUSALS, "refusals");
    loop {
        let socket = next_socket(&listener).await;
        let (server, tls, service) = (server.clone(), tls.clone(), service.clone());
        if let Ok(share) = server.quotas.connections.take(1) {
            tokio::spawn(async move {
                connection(socket, tls, service, &server).await;
                drop(share);
            });
        } else if let Ok(share) = refusals.take(1) {
            tokio::spawn(async move {
                let refusal = service_fn(|_| std::future::ready(Ok(too_many(&server))));
                drop(timeout(REFUSAL_TIME, connection(socket, tls, refusal, &server)).await);
                drop(share);
            });
        }
    }
}

pub async fn next_socket(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((socket, _)) => return socket,
            Err(error) => tracing::warn!(%error, "cannot accept a connection"),
        }
        sleep(PAUSE_AFTER_FAILURE).await;
    }
}

/// The socket with a limit on how long a write may stall, and with TLS if the server has it.
pub async fn secure(socket: TcpStream, tls: Option<TlsAcceptor>) -> Option<Box<dyn Socket>> {
    let _ = socket.set_nodelay(true);
    let mut socket = TimeoutWriter::new(socket);
    socket.set_timeout(Some(PATIENCE));
    let socket = Box::pin(socket);
    let Some(tls) = tls else { return Some(Box::new(socket)) };
    Some(Box::new(timeout(PATIENCE, tls.accept(socket)).await.ok()?.ok()?))
}

/// Ends a connection so that its client gets to read what it was told last.
pub async fn linger(mut stream: Box<dyn Socket>) {
    let linger = async {
        let _ = stream.shutdown().await;
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
    };
    drop(timeout(LINGER, linger).await);
}

fn too_many(server: &Server) -> Response {
    let mut response = server.quotas.connections.exhausted().into_response();
    response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    server.traffic.count_answer(response.status());
    response
}

trait Answers: Service<Request<Incoming>, Response = Response, Error = Infallible> {}
impl<S: Service<Request<Incoming>, Response = Response, Error = Infallible>> Answers for S {}

/// A connection that fails is its client's affair, so nothing is logged.
async fn connection(
    socket: TcpStream,
    tls: Option<TlsAcceptor>,
    service: impl Answers,
    server: &Server,
) {
    let Some(mut stream) = secure(socket, tls).await else { return };
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_header_size(HEAD_BYTES);
    {
        let mut connection = pin!(http.serve_connection(TokioIo::new(&mut stream), service));
        tokio::select! {
            biased;
            _ = connection.as_mut() => {}
            () = server.closing() => {
                connection.as_mut().graceful_shutdown();
                return drop(connection.await);
            }
        }
    }
    linger(stream).await;
}
