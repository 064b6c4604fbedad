//! Sharing out a round's messages among one process's threads, to be decoded and stamped.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::decode::{Reader, Stream};
use super::feed::Parcel;
use crate::data::Batch;
use crate::dataflow::{Computation, Failure, Program, Reject};
use crate::plan::NodeId;

/// How much one worker decodes at a time. Less than this is not worth waking a worker for.
pub(super) const LOT_BYTES: usize = 128 << 10;

/// Consecutive parcels of one partition.
#[derive(Serialize, Deserialize)]
pub(super) struct Lot {
    pub input: usize,
    pub partition: usize,
    pub parcels: Vec<Parcel>,
    pub bytes: usize,
}

/// The rows of one lot, each batch with its source node, and what was set aside.
pub(super) type Decoded<Rows = Batch> = (Vec<(NodeId, Rows)>, Vec<Reject>);

pub(super) struct Decoding {
    program: Arc<Program>,
    /// For each input, for each of its paths, whether any event has had it.
    seen: Vec<Arc<[AtomicBool]>>,
    /// For each worker, for each input that is a stream.
    readers: Arc<[Mutex<Vec<Option<Reader>>>]>,
}

impl Decoding {
    /// `streams` has an entry for each input.
    pub fn new(program: &Arc<Program>, streams: &[Option<Stream>], workers: usize) -> Decoding {
        let unseen = |input| program.paths(input).iter().map(|_| false.into()).collect();
        let seen: Vec<Arc<[_]>> = (0..streams.len()).map(unseen).collect();
        let reader = |(input, stream): (usize, &Option<Stream>)| {
            Some(Reader::new(program.clone(), input, stream.clone()?, seen[input].clone()))
        };
        let readers = |_| Mutex::new(streams.iter().enumerate().map(reader).collect());
        Decoding { program: program.clone(), readers: (0..workers).map(readers).collect(), seen }
    }

    /// For each input, for each of its paths, whether any event has had it.
    pub fn seen(&self) -> Vec<Vec<bool>> {
        self.seen.iter().map(|paths| paths.iter().map(|it| it.load(Relaxed)).collect()).collect()
    }

    /// Decodes each of `lots`.
    pub fn all(&self, lots: Vec<Lot>, workers: &Computation) -> Result<Vec<Decoded>, Failure> {
        let is_little = lots.iter().map(|lot| lot.bytes).sum::<usize>() < LOT_BYTES;
        let (next, readers, program) =
            (AtomicUsize::new(0), self.readers.clone(), self.program.clone());
        let work = move |worker: usize| {
            let mut readers = readers[worker].lock();
            let claimed = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
            let claimed = claimed.map_while(|at| Some((at, lots.get(at)?)));
            claimed.map(|(at, lot)| (at, decode(&program, &mut readers, lot))).collect::<Vec<_>>()
        };
        let shares = match is_little {
            true => vec![work(0)],
            false => workers.on_every_worker(move |runner| work(runner.index()))?,
        };
        let mut decoded: Vec<_> = shares.into_iter().flatten().collect();
        decoded.sort_unstable_by_key(|(at, _)| *at);
        Ok(decoded.into_iter().map(|(_, decoded)| decoded).collect())
    }
}

fn decode(program: &Program, readers: &mut [Option<Reader>], lot: &Lot) -> Decoded {
    let (mut rows, mut rejects) = (Vec::new(), Vec::new());
    let Some(reader) = &mut readers[lot.input] else { return (rows, rejects) };
    let sources = program.sources(lot.input);
    for events in reader.decode(lot.partition, &lot.parcels, &mut rejects) {
        rows.extend(sources.iter().map(|id| (*id, program.stamp(*id, &events, &mut rejects))));
    }
    (rows, rejects)
}
