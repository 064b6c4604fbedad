//! From what a job's thread last told of itself to its status.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::engine::Engine;
use super::entry::Entry;
use super::feed::{Feed, Parcel};
use super::now;
use super::spec::Spec;
use super::state::State;
use crate::data::{Dates, Record, SECOND, Ticks, Timestamp, format_duration};
use crate::dataflow::{Holding, Reason};
use crate::format::Decoder;
use crate::job::clock::Rules;
use crate::job::unseen;
use crate::plan::{Node, NodeStats, titles};

use super::status::{
    InputStatus, JobStatus, Lag, Missed, OperatorStatus, OutputStatus, ProcessStatus,
};

#[derive(Clone)]
pub(super) enum Phase {
    /// With the share that is done.
    Recovering(f64),
    Running,
    /// It cannot commit for now.
    Stalled(String),
    Stopped,
    Failed(String),
}

/// What a job's thread last told of itself.
#[derive(Clone)]
pub(super) struct Snapshot {
    pub phase: Phase,
    pub state: State,
    /// For each part.
    pub due: Vec<Timestamp>,
    /// For each reference input, why its file could not be taken.
    pub reference_trouble: BTreeMap<usize, Option<String>>,
    /// Where it runs, and why any worker is left out.
    pub processes: Vec<ProcessStatus>,
    pub team_warnings: Vec<String>,
    nodes: Vec<(Holding, NodeStats)>,
    dates: Vec<Arc<Dates>>,
    /// For each input, for each path, whether any event has had it.
    seen: Vec<Vec<bool>>,
}

impl Snapshot {
    pub fn new(state: State) -> Snapshot {
        Snapshot {
            phase: Phase::Stopped,
            state,
            due: vec![],
            reference_trouble: BTreeMap::new(),
            processes: vec![],
            team_warnings: vec![],
            nodes: vec![],
            dates: vec![],
            seen: vec![],
        }
    }

    pub fn observe(&mut self, engine: &Engine, nodes: Vec<(Holding, NodeStats)>) {
        self.seen.clone_from(&engine.seen);
        (self.nodes, self.dates) = (nodes, engine.rounds.program.dates.clone());
    }
}

fn shown(time: Timestamp) -> Option<String> {
    (Timestamp(0)..=Timestamp::LAST).contains(&time).then(|| time.to_string())
}

impl JobStatus {
    pub(super) fn broken(name: &str, cause: String) -> JobStatus {
        JobStatus {
            name: name.into(),
            state: "failed",
            error: Some(cause),
            waiting_on: "the job could not be opened".into(),
            ..JobStatus::default()
        }
    }
}

impl Entry {
    pub fn status(&self) -> JobStatus {
        let (spec, snapshot) = (&self.shared.spec, self.shared.snapshot.lock().clone());
        let (state, counts) = (&snapshot.state, &snapshot.state.counts);
        let input = |(at, feed): (usize, &Feed)| InputStatus {
            name: spec.plan.inputs[at].name.clone(),
            url: feed.url(),
            offsets: state.ends[at].clone(),
            lag: lag(feed, &state.ends[at]),
            error: feed.inbox().and_then(|inbox| inbox.standing().trouble),
        };
        let inputs: Vec<_> = spec.feeds().map(input).collect();
        // A statement that waits for nothing says little about the job's time.
        let waits =
            |at: &usize| spec.outputs[*at].waits || spec.outputs.iter().all(|output| !output.waits);
        let leading = (0..spec.outputs.len())
            .filter(waits)
            .min_by_key(|at| state.marks_of(spec, *at).watermark)
            .unwrap_or(0);
        let (name, error) = match &snapshot.phase {
            Phase::Recovering(_) => ("recovering", None),
            Phase::Running => ("running", None),
            Phase::Stalled(cause) => ("running", Some(cause.clone())),
            Phase::Stopped => ("stopped", None),
            Phase::Failed(cause) => ("failed", Some(cause.clone())),
        };
        let (outputs, mut rejected) = (self.outputs(state), counts.rejected.clone());
        let refused = outputs.iter().flat_map(|it| &it.sink).map(|sink| sink.set_aside).sum();
        rejected.extend((refused > 0).then_some((Reason::Sink, refused)));
        let watermark = state.marks_of(spec, leading).watermark;
        JobStatus {
            name: self.shared.name.clone(),
            state: name,
            error,
            watermark: shown(watermark),
            watermark_delay: shown(watermark)
                .map(|_| (now().0 - watermark.0) as f64 / SECOND as f64),
            horizon: shown(state.marks_of(spec, leading).horizon),
            final_before: shown(state.outputs[leading].final_before),
            waiting_on: waiting_on(spec, &snapshot, spec.outputs[leading].part),
            next_result_at: snapshot
                .due
                .iter()
                .min()
                .and_then(|due| shown(state.outputs[leading].final_before.max(*due))),
            events_in: counts.events,
            rejected,
            adjusted: counts.adjusted,
            lag: inputs.iter().fold(Lag::default(), |sum, input| Lag {
                events: sum.events + input.lag.events,
                seconds: sum.seconds.max(input.lag.seconds),
            }),
            memory_bytes: snapshot.nodes.iter().map(|(held, _)| held.bytes as u64).sum(),
            inputs,
            outputs,
            processes: snapshot.processes.clone(),
            operators: operators(spec, &snapshot.nodes),
            missed: counts.missed.as_ref().map(|(range, events)| {
                let (from, to) = (range.start.to_string(), range.end.to_string());
                Missed {
                    repair: format!(
                        "freshet run job://{} --from {from} --to {to}",
                        self.shared.name
                    ),
                    from,
                    to,
                    events: *events,
                }
            }),
            warnings: warnings(spec, &snapshot),
        }
    }

