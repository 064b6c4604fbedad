//! A small AMQP client that does as Event Hubs clients do, and can do as they would not.
//! `tests/clients` runs Microsoft's own.

#![allow(dead_code, reason = "each binary uses a part")]

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use bytes::BytesMut;
use freshet::gateway::amqp::frame::{AMQP_HEADER, Frame, Kind, MAX_FRAME, SASL_HEADER, frame};
use freshet::gateway::amqp::message::{BATCH_FORMAT, Sections, section};
use freshet::gateway::amqp::value::{self, described, entry, fields, integer, map, symbol, text};
use serde_amqp::Value;

const WINDOW: u32 = 1 << 20;

/// The condition of an error, or `lost` if the connection broke.
pub type Refusal = String;

/// An encoded message, and its format.
pub struct Outgoing(pub u32, pub Vec<u8>);

/// An event as a reader gets it.
#[derive(Debug)]
pub struct Event {
    pub body: Vec<u8>,
    pub annotations: Value,
    pub properties: Value,
}

pub fn encode(sections: &[Value]) -> Vec<u8> {
    let mut bytes = Vec::new();
    sections.iter().for_each(|section| value::write(section, &mut bytes));
    bytes
}

pub fn data(bytes: impl AsRef<[u8]>) -> Value {
    described(section::DATA, Value::Binary(bytes.as_ref().to_vec().into()))
}

pub fn application(properties: &[(&str, Value)]) -> Value {
    let entries = properties.iter().map(|(name, value)| ((*name).into(), value.clone()));
    described(section::APPLICATION_PROPERTIES, map(entries))
}

pub fn partition_key(key: &str) -> Value {
    described(section::ANNOTATIONS, map([(symbol("x-opt-partition-key"), key.into())]))
}

pub fn event(body: impl AsRef<[u8]>) -> Outgoing {
    Outgoing(0, encode(&[data(body)]))
}

pub fn batch(events: impl IntoIterator<Item = Outgoing>) -> Outgoing {
    Outgoing(BATCH_FORMAT, encode(&Vec::from_iter(events.into_iter().map(|it| data(it.1)))))
}

pub fn request(asked: &[(&str, Value)], body: &str) -> Outgoing {
    let head = described(section::PROPERTIES, vec![Value::from("a request")]);
    Outgoing(0, encode(&[head, application(asked), described(section::VALUE, body)]))
}

/// All that a client says before its first link. `login` is a policy's name and key.
pub fn greeting(login: Option<(&str, &str)>, window: u32) -> Vec<Vec<u8>> {
    let init = match login {
        Some((name, key)) => {
            vec![symbol("PLAIN"), Value::Binary(format!("\0{name}\0{key}").into_bytes().into())]
        }
        None => vec![symbol("ANONYMOUS")],
    };
    vec![
        SASL_HEADER.into(),
        frame(0, Kind::SaslInit, init, &[]),
        AMQP_HEADER.into(),
        frame(0, Kind::Open, vec!["test".into()], &[]),
        frame(0, Kind::Begin, vec![Value::Null, 0u32.into(), window.into(), WINDOW.into()], &[]),
    ]
}

/// A reader gives its selector, and may give an epoch.
pub fn attach(handle: u32, address: &str, reader: Option<(&str, Option<i64>)>) -> Vec<u8> {
    let (mut attach, mut terminus) = (vec![Value::Null; 14], vec![Value::Null; 8]);
    attach[..3].clone_from_slice(&[
        handle.to_string().into(),
        handle.into(),
        reader.is_some().into(),
    ]);
    terminus[0] = address.into();
    if let Some((selector, epoch)) = reader {
        let filter = (symbol("apache.org:selector-filter:string"), selector.into());
        terminus[7] = map(Some(filter).filter(|_| !selector.is_empty()));
        attach[5] = described(0x28, terminus);
        attach[13] = map(epoch.map(|epoch| (symbol("com.microsoft:epoch"), epoch.into())));
    } else {
        attach[6] = described(0x29, terminus);
    }
    frame(0, Kind::Attach, attach, &[])
}

/// Lets a link have `credit` deliveries in all, and the session `window` transfers in all.
pub fn flow(handle: u32, credit: u32, window: u32) -> Vec<u8> {
    frame(0, Kind::Flow, [0, window, 0, WINDOW, handle, 0, credit].map(Value::Uint).into(), &[])
}

pub fn transfers(handle: u32, id: u32, Outgoing(format, message): &Outgoing) -> Vec<u8> {
    let pieces: Vec<_> = message.chunks(MAX_FRAME - 64).collect();
    let transfer = |(at, piece): (usize, &&[u8])| {
        let (tag, more) = (Value::Binary(vec![0].into()), at + 1 < pieces.len());
        let fields =
            vec![handle.into(), id.into(), tag, (*format).into(), false.into(), more.into()];
        frame(0, Kind::Transfer, fields, piece)
    };
    pieces.iter().enumerate().map(transfer).collect::<Vec<_>>().concat()
}

pub struct Amqp {
    socket: TcpStream,
    unread: BytesMut,
    /// Numbers links and deliveries alike.
    next: u32,
}

impl Amqp {
    pub fn connect(address: SocketAddr) -> Amqp {
        Amqp::open(address, None, WINDOW).unwrap()
    }

