//! The bodies and headers of Event Hubs' HTTP sends.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Destination, MAX_SEND};
use crate::data::{Record, Value};
use crate::hub::{HubError, Send, system};

/// The media type of a batch.
pub const BATCH: &str = "application/vnd.microsoft.servicebus.json";
const BROKER_PROPERTIES: &str = "brokerproperties";

/// Headers that speak of the request and not of the event. Some hold secrets.
const STANDARD: &str = "accept authorization brokerproperties cache-control connection cookie date \
    dnt expect forwarded from host keep-alive max-forwards origin pragma range referer te trailer \
    transfer-encoding upgrade user-agent via x-real-ip";
const STANDARD_PREFIXES: [&str; 6] =
    ["accept-", "content-", "if-", "proxy-", "sec-", "x-forwarded-"];

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct BrokerProperties {
    partition_key: Option<String>,
    message_id: Option<String>,
    correlation_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct BatchEntry<'a> {
    #[serde(borrow)]
    body: &'a RawValue,
    is_body_base64: Option<bool>,
    user_properties: Option<serde_json::Map<String, serde_json::Value>>,
    broker_properties: Option<BrokerProperties>,
}

impl BrokerProperties {
    fn system(self, to: &Destination) -> Option<Record> {
        let ids =
            [(system::MESSAGE_ID, self.message_id), (system::CORRELATION_ID, self.correlation_id)];
        to.system(ids.into_iter().filter_map(|(name, id)| Some((name, id?.into()))).collect())
    }
}

/// The send of a request whose body is one event. The headers' names are in lower case.
pub fn single(to: &Destination, headers: &[(&str, &str)], body: &[u8]) -> Result<Send, HubError> {
    check_size(body)?;
    let broker = headers.iter().find(|(name, _)| *name == BROKER_PROPERTIES);
    let broker = broker.map(|(_, json)| serde_json::from_str::<BrokerProperties>(json)).transpose();
    let broker = broker.map_err(|error| invalid("the header `BrokerProperties`", error))?;
    let mut broker = broker.unwrap_or_default();
    let own = headers.iter().filter(|(name, _)| {
        !STANDARD.split(' ').any(|standard| standard == *name)
            && !STANDARD_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
    });
    let properties: Record = own.map(|(name, text)| (*name, typed(text))).collect();
    let mut send = to.send(broker.partition_key.take())?;
    send.add_part(body, Some(properties).filter(|it| !it.values().is_empty()), broker.system(to));
    Ok(send)
}

/// The sends of a request whose body is a batch: one for each partition key in it.
pub fn batch(to: &Destination, body: &[u8]) -> Result<Vec<Send>, HubError> {
    check_size(body)?;
    let entries: Vec<BatchEntry> = parse_batch(body)?;
    let mut sends = BTreeMap::<Option<String>, Send>::new();
    for (entry, number) in entries.into_iter().zip(1..) {
        let text =
            serde_json::from_str(entry.body.get()).unwrap_or_else(|_| entry.body.to_string());
        let body = match entry.is_body_base64 {
            Some(true) => decode_base64(&text, number)?,
            _ => text.into_bytes(),
        };
        let properties = entry.user_properties.filter(|all| !all.is_empty());
        let properties = properties.map(|all| all.into_iter().map(|(name, it)| (name, scalar(it))));
        let mut broker = entry.broker_properties.unwrap_or_default();
        let empty = to.send(broker.partition_key.take())?;
        let send = sends.entry(empty.key.clone()).or_insert(empty);
        send.add_part(&body, properties.map(Iterator::collect), broker.system(to));
    }
    // Before any is stored, so that a fault in one does not leave a part of the batch behind.
    sends.values().try_for_each(Send::check)?;
    Ok(sends.into_values().collect())
}

/// The entries of a JSON array that is not empty.
pub(super) fn parse_batch<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<Vec<T>, HubError> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    match serde_json::from_slice::<Vec<T>>(body) {
        Ok(entries) if entries.is_empty() => Err(invalid("the batch", "it has no events")),
        entries => entries.map_err(|error| invalid("the batch", error)),
    }
}

pub(super) fn decode_base64(text: &str, number: usize) -> Result<Vec<u8>, HubError> {
    let place = || format!("the base64 of event {number}");
    BASE64_STANDARD.decode(text).map_err(|error| invalid(&place(), error))
}

fn check_size(body: &[u8]) -> Result<(), HubError> {
    if body.len() > MAX_SEND { Err(too_large()) } else { Ok(()) }
}

pub(super) fn too_large() -> HubError {
    HubError::TooLarge(format!("an event or a batch can have at most {MAX_SEND} bytes"))
}

fn invalid(what: &str, cause: impl std::fmt::Display) -> HubError {
    HubError::Invalid(format!("{what} cannot be read: {cause}"))
}

/// A header's value as the number, boolean or quoted string that it spells in JSON, or as it is.
fn typed(text: &str) -> Value {
    match serde_json::from_str::<serde_json::Value>(text) {
        Ok(value) if value.is_i64() || value.is_boolean() || value.is_string() => scalar(value),
        // A long run of digits is an id, which a float would round.
        Ok(value) if value.is_f64() && text.contains('.') => scalar(value),
        _ => text.into(),
    }
}

/// A property is never nested, so an array or an object becomes its JSON text.
fn scalar(value: serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match value {
        Json::Null => Value::Null,
        Json::Bool(bit) => bit.into(),
        Json::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), Value::Int),
        Json::String(text) => text.into(),
        nested => nested.to_string().into(),
    }
}
