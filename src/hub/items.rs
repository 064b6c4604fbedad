//! A partition as Event Hubs readers see it: a run of items, numbered with no gaps.
//!
//! An item is a part, however many events it holds, or one event of a message that has no parts.

use std::borrow::Cow;
use std::ops::Range;

use super::{Hub, HubError, Message, parts};
use crate::data::Record;
use crate::format::Layout;

/// What an Event Hubs reader takes for one event.
pub struct Item<'a> {
    /// The offsets of its events.
    pub offsets: Range<u64>,
    /// Its sequence number.
    pub number: u64,
    /// Its bytes. A row of CSV comes with its header.
    pub body: Cow<'a, [u8]>,
    /// The sender's own properties.
    pub properties: Option<&'a Record>,
    /// Its system properties.
    pub system: Option<&'a Record>,
}

impl Message {
    /// Its items, from the one that holds `offset`, or else from the first.
    pub fn items(&self, offset: u64) -> Box<dyn Iterator<Item = Item<'_>> + '_> {
        let offset = offset.clamp(self.offsets.start, self.offsets.end);
        if self.parts.is_empty() {
            return Box::new(self.events_as_items(offset));
        }
        let start = self.starts.get((offset - self.offsets.start) as usize);
        let first = start.map_or(self.parts.len(), |at| parts::index_at(&self.parts, *at as usize));
        Box::new((first..self.parts.len()).map(|index| self.part_as_item(index)))
    }

    fn part_as_item(&self, index: usize) -> Item<'_> {
        let (span, part) = (parts::span(&self.parts, index), &self.parts[index]);
        let offset_at = |byte| {
            self.offsets.start + self.starts.partition_point(|at| (*at as usize) < byte) as u64
        };
        Item {
            offsets: offset_at(span.start)..offset_at(span.end + 1),
            number: self.offsets.start - self.followers + index as u64,
            body: self.body[span].into(),
            properties: part.properties.as_ref(),
            system: part.system.as_ref(),
        }
    }

    fn events_as_items(&self, from: u64) -> impl Iterator<Item = Item<'_>> {
        let layout = Layout::of(&self.body, true, &self.format).ok();
        let header = layout.filter(|it| !it.columns().is_empty()).map(|it| &self.body[..it.body()]);
        self.event_texts(from..self.offsets.end).map(move |(offset, text)| Item {
            offsets: offset..offset + 1,
            number: offset - self.followers,
            body: header.map_or(text.into(), |header| [header, b"\n", text].concat().into()),
            properties: self.properties.as_ref(),
            system: None,
        })
    }
}

impl Hub {
    /// The offset of the first item kept whose number is `number` or more, or else of the next.
    /// `None` if that number is beyond the next item's.
    pub fn offset_of_item(&self, partition: u32, number: u64) -> Result<Option<u64>, HubError> {
        let partition = self.partition(partition)?;
        let end = partition.end();
        if number >= end.offset - end.followers {
            return Ok((number == end.offset - end.followers).then_some(end.offset));
        }
        let found = partition.search(|it| it.offsets.end - it.followers_after() <= number);
        let message = self.unless_deleted(found.and_then(|record| partition.message(record)))?;
        let offset =
            message.and_then(|it| Some(it.items(0).find(|it| it.number >= number)?.offsets));
        Ok(Some(offset.map_or(partition.kept().start, |offsets| offsets.start)))
    }
}
