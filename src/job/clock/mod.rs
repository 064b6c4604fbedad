//! Time for live inputs. It is always passed in, never read, so tests and replays control it.
//!
//! Each source has a [`Clock`]. The sources that meet in an operator make one *part* of the plan,
//! and share the least of their watermarks.

mod source;

use serde::{Deserialize, Serialize};

use self::source::Clock;
pub use self::source::EARLY_TOLERANCE;
use super::{OnLate, TimeSettings};
use crate::data::{Batch, Ticks, Timestamp};
use crate::dataflow::{Reason, Reject};
use crate::plan::{Node, NodeId, Plan};

/// How far one part of a plan has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Marks {
    /// Results before this have been given.
    pub watermark: Timestamp,
    /// Results before this are final.
    pub horizon: Timestamp,
}

impl Marks {
    pub const START: Marks = Marks { watermark: Timestamp::DAWN, horizon: Timestamp::DAWN };
    pub const END: Marks = Marks { watermark: Timestamp::NEVER, horizon: Timestamp::NEVER };
}

/// The present.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moment {
    pub wall: Timestamp,
    /// How long the job has run in all. Silence is measured by this, so it stops while the job does.
    pub uptime: Ticks,
}

/// How far one input has been read.
#[derive(Clone, Debug)]
pub(super) struct Progress {
    /// For each partition, whether it has events that have not been read.
    pub unread: Vec<bool>,
    /// For each partition of an outside source, whether that may have events which are not here.
    pub awaited: Vec<bool>,
    /// The other partitions have been read up to this time of arrival.
    pub settled: Timestamp,
    /// How far the job that writes this input had got, if one does.
    pub upstream: Option<Marks>,
}

impl Progress {
    /// That of an input whose one partition has been read up to `settled`.
    pub fn read_to(settled: Timestamp) -> Progress {
        Progress { unread: vec![false], awaited: vec![], settled, upstream: None }
    }

    fn is_behind(&self, partition: usize) -> bool {
        self.unread[partition] || self.awaited.get(partition) == Some(&true)
    }
}

/// Where a source's time comes from.
#[derive(Clone, Copy, Debug)]
pub(super) enum Rules {
    /// Its events, by these settings.
    Events(TimeSettings),
    /// The job whose results it reads.
    Upstream,
}

impl Rules {
    /// For a source with no `TIMESTAMP BY`, whose events are stamped with their arrival.
    const ARRIVALS: Rules = Rules::Events(TimeSettings {
        out_of_order: 0,
        on_late: OnLate::Adjust,
        revise_for: 0,
        late_arrival: Some(0),
    });
}

/// What never changes about the time of one source.
#[derive(Clone, Copy, Debug)]
pub(super) struct SourceTiming {
    pub node: NodeId,
    pub input: usize,
    pub part: usize,
    pub rules: Rules,
    width: usize,
}

/// What never changes about the time of a plan.
#[derive(Clone, Debug)]
pub(super) struct Timing {
    pub sources: Vec<SourceTiming>,
    /// For each node.
    pub parts: Vec<usize>,
}

impl Timing {
    /// `reads_job` tells which inputs are the results of another job.
    pub fn new(plan: &Plan, settings: TimeSettings, reads_job: impl Fn(usize) -> bool) -> Timing {
        let parts = plan.parts();
        let source = |(node, own): (NodeId, &Node)| {
            let Node::Source(source) = own else { return None };
            let rules = match source.time {
                Some(_) => Rules::Events(settings),
                None if reads_job(source.input) => Rules::Upstream,
                None => Rules::ARRIVALS,
            };
            Some(SourceTiming {
                node,
                input: source.input,
                part: parts[node],
                rules,
                width: plan.width(node),
            })
        };
        Timing { sources: plan.nodes.iter().enumerate().filter_map(source).collect(), parts }
    }

    pub fn start(&self) -> Clocks {
        let parts = self.parts.iter().max().map_or(0, |last| last + 1);
        Clocks {
            sources: vec![Clock::default(); self.sources.len()],
            marks: vec![Marks::START; parts],
            slowest: vec![None; parts],
        }
    }
}

/// The time of a plan.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Clocks {
    /// In the order of [`Timing::sources`].
    pub sources: Vec<Clock>,
    /// For each part. They never fall.
    pub marks: Vec<Marks>,
    /// For each part, the source whose watermark is least.
    pub slowest: Vec<Option<usize>>,
}

impl Clocks {
    /// Judges a partition's rows of source number `source`, whose first extra column is each row's
    /// arrival, as things stood at `marks`. Gives those kept, and how many got another time.
    pub fn admit(
        &mut self,
        timing: &Timing,
        (source, partition): (usize, usize),
        marks: &[Marks],
        rows: &Batch,
        rejects: &mut Vec<Reject>,
    ) -> (Batch, u64) {
        let SourceTiming { part, rules, width, .. } = timing.sources[source];
        match rules {
            Rules::Events(rules) => {
                self.sources[source].admit(&rules, (partition, marks[part]), (rows, width), rejects)
            }
            Rules::Upstream => (not_before(marks[part].horizon, rows, rejects), 0),
        }
    }

    /// Moves each part on, but not past its limit, and leaves at most `span` of it revisable.
    pub fn tick(
        &mut self,
        timing: &Timing,
        now: Moment,
        inputs: &[Progress],
        limits: &[Timestamp],
        span: Ticks,
    ) {
        let mut proposals = vec![Vec::new(); self.marks.len()];
        for (index, (source, clock)) in timing.sources.iter().zip(&mut self.sources).enumerate() {
            let progress = &inputs[source.input];
            let (watermark, behind) = match (source.rules, progress.upstream) {
                (Rules::Events(rules), _) if rules.on_late == OnLate::Revise => {
                    (clock.tick(&rules, now, progress), rules.revise_for)
                }
                (Rules::Events(rules), _) => (clock.tick(&rules, now, progress), 0),
                (Rules::Upstream, Some(marks)) if marks != Marks::START => {
                    (Some(marks.watermark), marks.watermark.0.saturating_sub(marks.horizon.0))
                }
                (Rules::Upstream, _) => {
                    (progress.unread.contains(&true).then_some(Timestamp::DAWN), 0)
                }
            };
            proposals[source.part].push((watermark, index, behind));
        }
        for (part, proposals) in proposals.into_iter().enumerate() {
            // A source that has had no event yet holds nothing back.
            let Some(&(Some(least), slowest, _)) = proposals.iter().filter(|p| p.0.is_some()).min()
            else {
                continue;
            };
            let behind = proposals.iter().map(|proposal| proposal.2).max().unwrap_or(0).min(span);
            let marks = &mut self.marks[part];
            marks.watermark = marks.watermark.max(least.min(limits[part]));
            marks.horizon = marks.horizon.max(marks.watermark.plus(-behind));
            self.slowest[part] = Some(slowest);
        }
    }
}

/// Sets aside the rows stamped before `horizon`.
pub(super) fn not_before(horizon: Timestamp, rows: &Batch, rejects: &mut Vec<Reject>) -> Batch {
    rows.filter(|row| {
        let in_time = rows.times[row] >= horizon;
        if !in_time {
            let what = if rows.diffs[row] < 0 { "retraction" } else { "event" };
            let message = format!("the {what} came when results before {horizon} were final");
            rejects
                .push(Reject { diff: 1, ..Reject::of_row(rows, row, Reason::OutOfOrder, message) });
        }
        in_time
    })
}
