//! An output file as the sink of a dataflow.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::connect::{Error, FileOutput};
use crate::data::{Batch, Timestamp};
use crate::dataflow::OrderedSink;
use crate::format::Encoder;

pub(super) struct Output {
    encoder: Encoder,
    limit: Option<u64>,
    range: Option<Range<Timestamp>>,
    /// Raised when a write fails, so that the workers do not go on for nothing.
    stop: Arc<AtomicBool>,
    draft: Mutex<Draft>,
}

struct Draft {
    /// `None` once it has been committed.
    file: Option<FileOutput>,
    rows: u64,
    failure: Option<Error>,
}

impl Output {
    pub(super) fn new(
        file: FileOutput,
        limit: Option<u64>,
        range: Option<Range<Timestamp>>,
        stop: Arc<AtomicBool>,
    ) -> Output {
        let encoder = file.encoder().clone();
        Output {
            encoder,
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
        draft.file.iter_mut().try_for_each(FileOutput::restart)
    }

    /// Delivers the rows, and says how many there are.
    pub(super) fn commit(&self) -> Result<u64, Error> {
        let mut draft = self.draft.lock();
        draft.file.take().into_iter().try_for_each(FileOutput::commit).map(|()| draft.rows)
    }
}

impl OrderedSink for Output {
    #[inline]
    fn encode(&self, batch: &Batch, row: usize, bytes: &mut Vec<u8>) {
        if self.range.as_ref().is_none_or(|range| range.contains(&batch.times[row])) {
            self.encoder.encode(batch, row, bytes);
        }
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
