//! An output file as the sink of a dataflow.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use super::outlet::Outlet;
use crate::connect::{Error, Location, Refused, SpooledOutput};
use crate::data::{Batch, Timestamp};
use crate::dataflow::OrderedSink;
use crate::format::Encoder;

pub(super) struct Output {
    encoder: Encoder,
    /// Whether each row is preceded by its time and origin.
    is_placed: bool,
    /// The process that writes the rows of this one.
    writer: usize,
    limit: Option<u64>,
    range: Option<Range<Timestamp>>,
    /// Raised when a write fails, so that the workers do not go on for nothing.
    stop: Arc<AtomicBool>,
    draft: Mutex<Draft>,
}

struct Draft {
    /// `None` once it has been committed.
    file: Option<Outlet>,
    rows: u64,
    failure: Option<Error>,
}

impl Output {
    pub(super) fn new(
        file: Outlet,
        (location, writer): (&Location, usize),
        limit: Option<u64>,
        range: Option<Range<Timestamp>>,
        stop: Arc<AtomicBool>,
    ) -> Output {
        Output {
            encoder: file.encoder().clone(),
            is_placed: location.needs_sink(),
            writer,
            limit,
            range,
            stop,
            draft: Mutex::new(Draft { file: Some(file), rows: 0, failure: None }),
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.limit.is_some_and(|limit| self.draft.lock().rows >= limit)
    }

    /// Fails if a write did.
    pub(super) fn check(&self) -> Result<(), Error> {
        self.draft.lock().failure.take().map_or(Ok(()), Err)
    }

    pub(super) fn restart(&self) -> Result<(), Error> {
        let mut draft = self.draft.lock();
        draft.rows = 0;
        draft.file.iter_mut().try_for_each(Outlet::restart)
    }

    /// Delivers the rows, and says how many went in. It adds the others to `refused`.
    pub(super) fn commit(&self, refused: &mut Vec<Refused>) -> Result<u64, Error> {
        let (mut draft, before) = (self.draft.lock(), refused.len());
        if let Some(outlet) = draft.file.take() {
            refused.extend(outlet.commit(self.range.as_ref())?);
        }
        Ok(draft.rows - (refused.len() - before) as u64)
    }
}

impl OrderedSink for Output {
    #[inline]
    fn encode(&self, batch: &Batch, row: usize, bytes: &mut Vec<u8>) {
        if self.range.as_ref().is_none_or(|range| range.contains(&batch.times[row])) {
            if self.is_placed {
                SpooledOutput::begin_row(batch.place(row), bytes);
            }
            self.encoder.encode(batch, row, bytes);
        }
    }

    fn writer(&self) -> usize {
        self.writer
    }

    fn write(&self, rows: &mut dyn ExactSizeIterator<Item = &[u8]>) {
        let Draft { file: Some(file), rows: written, failure } = &mut *self.draft.lock() else {
            return;
        };
        let room = self.limit.map_or(usize::MAX, |limit| (limit - *written) as usize);
        // A row outside the range has no bytes.
        let rows = rows.filter(|row| !row.is_empty()).take(room);
        if let Err(error) = rows.inspect(|_| *written += 1).try_for_each(|row| file.write(row)) {
            *failure = Some(error);
            self.stop.store(true, Relaxed);
        }
    }
}
