//! Grouping: list every window, pick out its rows, and aggregate them afresh.

use std::collections::BTreeSet;

use freshet::data::{Origin, Ticks, Timestamp, Value, key};
use freshet::plan::{Group, Window};

use super::aggregates::{Sample, aggregate};
use super::{Evaluator, Row, split_by};

/// What a row brings to its group.
struct Member {
    time: Ticks,
    keys: Vec<Value>,
    /// One for each call.
    samples: Vec<Sample>,
}

impl Evaluator<'_> {
    pub(super) fn group(&mut self, group: &Group, rows: &[Row]) -> Vec<Row> {
        let members = self.each(rows, |this, row| {
            let samples = group.calls.iter().map(|call| this.sample(call, row));
            let samples = samples.collect::<Result<_, _>>()?;
            Ok(Member { time: row.time.0, keys: this.values(&group.keys, row)?, samples })
        });
        let own_windows = match group.window {
            Window::Session { partition, .. } => partition,
            _ => group.keys.len(),
        };
        let mut results = Vec::new();
        for timeline in split_by(members, |member| &member.keys[..own_windows]) {
            let times: Vec<_> = timeline.iter().map(|member| member.time).collect();
            for (start, end) in windows(group.window, &times) {
                let inside = timeline.iter().filter(|row| start < row.time && row.time <= end);
                for members in split_by(inside, |member| &member.keys) {
                    results.extend(self.summary(group, &members, Timestamp(end)));
                }
            }
        }
        results
    }

    fn summary(&mut self, group: &Group, members: &[&Member], time: Timestamp) -> Option<Row> {
        let mut values = members.iter().map(|member| &member.keys).max()?.clone();
        let leading = values.first().map_or(Value::Null, |first| key::canonical(first.view()));
        let hash = values.iter().fold(0, |seed, value| key::hash(value.view(), seed));
        let origin = Origin::group(leading.view(), hash, time);
        for (index, call) in group.calls.iter().enumerate() {
            let samples: Vec<_> = members.iter().map(|member| &member.samples[index]).collect();
            let result = |this: &Self| aggregate(call, &samples, &this.context);
            values.push(self.attempt((time, origin), result)?);
        }
        Some(Row { values, time, origin })
    }
}

/// The start and end of at least every window that holds one of the ascending `times`.
fn windows(window: Window, times: &[Ticks]) -> BTreeSet<(Ticks, Ticks)> {
    let times_and_exits = |size: Ticks| times.iter().flat_map(move |time| [*time, time + size]);
    match window {
        Window::Hopping { size, hop, offset } => (times.iter())
            .flat_map(|time| (time - offset) / hop..=(time + size - offset) / hop)
            .map(|count| offset + count * hop)
            .map(|end| (end - size, end))
            .collect(),
        Window::Sliding(size) => times_and_exits(size).map(|end| (end - size, end)).collect(),
        Window::Snapshot => times.iter().map(|time| (time - 1, *time)).collect(),
        Window::Session { timeout, max, .. } => (times.chunk_by(|a, b| b - a <= timeout))
            .flat_map(|run| sessions(run[0], run[run.len() - 1] + timeout, max))
            .collect(),
    }
}

/// Cuts up a run of rows that begins at `first` and times out at `timeout`.
fn sessions(first: Ticks, timeout: Ticks, max: Ticks) -> Vec<(Ticks, Ticks)> {
    let cuts = (first / max..).map(|count| count * max).filter(|cut| cut - first >= max);
    let cuts = cuts.take_while(|cut| *cut < timeout);
    let edges: Vec<_> = [first - 1].into_iter().chain(cuts).chain([timeout]).collect();
    edges.windows(2).map(|pair| (pair[0], pair[1])).collect()
}
