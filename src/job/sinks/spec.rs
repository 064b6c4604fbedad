//! What an output's URL asks for.

use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

use crate::connect::Location;
use crate::data::Name;
use crate::format::Options;
use crate::job::FileAccess;
use crate::log::check_name;

const CHOICES: &str = "`?emit=changes` for a `_diff` column that adds rows and takes them back, \
    `?emit=first` for each row as first known, or `?emit=final` to wait until it cannot change";

/// What a sink that can only append does about corrections.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Emit {
    Changes,
    First,
    Final,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Destination {
    Standard(Options),
    File(PathBuf, Options, FileAccess),
    Hub(Name),
}

/// Where an output's rows go, and in what form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SinkSpec {
    pub(super) url: String,
    pub(super) destination: Destination,
    pub(super) emit: Emit,
    pub(super) labelled: bool,
}

impl SinkSpec {
    /// Reads the URL of an output whose rows a late event can take back if it is `revisable`.
    pub fn parse(url: &str, revisable: bool, files: &FileAccess) -> Result<SinkSpec, String> {
        let (rest, asked) = take_emit(url)?;
        let destination = match rest.strip_prefix("hub://") {
            Some(name) if name.contains('?') => return Err("a hub's only option is `emit`".into()),
            Some(name) => Destination::Hub(check_name(name)?),
            None => file(&rest.parse().map_err(|error| format!("{error}"))?, files)?,
        };
        let emit = match (asked, &destination) {
            (Some(Emit::Changes), _) => Emit::Changes,
            _ if !revisable => Emit::First,
            (Some(emit), _) => emit,
            (None, Destination::Standard(_)) => Emit::Changes,
            (None, _) => {
                let cause = "a late event can correct these results, and this sink can only append";
                return Err(format!("{cause}: add {CHOICES}"));
            }
        };
        Ok(SinkSpec { url: url.into(), destination, emit, labelled: false })
    }

    /// Gives an `_output` column to those of a job's `sinks` that share standard output.
    pub fn label_shared<'a>(sinks: impl Iterator<Item = &'a mut SinkSpec>) {
        let standard: Vec<_> =
            sinks.filter(|it| matches!(it.destination, Destination::Standard(_))).collect();
        let is_shared = standard.len() > 1;
        standard.into_iter().for_each(|sink| sink.labelled = is_shared);
    }

    /// Whether rows wait for the output's horizon, which must then be committed as it moves.
    pub fn needs_horizon(&self) -> bool {
        self.emit == Emit::Final
    }

    /// Whether it leaves out corrections to the rows that it has written.
    pub fn writes_rows_once(&self) -> bool {
        matches!(self.emit, Emit::First | Emit::Final)
    }

    /// What the position of this sink of `output` is stored under. Options play no part, so a
    /// change of them repeats no row.
    pub fn identity(&self, output: &str) -> String {
        let place = match &self.destination {
            Destination::Standard(_) => "-".into(),
            Destination::File(path, _, FileAccess::Under(root)) => {
                // The same after a restore to another folder.
                let root = root.canonicalize().unwrap_or_default();
                path.strip_prefix(root).unwrap_or(path).display().to_string()
            }
            Destination::File(path, ..) => path.display().to_string(),
            Destination::Hub(name) => format!("hub://{name}"),
        };
        format!("{:016x}", xxh3_64(format!("{}\n{place}", output.to_lowercase()).as_bytes()))
    }

    /// The hub that it writes to.
    pub fn hub(&self) -> Option<&str> {
        if let Destination::Hub(name) = &self.destination { Some(name) } else { None }
    }

    /// The file that it writes to.
    pub fn path(&self) -> Option<&Path> {
        if let Destination::File(path, ..) = &self.destination { Some(path) } else { None }
    }

    /// `url` without its `emit` option, which a finite run has no use for.
    pub fn without_emit(url: &str) -> Result<String, String> {
        take_emit(url).map(|(rest, _)| rest)
    }
}

fn take_emit(url: &str) -> Result<(String, Option<Emit>), String> {
    let Some((path, query)) = url.rsplit_once('?') else { return Ok((url.into(), None)) };
    let (mut emit, mut others) = (None, Vec::new());
    for option in query.split('&') {
        match option.to_ascii_lowercase().strip_prefix("emit=") {
            Some("changes") => emit = Some(Emit::Changes),
            Some("first") => emit = Some(Emit::First),
            Some("final") => emit = Some(Emit::Final),
            Some(_) => return Err(format!("`{option}` is not one of the choices: use {CHOICES}")),
            None => others.push(option),
        }
    }
    let mark = if others.is_empty() { "" } else { "?" };
    Ok((format!("{path}{mark}{}", others.join("&")), emit))
}

fn file(location: &Location, files: &FileAccess) -> Result<Destination, String> {
    let options = location.appending()?;
    if location.is_standard() {
        return Ok(Destination::Standard(options));
    }
    Ok(Destination::File(files.resolve(&location.path())?, options, files.clone()))
}
