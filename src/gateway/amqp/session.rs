//! A session: its links, and the deliveries that come in on them.
//!
//! The server gives each session and link the channel and the handle that the client gave it.

use std::collections::BTreeMap;

use serde_amqp::Value;

use super::Context;
use super::fault::{Fault, NOT_ALLOWED};
use super::frame::{Frame, Kind};
use super::link::{Delivery, Link, Role};
use super::message::to_send;
use super::outbox::Outbox;
use super::requests::{Node, Reply};
use super::value::{described, fields, integer, is_true};
use crate::gateway::MAX_SEND;
use crate::gateway::http::too_large;

const ACCEPTED: u64 = 0x24;
const REJECTED: u64 = 0x25;
const MAX_REQUEST: usize = 16 << 10;

pub struct Session {
    /// Tells it from an earlier session on the same channel.
    pub serial: u64,
    pub outbox: Outbox,
    pub links: BTreeMap<u32, Link>,
}

/// A delivery that is to be settled once it is stored.
pub struct Unsettled {
    pub session: u64,
    pub id: u32,
}

impl Session {
    pub fn begin(serial: u64, max_frame: usize, begin: &Frame) -> Result<Session, Fault> {
        let [_, next_outgoing, window] = fields(&begin.fields);
        let outbox = Outbox::new(begin.channel, max_frame, number(next_outgoing)?, number(window)?);
        Ok(Session { serial, outbox, links: BTreeMap::new() })
    }

    /// An error ends the whole connection.
    pub async fn handle(&mut self, context: &mut Context<'_>, frame: Frame) -> Result<(), Fault> {
        match frame.kind {
            Kind::Attach => {
                let handle = number(fields::<2>(&frame.fields)[1])?;
                if self.links.contains_key(&handle) {
                    return Err(Fault::new("amqp:session:handle-in-use", "the handle is in use"));
                }
                let link = Link::attach(context, &mut self.outbox, handle, &frame.fields).await;
                self.links.insert(handle, link);
            }
            Kind::Flow => self.flow(&frame.fields)?,
            Kind::Transfer => self.transfer(context, frame).await?,
            Kind::Detach => {
                let [handle, closed] = fields(&frame.fields);
                let link = self.links.remove(&number(handle)?);
                if link.is_some_and(|link| !matches!(link.role, Role::Ended)) {
                    self.outbox
                        .say(Kind::Detach, vec![number(handle)?.into(), is_true(closed).into()]);
                }
            }
            // All that the server sends is settled already.
            Kind::Disposition => {}
            kind => return Err(Fault::new(NOT_ALLOWED, format!("{kind:?} is out of place"))),
        }
        Ok(())
    }

    fn flow(&mut self, flow: &Value) -> Result<(), Fault> {
        let [seen, window, _, _, handle, count, credit, _, drain, echo] = fields(flow);
        self.outbox.open_window(integer(seen).unwrap_or(0), number(window)?);
        let Some(handle) = integer(handle) else { return Ok(()) };
        let Some(link) = self.links.get_mut(&handle) else { return Ok(()) };
        if matches!(link.role, Role::Replies { .. } | Role::Reader(_)) {
            let unseen = link.count.wrapping_sub(integer(count).unwrap_or(0));
            link.credit = integer(credit).unwrap_or(0u32).saturating_sub(unseen);
            link.drains = is_true(drain);
        }
        if is_true(echo) {
            self.outbox.flow(handle, link.count, link.credit, false);
        }
        Ok(())
    }

