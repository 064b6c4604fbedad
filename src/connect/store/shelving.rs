//! What a location that stands for many files says about them.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use super::PathPattern;
use super::filing::split_extension;
use crate::connect::{Error, Location, Url};
use crate::data::{MICROSECOND, MILLISECOND, Timestamp, parse_duration};

/// The options of a location that stands for many files.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shelving {
    date_format: Option<String>,
    time_format: Option<String>,
    /// How long rows are gathered for one file.
    pub roll: Option<Duration>,
    /// How often new files are looked for.
    pub poll: Option<Duration>,
}

impl Shelving {
    /// The names of the options.
    pub const OPTIONS: [&str; 4] = ["date_format", "time_format", "roll", "poll"];

    /// Sets one of [`Self::OPTIONS`].
    pub fn set(&mut self, option: &str, value: &str) -> Result<(), String> {
        let duration = || match parse_duration(value)? {
            ticks if ticks < 10 * MILLISECOND => Err(format!("`{option}` must be at least 10ms")),
            ticks => Ok(Some(Duration::from_micros((ticks / MICROSECOND) as u64))),
        };
        match option {
            "date_format" => self.date_format = Some(value.into()),
            "time_format" => self.time_format = Some(value.into()),
            "roll" => self.roll = duration()?,
            _ => self.poll = duration()?,
        }
        Ok(())
    }

    /// The pattern that `path` is under these options.
    pub fn pattern(&self, path: &str) -> Result<PathPattern, String> {
        PathPattern::parse(path, self.date_format.as_deref(), self.time_format.as_deref())
    }
}

impl Url {
    /// Whether it names files in a bucket or a container.
    pub fn is_store(&self) -> bool {
        matches!(self.scheme(), "s3" | "az")
    }
}

impl Location {
    /// Whether its path names a date or a time.
    pub fn is_dated(&self) -> bool {
        self.pattern().is_ok_and(|pattern| pattern.is_dated())
    }

    /// Whether its files are in a bucket or a container.
    pub fn is_store(&self) -> bool {
        self.url().is_some_and(Url::is_store)
    }

    /// Whether, as an output, it is a folder or a pattern rather than one file.
    pub fn is_many(&self) -> bool {
        let path = self.path.to_string_lossy();
        let is_folder =
            if self.is_store() { split_extension(&path).is_none() } else { path.ends_with('/') };
        let is_pattern = || !self.pattern().is_ok_and(|pattern| pattern.is_fixed());
        (self.is_store() || self.is_file()) && (is_folder || is_pattern())
    }

    /// Whether a finite run hands its rows to a sink, rather than writing one file.
    pub fn needs_sink(&self) -> bool {
        self.is_many() || self.url().is_some_and(|url| !url.is_store())
    }

    /// Whether a live job writes a series of files here, rather than adding to one.
    pub fn is_rolled(&self) -> bool {
        self.is_many() || self.is_file() && self.shelving.roll.is_some()
    }

    /// The full name of its file at `path`.
    pub(super) fn name_of(&self, path: &str) -> String {
        match self.url() {
            Some(url) => format!("{}://{}/{path}", url.scheme(), url.authority()),
            None => self.base.join(path).display().to_string(),
        }
    }

    /// The time from which its file with this full name applies, as reference data.
    pub fn applies_from(&self, file: &Path) -> Result<Timestamp, Error> {
        if !self.is_dated() {
            return Ok(Timestamp::DAWN);
        }
        let tidy = |path: &Path| {
            let names = path.components().filter(|name| *name != Component::CurDir);
            names.collect::<PathBuf>().display().to_string()
        };
        let own = tidy(file.strip_prefix(self.name_of("")).unwrap_or(file));
        let time = self.shelving.pattern(&tidy(&self.path)).ok().and_then(|it| it.time_of(&own));
        let cause = "its path names no time that exists, or has a wildcard before it";
        time.ok_or_else(|| Error::new(file.display(), cause))
    }
}
