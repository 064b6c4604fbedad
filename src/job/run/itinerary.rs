//! The order in which an input's chunks are read, and what each lets a worker promise about time.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use super::reading::conform;
use super::{Progress, RunError, saved_hub};
use crate::cluster::Peers;
use crate::connect::{Chunk, FileInput, Reader};
use crate::data::{Batch, Timestamp};
use crate::dataflow::{Computation, Epoch, Program};

/// Where a chunk's events started and stopped, once it has been read.
pub(super) type Seam = Option<(u64, u64)>;

/// One process's share of a list: the processes take turns, and its workers take what comes next.
struct Turns {
    next: AtomicUsize,
    processes: usize,
}

impl Turns {
    fn new(peers: &Peers) -> Turns {
        Turns { next: peers.own().into(), processes: peers.count() }
    }

    fn take(&self) -> usize {
        self.next.fetch_add(self.processes, Relaxed)
    }
}

/// Hands out the chunks of one input to the workers.
pub(super) struct Itinerary {
    turns: Turns,
    route: Route,
}

enum Route {
    /// In the order of the files, guessing where each chunk's events start.
    Hopeful(Mutex<Vec<Seam>>),
    /// In order of least event time.
    Surveyed(Vec<Visit>),
}

/// One chunk to read.
#[derive(Clone)]
pub(super) struct Visit {
    pub(super) chunk: usize,
    /// Where its first event starts, if that is known.
    pub(super) start: Option<u64>,
    /// For each source of the input, the epoch that no later visit has a row before, if known.
    pub(super) then: Option<Vec<Epoch>>,
}

/// What a survey finds in one chunk.
#[derive(serde::Serialize, serde::Deserialize)]
struct Finding {
    start: u64,
    stop: u64,
    /// For each source of the input.
    least: Vec<Timestamp>,
}

impl Itinerary {
    pub(super) fn hopeful(files: &FileInput, peers: &Peers) -> Itinerary {
        Itinerary {
            turns: Turns::new(peers),
            route: Route::Hopeful(Mutex::new(vec![None; files.chunks().len()])),
        }
    }

    /// Whether an input's rows are in order whatever its files hold.
    pub(super) fn is_known_to_be_ordered(
        program: &Program,
        input: usize,
        files: &FileInput,
    ) -> bool {
        let sources = program.sources(input);
        sources.is_empty()
            || files.hub().is_none()
                && !sources.iter().any(|id| program.plan.nodes[*id].is_timed())
                && files.chunks().is_sorted_by_key(|chunk| chunk.arrival)
    }

    /// Reads a whole input to find where its chunks start, and the least time in each.
    pub(super) fn surveyed(
        program: &Program,
        input: usize,
        files: &FileInput,
        (workers, peers): (usize, &Peers),
        progress: &Progress,
    ) -> Result<Itinerary, RunError> {
        let sources = program.sources(input);
        let chunks = if sources.is_empty() { &[] } else { files.chunks() };
        let inspect = |reader: &mut Reader, chunk: usize, start: Option<u64>| {
            progress.check()?;
            let events = reader.read(chunk, start)?;
            let (start, stop) = (events.start, events.stop);
            let (events, arrivals) = saved_hub::unpack(program, input, files, events);
            let events =
                arrivals.stamp(conform(program, input, events, chunks[chunk].arrival, &mut vec![]));
            let least =
                sources.iter().map(|id| least_time(&program.stamp(*id, &events, &mut vec![])));
            progress.bytes.fetch_add(chunks[chunk].bytes, Relaxed);
            Ok::<_, RunError>(Finding { start, stop, least: least.collect() })
        };
        let (turns, paths) = (Turns::new(peers), saved_hub::paths(program, input, files));
        let found = Computation::side_by_side(workers, || {
            let mut reader = files.reader(&paths);
            let claimed =
                std::iter::repeat_with(|| turns.take()).take_while(|at| *at < chunks.len());
            claimed
                .map(|chunk| Ok((chunk, inspect(&mut reader, chunk, None)?)))
                .collect::<Result<Vec<_>, RunError>>()
        })?;
        let found = peers.share(found.into_iter().collect::<Result<Vec<_>, _>>()?)?;
        let mut found: Vec<_> = found.into_iter().flatten().flatten().collect();
        found.sort_by_key(|(chunk, _)| *chunk);

        let mut reader = files.reader(&paths);
        for chunk in 1..found.len() {
            let start = found[chunk - 1].1.stop;
            if found[chunk].1.start != start {
                found[chunk].1 = Finding { start, ..inspect(&mut reader, chunk, Some(start))? };
            }
        }
        let leading = sources.iter().position(|id| program.plan.nodes[*id].is_timed()).unwrap_or(0);
        found.sort_by_key(|(_, finding)| finding.least[leading]);
        Ok(Itinerary {
            turns: Turns::new(peers),
            route: Route::Surveyed(visits(&found, chunks, sources.len())),
        })
    }

