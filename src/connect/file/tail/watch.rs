//! Following the files of a path, a folder or a glob.
//!
//! A file is known by its inode, so one that is renamed is not read again, and one that takes its
//! name is read from the start. So is one that no longer holds the bytes that were read last.
//!
//! A compressed or binary file cannot be read as it grows, so it is read whenever it has settled.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::growing::{Decoders, Growing, Next};
use super::{News, READ_BYTES};
use crate::connect::file::listing::Listing;
use crate::connect::file::source::SIGNATURE;
use crate::connect::store::QUIET;
use crate::connect::{Error, FileInput, Location, identity};
use crate::format::{Compression, Packed};

/// How often the files are looked at, unless looking takes long.
const POLL: Duration = Duration::from_millis(50);
/// How long a writer has to finish with a file that has been moved out of sight.
const LINGER: Duration = Duration::from_secs(5);
/// How many files are kept open, so that they can be finished if they are moved.
const MOST_OPEN: usize = 128;
/// How much of what was read last is compared, to notice a file that was written anew.
const ENDING_BYTES: usize = 128;

type Tell<'a> = &'a mut dyn FnMut(News) -> bool;

pub struct Watch {
    location: Location,
    listing: Listing,
    /// Whether the input is one file, with nothing else to go on with if it cannot be read.
    is_single: bool,
    files: BTreeMap<(u64, u64), Followed>,
    reading: Reading,
    /// Why the last listing failed, and how many before it did too.
    trouble: (Option<Error>, u64),
}

struct Reading {
    decoders: Decoders,
    buffer: Vec<u8>,
    /// Whether anyone still listens.
    wanted: bool,
}

struct Followed {
    handle: Option<File>,
    /// `None` if it cannot be read.
    text: Option<Growing>,
    /// If it is compressed or binary, the position of its next event.
    whole: Option<u64>,
    offset: u64,
    ending: Vec<u8>,
    /// Its length and modification time when it was last read, and when that was.
    stamp: Option<(u64, Option<SystemTime>)>,
    changed: Instant,
    /// When a listing last had it. One can miss a file that is being renamed.
    listed: Instant,
}

impl Watch {
    pub fn new(location: Location, listing: Listing, is_single: bool) -> Watch {
        let reading =
            Reading { decoders: Decoders::default(), buffer: vec![0; READ_BYTES], wanted: true };
        Watch { location, listing, is_single, files: BTreeMap::new(), reading, trouble: (None, 0) }
    }

    pub fn follow(mut self, tell: Tell) -> Result<(), Error> {
        while self.reading.wanted {
            let started = Instant::now();
            let paths = self.list(tell).into_iter();
            let listed: Vec<_> =
                paths.filter_map(|path| Some((fs::metadata(&path).ok()?, path))).collect();
            let pause = POLL.max(started.elapsed() * 10);
            self.finish_unlisted(&listed, tell)?;
            self.read_listed(&listed, tell)?;
            self.reading.wanted &= tell(News::CaughtUp);
            std::thread::sleep(pause.saturating_sub(started.elapsed()));
        }
        Ok(())
    }

    fn list(&mut self, tell: Tell) -> Vec<PathBuf> {
        let listed = self.listing.present();
        // A file or folder can be missing for a moment while it is replaced.
        let trouble = listed.clone().err().filter(|_| self.listing.folder().exists());
        // Only what lasts is told, and once.
        let times =
            if trouble.is_some() && trouble == self.trouble.0 { self.trouble.1 + 1 } else { 0 };
        if let (Some(error), 1) = (&trouble, times) {
            tell(News::Skipped(error.clone()));
        }
        self.trouble = (trouble, times);
        listed.unwrap_or_default()
    }

    /// Their last events come before the first of the files that replace them.
    fn finish_unlisted(&mut self, listed: &[(Metadata, PathBuf)], tell: Tell) -> Result<(), Error> {
        let present: HashSet<_> = listed.iter().map(|(found, _)| identity(found)).collect();
        let unlisted: Vec<_> =
            self.files.keys().filter(|id| !present.contains(id)).copied().collect();
        for id in unlisted {
            let Some(mut file) = self.files.remove(&id) else { continue };
            let mut outcome = file.read_on(&mut self.reading, tell);
            if listed.is_empty() || file.changed.max(file.listed).elapsed() < LINGER {
                self.files.insert(id, file);
            } else {
                outcome = outcome.and_then(|()| file.add(0, Next::End, &mut self.reading, tell));
            }
            self.bear(outcome, tell)?;
        }
        Ok(())
    }

    fn read_listed(&mut self, listed: &[(Metadata, PathBuf)], tell: Tell) -> Result<(), Error> {
        let mut open = self.files.values().filter(|file| file.handle.is_some()).count();
        for (found, path) in listed {
            let begin = || Followed::new(&self.location, path);
            let file = self.files.entry(identity(found)).or_insert_with(begin);
            file.listed = Instant::now();
            open -= usize::from(file.handle.is_some());
            let outcome =
                file.catch_up((found, path), &self.location, &mut self.reading, tell).and_then(
                    |()| file.read_whole((found, path), &self.location, &mut self.reading, tell),
                );
            if outcome.is_err() {
                (file.text, file.whole) = (None, None);
            }
            if open >= MOST_OPEN || listed.len() > MOST_OPEN && file.changed.elapsed() > LINGER {
                file.handle = None;
            }
            open += usize::from(file.handle.is_some());
            self.bear(outcome, tell)?;
        }
        Ok(())
    }

