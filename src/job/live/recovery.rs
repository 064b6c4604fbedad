//! Rebuilding a job's dataflow from its input, and knowing how far back that must start.
//!
//! What a dataflow holds depends only on the events that were admitted and on its marks, not on how
//! they were cut into rounds. So a replay judges each event against the marks that were recorded for
//! it, and is otherwise free to take large steps.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::JobError;
use super::crew::Team;
use super::engine::{Engine, Intake, ROUND_BYTES};
use super::gate::Gate;
use super::references::References;
use super::spec::Spec;
use super::state::{Offsets, State};
use crate::data::{Ticks, Timestamp};
use crate::job::clock::{Clocks, Marks};
use crate::job::journal::Journal;
use crate::plan::Node;

/// A commit after which a replay could start.
#[derive(Clone)]
pub(super) struct Checkpoint {
    pub sequence: u64,
    pub ends: Offsets,
    greatest: Vec<Timestamp>,
    uptime: Ticks,
}

/// The commits from which a replay could start, and what tells which of them is early enough.
#[derive(Default)]
pub(super) struct Checkpoints {
    /// About one for each second in which anything was read. The first is the one in use.
    all: VecDeque<Checkpoint>,
    /// Horizons that the job's one session window has had, each with the start of the oldest session
    /// that could then still change.
    sessions: VecDeque<(Timestamp, Timestamp)>,
}

impl Checkpoints {
    pub fn note(&mut self, sequence: u64, state: &State) {
        let checkpoint = Checkpoint {
            sequence,
            ends: state.ends.clone(),
            greatest: state.greatest.clone(),
            uptime: state.uptime,
        };
        match self.all.back_mut() {
            // A later commit with the same input spares more of the journal.
            Some(last) if last.ends == state.ends => {
                *last = Checkpoint { uptime: last.uptime, ..checkpoint }
            }
            Some(last) if state.uptime - last.uptime < crate::data::SECOND => {}
            _ => self.all.push_back(checkpoint),
        }
    }

    pub fn note_sessions(&mut self, horizon: Timestamp, since: Timestamp) {
        self.sessions.push_back((horizon, since.min(horizon)));
    }

    /// The last one before every event that can decide a result at or after `times`, one for each part.
    pub fn before(
        &mut self,
        spec: &Spec,
        times: impl Iterator<Item = Timestamp>,
    ) -> Option<&Checkpoint> {
        let oldest: Vec<_> =
            times.enumerate().map(|(part, time)| self.oldest_needed(spec, part, time)).collect();
        let is_early = |checkpoint: &Checkpoint| {
            checkpoint
                .greatest
                .iter()
                .zip(&oldest)
                .all(|(greatest, oldest)| greatest < oldest || *greatest == Timestamp::DAWN)
        };
        self.all.get(self.all.partition_point(is_early).saturating_sub(1))
    }

    /// Forgets all that a recovery to `marks` does not need, and gives the one that it starts from.
    pub fn advance(&mut self, spec: &Spec, marks: &[Marks]) -> Option<Checkpoint> {
        let chosen = self.before(spec, marks.iter().map(|marks| marks.horizon))?.clone();
        while self.all.pop_front_if(|first| first.sequence < chosen.sequence).is_some() {}
        let oldest =
            marks.iter().map(|marks| marks.horizon).min()?.plus(-lookback_beside_sessions(spec));
        while self.sessions.get(1).is_some_and(|(horizon, _)| *horizon <= oldest) {
            self.sessions.pop_front();
        }
        Some(chosen)
    }

    fn oldest_needed(&self, spec: &Spec, part: usize, time: Timestamp) -> Timestamp {
        let in_part = || {
            spec.plan
                .nodes
                .iter()
                .zip(&spec.timing.parts)
                .filter(|(_, own)| **own == part)
                .map(|(node, _)| node)
        };
        if !spec.outputs.iter().any(|output| output.part == part && output.waits) {
            return Timestamp::NEVER;
        }
        let rest = lookback_beside_sessions(spec);
        if !in_part().any(Node::is_session) {
            return time.plus(-rest);
        }
        let known = self.sessions.partition_point(|(horizon, _)| *horizon <= time.plus(-rest));
        let observed =
            known.checked_sub(1).map_or(Timestamp::DAWN, |at| self.sessions[at].1.plus(-rest));
        observed.max(time.plus(-spec.plan.lookback()))
    }
}

