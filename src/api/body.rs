//! Reading a request's body within the limits on size and time.

use std::io::Read;
use std::pin::pin;

use flate2::read::{MultiGzDecoder, ZlibDecoder};
use futures_util::{Stream, StreamExt};
use tokio::time::{Instant, timeout_at};
use warp::Buf;
use warp::http::{HeaderMap, StatusCode, header};

use super::Server;
use super::error::ApiError;
use super::limits::{BODY_BYTES, BODY_TIME, PATIENCE, Share};
use super::request::{header_text, off_thread};

/// A whole body, decompressed.
pub struct Body {
    pub bytes: Vec<u8>,
    /// Its part of the memory that is allowed for bodies.
    share: Share,
}

/// A body as it comes off the network.
pub trait Chunks: Stream<Item = Result<Self::Chunk, warp::Error>> + Send {
    type Chunk: Buf + Send;
}

impl<B: Buf + Send, S: Stream<Item = Result<B, warp::Error>> + Send> Chunks for S {
    type Chunk = B;
}

pub async fn read(
    server: &Server,
    headers: &HeaderMap,
    chunks: impl Chunks,
) -> Result<Body, ApiError> {
    let encoding = header_text(headers, header::CONTENT_ENCODING.as_str())?.unwrap_or("identity");
    let is_gzip = match encoding.to_ascii_lowercase().as_str() {
        "identity" => return receive(server, headers, chunks).await,
        "gzip" | "x-gzip" => true,
        "deflate" => false,
        _ => {
            let message = format!("the content encoding `{encoding}` is not supported");
            return Err(ApiError::unsupported(message).hint("use gzip or deflate"));
        }
    };
    let packed = receive(server, headers, chunks).await?;
    let mut room = server.quotas.body_bytes.take(BODY_BYTES)?;
    off_thread(move || {
        let bytes = match is_gzip {
            true => inflate(MultiGzDecoder::new(&packed.bytes[..])),
            false => inflate(ZlibDecoder::new(&packed.bytes[..])),
        }?;
        Ok(Body { share: room.split(bytes.len()).ok_or_else(too_large)?, bytes })
    })
    .await
}

async fn receive(
    server: &Server,
    headers: &HeaderMap,
    chunks: impl Chunks,
) -> Result<Body, ApiError> {
    let length = header_text(headers, header::CONTENT_LENGTH.as_str())?;
    let length = length.and_then(|length| length.parse::<u64>().ok()).unwrap_or(0);
    if length > BODY_BYTES as u64 {
        return Err(too_large());
    }
    let (quota, deadline) = (&server.quotas.body_bytes, Instant::now() + BODY_TIME);
    let mut body = Body { share: quota.take(length as usize)?, bytes: Vec::new() };
    body.bytes.reserve_exact(length as usize);
    let mut chunks = pin!(chunks);
    loop {
        let next = timeout_at(deadline.min(Instant::now() + PATIENCE), chunks.next()).await;
        let Some(chunk) = next.map_err(|_| too_slow())? else { return Ok(body) };
        let chunk = chunk.map_err(|_| ApiError::invalid("the body was cut short"))?;
        let length = body.bytes.len() + chunk.remaining();
        if length > BODY_BYTES {
            return Err(too_large());
        } else if length > body.share.num_permits() {
            body.share.merge(quota.take(length - body.share.num_permits())?);
        }
        bytes::BufMut::put(&mut body.bytes, chunk);
    }
}

/// Gives at most one byte more than a body may have.
fn inflate(decoder: impl Read) -> Result<Vec<u8>, ApiError> {
    let mut bytes = Vec::new();
    let read = decoder.take(BODY_BYTES as u64 + 1).read_to_end(&mut bytes);
    read.map_err(|error| ApiError::invalid(format!("the body cannot be decompressed: {error}")))?;
    Ok(bytes)
}

fn too_large() -> ApiError {
    let message = format!("the body is larger than {} MiB, once decompressed", BODY_BYTES >> 20);
    ApiError::too_large(message).hint("send it in parts, as `freshet hub send` does")
}

fn too_slow() -> ApiError {
    ApiError::new(StatusCode::REQUEST_TIMEOUT, "too_slow", "the body took too long to arrive")
}
