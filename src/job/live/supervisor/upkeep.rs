//! What a job looks after between rounds: its memory, and its reference data.

use std::time::{Duration, Instant};

use bytesize::ByteSize;

use super::{PULSE, Supervisor};
use crate::connect::Location;
use crate::data::{SECOND, Ticks, Timestamp, format_duration};
use crate::dataflow::Holding;
use crate::job::journal::ChangeRows;
use crate::job::live::JobError;
use crate::job::live::references::{self, Version};
use crate::job::live::rejects::RejectBook;
use crate::job::live::snapshots::is_shelved;
use crate::plan::Node;

/// The least time between reviews, and how many times longer than one takes they are apart.
const REVIEW_PACE: (Duration, u32) = (Duration::from_millis(50), 50);

impl Supervisor {
    /// Has the operators tidy up, and looks at the memory that they use.
    pub(super) fn review(&mut self) -> Result<(), JobError> {
        let start = Instant::now();
        let (spec, nodes) = (self.shared.spec.clone(), self.engine.review()?);
        let pause = (start.elapsed() * REVIEW_PACE.1).clamp(REVIEW_PACE.0, PULSE);
        (self.next_review, self.unreviewed) = (Instant::now() + pause, None);

        let held = nodes.iter().fold(Holding::NOTHING, |sum, (held, _)| sum + *held);
        let sessions: Vec<_> =
            (0..nodes.len()).filter(|id| spec.plan.nodes[*id].is_session()).collect();
        if let [only] = sessions[..] {
            let horizon = self.state.clocks.marks[spec.timing.parts[only]].horizon;
            self.checkpoints.note_sessions(horizon, held.since);
        }
        self.shared.snapshot.lock().observe(&self.engine, nodes);
        self.keep_within(spec.definition.memory_limit(), held)
    }

    /// What is kept only to revise results may take a quarter of the limit; past that, the job gives
    /// up some of its horizon. It fails only if the rest passes the limit.
    fn keep_within(&mut self, limit: u64, held: Holding) -> Result<(), JobError> {
        let (revising, needed) =
            (held.revising_bytes as u64, (held.bytes - held.revising_bytes) as u64);
        if needed > limit {
            let (needed, limit) = (ByteSize(needed), ByteSize(limit));
            let advice = "raise `memory_limit` or shorten its windows";
            return Err(JobError::Failed(format!(
                "its state, {needed}, passed its memory limit of {limit}; {advice}"
            )));
        }
        let budget = (limit / 4).min(limit - needed);
        let spans =
            self.state.clocks.marks.iter().map(|it| it.watermark.0.saturating_sub(it.horizon.0));
        if revising > budget
            && let Some(span @ 1..) = spans.max()
        {
            let shorter = (span as f64 * 0.8 * budget as f64 / revising as f64) as Ticks;
            (self.state.span, self.must_run) = (if shorter < SECOND { 0 } else { shorter }, true);
            let (job, revise_for) = (&self.shared.name, format_duration(self.state.span));
            tracing::info!(%job, revise_for, "the horizon was shortened to save memory");
        } else if revising < budget / 5 * 4 {
            // The horizon never falls, so this only lets it stand still while the watermark moves.
            self.state.span = self.state.span.saturating_add(SECOND.max(self.state.span / 50));
        }
        Ok(())
    }

