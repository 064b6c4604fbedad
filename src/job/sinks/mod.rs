//! Sinks: threads that carry an output's rows from the journal to its destination.
//!
//! Invariant: each follows the journal from a stored position of its own, so no row is lost
//! whenever the process dies, and a sink that fails delays nothing but itself.

mod delivery;
mod file;
mod hub;
mod local;
mod select;
mod spec;
#[cfg(test)]
mod tests;
mod text;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use serde::Serialize;
pub use spec::SinkSpec;

use super::journal::Journal;
use crate::connect::{RETRY, SinkError};
use crate::data::Name;
use crate::hub::Hubs;
use crate::log::{self, Subscription};
use delivery::{Delivery, Outcome, Position, Route};
use select::Selector;
use spec::Emit;

/// Each look for final rows reads the journal's tail, so they are gathered for this long.
const GATHER_FINALS: Duration = Duration::from_millis(250);
/// How long a sink has to stop. One whose reader is stuck would never notice.
const STOP_WITHIN: Duration = Duration::from_secs(5);

/// How a sink is doing.
#[derive(Clone, Debug, Default, Serialize)]
pub struct SinkStatus {
    /// Where it writes.
    pub url: String,
    /// How many rows it has written.
    pub rows: u64,
    /// How many commits it has yet to write.
    pub lag: u64,
    /// How many corrections `emit=first` or `emit=final` has left out.
    pub left_out: u64,
    /// How many commits expired before it could write them.
    pub missed: u64,
    /// How many rows it could never take.
    pub set_aside: u64,
    /// Why it cannot go on at present.
    pub error: Option<String>,
    /// Whether that needs someone to act, and will not pass by itself.
    pub paused: bool,
    /// Whether that is because its reader has gone, as `head` does.
    #[serde(skip)]
    pub closed: bool,
}

/// A running sink. Dropping it stops it, and leaves its position stored and pinned.
pub struct Sink {
    shared: Arc<Shared>,
    journal: Arc<Journal>,
    _subscription: Subscription,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    /// Wakes the sink.
    work: Condvar,
    /// Wakes those who wait for it.
    progress: Condvar,
}

#[derive(Default)]
struct State {
    status: SinkStatus,
    /// All that can be written of the commits before this has been.
    written: u64,
    /// Someone waits for the commits before this, so their rows are to be flushed at once.
    awaited: Option<u64>,
    stopping: bool,
    stopped: bool,
}

impl Sink {
    /// Starts writing `output`, whose `columns` are `None` if each row has its own. The position
    /// is kept in `folder`, and begins at commit `first_sequence` if there is none yet.
    pub fn start(
        spec: SinkSpec,
        output: Name,
        columns: Option<Vec<Name>>,
        journal: Arc<Journal>,
        hubs: Arc<Hubs>,
        folder: impl Into<PathBuf>,
        first_sequence: u64,
    ) -> Sink {
        let destination = spec.destination(hubs);
        let SinkSpec { url, emit, labelled, .. } = spec;
        let (selector, folder) = (Selector { output, emit, labelled }, folder.into());
        let columns = selector.columns(columns);
        let journal_too = journal.clone();
        let route = Route { destination, selector, columns, journal, folder, first_sequence };
        let shared = Arc::new(Shared::default());
        shared.state.lock().status.url = url;
        // Now, so that no commit can expire or be passed over first. A failure comes again below.
        if let Ok(position) = route.position() {
            shared.report(&position);
        }
        let (woken, working) = (shared.clone(), shared.clone());
        let _subscription = route.journal.signal().subscribe(move || {
            let _state = woken.state.lock();
            woken.work.notify_one();
        });
        let spawned = thread::Builder::new().name("sink".into()).spawn(move || working.run(&route));
        if let Err(error) = spawned {
            let mut state = shared.state.lock();
            (state.status.error, state.stopped) = (Some(error.to_string()), true);
        }
        Sink { shared, journal: journal_too, _subscription }
    }

