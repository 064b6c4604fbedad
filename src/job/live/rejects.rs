//! The account of what a live job sets aside: exact counts, and each event with its reason.

use super::entry::Shared;
use super::feed::{Address, Parcel};
use super::state::Counts;
use crate::connect::Location;
use crate::dataflow::{Reason, Reject};
use crate::hub::Message;
use crate::job::journal::{EventPosition, StoredReject};

/// Takes the rejects of one round, in order of origin.
pub(super) struct RejectBook<'a> {
    shared: &'a Shared,
    counts: &'a mut Counts,
    /// The message read last, with its input and partition.
    message: Option<(usize, usize, Message)>,
}

impl<'a> RejectBook<'a> {
    pub fn new(shared: &'a Shared, counts: &'a mut Counts) -> RejectBook<'a> {
        RejectBook { shared, counts, message: None }
    }

    /// Counts a reject, and gives it with its event. One that is taken back only lowers the count.
    pub fn enter(&mut self, reject: Reject) -> Option<StoredReject> {
        let count = self.counts.rejected.entry(reject.reason).or_default();
        *count = count.saturating_add_signed(reject.diff.into());
        if reject.diff < 0 {
            return None;
        }
        if matches!(reject.reason, Reason::OutOfOrder | Reason::LateArrival) {
            self.counts.miss(reject.time..reject.time.plus(self.shared.spec.plan.lookback() + 1));
        }
        let mut stored = without_event(&reject);
        if let Some(address) = reject.origin.event_position().map(Address::of)
            && let Some(input) = self.shared.spec.plan.inputs.get(address.input)
        {
            stored.position = Some(EventPosition {
                input: input.name.clone(),
                partition: address.partition as u32,
                offset: address.offset,
            });
            if let Some(message) = self.message_at(address) {
                (stored.event, stored.arrival) = (
                    Some(String::from_utf8_lossy(message.event_text(address.offset)).into()),
                    Some(message.arrival),
                );
            }
        }
        Some(stored)
    }

    /// As [`Self::enter`], for a row of reference data.
    pub fn enter_reference(&mut self, location: &Location, reject: Reject) -> StoredReject {
        *self.counts.rejected.entry(reject.reason).or_default() += 1;
        let message = format!("{location}, at byte {}: {}", reject.origin.position, reject.message);
        StoredReject { message, ..without_event(&reject) }
    }

    fn message_at(&mut self, Address { input, partition, offset }: Address) -> Option<&Message> {
        let holds = |own: &(usize, usize, Message)| {
            (own.0, own.1) == (input, partition) && own.2.offsets.contains(&offset)
        };
        if !self.message.as_ref().is_some_and(holds) {
            let mut read =
                self.shared.spec.feed(input)?.read(partition, offset..offset + 1, 0).ok()?;
            let Parcel::Message(message) = read.parcels.pop()? else { return None };
            self.message = Some((input, partition, message)).filter(holds);
        }
        self.message.as_ref().map(|(.., message)| message)
    }
}

fn without_event(reject: &Reject) -> StoredReject {
    let Reject { reason, time, .. } = *reject;
    StoredReject {
        reason,
        message: reject.message.clone(),
        position: None,
        event: None,
        time,
        arrival: None,
    }
}
