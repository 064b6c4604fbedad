//! A link that reads `HUB/ConsumerGroups/GROUP/Partitions/ID`. The hub keeps no position for it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::SystemTime;

use serde_amqp::Value;

use super::claims::Claims;
use super::fault::{Fault, NOT_FOUND};
use super::message::{section, timestamp, write_item};
use super::requests::Edge;
use super::seats::Seat;
use super::value::{self, described, map, symbol};
use super::{Context, off_thread};
use crate::data::{MILLISECOND, Timestamp};
use crate::gateway::destination::partition_of;
use crate::hub::access::Right;
use crate::hub::{Hub, HubError, Message, group_name};
use crate::log::Subscription;

/// About how much is read from the disk, and how much is sent, at a time.
const STEP_BYTES: usize = 256 << 10;

/// What a reader asks for when it attaches.
pub struct Wishes<'a> {
    pub selector: Option<&'a str>,
    pub epoch: Option<i64>,
    /// Whether each event is to tell how far the partition reaches.
    pub wants_last: bool,
}

pub struct Reader {
    path: Vec<String>,
    hub: Arc<Hub>,
    partition: u32,
    seat: Arc<Seat>,
    /// No item that starts before this offset is still to be sent.
    next: u64,
    unsent: VecDeque<Message>,
    last: Option<Edge>,
    _news: Subscription,
}

impl Reader {
    pub async fn open(
        context: &Context<'_>,
        path: Vec<String>,
        wishes: Wishes<'_>,
    ) -> Result<Reader, Fault> {
        context.claims.check(&path, Some(Right::Listen))?;
        let (hub, group, partition) = match &path[..] {
            [hub, groups, group, partitions, partition]
                if groups.eq_ignore_ascii_case("consumergroups")
                    && partitions.eq_ignore_ascii_case("partitions") =>
            {
                (context.claims.hubs.find(hub)?, group_name(group)?, partition)
            }
            _ => return Err(Fault::new(NOT_FOUND, "read HUB/ConsumerGroups/GROUP/Partitions/ID")),
        };
        let (partition, selector) =
            (partition_of(&hub, partition)?, wishes.selector.map(String::from));
        let searched = hub.clone();
        let next =
            off_thread(move || selector.map_or(Ok(0), |it| start(&searched, partition, &it)));
        let (next, wake) = (next.await?, context.wake.clone());
        Ok(Reader {
            seat: context.seats.take((hub.id(), group, partition), wishes.epoch, wake.clone())?,
            _news: hub.signal().subscribe(move || wake.notify_one()),
            path,
            hub,
            partition,
            next,
            unsent: VecDeque::new(),
            last: wishes.wants_last.then_some(Edge::NONE),
        })
    }

    /// Fails once it may no longer read.
    pub fn check(&self, claims: &Claims) -> Result<(), Fault> {
        self.seat.check()?;
        claims.check(&self.path, Some(Right::Listen))?;
        Ok(self.hub.check_not_deleted()?)
    }

    /// Whether there is nothing for it to read now.
    pub fn is_at_end(&self) -> bool {
        let kept = &self.hub.heads().kept[self.partition as usize];
        self.next.max(kept.start) >= kept.end
    }

    /// The next few events, `most` at most. There are none while the hub's quota is used up.
    pub async fn take(&mut self, most: usize) -> Result<Vec<Vec<u8>>, Fault> {
        if self.unsent.is_empty() {
            self.fetch().await?;
        }
        let (mut events, mut bytes) = (Vec::new(), 0);
        while let Some(message) = self.unsent.front() {
            let from = self.next;
            for item in message.items(from).filter(|item| item.offsets.start >= from) {
                if events.len() == most
                    || bytes >= STEP_BYTES
                    || self.hub.admit_reading(item.body.len()).is_err()
                {
                    return Ok(events);
                }
                let mut event = self.last.map(reach).unwrap_or_default();
                self.next = item.offsets.end;
                write_item(message, item, &mut event);
                bytes += event.len();
                events.push(event);
            }
            self.next = message.offsets.end;
            self.unsent.pop_front();
        }
        Ok(events)
    }

    async fn fetch(&mut self) -> Result<(), Fault> {
        let (hub, partition, next, last) = (self.hub.clone(), self.partition, self.next, self.last);
        (self.unsent, self.last) = off_thread(move || {
            let messages = hub.read(partition, next..u64::MAX, STEP_BYTES)?;
            Ok((messages.into(), last.map(|_| Edge::last(&hub, partition)).transpose()?))
        })
        .await?;
        Ok(())
    }
}

/// The section that tells how far the partition reaches.
fn reach(last: Edge) -> Vec<u8> {
    let now = ("runtime_info_retrieval_time_utc", timestamp(SystemTime::now().into()));
    let facts = last.as_last().into_iter().chain([now]);
    let facts: Value = map(facts.map(|(name, value)| (symbol(name), value)));
    let mut section = Vec::new();
    value::write(&described(section::DELIVERY_ANNOTATIONS, facts), &mut section);
    section
}

/// The offset at which a selector such as `amqp.annotation.x-opt-offset > '17'` starts.
fn start(hub: &Hub, partition: u32, selector: &str) -> Result<u64, HubError> {
    let refuse = |cause: &str| HubError::Invalid(format!("the selector `{selector}` {cause}"));
    let unknown = || refuse("does not compare an offset, a sequence number or an enqueued time");
    let (name, bound) = selector.split_once('>').ok_or_else(unknown)?;
    let (bound, step) = bound.strip_prefix('=').map_or((bound, 1), |bound| (bound, 0));
    let (bound, end) = (bound.trim().trim_matches('\''), hub.heads().kept[partition as usize].end);
    if bound == "@latest" {
        return Ok(end);
    }
    let least = bound.parse::<i64>().map_err(|_| unknown())?.saturating_add(step).max(0);
    let offset = match name.trim().strip_prefix("amqp.annotation.x-opt-") {
        Some("offset") => Some(least as u64).filter(|offset| *offset <= end),
        Some("sequence-number") => hub.offset_of_item(partition, least as u64)?,
        Some("enqueued-time") => {
            let time = Timestamp::UNIX_EPOCH.plus(least.saturating_mul(MILLISECOND));
            Some(hub.offset_at(partition, time)?)
        }
        _ => return Err(unknown()),
    };
    offset.ok_or_else(|| refuse("is beyond the end of the partition"))
}
