//! The thread of one live job: read what is new, let time pass, commit, and sleep until there is
//! something to do.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::backfill::{self, Backfilled};
use super::engine::{Engine, Intake, ROUND_BYTES};
use super::entry::{Running, Shared};
use super::feed::Parcel;
use super::gate::Gate;
use super::recovery::{self, Checkpoints, Rebuilt};
use super::references::{self, Stamp, Version};
use super::rejects::RejectBook;
use super::state::{State, Step};
use super::status::Phase;
use super::{JobError, lock, now};
use crate::data::{SECOND, Ticks, Timestamp, format_duration};
use crate::dataflow::{Holding, Revision};
use crate::job::OnLate;
use crate::job::clock::{Marks, Moment, Progress};
use crate::job::journal::{ChangeRows, Commit, OutputCommit, StoredReject};
use crate::plan::Node;

/// The longest sleep, and the longest that input which gave no result goes uncommitted.
const PULSE: Duration = Duration::from_secs(1);
/// How often time alone is committed while another job or a sink waits on it, and otherwise.
const HEARTBEATS: (Duration, Duration) = (Duration::from_millis(200), Duration::from_secs(30));
/// How much is read between looks at the memory in use, if that takes less than a pulse.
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
    stamps: Vec<(Stamp, Stamp)>,
    /// When this run began, and the job's uptime then.
    began: (Instant, Ticks),
    committed: (Instant, Vec<Marks>),
    reviewed: Instant,
    /// The bytes read since the last review; `None` if nothing has run.
    unreviewed: Option<usize>,
    /// Whether the last round left work that only the limit on hops held back.
    behind: bool,
}

