//! AMQP 1.0 as Event Hubs speaks it. One task serves a connection, with all its sessions and links.
//!
//! Invariant: what a client can make the server hold is bounded, and tightly so until it signs in.

mod claims;
mod fault;
pub mod frame;
mod handshake;
mod link;
pub mod message;
mod outbox;
mod reader;
mod requests;
mod seats;
mod session;
pub mod value;

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use serde_amqp::Value;
use tokio::sync::Notify;
use tokio::time::{Instant, MissedTickBehavior, interval, timeout};

use self::claims::Claims;
pub use self::fault::Fault;
use self::fault::{FORCED, INTERNAL, LIMIT, NOT_ALLOWED, UNAUTHORIZED};
use self::frame::{Frame, HEARTBEAT, Kind, MAX_FRAME, frame};
use self::handshake::Terms;
pub(super) use self::seats::Seats;
use self::session::{Session, Unsettled};
use super::{Gateway, Pending, SIGN_IN_TIME, Socket, fill, write};
use crate::hub::HubError;

/// The most links, and the most sessions, of a connection. Then the same before it signs in.
const MAX_LINKS: usize = 1024;
const MAX_LINKS_UNKNOWN: usize = 16;
/// The most bytes of unfinished messages and of unsent frames. Then the same before it signs in.
const MAX_HELD: usize = 32 << 20;
const MAX_HELD_UNKNOWN: usize = 64 << 10;
const MAX_SILENCE: Duration = Duration::from_secs(240);
/// How often idle links are checked against the tokens. Each delivery is checked anyway.
const TICK: Duration = Duration::from_millis(500);

/// What the sessions of a connection share.
struct Context<'a> {
    seats: &'a Seats,
    claims: Claims,
    pending: Pending<Option<Unsettled>>,
    /// Notified when a reader may have something to do.
    wake: Arc<Notify>,
}

struct Connection<'a> {
    socket: &'a mut dyn Socket,
    unread: BytesMut,
    unwritten: Vec<u8>,
    terms: Terms,
    context: Context<'a>,
    sessions: BTreeMap<u16, Session>,
    begun: u64,
}

/// Serves one connection to its end.
pub async fn serve(gateway: &Gateway, socket: &mut dyn Socket) {
    let (mut unread, mut claims) = (BytesMut::new(), Claims::new(gateway.hubs.clone()));
    let (deadline, shake) =
        (Instant::now() + SIGN_IN_TIME, handshake::shake(socket, &mut unread, &mut claims));
    let Ok(Ok(terms)) = timeout(SIGN_IN_TIME, shake).await else { return };
    let context = Context {
        seats: &gateway.seats,
        claims,
        pending: Pending::default(),
        wake: Arc::default(),
    };
    let (unwritten, sessions) = (Vec::new(), BTreeMap::new());
    let mut connection =
        Connection { socket, unread, unwritten, terms, context, sessions, begun: 0 };
    let ending = connection.converse(gateway, deadline).await;
    drop(connection.close(ending).await);
}

