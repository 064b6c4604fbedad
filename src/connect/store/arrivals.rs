//! The files of a shelf as a live input: each is read once, when it has appeared.
//!
//! A file is known by its name, and its mark says what it held and how far that was read. If it
//! changes but still begins with the same bytes, reading goes on from there. Otherwise it is new.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::time::{Duration, Instant, SystemTime};

use super::shelf::OpenShelf;
use super::{Entry, QUIET, Shelf};
use crate::connect::file::{Fetched, Pieces};
use crate::connect::{Delivery, Error, FileInput, Piece, Received, Resume, Source, Subscription};
use crate::data::{DateOrder, Name, Record, SECOND, Timestamp, ValueRef};
use crate::format::json::write_value;
use crate::format::{Format, Options};

/// How often the files are listed, unless `poll` says otherwise or listing takes long.
const POLL: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_millis(100);
/// How many files are fetched together, unless they pass this many bytes.
const FETCH: (usize, u64) = (64, 32 << 20);
const DELIVERY_BYTES: usize = 4 << 20;

impl Source for Shelf {
    fn name(&self) -> String {
        Shelf::name(self)
    }

    fn dates(&self) -> Option<DateOrder> {
        self.location.dates()
    }

    fn open(&self, resume: Resume) -> Result<Box<dyn Subscription>, Error> {
        let mut known = HashMap::<_, Vec<_>>::new();
        for (name, mark) in resume.marks.iter().filter_map(Mark::parse) {
            known.entry(name).or_default().push(mark);
        }
        Ok(Box::new(Arrivals {
            shelf: Shelf::open(self)?,
            since: resume.since,
            known,
            unsettled: HashMap::new(),
            next_listing: Instant::now(),
            listed: VecDeque::new(),
            fetched: VecDeque::new(),
            reading: None,
        }))
    }
}

/// One version of a file, and how far it has been read.
#[derive(Clone, Debug, PartialEq)]
struct Mark {
    version: String,
    bytes: u64,
    hash: u64,
    position: u64,
    is_done: bool,
}

impl Mark {
    fn key(&self, name: &str) -> Name {
        format!("{}\n{:x}\n{}\n{name}", self.bytes, self.hash, self.version).into()
    }

    fn stored(&self, name: &str) -> (Name, u64) {
        (self.key(name), self.position << 1 | u64::from(self.is_done))
    }

    fn parse((key, value): (&Name, &u64)) -> Option<(String, Mark)> {
        let mut parts = key.splitn(4, '\n');
        let (bytes, hash) =
            (parts.next()?.parse().ok()?, u64::from_str_radix(parts.next()?, 16).ok()?);
        let (version, position, is_done) = (parts.next()?.into(), value >> 1, value & 1 == 1);
        Some((parts.next()?.into(), Mark { version, bytes, hash, position, is_done }))
    }
}

struct Arrivals {
    shelf: OpenShelf,
    since: Timestamp,
    /// By the name of their file. All but the latest of a file's marks are forgotten in time.
    known: HashMap<String, Vec<Mark>>,
    /// The files that may still be being written, and when each was first seen as it is.
    unsettled: HashMap<String, (String, Instant)>,
    next_listing: Instant,
    listed: VecDeque<Entry>,
    fetched: VecDeque<(Entry, Fetched)>,
    reading: Option<(Entry, Mark, Pieces)>,
}

impl Subscription for Arrivals {
    fn poll(&mut self) -> Result<Delivery, Error> {
        let (mut delivery, mut bytes) = (Delivery::default(), 0);
        if self.waiting() == 0 {
            std::thread::sleep(
                self.next_listing.saturating_duration_since(Instant::now()).min(LONGEST_WAIT),
            );
            if self.next_listing <= Instant::now() {
                self.list(&mut delivery)?;
            }
        }
        if self.reading.is_none() && self.fetched.is_empty() {
            self.fetch(&mut delivery)?;
        }
        while bytes < DELIVERY_BYTES && (self.reading.is_some() || !self.fetched.is_empty()) {
            bytes += self.read(&mut delivery).map_err(|error| self.shelf.shelf.error(error))?;
        }
        delivery.backlog = self.waiting() as u64;
        delivery.behind.extend((delivery.backlog > 0).then_some(0));
        Ok(delivery)
    }
}

impl Arrivals {
    fn waiting(&self) -> usize {
        self.listed.len() + self.fetched.len() + usize::from(self.reading.is_some())
    }

