//! The `[time]` table of a job: how a live input's late and disordered events are treated.
//! A finite input is sorted instead, so none of this applies to it.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::data::{HOUR, SECOND, Ticks, duration_text, format_duration};

/// What becomes of an event that is behind the watermark.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnLate {
    /// It corrects the results that were given without it.
    #[default]
    Revise,
    /// It is given the watermark as its time.
    Adjust,
    /// It is set aside.
    Reject,
}

/// The rules of time for live inputs. Durations are written like `2s` or `1h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TimeSettings {
    /// How far the watermark trails the greatest event time.
    #[serde(with = "duration_text")]
    pub out_of_order: Ticks,
    /// What becomes of an event behind the watermark.
    pub on_late: OnLate,
    /// How far behind the watermark an event can still correct results.
    #[serde(with = "duration_text")]
    pub revise_for: Ticks,
    /// How old an event may be when it arrives. Unset, its age does not matter.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(serialize_with = "write_some", deserialize_with = "read_some")]
    pub late_arrival: Option<Ticks>,
}

impl Default for TimeSettings {
    fn default() -> TimeSettings {
        TimeSettings {
            out_of_order: 2 * SECOND,
            on_late: OnLate::Revise,
            revise_for: HOUR,
            late_arrival: None,
        }
    }
}

pub(super) fn write_some<S: Serializer>(
    ticks: &Option<Ticks>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    ticks.map(format_duration).serialize(serializer)
}

pub(super) fn read_some<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Ticks>, D::Error> {
    duration_text::deserialize(deserializer).map(Some)
}
