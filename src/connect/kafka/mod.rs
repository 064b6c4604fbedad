//! A Kafka topic as a source and as a sink: `kafka://HOST:PORT/TOPIC`.
//!
//! Freshet joins no consumer group. It reads every partition, from offsets that it stores itself.

mod connection;
mod gate;
mod read;
mod write;

use std::sync::Arc;

use rskafka::client::{ClientBuilder, Credentials, SaslConfig};

use super::{Url, join_host};
pub use read::source;
pub use write::destination;

const OPTIONS: [&str; 3] = ["sasl", "tls", "ca"];

/// A checked URL.
#[derive(Clone)]
struct Topic {
    url: Url,
    brokers: Vec<String>,
    name: String,
    uses_tls: bool,
    mechanism: fn(Credentials) -> SaslConfig,
}

impl Topic {
    /// The URL may have the options of every topic, and `own`.
    fn new(url: &Url, own: &str) -> Result<Topic, String> {
        url.check_options(&[&OPTIONS[..], &[own]].concat())?;
        let name = url.path()?;
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
        if name.is_empty() || !name.chars().all(is_allowed) {
            return Err("give one topic, as in kafka://HOST:PORT/TOPIC".into());
        }
        let mechanism = match url.option("sasl")?.map(|name| name.to_lowercase()).as_deref() {
            None | Some("plain") => SaslConfig::Plain,
            Some("scram-sha-256") => SaslConfig::ScramSha256,
            Some("scram-sha-512") => SaslConfig::ScramSha512,
            Some(other) => {
                let choices = "plain, scram-sha-256 or scram-sha-512";
                return Err(format!("`sasl` must be {choices}, not `{other}`"));
            }
        };
        let brokers = url.hosts(9092)?.into_iter().map(|(host, port)| join_host(&host, port));
        let (brokers, uses_tls) = (brokers.collect(), url.asks_for_tls()?);
        Ok(Topic { url: url.clone(), brokers, name, uses_tls, mechanism })
    }

    /// A client's settings, with the secrets as they are now.
    fn client(&self) -> Result<ClientBuilder, String> {
        let mut client = ClientBuilder::new(self.brokers.clone()).client_id("freshet");
        if self.uses_tls {
            client = client.tls_config(Arc::new(self.url.tls()?));
        }
        if let Some(user) = self.url.user()? {
            let password = self.url.password()?.unwrap_or_default();
            client = client.sasl_config((self.mechanism)(Credentials::new(user, password)));
        }
        Ok(client)
    }
}
