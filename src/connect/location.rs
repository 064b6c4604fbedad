//! Locations: a path, folder, glob or `-`, and the options after its `?`.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use encoding_rs::Encoding;

use super::store::{PathPattern, Shelving};
use super::{Error, Source, Url};
use crate::data::DateOrder;
use crate::format::{Compression, Decimal, Format, Options};
use crate::log::check_name;

/// Where an input is read or an output is written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The folder that a relative path starts from. It is never a pattern.
    pub(super) base: PathBuf,
    pub(super) path: PathBuf,
    pub(super) options: Options,
    pub(super) encoding: Option<&'static Encoding>,
    compression: Option<Compression>,
    pub(super) shelving: Shelving,
    dates: Option<DateOrder>,
    /// The URL of the hub or topic that it stands for, whose events are to be saved at `path`.
    pub(super) saved: Option<String>,
    /// The service that it stands for, in place of a path.
    url: Option<Box<Url>>,
    /// The options as they were written.
    query: String,
}

impl Location {
    /// Standard input or standard output.
    pub fn standard() -> Location {
        PathBuf::from("-").into()
    }

    /// The location of `hub://NAME`, given all that follows the scheme.
    pub fn of_hub(address: &str) -> Result<Location, Error> {
        let (name, query) = address.split_at(address.find('?').unwrap_or(address.len()));
        let url = format!("hub://{name}");
        let name = check_name(name).map_err(|cause| Error::new(&url, cause))?;
        let options: Location =
            format!("-{query}").parse().map_err(|it: Error| Error::new(&url, it.cause))?;
        if options.options != Options::default() || options.encoding.is_some() {
            return Err(Error::new(
                url,
                "each send gives its own format; the only option is `dates`",
            ));
        }
        Ok(Location { path: url.into(), saved: Some(format!("hub://{name}")), ..options })
    }

    /// The hub that it stands for, if any.
    pub fn hub(&self) -> Option<&str> {
        self.saved.as_deref()?.strip_prefix("hub://")
    }

    /// The location of a source whose events are to be saved as a hub's are.
    pub fn of_saved(source: &dyn Source) -> Location {
        Location { saved: Some(source.name()), dates: source.dates(), ..PathBuf::new().into() }
    }

    /// The location of a service.
    pub fn of_url(url: Url) -> Location {
        // A table is saved as JSON Lines, under this name.
        let path = PathBuf::from(if url.is_table() { "table.jsonl" } else { "" });
        Location { url: Some(url.into()), ..path.into() }
    }

    /// The location of files in a bucket or a container.
    pub(super) fn of_store(url: &Url) -> Result<Location, String> {
        let mut location =
            Location { url: Some(url.clone().into()), ..PathBuf::from(url.path()?).into() };
        for option in Location::options() {
            url.option(option)?.map(|value| location.set(option, &value)).transpose()?;
        }
        Ok(location)
    }