impl Supervisor {
    /// Brings the job back to its last commit.
    pub fn recover(shared: Arc<Shared>, running: Arc<Running>) -> Result<Supervisor, JobError> {
        let (spec, journal) = (&shared.spec, &shared.journal);
        let end = journal.range().end;
        let mut state = State { steps: vec![], ..State::at(journal, end - 1)? };
        let report = |done: f64| {
            lock(&shared.snapshot).phase = Phase::Recovering(done);
            running.check()
        };
        let Rebuilt { engine, gates, checkpoints, lost } =
            recovery::replay(spec, (journal, &shared.references), state.replay_from..end, &report)?;
        if lost > 0 {
            tracing::warn!(job = %shared.name, lost, "retention removed events that recovery needed; earlier results are now final");
            state.counts.lost += lost;
            for (output, planned) in state.outputs.iter_mut().zip(&spec.outputs) {
                output.final_before =
                    output.final_before.max(state.clocks.marks[planned.part].watermark);
            }
        }
        lock(&shared.snapshot).phase = Phase::Running;
        Ok(Supervisor {
            progress: vec![
                Progress { unread: vec![], settled: Timestamp::DAWN, upstream: None };
                spec.sources.len()
            ],
            stamps: vec![(None, None); spec.sources.len()],
            began: (Instant::now(), state.uptime),
            committed: (Instant::now(), state.clocks.marks.clone()),
            reviewed: Instant::now(),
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

    /// Runs until the job is told to stop.
    pub fn run(mut self) -> Result<(), JobError> {
        while self.running.check().is_ok() {
            while let Some(errand) = self.running.next_errand() {
                errand(&mut self);
            }
            let pause = self.round()?;
            if self.reviewed.elapsed() >= PULSE || self.unreviewed >= Some(REVIEW_BYTES) {
                self.review()?;
            }
            self.publish();
            self.running.sleep(pause);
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
        let span = if self.shared.spec.revision == Revision::None { 0 } else { self.state.span };
        let moment = Moment { wall: now(), uptime: self.state.uptime };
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
        if read || is_stale || watermarks.iter().zip(&due).any(|(watermark, due)| due < watermark) {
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

    /// Reads about `budget` bytes, from the partitions that are furthest behind. Says if there was any.
    fn read(&mut self, budget: usize) -> Result<bool, JobError> {
        let (spec, rebuilding) = (self.shared.spec.clone(), self.state.is_rebuilding());
        let mut unread = Vec::new();
        for (input, feed) in spec.feeds() {
            let (kept, settled) = feed.heads();
            let settled = if rebuilding { Timestamp::DAWN } else { settled };
            self.progress[input] = Progress {
                unread: vec![false; kept.len()],
                settled,
                upstream: self.state.upstream[input],
            };
            let source = spec.timing.sources.iter().position(|source| source.input == input);
            for (partition, kept) in kept.into_iter().enumerate() {
                let end = if rebuilding { self.state.cut[input][partition] } else { kept.end };
                let reached =
                    source.map(|source| self.state.clocks.sources[source].reached(partition));
                unread.extend(
                    (self.state.ends[input][partition] < end)
                        .then_some((reached, input, partition, end)),
                );
            }
        }
        unread.sort_unstable();
        let (mut intake, has_read) = (Intake::new(), budget > 0 && !unread.is_empty());
        for (_, input, partition, end) in unread {
            let next = &mut self.state.ends[input][partition];
            if let Some(feed) = spec.feed(input).filter(|_| intake.bytes < budget) {
                let read = feed.read(partition, *next..end, budget - intake.bytes)?;
                *next = read.next;
                self.state.counts.lost += read.lost;
                self.state.counts.events +=
                    read.parcels.iter().map(Parcel::events).filter(|_| !rebuilding).sum::<u64>();
                self.state.upstream[input] =
                    read.parcels.last().and_then(Parcel::marks).or(self.state.upstream[input]);
                self.progress[input].upstream = self.state.upstream[input];
                intake.add((), input, partition, read.parcels);
            }
            self.progress[input].unread[partition] = *next < end;
        }
        if !has_read {
            return Ok(false);
        }
        *self.unreviewed.get_or_insert(0) += intake.bytes;

        let State { clocks, greatest, counts, floors, steps, ends, .. } = &mut self.state;
        let marks = clocks.marks.clone();
        self.engine.gather(intake, |piece, source, rows, rejects| {
            let rows = rows.filter(|row| rows.times[row] >= floors[piece.input]);
            let (rows, adjusted) =
                clocks.admit(&spec.timing, (source, piece.partition), &marks, &rows, rejects);
            let greatest = &mut greatest[spec.timing.sources[source].part];
            *greatest = rows.times.iter().copied().fold(*greatest, Timestamp::max);
            counts.adjusted += if rebuilding { 0 } else { adjusted };
            rows
        })?;
        steps.push(Step { ends: ends.clone(), marks });
        Ok(true)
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
            lock(&shared.snapshot).phase = Phase::Stalled(error.to_string());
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
        let (mut snapshot, state) = (lock(&self.shared.snapshot), self.state.clone());
        self.state.steps = steps;
        (snapshot.phase, snapshot.state, snapshot.due) = (Phase::Running, state, due);
    }

    /// Looks at reference files, and at the memory in use. Past a quarter of its limit, the job gives
    /// up some of its horizon; only if it still passes the limit does it fail.
    fn review(&mut self) -> Result<(), JobError> {
        self.reviewed = Instant::now();
        self.refresh_references(false)?;
        if self.unreviewed.take().is_none() {
            return Ok(());
        }
        let (spec, nodes) = (self.shared.spec.clone(), self.engine.rounds.review()?);
        let held = nodes.iter().fold(Holding::NOTHING, |sum, (held, _)| sum + *held);
        if let [session] =
            (0..nodes.len()).filter(|id| spec.plan.nodes[*id].is_session()).collect::<Vec<_>>()[..]
        {
            self.checkpoints.note_sessions(
                self.state.clocks.marks[spec.timing.parts[session]].horizon,
                held.since,
            );
        }
        lock(&self.shared.snapshot).observe(&self.engine, nodes);

        let limit = spec.definition.memory_limit();
        let spans = self
            .state
            .clocks
            .marks
            .iter()
            .map(|marks| marks.watermark.0.saturating_sub(marks.horizon.0));
        let span = spans.max().unwrap_or(0);
        match held.bytes as u64 {
            bytes if bytes > limit / 4 && span > 0 => {
                let share = if bytes > limit / 2 { 0.25 } else { 0.75 };
                self.state.span = Some((span as f64 * share) as Ticks)
                    .filter(|span| *span >= SECOND)
                    .unwrap_or(0);
                tracing::info!(job = %self.shared.name, revise_for = format_duration(self.state.span), "the horizon was shortened to save memory");
            }
            bytes if bytes > limit => {
                let (bytes, limit) = (bytesize::ByteSize(bytes), bytesize::ByteSize(limit));
                return Err(JobError::Failed(format!(
                    "its state, {bytes}, passed its memory limit of {limit}; raise `memory_limit` or shorten its windows"
                )));
            }
            bytes if bytes < limit / 5 => {
                self.state.span = self.state.span.saturating_add(SECOND.max(self.state.span / 50))
            }
            _ => {}
        }
        Ok(())
    }

    /// Takes a new version of each reference file that has changed and, unless `at_once`, has since
    /// been left alone for a moment. It applies to rows later than any seen so far.
    pub fn refresh_references(&mut self, at_once: bool) -> Result<(), JobError> {
        let (shared, program) = (self.shared.clone(), self.engine.rounds.program.clone());
        for (input, location) in shared.spec.references() {
            let stamp = shared.references.stamp(location);
            let (taken, seen) = &mut self.stamps[input];
            if !at_once && (std::mem::replace(seen, stamp) != stamp || *taken == stamp) {
                continue;
            }
            let is_first =
                std::mem::replace(taken, stamp).is_none() && self.state.counts.events == 0;
            let mut rejects = Vec::new();
            let current = self.state.references[input].last().map(|version| version.hash);
            let outcome = shared.references.capture(location).and_then(|hash| {
                let wanted = Some(hash) != current || is_first;
                wanted
                    .then(|| {
                        Ok((
                            hash,
                            shared.references.read(
                                &program,
                                (input, location),
                                hash,
                                &mut rejects,
                            )?,
                        ))
                    })
                    .transpose()
            });
            lock(&shared.snapshot)
                .reference_trouble
                .insert(input, outcome.as_ref().err().map(ToString::to_string));
            let (hash, table) = match outcome {
                Ok(Some(version)) => version,
                Err(error) if at_once => return Err(error),
                Err(JobError::Storage(_)) => {
                    self.stamps[input].0 = None;
                    continue;
                }
                _ => continue,
            };
            if Some(hash) != current {
                let from = self.next_unseen_time(input);
                program.load_reference(input, from, &table, &mut rejects);
                self.state.references[input].push(Version { from, hash });
            }
            let needed = self
                .state
                .clocks
                .marks
                .iter()
                .map(|marks| marks.horizon)
                .min()
                .unwrap_or(Timestamp::DAWN)
                .plus(-shared.spec.plan.lookback());
            references::prune(&mut self.state.references[input], needed);
            program.forget_references_before(needed);
            let mut book = RejectBook::new(&shared, &mut self.state.counts);
            let rejects =
                rejects.into_iter().map(|reject| book.enter_reference(location, reject)).collect();
            self.commit(vec![ChangeRows::default(); self.gates.len()], rejects)?;
            shared.references.sweep(&self.state.references)?;
        }
        Ok(())
    }

    /// A time later than that of any row that has met a reference input, or that a correction could.
    fn next_unseen_time(&self, input: usize) -> Timestamp {
        let spec = &self.shared.spec;
        let waited = spec.plan.any_upstream(Node::keeps_state);
        let seen = spec.plan.nodes.iter().enumerate().filter_map(|(id, node)| {
            let (Node::Lookup(lookup), part) = (node, spec.timing.parts[id]) else { return None };
            let given =
                if waited[id] { self.state.clocks.marks[part].watermark } else { Timestamp::DAWN };
            (lookup.reference == input).then(|| self.state.greatest[part].plus(1).max(given))
        });
        seen.chain(self.state.references[input].last().map(|version| version.from))
            .max()
            .unwrap_or(Timestamp::DAWN)
    }

    /// Replaces the results in `range` with those of a run over every event, however late.
    pub fn backfill(&mut self, range: Range<Timestamp>) -> Result<Backfilled, JobError> {
        let (shared, marks) = (self.shared.clone(), self.state.clocks.marks.clone());
        if shared.spec.definition.time.on_late == OnLate::Adjust || self.state.is_rebuilding() {
            return Err(JobError::conflict(
                "a job cannot be backfilled while it takes over from another query, or if it adjusts late events",
            ));
        }
        let waiting = shared.spec.outputs.iter().filter(|output| output.waits);
        let range = range.start
            ..waiting.map(|output| marks[output.part].watermark).fold(range.end, Timestamp::min);
        let mut report = Backfilled { to: range.end.to_string(), ..Backfilled::default() };
        if range.is_empty() {
            return Ok(report);
        }
        let changes = backfill::repairs(
            &shared.spec,
            &self.state,
            (&shared.journal, &shared.references),
            &range,
        )?;
        for (output, changes) in self.state.outputs.iter_mut().zip(&changes) {
            let before = (output.added, output.retracted);
            output.count(changes);
            (report.added, report.retracted) = (
                report.added + output.added - before.0,
                report.retracted + output.retracted - before.1,
            );
        }
        self.state.counts.repaired(&range);
        self.state.frozen.push(range);
        self.state.frozen.retain(|range| marks.iter().any(|marks| marks.horizon < range.end));
        self.commit(changes, vec![]).inspect_err(|_| self.running.stop())?;
        self.publish();
        Ok(report)
    }

    /// Commits, and gives the commits that rebuild all that is still open, with the marks they reach.
    pub fn open_commits(&mut self) -> Result<(Range<u64>, Vec<Marks>), JobError> {
        self.commit_time()?;
        let marks = self.state.clocks.marks.clone();
        let first =
            self.checkpoints.before(&self.shared.spec, marks.iter().map(|marks| marks.watermark));
        Ok((
            first.map_or(self.state.replay_from, |first| first.sequence)
                ..self.shared.journal.range().end,
            marks,
        ))
    }

    /// Reads what is left, then ends time, which closes every window.
    pub fn finish(&mut self) -> Result<(), JobError> {
        while self.round()?.is_zero() {}
        self.state.clocks.marks.fill(Marks::END);
        let (changes, rejects) = self.advance(false)?;
        self.running.stop();
        self.commit(changes, rejects).map(|()| self.publish())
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
