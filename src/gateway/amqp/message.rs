//! AMQP messages: from a sender's to the parts of a send, and from a hub's items to a reader's.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_amqp::Value;

use super::Fault;
use super::value::{self, Encoded, described, entry, fields, integer, map, symbol, text};
use crate::data::{self, MILLISECOND, Record, Timestamp};
use crate::format::json::write_value;
use crate::gateway::Destination;
use crate::hub::{Item, Message, Send, system};

/// The format of a message in which each data section is a whole message.
pub const BATCH_FORMAT: u32 = 0x8001_3700;

/// The numbers that describe the sections of a message.
#[allow(missing_docs, reason = "the names are the standard's")]
pub mod section {
    pub const DELIVERY_ANNOTATIONS: u64 = 0x71;
    pub const ANNOTATIONS: u64 = 0x72;
    pub const PROPERTIES: u64 = 0x73;
    pub const APPLICATION_PROPERTIES: u64 = 0x74;
    pub const DATA: u64 = 0x75;
    pub const SEQUENCE: u64 = 0x76;
    pub const VALUE: u64 = 0x77;
}

const PARTITION_KEY: &str = "x-opt-partition-key";
/// How many fields the section of properties has, and those that are kept, which come first.
const PROPERTY_FIELDS: usize = 13;
const KEPT_PROPERTIES: [&str; 8] = [
    system::MESSAGE_ID,
    system::USER_ID,
    "to",
    "subject",
    "reply-to",
    system::CORRELATION_ID,
    system::CONTENT_TYPE,
    system::CONTENT_ENCODING,
];

/// The sections of a message that matter here.
#[derive(Default)]
pub struct Sections<'a> {
    annotations: Option<Encoded<'a>>,
    properties: Option<Encoded<'a>>,
    application: Option<Encoded<'a>>,
    /// A body that is a value or a sequence.
    value: Option<Encoded<'a>>,
}

impl<'a> Sections<'a> {
    /// Takes a message apart, and hands each of its data sections to `data`.
    pub fn read(
        mut message: &'a [u8],
        mut data: impl FnMut(&'a [u8]) -> Result<(), Fault>,
    ) -> Result<Sections<'a>, Fault> {
        let mut sections = Sections::default();
        while !message.is_empty() {
            match value::take_described(&mut message)? {
                (section::ANNOTATIONS, it) => sections.annotations = Some(it),
                (section::PROPERTIES, it) => sections.properties = Some(it),
                (section::APPLICATION_PROPERTIES, it) => sections.application = Some(it),
                (section::DATA, it) => data(it.binary().unwrap_or_default())?,
                (section::SEQUENCE | section::VALUE, _) if sections.value.is_some() => {
                    return Err(Fault::malformed("a body can have one value or one sequence"));
                }
                (section::SEQUENCE | section::VALUE, it) => sections.value = Some(it),
                _ => {}
            }
        }
        Ok(sections)
    }

    /// Its annotations, properties, application properties and value. Those it lacks are null.
    pub fn decode(&self) -> Result<[Value; 4], Fault> {
        let Sections { annotations, properties, application, value } = *self;
        Ok([decoded(annotations)?, decoded(properties)?, decoded(application)?, decoded(value)?])
    }
}

fn decoded(section: Option<Encoded>) -> Result<Value, Fault> {
    section.map_or(Ok(Value::Null), Encoded::decode)
}

/// The send of a message, or of a batch of them.
pub(super) fn to_send(to: &Destination, format: u32, message: &[u8]) -> Result<Send, Fault> {
    let annotations = decoded(Sections::read(message, |_| Ok(()))?.annotations)?;
    let mut send = to.send(text(entry(&annotations, PARTITION_KEY)).map(String::from))?;
    send.body.reserve(message.len());
    match format {
        0 => add_event(&mut send, to, message)?,
        BATCH_FORMAT => _ = Sections::read(message, |event| add_event(&mut send, to, event))?,
        _ => return Err(Fault::malformed(format!("{format:#x} is no known message format"))),
    }
    Ok(send)
}

fn add_event(send: &mut Send, to: &Destination, message: &[u8]) -> Result<(), Fault> {
    let mut body = Cow::Borrowed(&[][..]);
    let sections = Sections::read(message, |data| {
        if body.is_empty() {
            body = data.into()
        } else {
            body.to_mut().extend(data)
        }
        Ok(())
    })?;
    if let Some(value) = sections.value {
        body = body_of(value.decode()?).into();
    }
    let mut system = Vec::new();
    if let Some(properties) = sections.properties {
        let properties = properties.decode()?;
        let given = KEPT_PROPERTIES.into_iter().zip(fields::<8>(&properties).map(scalar));
        system.extend(given.filter(|(_, value)| !value.is_null()));
    }
    let own = match sections.application.map(Encoded::decode).transpose()? {
        Some(Value::Map(all)) if !all.is_empty() => {
            Some(all.iter().map(|(name, value)| (name_of(name), scalar(value))).collect())
        }
        _ => None,
    };
    send.add_part(&body, own, to.system(system));
    Ok(())
}

