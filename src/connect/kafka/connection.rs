//! A client of one topic, for callers that block.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use rskafka::BackoffConfig;
use rskafka::client::Client;
use rskafka::client::error::Error;
use rskafka::client::partition::{PartitionClient, UnknownTopicHandling};
use tokio::runtime::{self, Runtime};

use super::Topic;
use super::gate::Gate;

const ANSWER_WITHIN: Duration = Duration::from_secs(20);
/// How long the client tries again by itself, as when a partition gets a new leader.
const RETRY_FOR: Duration = Duration::from_millis(500);

pub struct Connection {
    pub runtime: Runtime,
    topic: Topic,
    client: Client,
    gate: Option<Arc<Gate>>,
}

impl Connection {
    pub fn open(topic: &Topic) -> Result<Connection, String> {
        let mut runtime = runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).thread_name("kafka").enable_all().build();
        let runtime = runtime.map_err(|error| error.to_string())?;
        let backoff = BackoffConfig { deadline: Some(RETRY_FOR), ..BackoffConfig::default() };
        let (mut client, mut gate) = (topic.client()?.backoff_config(backoff), None);
        if !topic.url.access().is_unlimited() {
            let opened = runtime.block_on(Gate::open(topic.url.clone()));
            let opened = gate.insert(opened.map_err(|error| error.to_string())?);
            client = client.socks5_proxy(opened.address.to_string());
        }
        let client = runtime.block_on(in_time(client.build()));
        let client = client.map_err(|error| explain(error, topic, gate.as_deref()))?;
        Ok(Connection { runtime, topic: topic.clone(), client, gate })
    }

    /// How many partitions the topic has now.
    pub fn partitions(&self) -> Result<u32, String> {
        let topics = self.wait(self.client.list_topics())?;
        let own = topics.iter().find(|topic| topic.name == self.topic.name);
        let count = own.map(|topic| topic.partitions.len() as u32).filter(|count| *count > 0);
        count.ok_or_else(|| {
            format!("there is no topic `{}`, or this user may not see it", self.topic.name)
        })
    }

    /// Connects to the leaders of the partitions from `first` on.
    pub fn leaders(&self, first: usize) -> Result<Vec<PartitionClient>, String> {
        let connect = |partition: i32| {
            self.client.partition_client(&self.topic.name, partition, UnknownTopicHandling::Error)
        };
        self.wait(try_join_all((first as i32..self.partitions()? as i32).map(connect)))
    }

    fn wait<T>(&self, request: impl Future<Output = Result<T, Error>>) -> Result<T, String> {
        self.runtime.block_on(in_time(request)).map_err(|error| self.explain(error))
    }

    pub fn explain(&self, error: Error) -> String {
        explain(error, &self.topic, self.gate.as_deref())
    }
}

/// The client has no limit of its own on how long it waits.
pub async fn in_time<T>(request: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    tokio::time::timeout(ANSWER_WITHIN, request).await.unwrap_or(Err(Error::Timeout))
}

fn explain(error: Error, topic: &Topic, gate: Option<&Gate>) -> String {
    let cause = match error {
        Error::Timeout => format!("no answer within {} s", ANSWER_WITHIN.as_secs()),
        Error::ServerError { protocol_error, error_message, .. } => {
            format!("the broker answers {}", error_message.unwrap_or(protocol_error.to_string()))
        }
        // Each layer of retries puts words of its own in front.
        other => other.to_string().rsplit("Source: ").next().unwrap_or_default().to_owned(),
    };
    let at_gate = gate.filter(|_| cause.contains("SOCKS5")).and_then(Gate::last_failure);
    topic.url.scrub(at_gate.unwrap_or(cause))
}
