//! Running a plan over files, to their end.
//!
//! The answer is the one that sorting the input by event time would give. A run first assumes that
//! the files are nearly in order, so that it reads them once and holds little. If an event proves
//! that wrong, it surveys the files, which gives exact watermarks, and starts again. Nothing is
//! delivered before the run has succeeded.

mod itinerary;
mod outlet;
mod output;
mod pass;
mod peers;
mod reading;
mod rejects;
mod saved_hub;
mod saved_source;

pub use saved_source::save_source;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use self::outlet::Outlet;
use self::output::Output;
use self::pass::Pass;
use self::peers::Work;
pub use self::peers::run_with_peers;
pub(super) use self::reading::read_reference;
pub use self::rejects::Rejected;
use crate::cluster::{ClusterError, Peers};
use crate::connect::{self, FileInput, Location, check_outputs};
use crate::data::Timestamp;
use crate::dataflow::{Failure, Program, Revision};
use crate::diagnostic::Diagnostic;
use crate::plan::{Node, NodeStats, Plan};

/// A plan bound to files.
#[derive(Clone, Debug)]
pub struct FileRun {
    /// An optimized plan.
    pub plan: Arc<Plan>,
    /// One for each of the plan's inputs.
    pub inputs: Vec<Location>,
    /// One for each of the plan's outputs.
    pub outputs: Vec<Location>,
    /// The number of threads of each process.
    pub workers: usize,
    /// The most rows to write to each output. The run stops when all of them are full.
    pub limit: Option<u64>,
    /// The times of the rows to write, if not all are wanted.
    pub range: Option<Range<Timestamp>>,
    /// Where to write everything that is set aside, as JSON Lines.
    pub rejects: Option<PathBuf>,
}

/// How far a run has got, and a way to stop it.
#[derive(Default)]
pub struct Progress {
    /// The bytes of stream input read in this pass.
    pub bytes: AtomicU64,
    /// This process's share of the bytes of stream input; 0 until the inputs are open.
    pub total_bytes: AtomicU64,
    /// The events read in this pass.
    pub events: AtomicU64,
    /// Called just before the outputs are delivered, so that a progress line can make way.
    pub before_delivery: OnceLock<Box<dyn Fn() + Send + Sync>>,
    is_open: AtomicBool,
    cancelled: AtomicBool,
    stop: Arc<AtomicBool>,
}

impl Progress {
    /// Makes the run end soon, with [`RunError::Cancelled`] and no output.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
        self.stop.store(true, Relaxed);
    }

    /// Whether [`Self::cancel`] has been called.
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }

    /// Whether the run has yet to open its inputs. Until then it has made no drafts.
    pub fn is_opening(&self) -> bool {
        !self.is_open.load(Relaxed)
    }

    fn begin_pass(&self) -> Result<(), RunError> {
        self.bytes.store(0, Relaxed);
        self.events.store(0, Relaxed);
        self.stop.store(false, Relaxed);
        self.check()
    }

    fn check(&self) -> Result<(), RunError> {
        if self.is_cancelled() { Err(RunError::Cancelled) } else { Ok(()) }
    }
}

/// What a finished run did.
#[derive(Debug)]
pub struct Report {
    /// The events read from streams, those set aside included.
    pub events: u64,
    /// The bytes that they took.
    pub bytes: u64,
    /// The bytes that its processes sent each other.
    pub bytes_sent: u64,
    /// The rows written to each output.
    pub rows: Vec<u64>,
    /// How many events and rows were set aside.
    pub rejected: u64,
    /// The first few of them.
    pub first_rejects: Vec<Rejected>,
    /// Doubts that the data raised.
    pub warnings: Vec<Diagnostic>,
    /// The work of each node of the plan.
    pub nodes: Vec<NodeStats>,
}

