//! One job in the catalog: its folder, its sinks, and its thread while it runs.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use serde::{Deserialize, Serialize};

use super::JobError;
use super::crew::Team;
use super::inbox::Pump;
use super::references::References;
use super::report::{Phase, Snapshot};
use super::spec::{Habits, Spec};
use super::state::{Offsets, State};
use super::status::JobStatus;
use super::supervisor::{Supervisor, commit_of};
use crate::cluster::Roster;
use crate::data::Name;
use crate::dataflow::{Computation, Failure};
use crate::hub::Hubs;
use crate::job::Definition;
use crate::job::journal::{ChangeRows, Journal};
use crate::job::sinks::{Sink, SinkSpec};
use crate::log;

/// How long a sink is given to catch up before its job changes or the server stops.
const DRAIN: Duration = Duration::from_secs(5);

/// How long an answer waits for a job's sources to connect.
const CONNECT: Duration = Duration::from_secs(10);

/// The content of `job.json`. Writing it is what creates or changes a job.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Stored {
    pub definition: Definition,
    /// Whether it starts with the server.
    pub running: bool,
    /// What was known of each other job's output that it reads, by URL, when it was compiled.
    pub upstream: Vec<(String, Habits)>,
    /// The number of the first commit of the present query, and the encoded state that goes in it.
    pub genesis: (u64, Vec<u8>),
}

impl Stored {
    pub fn path(folder: &Path) -> PathBuf {
        folder.join("job.json")
    }
}

/// What a job's thread shares with those who ask about it.
pub(super) struct Shared {
    pub name: Name,
    pub spec: Arc<Spec>,
    pub journal: Arc<Journal>,
    pub references: References,
    pub roster: Arc<Roster>,
    pub snapshot: Mutex<Snapshot>,
    /// Whether another job reads this one.
    pub has_readers: AtomicBool,
}

impl Shared {
    /// Whether anything waits for this job's time to pass, rather than only for its rows.
    pub fn is_awaited(&self) -> bool {
        self.has_readers.load(Relaxed) || self.spec.sinks().any(SinkSpec::needs_horizon)
    }

    /// Tells this compilation of the job from the one that it replaces, which lets go only afterwards.
    fn owner(&self, input: usize) -> String {
        format!("job {} input {input} ({:p})", self.name, self.spec)
    }

    /// Spares what a recovery from commit `sequence` reads.
    pub fn pin(&self, sequence: u64, ends: &Offsets) {
        self.journal.pin("recovery", sequence);
        for (input, feed) in self.spec.feeds() {
            feed.pin(&self.owner(input), &ends[input]);
        }
    }

    pub fn unpin(&self) {
        self.spec.feeds().for_each(|(input, feed)| feed.unpin(&self.owner(input)));
    }
}

type Errand = Box<dyn FnOnce(&mut Supervisor) + Send>;

/// The way to reach a job's thread.
#[derive(Default)]
pub(super) struct Running {
    mail: Mutex<Mail>,
    bell: Condvar,
}

#[derive(Default)]
struct Mail {
    errands: VecDeque<Errand>,
    rung: bool,
    stopping: bool,
}

impl Running {
    fn ring(&self, change: impl FnOnce(&mut Mail)) {
        let mut mail = self.mail.lock();
        change(&mut mail);
        mail.rung = true;
        self.bell.notify_one();
    }

    pub fn stop(&self) {
        self.ring(|mail| mail.stopping = true);
    }

    /// Fails once the job has been told to stop.
    pub fn check(&self) -> Result<(), JobError> {
        if self.mail.lock().stopping { Err(not_running()) } else { Ok(()) }
    }

    pub fn next_errand(&self) -> Option<Errand> {
        self.mail.lock().errands.pop_front()
    }

    /// Sleeps for `pause`, or until the bell has been rung.
    pub fn sleep(&self, pause: Duration) {
        let mut mail = self.mail.lock();
        self.bell.wait_while_for(&mut mail, |mail| !mail.rung, pause);
        mail.rung = false;
    }

