//! The HTTP routes of Event Hubs and IoT Hub, with the errors that their clients expect.
//!
//! Invariant: no body is read, and nothing is told about a hub, before the token has been checked.

use warp::Reply;
use warp::http::{HeaderMap, StatusCode, header};
use warp::reply::Response;

use super::signed_caller;
use crate::api::Server;
use crate::api::body::{self, Chunks};
use crate::api::dispatch::unescape;
use crate::api::error::ApiError;
use crate::api::request::{Answer, header_text, media_type, off_thread, typed};
use crate::api::tokens::Right;
use crate::gateway::device::{self, Properties};
use crate::gateway::{Destination, Pending, http};
use crate::hub::access::Signature;
use crate::hub::{Hub, HubError, Send};

const XML: &str = "application/xml; charset=utf-8";
const ATOM: &str = "application/atom+xml; type=feed; charset=utf-8";

/// A request for one of these routes.
pub struct Call {
    action: Action,
    path: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    Send,
    SendFromDevice,
    Revoke,
    Restore,
    ListRevoked,
}

impl Call {
    /// `None` if the request is for some other route.
    pub fn find(method: &str, path: &str) -> Option<Call> {
        let lower = path.to_ascii_lowercase();
        let action = match (method, &lower.split('/').skip(1).collect::<Vec<_>>()[..]) {
            ("POST", [_, "messages"] | [_, "partitions" | "publishers", _, "messages"]) => {
                Action::Send
            }
            (
                "POST",
                ["devices", _, "messages", "events"]
                | ["devices", _, "modules", _, "messages", "events"],
            ) => Action::SendFromDevice,
            ("PUT", [_, "revokedpublishers", _]) => Action::Revoke,
            ("DELETE", [_, "revokedpublishers", _]) => Action::Restore,
            ("GET", [_, "revokedpublishers"]) => Action::ListRevoked,
            _ => return None,
        };
        Some(Call { action, path: path.split('/').skip(1).map(unescape).collect() })
    }

    pub async fn respond(
        self,
        server: &Server,
        headers: &HeaderMap,
        chunks: impl Chunks,
    ) -> Response {
        let answer = match self.action {
            Action::Send => self.send(server, headers, chunks).await,
            Action::SendFromDevice => {
                let answer = self.send_from_device(server, headers, chunks).await;
                return answer.unwrap_or_else(device_error);
            }
            _ => self.manage_publishers(server, headers).await,
        };
        answer.unwrap_or_else(|error| {
            let (status, detail) = (error.status(), escape(error.message()));
            let body =
                format!("<Error><Code>{}</Code><Detail>{detail}</Detail></Error>", status.as_u16());
            error.restated(status, XML, body)
        })
    }

    /// The server's own tokens will do as well as a signature.
    fn check(&self, server: &Server, headers: &HeaderMap, right: Right) -> Result<(), ApiError> {
        match authorization(headers)? {
            token if Signature::is_one(token) => {
                signed_caller(server, token, &self.path, right).map(drop)
            }
            token => server.tokens.identify(Some(token))?.check(right),
        }
    }

    async fn send(&self, server: &Server, headers: &HeaderMap, chunks: impl Chunks) -> Answer {
        self.check(server, headers, Right::Send)?;
        let to = Destination::find(&server.hubs, &self.path[..self.path.len() - 1])?;
        let body = body::read(server, headers, chunks).await?;
        let sends = match media_type(headers)?.as_str() {
            http::BATCH => http::batch(&to, &body.bytes)?,
            _ => vec![http::single(&to, &texts(headers)?, &body.bytes)?],
        };
        store(&to.hub, sends).await?;
        Ok(StatusCode::CREATED.into_response())
    }

