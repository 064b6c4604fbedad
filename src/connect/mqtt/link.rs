//! What the two versions of the protocol have in common. The client has separate types for each.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use rumqttc::{NetworkOptions, TlsConfiguration, Transport};
use tokio_rustls::rustls::ClientConfig;

/// How many messages may be unacknowledged. They share a sync.
pub const WINDOW: u16 = 1024;
/// A broker that has fallen silent is noticed within twice this.
pub const KEEP_ALIVE: Duration = Duration::from_secs(5);
/// The protocol's own limit. A broker drops, without a word, what a lower one would keep out.
pub const MAX_PACKET: u32 = (1 << 28) - 1;

pub struct Settings {
    pub host: (String, u16),
    pub client_id: String,
    pub login: Option<(String, String)>,
    pub tls: Option<Arc<ClientConfig>>,
    pub session_seconds: u32,
    pub is_temporary: bool,
    pub filters: Vec<String>,
}

impl Settings {
    pub fn transport(&self) -> Transport {
        let tls = self.tls.clone().map(TlsConfiguration::Rustls);
        tls.map_or(Transport::Tcp, Transport::Tls)
    }

    pub fn network(&self) -> NetworkOptions {
        let mut options = NetworkOptions::new();
        options.set_tcp_nodelay(true);
        options
    }
}

/// A connection, which is made by the first call of `listen`.
pub trait Link {
    /// The next thing to happen within `wait`.
    fn listen(&mut self, wait: Duration) -> Result<Option<Heard>, String>;

    /// Queues the subscription, at QoS 1.
    fn subscribe(&mut self) -> Result<(), String>;

    /// Queues the acknowledgement of a message. There is room for [`WINDOW`].
    fn acknowledge(&mut self, id: u16) -> Result<(), String>;
}

pub enum Heard {
    Connected {
        has_session: bool,
    },
    Subscribed {
        is_granted: bool,
    },
    Message(Message),
    /// An acknowledgement has gone out.
    Acknowledged,
    Pong,
    Other,
}

pub struct Message {
    /// `None` at QoS 0.
    pub id: Option<u16>,
    pub is_repeat: bool,
    pub is_retained: bool,
    pub topic: String,
    pub properties: Vec<(String, String)>,
    pub body: Bytes,
}
