//! Reading one chunk without having read those before it.
//!
//! Where a chunk's first event starts depends on all that precedes it, so a reader guesses, and
//! reports where it started and where the next chunk must. The caller compares the two, and reads
//! a chunk again from the right place where they differ.
//!
//! Invariant: reads that chain give exactly what one read of the whole file would. A wrong guess
//! may give nonsense, but no error, and takes bounded work.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use super::FileInput;
use super::source::{Body, Source};
use crate::connect::Error;
use crate::data::Name;
use crate::format::{Decoder, Events, LOOK_BEHIND, Packed, PackedDecoder, Stop, Window};

/// The most bytes that one event may take.
const LARGEST_EVENT: u64 = 64 << 20;
/// An event longer than this is read only from a start that is certain.
const LARGEST_GUESSED_EVENT: u64 = 1 << 20;
/// How far past its chunk the first read goes, to finish the last event.
const OVERHANG: u64 = 8 << 10;

/// Decodes chunks of one input.
pub struct Reader {
    input: FileInput,
    decoder: Decoder,
    buffer: Vec<u8>,
    /// The source read last, and its file.
    open: Option<(usize, Arc<File>)>,
    paths: Vec<Vec<Name>>,
    /// The Avro or Parquet source read last, and its decoder.
    unpacking: Option<(usize, PackedDecoder)>,
}

impl Reader {
    pub(super) fn new(input: FileInput, paths: &[Vec<Name>]) -> Reader {
        let (decoder, paths) = (Decoder::new(paths), paths.to_vec());
        Reader { input, decoder, buffer: Vec::new(), open: None, paths, unpacking: None }
    }

    /// The events of a chunk, from `start`, which is the `stop` of the chunk before it.
    ///
    /// Without `start`, the result is right if its own `start` turns out to be that. Where no
    /// guess can be made, there are no events, and `start` and `stop` are [`u64::MAX`].
    pub fn read(&mut self, chunk: usize, start: Option<u64>) -> Result<Events, Error> {
        let input = self.input.clone();
        let (range, index) = (&input.chunks()[chunk].positions, input.chunks()[chunk].source);
        let source = &input.sources[index];
        let (text, layout) = match &source.body {
            Body::Text(layout) => (&source.text, layout),
            Body::Packed(packed) => return self.unpack(index, packed, range),
        };
        let body = text.positions.start + layout.body() as u64;
        let known = start.or((range.start <= body).then_some(range.start));
        let mut events = self.decoder.no_events();
        if let Some(start) = known.filter(|start| *start >= range.end) {
            return Ok(Events { start, stop: start, ..events });
        }
        let (mut at, mut reach) = (known.unwrap_or(range.start).max(body), range.end + OVERHANG);
        let mut position = self.fill(index, at, reach.max(at))?;
        if known.is_none() {
            let guess =
                layout.guess(window(source, position, &self.buffer), (at - position) as usize);
            let Some(guess) = guess else { return Ok(self.no_guess()) };
            at = position + guess as u64;
        }
        events.start = known.unwrap_or(at);
        loop {
            let (from, until) = (at - position, range.end.saturating_sub(position));
            let window = window(source, position, &self.buffer);
            match self.decoder.decode(layout, window, from as usize, until as usize, &mut events) {
                Stop::Done(stop) => return Ok(Events { stop: position + stop as u64, ..events }),
                Stop::CutOff(stop) => at = position + stop as u64,
            }
            let held = reach.saturating_sub(at);
            if known.is_none() && (held >= LARGEST_GUESSED_EVENT || at > range.end + OVERHANG) {
                return Ok(self.no_guess());
            }
            if held >= LARGEST_EVENT {
                let line = input.locator().place(at)?.line;
                let limit = LARGEST_EVENT >> 20;
                return Err(text.error(format!("line {line}: an event is larger than {limit} MiB")));
            }
            reach = at + (held * 4).clamp(OVERHANG * 8, LARGEST_EVENT);
            position = self.fill(index, at, reach)?;
        }
    }

    /// Avro and Parquet say where their events are, so there is nothing to guess.
    fn unpack(
        &mut self,
        source: usize,
        packed: &Packed,
        range: &Range<u64>,
    ) -> Result<Events, Error> {
        let text = &self.input.sources[source].text;
        let decoder = match &mut self.unpacking {
            Some((open, decoder)) if *open == source => decoder,
            other => &mut other.insert((source, packed.decoder(text.stored()?, &self.paths))).1,
        };
        let first = text.positions.start;
        let events = decoder.decode(&(range.start - first..range.end - first));
        let mut events = events.map_err(|error| text.failure(error))?;
        let bad = events.bad.iter_mut().map(|(position, _)| position);
        events.positions.iter_mut().chain(bad).for_each(|position| *position += first);
        Ok(Events { start: range.start, stop: range.end, ..events })
    }

    /// Buffers a source from a little before `from` up to `reach`, and returns where that begins.
    fn fill(&mut self, source: usize, from: u64, reach: u64) -> Result<u64, Error> {
        let text = &self.input.sources[source].text;
        let file = match &self.open {
            Some((open, file)) if *open == source => file,
            _ => &self.open.insert((source, text.file()?)).1,
        };
        let position = from.saturating_sub(LOOK_BEHIND as u64).max(text.positions.start);
        text.read(file, position..reach, &mut self.buffer)?;
        Ok(position)
    }

    fn no_guess(&self) -> Events {
        Events { start: u64::MAX, stop: u64::MAX, ..self.decoder.no_events() }
    }
}

fn window<'a>(source: &Source, position: u64, bytes: &'a [u8]) -> Window<'a> {
    Window { bytes, position, complete: position + bytes.len() as u64 == source.text.positions.end }
}
