//! Pipes, growing files and watched folders, as inputs that go on.

mod growing;
mod watch;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub use growing::Piece;
use growing::{Decoders, Growing, Next};
use watch::Watch;

use super::listing::Listing;
use crate::connect::{Error, Location};

/// How much is read at a time.
const READ_BYTES: usize = 1 << 20;

/// What an input has to tell.
#[derive(Debug)]
pub enum News {
    /// Events have come.
    Events(Piece),
    /// A file of a folder cannot be read. The others still are.
    Skipped(Error),
    /// All that there is for now has been told.
    CaughtUp,
}

/// An input that is read as it grows.
pub struct Tail(Kind);

enum Kind {
    /// A pipe or a device, or else standard input.
    Pipe(Option<PathBuf>, Box<Growing>),
    Files(Box<Watch>),
}

impl Tail {
    /// The file or folder must exist, but a folder may be empty.
    pub fn open(location: &Location) -> Result<Tail, Error> {
        let pipe = |path: Option<PathBuf>, name| {
            let options = location.options_for(path.as_deref().unwrap_or(Path::new("")));
            Ok(Tail(Kind::Pipe(path, Growing::new(name, options, location.encoding).into())))
        };
        if location.is_standard() {
            return pipe(None, "standard input".into());
        }
        let (listing, path) = (Listing::of(location)?, location.path());
        match fs::metadata(listing.folder()).map_err(|error| Error::io(path.display(), error))? {
            found if found.is_file() || found.is_dir() => {
                listing.present()?;
                Ok(Tail(Kind::Files(Watch::new(location.clone(), listing, found.is_file()).into())))
            }
            _ => pipe(Some(path.clone()), path.display().to_string()),
        }
    }

    /// Reads for as long as `tell` says to go on, or until a pipe ends.
    pub fn follow(self, mut tell: impl FnMut(News) -> bool) -> Result<(), Error> {
        match self.0 {
            Kind::Files(watch) => watch.follow(&mut tell),
            Kind::Pipe(path, text) => follow_pipe(path, *text, &mut tell),
        }
    }
}

fn follow_pipe(
    path: Option<PathBuf>,
    mut text: Growing,
    tell: &mut dyn FnMut(News) -> bool,
) -> Result<(), Error> {
    // There is no knowing whether a pipe has more.
    tell(News::CaughtUp);
    let (name, mut decoders, mut buffer) =
        (text.name.clone(), Decoders::default(), vec![0; READ_BYTES]);
    let mut pipe: Box<dyn Read> = match path {
        Some(path) => Box::new(File::open(path).map_err(|error| Error::io(&name, error))?),
        None => Box::new(io::stdin()),
    };
    loop {
        let length = match pipe.read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            read => read.map_err(|error| Error::io(&name, error))?,
        };
        let next = match length {
            0 => Next::End,
            // As much as a pipe holds.
            0x1_0000.. => Next::Waiting,
            _ => Next::Silence,
        };
        if !tell(News::Events(text.add(&buffer[..length], next, &mut decoders)?)) || length == 0 {
            return Ok(());
        }
    }
}
