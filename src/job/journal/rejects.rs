//! What was set aside. It is stored as the rows of an output that has no name, stamped with the
//! time of their commit, so it is paged, compacted and expired as results are.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::OutputCommit;
use crate::data::{DAY, Name, Origin, Timestamp};
use crate::dataflow::Reason;

/// The name under which rejects are stored, which no query can give to an output.
pub(super) const REJECTS: &str = "";

/// An event or a message is cut after this many bytes, unless every reject is to be kept whole.
const TEXT_BYTES: usize = 16 << 10;

/// An event or a row that was set aside, in the form that the API gives.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredReject {
    /// The kind of cause.
    pub reason: Reason,
    /// The cause.
    pub message: String,
    /// Where the event is, if one event led to it.
    pub position: Option<EventPosition>,
    /// The event's text.
    pub event: Option<String>,
    /// Its time, or its arrival time if it has none.
    #[serde(with = "as_text")]
    pub time: Timestamp,
    /// When the event arrived.
    #[serde(with = "as_text")]
    pub arrival: Option<Timestamp>,
}

/// The place of an event in an input.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EventPosition {
    /// The input's alias.
    pub input: Name,
    /// The partition of its hub.
    pub partition: u32,
    /// The event's offset there.
    pub offset: u64,
}

mod as_text {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    use crate::data::Timestamp;

    pub fn serialize<T, S: Serializer>(time: &T, to: S) -> Result<S::Ok, S::Error>
    where
        T: Copy + Into<Option<Timestamp>>,
    {
        match (*time).into() {
            Some(time) => to.collect_str(&time),
            None => to.serialize_none(),
        }
    }

    pub fn deserialize<'de, T, D: Deserializer<'de>>(from: D) -> Result<T, D::Error>
    where
        T: Default + From<Timestamp>,
    {
        let Some(text) = Option::<String>::deserialize(from)? else { return Ok(T::default()) };
        Timestamp::from_iso(&text).map(T::from).ok_or_else(|| Error::custom("not a datetime"))
    }
}

/// Bounds what a flood stores. Each reason has an allowance of its own, so that a flood of one
/// kind hides no other, and what is spent comes back over a day.
pub(super) struct Allowance {
    bytes_a_day: Option<u64>,
    spent: BTreeMap<Reason, f64>,
    as_of: Timestamp,
}

impl Allowance {
    pub fn new(bytes_a_day: Option<u64>) -> Allowance {
        Allowance { bytes_a_day, spent: BTreeMap::new(), as_of: Timestamp(0) }
    }

    /// The section that holds as many of `rejects` as are allowed, if any are.
    pub fn admit(&mut self, rejects: &[StoredReject], now: Timestamp) -> Option<OutputCommit> {
        let limit = self.bytes_a_day.map_or(f64::MAX, |bytes| bytes as f64);
        let days = (now.0 - std::mem::replace(&mut self.as_of, now).0) as f64 / DAY as f64;
        self.spent.values_mut().for_each(|spent| *spent = (*spent - limit * days).max(0.0));
        let mut section = OutputCommit { name: REJECTS.into(), ..OutputCommit::default() };
        for (index, reject) in (0..).zip(rejects) {
            let spent = self.spent.entry(reject.reason).or_default();
            if *spent >= limit {
                continue;
            }
            let mut reject = reject.clone();
            if self.bytes_a_day.is_some() {
                reject.event.iter_mut().chain([&mut reject.message]).for_each(cut);
            }
            let json = serde_json::to_vec(&reject).unwrap_or_default();
            *spent += json.len() as f64;
            section.changes.push(now, Origin::event(index), 1, |bytes| bytes.extend(json));
        }
        (!section.changes.is_empty()).then_some(section)
    }
}

fn cut(text: &mut String) {
    if text.len() > TEXT_BYTES {
        text.truncate(text.floor_char_boundary(TEXT_BYTES));
        text.push('…');
    }
}
