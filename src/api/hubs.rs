//! The routes of hubs and of their consumer groups.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Server;
use super::error::ApiError;
use super::limits::HUBS;
use super::request::{Answer, Request, json, made, no_content};
use crate::data::format_duration;
use crate::hub::{Hub, HubSettings};

/// The request's hub.
pub fn hub(request: &Request) -> Result<Arc<Hub>, ApiError> {
    request.server.hubs.get(&request.name).ok_or_else(|| {
        ApiError::not_found(format!("there is no hub `{}`", request.name))
            .hint("make it with `freshet hub create`, or with PUT /v1/hubs/{hub}")
    })
}

pub fn list(request: &Request) -> Answer {
    let server = &request.server;
    let hubs: Vec<_> = server.hubs.list().iter().map(|hub| describe(server, hub)).collect();
    json(&json!({ "hubs": hubs }))
}

/// A setting that is left out stays as it is, so that no retention is shortened by omission.
pub fn put(request: &Request) -> Answer {
    let (server, present) = (&request.server, request.server.hubs.get(&request.name));
    if present.is_none() && server.hubs.list().len() >= HUBS {
        return Err(ApiError::conflict(format!("a server has at most {HUBS} hubs")));
    }
    let mut settings = json!(present.map(|hub| hub.settings()).unwrap_or_default());
    for (name, value) in request.json::<Map<String, Value>>()? {
        settings[name] = value;
    }
    let settings = HubSettings::deserialize(settings)
        .map_err(|error| ApiError::invalid(format!("the hub's settings: {error}")))?;
    let (hub, is_new) = server.hubs.put(&request.name, settings)?;
    made(is_new, &describe(server, &hub))
}

pub fn get(request: &Request) -> Answer {
    json(&describe(&request.server, &*hub(request)?))
}

pub fn delete(request: &Request) -> Answer {
    let (server, name) = (&request.server, &request.name);
    let _catalog = server.catalog.lock();
    let readers = server.jobs.readers_of_hub(name);
    if !readers.is_empty() {
        let message = format!("the hub `{name}` is read by `{}`", readers.join("`, `"));
        return Err(ApiError::conflict(message).hint("delete those jobs first"));
    }
    server.hubs.delete(name)?;
    no_content()
}

pub fn commit_group(request: &Request) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Position {
        offsets: BTreeMap<u32, u64>,
    }
    let (hub, group, Position { offsets }) = (hub(request)?, &request.inner_name, request.json()?);
    let (kept, present) = (hub.heads().kept, hub.group(group)?);
    let is_valid = |(partition, offset): &(u32, u64)| {
        kept.get(*partition as usize).is_some_and(|kept| *offset <= kept.end)
    };
    let (valid, invalid): (Vec<_>, Vec<_>) = offsets.into_iter().partition(is_valid);
    let moved = valid.into_iter().filter(|(partition, to)| present[*partition as usize] != *to);
    // The hub refuses an invalid one, and so they go first, while nothing has been committed.
    for (partition, offset) in invalid.into_iter().chain(moved) {
        hub.commit_group(group, partition, offset)?;
    }
    json(&json!({ "offsets": by_partition(hub.group(group)?) }))
}

pub fn delete_group(request: &Request) -> Answer {
    let group = &request.inner_name;
    match hub(request)?.delete_group(group)? {
        true => no_content(),
        false => Err(ApiError::not_found(format!("there is no consumer group `{group}`"))),
    }
}

fn by_partition(offsets: Vec<u64>) -> BTreeMap<usize, u64> {
    offsets.into_iter().enumerate().collect()
}

fn describe(server: &Server, hub: &Hub) -> Value {
    let (settings, kept) = (hub.settings(), hub.heads().kept);
    let groups = hub.groups().into_iter().map(|(name, offsets)| (name, by_partition(offsets)));
    json!({
        "name": hub.name(),
        "partitions": settings.partitions,
        "retention": format_duration(settings.retention),
        "retention_bytes": settings.retention_bytes,
        "throughput_units": settings.throughput_units,
        "events": kept.iter().map(|kept| kept.end - kept.start).sum::<u64>(),
        "bytes": hub.bytes(),
        "offsets": kept,
        "groups": groups.collect::<BTreeMap<_, _>>(),
        "jobs": server.jobs.readers_of_hub(hub.name()),
    })
}