impl Connection<'_> {
    /// Ends well if the client closes the connection.
    async fn converse(&mut self, gateway: &Gateway, sign_in_by: Instant) -> Result<(), Fault> {
        let (mut ticks, mut closing) = (interval(TICK), pin!(gateway.closing()));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (wake, [mut heard, mut spoke]) = (self.context.wake.clone(), [Instant::now(); 2]);
        loop {
            while let Some(frame) = Frame::take(&mut self.unread)? {
                if frame.kind == Kind::Close {
                    return Ok(());
                }
                self.handle(frame).await?;
            }
            if self.speak().await? {
                spoke = Instant::now();
            }
            let (is_known, may_read) =
                (self.context.claims.is_signed_in(), !self.context.pending.is_full());
            let room = if is_known { MAX_FRAME } else { 4 << 10 };
            tokio::select! {
                () = &mut closing => return Err(Fault::new(FORCED, "the server is stopping")),
                Some(stored) = self.context.pending.next() => self.settle(stored),
                filled = fill(self.socket, &mut self.unread, room), if may_read => {
                    filled?;
                    heard = Instant::now();
                }
                () = wake.notified() => {}
                _ = ticks.tick() => {
                    if !is_known && Instant::now() > sign_in_by {
                        return Err(Fault::new(UNAUTHORIZED, "no valid token was put in time"));
                    } else if heard.elapsed() > MAX_SILENCE {
                        return Err(Fault::new(FORCED, "the connection was silent for too long"));
                    } else if self.terms.patience.is_some_and(|it| spoke.elapsed() + TICK > it / 2) {
                        self.unwritten.extend(HEARTBEAT);
                    }
                    self.sessions.values_mut().for_each(|session| session.recheck(&self.context));
                }
            }
        }
    }

    async fn handle(&mut self, incoming: Frame) -> Result<(), Fault> {
        let Frame { channel, kind, .. } = incoming;
        match (kind, self.sessions.get_mut(&channel)) {
            (Kind::Begin, None) => {
                self.begun += 1;
                let session = Session::begin(self.begun, self.terms.max_frame, &incoming)?;
                self.sessions.insert(channel, session);
            }
            (Kind::End, Some(session)) => {
                session.outbox.release(&mut self.unwritten);
                self.unwritten.extend(frame(channel, Kind::End, vec![], &[]));
                self.sessions.remove(&channel);
            }
            (_, Some(session)) => session.handle(&mut self.context, incoming).await?,
            (_, None) => {
                return Err(Fault::new(NOT_ALLOWED, "no session has begun on that channel"));
            }
        }
        if matches!(kind, Kind::Begin | Kind::Attach) {
            let most =
                if self.context.claims.is_signed_in() { MAX_LINKS } else { MAX_LINKS_UNKNOWN };
            let links: usize = self.sessions.values().map(|session| session.links.len()).sum();
            if links.max(self.sessions.len()) > most {
                return Err(Fault::new(LIMIT, format!("at most {most} sessions and {most} links")));
            }
        }
        Ok(())
    }

    /// Writes all that can be said now, and tells whether there was anything.
    async fn speak(&mut self) -> Result<bool, Fault> {
        let (mut spoke, mut held) = (!self.unwritten.is_empty(), 0);
        write(self.socket, &std::mem::take(&mut self.unwritten)).await?;
        for session in self.sessions.values_mut() {
            let mut frames = Vec::new();
            session.deliver(&self.context).await;
            session.outbox.release(&mut frames);
            if !frames.is_empty() {
                write(self.socket, &frames).await?;
                spoke = true;
            }
            held += session.bytes();
        }
        let most = if self.context.claims.is_signed_in() { MAX_HELD } else { MAX_HELD_UNKNOWN };
        if held > most {
            return Err(Fault::new(
                LIMIT,
                format!("more than {most} bytes are unfinished or unread"),
            ));
        }
        Ok(spoke)
    }

    fn settle(&mut self, (delivery, outcome): (Option<Unsettled>, Result<(), HubError>)) {
        if let Some(Unsettled { session, id }) = delivery
            && let Some(session) = self.sessions.values_mut().find(|it| it.serial == session)
        {
            session.settle(id, outcome.map_err(Fault::from));
        }
    }

    /// The sends that are under way get their outcomes first.
    async fn close(mut self, ending: Result<(), Fault>) -> std::io::Result<()> {
        while let Some(stored) = self.context.pending.next().await {
            self.settle(stored);
        }
        for mut session in std::mem::take(&mut self.sessions).into_values() {
            session.outbox.release(&mut self.unwritten);
        }
        let error = ending.err().map_or(Value::Null, Value::from);
        self.unwritten.extend(frame(0, Kind::Close, vec![error], &[]));
        write(self.socket, &self.unwritten).await
    }
}

/// Reads the disk away from the network's threads.
async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, HubError> + Send + 'static,
) -> Result<T, Fault> {
    let done = tokio::task::spawn_blocking(work).await;
    Ok(done.map_err(|_| Fault::new(INTERNAL, "this is a bug in Freshet"))??)
}
