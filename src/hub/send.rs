//! A send, its answer, and finding the events in its body.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::HubError;
use super::parts::{self, Part};
use crate::data::{Record, Timestamp};
use crate::format::{Decoder, Layout, Options, Stop, Window, json, line_ends};

/// The most bytes in the body of a send.
pub const MAX_BODY: usize = 256 << 20;
/// The most events, good and bad, in a send.
pub const MAX_EVENTS: usize = 4_000_000;
/// The most bytes in a partition key or an idempotency key.
pub const MAX_KEY: usize = 1024;

/// A body is decoded this much at a time, so that one of nothing but errors takes little memory.
const STEP: usize = 256 << 10;
const MAX_CAUSE: usize = 300;

/// Events to be stored together. With neither key nor partition, the hub chooses where.
#[derive(Clone, Debug, Default)]
pub struct Send {
    /// UTF-8 text: JSON in any layout, or CSV with a header.
    pub body: Vec<u8>,
    /// How to read it.
    pub format: Options,
    /// Sends with one key go to one partition.
    pub key: Option<String>,
    /// The partition to go to.
    pub partition: Option<u32>,
    /// If an earlier send had this, nothing is stored and the answer is the one given then.
    pub idempotency_key: Option<String>,
    /// What the sender says about all of these events. Stored as JSON.
    pub properties: Option<Record>,
    /// What [`Send::add_part`] has put in the body. Such a send is stored whatever it holds.
    pub parts: Vec<Part>,
}

/// Where a send was stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sent {
    /// Its partition.
    pub partition: u32,
    /// The offsets of its events, good and bad.
    pub offsets: Range<u64>,
    /// When it arrived.
    pub arrival: Timestamp,
    /// Whether it had been stored before, under the same idempotency key.
    #[serde(skip)]
    pub duplicate: bool,
    /// How many of its events cannot be read. Jobs will set them aside.
    pub bad: u32,
    /// The line of the first of those, and what is wrong with it.
    pub first_bad: Option<String>,
}

/// What a send was found to hold.
#[derive(Default)]
pub struct Contents {
    pub starts: Vec<u32>,
    pub bad: u32,
    pub first_bad: Option<String>,
    pub properties: Option<Vec<u8>>,
}

impl Send {
    /// The checks that need no look at the body.
    pub fn check(&self) -> Result<(), HubError> {
        let keys = [&self.key, &self.idempotency_key];
        if self.body.len() > MAX_BODY {
            Err(HubError::TooLarge(format!("a send can have at most {} MiB", MAX_BODY >> 20)))
        } else if keys.into_iter().flatten().any(|key| key.len() > MAX_KEY) {
            Err(HubError::Invalid(format!("a key can have at most {MAX_KEY} bytes")))
        } else if self.idempotency_key.as_deref() == Some("") {
            Err(HubError::Invalid("the idempotency key is empty".into()))
        } else if self.key.is_some() && self.partition.is_some() && self.parts.is_empty() {
            // Event Hubs clients that buffer events choose the partition of a key themselves.
            Err(HubError::Invalid("give a key or a partition, not both".into()))
        } else {
            Ok(())
        }
    }

    /// Finds the events, with a decoder of no fields.
    pub(super) fn inspect(&self, decoder: &mut Decoder) -> Result<Contents, HubError> {
        if !self.parts.is_empty() {
            let events = parts::decode(&self.body, &self.parts, decoder);
            let mut contents = Contents::default();
            contents.add(&self.body, &events.positions, &events.bad);
            return Ok(contents);
        }
        let layout = Layout::of(&self.body, true, &self.format).map_err(HubError::Unreadable)?;
        let window = Window { bytes: &self.body, position: 0, complete: true };
        let properties = self.properties.as_ref().map(properties_text).transpose()?;
        let (mut contents, mut from) =
            (Contents { properties, ..Contents::default() }, layout.body());
        while from < self.body.len() {
            let (mut events, until) = (decoder.no_events(), self.body.len().min(from + STEP));
            let (Stop::Done(stop) | Stop::CutOff(stop)) =
                decoder.decode(&layout, window, from, until, &mut events);
            contents.add(&self.body, &events.positions, &events.bad);
            if contents.starts.len() > MAX_EVENTS {
                let limit = format!("a send can have at most {MAX_EVENTS} events");
                return Err(HubError::TooLarge(limit));
            }
            from = stop.max(until);
        }
        if contents.bad as usize == contents.starts.len() {
            let cause = contents.first_bad.unwrap_or_else(|| "the body has no events".into());
            return Err(HubError::Unreadable(cause));
        }
        Ok(contents)
    }
}

impl Contents {
    fn add(&mut self, body: &[u8], good: &[u64], bad: &[(u64, String)]) {
        let known = self.starts.len();
        self.starts.extend(good.iter().map(|&start| start as u32));
        let Some((start, cause)) = bad.first() else { return };
        self.starts.extend(bad.iter().map(|&(start, _)| start as u32));
        self.starts[known..].sort();
        self.bad += bad.len() as u32;
        self.first_bad.get_or_insert_with(|| {
            let line = 1 + line_ends(body, *start as usize);
            format!("line {line}: {}", &cause[..cause.floor_char_boundary(MAX_CAUSE)])
        });
    }
}

/// Refuses what could not be read back, since that would block every reader of the partition.
fn properties_text(properties: &Record) -> Result<Vec<u8>, HubError> {
    let mut text = Vec::new();
    json::write_value(crate::data::ValueRef::Record(properties), &mut text);
    json::parse_value(&String::from_utf8_lossy(&text))
        .map_err(|cause| HubError::Invalid(format!("the properties cannot be stored: {cause}")))?;
    Ok(text)
}
