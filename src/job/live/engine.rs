//! A live job's dataflow, with the decoding that feeds it. It keeps no time of its own: running,
//! recovering and backfilling each drive it in their own way.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use super::JobError;
use super::decode::Reader;
use super::feed::Parcel;
use super::spec::Spec;
use crate::data::{Batch, Timestamp};
use crate::dataflow::{Program, Reject};
use crate::job::clock::Marks;
use crate::job::rounds::Rounds;

/// How much is read for one round.
pub(super) const ROUND_BYTES: usize = 4 << 20;

/// How much one worker decodes at a time. Less than this is not worth waking a worker for.
const PIECE_BYTES: usize = 128 << 10;

/// Consecutive parcels of one partition, with a label of the caller's.
pub(super) struct Piece<L> {
    pub label: L,
    pub input: usize,
    pub partition: usize,
    parcels: Vec<Parcel>,
    bytes: usize,
}

/// What has been read and not yet decoded.
pub(super) struct Intake<L> {
    pieces: Vec<Piece<L>>,
    pub bytes: usize,
}

impl<L: Clone> Intake<L> {
    pub fn new() -> Intake<L> {
        Intake { pieces: vec![], bytes: 0 }
    }

    pub fn add(&mut self, label: L, input: usize, partition: usize, parcels: Vec<Parcel>) {
        let first = self.pieces.len();
        for parcel in parcels {
            if self.pieces[first..].last().is_none_or(|last| last.bytes >= PIECE_BYTES) {
                self.pieces.push(Piece {
                    label: label.clone(),
                    input,
                    partition,
                    parcels: vec![],
                    bytes: 0,
                });
            }
            if let Some(piece) = self.pieces.last_mut() {
                (self.bytes, piece.bytes) =
                    (self.bytes + parcel.bytes(), piece.bytes + parcel.bytes());
                piece.parcels.push(parcel);
            }
        }
    }
}

/// The rows of one piece, each batch with the number of its source, and what was set aside.
type Decoded = (Vec<(usize, Batch)>, Vec<Reject>);

pub(super) struct Engine {
    pub spec: Arc<Spec>,
    pub rounds: Rounds,
    /// For each input, for each of its paths, whether any event has had it.
    pub seen: Vec<Arc<[AtomicBool]>>,
    /// For each worker, for each input that is a stream.
    readers: Arc<[Mutex<Vec<Option<Reader>>>]>,
}

impl Engine {
    pub fn new(spec: Arc<Spec>, program: Program) -> Result<Engine, JobError> {
        let workers = spec.definition.workers.unwrap_or_else(crate::job::all_cores);
        // One round's events can be a good deal more than a small limit on state.
        let most_bytes = (spec.definition.memory_limit() as usize).max(64 * ROUND_BYTES);
        let rounds = Rounds::new(program, workers, most_bytes)?;
        let inputs = 0..spec.sources.len();
        let seen: Vec<Arc<[_]>> = inputs
            .clone()
            .map(|input| rounds.program.paths(input).iter().map(|_| false.into()).collect())
            .collect();
        let reader = |input: usize| {
            Some(Reader::new(
                rounds.program.clone(),
                input,
                spec.feed(input)?.clone(),
                spec.definition.following.is_some(),
                seen[input].clone(),
            ))
        };
        let readers =
            (0..workers).map(|_| Mutex::new(inputs.clone().map(reader).collect())).collect();
        Ok(Engine { spec, rounds, seen, readers })
    }

    /// Decodes and stamps all of `intake`, and gathers for the next round what `admit` returns for
    /// each batch, given its piece and the number of its source. Batches come in the order read.
    pub fn gather<L: Send + Sync + 'static>(
        &mut self,
        intake: Intake<L>,
        mut admit: impl FnMut(&Piece<L>, usize, Batch, &mut Vec<Reject>) -> Batch,
    ) -> Result<(), JobError> {
        let (pieces, next) = (Arc::new(intake.pieces), AtomicUsize::new(0));
        let (shared, readers, spec, program) =
            (pieces.clone(), self.readers.clone(), self.spec.clone(), self.rounds.program.clone());
        let work = move |worker: usize| {
            let mut readers = readers[worker].lock();
            let claimed = std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
                .take_while(|at| *at < shared.len());
            claimed
                .map(|at| (at, decode(&spec, &program, &mut readers, &shared[at])))
                .collect::<Vec<_>>()
        };
        let mut decoded = match intake.bytes < PIECE_BYTES {
            true => work(0),
            false => self
                .rounds
                .workers
                .on_every_worker(move |runner| work(runner.index()))?
                .into_iter()
                .flatten()
                .collect(),
        };
        decoded.sort_unstable_by_key(|(at, _)| *at);
        for (at, (batches, mut rejects)) in decoded {
            self.rounds.rejects.append(&mut rejects);
            for (source, rows) in batches {
                let rows = admit(&pieces[at], source, rows, &mut self.rounds.rejects);
                self.rounds.gathered.push((self.spec.timing.sources[source].node, rows));
            }
        }
        Ok(())
    }

    /// Runs a round to the marks of each part, and gives each output's changes.
    pub fn run(&mut self, marks: &[Marks]) -> Result<Vec<Vec<Batch>>, JobError> {
        Ok(self.rounds.run(|node| marks[self.spec.timing.parts[node]])?)
    }

    /// A time that the watermark of a part must pass before it gives anything more.
    pub fn due(&self, part: usize) -> Timestamp {
        let gathered = self
            .rounds
            .gathered
            .iter()
            .flat_map(|(node, rows)| rows.times.iter().min().map(|least| (*node, *least)));
        let nodes = self.rounds.due.iter().copied().enumerate().chain(gathered);
        nodes
            .filter(|(node, _)| self.spec.timing.parts[*node] == part)
            .map(|(_, due)| due)
            .min()
            .unwrap_or(Timestamp::NEVER)
    }
}

fn decode<L>(
    spec: &Spec,
    program: &Program,
    readers: &mut [Option<Reader>],
    piece: &Piece<L>,
) -> Decoded {
    let (mut rows, mut rejects) = (Vec::new(), Vec::new());
    let Some(reader) = &mut readers[piece.input] else { return (rows, rejects) };
    for events in reader.decode(piece.partition, &piece.parcels, &mut rejects) {
        for (source, timing) in
            spec.timing.sources.iter().enumerate().filter(|(_, timing)| timing.input == piece.input)
        {
            rows.push((source, program.stamp(timing.node, &events, &mut rejects)));
        }
    }
    (rows, rejects)
}
