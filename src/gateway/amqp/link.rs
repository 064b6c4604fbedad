//! Links: what an `attach` asks for, and the state of one that was granted.

use std::collections::VecDeque;

use serde_amqp::Value;
use serde_amqp::described::Described;
use serde_amqp::descriptor::Descriptor;

use super::Context;
use super::fault::Fault;
use super::frame::Kind;
use super::outbox::Outbox;
use super::reader::{Reader, Wishes};
use super::requests::Node;
use super::value::{described, entry, fields, integer, is_true, map, symbol, text};
use crate::gateway::MAX_SEND;
use crate::hub::access::path_of;

/// How many deliveries a sender may make before it is given more.
pub const CREDIT: u32 = 1000;

const SOURCE: u64 = 0x28;
const TARGET: u64 = 0x29;
const SELECTOR: &str = "apache.org:selector-filter:string";
const RUNTIME_METRIC: &str = "com.microsoft:enable-receiver-runtime-metric";

pub struct Link {
    pub role: Role,
    /// How many deliveries it has carried, and how many more it may.
    pub count: u32,
    pub credit: u32,
    /// Whether the client wants its credit used up or given back.
    pub drains: bool,
}

pub enum Role {
    /// The client sends events, or requests, to a path.
    Inlet {
        path: Vec<String>,
        partial: Option<Delivery>,
    },
    /// The client takes the replies of a node, under the link's name or its address.
    Replies {
        node: Node,
        names: [String; 2],
        waiting: VecDeque<Vec<u8>>,
    },
    Reader(Box<Reader>),
    /// It has been detached, and the client has yet to agree.
    Ended,
}

/// A message that is arriving.
pub struct Delivery {
    pub id: u32,
    pub format: u32,
    pub is_settled: bool,
    /// `None` once it is too large.
    pub message: Option<Vec<u8>>,
}

impl Link {
    /// Answers an `attach`. A link that is refused is attached to nothing, and then detached.
    pub async fn attach(
        context: &Context<'_>,
        outbox: &mut Outbox,
        handle: u32,
        attach: &Value,
    ) -> Link {
        let [name, _, receives, settle_mode, _, source, target, _, _, count] = fields(attach);
        let (name, receives) = (text(name).unwrap_or_default(), is_true(receives));
        let role = match receives {
            true => outlet(context, attach).await,
            false => inlet(context, target),
        };
        let [source, target] = match role {
            Ok(_) => [terminus(SOURCE, 11, source), terminus(TARGET, 7, target)],
            Err(_) => [Value::Null, Value::Null],
        };
        let (count, settle_mode) = match receives {
            true => (0, 1),
            false => (integer(count).unwrap_or(0), integer::<u8>(settle_mode).unwrap_or(2)),
        };
        let mut answer = vec![name.into(), handle.into(), (!receives).into(), settle_mode.into()];
        answer.extend([Value::Ubyte(0), source, target, Value::Null, false.into(), count.into()]);
        answer.push(Value::Ulong(MAX_SEND as u64));
        outbox.say(Kind::Attach, answer);
        let mut link = Link { role: Role::Ended, count, credit: 0, drains: false };
        match role {
            Ok(role) => link.role = role,
            Err(fault) => link.end(outbox, handle, fault),
        }
        link.top_up(outbox, handle);
        link
    }

    /// Gives a sender more credit, once it has used half.
    pub fn top_up(&mut self, outbox: &mut Outbox, handle: u32) {
        if matches!(self.role, Role::Inlet { .. }) && self.credit < CREDIT / 2 {
            self.credit = CREDIT;
            outbox.flow(handle, self.count, CREDIT, false);
        }
    }

    /// Counts one delivery, in either direction.
    pub fn spend(&mut self) {
        (self.count, self.credit) = (self.count.wrapping_add(1), self.credit.saturating_sub(1));
    }

    pub fn end(&mut self, outbox: &mut Outbox, handle: u32, fault: Fault) {
        self.role = Role::Ended;
        outbox.say(Kind::Detach, vec![handle.into(), true.into(), fault.into()]);
    }

