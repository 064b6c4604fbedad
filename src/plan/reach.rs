//! How far in time the influence of an event reaches.

use super::{AnalyticCall, Node, NodeId, Plan, Window};
use crate::data::Ticks;

impl Node {
    /// Whether it waits for time to pass before it gives a row.
    pub fn keeps_state(&self) -> bool {
        matches!(self, Node::Join(_) | Node::Group(_) | Node::Analytic(_) | Node::Pattern(_))
    }

    /// Whether it is a source with `TIMESTAMP BY`.
    pub fn is_timed(&self) -> bool {
        matches!(self, Node::Source(source) if source.time.is_some())
    }

    /// Whether it gathers rows in sessions.
    pub fn is_session(&self) -> bool {
        matches!(self, Node::Group(group) if matches!(group.window, Window::Session { .. }))
    }

    /// The time between its results, if it gives many for each row that it reads.
    pub fn pulse(&self) -> Option<Ticks> {
        match self {
            Node::Group(group) if let Window::Hopping { size, hop, .. } = group.window => {
                (size > hop).then_some(hop)
            }
            _ => None,
        }
    }

    /// How much older than a result the rows that decide it can be.
    pub fn lookback(&self) -> Ticks {
        match self {
            Node::Join(join) => {
                join.range.1.max(join.deadline.map_or(0, |(_, ticks)| ticks)).max(0)
                    - join.range.0.min(0)
            }
            Node::Group(group) => match group.window {
                Window::Hopping { size, .. } | Window::Sliding(size) => size,
                // A run of any length is first cut within twice `max`, and then at every multiple.
                Window::Session { timeout, max, .. } => 3 * max + timeout,
                Window::Snapshot => 0,
            },
            // A score draws on earlier scores, and whether it is flagged on earlier flags.
            Node::Analytic(analytic) if matches!(analytic.call, AnalyticCall::Anomaly { .. }) => {
                4 * analytic.duration
            }
            Node::Analytic(analytic) => analytic.duration,
            Node::Pattern(pattern) => pattern.duration,
            _ => 0,
        }
    }
}

impl Plan {
    /// How much older than a result the events that decide it can be.
    pub fn lookback(&self) -> Ticks {
        self.longest_path(Node::lookback)
    }

    /// The greatest sum of `length` along any path through the plan.
    pub fn longest_path(&self, length: impl Fn(&Node) -> Ticks) -> Ticks {
        let sums = self.nodes.iter().fold(Vec::<Ticks>::new(), |mut sums, node| {
            sums.push(
                node.inputs().into_iter().map(|id| sums[id]).max().unwrap_or(0) + length(node),
            );
            sums
        });
        sums.into_iter().max().unwrap_or(0)
    }

    /// For each node, whether `test` holds for it or for any node that leads to it.
    pub fn any_upstream(&self, test: impl Fn(&Node) -> bool) -> Vec<bool> {
        self.nodes.iter().fold(Vec::new(), |mut holds, node| {
            holds.push(test(node) || node.inputs().into_iter().any(|input| holds[input]));
            holds
        })
    }

    /// For each node, the number from 0 of the part of the plan that it is connected to.
    pub fn parts(&self) -> Vec<usize> {
        let mut firsts: Vec<NodeId> = (0..self.nodes.len()).collect();
        for (id, node) in self.nodes.iter().enumerate() {
            for input in node.inputs() {
                let (first, second) =
                    (firsts[id].min(firsts[input]), firsts[id].max(firsts[input]));
                firsts.iter_mut().filter(|own| **own == second).for_each(|own| *own = first);
            }
        }
        let leaders: Vec<_> = (0..firsts.len()).filter(|id| firsts[*id] == *id).collect();
        firsts.iter().map(|first| leaders.partition_point(|leader| leader < first)).collect()
    }
}
