//! How a connection starts: its header, SASL if the client wants it, and `open`.

use std::time::Duration;

use bytes::BytesMut;
use serde_amqp::Value;
use serde_amqp::primitives::Array;

use super::claims::Claims;
use super::fault::{Fault, NOT_ALLOWED, UNAUTHORIZED};
use super::frame::{AMQP_HEADER, Frame, Kind, MAX_FRAME, SASL_HEADER, frame};
use super::value::{fields, integer, symbol, text};
use super::{MAX_LINKS, MAX_SILENCE};
use crate::gateway::{Socket, fill, write};

/// The standard's least, for the size of a client's frames.
const MIN_FRAME: usize = 512;
const READ_BYTES: usize = 1 << 10;
/// With the first two, tokens follow on `$cbs`. The last gives a policy's name and key.
const MECHANISMS: [&str; 3] = ["MSSBCBS", "ANONYMOUS", "PLAIN"];

/// What the client asks of the server.
pub struct Terms {
    pub max_frame: usize,
    /// It gives up on a server that is silent for this long.
    pub patience: Option<Duration>,
}

pub async fn shake(
    socket: &mut dyn Socket,
    unread: &mut BytesMut,
    claims: &mut Claims,
) -> Result<Terms, Fault> {
    let mut header = next_header(socket, unread).await?;
    if header == SASL_HEADER[..] {
        sasl(socket, unread, claims).await?;
        header = next_header(socket, unread).await?;
    }
    write(socket, AMQP_HEADER).await?;
    if header != AMQP_HEADER[..] {
        return Err(Fault::new(NOT_ALLOWED, "this is not AMQP 1.0"));
    }
    let open = expect(socket, unread, Kind::Open).await?;
    let [_container, _host, max_frame, _channels, patience] = fields(&open.fields);
    let limits = [(MAX_FRAME as u32).into(), (MAX_LINKS as u16).into()];
    let mut answer = vec!["freshet".into(), Value::Null];
    // The standard has each side state half of what it will really wait.
    answer.extend(limits.into_iter().chain([(MAX_SILENCE.as_millis() as u32 / 2).into()]));
    write(socket, &frame(0, Kind::Open, answer, &[])).await?;
    Ok(Terms {
        max_frame: integer(max_frame).unwrap_or(MAX_FRAME).clamp(MIN_FRAME, MAX_FRAME),
        patience: integer(patience).filter(|millis| *millis > 0).map(Duration::from_millis),
    })
}

async fn sasl(
    socket: &mut dyn Socket,
    unread: &mut BytesMut,
    claims: &mut Claims,
) -> Result<(), Fault> {
    let offer = vec![Value::Array(Array(MECHANISMS.map(symbol).into()))];
    write(socket, &[&SASL_HEADER[..], &frame(0, Kind::SaslMechanisms, offer, &[])].concat())
        .await?;
    let init = expect(socket, unread, Kind::SaslInit).await?;
    let [mechanism, response] = fields(&init.fields).map(|it| text(it).unwrap_or_default());
    let is_accepted = match (mechanism, &response.split('\0').collect::<Vec<_>>()[..]) {
        ("PLAIN", [_acting_as, policy, key]) => claims.log_in(policy, key),
        _ => MECHANISMS[..2].contains(&mechanism),
    };
    write(socket, &frame(0, Kind::SaslOutcome, vec![u8::from(!is_accepted).into()], &[])).await?;
    is_accepted.then_some(()).ok_or_else(|| Fault::new(UNAUTHORIZED, "SASL failed"))
}

async fn next_header(socket: &mut dyn Socket, unread: &mut BytesMut) -> Result<BytesMut, Fault> {
    while unread.len() < AMQP_HEADER.len() {
        fill(socket, unread, READ_BYTES).await?;
    }
    Ok(unread.split_to(AMQP_HEADER.len()))
}

async fn expect(
    socket: &mut dyn Socket,
    unread: &mut BytesMut,
    kind: Kind,
) -> Result<Frame, Fault> {
    loop {
        match Frame::take(unread)? {
            Some(frame) if frame.kind == kind => return Ok(frame),
            Some(_) => return Err(Fault::new(NOT_ALLOWED, format!("{kind:?} was expected"))),
            None => fill(socket, unread, READ_BYTES).await?,
        }
    }
}
