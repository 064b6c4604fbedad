//! Reading a request's body within the limits on size and time.

use std::io::Read;
use std::pin::pin;

use bytes::{Buf, BufMut};
use futures_util::{Stream, StreamExt};
use tokio::time::{Instant, timeout_at};
use warp::http::{HeaderMap, StatusCode, header};

use super::Server;
use super::error::ApiError;
use super::limits::{BODY_BYTES, BODY_TIME, PATIENCE, Quota, Share};
use super::request::{header_text, off_thread};
use crate::format::{Compression, Format, Packed};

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
    let compression = match encoding.to_ascii_lowercase().as_str() {
        "identity" => return receive(server, headers, chunks).await,
        "gzip" | "x-gzip" => Compression::Gzip,
        "deflate" => Compression::Deflate,
        "zstd" => Compression::Zstd,
        _ => {
            let message = format!("the content encoding `{encoding}` is not supported");
            return Err(ApiError::unsupported(message).hint("use gzip, deflate or zstd"));
        }
    };
    let packed = receive(server, headers, chunks).await?;
    let quota = server.quotas.body_bytes.clone();
    off_thread(move || inflate(compression, &packed.bytes, &quota)).await
}

async fn receive(
    server: &Server,
    headers: &HeaderMap,
    chunks: impl Chunks,
) -> Result<Body, ApiError> {
    let length = header_text(headers, header::CONTENT_LENGTH.as_str())?;
    let length = length.and_then(|length| length.parse().ok()).unwrap_or(0);
    let (quota, deadline) = (&server.quotas.body_bytes, Instant::now() + BODY_TIME);
    let (mut body, mut chunks) = (Body::with_room(length, quota)?, pin!(chunks));
    loop {
        let next = timeout_at(deadline.min(Instant::now() + PATIENCE), chunks.next()).await;
        let Some(chunk) = next.map_err(|_| too_slow())? else { return Ok(body) };
        body.add(chunk.map_err(|_| ApiError::invalid("the body was cut short"))?, quota)?;
    }
}

fn inflate(compression: Compression, packed: &[u8], quota: &Quota) -> Result<Body, ApiError> {
    let damaged = |error| ApiError::invalid(format!("the body cannot be decompressed: {error}"));
    let mut decoder = compression.reader(packed).map_err(damaged)?;
    let (mut body, mut chunk) = (Body::with_room(0, quota)?, [0; 32 << 10]);
    loop {
        match decoder.read(&mut chunk).map_err(damaged)? {
            0 => return Ok(body),
            length => body.add(&chunk[..length], quota)?,
        }
    }
}

impl Body {
    /// A body of Avro or Parquet, as the JSON Lines that a hub stores.
    pub async fn unpacked(mut self, format: Format, server: &Server) -> Result<Body, ApiError> {
        let quota = server.quotas.body_bytes.clone();
        off_thread(move || {
            let bytes = Packed::to_lines(std::mem::take(&mut self.bytes), format, BODY_BYTES);
            let bytes = bytes.map_err(ApiError::invalid)?;
            drop(self.share);
            Ok(Body { share: quota.take(bytes.len())?, bytes })
        })
        .await
    }

    fn with_room(length: usize, quota: &Quota) -> Result<Body, ApiError> {
        if length > BODY_BYTES {
            return Err(too_large());
        }
        Ok(Body { share: quota.take(length)?, bytes: Vec::with_capacity(length) })
    }

    fn add(&mut self, chunk: impl Buf, quota: &Quota) -> Result<(), ApiError> {
        let length = self.bytes.len() + chunk.remaining();
        if length > BODY_BYTES {
            return Err(too_large());
        } else if length > self.share.num_permits() {
            self.share.merge(quota.take(length - self.share.num_permits())?);
        }
        self.bytes.put(chunk);
        Ok(())
    }
}

fn too_large() -> ApiError {
    let message = format!("the body is larger than {} MiB, once decompressed", BODY_BYTES >> 20);
    ApiError::too_large(message).hint("send it in parts, as `freshet hub send` does")
}

fn too_slow() -> ApiError {
    ApiError::new(StatusCode::REQUEST_TIMEOUT, "too_slow", "the body took too long to arrive")
}
