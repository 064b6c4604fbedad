//! The first state of a new job, or of a job whose query has changed.
//!
//! Either starts to read early enough to fill its windows, and notes for each output which rows are
//! not its to give. From then on it is an ordinary run, so a crash halfway needs nothing special.

use super::feed::{Feed, Parcel};
use super::references::{References, Version};
use super::snapshots::is_shelved;
use super::spec::{Source, Spec};
use super::state::{Counts, Offsets, OutputState, Predecessor, State};
use super::{JobError, now};
use crate::data::{Ticks, Timestamp, format_duration};
use crate::dataflow::Revision;
use crate::job::Start;
use crate::job::clock::EARLY_TOLERANCE;
use crate::job::journal::Journal;
use crate::plan::{Node, Window};

/// A job as it stands before its query changes.
pub(super) struct Old<'a> {
    pub spec: &'a Spec,
    pub state: &'a State,
    pub journal: &'a Journal,
}

/// The state in which a new job begins.
pub(super) fn of_new_job(spec: &Spec, references: &References) -> Result<State, JobError> {
    let mut state = blank(spec, references)?;
    let (from, before) = match spec.definition.start {
        None | Some(Start::Earliest) => (Timestamp::DAWN, Predecessor::Unwanted),
        Some(Start::At(time)) => (time, Predecessor::Unwanted),
        Some(Start::Now) => {
            state.cut =
                each_feed(spec, |feed| Ok(feed.heads().0.iter().map(|kept| kept.end).collect()))?;
            (now(), Predecessor::Immediate)
        }
    };
    // What a source has from before the start is not in its inbox yet, and so not before the cut.
    let fetches_history = spec.feeds().any(|(_, feed)| feed.inbox().is_some())
        && spec.outputs.iter().any(|planned| planned.waits);
    for (output, planned) in state.outputs.iter_mut().zip(&spec.outputs) {
        let before = if planned.waits || fetches_history { Predecessor::Unwanted } else { before };
        (output.final_before, output.before) = (from, before);
    }
    begin_reading(spec, &mut state, None)?;
    Ok(state)
}

/// The state in which a new query takes over, at the watermark that the old one had reached.
pub(super) fn of_change(
    spec: &Spec,
    references: &References,
    old: &Old<'_>,
) -> Result<State, JobError> {
    let mut state = blank(spec, references)?;
    (state.counts, state.uptime, state.frozen) =
        (old.state.counts.clone(), old.state.uptime, old.state.frozen.clone());
    state.cut = each_feed(spec, |feed| {
        let heads = || feed.heads().0.iter().map(|kept| kept.end).collect();
        let read = |input: usize| {
            old.state.ends[input]
                .iter()
                .zip(&old.state.cut[input])
                .map(|(a, b)| *a.max(b))
                .collect()
        };
        Ok(old.input_of(feed).map_or_else(heads, read))
    })?;
    for (at, output) in state.outputs.iter_mut().enumerate() {
        *output = old.hand_over(&spec.plan.outputs[at].name).unwrap_or(OutputState {
            final_before: old.least_watermark(),
            before: Predecessor::Waited,
            ..output.clone()
        });
    }
    for (source, clock) in state.clocks.sources.iter_mut().enumerate() {
        let same = (0..old.spec.timing.sources.len())
            .find(|own| old.spec.identity(*own) == spec.identity(source));
        clock.pace = same.map_or(clock.pace, |own| old.state.clocks.sources[own].pace);
    }
    for (input, location) in spec.references() {
        if let Some((own, _)) = old.spec.references().find(|(_, own)| *own == location) {
            state.references[input] = old.state.references[own].clone();
        }
    }
    begin_reading(spec, &mut state, Some(old))?;
    Ok(state)
}

impl Old<'_> {
    fn input_of(&self, feed: &Feed) -> Option<usize> {
        self.spec.feeds().find(|(_, own)| own.url() == feed.url()).map(|(input, _)| input)
    }

    fn least_watermark(&self) -> Timestamp {
        self.state.clocks.marks.iter().map(|marks| marks.watermark).min().unwrap_or(Timestamp::DAWN)
    }

    fn hand_over(&self, name: &str) -> Option<OutputState> {
        let at = self.spec.output(name).ok()?;
        let (planned, output) = (&self.spec.outputs[at], &self.state.outputs[at]);
        let watermark = self.state.clocks.marks[planned.part].watermark;
        let before = match planned.waits {
            _ if self.state.is_rebuilding()
                || output.before == Predecessor::Unwanted && watermark < output.final_before =>
            {
                output.before
            }
            true => Predecessor::Waited,
            false => Predecessor::Immediate,
        };
        Some(OutputState {
            final_before: output.final_before.max(watermark),
            before,
            ..output.clone()
        })
    }

    /// Where its own recovery would start, if no row before that has a time of `since` or later.
    fn offsets_before(
        &self,
        spec: &Spec,
        feed: &Feed,
        since: Timestamp,
    ) -> Result<Option<Vec<u64>>, JobError> {
        let known = |source| {
            (0..self.spec.timing.sources.len())
                .any(|own| self.spec.identity(own) == spec.identity(source))
        };
        let (Some(input), true) = (self.input_of(feed), (0..spec.timing.sources.len()).all(known))
        else {
            return Ok(None);
        };
        if self.journal.range().end <= self.state.replay_from {
            return Ok(None);
        }
        let mut checkpoint = State::at(self.journal, self.state.replay_from)?;
        Ok(checkpoint
            .greatest
            .iter()
            .all(|greatest| *greatest < since)
            .then(|| checkpoint.ends.swap_remove(input)))
    }
}

