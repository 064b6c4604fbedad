//! The routes of policies: a hub's, and those of the whole server, which cover every hub.
//!
//! Invariant: keys are given only in the answer to a `PUT`, and as credentials.

use std::sync::Arc;

use serde_json::{Value, json};

use super::credentials::Wanted;
use crate::api::error::ApiError;
use crate::api::hubs::hub;
use crate::api::request::{Answer, Request, json, made, no_content};
use crate::hub::Hub;
use crate::hub::access::{Policies, Policy, Slot};

/// Whose policy a request is about.
pub struct Scope<'a> {
    request: &'a Request,
    hub: Option<Arc<Hub>>,
    name: &'a str,
}

pub fn of_hub(request: &Request) -> Result<Scope<'_>, ApiError> {
    Ok(Scope { request, hub: Some(hub(request)?), name: &request.inner_name })
}

pub fn of_server(request: &Request) -> Scope<'_> {
    Scope { request, hub: None, name: &request.name }
}

impl Scope<'_> {
    pub fn list(self) -> Answer {
        let policies: Vec<_> = self.policies().list().iter().map(|it| describe(it)).collect();
        json(&json!({ "policies": policies }))
    }

    pub fn get(self) -> Answer {
        json(&describe(&*self.policy()?))
    }

    pub fn put(self) -> Answer {
        let (policy, is_new) = self.policies().put(self.name, self.request.json()?)?;
        let mut answer = describe(&policy);
        answer["primary_key"] = policy.keys.get(Slot::Primary).into();
        answer["secondary_key"] = policy.keys.get(Slot::Secondary).into();
        made(is_new, &answer)
    }

    pub fn delete(self) -> Answer {
        if self.policies().remove(self.name)? { no_content() } else { Err(self.unknown()) }
    }

    pub fn credentials(self) -> Answer {
        let wanted: Wanted = self.request.json()?;
        wanted.of_policy(self.request, self.hub.as_deref(), &*self.policy()?)
    }

    fn policies(&self) -> &Policies {
        self.hub.as_ref().map_or(self.request.server.hubs.policies(), |hub| &hub.access().policies)
    }

    fn policy(&self) -> Result<Arc<Policy>, ApiError> {
        self.policies().get(self.name).ok_or_else(|| self.unknown())
    }

    fn unknown(&self) -> ApiError {
        ApiError::not_found(format!("there is no policy `{}`", self.name))
    }
}

fn describe(policy: &Policy) -> Value {
    json!({ "name": policy.name, "rights": policy.rights })
}