    pub fn open(
        address: SocketAddr,
        login: Option<(&str, &str)>,
        window: u32,
    ) -> Result<Amqp, Refusal> {
        let socket = TcpStream::connect(address).map_err(lost)?;
        socket.set_nodelay(true).map_err(lost)?;
        socket.set_read_timeout(Some(Duration::from_secs(90))).map_err(lost)?;
        let mut client = Amqp { socket, unread: BytesMut::new(), next: 0 };
        client.write(&greeting(login, window).concat())?;
        client.skip_header()?;
        if integer(fields::<1>(&client.expect(Kind::SaslOutcome)?.fields)[0]) != Some(0) {
            return Err("sasl".into());
        }
        client.skip_header()?;
        client.expect(Kind::Begin)?;
        Ok(client)
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<(), Refusal> {
        self.socket.write_all(bytes).map_err(lost)
    }

    /// Skips to a frame of this kind. The end of a link or of the connection is an error.
    pub fn expect(&mut self, kind: Kind) -> Result<Frame, Refusal> {
        loop {
            match Frame::take(&mut self.unread).unwrap() {
                Some(frame) if frame.kind == kind => return Ok(frame),
                Some(it) if it.kind == Kind::Detach => {
                    return Err(condition(fields::<3>(&it.fields)[2]));
                }
                Some(it) if it.kind == Kind::Close => {
                    return Err(condition(fields::<1>(&it.fields)[0]));
                }
                Some(_) => {}
                None => self.fill()?,
            }
        }
    }

    /// Waits until the server ends a link or the connection.
    pub fn ending(&mut self) -> Refusal {
        self.expect(Kind::Open).err().unwrap()
    }

    /// Gives the status and the body of a node's reply.
    pub fn ask(&mut self, node: &str, request: &Outgoing) -> Result<(u16, Value), Refusal> {
        let (sender, replies) = (self.sender(node)?, self.attach(node, Some(("", None)))?);
        self.write(&flow(replies, 1, WINDOW))?;
        self.send(sender, request)?;
        let reply = self.expect(Kind::Transfer)?.payload;
        let [_, head, status, body] = Sections::read(&reply, |_| Ok(())).unwrap().decode().unwrap();
        assert_eq!(text(fields::<6>(&head)[5]), Some("a request"));
        for handle in [sender, replies] {
            self.write(&frame(0, Kind::Detach, vec![handle.into(), true.into()], &[]))?;
            self.expect(Kind::Detach)?;
        }
        Ok((integer(entry(&status, "status-code")).unwrap(), body))
    }

    pub fn put_token(&mut self, path: &str, token: &str) -> Result<u16, Refusal> {
        let asked =
            [("operation", "put-token".into()), ("name", format!("sb://host/{path}").into())];
        Ok(self.ask("$cbs", &request(&asked, token))?.0)
    }

    pub fn sender(&mut self, path: &str) -> Result<u32, Refusal> {
        self.attach(path, None)
    }

    pub fn attach(
        &mut self,
        path: &str,
        reader: Option<(&str, Option<i64>)>,
    ) -> Result<u32, Refusal> {
        self.next += 1;
        self.write(&attach(self.next, path, reader))?;
        match fields::<6>(&self.expect(Kind::Attach)?.fields)[5] {
            Value::Null => Err(self.ending()),
            _ => Ok(self.next),
        }
    }

    pub fn send(&mut self, handle: u32, message: &Outgoing) -> Result<(), Refusal> {
        self.next += 1;
        self.write(&transfers(handle, self.next, message))?;
        self.outcome()
    }

    /// What became of the oldest delivery that is not settled.
    pub fn outcome(&mut self) -> Result<(), Refusal> {
        let disposition = self.expect(Kind::Disposition)?.fields;
        match fields::<5>(&disposition)[4] {
            accepted if *accepted == described(0x24, Value::List(vec![])) => Ok(()),
            rejected => Err(condition(fields::<1>(rejected)[0])),
        }
    }

    /// The first `count` events of a new reader.
    pub fn read(&mut self, path: &str, selector: &str, count: u32) -> Result<Vec<Event>, Refusal> {
        let handle = self.attach(path, Some((selector, None)))?;
        self.write(&flow(handle, count, WINDOW))?;
        (0..count).map(|_| self.receive()).collect()
    }

    pub fn receive(&mut self) -> Result<Event, Refusal> {
        let (mut message, mut body) = (Vec::new(), Vec::new());
        loop {
            let transfer = self.expect(Kind::Transfer)?;
            message.extend(transfer.payload);
            if !value::is_true(fields::<6>(&transfer.fields)[5]) {
                break;
            }
        }
        let sections = Sections::read(&message, |data| {
            body.extend(data);
            Ok(())
        });
        let [annotations, _, properties, _] = sections.unwrap().decode().unwrap();
        Ok(Event { body, annotations, properties })
    }

    fn skip_header(&mut self) -> Result<(), Refusal> {
        while self.unread.len() < AMQP_HEADER.len() {
            self.fill()?;
        }
        assert!(self.unread.split_to(AMQP_HEADER.len()).starts_with(b"AMQP"));
        Ok(())
    }

    fn fill(&mut self) -> Result<(), Refusal> {
        let mut chunk = [0; 16 << 10];
        match self.socket.read(&mut chunk).map_err(lost)? {
            0 => return Err("lost".into()),
            length => self.unread.extend_from_slice(&chunk[..length]),
        }
        Ok(())
    }
}

fn condition(error: &Value) -> Refusal {
    text(fields::<1>(error)[0]).unwrap_or_default().into()
}

fn lost(error: io::Error) -> Refusal {
    assert_ne!(error.kind(), io::ErrorKind::WouldBlock, "the server is silent");
    "lost".into()
}
