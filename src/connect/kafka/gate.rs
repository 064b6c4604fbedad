//! Keeping a client to the hosts that the server allows.
//!
//! A broker names the others, and the client dials them without asking. Its only hook is a SOCKS5
//! proxy, so on a server it is given this one, on loopback.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional_with_sizes};
use tokio::net::{TcpListener, TcpStream};

use crate::connect::Url;

const VERSION: u8 = 5;
/// Connect, to a host that is given as text.
const REQUEST: [u8; 4] = [VERSION, 1, 0, 3];
const NO_LOGIN: [u8; 2] = [VERSION, 0];
/// With the address 0.0.0.0:0, which the client has no use for.
const CONNECTED: [u8; 10] = [VERSION, 0, 0, 1, 0, 0, 0, 0, 0, 0];
const BUFFER_BYTES: usize = 128 << 10;

pub struct Gate {
    pub address: SocketAddr,
    url: Url,
    last_failure: Mutex<Option<String>>,
}

impl Gate {
    /// It lasts as long as the runtime.
    pub async fn open(url: Url) -> io::Result<Arc<Gate>> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let gate = Arc::new(Gate { address, url, last_failure: Mutex::default() });
        let own = gate.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(own.clone().carry(client));
            }
        });
        Ok(gate)
    }

    /// Why it last closed on the client, which is not told.
    pub fn last_failure(&self) -> Option<String> {
        self.last_failure.lock().clone()
    }

    async fn carry(self: Arc<Gate>, mut client: TcpStream) -> io::Result<()> {
        let (host, port) = hear_request(&mut client).await?;
        let mut broker = match self.dial(&host, port).await {
            Ok(broker) => broker,
            Err(cause) => {
                *self.last_failure.lock() = Some(format!("the broker {host}:{port}: {cause}"));
                return Ok(());
            }
        };
        client.write_all(&CONNECTED).await?;
        client.set_nodelay(true).and(broker.set_nodelay(true))?;
        let copy =
            copy_bidirectional_with_sizes(&mut client, &mut broker, BUFFER_BYTES, BUFFER_BYTES);
        copy.await.map(drop)
    }

    async fn dial(&self, host: &str, port: u16) -> Result<TcpStream, String> {
        self.url.access().check_host(host, port)?;
        TcpStream::connect((host, port)).await.map_err(|error| error.to_string())
    }
}

async fn hear_request(client: &mut TcpStream) -> io::Result<(String, u16)> {
    let (_version, _ways_to_log_in) = (client.read_u8().await?, counted(client).await?);
    client.write_all(&NO_LOGIN).await?;
    if client.read_u32().await?.to_be_bytes() != REQUEST {
        return Err(io::ErrorKind::InvalidData.into());
    }
    Ok((String::from_utf8_lossy(&counted(client).await?).into(), client.read_u16().await?))
}

/// Bytes that follow their count.
async fn counted(client: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut bytes).await.map(|_| bytes)
}
