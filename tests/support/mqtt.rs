//! A small MQTT client that does as IoT Hub devices do, and can do as they would not.

#![allow(dead_code, reason = "each binary uses a part")]

use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use bytes::BytesMut;
use rumqttc::mqttbytes::v4::{Connect, ConnectReturnCode, Packet, PubAck, Publish};
use rumqttc::mqttbytes::{Error, QoS};

pub struct Mqtt<S = TcpStream> {
    socket: S,
    unread: BytesMut,
}

pub fn hello(client: &str, token: &str) -> Connect {
    let mut connect = Connect { keep_alive: 600, clean_session: false, ..Connect::new(client) };
    connect.set_login(format!("host/{client}/?api-version=2021-04-12"), token);
    connect
}

pub fn publish(topic: &str, body: impl Into<Vec<u8>>) -> Publish {
    Publish { pkid: 1, ..Publish::new(topic, QoS::AtLeastOnce, body) }
}

pub fn encode(packet: Packet) -> Vec<u8> {
    let mut bytes = BytesMut::new();
    packet.write(&mut bytes, usize::MAX).unwrap();
    bytes.into()
}

pub fn socket(address: SocketAddr) -> TcpStream {
    let socket = TcpStream::connect(address).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(90))).unwrap();
    socket.set_nodelay(true).unwrap();
    socket
}

impl<S: Read + Write> Mqtt<S> {
    pub fn connect(socket: S, hello: Connect) -> Result<Mqtt<S>, ConnectReturnCode> {
        let mut client = Mqtt { socket, unread: BytesMut::new() };
        match client.ask(Packet::Connect(hello)) {
            Some(Packet::ConnAck(ack)) if ack.code == ConnectReturnCode::Success => Ok(client),
            Some(Packet::ConnAck(ack)) => Err(ack.code),
            other => panic!("{other:?}"),
        }
    }

    /// Tells whether the message was acknowledged.
    pub fn publish(&mut self, topic: &str, body: impl Into<Vec<u8>>) -> bool {
        self.ask(Packet::Publish(publish(topic, body))) == Some(Packet::PubAck(PubAck::new(1)))
    }

    pub fn ask(&mut self, packet: Packet) -> Option<Packet> {
        self.write(&encode(packet));
        self.read()
    }

    /// A failure shows in the next read.
    pub fn write(&mut self, bytes: &[u8]) {
        drop(self.socket.write_all(bytes));
    }

    /// `None` once the connection has ended.
    pub fn read(&mut self) -> Option<Packet> {
        let mut chunk = [0; 256];
        loop {
            match Packet::read(&mut self.unread, usize::MAX) {
                Err(Error::InsufficientBytes(_)) => {}
                packet => return Some(packet.unwrap()),
            }
            match self.socket.read(&mut chunk) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    panic!("the server is silent")
                }
                Ok(0) | Err(_) => return None,
                Ok(length) => self.unread.extend_from_slice(&chunk[..length]),
            }
        }
    }
}