    /// The next chunk that nobody has taken.
    pub(super) fn claim(&self) -> Option<Visit> {
        let next = self.turns.take();
        match &self.route {
            Route::Hopeful(seams) => (next < seams.lock().len()).then_some(Visit {
                chunk: next,
                start: None,
                then: None,
            }),
            Route::Surveyed(visits) => visits.get(next).cloned(),
        }
    }

    /// The seams that this process has noted.
    pub(super) fn seams(&self) -> Vec<Seam> {
        if let Route::Hopeful(seams) = &self.route { seams.lock().clone() } else { vec![] }
    }

    /// Notes where a chunk started and stopped, and says whether that fits the chunks beside it.
    pub(super) fn fits(&self, chunk: usize, start: u64, stop: u64) -> bool {
        let Route::Hopeful(seams) = &self.route else { return true };
        let mut seams = seams.lock();
        seams[chunk] = Some((start, stop));
        let beside = |at: Option<usize>| *seams.get(at?)?;
        beside(chunk.checked_sub(1)).is_none_or(|before| before.1 == start)
            && beside(Some(chunk + 1)).is_none_or(|after| after.0 == stop)
    }
}

/// Gives each chunk the least place among the chunks after it.
fn visits(found: &[(usize, Finding)], chunks: &[Chunk], sources: usize) -> Vec<Visit> {
    let mut later = vec![Epoch::END; sources];
    let visit = |(chunk, finding): &(usize, Finding)| {
        let then = Some(later.clone());
        for (epoch, least) in
            later.iter_mut().zip(&finding.least).filter(|(_, t)| **t != Timestamp::NEVER)
        {
            *epoch = Epoch::finite(*least, chunks[*chunk].positions.start).min(*epoch);
        }
        Visit { chunk: *chunk, start: Some(finding.start), then }
    };
    let mut visits: Vec<_> = found.iter().rev().map(visit).collect();
    visits.reverse();
    visits
}

pub(super) fn least_time(rows: &Batch) -> Timestamp {
    rows.times.iter().copied().min().unwrap_or(Timestamp::NEVER)
}

/// One worker's guess at the watermark of a source that has not been surveyed: the least time in
/// the last few chunks that it read, or in rather more of them once it has seen any disorder.
#[derive(Default)]
pub(super) struct Guess {
    least: VecDeque<Timestamp>,
    disordered: bool,
}

impl Guess {
    const CHUNKS_IN_ORDER: usize = 3;
    const CHUNKS_IN_DISORDER: usize = 16;

    /// The watermark after these rows.
    pub(super) fn after(&mut self, rows: &Batch) -> Timestamp {
        self.disordered = self.disordered || !rows.times.is_sorted();
        let span = if self.disordered { Self::CHUNKS_IN_DISORDER } else { Self::CHUNKS_IN_ORDER };
        if !rows.is_empty() {
            self.least.push_front(least_time(rows));
            self.least.truncate(span);
        }
        self.least
            .iter()
            .copied()
            .min()
            .filter(|_| self.least.len() == span)
            .unwrap_or(Timestamp::DAWN)
    }
}
