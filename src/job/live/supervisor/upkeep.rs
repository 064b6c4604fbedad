//! What a job looks after between rounds: its memory, and its reference data.

use super::Supervisor;
use crate::data::{SECOND, Ticks, Timestamp, format_duration};
use crate::dataflow::Holding;
use crate::job::journal::ChangeRows;
use crate::job::live::JobError;
use crate::job::live::references::{self, Version};
use crate::job::live::rejects::RejectBook;
use crate::plan::Node;
use std::time::Instant;

impl Supervisor {
    /// Looks at reference files, and at the memory in use. Past a quarter of its limit, the job gives
    /// up some of its horizon; only if it still passes the limit does it fail.
    pub(super) fn review(&mut self) -> Result<(), JobError> {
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
        self.shared.snapshot.lock().observe(&self.engine, nodes);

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
            shared
                .snapshot
                .lock()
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
}
