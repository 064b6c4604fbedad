//! Where an Event Hubs sender sends: `HUB`, `HUB/partitions/ID` or `HUB/publishers/NAME`.

use std::sync::Arc;

use crate::data::{Record, Value};
use crate::hub::{Hub, HubError, Hubs, Send, system};

/// A hub, and what the path says of the events that are sent to it.
pub struct Destination {
    /// The hub.
    pub hub: Arc<Hub>,
    partition: Option<u32>,
    publisher: Option<String>,
}

impl Destination {
    /// Fails for a publisher that is revoked. The caller's right is to be checked first.
    pub fn find(hubs: &Hubs, path: &[String]) -> Result<Destination, HubError> {
        let hub = hubs.find(path.first().map_or("", String::as_str))?;
        let (partition, publisher) = match &path[1..] {
            [] => (None, None),
            [word, id] if word.eq_ignore_ascii_case("partitions") => {
                (Some(partition_of(&hub, id)?), None)
            }
            [word, name] if word.eq_ignore_ascii_case("publishers") => {
                hub.access().check_publisher(name)?;
                (None, Some(name.clone()))
            }
            _ => return Err(HubError::NotFound(path.join("/").into())),
        };
        Ok(Destination { hub, partition, publisher })
    }

    /// A send with no parts yet, given the partition key that the sender asks for.
    pub(super) fn send(&self, key: Option<String>) -> Result<Send, HubError> {
        if let (Some(publisher), Some(key)) = (&self.publisher, &key)
            && publisher != key
        {
            let rule = format!("the partition key of the publisher `{publisher}` is its name");
            return Err(HubError::Invalid(rule));
        }
        Ok(Send {
            key: self.publisher.clone().or(key),
            partition: self.partition,
            ..Send::default()
        })
    }

    /// The system properties of a part, given those that its sender may set.
    pub(super) fn system(&self, mut fields: Vec<(&'static str, Value)>) -> Option<Record> {
        fields.extend(self.publisher.as_deref().map(|name| (system::PUBLISHER, name.into())));
        (!fields.is_empty()).then(|| fields.into_iter().collect())
    }
}

/// The partition that has this id.
pub(super) fn partition_of(hub: &Hub, id: &str) -> Result<u32, HubError> {
    let count = hub.settings().partitions;
    id.parse().ok().filter(|partition| *partition < count).ok_or_else(|| HubError::NoPartition {
        hub: hub.name().clone(),
        last: count - 1,
        asked: id.into(),
    })
}
