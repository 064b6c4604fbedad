//! What can be chosen about a hub.

use serde::{Deserialize, Serialize};

use super::HubError;
use crate::data::{DAY, Ticks, duration_text};
use crate::log::LogOptions;

/// The most partitions that a hub can have.
pub const MAX_PARTITIONS: u32 = 256;

/// Retention drops whole segments, so each should be about this share of what is kept.
pub(super) const SEGMENTS_KEPT: u32 = 4;

/// The settings of a hub. `retention` is written like `12h` or `7d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HubSettings {
    /// How many partitions it has. This never changes.
    pub partitions: u32,
    /// How long an event is kept at least, from its arrival.
    #[serde(with = "duration_text")]
    pub retention: Ticks,
    /// The size beyond which the oldest events are dropped sooner.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retention_bytes: Option<u64>,
    /// The quota of its clients. One unit is 1 MiB or 1,000 events a second in, and more out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throughput_units: Option<u32>,
}

impl Default for HubSettings {
    fn default() -> HubSettings {
        HubSettings {
            partitions: 4,
            retention: 7 * DAY,
            retention_bytes: None,
            throughput_units: None,
        }
    }
}

impl HubSettings {
    pub(super) fn check(&self) -> Result<(), HubError> {
        let fault = if !(1..=MAX_PARTITIONS).contains(&self.partitions) {
            format!("`partitions` must be from 1 to {MAX_PARTITIONS}, not {}", self.partitions)
        } else if self.retention <= 0 {
            "`retention` must be more than zero".into()
        } else if self.retention_bytes == Some(0) {
            "`retention_bytes` must be more than zero; leave it out for no limit".into()
        } else if self.throughput_units == Some(0) {
            "`throughput_units` must be more than zero; null takes the quota away".into()
        } else {
            return Ok(());
        };
        Err(HubError::Invalid(fault))
    }

    pub(super) fn log_options(&self) -> LogOptions {
        let share =
            self.retention_bytes.unwrap_or(u64::MAX) / u64::from(self.partitions * SEGMENTS_KEPT);
        LogOptions { segment_bytes: share.clamp(4 << 10, LogOptions::default().segment_bytes) }
    }
}
