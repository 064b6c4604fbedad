//! Frames, and the performatives in them.

use bytes::{Buf, BufMut, Bytes, BytesMut};
use serde_amqp::Value;

use super::Fault;
use super::value::{self, described, take_described};

/// The largest frame that is read or written.
pub const MAX_FRAME: usize = 64 << 10;
/// How a connection starts, with SASL and then without.
pub const SASL_HEADER: &[u8; 8] = b"AMQP\x03\x01\x00\x00";
/// See [`SASL_HEADER`].
pub const AMQP_HEADER: &[u8; 8] = b"AMQP\x00\x01\x00\x00";
/// A frame with nothing in it, which shows that its sender is alive.
pub const HEARTBEAT: [u8; 8] = [0, 0, 0, 8, 2, 0, 0, 0];

/// What a frame does. Each has the number that describes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names are the standard's")]
pub enum Kind {
    Open = 0x10,
    Begin = 0x11,
    Attach = 0x12,
    Flow = 0x13,
    Transfer = 0x14,
    Disposition = 0x15,
    Detach = 0x16,
    End = 0x17,
    Close = 0x18,
    SaslMechanisms = 0x40,
    SaslInit = 0x41,
    SaslOutcome = 0x44,
}

/// With how many fields each has. All are written, because Python's client counts on them.
const KINDS: [(Kind, usize); 12] = [
    (Kind::Open, 10),
    (Kind::Begin, 8),
    (Kind::Attach, 14),
    (Kind::Flow, 11),
    (Kind::Transfer, 11),
    (Kind::Disposition, 6),
    (Kind::Detach, 3),
    (Kind::End, 1),
    (Kind::Close, 1),
    (Kind::SaslMechanisms, 1),
    (Kind::SaslInit, 3),
    (Kind::SaslOutcome, 2),
];

/// A frame that has been read.
pub struct Frame {
    /// Its session.
    pub channel: u16,
    /// Its performative.
    pub kind: Kind,
    /// The performative's list.
    pub fields: Value,
    /// What follows the performative: a piece of a message.
    pub payload: Bytes,
}

impl Frame {
    /// Takes the next frame that is no heartbeat, if all of it has come.
    pub fn take(unread: &mut BytesMut) -> Result<Option<Frame>, Fault> {
        while let Some(mut head) = unread.get(..HEARTBEAT.len()) {
            let (size, start) = (head.get_u32() as usize, 4 * usize::from(head.get_u8()));
            if size > MAX_FRAME || !(HEARTBEAT.len()..=size).contains(&start) {
                let rule = format!("a frame has a header and at most {MAX_FRAME} bytes");
                return Err(Fault::new("amqp:connection:framing-error", rule));
            } else if unread.len() < size {
                break;
            }
            let (_type, channel) = (head.get_u8(), head.get_u16());
            let frame = unread.split_to(size).freeze();
            let rest = &mut &frame[start..];
            if !rest.is_empty() {
                let (number, fields) = take_described(rest)?;
                let known = KINDS.into_iter().find(|(kind, _)| *kind as u64 == number);
                let (kind, _) = known.ok_or_else(|| Fault::malformed("an unknown performative"))?;
                let (fields, payload) = (fields.decode()?, frame.slice_ref(rest));
                return Ok(Some(Frame { channel, kind, fields, payload }));
            }
        }
        Ok(None)
    }
}

/// The bytes of a frame. The fields that are left out are null.
pub fn frame(channel: u16, kind: Kind, mut fields: Vec<Value>, payload: &[u8]) -> Vec<u8> {
    let width = KINDS.into_iter().find(|(own, _)| *own == kind).map_or(0, |(_, width)| width);
    fields.resize(width, Value::Null);
    let mut bytes = vec![0, 0, 0, 0, 2, u8::from(kind as u8 >= Kind::SaslMechanisms as u8)];
    bytes.put_u16(channel);
    value::write(&described(kind as u64, fields), &mut bytes);
    bytes.extend_from_slice(payload);
    let size = bytes.len() as u32;
    bytes[..4].copy_from_slice(&size.to_be_bytes());
    bytes
}
