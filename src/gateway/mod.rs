//! The protocols of Azure Event Hubs and IoT Hub, as thin front ends on the hubs.
//!
//! Invariant: a send is acknowledged only with the hub's own answer, so only once it is on disk.

pub mod amqp;
mod destination;
pub mod device;
pub mod http;
pub mod mqtt;
mod pending;

use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
pub use destination::Destination;
pub use pending::Pending;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::watch;

use crate::hub::Hubs;

/// The most bytes in one send to an event hub, be it an event or a batch.
pub const MAX_SEND: usize = 1 << 20;
/// How long a connection has to show a valid token.
const SIGN_IN_TIME: Duration = Duration::from_secs(20);

/// A connection, with or without TLS.
pub trait Socket: AsyncRead + AsyncWrite + Unpin + Send {}
impl<S: AsyncRead + AsyncWrite + Unpin + Send> Socket for S {}

/// What all AMQP and MQTT connections share.
pub struct Gateway {
    hubs: Arc<Hubs>,
    seats: amqp::Seats,
    devices: mqtt::Connected,
    is_closing: watch::Receiver<bool>,
}

impl Gateway {
    /// Its connections finish their sends and end once `is_closing` is true.
    pub fn new(hubs: Arc<Hubs>, is_closing: watch::Receiver<bool>) -> Gateway {
        Gateway { hubs, seats: Default::default(), devices: Default::default(), is_closing }
    }

    async fn closing(&self) {
        drop(self.is_closing.clone().wait_for(|is_closing| *is_closing).await);
    }
}

/// Reads more into `buffer`, which is given `room` at least. The stream's end is an error.
async fn fill(socket: &mut dyn Socket, buffer: &mut BytesMut, room: usize) -> std::io::Result<()> {
    if buffer.is_empty() {
        // So that an idle connection does not keep the memory of its largest message.
        *buffer = BytesMut::new();
    }
    buffer.reserve(room);
    match socket.read_buf(buffer).await? {
        0 => Err(std::io::ErrorKind::UnexpectedEof.into()),
        _ => Ok(()),
    }
}

async fn write(socket: &mut dyn Socket, bytes: &[u8]) -> std::io::Result<()> {
    socket.write_all(bytes).await?;
    socket.flush().await
}