    /// Takes a new version of each reference file that has changed and, unless `at_once`, has since
    /// been left alone for a moment.
    pub fn refresh_references(&mut self, at_once: bool) -> Result<(), JobError> {
        let shared = self.shared.clone();
        for (input, location) in shared.spec.references() {
            if is_shelved(location) {
                self.refresh_snapshots(input, location, at_once)?;
                continue;
            }
            let stamp = Some(shared.references.stamp(location));
            let (taken, seen) = &mut self.stamps[input];
            let is_unread = location.table().is_some() && stamp == Some(None);
            if !at_once && (std::mem::replace(seen, stamp) != stamp || *taken == stamp || is_unread)
            {
                continue;
            }
            let is_first =
                std::mem::replace(taken, stamp).is_none() && self.state.counts.events == 0;
            let outcome = shared.references.capture(location).and_then(|hash| {
                self.take_version(
                    input,
                    location,
                    Version { from: Timestamp::DAWN, hash },
                    is_first,
                )
            });
            let trouble = outcome.as_ref().err().map(ToString::to_string);
            shared.snapshot.lock().reference_trouble.insert(input, trouble);
            match outcome {
                Err(error) if at_once => return Err(error),
                Err(JobError::Storage(_)) => self.stamps[input].0 = None,
                _ => {}
            }
        }
        Ok(())
    }

    /// Takes the snapshots that have been found since the last version.
    fn refresh_snapshots(
        &mut self,
        input: usize,
        location: &Location,
        at_once: bool,
    ) -> Result<(), JobError> {
        let (shared, last) = (self.shared.clone(), self.state.references[input].last());
        let (references, time) =
            (&shared.references, last.map_or(Timestamp::DAWN, |last| last.from));
        let Some(found) = references.poll_snapshots((input, location), time, at_once) else {
            return Ok(());
        };
        let is_first =
            self.stamps[input].0.replace(None).is_none() && self.state.counts.events == 0;
        let (mut taken, mut trouble) = (Vec::new(), None);
        for snapshot in found.map_err(|error| trouble = Some(error)).unwrap_or_default() {
            let outcome = references.keep_snapshot(location, &snapshot).and_then(|hash| {
                let version = hash.map(|hash| Version { from: snapshot.from, hash });
                version
                    .map_or(Ok(()), |version| self.take_version(input, location, version, is_first))
            });
            match outcome {
                Ok(()) => taken.push(snapshot.entry),
                Err(error) => trouble = Some(error),
            }
        }
        references.note_taken(input, taken);
        shared
            .snapshot
            .lock()
            .reference_trouble
            .insert(input, trouble.as_ref().map(ToString::to_string));
        trouble.filter(|_| at_once).map_or(Ok(()), Err)
    }

    /// If a copy differs from the last version, has it apply from its time on, but only to rows
    /// later than any seen so far.
    /// The version that a new job starts with is read again too, to report its bad rows.
    fn take_version(
        &mut self,
        input: usize,
        location: &Location,
        Version { from, hash }: Version,
        is_first: bool,
    ) -> Result<(), JobError> {
        let (shared, program) = (self.shared.clone(), self.engine.rounds.program.clone());
        let is_new = self.state.references[input].last().is_none_or(|last| last.hash != hash);
        if !is_new && !is_first {
            return Ok(());
        }
        let mut rejects = Vec::new();
        let table = shared.references.read(&program, (input, location), hash, &mut rejects)?;
        if is_new {
            let from = self.next_unseen_time(input).max(from);
            tracing::info!(job = %shared.name, reference = %location, %from, "a new version applies");
            self.engine.load_reference(input, from, &table, &mut rejects);
            self.state.references[input].push(Version { from, hash });
        }
        let horizon = self.state.clocks.marks.iter().map(|marks| marks.horizon).min();
        let needed = horizon.unwrap_or(Timestamp::DAWN).plus(-shared.spec.plan.lookback());
        references::prune(&mut self.state.references[input], needed);
        self.engine.forget_references_before(needed);

        let mut book = RejectBook::new(&shared, &mut self.state.counts);
        let rejects = rejects.into_iter().map(|it| book.enter_reference(location, it)).collect();
        self.commit(vec![ChangeRows::default(); self.gates.len()], rejects)?;
        shared.references.sweep(&self.state.references)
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
        let last = self.state.references[input].last().map(|version| version.from);
        seen.chain(last).max().unwrap_or(Timestamp::DAWN)
    }
}