    /// The names of the options.
    pub(super) fn options() -> Vec<&'static str> {
        let own =
            ["format", "compression", "delimiter", "encoding", "dates", "decimal", "formulas"];
        [&own[..], &Shelving::OPTIONS].concat()
    }

    /// Its path, as a pattern.
    pub(super) fn pattern(&self) -> Result<PathPattern, String> {
        self.shelving.pattern(&self.path.to_string_lossy())
    }

    /// The service that it stands for, if any.
    pub fn url(&self) -> Option<&Url> {
        self.url.as_deref()
    }

    /// The database's table that it stands for, if any.
    pub fn table(&self) -> Option<&Url> {
        self.url().filter(|url| url.is_table())
    }

    /// Whether it is neither `-` nor a service.
    pub fn is_file(&self) -> bool {
        !self.is_standard() && self.url.is_none()
    }

    /// Whether this is `-`.
    pub fn is_standard(&self) -> bool {
        self.path.as_os_str() == "-" && self.url.is_none()
    }

    /// The file, folder or pattern.
    pub fn path(&self) -> PathBuf {
        self.base.join(&self.path)
    }

    /// This location with a relative path taken to start from `folder`.
    pub fn relative_to(&self, folder: &Path) -> Location {
        let fixed = self.is_standard() || self.path.is_absolute();
        let base = if fixed { PathBuf::new() } else { folder.join(&self.base) };
        Location { base, ..self.clone() }
    }

    /// This location, with JSON Lines as its format whatever its name says.
    pub fn as_json_lines(&self) -> Location {
        Location {
            options: Options { format: Some(Format::Json), ..Options::default() },
            ..self.clone()
        }
    }

    /// Another file, to be read as this one would be.
    pub fn with_path(&self, path: &Path) -> Location {
        Location { base: PathBuf::new(), path: path.into(), url: None, ..self.clone() }
    }

    /// The file of one process, if the path has `{process}` in it.
    pub fn of_process(&self, process: usize) -> Option<Location> {
        let pattern = self.path.to_str().filter(|path| path.contains("{process}"))?;
        let path = pattern.replace("{process}", &process.to_string()).into();
        Some(Location { path, ..self.clone() })
    }

    /// The order of day and month that the `dates` option gave.
    pub fn dates(&self) -> Option<DateOrder> {
        self.dates
    }

    /// What these options of a URL say about how to read a text.
    pub fn text_options<'a>(
        options: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<(Options, Option<&'static Encoding>), String> {
        let mut location = Location::from(PathBuf::new());
        options.into_iter().try_for_each(|(option, value)| location.set(option, value))?;
        Ok((location.options, location.encoding))
    }

    /// The options for one of this location's files, whose extension may give the format.
    pub(super) fn options_for(&self, file: &Path) -> Options {
        let stem = Compression::of_file(file).and(file.file_stem());
        let file = stem.map_or(file, Path::new);
        let extension = file.extension().and_then(|extension| Format::named(extension.to_str()?));
        Options { format: self.options.format.or(extension), ..self.options }
    }

    /// The compression that the options, or else the extension, give one of this location's files.
    pub(super) fn compression_for(&self, file: &Path) -> Option<Compression> {
        self.compression.or(Compression::of_file(file))
    }

    fn set(&mut self, option: &str, value: &str) -> Result<(), String> {
        let expected = |choices: &str| format!("`{option}` must be {choices}, not `{value}`");
        match (option.to_ascii_lowercase().as_str(), value.to_ascii_lowercase().as_str()) {
            ("format", name) => {
                let format = Format::named(name);
                self.options.format = Some(
                    format
                        .ok_or_else(|| expected("json, json-array, csv, tsv, avro or parquet"))?,
                );
            }
            ("compression", name) => {
                let compression = Compression::named(name);
                self.compression =
                    Some(compression.ok_or_else(|| expected("gzip, deflate or zstd"))?);
            }
            ("delimiter", name) => {
                let choices = "one punctuation mark, or comma, semicolon, tab, pipe or space";
                self.options.delimiter = Some(delimiter(name).ok_or_else(|| expected(choices))?);
            }
            ("encoding", label) => {
                let encoding = Encoding::for_label_no_replacement(label.as_bytes());
                let choices = "an encoding such as utf-8, utf-16le or windows-1252";
                self.encoding = Some(encoding.ok_or_else(|| expected(choices))?);
            }
            ("dates", "dmy") => self.dates = Some(DateOrder::DayFirst),
            ("dates", "mdy") => self.dates = Some(DateOrder::MonthFirst),
            ("dates", _) => return Err(expected("dmy or mdy")),
            ("decimal", "comma" | ",") => self.options.decimal = Some(Decimal::Comma),
            ("decimal", "point" | ".") => self.options.decimal = Some(Decimal::Point),
            ("decimal", "none") => self.options.decimal = Some(Decimal::Verbatim),
            ("decimal", _) => return Err(expected("comma, point or none")),
            ("formulas", choice @ ("keep" | "escape")) => {
                self.options.keep_formulas = choice == "keep";
            }
            ("formulas", _) => return Err(expected("escape or keep")),
            (option, _) if Shelving::OPTIONS.contains(&option) => {
                self.shelving.set(option, value)?
            }
            _ => {
                let known = Location::options().join(", ");
                return Err(format!("there is no option `{option}`; the options are {known}"));
            }
        }
        Ok(())
    }
}

