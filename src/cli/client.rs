//! Calls to the server at `FRESHET_URL`.
//!
//! Invariant: a token goes to that address alone: through no proxy, and after no redirect.

use std::env;
use std::net::{SocketAddr, ToSocketAddrs};
use std::thread;
use std::time::{Duration, Instant};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use ureq::config::IpFamily;
use ureq::http::{Request, Response, Uri};
use ureq::tls::{PemItem, RootCerts, TlsConfig};
use ureq::{Agent, Body};

use super::{Failure, Status, console};
use crate::api::{local, tls};

pub const DEFAULT_URL: &str = "http://127.0.0.1:7410";
/// How many rows or events are asked for at a time.
pub const PAGE: usize = 10_000;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long [`patiently`] goes on trying.
const PATIENCE: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// The way to one server.
pub struct Client {
    agent: Agent,
    url: String,
    credential: Credential,
}

enum Credential {
    Given(String),
    /// The token is looked up for each call, as the server may have gone since the last.
    Local(SocketAddr),
}

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// There was no answer, or only a part of one.
    #[error("{0}")]
    Unreachable(String),
    /// The answer was an error.
    #[error("{}{}", .0.message, .0.hint.iter().map(|it| format!("; {it}")).collect::<String>())]
    Refused(Box<Refusal>),
}

/// An error as the server gives it.
#[derive(Debug, Default, Deserialize)]
pub struct Refusal {
    #[serde(skip)]
    pub status: u16,
    #[serde(skip)]
    retry_after: Option<Duration>,
    pub message: String,
    pub hint: Option<String>,
    /// The bytes of the query that are at fault, and the words to put under them.
    pub span: Option<[usize; 2]>,
    #[serde(default)]
    pub label: String,
}

impl From<CallError> for Failure {
    fn from(error: CallError) -> Failure {
        let is_usage = matches!(&error, CallError::Refused(refusal) if refusal.status == 400);
        Failure::new(if is_usage { Status::BadUsage } else { Status::Failed }, error)
    }
}

impl Client {
    /// The client that `FRESHET_URL`, `FRESHET_TOKEN` and `FRESHET_CA` describe.
    pub fn new() -> Result<Client, Failure> {
        let url = variable("FRESHET_URL").unwrap_or(DEFAULT_URL.into());
        let url = url.trim_end_matches('/').to_owned();
        let (host, port) = host_and_port(&url).ok_or_else(|| {
            Failure::new(Status::BadUsage, format!("FRESHET_URL must be like {DEFAULT_URL}"))
        })?;
        let credential = variable("FRESHET_TOKEN").map(Credential::Given);
        let credential = credential.or_else(|| own_server(&host, port).map(Credential::Local));
        let credential = credential.ok_or_else(|| no_own_server(&url))?;
        // `localhost` names two addresses, and the other one may be someone else's.
        let family = match credential {
            Credential::Local(SocketAddr::V4(_)) => IpFamily::Ipv4Only,
            Credential::Local(SocketAddr::V6(_)) => IpFamily::Ipv6Only,
            Credential::Given(_) => IpFamily::Any,
        };
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .max_redirects(0)
            .ip_family(family)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .tls_config(trust()?);
        Ok(Client { agent: config.build().into(), url, credential })
    }

    /// The token that calls carry.
    pub fn token(&self) -> Result<String, CallError> {
        match &self.credential {
            Credential::Given(token) => Ok(token.clone()),
            Credential::Local(address) => {
                local::find(*address).ok_or_else(|| no_own_server(&self.url))
            }
        }
    }

    /// Reads the JSON at a [`route`].
    pub fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T, CallError> {
        self.json(self.call("GET", route, &[], &[])?)
    }

    /// Sends JSON to a [`route`], and reads the JSON of the answer.
    pub fn send<T: DeserializeOwned>(
        &self,
        method: &str,
        route: &str,
        body: &serde_json::Value,
    ) -> Result<T, CallError> {
        let headers = [("content-type", "application/json")];
        self.json(self.call(method, route, &headers, body.to_string().as_bytes())?)
    }

    /// Deletes what is at the [`route`] of these segments.
    pub fn delete(&self, segments: &[&str]) -> Result<(), CallError> {
        self.call("DELETE", &route(segments, &[]), &[], &[]).map(drop)
    }

