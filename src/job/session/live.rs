//! A session whose watermark follows its events and a wall clock, by a job's `[time]` settings.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::clock::Clock;
use super::rounds::Rounds;
use super::{Changes, SessionError, SessionOptions};
use crate::data::{Record, Ticks, Timestamp};
use crate::dataflow::Revision;
use crate::job::{OnLate, TimeSettings};
use crate::plan::{Node, NodeId, Plan};

/// A running query that keeps time as a live job does.
///
/// You say what time it is, so a test of silence or lateness needs no sleep. The wall clock never
/// runs backwards: an earlier time counts as the latest one given.
pub struct LiveSession {
    rounds: Rounds,
    clocks: BTreeMap<NodeId, Clock>,
    /// For each node, the first node that it is connected to. Connected nodes share a watermark.
    leaders: Vec<NodeId>,
    /// For each leader, the watermark up to which results have been given.
    delivered: Vec<Timestamp>,
    revise_for: Ticks,
    now: Timestamp,
}

impl LiveSession {
    pub(super) fn new(
        plan: Arc<Plan>,
        options: SessionOptions,
        time: TimeSettings,
    ) -> Result<LiveSession, SessionError> {
        let clock = |(id, node): (NodeId, &Node)| match node {
            Node::Source(source) if source.time.is_some() => Some((id, Clock::new(time))),
            Node::Source(_) => Some((id, Clock::of_arrivals())),
            _ => None,
        };
        let (revision, revise_for) = match time.on_late {
            OnLate::Revise => (Revision::LateEvents, time.revise_for),
            OnLate::Adjust | OnLate::Reject => (Revision::None, 0),
        };
        Ok(LiveSession {
            clocks: plan.nodes.iter().enumerate().filter_map(clock).collect(),
            leaders: leaders(&plan),
            delivered: vec![Timestamp::DAWN; plan.nodes.len()],
            rounds: Rounds::new(plan, options, revision)?,
            revise_for,
            now: Timestamp(0),
        })
    }

    /// Adds the events of one message, which arrived at `arrival`, to the stream called `input`.
    /// They take effect at the next [`tick`](Self::tick).
    pub fn send(
        &mut self,
        input: &str,
        events: impl IntoIterator<Item = Record>,
        arrival: Timestamp,
    ) -> Result<(), SessionError> {
        let (input, now) = (self.rounds.stream(input)?, self.now.max(arrival));
        let events: Vec<_> = events
            .into_iter()
            .map(|event| self.rounds.admit(event, now))
            .collect::<Result<_, _>>()?;
        self.now = now.min(Timestamp::LAST);
        for (source, rows) in self.rounds.stamp(input, &events) {
            let (width, delivered) =
                (self.rounds.program.plan.width(source), self.delivered[self.leaders[source]]);
            if let Some(clock) = self.clocks.get_mut(&source).filter(|_| !rows.is_empty()) {
                let rows = clock.admit(&rows, width, self.now, delivered, &mut self.rounds.rejects);
                self.rounds.gathered.push((source, rows));
            }
        }
        Ok(())
    }

    /// Moves the wall clock on to `now`, and gives what has changed.
    pub fn tick(&mut self, now: Timestamp) -> Result<Changes, SessionError> {
        self.now = self.now.max(now).min(Timestamp::LAST);
        // A source that has had no event yet holds nothing back.
        let mut least = BTreeMap::new();
        for (source, clock) in &mut self.clocks {
            if let Some(watermark) = clock.tick(self.now) {
                let shared = least.entry(self.leaders[*source]).or_insert(watermark);
                *shared = watermark.min(*shared);
            }
            clock.tidy();
        }
        for (leader, watermark) in least {
            self.delivered[leader] = self.delivered[leader].max(watermark);
        }
        self.rounds.run(|id| {
            let watermark = self.delivered[self.leaders[id]];
            (watermark, watermark.plus(-self.revise_for))
        })
    }

    /// Ends the input: every window closes, and every join gives its unmatched rows.
    pub fn finish(mut self) -> Result<Changes, SessionError> {
        self.rounds.run(|_| (Timestamp::NEVER, Timestamp::NEVER))
    }
}

fn leaders(plan: &Plan) -> Vec<NodeId> {
    let mut leaders: Vec<_> = (0..plan.nodes.len()).collect();
    for (id, node) in plan.nodes.iter().enumerate() {
        for input in node.inputs() {
            let (first, second) =
                (leaders[id].min(leaders[input]), leaders[id].max(leaders[input]));
            leaders
                .iter_mut()
                .filter(|leader| **leader == second)
                .for_each(|leader| *leader = first);
        }
    }
    leaders
}