fn lookback_beside_sessions(spec: &Spec) -> Ticks {
    spec.plan.longest_path(|node| if node.is_session() { 0 } else { node.lookback() })
}

/// A dataflow as it stood at a commit.
pub(super) struct Rebuilt {
    pub engine: Engine,
    pub gates: Vec<Gate>,
    pub checkpoints: Checkpoints,
    /// How many events were needed and are no longer kept.
    pub lost: u64,
}

/// Replays `commits`, of which the first only gives the starting point. `report` is told the share
/// that is done, and can end the replay with an error.
pub(super) fn replay(
    spec: &Arc<Spec>,
    (journal, references): (&Journal, &References),
    commits: Range<u64>,
    team: &Team,
    report: &dyn Fn(f64) -> Result<(), JobError>,
) -> Result<Rebuilt, JobError> {
    let (first, last) = (State::at(journal, commits.start)?, State::at(journal, commits.end - 1)?);
    let engine = Engine::new(spec.clone(), spec.program(spec.revision), team, &|| report(0.0))?;
    let since = first.greatest.iter().copied().min().unwrap_or(Timestamp::DAWN);
    references.load(&engine, &last.references, since)?;
    let rebuilt = Rebuilt {
        engine,
        gates: Gate::for_each_output(spec),
        checkpoints: Checkpoints::default(),
        lost: 0,
    };
    let mut replay = Replay {
        rebuilt,
        intake: Intake::new(),
        clocks: first.clocks.clone(),
        ends: first.ends.clone(),
        first,
    };
    replay.rebuilt.checkpoints.note(commits.start, &replay.first);

    let mut next = commits.start + 1;
    while next < commits.end {
        for (sequence, bytes) in
            journal.states(next, ROUND_BYTES)?.into_iter().filter(|(at, _)| *at < commits.end)
        {
            report((sequence - commits.start) as f64 / (commits.end - commits.start) as f64)?;
            let state = State::decode(sequence, &bytes)?;
            for step in &state.steps {
                if replay.intake.bytes >= ROUND_BYTES {
                    replay.run(&step.marks)?;
                }
                replay.read(&step.ends, step.marks.as_slice().into())?;
            }
            replay.rebuilt.checkpoints.note(sequence, &state);
            next = sequence + 1;
        }
    }
    replay.run(&last.clocks.marks)?;
    Ok(replay.rebuilt)
}

struct Replay {
    rebuilt: Rebuilt,
    /// Labelled with the marks to judge it against.
    intake: Intake<Arc<[Marks]>>,
    first: State,
    clocks: Clocks,
    ends: Offsets,
}

impl Replay {
    fn read(&mut self, ends: &Offsets, marks: Arc<[Marks]>) -> Result<(), JobError> {
        for (input, feed) in self.rebuilt.engine.spec.feeds() {
            for (partition, (next, end)) in
                self.ends[input].iter_mut().zip(&ends[input]).enumerate()
            {
                while *next < *end {
                    let read = feed.read(partition, *next..*end, ROUND_BYTES)?;
                    (*next, self.rebuilt.lost) = (read.next, self.rebuilt.lost + read.lost);
                    self.intake.add(marks.clone(), input, partition, read.parcels);
                }
            }
        }
        Ok(())
    }

    fn run(&mut self, marks: &[Marks]) -> Result<(), JobError> {
        let Rebuilt { engine, gates, .. } = &mut self.rebuilt;
        let spec = engine.spec.clone();
        engine.gather(
            std::mem::replace(&mut self.intake, Intake::new()),
            |piece, source, rows, rejects| {
                let rows = rows.filter(|row| rows.times[row] >= self.first.floors[piece.input]);
                let (rows, _) = self.clocks.admit(
                    &spec.timing,
                    (source, piece.partition),
                    &piece.label,
                    &rows,
                    rejects,
                );
                // What is no later than the rows before the replay decides nothing, and could retract one.
                let earlier = self.first.greatest[spec.timing.sources[source].part];
                rows.filter(|row| rows.times[row] > earlier)
            },
        )?;
        for ((gate, planned), batches) in
            gates.iter_mut().zip(&spec.outputs).zip(engine.run(marks)?)
        {
            gate.release(&spec, marks[planned.part].watermark, batches);
        }
        engine.rounds.rejects.clear();
        Ok(())
    }
}
