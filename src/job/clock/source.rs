//! The live clock of one source: its verdict on each event, and the watermark that it proposes.
//!
//! By default the watermark trails the greatest event time by `out_of_order`, never passes the wall
//! clock less that, and in silence moves on at the wall clock's pace. With `late_arrival` set, the
//! rules are Azure Stream Analytics' own.
//!
//! Invariant: a verdict depends only on the partition's earlier events, their logged arrival times,
//! and the [`Marks`] given. So a replay that is given the same marks reaches the same verdicts.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Marks, Moment, Progress};
use crate::data::key::{self, Key};
use crate::data::{Batch, MINUTE, Ticks, Timestamp, ValueRef, format_duration};
use crate::dataflow::{Reason, Reject};
use crate::job::{OnLate, TimeSettings};

/// How far an event may be dated after its arrival.
pub const EARLY_TOLERANCE: Ticks = 5 * MINUTE;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Clock {
    pub pace: Pace,
    partitions: Vec<Partition>,
    /// The uptime at the last tick.
    #[serde(skip)]
    ticked: Option<Ticks>,
}

/// What moves time on under the default rules.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Pace {
    /// The greatest event time that was not in the future when it arrived.
    greatest: Option<Timestamp>,
    /// The uptime at which silence began; `None` if there has been an event since the last tick.
    silent_since: Option<Ticks>,
    /// The first time still in the future among the events since `greatest` last rose.
    ahead: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Partition {
    watermark: Option<Timestamp>,
    /// The watermarks of the substreams that are ahead of the partition's.
    substreams: BTreeMap<Key, Timestamp>,
}

type Verdict = Result<Timestamp, (Reason, String)>;

impl Clock {
    /// How far a partition's own events have taken it.
    pub fn reached(&self, partition: usize) -> Timestamp {
        self.partitions.get(partition).and_then(|own| own.watermark).unwrap_or(Timestamp::DAWN)
    }

    fn partition(&mut self, index: usize) -> &mut Partition {
        self.partitions.resize_with(self.partitions.len().max(index + 1), Partition::default);
        &mut self.partitions[index]
    }

    /// The watermark that this source proposes, if it has any say yet.
    pub(super) fn tick(
        &mut self,
        rules: &TimeSettings,
        now: Moment,
        progress: &Progress,
    ) -> Option<Timestamp> {
        let partitions = 0..progress.unread.len();
        if let Some(tolerance) = rules.late_arrival {
            for index in partitions.clone() {
                let own = self.partition(index);
                if !progress.is_behind(index) {
                    own.watermark = own.watermark.max(Some(progress.settled.plus(-tolerance)));
                }
                own.substreams.retain(|_, watermark| Some(*watermark) > own.watermark);
            }
            return partitions.map(|index| self.reached(index)).min();
        }
        let held_back = partitions
            .filter(|index| progress.is_behind(*index))
            .map(|index| self.reached(index))
            .min();
        let pace = &mut self.pace;
        if let Some(due) = pace.ahead.take_if(|time| *time <= now.wall) {
            (pace.greatest, pace.silent_since) =
                (Some(due), Some(now.uptime - (now.wall.0 - due.0)));
        }
        // While a source is awaited, silence neither ends nor grows.
        let elapsed = now.uptime - self.ticked.replace(now.uptime).unwrap_or(now.uptime);
        let pause = if progress.awaited.contains(&true) { elapsed } else { 0 };
        let silent_since = pace.silent_since.filter(|_| !progress.unread.contains(&true));
        let since = silent_since.map_or(now.uptime, |since| since + pause);
        pace.silent_since = Some(since);
        let free = pace.greatest.map(|greatest| {
            greatest.plus(now.uptime - since).min(now.wall).plus(-rules.out_of_order)
        });
        free.into_iter().chain(held_back).min()
    }

