//! Sending batches to one hub.
//!
//! Invariant: a batch keeps its idempotency key however often it is tried, so it is stored once.

use serde::de::IgnoredAny;

use crate::cli::client::{CallError, Client, patiently, route};

pub struct Sender {
    client: Client,
    hub: String,
    partition: Option<u32>,
    /// Tells this sender's idempotency keys from all others.
    identity: u128,
    batches: u64,
}

impl Sender {
    pub fn new(client: Client, hub: &str, partition: Option<u32>) -> Sender {
        Sender { client, hub: hub.into(), partition, identity: fastrand::u128(..), batches: 0 }
    }

    /// Returns once the JSON `lines` are on the server's disk.
    pub fn send(&mut self, lines: &[u8], key: Option<String>) -> Result<(), CallError> {
        self.batches += 1;
        let label = format!("{:x}-{}", self.identity, self.batches);
        let headers = [("content-type", "application/x-ndjson"), ("idempotency-key", &label)];
        let place = [("key", key), ("partition", self.partition.map(|it| it.to_string()))];
        let route = route(&["hubs", &self.hub, "events"], &place);
        let attempt = || self.client.json(self.client.call("POST", &route, &headers, lines)?);
        patiently(attempt).map(|IgnoredAny| ())
    }
}
