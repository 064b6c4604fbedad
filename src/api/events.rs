//! `GET /v1/hubs/{hub}/events`: the events of one partition or of all, in the order of arrival.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use serde_json::json;

use super::error::ApiError;
use super::hubs::hub;
use super::request::{Answer, Request, typed};
use crate::data::{Record, Timestamp, Value, ValueRef};
use crate::format::Decoder;
use crate::format::json::write_value;
use crate::hub::{Hub, Message};

/// A page ends once it holds this much, whatever its limit.
const PAGE_BYTES: usize = 8 << 20;
/// How much of a partition is read, and how many events are decoded, at a time.
const READ_BYTES: usize = 64 << 10;
const DECODED_EVENTS: usize = 256;

/// A reader's place in one partition.
struct Cursor {
    partition: u32,
    unread: Range<u64>,
    messages: VecDeque<Message>,
}

pub fn read(request: &Request) -> Answer {
    let (hub, mut left) = (hub(request)?, request.limit()?);
    let (mut cursors, mut decoder) = (cursors(request, &hub)?, Decoder::new(&[vec![]]));
    let mut page = b"{\"events\":[".to_vec();
    while left > 0 && page.len() < PAGE_BYTES {
        cursors.iter_mut().try_for_each(|cursor| cursor.fill(&hub))?;
        let waiting = cursors.iter_mut().filter_map(|it| Some((it.messages.front()?.arrival, it)));
        let Some((_, cursor)) = waiting.min_by_key(|(arrival, _)| *arrival) else { break };
        for event in cursor.take(left.min(DECODED_EVENTS), &mut decoder)? {
            if page.len() < PAGE_BYTES {
                write_value(ValueRef::Record(&event), &mut page);
                page.push(b',');
                cursor.unread.start += 1;
                left -= 1;
            }
        }
    }
    page.pop_if(|last| *last == b',');
    let next: BTreeMap<_, _> = cursors.iter().map(|it| (it.partition, it.unread.start)).collect();
    page.extend(format!("],\"next\":{}}}", json!(next)).bytes());
    typed("application/json", page)
}

fn cursors(request: &Request, hub: &Hub) -> Result<Vec<Cursor>, ApiError> {
    let (kept, only) = (hub.heads().kept, request.parameter::<u32>("partition")?);
    let starts = starts(request, hub, kept.len())?;
    let cursors = (0..).zip(kept.iter().zip(starts)).map(|(partition, (kept, start))| Cursor {
        partition,
        unread: start.max(kept.start)..kept.end,
        messages: VecDeque::new(),
    });
    let cursors: Vec<_> =
        cursors.filter(|it| only.is_none_or(|only| only == it.partition)).collect();
    let refusal = || ApiError::invalid(format!("the hub has partitions 0 to {}", kept.len() - 1));
    if cursors.is_empty() { Err(refusal()) } else { Ok(cursors) }
}

/// The first offset that is wanted of each partition.
fn starts(request: &Request, hub: &Hub, partitions: usize) -> Result<Vec<u64>, ApiError> {
    let (offset, group) =
        (request.parameter::<String>("offset")?, request.parameter::<String>("group")?);
    match (offset, request.parameter::<Timestamp>("since")?, group) {
        (offset, None, None) => {
            offsets(offset.as_deref().unwrap_or("0"), partitions).ok_or_else(|| {
                ApiError::invalid(
                    "`offset` must be a number, or partitions with one each, as in 0:17,1:9",
                )
            })
        }
        (None, Some(since), None) => {
            (0..partitions as u32).map(|partition| Ok(hub.offset_at(partition, since)?)).collect()
        }
        (None, None, Some(group)) => Ok(hub.group(&group)?),
        _ => Err(ApiError::invalid("give only one of `offset`, `since` and `group`")),
    }
}

fn offsets(text: &str, partitions: usize) -> Option<Vec<u64>> {
    if let Ok(offset) = text.parse() {
        return Some(vec![offset; partitions]);
    }
    let mut offsets = vec![0; partitions];
    for pair in text.split(',') {
        let (partition, offset) = pair.split_once(':')?;
        *offsets.get_mut(partition.parse::<usize>().ok()?)? = offset.parse().ok()?;
    }
    Some(offsets)
}

impl Cursor {
    /// Makes the first message the one that holds the next event, if there is any.
    fn fill(&mut self, hub: &Hub) -> Result<(), ApiError> {
        self.messages.pop_front_if(|message| message.offsets.end <= self.unread.start);
        if self.messages.is_empty() && !self.unread.is_empty() {
            self.messages = hub.read(self.partition, self.unread.clone(), READ_BYTES)?.into();
            // Retention may have passed the cursor meanwhile.
            let first = self.messages.front().map_or(self.unread.end, |it| it.offsets.start);
            self.unread.start = self.unread.start.max(first);
        }
        Ok(())
    }

    /// Up to `most` of the first message's unread events, each with what is known about it.
    fn take(&self, most: usize, decoder: &mut Decoder) -> Result<Vec<Record>, ApiError> {
        let Some(message) = self.messages.front() else { return Ok(vec![]) };
        let (starts, events) = message.events_from(self.unread.start, most, decoder);
        let describe = |(start, offset): (&u32, u64)| {
            let mut fields = envelope(message, self.partition, offset);
            let row = events.positions.binary_search(&u64::from(*start)).ok();
            fields.push((
                "event",
                row.map_or(Value::Null, |row| events.columns[0].get(row).to_value()),
            ));
            if let Some((_, cause)) = events.bad.iter().find(|(at, _)| *at == u64::from(*start)) {
                let text = String::from_utf8_lossy(message.event_text(offset));
                fields.extend([("text", text.as_ref().into()), ("error", cause.as_str().into())]);
            }
            fields.into_iter().collect()
        };
        Ok(starts.iter().zip(self.unread.start..).map(describe).collect())
    }
}

fn envelope(message: &Message, partition: u32, offset: u64) -> Vec<(&'static str, Value)> {
    let mut fields = vec![
        ("partition", Value::Int(partition.into())),
        ("offset", Value::Int(offset as i64)),
        ("arrival", Value::Time(message.arrival)),
        ("key", message.key.as_deref().map_or(Value::Null, Value::from)),
    ];
    fields.extend(message.properties_at(offset).map(|it| ("properties", it.clone().into())));
    fields.extend(message.system_at(offset).map(|it| ("system", it.clone().into())));
    fields
}
