//! A request that has been routed and allowed, and the answers that handlers give.

use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use warp::Reply;
use warp::http::{HeaderMap, HeaderValue, StatusCode, header};
use warp::reply::Response;

use super::Server;
use super::body::Body;
use super::error::ApiError;
use super::limits::{LARGEST_PAGE, USUAL_PAGE};
use super::tokens::Caller;

pub type Answer = Result<Response, ApiError>;

pub struct Request {
    pub server: Arc<Server>,
    pub caller: Caller,
    /// What stood for the route's placeholders: a hub, job or token, and then a group or output.
    pub name: String,
    pub inner_name: String,
    pub parameters: Vec<(String, String)>,
    pub headers: HeaderMap,
    pub body: Body,
}

impl Request {
    /// A parameter of the URL's query.
    pub fn parameter<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, ApiError> {
        let given = self.parameters.iter().find(|(own, _)| own == name);
        let parse = |(_, text): &(String, String)| {
            text.parse().map_err(|cause| ApiError::invalid(format!("`{name}={text}`: {cause}")))
        };
        given.map(parse).transpose()
    }

    /// The length of the page that is asked for.
    pub fn limit(&self) -> Result<usize, ApiError> {
        Ok(self.page_length("limit")?.unwrap_or(USUAL_PAGE))
    }

    /// How many of the latest rows are asked for, in place of a page.
    pub fn last(&self) -> Result<Option<usize>, ApiError> {
        match self.page_length("last")? {
            Some(_) if self.parameters.len() > 1 => {
                Err(ApiError::invalid("`last` goes with no other parameter"))
            }
            last => Ok(last),
        }
    }

    fn page_length(&self, name: &str) -> Result<Option<usize>, ApiError> {
        match self.parameter(name)? {
            length @ (None | Some(1..=LARGEST_PAGE)) => Ok(length),
            _ => Err(ApiError::invalid(format!("`{name}` must be from 1 to {LARGEST_PAGE}"))),
        }
    }

    pub fn header(&self, name: &str) -> Result<Option<&str>, ApiError> {
        header_text(&self.headers, name)
    }

    /// See [`media_type`].
    pub fn media_type(&self) -> Result<String, ApiError> {
        media_type(&self.headers)
    }

    /// The body, as the text that it is.
    pub fn text(&self) -> Result<std::borrow::Cow<'_, str>, ApiError> {
        match encoding_rs::UTF_8.decode(&self.body.bytes) {
            (text, _, false) => Ok(text),
            _ => Err(ApiError::invalid("the body is not UTF-8")),
        }
    }

    /// The body, as JSON. An empty one is an empty object.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, ApiError> {
        let text = self.text()?;
        serde_json::from_str(if text.trim().is_empty() { "{}" } else { &text }).map_err(|error| {
            ApiError::invalid(format!("the body is not the JSON expected: {error}"))
        })
    }
}

pub fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<&'a str>, ApiError> {
    let text = headers.get(name).map(|value| str::from_utf8(value.as_bytes())).transpose();
    text.map_err(|_| ApiError::invalid(format!("the header `{name}` is not UTF-8")))
}

/// A body's type, in lower case and without its parameters. It is empty if none is given.
pub fn media_type(headers: &HeaderMap) -> Result<String, ApiError> {
    let given = header_text(headers, header::CONTENT_TYPE.as_str())?.unwrap_or_default();
    Ok(given.split(';').next().unwrap_or_default().trim().to_ascii_lowercase())
}

/// Does work that blocks, away from the network's threads.
pub async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ApiError> + Send + 'static,
) -> Result<T, ApiError> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|_| Err(ApiError::bug()))
}

pub fn json(value: &impl Serialize) -> Answer {
    Ok(warp::reply::json(value).into_response())
}

/// The answer to a request that made something, or found it there.
pub fn made(is_new: bool, value: &impl Serialize) -> Answer {
    let status = if is_new { StatusCode::CREATED } else { StatusCode::OK };
    Ok(warp::reply::with_status(json(value)?, status).into_response())
}

pub fn no_content() -> Answer {
    Ok(StatusCode::NO_CONTENT.into_response())
}

pub fn typed(media_type: &'static str, body: impl Reply) -> Answer {
    let mut response = body.into_response();
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(media_type));
    Ok(response)
}