fn delimiter(name: &str) -> Option<u8> {
    let byte = match name.as_bytes() {
        b"comma" => b',',
        b"semicolon" => b';',
        b"tab" | b"\\t" => b'\t',
        b"pipe" => b'|',
        b"space" => b' ',
        [b'%', _, _] => u8::from_str_radix(&name[1..], 16).ok()?,
        [byte] => *byte,
        _ => return None,
    };
    (byte.is_ascii() && !byte.is_ascii_alphanumeric() && !b"\"\r\n".contains(&byte)).then_some(byte)
}

impl From<PathBuf> for Location {
    fn from(path: PathBuf) -> Location {
        let (base, options, query) = Default::default();
        Location {
            base,
            path,
            options,
            encoding: None,
            compression: None,
            shelving: Shelving::default(),
            dates: None,
            saved: None,
            url: None,
            query,
        }
    }
}

impl FromStr for Location {
    type Err = Error;

    fn from_str(url: &str) -> Result<Location, Error> {
        if let Some((scheme, _)) = url.split_once("://").filter(|_| Url::is_url(url)) {
            // The rest of the URL may hold a password.
            let cause =
                "this kind of URL is not supported here; give a path, a folder, a glob or `-`";
            return Err(Error::new(format!("{scheme}://..."), cause));
        }
        // A `?` that no `name=` follows is the wildcard of a glob.
        let is_name =
            |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphabetic() || c == '_');
        let (path, query) = url
            .rsplit_once('?')
            .filter(|(_, query)| query.split_once('=').is_some_and(|(word, _)| is_name(word)))
            .unwrap_or((url, ""));
        if path.is_empty() {
            return Err(Error::new(format!("`{url}`"), "the path is empty"));
        }
        let mut location = Location { query: query.into(), ..PathBuf::from(path).into() };
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (option, value) = pair.split_once('=').unwrap_or((pair, ""));
            location.set(option, value).map_err(|cause| Error::new(path, cause))?;
        }
        Ok(location)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mark = if self.query.is_empty() { "" } else { "?" };
        match (&self.saved, &self.url) {
            (Some(url), _) => write!(f, "{url}{mark}{}", self.query),
            (_, Some(url)) => url.fmt(f),
            _ => write!(f, "{}{mark}{}", self.path().display(), self.query),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_told_from_wildcards() {
        let location: Location = "day-?.txt?format=csv&delimiter=%3B&dates=dmy".parse().unwrap();
        assert_eq!(location.path(), Path::new("day-?.txt"));
        assert_eq!(location.options.delimiter, Some(b';'));
        assert_eq!(location.dates(), Some(DateOrder::DayFirst));
        assert_eq!("day-?.csv".parse::<Location>().unwrap().path(), Path::new("day-?.csv"));
        let moved = location.relative_to(Path::new("job")).to_string();
        assert_eq!(moved, "job/day-?.txt?format=csv&delimiter=%3B&dates=dmy");
        assert!(Location::standard().relative_to(Path::new("job")).is_standard());
    }

    #[test]
    fn a_refusal_names_the_cause_and_no_password() {
        let refusal = |url: &str| url.parse::<Location>().unwrap_err().to_string();
        assert!(refusal("a.csv?date=dmy").contains("no option `date`"));
        assert!(refusal("a.csv?format=orc").contains("not `orc`"));
        let scheme = refusal("postgres://me:secret@db/x");
        assert!(scheme.starts_with("postgres://") && !scheme.contains("secret"));
    }
}
