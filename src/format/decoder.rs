//! Decoding the wanted fields of events into columns.
//!
//! Invariant: what is decoded depends only on the text, its layout and the event at which decoding
//! begins. Where a window happens to end makes no difference.

use super::layout::Kind;
use super::{Events, Layout, Options, csv, json};
use crate::data::Name;

/// How many bytes before an event a [`Window`] must hold, unless the text has fewer.
pub const LOOK_BEHIND: usize = 256;

/// A stretch of a text.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    /// The bytes.
    pub bytes: &'a [u8],
    /// The position of the first.
    pub position: u64,
    /// Whether the text ends where they do.
    pub complete: bool,
}

/// Where in its window decoding stopped, and why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// At the first event that was not asked for, or at the end of the text.
    Done(usize),
    /// At an event that the window cuts off. Go on from here with a window that reaches further.
    CutOff(usize),
}

/// Decodes one list of paths, from texts of any layout.
pub struct Decoder {
    width: usize,
    /// How many events the last stretch had, which the next is likely to have too.
    rows: usize,
    json: json::Decoder,
    csv: csv::Decoder,
}

impl Decoder {
    /// A decoder of these fields. Names match in any letter case; the empty path is the event.
    pub fn new(paths: &[Vec<Name>]) -> Decoder {
        let (json, csv) = (json::Decoder::new(paths), csv::Decoder::new(paths));
        Decoder { width: paths.len(), rows: 0, json, csv }
    }

    /// Decodes a whole text. Positions count from its start.
    pub fn decode_all(&mut self, bytes: &[u8], options: &Options) -> Result<Events, String> {
        let layout = Layout::of(bytes, true, options)?;
        let mut events = Events { stop: bytes.len() as u64, ..self.no_events() };
        let window = Window { bytes, position: 0, complete: true };
        self.decode(&layout, window, layout.body(), bytes.len(), &mut events);
        Ok(events)
    }

    /// Somewhere to decode into.
    pub fn no_events(&self) -> Events {
        Events::with_capacity(self.width, self.rows + self.rows / 16)
    }

    /// Appends the events that start in `from..until`. One must start at `from`, or after
    /// nothing but separators.
    pub fn decode(
        &mut self,
        layout: &Layout,
        window: Window,
        from: usize,
        until: usize,
        events: &mut Events,
    ) -> Stop {
        let stop = match &layout.kind {
            Kind::Json(framing) => self.json.decode(framing, window, from, until, events),
            Kind::Csv(header) => self.csv.decode(header, window, from, until, events),
        };
        self.rows = events.positions.len();
        stop
    }
}
