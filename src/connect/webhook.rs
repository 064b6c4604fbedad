//! A webhook: rows are posted in batches, as a JSON array, each with an `_id`.
//!
//! Delivery is at least once. A row that comes again has the same `_id`.

use std::io::Read;
use std::time::Duration;

use base64::Engine;
use ureq::Agent;
use ureq::http::{HeaderValue, Uri};

use super::join_host;
use super::{Destination, Manner, Note, OutputInfo, Refusal, Rows, Sink, SinkError, Url};
use crate::data::ValueRef;
use crate::format::json::put_first;

/// The options that are not passed on to the receiver.
const OWN_OPTIONS: [&str; 3] = ["batch", "authorization", "ca"];
const BATCH_ROWS: usize = 1000;
/// Under the 1 MiB that many servers take by default, once the ids are added.
const BATCH_BYTES: usize = 512 << 10;
const TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_WAIT: Duration = Duration::from_secs(3600);
/// How much of an answer is read, and how much of that an error quotes.
const ANSWER_BYTES: [usize; 2] = [64 << 10, 200];

struct Webhook {
    url: Url,
    origin: String,
    batch: usize,
}

pub(super) fn destination(url: &Url) -> Result<Box<dyn Destination>, String> {
    let [(host, port)] = &url.hosts(if url.scheme() == "https" { 443 } else { 80 })?[..] else {
        return Err("a webhook has one host".into());
    };
    let batch = url.option("batch")?.map_or(Some(BATCH_ROWS), |text| text.parse().ok());
    let batch = batch.filter(|rows| *rows > 0).ok_or("`batch` must be a number of rows")?;
    let origin = format!("{}://{}", url.scheme(), join_host(host, *port));
    Ok(Box::new(Webhook { url: url.clone(), origin, batch }))
}

impl Webhook {
    fn poster(&self, writer: u64) -> Result<Poster, String> {
        let Webhook { url, origin, batch } = self;
        let target = format!("{origin}{}", url.request_target(&OWN_OPTIONS)?);
        let target = target.parse().map_err(|error| format!("the URL is not valid: {error}"))?;
        let password = url.password()?.unwrap_or_default();
        let login = url.user()?.map(|user| format!("{user}:{password}"));
        let basic =
            login.map(|it| format!("Basic {}", base64::prelude::BASE64_STANDARD.encode(it)));
        let authorization = url.secret("authorization")?.or(basic).map(HeaderValue::try_from);
        let authorization =
            authorization.transpose().map_err(|_| "`authorization` must be one line")?;
        let agent = url.agent(TIMEOUT)?;
        Ok(Poster { agent, url: url.clone(), target, authorization, batch: *batch, writer })
    }
}

impl Destination for Webhook {
    fn manner(&self) -> Manner {
        Manner { needs_start: true, ..Manner::default() }
    }

    fn open(&self, output: &OutputInfo) -> Result<Box<dyn Sink>, SinkError> {
        Ok(Box::new(self.poster(output.writer).map_err(SinkError::Paused)?))
    }
}

struct Poster {
    agent: Agent,
    url: Url,
    target: Uri,
    authorization: Option<HeaderValue>,
    batch: usize,
    writer: u64,
}

impl Sink for Poster {
    fn write(&mut self, rows: &Rows, _: &mut Note) -> Result<Vec<Refusal>, SinkError> {
        let mut batches: Vec<_> = rows.pieces(self.batch, BATCH_BYTES).collect();
        let mut refused = Vec::new();
        batches.reverse();
        while let Some(batch) = batches.pop() {
            match (self.post_patiently(&batch)?, batch.len()) {
                (None, _) => {}
                (Some(cause), 1) => {
                    refused.push(Refusal { index: (batch.first - rows.first) as usize, cause });
                }
                (Some(_), all) => {
                    batches.extend([all / 2..all, 0..all / 2].map(|it| batch.slice(it)))
                }
            }
        }
        Ok(refused)
    }
}

impl Poster {
    /// Waits out brief trouble here, so that the batches before this one are not sent again.
    fn post_patiently(&self, rows: &Rows) -> Result<Option<String>, SinkError> {
        for pause in [50, 200, 800].map(Duration::from_millis) {
            match self.post(rows) {
                Err(SinkError::Retry { after: None, .. }) => std::thread::sleep(pause),
                Err(SinkError::Retry { after: Some(after), .. }) if after <= super::RETRY[1] => {
                    std::thread::sleep(after.max(pause));
                }
                outcome => return outcome,
            }
        }
        self.post(rows)
    }

    /// Gives the cause if the receiver finds fault with the rows themselves.
    fn post(&self, rows: &Rows) -> Result<Option<String>, SinkError> {
        let mut body = Vec::with_capacity(rows.lines().len() + 48 * rows.len());
        for (index, row) in rows.iter().enumerate() {
            body.push(if index == 0 { b'[' } else { b',' });
            let id = rows.delivery_id(self.writer, index).digits();
            put_first("_id", ValueRef::Text(&String::from_utf8_lossy(&id)), row.json, &mut body);
        }
        body.push(b']');
        let key = format!("{}-{}", rows.delivery_id(self.writer, 0), rows.len());
        let mut request = self.agent.post(&self.target).header("idempotency-key", key);
        if let Some(authorization) = &self.authorization {
            request = request.header("authorization", authorization);
        }
        let answer = request.content_type("application/json").send(&body[..]);
        let (head, answer) = answer.map_err(SinkError::retry)?.into_parts();
        // An answer that is left unread costs the connection. Its status stands even if it breaks off.
        let mut text = Vec::new();
        answer.into_reader().take(ANSWER_BYTES[0] as u64).read_to_end(&mut text).ok();
        if head.status.is_success() {
            return Ok(None);
        }
        // Before it is cut, which could leave half of a secret.
        let mut text = self.url.scrub(String::from_utf8_lossy(&text));
        if let Some(login) = self.authorization.as_ref().and_then(|it| it.to_str().ok()) {
            text = text.replace(login.rsplit(' ').next().unwrap_or(login), "***");
        }
        let text = text[..text.floor_char_boundary(ANSWER_BYTES[1])].replace(char::is_control, " ");
        let cause = format!("it answered {} {text}", head.status).trim_end().to_owned();
        match head.status.as_u16() {
            400 | 413 | 422 => Ok(Some(cause)),
            408 | 409 | 425 | 429 | 500.. => {
                let seconds =
                    head.headers.get("retry-after").and_then(|it| it.to_str().ok()?.parse().ok());
                let after = seconds.map(|seconds| LONGEST_WAIT.min(Duration::from_secs(seconds)));
                Err(SinkError::Retry { cause, after })
            }
            300..400 => Err(SinkError::paused(format!("{cause}; redirects are not followed"))),
            _ => Err(SinkError::Paused(cause)),
        }
    }
}
