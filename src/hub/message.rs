//! A stored send, and its record in a partition's log as `docs/formats.md` lays it out.

use std::ops::Range;

use bytes::{Buf, BufMut, Bytes};

use super::keys::Digest;
use super::send::Contents;
use super::{Send, Sent};
use crate::data::{Record, Timestamp, Value};
use crate::format::{Decimal, Format, Layout, Options, json};

const VERSION: u8 = 1;
/// In place of the length of a field that is left out.
const ABSENT: u32 = u32::MAX;

// An option is stored as its place in one of these.
const FORMATS: [Option<Format>; 5] =
    [None, Some(Format::Json), Some(Format::JsonArray), Some(Format::Csv), Some(Format::Tsv)];
const DECIMALS: [Option<Decimal>; 4] =
    [None, Some(Decimal::Point), Some(Decimal::Comma), Some(Decimal::Verbatim)];

/// The events of one send.
#[derive(Clone, Debug)]
pub struct Message {
    /// Their offsets in the partition.
    pub offsets: Range<u64>,
    /// When they arrived. No two messages of a hub share a time.
    pub arrival: Timestamp,
    /// How to read the body.
    pub format: Options,
    /// The text that was sent.
    pub body: Bytes,
    /// Where in the body each event starts, good or bad.
    pub starts: Vec<u32>,
    /// The partition key that the sender gave.
    pub key: Option<String>,
    /// The properties that the sender gave.
    pub properties: Option<Record>,
    pub(super) digest: Option<Digest>,
    bad: u32,
    first_bad: Option<String>,
}

impl Message {
    /// The text of the event at `offset`. Empty if that is not one of `offsets`.
    pub fn event_text(&self, offset: u64) -> &[u8] {
        self.event_texts(offset..offset.saturating_add(1)).next().map_or(&[], |(_, text)| text)
    }

    /// The offset and text of each of its events that is among `offsets`.
    pub fn event_texts(&self, offsets: Range<u64>) -> impl Iterator<Item = (u64, &[u8])> {
        let layout = Layout::of(&self.body, true, &self.format).ok();
        let offsets = offsets.start.max(self.offsets.start)..offsets.end.min(self.offsets.end);
        offsets.filter_map(move |offset| {
            let start = self.starts[(offset - self.offsets.start) as usize];
            Some((offset, layout.as_ref()?.event(&self.body, start as usize)))
        })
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
        head.put_u8(keep_formulas.into());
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
        let format = Options {
            format: *FORMATS.get(usize::from(fixed.get_u8()))?,
            decimal: *DECIMALS.get(usize::from(fixed.get_u8()))?,
            keep_formulas: fixed.get_u8() != 0,
            delimiter: field(&mut rest, |bytes| bytes.first().copied())?,
        };
        let digest = field(&mut rest, |mut bytes| bytes.try_get_u128_le().ok())?;
        let key = field(&mut rest, text)?;
        let properties = field(&mut rest, |bytes| match json::parse_value(&text(bytes)?) {
            Ok(Value::Record(record)) => Some(record),
            _ => None,
        })?;
        let first_bad = field(&mut rest, text)?;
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
