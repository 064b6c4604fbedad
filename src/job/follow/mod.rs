//! Running a job over pipes and files that go on growing.
//!
//! There is no engine here. Each is fed into a hub of its own in a temporary data folder, and an
//! ordinary live job reads those hubs, and any brokers.

mod feeder;
mod rejects;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::Duration;

use super::{Definition, FileRun, JobError, JobStatus, Jobs, Rejected};
use crate::connect::{self, Access, Location, Place, Tail, check_outputs};
use crate::data::{DateOrder, MINUTE};
use crate::hub::{HubError, HubSettings, Hubs};
use feeder::{Feeder, Places};
use rejects::Rejects;

/// The name of the one job.
const JOB: &str = "run";
/// How often the job is looked at.
const PULSE: Duration = Duration::from_millis(100);
/// A hub keeps what the job needs, and else only enough to find the lines of rejects.
const HUB: HubSettings =
    HubSettings { partitions: 1, retention: MINUTE, retention_bytes: None, throughput_units: None };

/// What the user should know while a run goes on.
pub enum Notice<'a> {
    /// An event or a row has been set aside.
    Rejected(&'a Rejected),
    /// Something else deserves a look.
    Warning(&'a str),
}

/// What a run has done by its end.
pub struct Followed {
    /// The events read, those set aside included.
    pub events: u64,
    /// The rows written to each output.
    pub rows: Vec<u64>,
    /// How many events, rows and files were set aside.
    pub rejected: u64,
}

/// Why a run stopped short.
#[derive(Debug, thiserror::Error)]
pub enum FollowError {
    /// An input or an output cannot be used.
    #[error(transparent)]
    File(#[from] connect::Error),
    /// The job was refused, or has failed.
    #[error(transparent)]
    Job(#[from] JobError),
    /// The temporary folder cannot take the events.
    #[error(transparent)]
    Hub(#[from] HubError),
}

/// What a feeder tells the run.
enum Note {
    /// It has sent all that there is for now, or enough to keep the job busy.
    Ready,
    Malformed(Vec<(Place, String)>),
    Skipped(connect::Error),
    Ended(Result<(), FollowError>),
}

/// A run that follows its inputs.
pub struct Follow<'a> {
    /// The plan, its inputs and the file of rejects.
    pub run: &'a FileRun,
    /// The job, whose only `inputs` are services.
    pub definition: Definition,
    /// An empty folder, which nothing uses once the run has returned.
    pub folder: &'a Path,
    /// Ends the run. Windows that are still open then give no rows.
    pub stop: &'a AtomicBool,
    /// Takes each notice.
    pub tell: &'a mut dyn FnMut(Notice),
}

impl Follow<'_> {
    /// Runs until it is stopped, its reader goes away, or every input is a pipe that has ended.
    pub fn run(mut self) -> Result<Followed, FollowError> {
        let rejects = self.run.rejects.clone().map(Location::from);
        check_outputs(&self.run.inputs, self.run.outputs.iter().chain(&rejects))?;
        let hubs = Arc::new(Hubs::open(self.folder.join("hubs"))?);
        let jobs = Jobs::open(
            self.folder.join("jobs"),
            hubs.clone(),
            Arc::default(),
            Access::unlimited(),
        )?;
        let outcome = self.supervise(&hubs, &jobs);
        // A feeder that waits on a pipe cannot be stopped, so it is cut off.
        jobs.shutdown();
        let others = Arc::downgrade(&jobs);
        drop(jobs);
        while others.strong_count() > 0 {
            thread::sleep(Duration::from_millis(1));
        }
        hubs.list().iter().for_each(|hub| _ = hubs.delete(hub.name()));
        outcome
    }

    fn supervise(&mut self, hubs: &Hubs, jobs: &Arc<Jobs>) -> Result<Followed, FollowError> {
        let (sender, notes) = mpsc::sync_channel(16);
        let mut rejects = Rejects::new(self.run.rejects.as_deref())?;
        let services = self.definition.inputs.len();
        let feeders = self.start_feeders(hubs, jobs, &sender, &mut rejects)?;
        let (mut unready, mut unended) = (feeders, feeders + services);
        // An input that began before the others would make all their events late.
        while unready > 0 && !self.stop.load(Relaxed) {
            let (ready, ended) = self.listen(&notes, &mut rejects)?;
            (unready, unended) = (unready - ready, unended - ended);
        }
        let (status, _) = jobs.put(JOB, self.definition.clone())?;
        if let Some(cause) = status.inputs.into_iter().find_map(|input| input.error) {
            return Err(JobError::Failed(cause).into());
        }
        let (journal, mut told) = (jobs.journal(JOB)?, self.known_warnings());
        let status = loop {
            let status = jobs.status(JOB)?;
            rejects.read(&journal, self.tell)?;
            let has_reader = self.check(&status, &mut told)?;
            let mut sinks = status.outputs.iter().flat_map(|output| &output.sink);
            match status.state {
                "stopped" if !has_reader || sinks.all(|sink| sink.lag == 0) => break status,
                "stopped" => thread::sleep(PULSE / 10),
                _ if !has_reader || self.stop.load(Relaxed) => drop(jobs.stop(JOB)?),
                _ if unended == 0 => drop(jobs.finish(JOB).or_else(|error| {
                    jobs.status(JOB).ok().filter(|it| it.error.is_some()).ok_or(error)
                })?),
                _ => unended -= self.listen(&notes, &mut rejects)?.1,
            }
        };
        let sinks = status.outputs.iter().flat_map(|output| &output.sink);
        Ok(Followed {
            events: status.events_in + rejects.malformed,
            rows: sinks.map(|sink| sink.rows).collect(),
            rejected: status.rejected.values().sum::<u64>() + rejects.malformed + rejects.files,
        })
    }

    /// Binds each pipe and file to a hub that a thread feeds, and says how many there are.
    fn start_feeders(
        &mut self,
        hubs: &Hubs,
        jobs: &Arc<Jobs>,
        notes: &SyncSender<Note>,
        rejects: &mut Rejects,
    ) -> Result<usize, FollowError> {
        let inputs = self.run.plan.inputs.iter().zip(&self.run.inputs);
        let local = inputs.filter(|(input, at)| !input.is_reference && at.url().is_none());
        for (at, (input, location)) in local.enumerate() {
            let (tail, (hub, _)) = (Tail::open(location)?, hubs.put(&format!("input-{at}"), HUB)?);
            let dates = match location.dates() {
                Some(DateOrder::DayFirst) => "?dates=dmy",
                Some(DateOrder::MonthFirst) => "?dates=mdy",
                None => "",
            };
            self.definition
                .inputs
                .insert(input.name.clone(), format!("hub://{}{dates}", hub.name()));
            rejects.places.insert(input.name.clone(), Places::new(hub.clone()));
            let feeder = Feeder { hub, jobs: Arc::downgrade(jobs), notes: notes.clone() };
            let thread = thread::Builder::new().name("feeder".into());
            thread
                .spawn(move || feeder.run(tail))
                .map_err(|error| connect::Error::io(location, error))?;
        }
        Ok(rejects.places.len())
    }

    /// The warnings that the user has had already, from the compiler.
    fn known_warnings(&self) -> HashSet<String> {
        self.run.plan.warnings.iter().map(ToString::to_string).collect()
    }

    /// Takes a note, if one comes soon. Says how many feeders it shows to be ready, and to have ended.
    fn listen(
        &mut self,
        notes: &Receiver<Note>,
        rejects: &mut Rejects,
    ) -> Result<(usize, usize), FollowError> {
        match notes.recv_timeout(PULSE) {
            Ok(Note::Ready) => return Ok((1, 0)),
            Ok(Note::Ended(outcome)) => return outcome.map(|()| (0, 1)),
            Ok(Note::Malformed(events)) => rejects.add_malformed(events, self.tell)?,
            Ok(Note::Skipped(error)) => {
                rejects.files += 1;
                (self.tell)(Notice::Warning(&error.to_string()));
            }
            Err(_) => {}
        }
        Ok((0, 0))
    }

    /// Fails if the job or a sink has, and says whether the results still have a reader.
    fn check(
        &mut self,
        status: &JobStatus,
        told: &mut HashSet<String>,
    ) -> Result<bool, FollowError> {
        if let Some(cause) = &status.error {
            return Err(JobError::Failed(cause.clone()).into());
        }
        for warning in status.warnings.iter().filter(|it| told.insert(it.to_string())) {
            (self.tell)(Notice::Warning(warning));
        }
        let sinks = status.outputs.iter().flat_map(|output| &output.sink);
        for (sink, cause) in sinks.filter_map(|sink| Some((sink, sink.error.as_ref()?))) {
            let error = connect::Error::io(&sink.url, cause);
            if sink.closed || sink.paused {
                return if sink.closed { Ok(false) } else { Err(error.into()) };
            }
            if told.insert(error.to_string()) {
                (self.tell)(Notice::Warning(&format!("{error}; trying again")));
            }
        }
        Ok(true)
    }
}
