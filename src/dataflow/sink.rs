//! Where the rows of an output go.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use timely::dataflow::ProbeHandle;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::Probe;

use super::operator::{Holding, Site, Stage, expand, stage};
use super::sequencer::{Placed, Sequencer};
use super::wire::{self, Frame};
use super::{Epoch, Place, Rows};
use crate::data::{Batch, Timestamp};

/// Takes the rows of a result that is never revised, in order of time and origin.
pub trait OrderedSink: Send + Sync {
    /// Appends one row's bytes. Every worker calls this for the rows that it made.
    fn encode(&self, batch: &Batch, row: usize, bytes: &mut Vec<u8>);

    /// The process whose sink takes the rows that this one has encoded.
    fn writer(&self) -> usize {
        0
    }

    /// Takes the bytes of the next rows. Only the first worker of a process calls this.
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
        threads: usize,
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
                let (encoder, writer) = (sink.clone(), (sink.writer() * threads) as u64);
                let encoded =
                    expand(rows, site, move |_, batch| [vec![Encoded::new(&batch, &*encoder)]]);
                stage(
                    encoded,
                    Exchange::new(move |_| writer),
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
#[derive(Clone)]
struct Encoded {
    places: Vec<Place>,
    /// Where each row starts, and then where the last one ends.
    bounds: Vec<usize>,
    bytes: Vec<u8>,
    frame: Frame,
}

impl Encoded {
    fn new(batch: &Batch, sink: &dyn OrderedSink) -> Encoded {
        // Gathering a column at a time lets the waits for memory overlap.
        let (batch, rows) = (&batch.clone().in_order(), 0..batch.len());
        let (mut bounds, mut bytes) =
            (Vec::with_capacity(rows.len() + 1), Vec::with_capacity(128 * rows.len()));
        bounds.push(0);
        for row in rows.clone() {
            sink.encode(batch, row, &mut bytes);
            bounds.push(bytes.len());
        }
        let places = rows.map(|row| batch.place(row)).collect();
        Encoded { places, bounds, bytes, frame: Frame::default() }
    }
}

impl Serialize for Encoded {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.frame.serialize(serializer, |packer| {
            packer.places(
                self.places.iter().map(|(time, _)| *time),
                self.places.iter().map(|(_, origin)| *origin),
            );
            packer.integers(self.bounds.windows(2).map(|row| (row[1] - row[0]) as i64));
            packer.bytes(|bytes| bytes.extend_from_slice(&self.bytes));
        })
    }
}

impl<'de> Deserialize<'de> for Encoded {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Encoded, D::Error> {
        wire::deserialize(deserializer, |unpacker| {
            let (times, origins) = unpacker.places()?;
            let (bounds, bytes) = (unpacker.bounds(times.len())?, unpacker.bytes()?.to_vec());
            let (places, frame) = (times.into_iter().zip(origins).collect(), Frame::default());
            (bounds.last() == Some(&bytes.len())).then_some(Encoded {
                places,
                bounds,
                bytes,
                frame,
            })
        })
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
