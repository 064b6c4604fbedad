//! The routes that revoke a hub's publishers.

use serde_json::json;

use crate::api::error::ApiError;
use crate::api::hubs::hub;
use crate::api::request::{Answer, Request, json, made, no_content};

pub fn list(request: &Request) -> Answer {
    json(&json!({ "publishers": hub(request)?.access().revoked() }))
}

pub fn revoke(request: &Request) -> Answer {
    let name = &request.inner_name;
    made(hub(request)?.access().revoke(name)?, &json!({ "name": name }))
}

pub fn restore(request: &Request) -> Answer {
    let name = &request.inner_name;
    match hub(request)?.access().restore(name)? {
        true => no_content(),
        false => Err(ApiError::not_found(format!("the publisher `{name}` is not revoked"))),
    }
}