fn each_feed(
    spec: &Spec,
    offsets: impl Fn(&Feed) -> Result<Vec<u64>, JobError>,
) -> Result<Offsets, JobError> {
    (0..spec.sources.len()).map(|input| spec.feed(input).map_or(Ok(vec![]), &offsets)).collect()
}

fn blank(spec: &Spec, references: &References) -> Result<State, JobError> {
    let (clocks, program) = (spec.timing.start(), spec.program(Revision::None));
    let first_version = |(input, source): (usize, &Source)| {
        let Source::Reference(location) = source else { return Ok(vec![]) };
        if is_shelved(location) {
            return references.first_snapshots(spec, &program, (input, location));
        }
        let hash = references.capture(location)?;
        references.read(&program, (input, location), hash, &mut vec![])?;
        Ok(vec![Version { from: Timestamp::DAWN, hash }])
    };
    let references =
        spec.sources.iter().enumerate().map(first_version).collect::<Result<_, JobError>>()?;
    let output = OutputState {
        final_before: Timestamp::DAWN,
        before: Predecessor::Unwanted,
        added: 0,
        retracted: 0,
        suppressed: 0,
    };
    let none = each_feed(spec, |feed| Ok(vec![0; feed.heads().0.len()]))?;
    Ok(State {
        ends: none.clone(),
        steps: vec![],
        replay_from: 0,
        uptime: 0,
        greatest: vec![Timestamp::DAWN; clocks.marks.len()],
        upstream: vec![None; spec.sources.len()],
        floors: vec![Timestamp::DAWN; spec.sources.len()],
        span: Ticks::MAX,
        references,
        cut: none,
        outputs: vec![output; spec.outputs.len()],
        frozen: vec![],
        clocks,
        counts: Counts::default(),
    })
}

/// Sets where each partition is first read: early enough for every row that is the job's to give.
fn begin_reading(spec: &Spec, state: &mut State, old: Option<&Old<'_>>) -> Result<(), JobError> {
    let first = state
        .outputs
        .iter()
        .zip(&spec.outputs)
        .filter(|(output, planned)| output.needs_history(planned))
        .map(|(output, _)| output.final_before)
        .min();
    let Some(first) = first else {
        state.ends.clone_from(&state.cut);
        return Ok(());
    };
    for (input, feed) in spec.feeds() {
        let start_for = |lookback: Ticks| -> Result<(Vec<u64>, bool), JobError> {
            let since = first.plus(-lookback);
            let by_arrival = feed.offsets_at(since.plus(-EARLY_TOLERANCE))?;
            Ok(match old.map(|old| old.offsets_before(spec, feed, since)).transpose()?.flatten() {
                Some(known) => {
                    (by_arrival.iter().zip(known).map(|(a, b)| b.max(*a)).collect(), true)
                }
                None => {
                    let is_whole = by_arrival
                        .iter()
                        .zip(feed.heads().0)
                        .all(|(start, kept)| kept.start == 0 || *start > kept.start);
                    (by_arrival, is_whole)
                }
            })
        };
        // A session can be weeks long, but hardly ever is.
        let likely = spec.plan.longest_path(|node| match node {
            Node::Group(group) if let Window::Session { timeout, .. } = group.window => timeout,
            _ => node.lookback(),
        });
        if old.is_some_and(|old| old.input_of(feed).is_some())
            && first != Timestamp::DAWN
            && !matches!(feed, Feed::Job { .. })
            && !start_for(likely)?.1
        {
            let message = format!(
                "the new query looks back {}, and {} no longer reaches that far; nothing was changed",
                format_duration(likely),
                feed.url()
            );
            return Err(JobError::conflict(message)
                .hint("create it as a new job, whose first windows will be partial"));
        }
        state.ends[input] = start_for(spec.plan.lookback())?.0;
        if old.is_some() || spec.definition.start == Some(Start::Now) {
            state.ends[input]
                .iter_mut()
                .zip(&state.cut[input])
                .for_each(|(start, cut)| *start = (*start).min(*cut));
        }
        state.floors[input] = floor(feed, state.ends[input][0])?;
    }
    Ok(())
}

/// Another job's changes, taken up part of the way through, could retract rows that were never read.
/// Those all lie before the watermark of the first commit that is read.
fn floor(feed: &Feed, start: u64) -> Result<Timestamp, JobError> {
    if start == 0 || !matches!(feed, Feed::Job { .. }) {
        return Ok(Timestamp::DAWN);
    }
    let first = feed.read(0, start..start + 1, 0)?.parcels;
    Ok(first.first().and_then(Parcel::marks).map_or(Timestamp::DAWN, |marks| marks.watermark))
}
