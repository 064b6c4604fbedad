//! The routes of a hub's device registry.
//!
//! Invariant: keys are given only in the answer to a `PUT`, and as credentials.

use std::sync::Arc;

use serde_json::{Value, json};

use super::credentials::Wanted;
use crate::api::error::ApiError;
use crate::api::hubs::hub;
use crate::api::request::{Answer, Request, json, made, no_content};
use crate::hub::access::{Device, Slot};

pub fn list(request: &Request) -> Answer {
    let (after, limit) = (request.parameter::<String>("after")?, request.limit()?);
    let mut page = hub(request)?.access().devices(after.as_deref().unwrap_or(""), limit + 1);
    let next = (page.len() > limit).then(|| page[limit - 1].0.clone());
    page.truncate(limit);
    let devices: Vec<_> = page.iter().map(|(id, device)| describe(id, device)).collect();
    json(&json!({ "devices": devices, "next": next }))
}

pub fn get(request: &Request) -> Answer {
    json(&describe(&request.inner_name, &*device(request)?))
}

pub fn put(request: &Request) -> Answer {
    let id = &request.inner_name;
    let (device, is_new) = hub(request)?.access().put_device(id, request.json()?)?;
    let mut answer = describe(id, &device);
    answer["primary_key"] = device.keys.get(Slot::Primary).into();
    answer["secondary_key"] = device.keys.get(Slot::Secondary).into();
    made(is_new, &answer)
}

pub fn delete(request: &Request) -> Answer {
    let was_there = hub(request)?.access().remove_device(&request.inner_name)?;
    if was_there { no_content() } else { Err(unknown(request)) }
}

pub fn credentials(request: &Request) -> Answer {
    request.json::<Wanted>()?.of_device(request, &request.inner_name, &*device(request)?)
}

fn device(request: &Request) -> Result<Arc<Device>, ApiError> {
    hub(request)?.access().device(&request.inner_name).ok_or_else(|| unknown(request))
}

fn unknown(request: &Request) -> ApiError {
    ApiError::not_found(format!("there is no device `{}`", request.inner_name))
}

fn describe(id: &str, device: &Device) -> Value {
    json!({ "id": id, "enabled": device.enabled, "generation": device.generation })
}