    /// Has the job's thread do `errand` between two rounds, and waits for the answer.
    pub fn ask<R: Send + 'static>(
        &self,
        errand: impl FnOnce(&mut Supervisor) -> Result<R, JobError> + Send + 'static,
    ) -> Result<R, JobError> {
        let (reply, answer) = mpsc::sync_channel(1);
        let errand: Errand = Box::new(move |supervisor| drop(reply.send(errand(supervisor))));
        self.ring(|mail| mail.errands.extend((!mail.stopping).then_some(errand)));
        answer.recv().map_err(|_| not_running())?
    }
}

pub(super) fn not_running() -> JobError {
    JobError::conflict("the job is not running").hint("start it first")
}

pub(super) struct Entry {
    pub folder: PathBuf,
    pub shared: Arc<Shared>,
    pub stored: Mutex<Stored>,
    /// For each output.
    pub sinks: Mutex<Vec<Option<Sink>>>,
    /// Like sinks, they work whether or not the job runs.
    pub pumps: Mutex<Vec<Pump>>,
    thread: Mutex<Option<(Arc<Running>, JoinHandle<()>)>>,
}

impl Entry {
    /// Takes up a job whose `job.json` is written.
    pub fn open(
        name: Name,
        folder: PathBuf,
        stored: Stored,
        (spec, journal): (Arc<Spec>, Arc<Journal>),
        (references, roster): (References, Arc<Roster>),
    ) -> Result<Entry, JobError> {
        let (first, end) = (stored.genesis.0, journal.range().end);
        let state = if end > first {
            State::at(&journal, end - 1)?
        } else {
            State::decode(first, &stored.genesis.1)?
        };
        journal.keep_results_for(spec.definition.keep_results());
        let snapshot = Mutex::new(Snapshot::new(state));
        let shared = Arc::new(Shared {
            name,
            spec,
            journal,
            references,
            roster,
            snapshot,
            has_readers: false.into(),
        });
        let entry = Entry {
            folder,
            shared,
            stored: Mutex::new(stored),
            sinks: Mutex::default(),
            pumps: Mutex::default(),
            thread: Mutex::default(),
        };
        entry.pin().map(|()| entry)
    }

    /// Spares what the job's next recovery reads.
    pub fn pin(&self) -> Result<(), JobError> {
        let (last, journal) = (self.last_state()?, &self.shared.journal);
        let oldest = if journal.range().end > last.replay_from {
            &State::at(journal, last.replay_from)?
        } else {
            &last
        };
        self.shared.pin(last.replay_from, &oldest.ends);
        Ok(())
    }

    /// Sinks follow the journal whether or not the job runs.
    pub fn start_sinks(&self, hubs: &Arc<Hubs>) {
        let (spec, journal) = (&self.shared.spec, &self.shared.journal);
        let (parent, mut kept) = (self.folder.join("sinks"), Vec::new());
        let start = |(output, planned): (&crate::plan::Output, &super::spec::OutputSpec)| {
            let sink = planned.sink.clone()?;
            let folder = kept.push_mut(parent.join(sink.identity(&output.name))).clone();
            let (name, columns, first) =
                (output.name.clone(), output.columns.clone(), journal.range().start);
            Some(Sink::start(sink, name, columns, journal.clone(), hubs.clone(), folder, first))
        };
        *self.sinks.lock() = spec.plan.outputs.iter().zip(&spec.outputs).map(start).collect();
        Sink::release_others(journal, &parent, &kept);
    }

    pub fn stop_sinks(&self) {
        self.drain_sinks(DRAIN);
        self.sinks.lock().clear();
    }

    pub fn drain_sinks(&self, patience: Duration) {
        for sink in self.sinks.lock().iter().flatten() {
            sink.drain(patience);
        }
    }

    /// Notes whether the job should come back by itself.
    pub fn remember(&self, running: bool) -> Result<(), JobError> {
        let mut stored = self.stored.lock();
        if stored.running != running {
            log::write_json(&Stored::path(&self.folder), &Stored { running, ..stored.clone() })?;
            stored.running = running;
        }
        Ok(())
    }

