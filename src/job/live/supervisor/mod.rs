//! The thread of one live job: read what is new, let time pass, commit, and sleep until there is
//! something to do.

mod errands;
mod reading;
mod upkeep;

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::data::{SECOND, Ticks, Timestamp};
use crate::job::clock::{Marks, Moment, Progress};
use crate::job::journal::{ChangeRows, Commit, OutputCommit, StoredReject};
use crate::job::live::crew::Team;
use crate::job::live::engine::{Engine, ROUND_BYTES};
use crate::job::live::entry::{Running, Shared};
use crate::job::live::feed::Feed;
use crate::job::live::gate::Gate;
use crate::job::live::recovery::{self, Checkpoints, Rebuilt};
use crate::job::live::references::Stamp;
use crate::job::live::rejects::RejectBook;
use crate::job::live::report::Phase;
use crate::job::live::state::State;
use crate::job::live::{JobError, now};

/// The longest sleep, and the longest that input which gave no result goes uncommitted.
const PULSE: Duration = Duration::from_secs(1);
/// How often time alone is committed while another job or a sink waits on it, and otherwise.
const HEARTBEATS: (Duration, Duration) = (Duration::from_millis(200), Duration::from_secs(30));
/// How much is read between looks at the memory in use, at the most.
const REVIEW_BYTES: usize = 16 << 20;
/// How many hops a hopping window may take in one round, which bounds the size of a commit.
const HOPS_PER_ROUND: i64 = 32;

pub(super) struct Supervisor {
    shared: Arc<Shared>,
    running: Arc<Running>,
    engine: Engine,
    gates: Vec<Gate>,
    state: State,
    checkpoints: Checkpoints,
    /// For each input, how far it has been read.
    progress: Vec<Progress>,
    /// For each input, its reference file as last taken and as last seen.
    stamps: Vec<(Option<Stamp>, Option<Stamp>)>,
    /// When this run began, and the job's uptime then.
    began: (Instant, Ticks),
    committed: (Instant, Vec<Marks>),
    next_review: Instant,
    next_refresh: Instant,
    /// Whether the horizon was shortened, which frees nothing until the dataflow hears of it.
    must_run: bool,
    /// The bytes read since the last review; `None` if nothing has run.
    unreviewed: Option<usize>,
    /// Whether the last round left work that only the limit on hops held back.
    behind: bool,
}

impl Supervisor {
    /// Brings the job back to its last commit.
    pub fn recover(
        shared: Arc<Shared>,
        running: Arc<Running>,
        team: &Team,
    ) -> Result<Supervisor, JobError> {
        let (spec, journal) = (&shared.spec, &shared.journal);
        let end = journal.range().end;
        let mut state = State { steps: vec![], ..State::at(journal, end - 1)? };
        let report = |done: f64| {
            shared.snapshot.lock().phase = Phase::Recovering(done);
            running.check().and_then(|()| team.check())
        };
        let Rebuilt { engine, gates, checkpoints, lost } = recovery::replay(
            spec,
            (journal, &shared.references),
            state.replay_from..end,
            team,
            &report,
        )?;
        if lost > 0 {
            tracing::warn!(job = %shared.name, lost, "retention removed events that recovery needed; earlier results are now final");
            state.counts.lost += lost;
            for (output, planned) in state.outputs.iter_mut().zip(&spec.outputs) {
                output.final_before =
                    output.final_before.max(state.clocks.marks[planned.part].watermark);
            }
        }
        for source in
            spec.timing.sources.iter().filter(|source| !spec.plan.nodes[source.node].is_timed())
        {
            if let Some(Feed::Hub(_, hub)) = spec.feed(source.input) {
                hub.resume_from(state.clocks.marks[source.part].watermark.min(Timestamp::LAST));
            }
        }
        let mut snapshot = shared.snapshot.lock();
        (snapshot.phase, snapshot.processes) = (Phase::Running, engine.crew.processes.clone());
        snapshot.team_warnings = team.warnings();
        drop(snapshot);
        Ok(Supervisor {
            progress: vec![Progress::read_to(Timestamp::DAWN); spec.sources.len()],
            stamps: vec![(None, None); spec.sources.len()],
            began: (Instant::now(), state.uptime),
            committed: (Instant::now(), state.clocks.marks.clone()),
            next_review: Instant::now(),
            next_refresh: Instant::now(),
            must_run: false,
            unreviewed: Some(REVIEW_BYTES),
            behind: false,
            shared,
            running,
            engine,
            gates,
            state,
            checkpoints,
        })
    }

