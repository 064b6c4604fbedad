//! Device-to-cloud messages, as HTTP and MQTT carry them.
//!
//! Invariant: who sent a message is taken from its [`Identity`] alone.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use serde::Deserialize;

use super::http::{decode_base64, parse_batch};
use crate::data::{Record, Value};
use crate::hub::access::Identity;
use crate::hub::{HubError, Send, system};

/// The media type of a batch.
pub const BATCH: &str = "application/vnd.microsoft.iothub.json";
/// The most bytes in a message or a batch, counting bodies and properties.
pub const MAX_MESSAGE: usize = 256 << 10;
const MAX_MESSAGE_ID: usize = 128;
const APPLICATION: &str = "iothub-app-";

/// The system properties that a device may set, each with its HTTP header and its MQTT key.
const SETTABLE: [(&str, &str, &str); 6] = [
    (system::MESSAGE_ID, "iothub-messageid", "$.mid"),
    (system::CORRELATION_ID, "iothub-correlationid", "$.cid"),
    (system::USER_ID, "iothub-userid", "$.uid"),
    (system::CONTENT_TYPE, "iothub-contenttype", "$.ct"),
    (system::CONTENT_ENCODING, "iothub-contentencoding", "$.ce"),
    (system::SUBJECT, "dt-subject", "$.sub"),
];

/// What a device says about one message.
#[derive(Default)]
pub struct Properties {
    system: Vec<(&'static str, String)>,
    application: Vec<(String, Option<String>)>,
}

impl Properties {
    /// Those of HTTP headers, or of an entry in a batch.
    pub fn from_headers<'a>(headers: impl IntoIterator<Item = (&'a str, &'a str)>) -> Properties {
        let mut properties = Properties::default();
        for (header, value) in headers {
            if let Some((name, ..)) = SETTABLE.iter().find(|it| it.1.eq_ignore_ascii_case(header)) {
                properties.system.push((name, value.into()));
            } else if let Some((prefix, name)) = header.split_at_checked(APPLICATION.len())
                && prefix.eq_ignore_ascii_case(APPLICATION)
            {
                properties.add(name, Some(value));
            }
        }
        properties
    }

    /// Those of the percent-encoded pairs at the end of an MQTT topic.
    pub fn from_bag(bag: &str) -> Properties {
        let (mut properties, bag) = (Properties::default(), bag.strip_prefix('?').unwrap_or(bag));
        let unescape = |text| percent_decode_str(text).decode_utf8_lossy();
        for pair in bag.split('&').filter(|pair| !pair.is_empty()) {
            let (key, value) = pair.split_once('=').map_or((pair, None), |(k, v)| (k, Some(v)));
            let (key, value) = (unescape(key), value.map(unescape));
            if let Some((name, ..)) = SETTABLE.iter().find(|it| it.2 == key) {
                properties.system.extend(value.map(|value| (*name, value.into())));
            } else if !key.starts_with("$.") {
                properties.add(&key, value.as_deref());
            }
        }
        properties
    }

    /// Adds an application property, unless it has the name of one that only the hub sets.
    pub fn add(&mut self, name: &str, value: Option<&str>) {
        let lower = name.to_lowercase();
        if !lower.starts_with("iothub-connection-") && lower != "iothub-enqueuedtime" {
            self.application.push((name.into(), value.map(String::from)));
        }
    }

    fn bytes(&self) -> usize {
        let own = self.application.iter().map(|(k, v)| k.len() + v.as_ref().map_or(0, String::len));
        self.system.iter().map(|(_, value)| value.len()).chain(own).sum()
    }
}

/// The send of a device's messages, each a body with its properties.
pub fn send(
    from: &Identity,
    messages: impl IntoIterator<Item = (impl AsRef<[u8]>, Properties)>,
) -> Result<Send, HubError> {
    let (mut send, mut bytes) = (Send { key: Some(from.device.clone()), ..Send::default() }, 0);
    let scope = if from.by_policy { "hub" } else { "device" };
    let method = format!(r#"{{"scope":"{scope}","type":"sas","issuer":"iothub"}}"#);
    let stamps = [
        (system::DEVICE, Some(&from.device)),
        (system::MODULE, from.module.as_ref()),
        (system::GENERATION, Some(&from.generation)),
        (system::AUTH_METHOD, Some(&method)),
    ];
    let stamps = stamps.iter().filter_map(|(name, value)| Some((*name, (*value)?.clone())));
    for (body, properties) in messages {
        bytes += body.as_ref().len() + properties.bytes();
        let Properties { system, application } = properties;
        let is_long_id = |(name, id): &(&str, String)| {
            *name == system::MESSAGE_ID && id.chars().count() > MAX_MESSAGE_ID
        };
        if bytes > MAX_MESSAGE {
            return Err(too_large());
        } else if system.iter().any(is_long_id) {
            let rule = format!("a message id can have at most {MAX_MESSAGE_ID} characters");
            return Err(HubError::Invalid(rule));
        }
        let own = application.into_iter().map(|(name, value)| (name, Value::from(value)));
        let own = Some(own.collect::<Record>()).filter(|own| !own.values().is_empty());
        send.add_part(body.as_ref(), own, Some(stamps.clone().chain(system).collect()));
    }
    Ok(send)
}

/// The send of a request whose body is a batch.
pub fn batch(from: &Identity, body: &[u8]) -> Result<Send, HubError> {
    #[derive(Deserialize)]
    struct Entry {
        body: String,
        #[serde(rename = "base64Encoded")]
        is_base64: Option<bool>,
        properties: Option<BTreeMap<String, String>>,
    }
    // Base64 and JSON make it larger than its messages, but not this much.
    if body.len() > 2 * MAX_MESSAGE {
        return Err(too_large());
    }
    let message = |(entry, number): (Entry, usize)| {
        let headers = entry.properties.iter().flatten().map(|(k, v)| (k.as_str(), v.as_str()));
        let body = match entry.is_base64 {
            Some(false) => entry.body.into_bytes(),
            _ => decode_base64(&entry.body, number)?,
        };
        Ok((body, Properties::from_headers(headers)))
    };
    let messages = parse_batch(body)?.into_iter().zip(1..).map(message);
    send(from, messages.collect::<Result<Vec<_>, HubError>>()?)
}

fn too_large() -> HubError {
    HubError::TooLarge(format!("a message or a batch can have at most {MAX_MESSAGE} bytes"))
}
