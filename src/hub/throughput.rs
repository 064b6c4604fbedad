//! A hub's optional quota, in Event Hubs' throughput units.
//!
//! Whatever is admitted is paid for afterwards, in time. So a send of any size can get through, and
//! it is the next that has to wait.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Hub, HubError};

/// The bytes and the events of one unit, each second.
const UNIT_IN: [u32; 2] = [1 << 20, 1000];
const UNIT_OUT: [u32; 2] = [2 << 20, 4096];
/// How much of the quota may be used ahead of time.
const BURST: Duration = Duration::from_secs(1);

/// When the bytes, and the events, that were admitted so far will have been paid for.
pub struct Meter(Mutex<[Instant; 2]>);

impl Meter {
    pub fn new() -> Meter {
        Meter(Mutex::new([Instant::now(); 2]))
    }

    fn wait(&self, now: Instant) -> Duration {
        let [bytes, events] = *self.0.lock();
        bytes.max(events).saturating_duration_since(now + BURST)
    }

    fn charge(&self, now: Instant, amounts: [usize; 2], unit: [u32; 2], units: u32) {
        for ((paid, amount), rate) in self.0.lock().iter_mut().zip(amounts).zip(unit) {
            *paid = now.max(*paid) + Duration::from_secs(amount as u64) / rate / units;
        }
    }

    fn admit(
        &self,
        amounts: [usize; 2],
        unit: [u32; 2],
        units: Option<u32>,
    ) -> Result<(), HubError> {
        let (Some(units), now) = (units, Instant::now()) else { return Ok(()) };
        match self.wait(now) {
            Duration::ZERO => self.charge(now, amounts, unit, units),
            wait => return Err(HubError::Throttled(wait)),
        }
        Ok(())
    }
}

impl Hub {
    /// Counts a client's send against the quota, or says how long it has to wait.
    pub fn admit(&self, bytes: usize, events: usize) -> Result<(), HubError> {
        self.ingress.admit([bytes, events], UNIT_IN, self.settings().throughput_units)
    }

    /// Counts the events of a send that was admitted before their number was known.
    pub fn charge(&self, events: usize) {
        if let Some(units) = self.settings().throughput_units {
            self.ingress.charge(Instant::now(), [0, events], UNIT_IN, units);
        }
    }

    /// As [`Hub::admit`], for an event that a client reads.
    pub fn admit_reading(&self, bytes: usize) -> Result<(), HubError> {
        self.egress.admit([bytes, 1], UNIT_OUT, self.settings().throughput_units)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whichever_of_bytes_and_events_runs_out_first_sets_the_wait() {
        let (meter, now) = (Meter::new(), Instant::now());
        meter.charge(now, [1 << 20, 2000], UNIT_IN, 2);
        assert_eq!(meter.wait(now), Duration::ZERO);
        meter.charge(now, [0, 4000], UNIT_IN, 2);
        assert_eq!(meter.wait(now), Duration::from_secs(2));
        meter.charge(now, [9 << 20, 0], UNIT_IN, 2);
        assert_eq!(meter.wait(now + Duration::from_secs(1)), Duration::from_secs(3));
    }
}
