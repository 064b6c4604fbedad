//! A stored send, and its record in a partition's log as `docs/formats.md` lays it out.

use std::ops::Range;

use bytes::{Buf, BufMut, Bytes};

use super::keys::Digest;
use super::parts::{self, Part};
use super::send::Contents;
use super::{Send, Sent};
use crate::data::{Record, Timestamp, Value};
use crate::format::{Decimal, Decoder, Events, Format, Layout, Options, json};

const VERSION: u8 = 1;
/// In place of the length of a field that is left out.
const ABSENT: u32 = u32::MAX;
const KEEPS_FORMULAS: u8 = 1;
const HAS_PARTS_FIELD: u8 = 2;

// An option is stored as its place in one of these.
const FORMATS: [Option<Format>; 5] =
    [None, Some(Format::Json), Some(Format::JsonArray), Some(Format::Csv), Some(Format::Tsv)];
const DECIMALS: [Option<Decimal>; 4] =
    [None, Some(Decimal::Point), Some(Decimal::Comma), Some(Decimal::Verbatim)];

/// The events of one send.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Message {
    /// Their offsets in the partition.
    pub offsets: Range<u64>,
    /// When they arrived. No two messages of a hub share a time.
    pub arrival: Timestamp,
    /// How to read the body.
    pub format: Options,
    /// The text that was sent.
    #[serde(serialize_with = "write_body", deserialize_with = "read_body")]
    pub body: Bytes,
    /// Where in the body each event starts, good or bad.
    pub starts: Vec<u32>,
    /// The partition key that the sender gave.
    pub key: Option<String>,
    /// The properties that the sender gave.
    pub properties: Option<Record>,
    /// The bodies that it was put together from, if it came from an Event Hubs or IoT Hub sender.
    pub parts: Vec<Part>,
    /// How many of the partition's earlier events followed another in their part.
    pub(super) followers: u64,
    pub(super) digest: Option<Digest>,
    bad: u32,
    first_bad: Option<String>,
}

fn write_body<S: serde::Serializer>(body: &Bytes, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(body)
}

fn read_body<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
    serde::Deserialize::deserialize(deserializer).map(Bytes::copy_from_slice)
}

impl Message {
    /// The text of the event at `offset`. Empty if that is not one of `offsets`.
    pub fn event_text(&self, offset: u64) -> &[u8] {
        self.event_texts(offset..offset.saturating_add(1)).next().map_or(&[], |(_, text)| text)
    }

    /// The offset and text of each of its events that is among `offsets`.
    pub fn event_texts(&self, offsets: Range<u64>) -> impl Iterator<Item = (u64, &[u8])> {
        let whole = self.parts.is_empty().then(|| Layout::of(&self.body, true, &self.format));
        let offsets = offsets.start.max(self.offsets.start)..offsets.end.min(self.offsets.end);
        offsets.filter_map(move |offset| {
            let start = self.start_of(offset);
            let Some(layout) = &whole else { return Some((offset, self.text_in_part(start))) };
            Some((offset, layout.as_ref().ok()?.event(&self.body, start)))
        })
    }

    /// Decodes all of its events. Positions count from the start of the body.
    pub fn events(&self, decoder: &mut Decoder) -> Events {
        if !self.parts.is_empty() {
            return parts::decode(&self.body, &self.parts, decoder);
        }
        decoder.decode_all(&self.body, &self.format).unwrap_or_else(|cause| {
            let bad = self.starts.iter().map(|start| (u64::from(*start), cause.clone())).collect();
            Events { bad, ..decoder.no_events() }
        })
    }

    /// Decodes from one to `most` events, from `offset` on, and gives where each of them starts.
    pub fn events_from(&self, offset: u64, most: usize, decoder: &mut Decoder) -> (&[u32], Events) {
        let (start, mut events) = (self.start_of(offset), decoder.no_events());
        let text = self.text_around(start);
        let starts = &self.starts[(offset - self.offsets.start) as usize..];
        let starts = &starts[..starts.partition_point(|start| *start as usize <= text.end)];
        let wanted = start..starts.get(most).map_or(text.end, |start| *start as usize);
        parts::decode_text(&self.body, text, wanted, &self.format, decoder, &mut events);
        (&starts[..most.min(starts.len())], events)
    }

    /// The properties that the sender gave the event at `offset`.
    pub fn properties_at(&self, offset: u64) -> Option<&Record> {
        self.part_at(offset).map_or(&self.properties, |part| &part.properties).as_ref()
    }

    /// The system properties of the event at `offset`.
    pub fn system_at(&self, offset: u64) -> Option<&Record> {
        self.part_at(offset)?.system.as_ref()
    }

    /// How many events of the partition follow another in their part, up to this message's end.
    pub(super) fn followers_after(&self) -> u64 {
        self.followers + parts::followers(&self.parts, self.starts.len())
    }

    fn start_of(&self, offset: u64) -> usize {
        self.starts[(offset - self.offsets.start) as usize] as usize
    }

    fn part_at(&self, offset: u64) -> Option<&Part> {
        self.parts.get(parts::index_at(&self.parts, self.start_of(offset)))
    }