    /// Makes a request. Any answer but a success is an error.
    pub fn call(
        &self,
        method: &str,
        route: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Result<Response<Body>, CallError> {
        let request = Request::builder().method(method).uri(format!("{}{route}", self.url));
        let request = request.header("authorization", format!("Bearer {}", self.token()?));
        let request = headers.iter().fold(request, |it, (name, value)| it.header(*name, *value));
        let response = match body {
            [] => request.body(()).map(|request| self.agent.run(request)),
            _ => request.body(body).map(|request| self.agent.run(request)),
        };
        let response = response.map_err(|error| self.lost(error))?;
        let response = response.map_err(|error| self.lost(error))?;
        if response.status().is_success() { Ok(response) } else { Err(self.refusal(response)) }
    }

    /// The JSON of an answer.
    pub fn json<T: DeserializeOwned>(&self, response: Response<Body>) -> Result<T, CallError> {
        let text = std::io::read_to_string(response.into_body().into_reader());
        serde_json::from_str(&text.map_err(|error| self.lost(error))?).map_err(|it| self.lost(it))
    }

    /// The error of a call that broke off.
    pub fn lost(&self, cause: impl std::fmt::Display) -> CallError {
        CallError::Unreachable(format!("no usable answer from {}: {cause}", self.url))
    }

    fn refusal(&self, response: Response<Body>) -> CallError {
        #[derive(Deserialize)]
        struct Answer {
            error: Refusal,
        }
        let status = response.status();
        let retry_after = response.headers().get("retry-after");
        let retry_after = retry_after.and_then(|seconds| seconds.to_str().ok()?.parse().ok());
        let refusal = self.json(response).map(|Answer { error }| error).unwrap_or_else(|_| {
            Refusal { message: format!("{} answered {status}", self.url), ..Refusal::default() }
        });
        let retry_after = retry_after.map(Duration::from_secs);
        CallError::Refused(Refusal { status: status.as_u16(), retry_after, ..refusal }.into())
    }
}

/// `/v1/` and these segments, then the parameters that have a value.
pub fn route(segments: &[&str], parameters: &[(&str, Option<String>)]) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    let escape = |text: &str| utf8_percent_encode(text, ESCAPED).to_string();
    let path: Vec<_> = segments.iter().copied().map(escape).collect();
    let given = parameters.iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
    let query: Vec<_> = given.map(|(name, value)| format!("{name}={}", escape(value))).collect();
    format!("/v1/{}{}{}", path.join("/"), if query.is_empty() { "" } else { "?" }, query.join("&"))
}

/// Repeats a call that is safe to repeat, for as long as the server is away or asks for that.
pub fn patiently<T>(mut call: impl FnMut() -> Result<T, CallError>) -> Result<T, CallError> {
    let (started, mut pause) = (Instant::now(), FIRST_PAUSE);
    loop {
        let error = match call() {
            Err(error) if started.elapsed() < PATIENCE => error,
            result => return result,
        };
        let asked = match &error {
            CallError::Unreachable(_) => Some(pause),
            // A proxy answers so while the server behind it is away.
            CallError::Refused(refusal) if matches!(refusal.status, 502..=504) => Some(pause),
            CallError::Refused(refusal) => refusal.retry_after,
        };
        let Some(asked) = asked else { return Err(error) };
        if pause == FIRST_PAUSE {
            console::tell(format!("warning: {error}; trying again"));
        }
        thread::sleep(asked.clamp(pause, LONGEST_PAUSE));
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// An environment variable that is set, and not to blanks.
pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn host_and_port(url: &str) -> Option<(String, u16)> {
    let uri = url.parse::<Uri>().ok().filter(|uri| uri.query().is_none() && !url.contains('@'))?;
    let usual_port = match uri.scheme_str()? {
        "http" => 80,
        "https" => 443,
        _ => return None,
    };
    Some((uri.host()?.trim_matches(['[', ']']).into(), uri.port_u16().unwrap_or(usual_port)))
}

/// Any other name could lead somewhere else by the time of the call.
fn own_server(host: &str, port: u16) -> Option<SocketAddr> {
    let is_fixed = host == "localhost" || host.parse::<std::net::IpAddr>().is_ok();
    let mut addresses = is_fixed.then(|| (host, port).to_socket_addrs())?.ok()?;
    addresses.find(|address| local::find(*address).is_some())
}

fn no_own_server(url: &str) -> CallError {
    CallError::Unreachable(format!(
        "found no token for {url}; start a server there with `freshet serve`, or set FRESHET_TOKEN"
    ))
}

fn trust() -> Result<TlsConfig, Failure> {
    let config = TlsConfig::builder().unversioned_rustls_crypto_provider(tls::provider());
    let Some(path) = variable("FRESHET_CA") else { return Ok(config.build()) };
    let pem = std::fs::read(&path)
        .map_err(|error| Failure::new(Status::BadUsage, format!("FRESHET_CA: {path}: {error}")))?;
    let certificates = ureq::tls::parse_pem(&pem).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    });
    Ok(config.root_certs(RootCerts::from(certificates)).build())
}
