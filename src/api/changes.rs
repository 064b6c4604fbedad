//! An output's changes, as server-sent events.
//!
//! Invariant: a subscriber is only a place in the journal. The next stretch is read when the last
//! has been written, so a slow reader queues nothing. An event's id is the place just after it.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};
use warp::http::{HeaderValue, header};

use super::Server;
use super::error::ApiError;
use super::jobs::journal_with_output;
use super::limits::Share;
use super::request::{Answer, Request, off_thread, typed};
use super::tokens::Caller;
use crate::data::{Diff, Timestamp};
use crate::job::journal::{ChangeCursor, ChangeRow, ChangesPage, Journal, ReadError};
use crate::log::Subscription;

const KEEP_ALIVE: Duration = Duration::from_secs(15);
/// About how much of the journal is read at a time.
const STRETCH_BYTES: usize = 256 << 10;

struct Subscriber {
    server: Arc<Server>,
    caller: Caller,
    job: String,
    output: String,
    journal: Arc<Journal>,
    next: ChangeCursor,
    /// Whether to begin wherever the journal does, however it is trimmed meanwhile.
    is_at_oldest: bool,
    woken: Arc<Notify>,
    _subscriptions: [Subscription; 2],
    _share: Share,
}

pub async fn subscribe(request: Request) -> Answer {
    let (subscriber, opening) = off_thread(move || Subscriber::start(request)).await?;
    let rest = stream::unfold(Some(subscriber), |subscriber| async {
        match subscriber?.wait().await {
            Ok(more) => more.map(|(subscriber, events)| (events, Some(subscriber))),
            Err(error) => Some((format!("event: error\ndata: {}\n\n", error.body()).into(), None)),
        }
    });
    let events = stream::iter([opening]).chain(rest).map(Ok::<Vec<u8>, Infallible>);
    let mut response = typed("text/event-stream", warp::reply::stream(events))?;
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    // Or nginx holds events back until its buffer is full.
    response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    Ok(response)
}

impl Subscriber {
    /// Gives the first text too, so that a bad id is refused with a status.
    fn start(request: Request) -> Result<(Subscriber, Vec<u8>), ApiError> {
        let (server, journal) = (request.server.clone(), journal_with_output(&request)?);
        let id = request.header("last-event-id")?.filter(|id| !id.is_empty());
        let last = request.last()?.filter(|_| id.is_none());
        let latest = last.map(|count| journal.latest(&request.inner_name, count)).transpose()?;
        let present = latest.as_ref().map_or(journal.range().end, |latest| latest.next);
        let next = match (id, request.parameter::<String>("from")?.as_deref()) {
            (Some(id), _) => Some(id.parse()?),
            (None, from) if from == Some("now") || latest.is_some() => {
                Some(ChangeCursor { sequence: present, index: 0 })
            }
            (None, Some("oldest") | None) => None,
            _ => return Err(ApiError::invalid("`from` must be `oldest` or `now`")),
        };
        let woken = Arc::new(Notify::new());
        let subscriptions = [journal.signal(), &server.removals].map(|signal| {
            let woken = woken.clone();
            signal.subscribe(move || woken.notify_one())
        });
        let mut subscriber = Subscriber {
            _share: server.quotas.subscribers.take(1)?,
            _subscriptions: subscriptions,
            next: next.unwrap_or_default(),
            is_at_oldest: next.is_none(),
            caller: request.caller,
            job: request.name.clone(),
            output: request.inner_name.clone(),
            server,
            journal,
            woken,
        };
        let is_from_now = id.is_none() && next.is_some();
        let mut opening = Vec::new();
        for (time, json) in latest.unwrap_or_default().rows {
            write_data(&json, time, 1, &mut opening);
        }
        opening.extend(if is_from_now { subscriber.keep_alive() } else { subscriber.read()? });
        Ok((subscriber, if opening.is_empty() { b": open\n\n".into() } else { opening }))
    }

    /// The next text to write, or nothing if the server is stopping.
    async fn wait(mut self) -> Result<Option<(Subscriber, Vec<u8>)>, ApiError> {
        let quiet_until = Instant::now() + KEEP_ALIVE;
        loop {
            if self.next.sequence < self.journal.range().end {
                self.woken.notify_one();
            }
            let is_quiet = tokio::select! {
                biased;
                () = self.server.closing() => return Ok(None),
                () = sleep_until(quiet_until) => true,
                () = self.woken.notified() => false,
            };
            let events;
            (events, self) = off_thread(move || Ok((self.read()?, self))).await?;
            if !events.is_empty() {
                return Ok(Some((self, events)));
            } else if is_quiet {
                let text = self.keep_alive();
                return Ok(Some((self, text)));
            }
        }
    }

    /// It has an id, so that the reader of a quiet output does not resume from one that expired.
    fn keep_alive(&self) -> Vec<u8> {
        format!(": keep-alive\nid: {}\n\n", self.next).into()
    }

    fn read(&mut self) -> Result<Vec<u8>, ApiError> {
        let page = self.page();
        // After the read, so that nothing committed since a revocation gets out.
        self.server.tokens.confirm(&self.caller)?;
        if !Arc::ptr_eq(&self.server.jobs.journal(&self.job)?, &self.journal) {
            return Err(ApiError::not_found(format!("the job `{}` was deleted", self.job)));
        }
        let (page, mut events) = (page?, Vec::new());
        for (sequence, _, commit) in &page.commits {
            let seen = if *sequence == self.next.sequence { self.next.index } else { 0 };
            for (index, change) in commit.changes.iter().enumerate().skip(seen) {
                write_event(*sequence, index + 1, change, &mut events);
            }
        }
        self.next = self.next.max(ChangeCursor { sequence: page.next, index: 0 });
        self.is_at_oldest = false;
        Ok(events)
    }

    fn page(&mut self) -> Result<ChangesPage, ReadError> {
        loop {
            match self.journal.changes(&self.output, self.next.sequence, STRETCH_BYTES) {
                Err(ReadError::Expired { oldest }) if self.is_at_oldest => {
                    self.next.sequence = oldest
                }
                page => return page,
            }
        }
    }
}

fn write_event(sequence: u64, index: usize, change: ChangeRow, text: &mut Vec<u8>) {
    let [first, second] = &mut [itoa::Buffer::new(); 2];
    let parts = ["id: ", first.format(sequence), "-", second.format(index), "\n"];
    parts.iter().for_each(|part| text.extend_from_slice(part.as_bytes()));
    write_data(change.json, change.time, change.diff, text);
}

fn write_data(row: &[u8], time: Timestamp, diff: Diff, text: &mut Vec<u8>) {
    let mut number = itoa::Buffer::new();
    let parts: [&[u8]; _] = [
        b"data: {\"row\":",
        row,
        b",\"time\":\"",
        &time.to_ascii(),
        b"\",\"diff\":",
        number.format(diff).as_bytes(),
        b"}\n\n",
    ];
    parts.iter().for_each(|part| text.extend_from_slice(part));
}