    /// Starts the job's thread, unless it runs already.
    pub fn start(&self) -> Result<(), JobError> {
        if self.running().is_ok() {
            return Ok(());
        }
        self.stop();
        let (first, genesis) = self.stored.lock().genesis.clone();
        if self.shared.journal.range().end == first {
            let changes = vec![ChangeRows::default(); self.shared.spec.outputs.len()];
            self.shared.journal.append(&commit_of(
                &self.shared,
                &State::decode(first, &genesis)?,
                changes,
                vec![],
            )?)?;
        }
        self.shared.snapshot.lock().phase = Phase::Recovering(0.0);
        let (shared, running) = (self.shared.clone(), Arc::new(Running::default()));
        let own = running.clone();
        let thread =
            Computation::thread(format!("job {}", shared.name)).spawn(move || live(&shared, &own));
        *self.thread.lock() = Some((running, thread.map_err(Failure::from)?));
        Ok(())
    }

    /// The status once a short recovery is over, as that of a new job always is, and once its
    /// sources have answered: a broker keeps nothing for a job that has yet to subscribe.
    pub fn settled_status(&self) -> JobStatus {
        let (began, shared) = (Instant::now(), &self.shared);
        let inboxes = || shared.spec.feeds().filter_map(|(_, feed)| feed.inbox());
        while matches!(shared.snapshot.lock().phase, Phase::Recovering(_))
            && began.elapsed() < Duration::from_secs(1)
            || inboxes().any(|inbox| inbox.standing().is_connecting) && began.elapsed() < CONNECT
        {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.status()
    }

    /// Tells the job to commit and stop, without waiting for it.
    pub fn signal_stop(&self) {
        self.running().iter().for_each(|running| running.stop());
    }

    /// Waits until the job has committed and stopped.
    pub fn stop(&self) {
        self.signal_stop();
        let thread = self.thread.lock().take();
        thread.into_iter().for_each(|(_, thread)| drop(thread.join()));
    }

    pub fn running(&self) -> Result<Arc<Running>, JobError> {
        let running = self
            .thread
            .lock()
            .as_ref()
            .map(|(running, _)| running.clone())
            .ok_or_else(not_running)?;
        running.check().map(|()| running)
    }

    /// The state of the last commit.
    pub fn last_state(&self) -> Result<State, JobError> {
        let ((first, genesis), end) =
            (self.stored.lock().genesis.clone(), self.shared.journal.range().end);
        if end > first {
            State::at(&self.shared.journal, end - 1)
        } else {
            State::decode(first, &genesis)
        }
    }
}

/// The whole life of a job's thread. Whatever ends it, the other jobs go on.
fn live(shared: &Arc<Shared>, running: &Arc<Running>) {
    let wake = |running: Arc<Running>| move || running.ring(|_| {});
    let _subscriptions: Vec<_> = shared
        .spec
        .feeds()
        .map(|(_, feed)| feed.signal().subscribe(wake(running.clone())))
        .collect();
    tracing::info!(job = %shared.name, "started");
    let outcome = catch_unwind(AssertUnwindSafe(|| supervise(shared, running)));
    let was_told = running.check().is_err();
    running.ring(|mail| *mail = Mail { stopping: true, ..Mail::default() });
    shared.snapshot.lock().phase = match outcome.unwrap_or(Err(Failure::Bug.into())) {
        Err(JobError::Conflict { .. }) if was_told => Phase::Stopped,
        Ok(()) => Phase::Stopped,
        Err(error) => {
            tracing::error!(job = %shared.name, %error, "failed");
            Phase::Failed(error.to_string())
        }
    };
}

/// Runs a job, and recovers it each time that its workers change.
fn supervise(shared: &Arc<Shared>, running: &Arc<Running>) -> Result<(), JobError> {
    let mut team = Team::of(shared.roster.clone());
    loop {
        let job = Supervisor::recover(shared.clone(), running.clone(), &team);
        let outcome = job.and_then(|job| job.run(&team));
        shared.snapshot.lock().processes.clear();
        shared.snapshot.lock().team_warnings.clear();
        let Err(JobError::Regroup { blamed, cause }) = outcome else { return outcome };
        tracing::info!(job = %shared.name, cause, "goes on from its last commit");
        shared.snapshot.lock().phase = Phase::Recovering(0.0);
        shared.snapshot.lock().team_warnings =
            vec![format!("it goes on from its last commit: {cause}")];
        team.regroup(blamed.as_deref(), &cause);
    }
}