    /// Fails once the connection's tokens no longer allow it.
    pub fn check(&self, context: &Context) -> Result<(), Fault> {
        match &self.role {
            Role::Inlet { path, .. } => check_inlet(context, path),
            Role::Reader(reader) => reader.check(&context.claims),
            _ => Ok(()),
        }
    }

    /// Sends what there is to send, within its credit. Tells whether there may be more.
    pub async fn deliver(
        &mut self,
        context: &Context<'_>,
        outbox: &mut Outbox,
        handle: u32,
    ) -> Result<bool, Fault> {
        if self.credit == 0 || outbox.is_held_back() {
            return Ok(false);
        }
        let (credit, mut is_dry) = (self.credit as usize, true);
        let messages = match &mut self.role {
            Role::Replies { waiting, .. } => waiting.drain(..credit.min(waiting.len())).collect(),
            Role::Reader(reader) if !reader.is_at_end() => {
                reader.check(&context.claims)?;
                is_dry = false;
                reader.take(credit).await?
            }
            Role::Reader(_) => Vec::new(),
            Role::Inlet { .. } | Role::Ended => return Ok(false),
        };
        for message in &messages {
            outbox.deliver(handle, message);
            self.spend();
        }
        if self.drains && (is_dry || self.credit == 0) {
            (self.count, self.credit) = (self.count.wrapping_add(self.credit), 0);
            outbox.flow(handle, self.count, 0, true);
        }
        Ok(!messages.is_empty())
    }

    /// The memory that the client has made it hold.
    pub fn bytes(&self) -> usize {
        match &self.role {
            Role::Inlet { partial: Some(Delivery { message: Some(bytes), .. }), .. } => bytes.len(),
            Role::Replies { waiting, .. } => waiting.iter().map(Vec::len).sum(),
            _ => 0,
        }
    }
}

fn inlet(context: &Context, target: &Value) -> Result<Role, Fault> {
    let path = path_of(address(target)?);
    check_inlet(context, &path)?;
    Ok(Role::Inlet { path, partial: None })
}

fn check_inlet(context: &Context, path: &[String]) -> Result<(), Fault> {
    if Node::at(path).is_none() {
        context.claims.destination(path)?;
    }
    Ok(())
}

async fn outlet(context: &Context<'_>, attach: &Value) -> Result<Role, Fault> {
    let [name, _, _, _, _, source, target, _, _, _, _, _, desired, properties] = fields(attach);
    let path = path_of(address(source)?);
    if let Some(node) = Node::at(&path) {
        let names = [text(name).unwrap_or_default().into(), address(target)?.into()];
        return Ok(Role::Replies { node, names, waiting: VecDeque::new() });
    }
    let desired = match desired {
        Value::Array(all) => &all.0[..],
        Value::List(all) => all,
        one => std::slice::from_ref(one),
    };
    let wishes = Wishes {
        selector: selector(source),
        epoch: integer(entry(properties, "com.microsoft:epoch")),
        wants_last: desired.iter().any(|it| text(it) == Some(RUNTIME_METRIC)),
    };
    Ok(Role::Reader(Reader::open(context, path, wishes).await?.into()))
}

fn address(terminus: &Value) -> Result<&str, Fault> {
    const MAX_ADDRESS: usize = 1024;
    let address = Some(text(fields::<1>(terminus)[0]).unwrap_or_default());
    let refusal = || Fault::malformed(format!("an address has at most {MAX_ADDRESS} bytes"));
    address.filter(|address| address.len() <= MAX_ADDRESS).ok_or_else(refusal)
}

fn selector(source: &Value) -> Option<&str> {
    text(entry(fields::<8>(source)[7], SELECTOR))
}

/// What is honoured of a client's source or target: its address, and a source's selector.
fn terminus(number: u64, width: usize, asked: &Value) -> Value {
    let mut granted = vec![Value::Null; width];
    granted[0] = text(fields::<1>(asked)[0]).map_or(Value::Null, Value::from);
    if let Some(selector) = selector(asked).filter(|_| number == SOURCE) {
        let filter = Described { descriptor: Descriptor::Name(SELECTOR.into()), value: selector };
        granted[7] = map([(symbol(SELECTOR), filter.into())]);
    }
    described(number, granted)
}
