//! What each worker does in a file run: take a chunk, decode it, send it in, and let time pass.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::itinerary::{Guess, Itinerary, Visit, least_time};
use super::output::Output;
use super::rejects::RejectLog;
use super::{Progress, saved_hub};
use crate::cluster::Peers;
use crate::connect::{Error, FileInput, Reader};
use crate::data::{Batch, Origin, Timestamp};
use crate::dataflow::{Epoch, Program, Reason, Reject, Runner, Stopped};
use crate::diagnostic::Diagnostic;
use crate::format::Events;
use crate::job::unseen;
use crate::plan::NodeId;

/// How many chunks, for each worker, the fastest may be ahead of the slowest.
const LEAD: u64 = 4;

/// Why a worker gave up.
pub(super) enum Interrupt {
    /// A guess about the order of events, or about where a chunk's first one starts, was wrong.
    Disorder,
    /// Something else ended the pass.
    Stopped,
    Failed(Error),
}

impl From<Stopped> for Interrupt {
    fn from(Stopped: Stopped) -> Interrupt {
        Interrupt::Stopped
    }
}

impl From<Error> for Interrupt {
    fn from(error: Error) -> Interrupt {
        Interrupt::Failed(error)
    }
}

/// What the workers of one pass share.
pub(super) struct Reading {
    pub(super) program: Arc<Program>,
    pub(super) inputs: Vec<Input>,
    pub(super) rejects: Mutex<RejectLog>,
    outputs: Vec<Arc<Output>>,
    progress: Arc<Progress>,
    /// How many chunks have been handed out, if every process has taken as many as this one.
    tickets: AtomicU64,
    processes: u64,
}

pub(super) struct Input {
    pub(super) files: FileInput,
    pub(super) itinerary: Itinerary,
    /// For each path, whether any event has had it.
    pub(super) seen: Vec<AtomicBool>,
}

impl Input {
    fn note_fields(&self, events: &Events) {
        for (seen, missing) in self.seen.iter().zip(&events.missing) {
            seen.fetch_or(missing.len() < events.positions.len(), Relaxed);
        }
    }
}

/// One worker's hold on one stream input.
struct Feed {
    input: usize,
    reader: Reader,
    sources: Vec<(NodeId, Guess)>,
}

impl Reading {
    /// Loads the reference data.
    pub(super) fn new(
        program: Program,
        files: &[FileInput],
        itineraries: Vec<Itinerary>,
        outputs: &[Arc<Output>],
        mut rejects: RejectLog,
        (progress, peers): (&Arc<Progress>, &Peers),
    ) -> Result<Reading, Error> {
        let mut inputs = Vec::new();
        for (at, (files, itinerary)) in files.iter().zip(itineraries).enumerate() {
            let seen = program.paths(at).iter().map(|_| false.into()).collect();
            let input = Input { files: files.clone(), itinerary, seen };
            if program.plan.inputs[at].is_reference {
                let mut found = Vec::new();
                let table = read_reference(
                    &program,
                    at,
                    files,
                    |events| input.note_fields(events),
                    &mut found,
                )?;
                for (from, table) in files.snapshots(table)? {
                    program.load_reference(at, from, &table, &mut found);
                }
                // Every process finds the same.
                rejects.add(if peers.own() == 0 { found } else { vec![] })?;
            }
            inputs.push(input);
        }
        let (program, outputs, progress) = (Arc::new(program), outputs.to_vec(), progress.clone());
        Ok(Reading {
            program,
            inputs,
            rejects: Mutex::new(rejects),
            outputs,
            progress,
            tickets: 0.into(),
            processes: peers.count() as u64,
        })
    }

    /// Warnings about the fields that no event had.
    pub(super) fn unseen_fields(&self) -> Vec<Diagnostic> {
        let of_input = |(input, planned): (&Input, _)| {
            let first = || {
                input
                    .files
                    .chunks()
                    .first()
                    .and_then(|_| input.files.reader(&[vec![]]).read(0, None).ok())
            };
            let seen = input.seen.iter().map(|seen| seen.load(Relaxed));
            unseen::warnings(planned, seen, || {
                first().map_or(vec![], |events| {
                    saved_hub::bare(&input.files, unseen::records(&events))
                })
            })
        };
        self.inputs.iter().zip(&self.program.plan.inputs).flat_map(of_input).collect()
    }

    /// One worker's whole part in the pass. If it gives up, so do the others.
    pub(super) fn work(&self, runner: &mut Runner) -> Result<(), Interrupt> {
        self.read_all(runner).inspect_err(|_| self.progress.stop.store(true, Relaxed))
    }

