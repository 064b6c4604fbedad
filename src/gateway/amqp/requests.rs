//! The two nodes that answer requests: `$cbs` takes tokens, and `$management` describes hubs.

use std::sync::Arc;

use serde_amqp::Value;
use serde_amqp::primitives::Array;

use super::claims::Claims;
use super::fault::{ARGUMENT, Fault};
use super::message::{Sections, properties, section, timestamp};
use super::off_thread;
use super::value::{self, described, entry, fields, map, symbol, text};
use crate::data::Timestamp;
use crate::gateway::destination::partition_of;
use crate::hub::access::{Signature, path_of};
use crate::hub::{Hub, HubError};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Node {
    Tokens,
    Management,
}

pub struct Reply {
    /// The address that the request asks to be answered at.
    pub to: Option<String>,
    pub message: Vec<u8>,
}

/// An item at one end of a partition.
#[derive(Clone, Copy)]
pub struct Edge {
    number: i64,
    offset: i64,
    arrival: Timestamp,
}

impl Node {
    pub fn at(path: &[String]) -> Option<Node> {
        match path.last()?.as_str() {
            "$cbs" => Some(Node::Tokens),
            "$management" => Some(Node::Management),
            _ => None,
        }
    }

    /// Fails only if the request cannot be read. Any other refusal is in the reply.
    pub async fn answer(self, claims: &mut Claims, request: &[u8]) -> Result<Reply, Fault> {
        let [_, head, asked, body] = Sections::read(request, |_| Ok(()))?.decode()?;
        let path = path_of(text(entry(&asked, "name")).unwrap_or_default());
        let outcome = match (self, text(entry(&asked, "operation"))) {
            (Node::Tokens, Some("put-token")) => {
                claims.put(text(&body).unwrap_or_default(), &path).map(|()| (202, Value::Null))
            }
            (Node::Management, Some("READ")) => {
                read(claims, &path, &asked).await.map(|it| (200, it))
            }
            _ => Err(Fault::new(ARGUMENT, "the operations are `put-token` and `READ`")),
        };
        let mut status: Vec<(Value, Value)> = Vec::new();
        let (code, description, body) = match outcome {
            Ok((code, body)) => (code, "OK".into(), body),
            Err(fault) => {
                status.push(("error-condition".into(), symbol(fault.condition)));
                (fault.status(), fault.description, Value::Null)
            }
        };
        status.push(("status-code".into(), Value::Int(code)));
        status.push(("status-description".into(), description.into()));
        let [id, _user, _to, _subject, reply_to] = fields(&head);
        let mut correlated = vec![Value::Null; 5];
        correlated.push(value::scalar_or_null(id));
        let mut message = Vec::new();
        value::write(&properties(correlated), &mut message);
        value::write(&described(section::APPLICATION_PROPERTIES, map(status)), &mut message);
        value::write(&described(section::VALUE, body), &mut message);
        Ok(Reply { to: text(reply_to).map(String::from), message })
    }
}

async fn read(claims: &Claims, path: &[String], asked: &Value) -> Result<Value, Fault> {
    match text(entry(asked, "security_token")) {
        Some(token) => claims.hubs.authorize(&Signature::parse(token)?, path, None)?,
        None => claims.check(path, None)?,
    }
    let hub = claims.hubs.find(path.first().map_or("", String::as_str))?;
    let mut facts = vec![("name", hub.name().as_str().into())];
    match text(entry(asked, "type")) {
        Some("com.microsoft:eventhub") => {
            let count = hub.settings().partitions;
            let ids = Array((0..count).map(|id| id.to_string().into()).collect());
            facts.push(("created_at", timestamp(hub.created())));
            facts.push(("partition_count", Value::Int(count as i32)));
            facts.push(("partition_ids", Value::Array(ids)));
        }
        Some("com.microsoft:partition") => {
            let partition =
                partition_of(&hub, text(entry(asked, "partition")).unwrap_or_default())?;
            facts.extend(describe_partition(hub, partition).await?);
        }
        _ => return Err(Fault::new(ARGUMENT, "only a hub or a partition can be read")),
    }
    Ok(map(facts.into_iter().map(|(name, value)| (name.into(), value))))
}

async fn describe_partition(
    hub: Arc<Hub>,
    partition: u32,
) -> Result<Vec<(&'static str, Value)>, Fault> {
    let (first, last) =
        off_thread(move || Ok((Edge::at(&hub, partition, 0)?, Edge::last(&hub, partition)?)))
            .await?;
    let mut facts = vec![
        ("partition", partition.to_string().into()),
        ("begin_sequence_number", first.number.into()),
        ("is_partition_empty", (last.number < 0).into()),
    ];
    facts.extend(last.as_last());
    Ok(facts)
}

impl Edge {
    /// What stands for both ends of an empty partition.
    pub const NONE: Edge = Edge { number: -1, offset: -1, arrival: Timestamp::UNIX_EPOCH };

    pub fn last(hub: &Hub, partition: u32) -> Result<Edge, HubError> {
        Edge::at(hub, partition, hub.heads().kept[partition as usize].end.saturating_sub(1))
    }

    /// The item that holds `offset`, or the oldest if that has expired.
    fn at(hub: &Hub, partition: u32, offset: u64) -> Result<Edge, HubError> {
        let edge = hub.read(partition, offset..u64::MAX, 0)?.first().and_then(|message| {
            let item = message.items(offset).next()?;
            let (number, offset) = (item.number as i64, item.offsets.start as i64);
            Some(Edge { number, offset, arrival: message.arrival })
        });
        Ok(edge.unwrap_or(Edge::NONE))
    }

    pub fn as_last(self) -> [(&'static str, Value); 3] {
        [
            ("last_enqueued_sequence_number", self.number.into()),
            ("last_enqueued_offset", self.offset.to_string().into()),
            ("last_enqueued_time_utc", timestamp(self.arrival)),
        ]
    }
}
