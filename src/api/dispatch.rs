//! From a request to its handler.
//!
//! Invariant: no body is read, and no handler runs, before the caller's right has been checked.

use std::sync::Arc;

use percent_encoding::percent_decode_str;
use warp::http::{HeaderMap, Method, StatusCode, header};
use warp::path::FullPath;
use warp::reply::Response;
use warp::{Filter, Rejection, Reply};

use super::Server;
use super::azure::sends::Call;
use super::azure::signed_caller;
use super::body::{self, Chunks};
use super::error::ApiError;
use super::request::{Answer, Request, header_text, json, off_thread};
use super::routes::{Handler, ROUTES, Route};
use super::tokens::Right;
use crate::hub::access::Signature;

/// The one path that needs no token.
pub const HEALTH: &str = "/healthz";
/// The routes that take a shared access signature in place of a token.
const OF_A_HUB: &str = "/v1/hubs/{hub}";

struct Head {
    method: Method,
    path: FullPath,
    query: String,
    headers: HeaderMap,
}

/// Answers every request, so that warp's own refusals, which are not JSON, are never seen.
pub fn filter(
    server: Arc<Server>,
) -> impl Filter<Extract = (Response,), Error = Rejection> + Clone {
    let query = warp::query::raw().or(warp::any().map(String::new)).unify();
    let head = warp::method().and(warp::path::full()).and(query);
    let head = head.and(warp::header::headers_cloned());
    let head = head.map(|method, path, query, headers| Head { method, path, query, headers });
    head.and(warp::body::stream()).then(move |head, chunks| respond(server.clone(), head, chunks))
}

async fn respond(server: Arc<Server>, head: Head, chunks: impl Chunks) -> Response {
    let response = answer(&server, head, chunks).await.into_response();
    server.traffic.count_answer(response.status());
    response
}

async fn answer(server: &Arc<Server>, head: Head, chunks: impl Chunks) -> Answer {
    let Head { method, path, query, headers } = head;
    let method = if method == Method::HEAD { "GET" } else { method.as_str() };
    let path = path.as_str().strip_suffix('/').unwrap_or(path.as_str());
    if (method, path) == ("GET", HEALTH) {
        return json(&serde_json::json!({ "status": "ok" }));
    }
    if method == "GET"
        && let Some(file) = super::console::file(path, &headers)
    {
        return file;
    }
    if let Some(call) = Call::find(method, path) {
        return Ok(call.respond(server, &headers, chunks).await);
    }
    let authorization = header_text(&headers, header::AUTHORIZATION.as_str())?;
    let found = find(method, path);
    let caller = match (authorization.filter(|token| Signature::is_one(token)), &found) {
        (Some(token), Ok((route, [hub, _]))) if route.path.starts_with(OF_A_HUB) => {
            signed_caller(server, token, &[unescape(hub)], route.right)?
        }
        _ => server.tokens.identify(authorization)?,
    };
    let (route, [name, inner_name]) = found?;
    caller.check(route.right)?;
    let request = Request {
        server: server.clone(),
        caller,
        name: unescape(name),
        inner_name: unescape(inner_name),
        parameters: parameters(route, &query)?,
        body: body::read(server, &headers, chunks).await?,
        headers,
    };
    let response = match route.handler {
        Handler::Async(handler) => handler(request).await,
        Handler::Blocking(handler) => {
            let share = server.quotas.calls.take(1)?;
            off_thread(move || (handler(&request), share).0).await
        }
    }?;
    if route.right == Right::Admin && method != "GET" {
        tracing::info!(method, path, status = response.status().as_u16(), "admin request");
    }
    Ok(response)
}

fn find<'a>(method: &str, path: &'a str) -> Result<(&'static Route, [&'a str; 2]), ApiError> {
    let routes = ROUTES.iter().filter(|route| route.method == method);
    if let Some(found) = routes.into_iter().find_map(|it| Some((it, names(it.path, path)?))) {
        return Ok(found);
    }
    let others = ROUTES.iter().filter(|route| names(route.path, path).is_some());
    let health = (path == HEALTH).then_some("GET");
    let allowed = others.map(|route| route.method).chain(health).collect::<Vec<_>>().join(", ");
    if allowed.is_empty() {
        let error = ApiError::not_found(format!("there is no route `{path}`"));
        return Err(error.hint("/openapi.json lists the routes"));
    }
    let message = format!("`{path}` takes {allowed}, not {method}");
    Err(ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", message)
        .header(header::ALLOW, &allowed))
}

/// What stands in `path` for the placeholders of `pattern`, if it fits.
fn names<'a>(pattern: &str, path: &'a str) -> Option<[&'a str; 2]> {
    let (mut names, mut segments) = ([""; 2], path.split('/'));
    let mut places = names.iter_mut();
    for expected in pattern.split('/') {
        match segments.next()? {
            given if expected.starts_with('{') && !given.is_empty() => *places.next()? = given,
            given if given == expected => {}
            _ => return None,
        }
    }
    segments.next().is_none().then_some(names)
}

pub fn unescape(segment: &str) -> String {
    percent_decode_str(segment).decode_utf8_lossy().into_owned()
}

fn parameters(route: &Route, query: &str) -> Result<Vec<(String, String)>, ApiError> {
    let given: Vec<(String, String)> = serde_urlencoded::from_str(query)
        .map_err(|error| ApiError::invalid(format!("the URL's query cannot be read: {error}")))?;
    for (at, (name, _)) in given.iter().enumerate() {
        if !route.parameters.contains(&name.as_str()) {
            let known = match route.parameters {
                [] => "this route takes none".into(),
                names => format!("this route takes {}", names.join(", ")),
            };
            return Err(ApiError::invalid(format!("there is no parameter `{name}`")).hint(known));
        } else if given[..at].iter().any(|(earlier, _)| earlier == name) {
            return Err(ApiError::invalid(format!("the parameter `{name}` is given twice")));
        }
    }
    Ok(given)
}
