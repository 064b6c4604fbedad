//! Messages made of parts: the batches of Event Hubs and IoT Hub senders.
//!
//! What those services call an event is a part here: any bytes, with properties of its own. Each is
//! read as a text by itself, so it may hold several events, and a broken one spoils no other.
//!
//! Invariant: a part takes at least one offset. One that holds no event counts as a bad event.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Send;
use crate::data::{Name, Record, Value};
use crate::format::{Decoder, Events, Format, Layout, Options, Window};

/// One of the bodies that were sent together. In the message's body a line feed follows each.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    /// Where in the message's body it ends.
    pub end: u32,
    /// The sender's own properties.
    pub properties: Option<Record>,
    /// The properties that [`system`](super::system) names.
    pub system: Option<Record>,
}

impl Send {
    /// Adds a part to a send that has nothing but parts.
    pub fn add_part(&mut self, body: &[u8], properties: Option<Record>, system: Option<Record>) {
        self.body.extend_from_slice(body);
        self.parts.push(Part { end: self.body.len() as u32, properties, system });
        self.body.push(b'\n');
    }

    /// About how much memory it takes until it is stored. Properties can outweigh their bodies.
    pub fn weight(&self) -> usize {
        let field = |(name, value): (&Name, &Value)| {
            let text = if let Value::Text(text) = value { text.len() } else { 0 };
            size_of::<(Name, Value)>() + name.len() + text
        };
        let records = self.parts.iter().flat_map(|part| [&part.properties, &part.system]).flatten();
        let fields: usize = records.flat_map(Record::iter).map(field).sum();
        self.body.len() + size_of_val(&self.parts[..]) + fields
    }
}

/// Where in the body the part with this index is.
pub(super) fn span(parts: &[Part], index: usize) -> Range<usize> {
    let start = index.checked_sub(1).map_or(0, |before| parts[before].end as usize + 1);
    start..parts[index].end as usize
}

/// The index of the part that has this byte of the body.
pub(super) fn index_at(parts: &[Part], byte: usize) -> usize {
    parts.partition_point(|part| (part.end as usize) < byte)
}

/// How many of a message's `events` follow another in their part. Readers that take a part for one
/// event give these no sequence number.
pub(super) fn followers(parts: &[Part], events: usize) -> u64 {
    if parts.is_empty() { 0 } else { (events - parts.len()) as u64 }
}

/// The events of all the parts.
pub(super) fn decode(body: &[u8], parts: &[Part], decoder: &mut Decoder) -> Events {
    let spans = || (0..parts.len()).map(|index| span(parts, index));
    // As a rule each part is one JSON object, and then one pass gives what a pass for each would.
    let json = Options { format: Some(Format::Json), ..Options::default() };
    if spans().all(|span| body[span].starts_with(b"{"))
        && let Ok(events) = decoder.decode_all(body, &json)
        && events.bad.is_empty()
        && events.positions.iter().copied().eq(spans().map(|span| span.start as u64))
    {
        return events;
    }
    let mut events = decoder.no_events();
    for span in spans() {
        decode_text(body, span.clone(), span, &Options::default(), decoder, &mut events);
    }
    events
}

/// Appends the events of `body[text]` that start in `wanted`, or else one bad event.
pub(super) fn decode_text(
    body: &[u8],
    text: Range<usize>,
    wanted: Range<usize>,
    format: &Options,
    decoder: &mut Decoder,
    events: &mut Events,
) {
    let window = Window { bytes: &body[text.clone()], position: text.start as u64, complete: true };
    let count = |events: &Events| events.positions.len() + events.bad.len();
    let (before, layout) = (count(events), Layout::of(window.bytes, true, format));
    if let Ok(layout) = &layout {
        let from = layout.body().max(wanted.start - text.start);
        decoder.decode(layout, window, from, wanted.end - text.start, events);
    }
    if count(events) == before {
        let cause = layout.err().unwrap_or("the body has no JSON object and no row of CSV".into());
        events.bad.push((wanted.start as u64, cause));
    }
}