/// Why a run gave no output.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// An input or an output cannot be used.
    #[error(transparent)]
    File(#[from] connect::Error),
    /// A worker failed.
    #[error(transparent)]
    Worker(#[from] Failure),
    /// Another process failed, or was lost.
    #[error(transparent)]
    Peer(#[from] ClusterError),
    /// [`Progress::cancel`] was called.
    #[error("the run was stopped, and wrote nothing")]
    Cancelled,
}

/// Runs a plan to the end of its input, and delivers its outputs.
pub fn run_files(run: &FileRun, progress: &Arc<Progress>) -> Result<Report, RunError> {
    run_share(run, progress, &Peers::default())
}

/// Does this process's share of a run. The report is of the whole run, but only that of process 0
/// describes rejects.
fn run_share(run: &FileRun, progress: &Arc<Progress>, peers: &Peers) -> Result<Report, RunError> {
    let rejects = run.rejects.clone().filter(|_| peers.own() == 0).map(Location::from);
    let destinations: Vec<_> = run.outputs.iter().map(|it| destination(it, peers)).collect();
    let written = destinations.iter().filter(|(_, writer)| *writer == peers.own());
    check_outputs(&run.inputs, written.map(|(location, _)| location).chain(&rejects))?;
    // Opening may wait on a pipe until the process is killed, so no draft may exist yet.
    let inputs = peers::agree_on_inputs(&run.plan, run.open_inputs()?, peers)?;
    progress.is_open.store(true, Relaxed);
    let outputs = run.create_outputs(&destinations, peers, progress)?;
    let rejects = rejects.as_ref().map(Rejected::create_file).transpose()?;
    let streams = || inputs.iter().zip(&run.plan.inputs).filter(|(_, input)| !input.is_reference);
    let bytes = streams().flat_map(|(files, _)| files.chunks()).map(|chunk| chunk.bytes);
    progress.total_bytes.store(bytes.sum::<u64>().div_ceil(peers.count() as u64), Relaxed);

    let pass = Pass { run, inputs: &inputs, outputs: &outputs, progress, peers };
    let (reading, nodes) = pass.in_one_go()?.map_or_else(|| pass.after_a_survey(), Ok)?;
    let (events, bytes) = (progress.events.load(Relaxed), progress.bytes.load(Relaxed));
    let Work { events, bytes, nodes } =
        peers::pool(&reading, Work { events, bytes, nodes }, peers)?;
    let mut warnings = reading.unseen_fields();
    warnings.extend(untimed(run));
    for (dates, location) in reading.program.dates.iter().zip(&run.inputs) {
        if let Some(contradiction) = dates.contradiction() {
            return Err(connect::Error::new(location, contradiction).into());
        }
        warnings
            .extend(dates.doubt().map(|doubt| Diagnostic::warning(format!("{location}: {doubt}"))));
    }
    progress.before_delivery.get().inspect(|make_way| make_way());
    let (mut account, mut refused) = (reading.rejects.lock().finish(&inputs, rejects)?, Vec::new());
    let rows = outputs.iter().map(|it| it.commit(&mut refused)).collect::<Result<_, _>>()?;
    refused.into_iter().try_for_each(|row| account.add(Rejected::of_sink(row)))?;
    let (rejected, first_rejects) = account.commit()?;
    let (rows, bytes_sent) = peers::await_delivery(run, rows, peers)?;
    Ok(Report { events, bytes, bytes_sent, rows, rejected, first_rejects, warnings, nodes })
}

/// Where this process's rows of an output go, and the process that writes them there.
fn destination(output: &Location, peers: &Peers) -> (Location, usize) {
    output.of_process(peers.own()).map_or((output.clone(), 0), |own| (own, peers.own()))
}

/// A file's events all get its modification time, so windows over them mean little.
fn untimed(FileRun { plan, inputs, .. }: &FileRun) -> Vec<Diagnostic> {
    let doubt = |(at, input): (usize, &crate::plan::Input)| {
        let reached = plan.any_upstream(|node| matches!(node, Node::Source(source) if source.input == at && source.time.is_none()));
        plan.nodes.iter().zip(reached).any(|(node, reached)| reached && node.lookback() > 0).then(
            || {
                Diagnostic::warning(format!(
                    "every event of `{}` has the same time, that of its file",
                    input.name
                ))
                .at(input.span, "read with no TIMESTAMP BY")
                .hint("add `TIMESTAMP BY` and the field that holds each event's time")
            },
        )
    };
    plan.inputs
        .iter()
        .enumerate()
        .filter(|(at, _)| inputs[*at].hub().is_none())
        .filter_map(doubt)
        .collect()
}

impl FileRun {
    fn create_outputs(
        &self,
        destinations: &[(Location, usize)],
        peers: &Peers,
        progress: &Progress,
    ) -> Result<Vec<Arc<Output>>, connect::Error> {
        let shared = self.outputs.iter().filter(|location| location.is_standard()).count() > 1;
        let create = |((location, writer), output): (&(Location, usize), &crate::plan::Output)| {
            let label = (shared && location.is_standard()).then_some(output.name.as_str());
            let outlet = match *writer == peers.own() {
                true => Outlet::create(self, location, output, label)?,
                false => Outlet::Elsewhere(Outlet::encoder_for(location, output, label)),
            };
            let (range, stop) = (self.range.clone(), progress.stop.clone());
            Ok(Arc::new(Output::new(outlet, (location, *writer), self.limit, range, stop)))
        };
        destinations.iter().zip(&self.plan.outputs).map(create).collect()
    }

    /// Opens the inputs, so that their positions follow on from each other.
    fn open_inputs(&self) -> Result<Vec<FileInput>, connect::Error> {
        let mut inputs: Vec<FileInput> = Vec::new();
        for location in &self.inputs {
            inputs
                .push(FileInput::open(location, inputs.last().map_or(0, FileInput::end_position))?);
        }
        Ok(inputs)
    }

    fn program(&self) -> Program {
        let orders: Vec<_> = self.inputs.iter().map(Location::dates).collect();
        Program::new(self.plan.clone(), &orders, Revision::None)
    }
}