    fn outputs(&self, state: &State) -> Vec<OutputStatus> {
        let (spec, sinks) = (&self.shared.spec, self.sinks.lock());
        let status = |(at, output): (usize, &super::state::OutputState)| OutputStatus {
            name: spec.plan.outputs[at].name.clone(),
            watermark: shown(state.marks_of(spec, at).watermark),
            final_before: shown(output.final_before),
            revisable: spec.outputs[at].habits.revisable,
            added: output.added,
            retracted: output.retracted,
            suppressed: output.suppressed,
            sink: sinks.get(at).and_then(|sink| Some(sink.as_ref()?.status())),
        };
        state.outputs.iter().enumerate().map(status).collect()
    }
}

fn lag(feed: &Feed, ends: &[u64]) -> Lag {
    let at_source = feed.inbox().map_or(0, |inbox| inbox.standing().backlog);
    let mut lag = Lag { events: at_source, seconds: 0.0 };
    for (partition, (kept, next)) in
        feed.heads().0.iter().zip(ends).enumerate().filter(|(_, (kept, next))| **next < kept.end)
    {
        let is_job = matches!(feed, Feed::Job { .. });
        let parcels = feed
            .read(partition, *next..kept.end, if is_job { 1 << 16 } else { 0 })
            .map_or(vec![], |read| read.parcels);
        let empty = parcels.iter().filter(|parcel| parcel.events() == 0).count() as u64;
        lag.events += kept.end - next - empty;
        let waited = parcels
            .iter()
            .find(|parcel| parcel.events() > 0)
            .map_or(0, |first| now().0 - first.arrival().0);
        lag.seconds = lag.seconds.max(waited as f64 / SECOND as f64);
    }
    lag
}

fn operators(spec: &Spec, nodes: &[(Holding, NodeStats)]) -> Vec<OperatorStatus> {
    let of = |id: usize| nodes.get(id).cloned().unwrap_or((Holding::NOTHING, NodeStats::default()));
    let status = |(id, operator): (usize, String)| {
        let (inputs, (held, stats)) = (spec.plan.nodes[id].inputs(), of(id));
        let rows_in = if inputs.is_empty() {
            stats.rows
        } else {
            inputs.into_iter().map(|input| of(input).1.rows).sum()
        };
        OperatorStatus {
            operator,
            rows_in,
            rows_out: stats.rows,
            state_rows: held.rows,
            state_bytes: held.bytes,
        }
    };
    titles(&spec.plan).into_iter().enumerate().map(status).collect()
}

