//! What an output's URL asks for.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::hub::ToHub;
use super::local::Local;
use crate::connect::{Access, Destination, FileAccess, Location, Manner, Shelf, Url};
use crate::data::Name;
use crate::format::Options;
use crate::hub::Hubs;
use crate::log::check_name;

const CHOICES: &str = "`?emit=changes` for a `_diff` column that adds rows and takes them back, \
    `?emit=first` for each row as first known, or `?emit=final` to wait until it cannot change";

/// What a sink does about corrections.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Emit {
    /// It applies them.
    Current,
    Changes,
    First,
    Final,
}

#[derive(Clone)]
enum Target {
    Standard(Options),
    File(PathBuf, Options, FileAccess),
    Folder(PathBuf, FileAccess, Arc<dyn Destination>),
    Hub(Name),
    Service(Box<Url>, Arc<dyn Destination>),
}

/// Where an output's rows go, and in what form.
#[derive(Clone)]
pub struct SinkSpec {
    /// Without passwords.
    pub(super) url: String,
    target: Target,
    pub(super) emit: Emit,
    pub(super) labelled: bool,
}

impl SinkSpec {
    /// Reads the URL of an output whose rows a late event can take back if it is `revisable`.
    pub fn parse(url: &str, revisable: bool, access: &Access) -> Result<SinkSpec, String> {
        let (rest, asked) = take_emit(url)?;
        let target = match rest.strip_prefix("hub://") {
            Some(name) if name.contains('?') => return Err("a hub's only option is `emit`".into()),
            Some(name) => Target::Hub(check_name(name)?),
            None if Url::is_url(&rest) => {
                let url = Url::parse(&rest, access)?;
                Target::Service(url.clone().into(), url.destination()?.into())
            }
            None => file(&rest.parse().map_err(|error| format!("{error}"))?, &access.files)?,
        };
        let emit = match (asked, &target) {
            (Some(_), _) if target.manner().deletes => {
                return Err("this sink applies corrections itself, and takes no `emit`".into());
            }
            (None, _) if target.manner().deletes => Emit::Current,
            (Some(Emit::Changes), _) => Emit::Changes,
            _ if !revisable => Emit::First,
            (Some(emit), _) => emit,
            (None, Target::Standard(_)) => Emit::Changes,
            (None, _) => {
                let cause = "a late event can correct these results, and this sink can only append";
                return Err(format!("{cause}: add {CHOICES}"));
            }
        };
        let url = if Url::is_url(url) { Url::parse(url, access)?.to_string() } else { url.into() };
        Ok(SinkSpec { url, target, emit, labelled: false })
    }

    pub(super) fn destination(&self, hubs: Arc<Hubs>) -> Arc<dyn Destination> {
        match self.target.clone() {
            Target::Standard(options) => Arc::new(Local { file: None, options }),
            Target::File(path, options, files) => {
                Arc::new(Local { file: Some((path, files)), options })
            }
            Target::Hub(name) => Arc::new(ToHub { hubs, name }),
            Target::Service(_, destination) | Target::Folder(.., destination) => destination,
        }
    }

    /// What its service can do and needs.
    pub fn manner(&self) -> Manner {
        self.target.manner()
    }

    /// Gives an `_output` column to those of a job's `sinks` that share standard output.
    pub fn label_shared<'a>(sinks: impl Iterator<Item = &'a mut SinkSpec>) {
        let standard: Vec<_> =
            sinks.filter(|it| matches!(it.target, Target::Standard(_))).collect();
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

    /// What the position of this sink of `output` is stored under. Of the options only the name of
    /// a table plays a part, so a change of the others repeats no row.
    pub fn identity(&self, output: &str) -> String {
        let place = match &self.target {
            Target::Standard(_) => "-".into(),
            Target::File(path, _, FileAccess::Under(root))
            | Target::Folder(path, FileAccess::Under(root), _) => {
                // The same after a restore to another folder.
                let root = root.canonicalize().unwrap_or_default();
                path.strip_prefix(root).unwrap_or(path).display().to_string()
            }
            Target::File(path, ..) | Target::Folder(path, ..) => path.display().to_string(),
            Target::Hub(name) => format!("hub://{name}"),
            Target::Service(url, _) => {
                let names = ["table", "collection"].map(|name| url.option(name).ok().flatten());
                url.address()
                    + &names.into_iter().flatten().map(|it| format!("\n{it}")).collect::<String>()
            }
        };
        format!("{:016x}", xxh3_64(format!("{}\n{place}", output.to_lowercase()).as_bytes()))
    }

    /// The hub that it writes to.
    pub fn hub(&self) -> Option<&str> {
        if let Target::Hub(name) = &self.target { Some(name) } else { None }
    }

    /// The URL of the service that it writes to, without its user and its options.
    pub fn address(&self) -> Option<String> {
        if let Target::Service(url, _) = &self.target { Some(url.address()) } else { None }
    }

    /// The file that it writes to.
    pub fn path(&self) -> Option<&Path> {
        if let Target::File(path, ..) = &self.target { Some(path) } else { None }
    }

    /// `url` without its `emit` option, which a finite run has no use for.
    pub fn without_emit(url: &str) -> Result<String, String> {
        take_emit(url).map(|(rest, _)| rest)
    }
}

impl Target {
    fn manner(&self) -> Manner {
        if let Target::Service(_, service) = self { service.manner() } else { Manner::default() }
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

fn file(location: &Location, files: &FileAccess) -> Result<Target, String> {
    if location.is_rolled() {
        let rolled = Shelf::new(location, files)?.rolled()?.into();
        return Ok(Target::Folder(files.resolve(&location.path())?, files.clone(), rolled));
    }
    let options = location.appending()?;
    if location.is_standard() {
        return Ok(Target::Standard(options));
    }
    Ok(Target::File(files.resolve(&location.path())?, options, files.clone()))
}