    /// Runs until the job is told to stop, or must regroup.
    pub fn run(mut self, team: &Team) -> Result<(), JobError> {
        while self.running.check().is_ok() {
            while let Some(errand) = self.running.next_errand() {
                errand(&mut self);
                self.engine.check()?;
            }
            if let Err(change) = team.check().and_then(|()| self.engine.crew.check()) {
                return self.commit_time().and(Err(change));
            }
            let mut pause = self.round()?;
            if self.next_refresh <= Instant::now() {
                self.next_refresh = Instant::now() + PULSE;
                self.refresh_references(false)?;
            }
            match (self.unreviewed, self.next_review.checked_duration_since(Instant::now())) {
                (Some(..REVIEW_BYTES), Some(wait)) => pause = pause.min(wait),
                (Some(_), _) => self.review()?,
                (None, _) => {}
            }
            self.publish();
            self.running.sleep(if self.must_run { Duration::ZERO } else { pause });
        }
        self.commit_time()
    }

    /// One round. Says how long there is nothing more to do unless an event comes.
    fn round(&mut self) -> Result<Duration, JobError> {
        let rebuilding = self.state.is_rebuilding();
        let read = self.read(if self.behind { 0 } else { ROUND_BYTES })?;
        let due: Vec<_> = (0..self.state.clocks.marks.len()).map(|part| self.due(part)).collect();
        let limits: Vec<_> =
            due.iter().enumerate().map(|(part, due)| self.limit(part, *due)).collect();
        self.state.uptime = self.began.1 + (self.began.0.elapsed().as_nanos() / 100) as Ticks;
        let (moment, span) = (Moment { wall: now(), uptime: self.state.uptime }, self.state.span);
        self.state.clocks.tick(&self.shared.spec.timing, moment, &self.progress, &limits, span);

        let watermarks: Vec<_> =
            self.state.clocks.marks.iter().map(|marks| marks.watermark).collect();
        self.behind = watermarks
            .iter()
            .zip(&limits)
            .any(|(watermark, limit)| watermark >= limit && *limit != Timestamp::NEVER);
        let heartbeat = if self.shared.is_awaited() { HEARTBEATS.0 } else { HEARTBEATS.1 };
        let patience = if self.state.steps.is_empty() { heartbeat } else { heartbeat.min(PULSE) };
        let is_stale = self.committed.0.elapsed() >= patience
            && (self.committed.1 != self.state.clocks.marks || !self.state.steps.is_empty());
        if std::mem::take(&mut self.must_run)
            || read
            || is_stale
            || watermarks.iter().zip(&due).any(|(watermark, due)| due < watermark)
        {
            let (changes, rejects) = self.advance(rebuilding)?;
            if is_stale || !rejects.is_empty() || changes.iter().any(|changes| !changes.is_empty())
            {
                self.commit(changes, rejects)?;
            }
        }
        if self.behind
            || self.progress.iter().any(|input| input.unread.contains(&true))
            || rebuilding
        {
            return Ok(Duration::ZERO);
        }
        // In silence the watermark keeps pace with the wall clock.
        let waits = watermarks
            .iter()
            .enumerate()
            .map(|(part, watermark)| self.due(part).0.saturating_sub(watermark.0));
        let wait = waits.min().unwrap_or(SECOND).clamp(0, SECOND);
        Ok(Duration::from_nanos(wait.unsigned_abs() * 100)
            .clamp(Duration::from_millis(2), heartbeat.min(PULSE)))
    }

    fn due(&self, part: usize) -> Timestamp {
        let gates = self
            .gates
            .iter()
            .zip(&self.shared.spec.outputs)
            .filter(|(_, planned)| planned.part == part);
        gates.map(|(gate, _)| gate.due()).fold(self.engine.due(part), Timestamp::min)
    }

