//! What a query sees of the device that sent an event: the record `IoTHub`.
//!
//! Invariant: whatever a device or a publisher writes under that name is replaced.

use crate::data::{Name, Record, Timestamp, Value, ValueRef, same_name};
use crate::format::Events;
use crate::hub::{Message, system};

pub const IOT_HUB: &str = "IoTHub";

/// A system property, or NULL.
pub fn property(system: Option<&Record>, name: &str) -> Value {
    system.and_then(|all| all.get(name)).cloned().unwrap_or_default()
}

/// The field `IoTHub` of an event with these system properties. `None` leaves the event's own.
fn field(system: Option<&Record>, arrival: Timestamp) -> Option<Value> {
    if system?.get(system::DEVICE).is_none() {
        return system?.get(system::PUBLISHER).map(|_| Value::Null);
    }
    let fields = [
        ("MessageId", property(system, system::MESSAGE_ID)),
        ("CorrelationId", property(system, system::CORRELATION_ID)),
        ("ConnectionDeviceId", property(system, system::DEVICE)),
        ("ConnectionDeviceGenerationId", property(system, system::GENERATION)),
        ("EnqueuedTime", arrival.into()),
    ];
    Some(Record::from_iter(fields).into())
}

/// The group `IoTHub` of `GetMetadataPropertyValue`, which has more than the field.
pub fn metadata(system: Option<&Record>, arrival: Timestamp) -> Option<Record> {
    let Value::Record(field) = field(system, arrival)? else { return None };
    let more = [
        ("ConnectionModuleId", property(system, system::MODULE)),
        ("AuthMethod", property(system, system::AUTH_METHOD)),
        ("AuthGenerationId", property(system, system::GENERATION)),
        ("EnqueueTime", arrival.into()),
        ("MessageSource", "Telemetry".into()),
    ];
    Some(field.iter().map(|(name, value)| (name.as_str(), value.clone())).chain(more).collect())
}

/// An event as a query sees it, given its system properties.
pub fn with_sender(event: &Record, system: Option<&Record>, arrival: Timestamp) -> Record {
    let Some(field) = field(system, arrival) else { return event.clone() };
    let own = event.iter().filter(|(name, _)| !same_name(name, IOT_HUB));
    let own = own.map(|(name, value)| (name.as_str(), value.clone()));
    own.chain((!field.is_null()).then_some((IOT_HUB, field))).collect()
}

/// Does the same to the columns of a message's events, which are at `offsets`.
pub fn add_sender(events: &mut Events, paths: &[Vec<Name>], message: &Message, offsets: &[u64]) {
    // The parts of one message have one sender.
    let (arrival, first) = (message.arrival, message.parts.first());
    if first.and_then(|part| field(part.system.as_ref(), arrival)).is_none() {
        return;
    }
    let systems = || offsets.iter().map(|offset| message.system_at(*offset));
    for ((column, missing), path) in events.columns.iter_mut().zip(&mut events.missing).zip(paths) {
        match path.split_first() {
            None => {
                let stamp = |(row, system)| match column.get(row) {
                    ValueRef::Record(event) => with_sender(event, system, arrival).into(),
                    other => other.to_value(),
                };
                *column = systems().enumerate().map(stamp).collect();
            }
            Some((first, rest)) if same_name(first, IOT_HUB) => {
                let follow = |system| match field(system, arrival) {
                    Some(Value::Record(it)) => {
                        it.follow(rest).map_or(Value::Null, ValueRef::to_value)
                    }
                    _ => Value::Null,
                };
                *column = systems().map(follow).collect();
                missing.clear();
            }
            Some(_) => {}
        }
    }
}
