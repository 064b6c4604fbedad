//! The rows of a finite run on their way to a sink. They wait in a file until the run has succeeded.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::time::{Duration, Instant};

use super::guarded::WRITE_BYTES;
use super::{Destination, Note, OutputInfo, RETRY, Row, RowBuffer, SinkError};
use crate::connect::{Error, FileAccess, Location, Shelf, file};
use crate::data::{Origin, Timestamp};

/// How long a sink may go on failing before the run does.
const PATIENCE: Duration = Duration::from_secs(60);

/// One output of a run.
pub struct SpooledOutput {
    place: String,
    destination: Box<dyn Destination>,
    output: OutputInfo,
    draft: BufWriter<File>,
}

/// How far the draft has been flushed.
#[derive(Clone, Default)]
struct Sent {
    bytes: u64,
    rows: u64,
    note: Note,
    /// How many of those rows were refused.
    refused: usize,
}

/// A row that the sink would not take: its time, its text and the cause.
pub type Refused = (Timestamp, String, String);

impl SpooledOutput {
    /// Fails if the sink cannot be opened, so that no run is made in vain.
    pub fn create(location: &Location, output: OutputInfo) -> Result<SpooledOutput, Error> {
        let destination = match location.url() {
            Some(url) if !url.is_store() => url.destination(),
            _ => Shelf::new(location, &FileAccess::Anywhere).and_then(Shelf::sorted),
        };
        let place = location.to_string();
        let destination = destination.map_err(|cause| Error::new(&place, cause))?;
        destination.open(&output).map_err(|cause| Error::new(&place, cause))?;
        let draft = BufWriter::new(file::spool().map_err(|error| Error::io(&place, error))?);
        Ok(SpooledOutput { place, destination, output, draft })
    }

    /// Appends what comes before a row's line of JSON in [`Self::write`].
    #[inline]
    pub fn begin_row((time, origin): (Timestamp, Origin), bytes: &mut Vec<u8>) {
        let words = [time.0 as u64, origin.position, origin.branch];
        bytes.extend_from_slice(words.map(u64::to_le_bytes).as_flattened());
    }

    /// Appends rows.
    #[inline]
    pub fn write(&mut self, rows: &[u8]) -> Result<(), Error> {
        self.draft.write_all(rows).map_err(|error| Error::io(&self.place, error))
    }

    /// Forgets all the rows written so far.
    pub fn restart(&mut self) -> Result<(), Error> {
        let emptied = self.draft.rewind().and_then(|()| self.draft.get_ref().set_len(0));
        emptied.map_err(|error| Error::io(&self.place, error))
    }

    /// Sends the rows, in place of those in `range` if the sink can delete.
    pub fn commit(mut self, range: Option<&Range<Timestamp>>) -> Result<Vec<Refused>, Error> {
        self.draft.flush().map_err(|error| Error::io(&self.place, error))?;
        let (mut sent, mut refused) = (Sent::default(), Vec::new());
        let mut failing: Option<(u64, Instant, Duration)> = None;
        loop {
            let (cause, after) = match self.send(range, &mut sent, &mut refused) {
                Ok(()) => return Ok(refused),
                Err(SinkError::Retry { cause, after }) => (cause, after.unwrap_or_default()),
                Err(error) => return Err(Error::new(&self.place, error)),
            };
            failing.take_if(|(rows, ..)| *rows != sent.rows);
            let (_, since, pause) = failing.get_or_insert((sent.rows, Instant::now(), RETRY[0]));
            if since.elapsed().saturating_add(after) > PATIENCE {
                return Err(Error::new(&self.place, cause));
            }
            std::thread::sleep(after.max(*pause));
            *pause = RETRY[1].min(*pause * 2);
            refused.truncate(sent.refused);
        }
    }

    fn send(
        &self,
        range: Option<&Range<Timestamp>>,
        sent: &mut Sent,
        refused: &mut Vec<Refused>,
    ) -> Result<(), SinkError> {
        let (manner, mut now) = (self.destination.manner(), sent.clone());
        let (mut sink, mut draft) =
            (self.destination.open(&self.output)?, BufReader::new(self.draft.get_ref()));
        draft.seek(SeekFrom::Start(now.bytes))?;
        sink.prepare(&mut now.note)?;
        range.filter(|_| manner.deletes).map(|range| sink.delete_range(range)).transpose()?;
        while let Some(buffer) = read(&mut draft)? {
            let rows = buffer.rows(now.rows);
            sink.prepare(&mut now.note)?;
            if now.rows == sent.rows {
                sent.note = now.note.clone();
            }
            for refusal in sink.write(&rows, &mut now.note)? {
                let Row { time, json, .. } = rows.get(refusal.index);
                refused.push((time, String::from_utf8_lossy(json).into(), refusal.cause));
            }
            now.rows += rows.len() as u64;
            // A database takes the whole run in one transaction.
            if !manner.deletes && manner.gathers.is_none() {
                sink.flush(&mut now.note)?;
                *sent =
                    Sent { bytes: draft.stream_position()?, refused: refused.len(), ..now.clone() };
            }
        }
        sink.flush(&mut now.note)
    }
}

/// The next rows, unless there are no more.
fn read(draft: &mut BufReader<&File>) -> io::Result<Option<RowBuffer>> {
    let (mut buffer, mut line, mut words) = (RowBuffer::default(), Vec::new(), [[0; 8]; 3]);
    // A little under one write's worth, so that it is seldom cut in two.
    while buffer.rows(0).lines().len() < WRITE_BYTES / 16 * 15 && !draft.fill_buf()?.is_empty() {
        draft.read_exact(words.as_flattened_mut())?;
        let [time, position, branch] = words.map(u64::from_le_bytes);
        line.clear();
        draft.read_until(b'\n', &mut line)?;
        let json = |out: &mut Vec<u8>| out.extend_from_slice(line.trim_ascii_end());
        buffer.push(Timestamp(time as i64), Origin { position, branch }, 1, json);
    }
    Ok(Some(buffer).filter(|buffer| !buffer.rows(0).is_empty()))
}
