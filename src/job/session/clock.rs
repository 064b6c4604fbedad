//! The live clock of one source: its watermark, and its verdict on each event.
//!
//! By default the watermark trails the greatest event time by `out_of_order`, never passes arrival
//! time less that, and in silence moves on at the pace of the wall clock. With `late_arrival` set,
//! the rules are Azure Stream Analytics' own. Time is always passed in, never read.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::data::key::{self, Key};
use crate::data::{Batch, MINUTE, Timestamp, format_duration};
use crate::dataflow::{Reason, Reject};
use crate::job::{OnLate, TimeSettings};

/// How far an event may be dated after its arrival.
const EARLY_TOLERANCE: i64 = 5 * MINUTE;

pub(super) struct Clock {
    settings: TimeSettings,
    /// It never falls.
    watermark: Timestamp,
    /// The greatest event time that was not in the future, and when that event arrived.
    front: Option<(Timestamp, Timestamp)>,
    /// The watermarks of the substreams that are ahead of the source's.
    substreams: BTreeMap<Key, Timestamp>,
}

impl Clock {
    pub(super) fn new(settings: TimeSettings) -> Clock {
        Clock { settings, watermark: Timestamp::DAWN, front: None, substreams: BTreeMap::new() }
    }

    /// The clock of a source with no `TIMESTAMP BY`, whose watermark is the time of arrival.
    pub(super) fn of_arrivals() -> Clock {
        Clock::new(TimeSettings {
            out_of_order: 0,
            on_late: OnLate::Adjust,
            revise_for: 0,
            late_arrival: Some(0),
        })
    }

    /// The watermark when the wall clock says `now`, if this source has any say in it yet.
    pub(super) fn tick(&mut self, now: Timestamp) -> Option<Timestamp> {
        let moved_on = match (self.settings.late_arrival, self.front) {
            (Some(tolerance), _) => now.plus(-tolerance),
            (None, Some((front, arrival))) => {
                front.plus(now.0 - arrival.0 - self.settings.out_of_order)
            }
            (None, None) => return None,
        };
        self.watermark = self.watermark.max(moved_on);
        Some(self.watermark)
    }

    /// Forgets the substreams that the source has caught up with.
    pub(super) fn tidy(&mut self) {
        self.substreams.retain(|_, watermark| *watermark > self.watermark);
    }

    /// Judges the rows of one message, whose columns from `width` on are the keys of `OVER`. Results
    /// have been given up to `delivered`. Gives the rows that are kept, with their final times.
    pub(super) fn admit(
        &mut self,
        rows: &Batch,
        width: usize,
        arrival: Timestamp,
        delivered: Timestamp,
        rejects: &mut Vec<Reject>,
    ) -> Batch {
        let before = self.tick(arrival).unwrap_or(Timestamp::DAWN).max(delivered);
        let keys = &rows.columns[width..];
        let (mut kept, mut times) =
            (Vec::with_capacity(rows.len()), Vec::with_capacity(rows.len()));
        for (row, time) in rows.times.iter().enumerate() {
            let substream = (!keys.is_empty() && self.settings.on_late != OnLate::Revise)
                .then(|| key::of_row(keys, row));
            match self.judge(*time, arrival, before, substream) {
                Ok(time) => {
                    kept.push(row as u32);
                    times.push(time);
                }
                Err((reason, cause)) => {
                    let message = format!("the event of {time} arrived at {arrival}, {cause}");
                    rejects.push(Reject::of_row(rows, row, reason, message));
                }
            }
        }
        let rows = if kept.len() == rows.len() { rows.clone() } else { rows.take(&kept) };
        Batch { times: Arc::new(times), ..rows }
    }

    /// The time that an event gets, or why it is set aside. `before` is the watermark as it stood
    /// before the event's message.
    fn judge(
        &mut self,
        mut time: Timestamp,
        arrival: Timestamp,
        before: Timestamp,
        substream: Option<Key>,
    ) -> Result<Timestamp, (Reason, String)> {
        let TimeSettings { out_of_order, on_late, revise_for, late_arrival } = self.settings;
        if time > arrival.plus(EARLY_TOLERANCE) {
            return Err((Reason::Early, "more than 5 minutes before its time".into()));
        }
        if let Some(tolerance) = late_arrival.filter(|tolerance| time < arrival.plus(-tolerance)) {
            if on_late != OnLate::Adjust {
                let cause =
                    format!("later than late_arrival = {} allows", format_duration(tolerance));
                return Err((Reason::LateArrival, cause));
            }
            time = arrival.plus(-tolerance);
        }
        // Only Azure's rules let the events of one message make each other late.
        let own = substream.as_ref().and_then(|key| self.substreams.get(key));
        let watermark = before.max(*own.unwrap_or(&self.watermark));
        match on_late {
            OnLate::Adjust => time = time.max(watermark),
            OnLate::Reject if time < watermark => {
                let cause = format!(
                    "when out_of_order = {} had let the watermark reach {watermark}",
                    format_duration(out_of_order)
                );
                return Err((Reason::OutOfOrder, cause));
            }
            OnLate::Revise if time < watermark.plus(-revise_for) => {
                let cause = format!(
                    "more than revise_for = {} behind the watermark {watermark}",
                    format_duration(revise_for)
                );
                return Err((Reason::OutOfOrder, cause));
            }
            _ => {}
        }
        self.follow(time, arrival, substream);
        Ok(time)
    }

    /// Lets an accepted event move time on.
    fn follow(&mut self, time: Timestamp, arrival: Timestamp, substream: Option<Key>) {
        let trailing = time.plus(-self.settings.out_of_order);
        match (self.settings.late_arrival, substream) {
            (Some(_), None) => self.watermark = self.watermark.max(trailing),
            (Some(_), Some(key)) => {
                let own = self.substreams.entry(key).or_insert(trailing);
                *own = trailing.max(*own);
            }
            // An event from a fast clock waits its turn, and so makes no other late.
            (None, _) if trailing > arrival && self.front.is_some() => {}
            (None, _) => self.front = self.front.max(Some((time.min(arrival), arrival))),
        }
    }
}
