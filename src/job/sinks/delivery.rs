//! One attempt at following the journal, from the stored position until something fails.
//!
//! Invariant: a position is stored only when all before it is durable where it was sent. A failure
//! is met as a crash is, by starting again from that position.

use std::error::Error;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::file::{Appender, Mark};
use super::select::{Progress, Selector};
use super::spec::Destination;
use super::text::Text;
use crate::data::Name;
use crate::format::{Format, Options};
use crate::hub::{Hubs, Send};
use crate::job::journal::{ChangesPage, Journal, ReadError};
use crate::log::{self, LogError};

/// How much of the journal is read at a time, and how much a message to a hub holds.
const BATCH_BYTES: usize = 1 << 20;
/// How soon the position is stored after rows were written, and after commits that had none.
const STORE_AFTER: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(60)];

pub(super) type Outcome<T> = Result<T, Box<dyn Error>>;

/// What a sink stores.
#[derive(Serialize, Deserialize)]
pub(super) struct Position {
    /// Tells this sink's messages from all others.
    id: u64,
    pub progress: Progress,
    /// Commits that expired before the sink could read them.
    pub missed: u64,
    /// The end of the commits that are being sent to a hub, which must be cut the same way again.
    sending: Option<u64>,
    file: Option<Mark>,
}

impl Position {
    pub fn path(folder: &Path) -> PathBuf {
        folder.join("position")
    }
}

/// All that a sink works with.
pub(super) struct Route {
    pub destination: Destination,
    pub selector: Selector,
    pub columns: Option<Vec<Name>>,
    pub journal: Arc<Journal>,
    pub hubs: Arc<Hubs>,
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
        let position = Position { id, progress, missed: 0, sending: None, file: None };
        log::create_folder(&self.folder)?;
        self.store(&position).map(|()| position)
    }

    fn store(&self, position: &Position) -> Result<(), LogError> {
        log::write_json(&Position::path(&self.folder), position)?;
        self.journal.pin(&self.folder.to_string_lossy(), position.progress.needed());
        Ok(())
    }
}

enum Target {
    /// Standard output, a pipe or a device. What it was given cannot be checked after a crash.
    Stream(Box<dyn Write>, Text),
    File(Appender),
    Hub(Name),
}

pub(super) struct Delivery<'a> {
    route: &'a Route,
    target: Target,
    pub position: Position,
    /// When the position was last stored, with its sequence number and its count of rows.
    stored: (Instant, u64, u64),
}

impl<'a> Delivery<'a> {
    pub fn open(route: &'a Route) -> Outcome<Delivery<'a>> {
        let mut position = route.position()?;
        position.progress.resume(route.selector.emit);
        let text = |options: &Options| Text::new(*options, route.columns.clone());
        let target = match &route.destination {
            Destination::Standard(options) => Target::Stream(Box::new(io::stdout()), text(options)),
            Destination::Hub(name) => Target::Hub(name.clone()),
            Destination::File(path, options, files) => match files.open_append(path)? {
                file if !file.metadata()?.is_file() => {
                    Target::Stream(Box::new(file), text(options))
                }
                _ => Target::File(Appender::new(path.clone(), files.clone(), text(options))),
            },
        };
        let stored = (Instant::now(), position.progress.sequence, position.progress.rows);
        let mut delivery = Delivery { route, target, position, stored };
        if let Target::File(_) = delivery.target {
            delivery.prepare(0)?;
        }
        Ok(delivery)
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
            self.prepare(page.next)?;
        }
        let before = self.position.progress.rows;
        let lines = route.selector.select(&route.journal, &page, &mut self.position.progress)?;
        self.position.sending = None;
        if lines.is_empty() { Ok(()) } else { self.write(lines, before) }
    }

    /// Stores what is needed to write the commits up to `end` the same way after a crash.
    fn prepare(&mut self, end: u64) -> Outcome<()> {
        let known = (self.position.file, self.position.sending);
        match &mut self.target {
            Target::Stream(..) => {}
            Target::File(file) => file.prepare(&mut self.position.file)?,
            Target::Hub(_) => self.position.sending = Some(end),
        }
        if known == (self.position.file, self.position.sending) { Ok(()) } else { self.store() }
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
            Err(error) => Err(error.into()),
        }
    }

    /// Writes `lines`, which follow `before` rows.
    fn write(&mut self, lines: Vec<u8>, mut before: u64) -> Outcome<()> {
        match &mut self.target {
            Target::Stream(stream, text) => {
                stream.write_all(&text.begin(&lines)?)?;
                stream.write_all(&text.rows(lines)?)?;
                stream.flush()?;
            }
            Target::File(file) => {
                file.write(lines, &mut self.position.file)?;
            }
            Target::Hub(name) => {
                let hub = self.route.hubs.get(name).ok_or(format!("there is no hub `{name}`"))?;
                for body in messages(&lines) {
                    // One key keeps the rows in one partition, and so in order.
                    hub.send(Send {
                        body: body.into(),
                        format: Options { format: Some(Format::Json), ..Options::default() },
                        key: Some(self.route.selector.output.to_string()),
                        idempotency_key: Some(format!("{:x}-{before}", self.position.id)),
                        ..Send::default()
                    })?;
                    before += memchr::memchr_iter(b'\n', body).count() as u64;
                }
            }
        }
        Ok(())
    }

    /// When the position should next be stored, if it has moved.
    pub fn store_by(&self) -> Option<Instant> {
        let ((when, sequence, rows), progress) = (self.stored, &self.position.progress);
        let moved = [progress.rows != rows, progress.sequence != sequence];
        moved.into_iter().zip(STORE_AFTER).find_map(|(moved, after)| moved.then(|| when + after))
    }

    pub fn store(&mut self) -> Outcome<()> {
        if let Target::File(file) = &self.target {
            file.sync()?;
        }
        self.route.store(&self.position)?;
        let Progress { sequence, rows, .. } = self.position.progress;
        self.stored = (Instant::now(), sequence, rows);
        Ok(())
    }
}

/// Cuts `lines` into runs of whole lines.
fn messages(mut lines: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let reach = lines.len().min(BATCH_BYTES);
        let end = memchr::memrchr(b'\n', &lines[..reach]).or(memchr::memchr(b'\n', lines))?;
        lines.split_off(..=end)
    })
}
