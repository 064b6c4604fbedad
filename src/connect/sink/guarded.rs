//! What is done for the sink of every URL: its writes are kept small, and its errors free of secrets.

use std::ops::Range;

use super::{Destination, Manner, Note, OutputInfo, Refusal, Rows, Sink, SinkError};
use crate::connect::Url;
use crate::data::Timestamp;

pub(super) const WRITE_BYTES: usize = 1 << 20;

pub struct Guarded<T: ?Sized> {
    pub url: Url,
    pub inner: Box<T>,
}

fn scrub(url: &Url, error: SinkError) -> SinkError {
    match error {
        SinkError::Retry { cause, after } => SinkError::Retry { cause: url.scrub(cause), after },
        SinkError::Paused(cause) => SinkError::Paused(url.scrub(cause)),
        SinkError::Closed => SinkError::Closed,
    }
}

impl Destination for Guarded<dyn Destination> {
    fn manner(&self) -> Manner {
        self.inner.manner()
    }

    fn open(&self, output: &OutputInfo) -> Result<Box<dyn Sink>, SinkError> {
        let inner = self.inner.open(output).map_err(|error| scrub(&self.url, error))?;
        Ok(Box::new(Guarded { url: self.url.clone(), inner }))
    }
}

impl Sink for Guarded<dyn Sink> {
    fn prepare(&mut self, note: &mut Note) -> Result<(), SinkError> {
        self.inner.prepare(note).map_err(|error| scrub(&self.url, error))
    }

    fn write(&mut self, rows: &Rows, note: &mut Note) -> Result<Vec<Refusal>, SinkError> {
        let mut all = Vec::new();
        for piece in rows.pieces(usize::MAX, WRITE_BYTES) {
            let refused =
                self.inner.write(&piece, note).map_err(|error| scrub(&self.url, error))?;
            all.extend(refused.into_iter().map(|Refusal { index, cause }| Refusal {
                index: index + (piece.first - rows.first) as usize,
                cause: self.url.scrub(cause),
            }));
        }
        Ok(all)
    }

    fn flush(&mut self, note: &mut Note) -> Result<(), SinkError> {
        self.inner.flush(note).map_err(|error| scrub(&self.url, error))
    }

    fn delete_range(&mut self, range: &Range<Timestamp>) -> Result<(), SinkError> {
        self.inner.delete_range(range).map_err(|error| scrub(&self.url, error))
    }
}
