//! One attempt at following the journal, from the stored position until something fails.
//!
//! Invariant: a position is stored only when all before it is durable where it was sent. A failure
//! is met as a crash is, by starting again from that position.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::select::{Progress, Selector};
use crate::connect::{Destination, Note, OutputInfo, Refusal, Rows, Sink, SinkError};
use crate::data::Name;
use crate::dataflow::Reason;
use crate::job::journal::{ChangesPage, Journal, ReadError, StoredReject};
use crate::log::{self, LogError};

/// How much of the journal is read at a time.
const BATCH_BYTES: usize = 1 << 20;
/// How soon the position is stored after rows were flushed, and after commits that had none.
const STORE_AFTER: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(60)];

pub(super) type Outcome<T> = Result<T, SinkError>;

/// What a sink stores.
#[derive(Serialize, Deserialize)]
pub(super) struct Position {
    /// Tells this sink's rows from all others.
    id: u64,
    pub progress: Progress,
    /// Commits that expired before the sink could read them.
    pub missed: u64,
    /// The end of the commits that are being sent, which must be cut the same way again.
    sending: Option<u64>,
    /// Rows that the sink could never take.
    #[serde(default)]
    pub set_aside: u64,
    #[serde(default)]
    note: Note,
}

impl Position {
    pub fn path(folder: &Path) -> PathBuf {
        folder.join("position")
    }

    /// All that can be written of the commits before this has been.
    pub fn written(&self) -> u64 {
        self.progress.sequence.saturating_sub(self.progress.is_due().into())
    }
}

/// All that a sink works with.
pub(super) struct Route {
    pub destination: Arc<dyn Destination>,
    pub selector: Selector,
    pub columns: Option<Vec<Name>>,
    pub journal: Arc<Journal>,
    pub folder: PathBuf,
    pub first_sequence: u64,
}

impl Route {
    /// The stored position, or else the first, which it stores. Either is pinned.
    pub fn position(&self) -> Result<Position, LogError> {
        if let Some(position) = log::read_json::<Position>(&Position::path(&self.folder))? {
            self.journal.pin(&self.folder.to_string_lossy(), position.progress.needed());
            return Ok(position);
        }
        let (id, progress) = (fastrand::u64(..), Progress::starting_at(self.first_sequence));
        let position = Position {
            id,
            progress,
            missed: 0,
            sending: None,
            set_aside: 0,
            note: Note::default(),
        };
        log::create_folder(&self.folder)?;
        self.store(&position).map(|()| position)
    }

    fn store(&self, position: &Position) -> Result<(), LogError> {
        log::write_json(&Position::path(&self.folder), position)?;
        self.journal.pin(&self.folder.to_string_lossy(), position.progress.needed());
        Ok(())
    }
}

pub(super) struct Delivery<'a> {
    route: &'a Route,
    sink: Box<dyn Sink>,
    gathers: Option<Duration>,
    pub position: Position,
    /// When the position was last stored, with its sequence number and its count of rows.
    stored: (Instant, u64, u64),
}

impl<'a> Delivery<'a> {
    pub fn open(route: &'a Route) -> Outcome<Delivery<'a>> {
        let mut position = route.position().map_err(SinkError::paused)?;
        position.progress.resume(route.selector.emit);
        let (name, columns) = (route.selector.output.clone(), route.columns.clone());
        let sink = route.destination.open(&OutputInfo { name, columns, writer: position.id })?;
        let stored = (Instant::now(), position.progress.sequence, position.progress.rows);
        let gathers = route.destination.manner().gathers;
        let mut delivery = Delivery { route, sink, gathers, position, stored };
        delivery.prepare(delivery.position.sending).map(|()| delivery)
    }

    pub fn is_behind(&self) -> bool {
        let progress = &self.position.progress;
        progress.is_due() || progress.sequence != self.route.journal.range().end
    }

    /// Writes the rows of the next few commits.
    pub fn step(&mut self) -> Outcome<()> {
        let (route, page) = (self.route, self.read()?);
        let has_changes = page.commits.iter().any(|(_, _, commit)| !commit.changes.is_empty());
        if has_changes || self.position.progress.needed() < self.position.progress.sequence {
            self.prepare(self.gathers.is_none().then_some(page.next))?;
        }
        let before = self.position.progress.rows;
        let rows = route.selector.select(&route.journal, &page, &mut self.position.progress);
        self.position.sending = None;
        self.write(&rows.map_err(SinkError::paused)?.rows(before))
    }

    /// Stores what is needed to write the commits up to `sending` the same way after a crash.
    fn prepare(&mut self, sending: Option<u64>) -> Outcome<()> {
        let known =
            (self.position.note.clone(), std::mem::replace(&mut self.position.sending, sending));
        self.sink.prepare(&mut self.position.note)?;
        if (&known.0, known.1) == (&self.position.note, sending) { Ok(()) } else { self.store() }
    }

    fn read(&mut self) -> Outcome<ChangesPage> {
        let (Route { journal, selector, .. }, position) = (self.route, &mut self.position);
        let next = position.progress.sequence;
        if position.progress.is_due() {
            return Ok(ChangesPage { commits: Vec::new(), next });
        }
        match journal.changes(&selector.output, next, BATCH_BYTES) {
            Ok(mut page) => {
                page.next = page.next.min(position.sending.unwrap_or(u64::MAX));
                page.commits.retain(|(sequence, ..)| *sequence < page.next);
                Ok(page)
            }
            Err(ReadError::Expired { oldest }) => {
                tracing::error!(output = %selector.output, "results expired before they were written");
                position.missed += oldest - next;
                Ok(ChangesPage { commits: Vec::new(), next: oldest })
            }
            Err(error) => Err(SinkError::paused(error)),
        }
    }

    fn write(&mut self, rows: &Rows) -> Outcome<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let refused = self.sink.write(rows, &mut self.position.note)?;
        if self.gathers.is_none() {
            self.sink.flush(&mut self.position.note)?;
        }
        if refused.is_empty() {
            return Ok(());
        }
        let describe = |Refusal { index, cause }| StoredReject {
            reason: Reason::Sink,
            message: format!("the output `{}`: {cause}", self.route.selector.output),
            position: None,
            event: Some(String::from_utf8_lossy(rows.get(index).json).into()),
            time: rows.get(index).time,
            arrival: None,
        };
        self.position.set_aside += refused.len() as u64;
        let rejects = refused.into_iter().map(describe).collect();
        self.route.journal.set_aside(rejects).map_err(SinkError::paused)?;
        self.store()
    }

    /// Whether it has been given rows since the position was stored.
    pub fn has_moved(&self) -> bool {
        self.position.progress.rows != self.stored.2
    }

    /// When the position should next be stored, if it has moved.
    pub fn store_by(&self) -> Option<Instant> {
        let (when, sequence, _) = self.stored;
        match self.has_moved() {
            true => Some(when + self.gathers.unwrap_or(STORE_AFTER[0])),
            false => (self.position.progress.sequence != sequence).then(|| when + STORE_AFTER[1]),
        }
    }

    pub fn store(&mut self) -> Outcome<()> {
        self.sink.flush(&mut self.position.note)?;
        self.route.store(&self.position).map_err(SinkError::paused)?;
        let Progress { sequence, rows, .. } = self.position.progress;
        self.stored = (Instant::now(), sequence, rows);
        Ok(())
    }
}
