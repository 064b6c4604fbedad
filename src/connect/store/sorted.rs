//! The rows of a finite run, as one file for each path. Running it again replaces those files.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use super::filing::{Filing, failure};
use super::{Shelf, side_by_side};
use crate::connect::file::spool;
use crate::connect::{Destination, Manner, Note, OutputInfo, Refusal, Rows, Sink, SinkError};

/// How much is kept in memory before it is moved to a temporary file.
const HELD_BYTES: usize = 16 << 20;

struct Sorted(Shelf);

impl Shelf {
    /// This shelf as the output of a finite run.
    pub fn sorted(self) -> Result<Box<dyn Destination>, String> {
        self.check_output().map(|()| Box::new(Sorted(self)) as _)
    }
}

impl Destination for Sorted {
    fn manner(&self) -> Manner {
        Manner { gathers: Some(Duration::MAX), ..Manner::default() }
    }

    fn open(&self, output: &OutputInfo) -> Result<Box<dyn Sink>, SinkError> {
        let (filing, piles) = (Filing::open(&self.0, output)?, BTreeMap::new());
        Ok(Box::new(Sorter { filing, piles, held: 0, spill: spool()?, spilt: 0 }))
    }
}

struct Sorter {
    filing: Filing,
    /// By the stem of their path.
    piles: BTreeMap<String, Pile>,
    held: usize,
    spill: File,
    spilt: u64,
}

/// JSON Lines: some stretches of the spill, and then those still held.
#[derive(Default)]
struct Pile {
    stretches: Vec<Range<u64>>,
    lines: Vec<u8>,
}

impl Sink for Sorter {
    fn write(&mut self, rows: &Rows, _: &mut Note) -> Result<Vec<Refusal>, SinkError> {
        let refused = self.filing.sort(rows, |_, row, stem| {
            let pile = match self.piles.get_mut(stem) {
                Some(pile) => pile,
                None => self.piles.entry(stem.into()).or_default(),
            };
            pile.lines.extend_from_slice(row.json);
            pile.lines.push(b'\n');
        })?;
        self.held += rows.lines().len();
        if self.held >= HELD_BYTES {
            for pile in self.piles.values_mut().filter(|pile| !pile.lines.is_empty()) {
                let (start, lines) = (self.spilt, std::mem::take(&mut pile.lines));
                self.spill.write_all(&lines)?;
                self.spilt += lines.len() as u64;
                pile.stretches.push(start..self.spilt);
            }
            self.held = 0;
        }
        Ok(refused)
    }

    fn flush(&mut self, _: &mut Note) -> Result<(), SinkError> {
        let piles: Vec<_> = std::mem::take(&mut self.piles).into_iter().collect();
        side_by_side(&piles, |(stem, pile)| self.publish(stem, pile)).map(drop).map_err(failure)
    }
}

impl Sorter {
    fn publish(&self, stem: &str, pile: &Pile) -> io::Result<()> {
        let (mut lines, mut content, mut buffer) = (spool()?, BufWriter::new(spool()?), Vec::new());
        for stretch in &pile.stretches {
            buffer.resize((stretch.end - stretch.start) as usize, 0);
            self.spill.read_exact_at(&mut buffer, stretch.start)?;
            lines.write_all(&buffer)?;
        }
        lines.write_all(&pile.lines)?;
        self.filing.encode(BufReader::with_capacity(1 << 16, lines), &mut content)?;
        self.filing.shelf.store.replace(&self.filing.only(stem), &content.into_inner()?)
    }
}
