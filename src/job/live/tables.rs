//! Reference data that is a database's table. It is read again on a thread of its own, so that a
//! slow or dead database never holds up the job, which goes on with the version that it has.

use std::collections::HashMap;
use std::fs::File;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Instant, SystemTime};

use parking_lot::Mutex;

use crate::connect::Url;

type Fetched = Result<File, String>;

#[derive(Clone, Default)]
pub(super) struct Tables(Arc<Mutex<HashMap<String, Watch>>>);

#[derive(Default)]
struct Watch {
    /// When the last reading began.
    began: Option<Instant>,
    reading: Option<JoinHandle<Fetched>>,
    /// When the last one was found to have ended.
    ended: Option<SystemTime>,
    untaken: Option<Fetched>,
}

impl Tables {
    /// Starts a reading if one is due, and says when the last ended.
    pub fn poll(&self, url: &Url) -> Option<SystemTime> {
        let mut watches = self.0.lock();
        let watch = watches.entry(url.to_string()).or_default();
        if let Some(reading) = watch.reading.take_if(|reading| reading.is_finished()) {
            let fetched = reading.join().unwrap_or_else(|_| Err("its reader failed".into()));
            (watch.untaken, watch.ended) = (Some(fetched), Some(SystemTime::now()));
        }
        let period = url.refresh().ok()?;
        let is_due = watch.began.is_none_or(|began| began.elapsed() >= period);
        if is_due && watch.reading.is_none() && watch.untaken.is_none() {
            let (url, thread) = (url.clone(), thread::Builder::new().name("reference".into()));
            (watch.began, watch.reading) =
                (Some(Instant::now()), thread.spawn(move || url.fetch()).ok());
        }
        watch.ended
    }

    /// The outcome of the reading that [`Self::poll`] found, or else of a new one.
    pub fn take(&self, url: &Url) -> Fetched {
        let untaken = self.0.lock().get_mut(&url.to_string()).and_then(|it| it.untaken.take());
        untaken.unwrap_or_else(|| url.fetch())
    }
}