fn waiting_on(spec: &Spec, Snapshot { phase, state, .. }: &Snapshot, part: usize) -> String {
    match phase {
        Phase::Recovering(done) => return format!("recovery, which is {:.0}% done", done * 100.0),
        Phase::Stalled(_) => return "room on the disk".into(),
        Phase::Stopped | Phase::Failed(_) => return "being started".into(),
        Phase::Running if state.is_rebuilding() => {
            return "earlier events, which are being read to fill its windows".into();
        }
        Phase::Running => {}
    }
    let sources = spec.timing.sources.iter().filter(|source| source.part == part);
    if let Some(hold) = sources.filter_map(|source| spec.feed(source.input)).find_map(outage) {
        return hold;
    }
    let first = spec.timing.sources.iter().position(|source| source.part == part).unwrap_or(0);
    let slowest = state.clocks.slowest[part];
    let (source, clock) = (
        &spec.timing.sources[slowest.unwrap_or(first)],
        &state.clocks.sources[slowest.unwrap_or(first)],
    );
    let Some(feed) = spec.feed(source.input) else { return String::new() };
    let (url, kept) = (feed.url(), feed.heads().0);
    let behind = feed.inbox().map_or(vec![false; kept.len()], |inbox| inbox.standing().behind);
    let unread =
        (0..kept.len()).filter(|at| behind[*at] || state.ends[source.input][*at] < kept[*at].end);
    match (source.rules, unread.min_by_key(|partition| clock.reached(*partition))) {
        (Rules::Upstream, _) => format!("the watermark of {url}"),
        (_, Some(partition)) => format!("unread events in partition {partition} of {url}"),
        _ if slowest.is_none() => {
            format!("the first event of {url} whose timestamp is usable and not in the future")
        }
        (Rules::Events(rules), _) => match rules.late_arrival {
            Some(0) => format!("the clock: events of {url} are stamped as they arrive"),
            Some(ticks) => format!(
                "later events of {url}, or the clock less late_arrival = {}",
                format_duration(ticks)
            ),
            None => format!(
                "later events of {url}, which it trails by out_of_order = {}; in silence it moves with the clock",
                format_duration(rules.out_of_order)
            ),
        },
    }
}

/// What there is to wait for, if a feed's source is out of reach.
fn outage(feed: &Feed) -> Option<String> {
    let standing = feed.inbox()?.standing();
    (standing.is_connecting || standing.trouble.is_some())
        .then(|| format!("a connection to {}; time stands still until there is one", feed.url()))
}

fn warnings(spec: &Spec, snapshot: &Snapshot) -> Vec<String> {
    let (state, time) = (&snapshot.state, &spec.definition.time);
    let mut warnings: Vec<_> = spec.plan.warnings.iter().map(ToString::to_string).collect();
    warnings.extend(
        snapshot
            .reference_trouble
            .values()
            .flatten()
            .map(|cause| format!("{cause}; the version before it still applies")),
    );
    warnings.extend(
        snapshot.dates.iter().filter_map(|dates| dates.contradiction().or_else(|| dates.doubt())),
    );
    warnings.extend_from_slice(&snapshot.team_warnings);
    let inboxes = spec.feeds().filter_map(|(_, feed)| Some(feed.inbox()?.standing()));
    warnings.extend(inboxes.flat_map(|it| it.warnings.into_iter().chain(it.trouble)));
    if state.counts.lost > 0 {
        warnings
            .push(format!("a size limit removed {} events that the job needed", state.counts.lost));
    }
    if state.span < time.revise_for {
        let span: Ticks = state.span / SECOND * SECOND;
        warnings.push(format!("to stay within memory_limit, late events correct results for {} rather than revise_for = {}", format_duration(span), format_duration(time.revise_for)));
    }
    let late = [Reason::LateArrival, Reason::OutOfOrder]
        .map(|reason| state.counts.rejected.get(&reason).copied().unwrap_or(0));
    if 2 * (state.counts.adjusted + late[0] + late[1]) > state.counts.events {
        let setting = if time.late_arrival.is_some() {
            "late_arrival"
        } else if time.on_late == crate::job::OnLate::Revise {
            "revise_for"
        } else {
            "out_of_order"
        };
        warnings.push(format!("most events were set aside or given another time; for old or disordered data, raise `{setting}`"));
    }
    if state.outputs.iter().any(|output| output.suppressed > 0 && output.added == 0) {
        warnings.push("there are results, but all are stamped before the job's `start`".into());
    }
    for ((input, feed), seen) in
        spec.feeds().filter_map(|feed| Some((feed, snapshot.seen.get(feed.0)?)))
    {
        let has_rows = |(node, (_, stats)): (&Node, &(Holding, NodeStats))| {
            matches!(node, Node::Source(source) if source.input == input) && stats.rows > 0
        };
        if spec.plan.nodes.iter().zip(&snapshot.nodes).any(has_rows)
            || state.counts.rejected.contains_key(&Reason::Timestamp)
        {
            let doubts = unseen::warnings(&spec.plan.inputs[input], seen.iter().copied(), || {
                latest_events(feed)
            });
            warnings.extend(doubts.iter().map(ToString::to_string));
        }
    }
    warnings
}

fn latest_events(feed: &Feed) -> Vec<Record> {
    let kept = feed.heads().0.into_iter().enumerate().find(|(_, kept)| !kept.is_empty());
    let read =
        kept.and_then(|(partition, kept)| feed.read(partition, kept.end - 1..kept.end, 0).ok());
    let Some(Parcel::Message(message)) = read.and_then(|mut read| read.parcels.pop()) else {
        return vec![];
    };
    unseen::records(&message.events(&mut Decoder::new(&[vec![]])))
}