    async fn send_from_device(
        &self,
        server: &Server,
        headers: &HeaderMap,
        chunks: impl Chunks,
    ) -> Answer {
        let signature = Signature::parse(authorization(headers)?)?;
        let module = (self.path.len() > 4).then(|| self.path[3].as_str());
        let from = server.hubs.identify(&signature, &self.path[1], module)?;
        let body = body::read(server, headers, chunks).await?;
        let send = match media_type(headers)?.as_str() {
            device::BATCH => device::batch(&from, &body.bytes)?,
            _ => device::send(&from, [(&body.bytes, Properties::from_headers(texts(headers)?))])?,
        };
        store(&from.hub, vec![send]).await?;
        Ok(StatusCode::NO_CONTENT.into_response())
    }

    async fn manage_publishers(&self, server: &Server, headers: &HeaderMap) -> Answer {
        self.check(server, headers, Right::Admin)?;
        let (hub, action) = (server.hubs.find(&self.path[0])?, self.action);
        let Some(name) = self.path.get(2).cloned() else { return typed(ATOM, revoked_feed(&hub)) };
        let _share = server.quotas.calls.take(1)?;
        let status = off_thread(move || match action {
            Action::Revoke if hub.access().revoke(&name)? => Ok(StatusCode::CREATED),
            Action::Revoke => Err(ApiError::conflict(format!("`{name}` is revoked already"))),
            _ if hub.access().restore(&name)? => Ok(StatusCode::OK),
            _ => Err(ApiError::not_found(format!("`{name}` is not revoked"))),
        });
        Ok(status.await?.into_response())
    }
}

fn authorization(headers: &HeaderMap) -> Result<&str, ApiError> {
    let lacking = || HubError::Denied("the header `Authorization` needs a token".into()).into();
    header_text(headers, header::AUTHORIZATION.as_str())?.ok_or_else(lacking)
}

fn texts(headers: &HeaderMap) -> Result<Vec<(&str, &str)>, ApiError> {
    let names = headers.keys().map(|name| name.as_str());
    names.map(|name| Ok((name, header_text(headers, name)?.unwrap_or_default()))).collect()
}

async fn store(hub: &std::sync::Arc<Hub>, sends: Vec<Send>) -> Result<(), HubError> {
    let bytes = sends.iter().map(|send| send.body.len()).sum();
    hub.admit(bytes, sends.iter().map(|send| send.parts.len()).sum())?;
    let mut pending = Pending::default();
    sends.into_iter().for_each(|send| pending.submit((), hub, send));
    while let Some(((), outcome)) = pending.next().await {
        outcome?;
    }
    Ok(())
}

fn device_error(error: ApiError) -> Response {
    let (status, code) = match error.status() {
        StatusCode::SERVICE_UNAVAILABLE => (StatusCode::TOO_MANY_REQUESTS, "ThrottlingException"),
        status @ StatusCode::UNAUTHORIZED => (status, "IotHubUnauthorizedAccess"),
        status @ StatusCode::PAYLOAD_TOO_LARGE => (status, "MessageTooLarge"),
        status if status.is_client_error() => (status, "ArgumentInvalid"),
        status => (status, "ServerError"),
    };
    let body = serde_json::json!({ "Message": format!("ErrorCode:{code};{}", error.message()) });
    error.restated(status, "application/json", body.to_string())
}

fn revoked_feed(hub: &Hub) -> String {
    const SCHEMA: &str = "http://schemas.microsoft.com/netservices/2010/10/servicebus/connect";
    let entry = |name: String| {
        format!(
            "<entry><title>{0}</title><content type=\"application/xml\">\
             <RevokedPublisherDescription xmlns=\"{SCHEMA}\"><Name>{0}</Name>\
             </RevokedPublisherDescription></content></entry>",
            escape(&name)
        )
    };
    let entries: String = hub.access().revoked().into_iter().map(entry).collect();
    format!(
        "<feed xmlns=\"http://www.w3.org/2005/Atom\"><title>RevokedPublishers</title>{entries}</feed>"
    )
}

fn escape(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    text.replace(char::is_control, "\u{fffd}")
}