    /// The part that has this byte, or else the whole body.
    fn text_around(&self, byte: usize) -> Range<usize> {
        match self.parts.is_empty() {
            true => 0..self.body.len(),
            false => parts::span(&self.parts, parts::index_at(&self.parts, byte)),
        }
    }

    fn text_in_part(&self, start: usize) -> &[u8] {
        let span = self.text_around(start);
        let (text, start) = (&self.body[span.clone()], start - span.start);
        Layout::of(text, true, &self.format).map_or(text, |layout| layout.event(text, start))
    }

    /// The answer that its sender was given.
    pub(super) fn answer(self, partition: u32) -> Sent {
        let Message { offsets, arrival, bad, first_bad, .. } = self;
        Sent { partition, offsets, arrival, duplicate: false, bad, first_bad }
    }

    /// All of the record but the body, which follows it.
    pub(super) fn head(
        send: &Send,
        digest: Option<Digest>,
        contents: &Contents,
        sent: &Sent,
        followers: u64,
    ) -> Vec<u8> {
        let mut head = Vec::with_capacity(128 + 4 * contents.starts.len());
        head.put_u8(VERSION);
        head.put_u64_le(sent.offsets.start);
        head.put_i64_le(sent.arrival.0);
        head.put_u32_le(contents.starts.len() as u32);
        head.put_u32_le(sent.bad);
        let Options { format, delimiter, decimal, keep_formulas } = send.format;
        head.put_u8(FORMATS.iter().take_while(|known| **known != format).count() as u8);
        head.put_u8(DECIMALS.iter().take_while(|known| **known != decimal).count() as u8);
        let has_parts_field = followers > 0 || !send.parts.is_empty();
        head.put_u8(
            (u8::from(keep_formulas) * KEEPS_FORMULAS)
                | (u8::from(has_parts_field) * HAS_PARTS_FIELD),
        );
        let (delimiter, digest) = (delimiter.map(|byte| [byte]), digest.map(Digest::to_le_bytes));
        for field in [
            delimiter.as_ref().map(|bytes| &bytes[..]),
            digest.as_ref().map(|bytes| &bytes[..]),
            send.key.as_deref().map(str::as_bytes),
            contents.properties.as_deref(),
            sent.first_bad.as_deref().map(str::as_bytes),
        ] {
            head.put_u32_le(field.map_or(ABSENT, |bytes| bytes.len() as u32));
            head.put_slice(field.unwrap_or_default());
        }
        if has_parts_field {
            let field = postcard::to_stdvec(&(followers, &send.parts));
            let field = field.expect("a vector takes any part");
            head.put_u32_le(field.len() as u32);
            head.put_slice(&field);
        }
        head.extend(contents.starts.iter().flat_map(|start| start.to_le_bytes()));
        head
    }

    /// `None` unless this version wrote the record.
    pub(super) fn decode(record: Vec<u8>) -> Option<Message> {
        let mut rest = Bytes::from(record);
        rest.try_get_u8().ok().filter(|version| *version == VERSION)?;
        let mut fixed = take(&mut rest, 27)?;
        let (first, arrival) = (fixed.get_u64_le(), Timestamp(fixed.get_i64_le()));
        let (events, bad) = (fixed.get_u32_le(), fixed.get_u32_le());
        let [format, decimal, flags] = [(); 3].map(|()| fixed.get_u8());
        let format = Options {
            format: *FORMATS.get(usize::from(format))?,
            decimal: *DECIMALS.get(usize::from(decimal))?,
            keep_formulas: flags & KEEPS_FORMULAS != 0,
            delimiter: field(&mut rest, |bytes| bytes.first().copied())?,
        };
        let digest = field(&mut rest, |mut bytes| bytes.try_get_u128_le().ok())?;
        let key = field(&mut rest, text)?;
        let properties = field(&mut rest, |bytes| match json::parse_value(&text(bytes)?) {
            Ok(Value::Record(record)) => Some(record),
            _ => None,
        })?;
        let first_bad = field(&mut rest, text)?;
        let (followers, parts) = match flags & HAS_PARTS_FIELD {
            0 => (0, Vec::new()),
            _ => field(&mut rest, |bytes| postcard::from_bytes(&bytes).ok())??,
        };
        let starts = take(&mut rest, 4 * events as usize)?;
        let starts = starts.as_chunks().0.iter().map(|start| u32::from_le_bytes(*start)).collect();
        let (offsets, body) = (first..first.checked_add(events.into())?, rest);
        Some(Message {
            offsets,
            arrival,
            format,
            body,
            starts,
            key,
            properties,
            parts,
            followers,
            digest,
            bad,
            first_bad,
        })
    }
}

fn take(rest: &mut Bytes, length: usize) -> Option<Bytes> {
    (length <= rest.len()).then(|| rest.split_to(length))
}

/// `Some(None)` for a field that is left out.
fn field<T>(rest: &mut Bytes, read: impl FnOnce(Bytes) -> Option<T>) -> Option<Option<T>> {
    match rest.try_get_u32_le().ok()? {
        ABSENT => Some(None),
        length => read(take(rest, length as usize)?).map(Some),
    }
}

fn text(bytes: Bytes) -> Option<String> {
    String::from_utf8(bytes.to_vec()).ok()
}