    /// Judges the rows of one partition. Column `width` holds each row's arrival, and those after it
    /// the keys of `OVER`. Gives the rows that are kept, with their final times, and how many of
    /// those were changed.
    pub(super) fn admit(
        &mut self,
        rules: &TimeSettings,
        (partition, given): (usize, Marks),
        (rows, width): (&Batch, usize),
        rejects: &mut Vec<Reject>,
    ) -> (Batch, u64) {
        let keys = &rows.columns[width + 1..];
        let by_substream =
            !keys.is_empty() && rules.on_late != OnLate::Revise && rules.late_arrival.is_some();
        let (mut kept, mut times, mut adjusted) =
            (Vec::with_capacity(rows.len()), Vec::with_capacity(rows.len()), 0);
        let (mut message, mut before) = (None, given);
        for (row, &time) in rows.times.iter().enumerate() {
            let ValueRef::Time(arrival) = rows.columns[width].get(row) else { continue };
            let substream = by_substream.then(|| key::of_row(keys, row));
            // Only Azure's rules let the events of one message make each other late.
            if message.replace(arrival) != Some(arrival) || rules.late_arrival.is_some() {
                let own = substream
                    .as_ref()
                    .and_then(|key| self.partition(partition).substreams.get(key).copied());
                before.watermark = given
                    .watermark
                    .max(self.reached(partition))
                    .max(own.unwrap_or(Timestamp::DAWN));
            }
            match judge(rules, time, arrival, before) {
                Ok(given_time) => {
                    self.follow(rules, partition, given_time, arrival, substream);
                    adjusted += u64::from(given_time != time);
                    kept.push(row as u32);
                    times.push(given_time);
                }
                Err((reason, cause)) => {
                    let message = format!("the event of {time} arrived at {arrival}, {cause}");
                    rejects.push(Reject { diff: 1, ..Reject::of_row(rows, row, reason, message) });
                }
            }
        }
        let rows = if kept.len() == rows.len() { rows.clone() } else { rows.take(&kept) };
        (Batch { times: Arc::new(times), ..rows }, adjusted)
    }

    /// Lets an accepted event move time on.
    #[inline]
    fn follow(
        &mut self,
        rules: &TimeSettings,
        partition: usize,
        time: Timestamp,
        arrival: Timestamp,
        substream: Option<Key>,
    ) {
        let trailing = time.plus(-rules.out_of_order);
        let reached = match (rules.late_arrival, substream) {
            (Some(tolerance), None) => trailing.max(arrival.plus(-tolerance)),
            (Some(tolerance), Some(key)) => {
                let own = self.partition(partition).substreams.entry(key).or_insert(trailing);
                *own = trailing.max(*own);
                arrival.plus(-tolerance)
            }
            // An event from a fast clock waits its turn, and so makes no other late.
            (None, _) if trailing > arrival => {
                return self.pace.ahead = Some(self.pace.ahead.unwrap_or(time).min(time));
            }
            (None, _) => {
                let time = time.min(arrival);
                if Some(time) > self.pace.greatest {
                    self.pace = Pace { greatest: Some(time), silent_since: None, ahead: None };
                }
                time.plus(-rules.out_of_order)
            }
        };
        let own = self.partition(partition);
        own.watermark = own.watermark.max(Some(reached));
    }
}

/// The time that an event gets, or why it is set aside.
#[inline]
fn judge(
    rules: &TimeSettings,
    mut time: Timestamp,
    arrival: Timestamp,
    Marks { watermark, horizon }: Marks,
) -> Verdict {
    let refuse = |reason, setting: &str, ticks, effect: String| {
        Err((reason, format!("when {setting} = {} {effect}", format_duration(ticks))))
    };
    if time > arrival.plus(EARLY_TOLERANCE) {
        return Err((Reason::Early, "more than 5 minutes before its time".into()));
    }
    if let Some(tolerance) = rules.late_arrival.filter(|tolerance| time < arrival.plus(-tolerance))
    {
        if rules.on_late != OnLate::Adjust {
            return refuse(Reason::LateArrival, "late_arrival", tolerance, "had run out".into());
        }
        time = arrival.plus(-tolerance);
    }
    match rules.on_late {
        OnLate::Adjust => Ok(time.max(watermark)),
        OnLate::Reject if time < watermark => refuse(
            Reason::OutOfOrder,
            "out_of_order",
            rules.out_of_order,
            format!("had let the watermark reach {watermark}"),
        ),
        OnLate::Revise
            if let horizon = horizon.max(watermark.plus(-rules.revise_for))
                && time < horizon =>
        {
            refuse(
                Reason::OutOfOrder,
                "revise_for",
                rules.revise_for,
                format!("or the memory limit had made all before {horizon} final"),
            )
        }
        _ => Ok(time),
    }
}
