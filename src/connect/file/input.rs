//! A finite input: its files, end to end, cut into chunks that can be read in any order.
//!
//! Every byte of the files' text has a **position**, and an event's is that of its first byte.
//! A chunk holds the events that start inside it. In Avro and Parquet, each event has one position.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use xxhash_rust::xxh3::Xxh3;

use super::listing::Listing;
use super::source::{Body, Fetched, Origin, Source};
use super::{Locator, Reader};
use crate::connect::store::fetch_all;
use crate::connect::{Error, Location};
use crate::data::{Name, Timestamp};
use crate::format::Events;

/// Small enough to stay in a core's cache while it is decoded.
const CHUNK_BYTES: u64 = 512 << 10;

/// A stretch of one file.
#[derive(Clone, Debug)]
pub struct Chunk {
    /// Its positions.
    pub positions: Range<u64>,
    /// How many bytes it takes.
    pub bytes: u64,
    /// When its file was last changed or, for a stream, when that was opened.
    pub arrival: Timestamp,
    pub(super) source: usize,
}

/// The files of one input. Cheap to clone.
#[derive(Clone)]
pub struct FileInput {
    pub(super) sources: Arc<[Source]>,
    chunks: Arc<[Chunk]>,
    end_position: u64,
    location: Arc<Location>,
}

impl FileInput {
    /// Finds the files and their layouts, and reads to its end whatever cannot be read twice.
    pub fn open(location: &Location, first_position: u64) -> Result<FileInput, Error> {
        FileInput::open_in_chunks_of(CHUNK_BYTES, location, first_position)
    }

    pub(super) fn open_in_chunks_of(
        chunk_bytes: u64,
        location: &Location,
        position: u64,
    ) -> Result<FileInput, Error> {
        let origins = match location.url() {
            Some(url) if url.is_table() => vec![Origin::Fetched(Fetched::of_table(url)?)],
            Some(url) => fetch_all(url)?.into_iter().map(Origin::Fetched).collect(),
            None if location.is_standard() => vec![Origin::Standard],
            None => Listing::of(location)?.files()?.into_iter().map(Origin::Path).collect(),
        };
        FileInput::of(origins, chunk_bytes, location, position)
    }

    /// One file of `location`.
    pub(in crate::connect) fn of_fetched(
        file: Fetched,
        location: &Location,
    ) -> Result<FileInput, Error> {
        FileInput::of(vec![Origin::Fetched(file)], CHUNK_BYTES, location, 0)
    }

    fn of(
        origins: Vec<Origin>,
        chunk_bytes: u64,
        location: &Location,
        mut position: u64,
    ) -> Result<FileInput, Error> {
        let (mut sources, mut chunks, mut spool) = (Vec::new(), Vec::new(), None);
        for origin in origins {
            let source = Source::open(origin, location, position, &mut spool)?;
            let (end, arrival, index) = (source.end(), source.arrival, sources.len());
            let chunk = |positions, bytes| Chunk { positions, bytes, arrival, source: index };
            match &source.body {
                Body::Text(_) => {
                    let starts = (position..end).step_by(chunk_bytes as usize);
                    let spans = starts.map(|start| (start, chunk_bytes.min(end - start)));
                    chunks.extend(spans.map(|(start, bytes)| chunk(start..start + bytes, bytes)));
                }
                Body::Packed(packed) => chunks.extend(packed.parts().iter().map(|part| {
                    chunk(position + part.rows.start..position + part.rows.end, part.bytes)
                })),
            }
            sources.push(source);
            position = end;
        }
        Ok(FileInput {
            sources: sources.into(),
            chunks: chunks.into(),
            end_position: position,
            location: location.clone().into(),
        })
    }

    /// The URL of the hub or topic that the events were saved from, if any.
    pub fn hub(&self) -> Option<&str> {
        self.location.saved.as_deref()
    }

    /// The position after the last byte.
    pub fn end_position(&self) -> u64 {
        self.end_position
    }

    /// The names of the files, in the order in which they are read.
    pub fn files(&self) -> impl ExactSizeIterator<Item = &Path> {
        self.sources.iter().map(|source| &*source.text.name)
    }

    /// The chunks, in order and with no gaps. An empty file has none.
    pub fn chunks(&self) -> &[Chunk] {
        &self.chunks
    }

    /// A digest of all that it holds, which only a true copy shares.
    pub fn digest(&self) -> Result<u64, Error> {
        let (mut hasher, mut piece) = (Xxh3::new(), Vec::new());
        for Source { text, .. } in self.sources.iter().filter(|it| !it.text.positions.is_empty()) {
            let file = text.file()?;
            for start in text.positions.clone().step_by(CHUNK_BYTES as usize) {
                text.read(&file, start..start + CHUNK_BYTES, &mut piece)?;
                hasher.update(&piece);
            }
            hasher.update(&text.positions.end.to_le_bytes());
        }
        Ok(hasher.digest())
    }

    /// Gives the chunks the times of arrival that those of a copy have.
    pub fn set_arrivals(&mut self, arrivals: &[Timestamp]) {
        let chunks = Arc::make_mut(&mut self.chunks).iter_mut();
        chunks.zip(arrivals).for_each(|(chunk, arrival)| chunk.arrival = *arrival);
    }

    /// As reference data: what each chunk gave, by the time from which its file applies.
    pub fn snapshots<T>(&self, given: Vec<T>) -> Result<BTreeMap<Timestamp, Vec<T>>, Error> {
        let mut snapshots = BTreeMap::from([(Timestamp::DAWN, Vec::new())]);
        for (chunk, own) in self.chunks.iter().zip(given) {
            let from = self.location.applies_from(&self.sources[chunk.source].text.name)?;
            snapshots.entry(from).or_default().push(own);
        }
        Ok(snapshots)
    }

    /// A reader of these fields, for one thread.
    pub fn reader(&self, paths: &[Vec<Name>]) -> Reader {
        Reader::new(self.clone(), paths)
    }

    /// These fields of all the events, a chunk at a time.
    pub fn in_order(
        &self,
        paths: &[Vec<Name>],
    ) -> impl Iterator<Item = Result<Events, Error>> + use<> {
        let (mut reader, mut start) = (self.reader(paths), None);
        (0..self.chunks.len())
            .map(move |chunk| reader.read(chunk, start).inspect(|events| start = Some(events.stop)))
    }

    /// Something that turns positions into files and lines.
    pub fn locator(&self) -> Locator {
        Locator::new(self.clone())
    }
}
