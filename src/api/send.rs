//! `POST /v1/hubs/{hub}/events`
//!
//! Invariant: the answer waits for the hub's, so a success means that the events are on disk.

use encoding_rs::{Encoding, UTF_8};
use serde::Serialize;
use tokio::sync::oneshot;
use warp::http::header::CONTENT_TYPE;

use super::error::ApiError;
use super::hubs::hub;
use super::request::{Answer, Request, made};
use crate::connect::Location;
use crate::data::Record;
use crate::format::{Format, Options, Packed};
use crate::hub::{Send, Sent};

const PROPERTY: &str = "x-property-";

#[derive(Serialize)]
struct Receipt {
    partition: u32,
    offset: u64,
    count: u64,
    arrival: String,
    duplicate: bool,
    malformed: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
}

pub async fn send(mut request: Request) -> Answer {
    let (hub, (mut format, mut encoding)) = (hub(&request)?, format(&request)?);
    if let Some(packed) = Packed::format_of(&request.body.bytes, format.format) {
        request.body = request.body.unpacked(packed, &request.server).await?;
        (format, encoding) = (Options { format: Some(Format::Json), ..Options::default() }, None);
    }
    let send = Send {
        format,
        key: request.parameter("key")?,
        partition: request.parameter("partition")?,
        idempotency_key: request.header("idempotency-key")?.map(String::from),
        properties: properties(&request)?,
        body: to_utf8(std::mem::take(&mut request.body.bytes), encoding),
        ..Send::default()
    };
    hub.admit(send.body.len(), 0)?;
    // The body counts against the server's memory until it is stored, even if its sender has gone.
    let ((done, stored), body) = (oneshot::channel(), request.body);
    hub.submit(send, move |sent| drop((body, done.send(sent))));
    let Sent { partition, offsets, arrival, duplicate, bad, first_bad } =
        stored.await.map_err(|_| ApiError::bug())??;
    hub.charge((offsets.end - offsets.start) as usize);
    let receipt = Receipt {
        partition,
        offset: offsets.start,
        count: offsets.end - offsets.start,
        arrival: arrival.to_string(),
        duplicate,
        malformed: bad,
        warning: first_bad,
    };
    made(!duplicate, &receipt)
}

/// What the headers say of the body, overridden by the options that a file's URL would have.
pub fn format(request: &Request) -> Result<(Options, Option<&'static Encoding>), ApiError> {
    let content_type = request.header(CONTENT_TYPE.as_str())?.unwrap_or_default();
    let pairs = content_type.split(';').filter_map(|part| part.trim().split_once('='));
    let charsets = pairs.filter(|(name, _)| name.eq_ignore_ascii_case("charset"));
    let charset = charsets.map(|(_, label)| ("encoding", label.trim_matches('"')));
    let given = request.parameters.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let given = given.filter(|(name, _)| !["key", "partition", "limit"].contains(name));
    let (mut options, encoding) =
        Location::text_options(charset.chain(given)).map_err(ApiError::invalid)?;
    if options.format.is_none() {
        options.format = format_of(&request.media_type()?)?;
    }
    Ok((options, encoding))
}

/// `None` leaves it to the text.
fn format_of(media_type: &str) -> Result<Option<Format>, ApiError> {
    match media_type {
        // The second is what curl sends unless it is told otherwise.
        "" | "application/x-www-form-urlencoded" => Ok(Some(Format::Json)),
        json if json.contains("json") => Ok(Some(Format::Json)),
        avro if avro.contains("avro") => Ok(Some(Format::Avro)),
        parquet if parquet.contains("parquet") => Ok(Some(Format::Parquet)),
        "text/csv" | "application/csv" => Ok(Some(Format::Csv)),
        "text/tab-separated-values" => Ok(Some(Format::Tsv)),
        "text/plain" | "application/octet-stream" => Ok(None),
        other => Err(ApiError::unsupported(format!("events cannot be read from `{other}`"))
            .hint("send application/json, application/x-ndjson, text/csv or application/avro")),
    }
}

pub fn to_utf8(body: Vec<u8>, given: Option<&'static Encoding>) -> Vec<u8> {
    match Encoding::for_bom(&body).map(|(marked, _)| marked).or(given) {
        Some(encoding) if encoding != UTF_8 => encoding.decode(&body).0.into_owned().into(),
        _ => body,
    }
}

fn properties(request: &Request) -> Result<Option<Record>, ApiError> {
    let mut properties = Vec::new();
    for header in request.headers.keys().map(|name| name.as_str()) {
        if let Some(name) = header.strip_prefix(PROPERTY) {
            properties.push((name, request.header(header)?.unwrap_or_default()));
        }
    }
    Ok((!properties.is_empty()).then(|| properties.into_iter().collect()))
}