    fn list(&mut self, delivery: &mut Delivery) -> Result<(), Error> {
        let (started, location) = (Instant::now(), &self.shelf.shelf.location);
        let entries = self.shelf.list()?;
        self.next_listing =
            started + location.shelving.poll.unwrap_or(POLL).max(started.elapsed() * 10);
        let (mut before, mut unsettled) =
            (std::mem::take(&mut self.known), std::mem::take(&mut self.unsettled));
        let long_ago = Timestamp::from(SystemTime::now()).plus(-10 * SECOND);
        for entry in entries {
            let mut marks = before.remove(&entry.name).unwrap_or_default();
            let is_done = marks.iter().any(|mark| mark.version == entry.version && mark.is_done);
            let stale = marks.extract_if(.., |mark| is_done && mark.version != entry.version);
            delivery.forget.extend(stale.map(|mark| mark.key(&entry.name)));
            self.known.extend((!marks.is_empty()).then(|| (entry.name.clone(), marks)));
            if is_done || entry.modified < self.since {
                continue;
            }
            let seen =
                unsettled.remove(&entry.name).filter(|(version, _)| *version == entry.version);
            let seen = seen.unwrap_or_else(|| (entry.version.clone(), started));
            let is_settled =
                location.url().is_some() || entry.modified < long_ago || started - seen.1 >= QUIET;
            match is_settled {
                true => self.listed.push_back(entry),
                false => _ = self.unsettled.insert(entry.name, seen),
            }
        }
        let gone = before.iter().flat_map(|(name, marks)| marks.iter().map(|mark| mark.key(name)));
        delivery.forget.extend(gone);
        Ok(())
    }

    /// A file that has changed or gone is left to the next listing.
    fn fetch(&mut self, delivery: &mut Delivery) -> Result<(), Error> {
        let (mut entries, mut bytes) = (Vec::new(), 0);
        while entries.len() < FETCH.0 && bytes < FETCH.1 {
            let Some(entry) = self.listed.pop_front() else { break };
            bytes += entries.push_mut(entry).bytes;
        }
        if entries.is_empty() {
            return Ok(());
        } else if let Ok(fetched) = self.shelf.fetch(&entries) {
            self.fetched.extend(entries.into_iter().zip(fetched));
            return Ok(());
        }
        for entry in entries {
            use io::ErrorKind::{Interrupted, NotFound};
            match self.shelf.fetch(std::slice::from_ref(&entry)) {
                Ok(mut fetched) => self.fetched.extend(fetched.pop().map(|copy| (entry, copy))),
                Err(error) if matches!(error.kind(), Interrupted | NotFound) => {}
                Err(error) if entry.is_unopened() => {
                    delivery.warnings.push(self.shelf.shelf.error(error).to_string());
                }
                Err(error) => return Err(self.shelf.shelf.error(error)),
            }
        }
        Ok(())
    }

    /// Adds the next message, and says how long it is.
    fn read(&mut self, delivery: &mut Delivery) -> io::Result<usize> {
        let (entry, mut mark, pieces) = match self.reading.take() {
            Some((entry, mark, pieces)) => (entry, mark, Ok(pieces)),
            None => {
                let Some((entry, copy)) = self.fetched.pop_front() else { return Ok(0) };
                let mark = self.first_mark(&entry, &copy)?;
                let input = FileInput::of_fetched(copy, &self.shelf.shelf.location);
                (entry, mark.clone(), input.map(|input| input.pieces(mark.position)))
            }
        };
        let mut body = Vec::new();
        let rest = pieces.and_then(|mut pieces| Ok((pieces.next_piece()?, pieces)));
        let rest = match rest {
            Ok((piece, pieces)) => {
                body = text_of(piece, &mut delivery.warnings);
                mark.position = pieces.position();
                Some(pieces).filter(|pieces| !pieces.is_done())
            }
            Err(error) => {
                set_aside(error.to_string(), &mut body);
                delivery.warnings.push(error.to_string());
                None
            }
        };
        mark.is_done = rest.is_none();
        let (length, file) = (body.len(), self.shelf.shelf.location.name_of(&entry.name));
        delivery.messages.push(Received {
            body,
            format: Options { format: Some(Format::Json), ..Options::default() },
            time: Some(entry.modified),
            properties: Some(Record::from_iter([("file", file)])),
            mark: Some(mark.stored(&entry.name)),
            ..Received::default()
        });
        let marks = self.known.entry(entry.name.clone()).or_default();
        marks.retain(|own| own.version != mark.version);
        marks.push(mark.clone());
        self.reading = rest.map(|pieces| (entry, mark, pieces));
        Ok(length)
    }

    /// Where to begin: after all that was read of any version which this one begins with.
    fn first_mark(&self, entry: &Entry, copy: &Fetched) -> io::Result<Mark> {
        let mut position = 0;
        for known in self.known.get(&entry.name).into_iter().flatten() {
            if known.bytes <= entry.bytes && copy.hash(known.bytes)? == known.hash {
                position = position.max(known.position);
            }
        }
        let (version, bytes) = (entry.version.clone(), entry.bytes);
        Ok(Mark { version, bytes, hash: copy.hash(bytes)?, position, is_done: false })
    }
}

/// The good events, and a line for each bad one.
fn text_of(Piece { mut json, bad, .. }: Piece, warnings: &mut Vec<String>) -> Vec<u8> {
    for (at, (place, cause)) in bad.into_iter().enumerate() {
        let cause = format!("{}:{}: {cause}", place.file, place.line);
        set_aside(format!("{cause}: {}", place.excerpt), &mut json);
        warnings.extend((at == 0).then_some(cause));
    }
    json
}

/// Appends a line that is no event, so that the job sets it aside with these words as its text.
fn set_aside(words: String, json: &mut Vec<u8>) {
    json.push(b'\n');
    write_value(ValueRef::Text(&words), json);
    json.push(b'\n');
}