    /// How far the watermark of a part may go in this round.
    fn limit(&self, part: usize, due: Timestamp) -> Timestamp {
        let nodes = self.shared.spec.plan.nodes.iter().zip(&self.shared.spec.timing.parts);
        let hop = nodes.filter(|(_, own)| **own == part).filter_map(|(node, _)| node.pulse()).min();
        hop.map_or(Timestamp::NEVER, |hop| {
            due.max(self.state.clocks.marks[part].watermark).plus(hop * HOPS_PER_ROUND)
        })
    }

    /// Runs the dataflow to the present marks, and gives what there is to commit.
    fn advance(
        &mut self,
        rebuilding: bool,
    ) -> Result<(Vec<ChangeRows>, Vec<StoredReject>), JobError> {
        let spec = &self.shared.spec;
        let batches = self.engine.run(&self.state.clocks.marks)?;
        self.unreviewed.get_or_insert(0);
        let pass =
            |(gate, batches): (&mut Gate, _)| gate.pass(spec, &mut self.state, rebuilding, batches);
        let changes = self.gates.iter_mut().zip(batches).map(pass).collect();
        let rejects = self.engine.rounds.take_rejects();
        let mut book = RejectBook::new(&self.shared, &mut self.state.counts);
        Ok((
            changes,
            rejects
                .into_iter()
                .filter(|_| !rebuilding)
                .filter_map(|reject| book.enter(reject))
                .collect(),
        ))
    }

    /// Commits how far the job has got, with no changes.
    fn commit_time(&mut self) -> Result<(), JobError> {
        self.commit(vec![ChangeRows::default(); self.gates.len()], vec![])
    }

    /// Waits out a full disk: what was computed is committed once there is room, and not before.
    fn commit(
        &mut self,
        changes: Vec<ChangeRows>,
        rejects: Vec<StoredReject>,
    ) -> Result<(), JobError> {
        self.engine.check()?;
        let (shared, sequence) = (&self.shared, self.shared.journal.range().end);
        self.checkpoints.note(sequence, &self.state);
        let oldest = self.checkpoints.advance(&shared.spec, &self.state.clocks.marks);
        self.state.replay_from =
            oldest.as_ref().map_or(self.state.replay_from, |oldest| oldest.sequence);
        let commit = commit_of(shared, &self.state, changes, rejects)?;
        while let Err(error) = shared.journal.append(&commit) {
            if !error.is_disk_full() || self.running.check().is_err() {
                return Err(error.into());
            }
            shared.snapshot.lock().phase = Phase::Stalled(error.to_string());
            std::thread::sleep(HEARTBEATS.0);
        }
        oldest.iter().for_each(|oldest| shared.pin(oldest.sequence, &oldest.ends));
        self.state.steps.clear();
        self.committed = (Instant::now(), self.state.clocks.marks.clone());
        Ok(())
    }

    fn publish(&mut self) {
        let due = (0..self.state.clocks.marks.len()).map(|part| self.due(part)).collect();
        let steps = std::mem::take(&mut self.state.steps);
        let (mut snapshot, state) = (self.shared.snapshot.lock(), self.state.clone());
        self.state.steps = steps;
        (snapshot.phase, snapshot.state, snapshot.due) = (Phase::Running, state, due);
    }
}

/// The record that commits `state` with each output's changes.
pub(super) fn commit_of(
    shared: &Shared,
    state: &State,
    changes: Vec<ChangeRows>,
    rejects: Vec<StoredReject>,
) -> Result<Commit, JobError> {
    let output = |(at, changes): (usize, ChangeRows)| {
        let Marks { watermark, horizon } = state.marks_of(&shared.spec, at);
        let (name, revisable) =
            (shared.spec.plan.outputs[at].name.clone(), shared.spec.outputs[at].habits.revisable);
        OutputCommit { name, watermark, horizon, revisable, changes }
    };
    Ok(Commit {
        state: state.encode()?,
        outputs: changes.into_iter().enumerate().map(output).collect(),
        rejects,
    })
}