    async fn transfer(&mut self, context: &mut Context<'_>, frame: Frame) -> Result<(), Fault> {
        let [handle, id, _tag, format, settled, more, _, _, _, aborted] = fields(&frame.fields);
        let handle = number(handle)?;
        self.outbox.received = self.outbox.received.wrapping_add(1);
        let unattached = || Fault::new("amqp:session:unattached-handle", "there is no such link");
        let link = self.links.get_mut(&handle).ok_or_else(unattached)?;
        // The client may not know yet that the link has ended.
        let Role::Inlet { path, partial } = &mut link.role else { return Ok(()) };
        let (node, format) = (Node::at(path), integer(format).unwrap_or(0));
        let mut delivery = match partial.take() {
            Some(delivery) => delivery,
            None => Delivery { id: number(id)?, format, is_settled: false, message: Some(vec![]) },
        };
        let limit = if node.is_some() { MAX_REQUEST } else { MAX_SEND };
        delivery.is_settled |= is_true(settled);
        delivery.message.take_if(|message| message.len() + frame.payload.len() > limit);
        delivery.message.iter_mut().for_each(|message| message.extend_from_slice(&frame.payload));
        if is_true(more) && !is_true(aborted) {
            *partial = Some(delivery);
            return Ok(());
        }
        let path = path.clone();
        link.spend();
        link.top_up(&mut self.outbox, handle);
        let unsettled = (!delivery.is_settled).then_some(delivery.id);
        let outcome = match (delivery.message, node) {
            _ if is_true(aborted) => return Ok(()),
            (None, _) => Err(too_large().into()),
            (Some(request), Some(node)) => {
                node.answer(&mut context.claims, &request).await.map(|it| self.reply(node, it))
            }
            (Some(message), None) => {
                let tag = unsettled.map(|id| Unsettled { session: self.serial, id });
                match store(context, &path, delivery.format, &message, tag) {
                    Ok(()) => return Ok(()),
                    refusal => refusal,
                }
            }
        };
        match (unsettled, outcome, self.links.get_mut(&handle)) {
            (Some(id), outcome, _) => self.settle(id, outcome),
            // That is the only way to tell a sender who asks for no outcome.
            (None, Err(fault), Some(link)) => link.end(&mut self.outbox, handle, fault),
            _ => {}
        }
        Ok(())
    }

    /// A request that names no link that is known is answered on any from its node.
    fn reply(&mut self, from: Node, Reply { to, message }: Reply) {
        let outlets = self.links.values_mut().filter_map(|link| match &mut link.role {
            Role::Replies { node, names, waiting } if *node == from => {
                Some((to.as_ref().is_some_and(|to| names.contains(to)), waiting))
            }
            _ => None,
        });
        if let Some((_, waiting)) = outlets.max_by_key(|(is_named, _)| *is_named) {
            waiting.push_back(message);
        }
    }

    pub fn settle(&mut self, id: u32, outcome: Result<(), Fault>) {
        let state = match outcome {
            Ok(()) => described(ACCEPTED, Value::List(Vec::new())),
            Err(fault) => described(REJECTED, vec![Value::from(fault)]),
        };
        self.outbox
            .say(Kind::Disposition, vec![true.into(), id.into(), id.into(), true.into(), state]);
    }

    /// Ends the links that are no longer allowed.
    pub fn recheck(&mut self, context: &Context) {
        for (handle, link) in &mut self.links {
            if let Err(fault) = link.check(context) {
                link.end(&mut self.outbox, *handle, fault);
            }
        }
    }

    /// Gives each link a turn at sending.
    pub async fn deliver(&mut self, context: &Context<'_>) {
        for (handle, link) in &mut self.links {
            match link.deliver(context, &mut self.outbox, *handle).await {
                Ok(true) => context.wake.notify_one(),
                Ok(false) => {}
                Err(fault) => link.end(&mut self.outbox, *handle, fault),
            }
        }
    }

    /// The memory that the client has made it hold.
    pub fn bytes(&self) -> usize {
        self.outbox.bytes() + self.links.values().map(Link::bytes).sum::<usize>()
    }
}

fn store(
    context: &mut Context,
    path: &[String],
    format: u32,
    message: &[u8],
    tag: Option<Unsettled>,
) -> Result<(), Fault> {
    let to = context.claims.destination(path)?;
    let send = to_send(&to, format, message)?;
    to.hub.admit(message.len(), send.parts.len())?;
    context.pending.submit(tag, &to.hub, send);
    Ok(())
}

fn number(field: &Value) -> Result<u32, Fault> {
    integer(field).ok_or_else(|| Fault::malformed("a performative lacks a number that it needs"))
}