    fn bear(&self, outcome: Result<(), Error>, tell: Tell) -> Result<(), Error> {
        match outcome {
            Err(error) if !self.is_single => _ = tell(News::Skipped(error)),
            outcome => outcome?,
        }
        Ok(())
    }
}

impl Followed {
    fn new(location: &Location, path: &Path) -> Followed {
        let text =
            Growing::new(path.display().to_string(), location.options_for(path), location.encoding);
        let (handle, text, ending, changed) = (None, Some(text), Vec::new(), Instant::now());
        Followed {
            handle,
            text,
            whole: None,
            offset: 0,
            ending,
            stamp: None,
            changed,
            listed: changed,
        }
    }

    fn catch_up(
        &mut self,
        (found, path): (&Metadata, &Path),
        location: &Location,
        reading: &mut Reading,
        tell: Tell,
    ) -> Result<(), Error> {
        let stamp = Some((found.len(), found.modified().ok()));
        if std::mem::replace(&mut self.stamp, stamp) == stamp {
            return Ok(());
        }
        let failure = |error| Error::io(path.display(), error);
        let handle = match self.handle.take().map_or_else(|| File::open(path), Ok) {
            Ok(handle) if identity(&handle.metadata().map_err(failure)?) == identity(found) => {
                handle
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(failure(error)),
            // It has just been moved, and the next listing shows where.
            _ => {
                self.stamp = None;
                return Ok(());
            }
        };
        let mut ending = vec![0; self.ending.len()];
        let read = handle.read_exact_at(&mut ending, self.offset - self.ending.len() as u64);
        if read.is_err() || ending != self.ending || self.offset == 0 {
            self.add(0, Next::End, reading, tell)?;
            *self = Followed { stamp, ..Followed::new(location, path) };
            let mut head = [0; SIGNATURE as usize];
            let length = handle.read_at(&mut head, 0).map_err(failure)?;
            if Packed::format_of(&head[..length], location.options_for(path).format).is_some()
                || Compression::shown_by(&head[..length], location.compression_for(path)).is_some()
            {
                (self.text, self.whole) = (None, Some(0));
            }
        }
        self.handle = Some(handle);
        self.text.iter_mut().for_each(|text| text.name = path.display().to_string());
        self.read_on(reading, tell)
    }

    fn read_whole(
        &mut self,
        (found, path): (&Metadata, &Path),
        location: &Location,
        reading: &mut Reading,
        tell: Tell,
    ) -> Result<(), Error> {
        let is_fresh =
            || found.modified().is_ok_and(|it| it.elapsed().is_ok_and(|age| age < QUIET));
        let Some(position) = self.whole.filter(|_| self.offset != found.len() && !is_fresh())
        else {
            return Ok(());
        };
        let mut pieces = FileInput::open(&location.with_path(path), 0)?.pieces(position);
        while reading.wanted && !pieces.is_done() {
            reading.wanted &= tell(News::Events(pieces.next_piece()?));
        }
        (self.whole, self.offset) = (Some(pieces.position()), found.len());
        self.ending = vec![0; ENDING_BYTES.min(self.offset as usize)];
        let start = self.offset - self.ending.len() as u64;
        let read = File::open(path).and_then(|file| file.read_exact_at(&mut self.ending, start));
        read.map_err(|error| Error::io(path.display(), error))
    }

    fn read_on(&mut self, reading: &mut Reading, tell: Tell) -> Result<(), Error> {
        while let (Some(handle), Some(text), true) = (&self.handle, &self.text, reading.wanted) {
            let read = handle.read_at(&mut reading.buffer, self.offset);
            let length = read.map_err(|error| Error::io(&text.name, error))?;
            if length == 0 {
                break;
            }
            self.ending.extend(&reading.buffer[length.saturating_sub(ENDING_BYTES)..length]);
            self.ending.drain(..self.ending.len().saturating_sub(ENDING_BYTES));
            (self.offset, self.changed) = (self.offset + length as u64, Instant::now());
            let next = if length == READ_BYTES { Next::Waiting } else { Next::Silence };
            self.add(length, next, reading, tell)?;
            // Other files get their turn, however fast this one grows.
            if next == Next::Silence {
                break;
            }
        }
        Ok(())
    }

    /// Tells of the events that the first `length` bytes of the buffer complete.
    fn add(
        &mut self,
        length: usize,
        next: Next,
        reading: &mut Reading,
        tell: Tell,
    ) -> Result<(), Error> {
        if let Some(text) = &mut self.text {
            let piece = text.add(&reading.buffer[..length], next, &mut reading.decoders)?;
            reading.wanted &= tell(News::Events(piece));
        }
        Ok(())
    }
}
