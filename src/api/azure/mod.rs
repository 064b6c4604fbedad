//! What senders that were written for Azure meet: its HTTP routes, and the AMQP and MQTT listeners.
//! Also the routes that manage their keys.

pub mod credentials;
pub mod devices;
pub mod listeners;
pub mod policies;
pub mod publishers;
pub mod sends;

use super::Server;
use super::error::ApiError;
use super::tokens::{Caller, Right};
use crate::hub::access::{self, Signature};

/// The caller of a route that needs `right`, whose signature has to cover `path`.
pub fn signed_caller(
    server: &Server,
    token: &str,
    path: &[impl AsRef<str>],
    right: Right,
) -> Result<Caller, ApiError> {
    let needed = match right {
        Right::Send => access::Right::Send,
        Right::Read => access::Right::Listen,
        Right::Admin | Right::Any => access::Right::Manage,
    };
    server.hubs.authorize(&Signature::parse(token)?, path, Some(needed))?;
    Ok(Caller::for_one_request(right))
}