/// Text and bytes stay as they are, and any other value becomes JSON.
fn body_of(value: Value) -> Vec<u8> {
    match value {
        Value::Binary(bytes) => bytes.into_vec(),
        Value::String(text) => text.into_bytes(),
        other => json_of(&plain(&other)),
    }
}

fn json_of(value: &data::Value) -> Vec<u8> {
    let mut json = Vec::new();
    write_value(value.view(), &mut json);
    json
}

fn json_text(value: &data::Value) -> String {
    String::from_utf8_lossy(&json_of(value)).into()
}

fn name_of(key: &Value) -> String {
    match key {
        // Each level of keys within keys would double the escapes.
        Value::List(_) | Value::Map(_) | Value::Array(_) | Value::Described(_) => String::new(),
        _ => text(key).map_or_else(|| json_text(&plain(key)), String::from),
    }
}

/// A property is never nested, so a list or a map becomes its JSON text.
fn scalar(value: &Value) -> data::Value {
    match plain(value) {
        nested @ (data::Value::Array(_) | data::Value::Record(_)) => json_text(&nested).into(),
        scalar => scalar,
    }
}

/// The nearest value that a query can hold.
fn plain(value: &Value) -> data::Value {
    let list = |items: &[Value]| items.iter().map(plain).collect::<Vec<_>>().into();
    match value {
        Value::Described(inner) => plain(&inner.value),
        Value::Bool(bit) => (*bit).into(),
        Value::Float(float) => f64::from(float.0).into(),
        Value::Double(float) => float.0.into(),
        Value::Ulong(number) if integer::<i64>(value).is_none() => number.to_string().into(),
        Value::Timestamp(time) => Timestamp::UNIX_EPOCH
            .checked_add(time.milliseconds().saturating_mul(MILLISECOND))
            .into(),
        Value::Char(letter) => letter.to_string().into(),
        Value::Uuid(id) => {
            let hex = id.as_inner().map(|byte| format!("{byte:02x}")).concat();
            [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-").into()
        }
        Value::Binary(bytes) if text(value).is_none() => BASE64_STANDARD.encode(bytes).into(),
        Value::List(items) => list(items),
        Value::Array(items) => list(&items.0),
        Value::Map(all) => {
            all.iter().map(|(k, v)| (name_of(k), plain(v))).collect::<Record>().into()
        }
        _ => text(value).map_or_else(|| integer::<i64>(value).into(), data::Value::from),
    }
}

fn amqp(value: &data::Value) -> Value {
    match value {
        data::Value::Null => Value::Null,
        data::Value::Bit(bit) => (*bit).into(),
        data::Value::Int(int) => (*int).into(),
        data::Value::Float(float) => (*float).into(),
        data::Value::Time(time) => timestamp(*time),
        data::Value::Text(text) => text.as_str().into(),
        nested => json_text(nested).into(),
    }
}

pub(super) fn timestamp(time: Timestamp) -> Value {
    Value::Timestamp((time.0 - Timestamp::UNIX_EPOCH.0).div_euclid(MILLISECOND).into())
}

/// The section of properties that has these fields first.
pub(super) fn properties(mut fields: Vec<Value>) -> Value {
    fields.resize(PROPERTY_FIELDS, Value::Null);
    described(section::PROPERTIES, fields)
}

/// Appends the sections in which a reader gets an item.
pub(super) fn write_item(message: &Message, item: Item, out: &mut Vec<u8>) {
    let mut annotations = vec![
        ("x-opt-sequence-number", Value::Long(item.number as i64)),
        ("x-opt-offset", item.offsets.start.to_string().into()),
        ("x-opt-enqueued-time", timestamp(message.arrival)),
    ];
    annotations.extend(message.key.as_deref().map(|key| (PARTITION_KEY, key.into())));
    let mut kept = vec![Value::Null; KEPT_PROPERTIES.len()];
    for (name, value) in item.system.iter().flat_map(|system| system.iter()) {
        let (name, value) = (name.as_str(), amqp(value));
        let Some(field) = KEPT_PROPERTIES.iter().position(|kept| *kept == name) else {
            if name == system::DEVICE {
                annotations.push(("iothub-enqueuedtime", timestamp(message.arrival)));
                annotations.push(("iothub-message-source", "Telemetry".into()));
            }
            annotations.push((name, value));
            continue;
        };
        kept[field] = match (name, text(&value)) {
            (system::USER_ID, Some(id)) => Value::Binary(id.as_bytes().to_vec().into()),
            (system::CONTENT_TYPE | system::CONTENT_ENCODING, Some(name)) => symbol(name),
            _ => value,
        };
    }
    let annotations = annotations.into_iter().map(|(name, value)| (symbol(name), value));
    value::write(&described(section::ANNOTATIONS, map(annotations)), out);
    if kept.iter().any(|field| *field != Value::Null) {
        value::write(&properties(kept), out);
    }
    if let Some(own) = item.properties {
        let own = own.iter().map(|(name, value)| (name.as_str().into(), amqp(value)));
        value::write(&described(section::APPLICATION_PROPERTIES, map(own)), out);
    }
    value::write(&described(section::DATA, Value::Binary(item.body.into_owned().into())), out);
}
