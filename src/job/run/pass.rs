//! One reading of a run's inputs, and the verdict on it that all its processes share.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::itinerary::{Itinerary, Seam};
use super::output::Output;
use super::reading::{Interrupt, Reading};
use super::rejects::RejectLog;
use super::{FileRun, Progress, RunError};
use crate::cluster::{ClusterError, Peers};
use crate::connect::{self, FileInput};
use crate::dataflow::{Computation, Program, Sink};
use crate::plan::NodeStats;

pub(super) struct Pass<'a> {
    pub run: &'a FileRun,
    pub inputs: &'a [FileInput],
    pub outputs: &'a [Arc<Output>],
    pub progress: &'a Arc<Progress>,
    pub peers: &'a Peers,
}

type Finished = (Arc<Reading>, Vec<NodeStats>);

/// How a pass ended in one process. One that stops cuts the others off, so each of these explains
/// those before it.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Ending {
    Done,
    /// With what became of the connection.
    CutOff(String),
    /// Every output has reached the limit.
    Full,
    Disorder,
}

impl Pass<'_> {
    /// `None` if the input is not in order, or must be known to be because the run may stop early.
    pub fn in_one_go(&self) -> Result<Option<Finished>, RunError> {
        let program = self.run.program();
        let mut inputs = self.inputs.iter().enumerate();
        if self.run.limit.is_some()
            && !inputs.all(|(at, files)| Itinerary::is_known_to_be_ordered(&program, at, files))
        {
            return Ok(None);
        }
        let hopeful = |files| Itinerary::hopeful(files, self.peers);
        self.read(program, self.inputs.iter().map(hopeful).collect())
    }

    pub fn after_a_survey(&self) -> Result<Finished, RunError> {
        self.progress.begin_pass()?;
        self.outputs.iter().try_for_each(|output| output.restart())?;
        let survey = |(input, files)| {
            let workers = (self.run.workers, self.peers);
            Itinerary::surveyed(&self.run.program(), input, files, workers, self.progress)
        };
        let itineraries = self.inputs.iter().enumerate().map(survey).collect::<Result<_, _>>()?;
        let changed = || connect::Error::new("the input", "it changed while it was being read");
        Ok(self.read(self.run.program(), itineraries)?.ok_or_else(changed)?)
    }

    fn read(
        &self,
        program: Program,
        itineraries: Vec<Itinerary>,
    ) -> Result<Option<Finished>, RunError> {
        self.progress.begin_pass()?;
        let (rejects, run) =
            (RejectLog::new(self.run.rejects.is_some())?, (self.progress, self.peers));
        let reading =
            Arc::new(Reading::new(program, self.inputs, itineraries, self.outputs, rejects, run)?);
        let sinks = self.outputs.iter().map(|output| Sink::Ordered(output.clone())).collect();
        // Reference data may have taken one process far longer than another.
        self.peers.share(())?;
        let workers = (self.run.workers, self.peers.network()?);
        let workers = Computation::start(
            reading.program.clone(),
            sinks,
            workers,
            self.progress.stop.clone(),
        )?;
        let task = reading.clone();
        let outcomes =
            workers.on_every_worker(move |runner| (task.work(runner), runner.stats()))?;
        self.progress.check()?;

        let (mut nodes, mut ending) =
            (vec![NodeStats::default(); self.run.plan.nodes.len()], Ending::Done);
        for (outcome, stats) in outcomes {
            ending = ending.max(match outcome {
                Ok(()) => Ending::Done,
                Err(Interrupt::Stopped) => self.why_stopped(&workers),
                Err(Interrupt::Disorder) => Ending::Disorder,
                Err(Interrupt::Failed(error)) => return Err(error.into()),
            });
            nodes.iter_mut().zip(stats).for_each(|(sum, own)| *sum = *sum + own);
        }
        self.outputs.iter().try_for_each(|output| output.check())?;
        // The others may still need the last messages of one that is done, but wait in vain for any other.
        let _until_all_are_done = (ending == Ending::Done).then_some(workers);
        Ok(self.was_in_order(&reading, ending)?.then_some((reading, nodes)))
    }

    fn why_stopped(&self, workers: &Computation) -> Ending {
        if self.outputs.iter().all(|output| output.is_full()) {
            return Ending::Full;
        }
        let (other, cause) = workers.lost().unwrap_or_default();
        let (own, other) = (self.peers.name(self.peers.own()), self.peers.name(other));
        Ending::CutOff(format!("{own} lost {other}: {cause}"))
    }

    fn was_in_order(&self, reading: &Reading, ending: Ending) -> Result<bool, RunError> {
        let seams: Vec<Vec<Seam>> = reading.inputs.iter().map(|it| it.itinerary.seams()).collect();
        let mut worst = Ending::Done;
        for (ending, seams) in self.peers.share((ending, seams))? {
            let all_fit = reading.inputs.iter().zip(seams).all(|(input, seams)| {
                let mut noted =
                    seams.into_iter().enumerate().filter_map(|(at, it)| Some((at, it?)));
                noted.all(|(chunk, (start, stop))| input.itinerary.fits(chunk, start, stop))
            });
            worst = worst.max(if all_fit { ending } else { Ending::Disorder });
        }
        match worst {
            Ending::Done | Ending::Full => Ok(true),
            Ending::Disorder => Ok(false),
            Ending::CutOff(cause) => Err(ClusterError::Told(cause).into()),
        }
    }
}