    fn read_all(&self, runner: &mut Runner) -> Result<(), Interrupt> {
        let feed = |(input, own): (usize, &Input)| Feed {
            input,
            reader: own.files.reader(&saved_hub::paths(&self.program, input, &own.files)),
            sources: self
                .program
                .sources(input)
                .into_iter()
                .map(|id| (id, Guess::default()))
                .collect(),
        };
        let mut feeds: Vec<_> =
            self.inputs.iter().enumerate().map(feed).filter(|f| !f.sources.is_empty()).collect();
        // The input that is furthest behind goes next, so that those which are joined keep in step.
        while let Some(next) =
            (0..feeds.len()).min_by_key(|at| self.event_time_reached(&feeds[*at], runner))
        {
            let Some(visit) = self.inputs[feeds[next].input].itinerary.claim() else {
                feeds
                    .remove(next)
                    .sources
                    .iter()
                    .for_each(|(id, _)| runner.advance(*id, Epoch::END));
                continue;
            };
            let ticket = self.tickets.fetch_add(self.processes, Relaxed);
            let mut rejects = self.visit(&mut feeds[next], &visit, runner)?;
            runner.keep_pace(ticket, LEAD * runner.peers() as u64)?;
            rejects.append(&mut runner.take_rejects());
            self.rejects.lock().add(rejects)?;
            if self.outputs.iter().all(|output| output.is_full()) {
                return Err(Interrupt::Stopped);
            }
        }
        runner.deliver(&vec![Epoch::END; self.outputs.len()])?;
        Ok(self.rejects.lock().add(runner.take_rejects())?)
    }

    fn event_time_reached(&self, feed: &Feed, runner: &Runner) -> Option<Epoch> {
        let sources = feed
            .sources
            .iter()
            .map(|(id, _)| (!self.program.plan.nodes[*id].is_timed(), runner.epoch(*id)));
        sources.min().map(|(_, epoch)| epoch)
    }

    /// Sends one chunk into each source of its input, and gives what was set aside on the way.
    fn visit(
        &self,
        feed: &mut Feed,
        visit: &Visit,
        runner: &mut Runner,
    ) -> Result<Vec<Reject>, Interrupt> {
        let input = &self.inputs[feed.input];
        let chunk = &input.files.chunks()[visit.chunk];
        let events = feed.reader.read(visit.chunk, visit.start)?;
        if !input.itinerary.fits(visit.chunk, events.start, events.stop) {
            return Err(Interrupt::Disorder);
        }
        let (events, arrivals) = saved_hub::unpack(&self.program, feed.input, &input.files, events);
        input.note_fields(&events);
        self.progress.bytes.fetch_add(chunk.bytes, Relaxed);
        self.progress.events.fetch_add((events.positions.len() + events.bad.len()) as u64, Relaxed);

        let mut rejects = Vec::new();
        let events = conform(&self.program, feed.input, events, chunk.arrival, &mut rejects);
        let events = arrivals.stamp(events);
        for (at, (id, guess)) in feed.sources.iter_mut().enumerate() {
            let rows = self.program.stamp(*id, &events, &mut rejects);
            let rows = arrivals.without_early(rows, &mut rejects);
            if !rows.is_empty() && least_time(&rows) < runner.epoch(*id).watermark {
                return Err(Interrupt::Disorder);
            }
            let then = match &visit.then {
                Some(epochs) => epochs[at],
                None => Epoch::finite(guess.after(&rows), chunk.positions.end),
            };
            runner.send(*id, rows);
            runner.advance(*id, then);
        }
        Ok(rejects)
    }
}

/// The whole of a reference input. `inspect` sees the events of each chunk.
pub(in crate::job) fn read_reference(
    program: &Program,
    input: usize,
    files: &FileInput,
    inspect: impl Fn(&Events),
    rejects: &mut Vec<Reject>,
) -> Result<Vec<Batch>, Error> {
    let (mut reader, mut table, mut start) =
        (files.reader(&program.paths(input)), Vec::new(), None);
    for (index, chunk) in files.chunks().iter().enumerate() {
        let events = reader.read(index, start)?;
        start = Some(events.stop);
        inspect(&events);
        table.push(conform(program, input, events, chunk.arrival, rejects));
    }
    Ok(table)
}

/// Decoded events that arrived together, as the rows of an input.
pub(super) fn conform(
    program: &Program,
    input: usize,
    events: Events,
    arrival: Timestamp,
    rejects: &mut Vec<Reject>,
) -> Batch {
    let malformed = |(position, message)| Reject {
        origin: Origin::event(position),
        time: arrival,
        reason: Reason::Malformed,
        message,
        diff: 1,
    };
    rejects.extend(events.bad.into_iter().map(malformed));
    let batch = Batch::arrived(
        arrival,
        events.positions.into_iter().map(Origin::event).collect(),
        events.columns,
    );
    program.conform(input, &batch, &events.missing, rejects)
}
