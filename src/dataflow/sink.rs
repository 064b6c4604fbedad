//! Where the rows of an output go.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use timely::dataflow::ProbeHandle;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::Probe;

use super::operator::{Holding, Site, Stage, expand, stage};
use super::sequencer::{Placed, Sequencer};
use super::{Epoch, Place, Rows};
use crate::data::{Batch, Timestamp};

/// Takes the rows of a result that is never revised, in order of time and origin.
pub trait OrderedSink: Send + Sync {
    /// Appends one row's bytes. Every worker calls this for the rows that it made.
    fn encode(&self, batch: &Batch, row: usize, bytes: &mut Vec<u8>);

    /// Takes the bytes of the next rows. Only the first worker calls this.
    fn write(&self, rows: &mut dyn ExactSizeIterator<Item = &[u8]>);
}

/// What to do with the rows of an output.
#[derive(Clone)]
pub enum Sink {
    /// Keep each change on the worker that made it, until it is [taken](super::Runner::take_rows).
    /// If what one worker keeps passes so many bytes, the computation stops.
    Collect(usize),
    /// Encode the rows, and write them in order.
    Ordered(Arc<dyn OrderedSink>),
}

impl Sink {
    /// Ends the dataflow of one output. `probe` passes an epoch when its rows have been delivered.
    pub(super) fn attach(
        &self,
        rows: Rows<'_>,
        site: &Site,
        probe: &ProbeHandle<Epoch>,
    ) -> Rc<RefCell<Vec<Batch>>> {
        let collected = Rc::new(RefCell::new(Vec::new()));
        let delivered = match self.clone() {
            Sink::Collect(most_bytes) => {
                let collected = collected.clone();
                expand(rows, site, move |Site { ledger, .. }, batch| {
                    ledger.collected_bytes.update(|bytes| bytes + batch.len() * batch.row_bytes(0));
                    ledger.overflowed.set(ledger.collected_bytes.get() > most_bytes);
                    collected.borrow_mut().push(batch);
                    None
                })
            }
            Sink::Ordered(sink) => {
                let encoder = sink.clone();
                let encoded =
                    expand(rows, site, move |_, batch| [vec![Encoded::new(&batch, &*encoder)]]);
                stage(
                    encoded,
                    Exchange::new(|_| 0),
                    site,
                    Writer { sink, waiting: Sequencer::new() },
                )
            }
        };
        delivered.probe_with(probe);
        collected
    }
}

/// Rows in order, as bytes.
#[derive(Clone, Serialize, Deserialize)]
struct Encoded {
    places: Vec<Place>,
    /// Where each row starts, and then where the last one ends.
    bounds: Vec<usize>,
    bytes: Vec<u8>,
}

impl Encoded {
    fn new(batch: &Batch, sink: &dyn OrderedSink) -> Encoded {
        let rows = batch.rows_in_order();
        let (mut bounds, mut bytes) =
            (Vec::with_capacity(rows.len() + 1), Vec::with_capacity(128 * rows.len()));
        bounds.push(0);
        for &row in &rows {
            sink.encode(batch, row as usize, &mut bytes);
            bounds.push(bytes.len());
        }
        Encoded {
            places: rows.iter().map(|&row| batch.place(row as usize)).collect(),
            bounds,
            bytes,
        }
    }
}

struct EncodedRow(Rc<Encoded>, usize);

impl Placed for EncodedRow {
    fn time(&self) -> Timestamp {
        self.place().0
    }

    fn place(&self) -> Place {
        self.0.places[self.1]
    }
}

/// Merges what the workers have encoded.
struct Writer {
    sink: Arc<dyn OrderedSink>,
    waiting: Sequencer<EncodedRow>,
}

impl Stage for Writer {
    type Input = Vec<Encoded>;
    type Output = Vec<()>;

    fn accept(&mut self, input: Vec<Encoded>) {
        for encoded in input.into_iter().map(Rc::new) {
            self.waiting.add(
                (0..encoded.places.len()).map(|row| EncodedRow(encoded.clone(), row)).collect(),
            );
        }
    }

    fn advance(&mut self, _: Epoch, goal: Epoch, _: &mut Vec<Vec<()>>) -> Epoch {
        let due = self.waiting.release(goal.place());
        if !due.is_empty() {
            let mut rows = due
                .iter()
                .map(|EncodedRow(all, row)| &all.bytes[all.bounds[*row]..all.bounds[row + 1]]);
            self.sink.write(&mut rows);
        }
        goal
    }

    fn due(&self) -> Timestamp {
        self.waiting.due()
    }

    fn review(&mut self) -> Holding {
        Holding { rows: self.waiting.held(), ..Holding::NOTHING }
    }
}
