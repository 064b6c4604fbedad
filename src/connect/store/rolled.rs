//! The rows of a live job, as a series of files that appear whole and never change.
//!
//! Invariant: the rows for one path are cut into files with no gap or overlap, and each file is
//! named by the number of its first row. After a crash the same rows come again with the same
//! numbers. So the first file made of them finds its name taken if it was written before, and the
//! rows that it holds are then passed over, however they are cut this time.

use std::collections::BTreeMap;
use std::io::{self, Cursor};
use std::time::Duration;

use super::filing::{Filing, failure};
use super::{Shelf, changed, side_by_side};
use crate::connect::{
    Destination, FileInput, Manner, Note, OutputInfo, Refusal, Rows, Sink, SinkError,
};

/// How long rows wait for their file, unless `roll` says otherwise.
const ROLL: Duration = Duration::from_secs(60);
/// Files are written sooner once their rows take this much as JSON.
const GATHERED_BYTES: usize = 64 << 20;

struct Rolled(Shelf);

impl Shelf {
    /// This shelf as the output of a live job.
    pub fn rolled(self) -> Result<Box<dyn Destination>, String> {
        self.check_output().map(|()| Box::new(Rolled(self)) as _)
    }
}

impl Destination for Rolled {
    fn manner(&self) -> Manner {
        Manner { gathers: self.0.location.shelving.roll.or(Some(ROLL)), ..Manner::default() }
    }

    fn open(&self, output: &OutputInfo) -> Result<Box<dyn Sink>, SinkError> {
        let filing = Filing::open(&self.0, output)?;
        Ok(Box::new(Roller { filing, gathered: BTreeMap::new(), bytes: 0, ahead: None }))
    }
}

struct Roller {
    filing: Filing,
    /// By the stem of their path.
    gathered: BTreeMap<String, Gathered>,
    bytes: usize,
    /// For each stem, how many of the rows to come are in its files already. This is the note.
    ahead: Option<BTreeMap<String, usize>>,
}

#[derive(Default)]
struct Gathered {
    lines: Vec<u8>,
    /// Each row's number, and where its line starts.
    rows: Vec<(u64, usize)>,
}

impl Sink for Roller {
    fn write(&mut self, rows: &Rows, note: &mut Note) -> Result<Vec<Refusal>, SinkError> {
        self.ahead.get_or_insert_with(|| note.get().unwrap_or_default());
        let refused = self.filing.sort(rows, |index, row, stem| {
            let own = match self.gathered.get_mut(stem) {
                Some(own) => own,
                None => self.gathered.entry(stem.into()).or_default(),
            };
            own.rows.push((rows.first + index as u64, own.lines.len()));
            own.lines.extend_from_slice(row.json);
            own.lines.push(b'\n');
        })?;
        self.bytes += rows.lines().len();
        if self.bytes >= GATHERED_BYTES {
            self.publish_all()?;
        }
        Ok(refused)
    }

    fn flush(&mut self, note: &mut Note) -> Result<(), SinkError> {
        self.publish_all()?;
        self.ahead.iter().for_each(|ahead| note.set(ahead));
        Ok(())
    }
}

impl Roller {
    fn publish_all(&mut self) -> Result<(), SinkError> {
        let Some(ahead) = &mut self.ahead else { return Ok(()) };
        let with_lead = |(stem, own): (String, _)| (ahead.remove(&stem).unwrap_or(0), stem, own);
        let all: Vec<_> = std::mem::take(&mut self.gathered).into_iter().map(with_lead).collect();
        let leads = side_by_side(&all, |(lead, stem, own)| publish(&self.filing, stem, own, *lead));
        let leads = all.into_iter().map(|(_, stem, _)| stem).zip(leads.map_err(failure)?);
        ahead.extend(leads.filter(|(_, lead)| *lead > 0));
        self.bytes = 0;
        Ok(())
    }
}

/// Writes all but the first `done` rows. Says how many beyond them were found to be written too.
fn publish(filing: &Filing, stem: &str, own: &Gathered, mut done: usize) -> io::Result<usize> {
    while let Some(&(first, start)) = own.rows.get(done) {
        let (name, mut content) = (filing.numbered(stem, first), Vec::new());
        filing.encode(Cursor::new(&own.lines[start..]), &mut content)?;
        if filing.shelf.store.create(&name, content.into())? {
            return Ok(0);
        }
        done += rows_in(filing, &name)?;
    }
    Ok(done - own.rows.len())
}

fn rows_in(filing: &Filing, name: &str) -> io::Result<usize> {
    let entry = filing.shelf.store.find(name)?.ok_or_else(changed)?;
    let copy = filing.shelf.fetch(&[entry])?.pop().ok_or_else(changed)?;
    let input =
        FileInput::of_fetched(copy, &filing.shelf.shelf.location).map_err(io::Error::other)?;
    let (mut reader, mut start, mut rows) = (input.reader(&[]), None, 0);
    for chunk in 0..input.chunks().len() {
        let events = reader.read(chunk, start).map_err(io::Error::other)?;
        (start, rows) = (Some(events.stop), rows + events.positions.len() + events.bad.len());
    }
    let foreign = || io::Error::new(io::ErrorKind::InvalidData, format!("{name} is in the way"));
    Some(rows).filter(|rows| *rows > 0).ok_or_else(foreign)
}