    /// Drops the pins of the sinks with positions in `parent`, but for those in `kept`. Their
    /// positions stay, so one that comes back repeats no row.
    pub fn release_others(journal: &Journal, parent: &Path, kept: &[PathBuf]) {
        let folders = log::list_folder(parent).unwrap_or_default();
        let others = folders.iter().filter(|folder| !kept.contains(folder));
        others.for_each(|folder| journal.unpin(&folder.to_string_lossy()));
    }

    /// How it is doing.
    pub fn status(&self) -> SinkStatus {
        let state = self.shared.state.lock();
        let lag = self.journal.range().end.saturating_sub(state.written);
        let lag = lag.max(state.awaited.is_some().into());
        SinkStatus { lag, ..state.status.clone() }
    }

    /// Waits until it has written what is committed now, and says whether it has. It does not wait
    /// for a sink that is failing.
    pub fn drain(&self, timeout: Duration) -> bool {
        let (end, mut state) = (self.journal.range().end, self.shared.state.lock());
        state.awaited = Some(end);
        self.shared.work.notify_one();
        let is_working =
            |state: &mut State| state.awaited.is_some() && state.status.error.is_none();
        self.shared.progress.wait_while_for(&mut state, is_working, timeout);
        state.awaited.is_none()
    }
}

impl Drop for Sink {
    fn drop(&mut self) {
        let mut state = self.shared.state.lock();
        state.stopping = true;
        self.shared.work.notify_one();
        self.shared.progress.wait_while_for(&mut state, |state| !state.stopped, STOP_WITHIN);
    }
}

impl Shared {
    fn run(&self, route: &Route) {
        let mut pause = RETRY[0];
        while let Err(error) = self.follow(route) {
            let (cause, mut state) = (error.to_string(), self.state.lock());
            state.status.closed = matches!(error, SinkError::Closed);
            state.status.paused = matches!(error, SinkError::Paused(_));
            let asked = if let SinkError::Retry { after, .. } = error { after } else { None };
            pause = if state.status.error.is_some() { RETRY[1].min(pause * 2) } else { RETRY[0] };
            if state.status.error.as_ref() != Some(&cause) {
                tracing::warn!(sink = state.status.url, %cause, "cannot write; trying again");
            }
            state.status.error = Some(cause);
            self.progress.notify_all();
            self.work.wait_while_for(
                &mut state,
                |state| !state.stopping,
                pause.max(asked.unwrap_or_default()),
            );
            if state.stopping {
                break;
            }
        }
        self.state.lock().stopped = true;
        self.progress.notify_all();
    }

    /// Ends when the sink is stopped, or fails.
    fn follow(&self, route: &Route) -> Outcome<()> {
        let mut delivery = Delivery::open(route)?;
        loop {
            if delivery.is_behind() {
                delivery.step()?;
            }
            let awaited =
                self.state.lock().awaited.filter(|end| *end <= delivery.position.written());
            let is_due = delivery.store_by().is_some_and(|time| time <= Instant::now());
            if is_due || awaited.is_some() && delivery.has_moved() {
                delivery.store()?;
            }
            self.report(&delivery.position);
            let mut state = self.state.lock();
            state.awaited.take_if(|end| Some(*end) == awaited);
            self.progress.notify_all();
            if route.selector.emit == Emit::Final && !delivery.is_behind() {
                self.work.wait_while_for(&mut state, |state| !state.stopping, GATHER_FINALS);
            }
            let is_idle = |state: &mut State| {
                !state.stopping && state.awaited.is_none() && !delivery.is_behind()
            };
            match delivery.store_by() {
                Some(time) => _ = self.work.wait_while_until(&mut state, is_idle, time),
                None => self.work.wait_while(&mut state, is_idle),
            }
            if state.stopping {
                drop(state);
                return delivery.store();
            }
        }
    }

    fn report(&self, position: &Position) {
        let Position { progress, missed, set_aside, .. } = position;
        let State { status, written, .. } = &mut *self.state.lock();
        (status.rows, status.set_aside) = (progress.rows - set_aside, *set_aside);
        (status.left_out, status.missed) = (progress.left_out, *missed);
        (status.error, status.paused, status.closed) = (None, false, false);
        *written = position.written();
    }
}
