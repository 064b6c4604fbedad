//! Connection strings and tokens that are ready for a sender.

use std::time::SystemTime;

use serde::Deserialize;
use serde_json::json;
use warp::http::header::HOST;
use warp::http::uri::Authority;

use crate::api::error::ApiError;
use crate::api::request::{Answer, Request, json};
use crate::data::{DAY, SECOND, Ticks, Timestamp, duration_text};
use crate::hub::Hub;
use crate::hub::access::{Device, Policy, Right, Signature, Slot, publisher_name};

/// The port that Event Hubs clients use, with TLS, unless they are told another.
const AMQPS_PORT: u16 = 5671;

/// What a request for credentials asks for.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Wanted {
    /// The server's name as senders know it, if that is not the one in the request.
    host: Option<String>,
    publisher: Option<String>,
    key: Slot,
    #[serde(with = "duration_text")]
    valid_for: Ticks,
}

impl Default for Wanted {
    fn default() -> Wanted {
        Wanted { host: None, publisher: None, key: Slot::Primary, valid_for: 365 * DAY }
    }
}

impl Wanted {
    /// A publisher's connection string holds its token, and not the key that signed it.
    pub fn of_policy(&self, request: &Request, hub: Option<&Hub>, policy: &Policy) -> Answer {
        let (host, listeners) = (self.host(request)?, &request.server.listeners);
        let mut path = hub.map(|hub| hub.name().to_string()).unwrap_or_default();
        if let Some(publisher) = &self.publisher {
            publisher_name(publisher)?;
            if hub.is_none() || !policy.grants(Right::Send) {
                return Err(ApiError::invalid("a publisher needs a hub's policy that may send"));
            }
            path = format!("{path}/publishers/{publisher}");
        }
        let port = host.port_u16().filter(|_| self.host.is_some());
        let endpoint = match port.or(listeners.amqp.map(|address| address.port())) {
            Some(AMQPS_PORT) => format!("sb://{}/", host.host()),
            Some(port) => format!("sb://{}:{port}/", host.host()),
            None => format!("sb://{host}/"),
        };
        let (key, name) = (policy.keys.get(self.key), &policy.name);
        let (expires, seconds) = self.expiry()?;
        let token =
            Signature::write(&format!("{endpoint}{path}"), key.as_bytes(), Some(name), seconds);
        let mut pairs = vec![format!("Endpoint={endpoint}")];
        pairs.push(match self.publisher {
            Some(_) => format!("SharedAccessSignature={token}"),
            None => format!("SharedAccessKeyName={name};SharedAccessKey={key}"),
        });
        pairs.extend(hub.map(|_| format!("EntityPath={path}")));
        pairs.extend((!listeners.is_secure).then(|| "UseDevelopmentEmulator=true".into()));
        answer(pairs.join(";"), token, expires)
    }

    pub fn of_device(&self, request: &Request, id: &str, device: &Device) -> Answer {
        if self.publisher.is_some() {
            return Err(ApiError::invalid("a device has no publishers"));
        }
        let (host, (expires, seconds)) = (self.host(request)?, self.expiry()?);
        let (host, key) = (host.host(), device.keys.get(self.key));
        let connection = format!("HostName={host};DeviceId={id};SharedAccessKey={key}");
        answer(connection, device.token(host, id, self.key, seconds), expires)
    }

    fn host(&self, request: &Request) -> Result<Authority, ApiError> {
        let host = self.host.as_deref().or(request.header(HOST.as_str())?);
        let host =
            host.filter(|host| !host.contains([';', '@'])).and_then(|host| host.parse().ok());
        host.ok_or_else(|| {
            ApiError::invalid("`host` must be a name or an address, and may have a port")
        })
    }

    /// When a token made now expires, and that in seconds since 1970.
    fn expiry(&self) -> Result<(Timestamp, u64), ApiError> {
        let expires = Timestamp::from(SystemTime::now()).checked_add(self.valid_for);
        let expires = expires.filter(|_| self.valid_for > 0).ok_or_else(|| {
            ApiError::invalid("`valid_for` must be more than zero, and end before the year 10000")
        })?;
        let expires = expires.round_up(SECOND, 0);
        Ok((expires, ((expires.0 - Timestamp::UNIX_EPOCH.0) / SECOND) as u64))
    }
}

fn answer(connection_string: String, token: String, expires: Timestamp) -> Answer {
    let expires = expires.to_string();
    json(&json!({ "connection_string": connection_string, "token": token, "expires": expires }))
}
