//! A finite input: its files, end to end, cut into chunks that can be read in any order.
//!
//! Every byte of the files' text has a **position**, and an event's is that of its first byte.
//! A chunk holds the events that start inside it.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use xxhash_rust::xxh3::Xxh3;

use super::listing::Listing;
use super::source::Source;
use super::{Locator, Reader};
use crate::connect::{Error, Location};
use crate::data::{Name, Timestamp};
use crate::format::Events;

/// Small enough to stay in a core's cache while it is decoded.
const CHUNK_BYTES: u64 = 512 << 10;

/// A stretch of one file.
#[derive(Clone, Debug)]
pub struct Chunk {
    /// Its bytes.
    pub positions: Range<u64>,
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
    hub: Option<Arc<str>>,
}

impl FileInput {
    /// Finds the files and their layouts, and reads to its end whatever cannot be read twice.
    pub fn open(location: &Location, first_position: u64) -> Result<FileInput, Error> {
        FileInput::open_in_chunks_of(CHUNK_BYTES, location, first_position)
    }

    pub(super) fn open_in_chunks_of(
        chunk_bytes: u64,
        location: &Location,
        mut position: u64,
    ) -> Result<FileInput, Error> {
        let paths = match location.is_standard() || location.table().is_some() {
            true => vec![None],
            false => Listing::of(location)?.files()?.into_iter().map(Some).collect(),
        };
        let (mut sources, mut chunks, mut spool) = (Vec::new(), Vec::new(), None);
        for path in paths {
            let source = Source::open(path, location, position, &mut spool)?;
            let end = source.text.positions.end;
            chunks.extend((position..end).step_by(chunk_bytes as usize).map(|start| Chunk {
                positions: start..end.min(start + chunk_bytes),
                arrival: source.arrival,
                source: sources.len(),
            }));
            sources.push(source);
            position = end;
        }
        let hub = location.saved.as_deref().map(Arc::from);
        Ok(FileInput {
            sources: sources.into(),
            chunks: chunks.into(),
            end_position: position,
            hub,
        })
    }

    /// The URL of the hub or topic that the events were saved from, if any.
    pub fn hub(&self) -> Option<&str> {
        self.hub.as_deref()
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
