//! Why a job cannot start, and the reading of the small text files that describe one.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::diagnostic::Diagnostic;

/// Far above any query, job or template, and soon reached by a data file named in its place.
const LARGEST_TEXT_FILE: u64 = 16 << 20;

/// A fault in what the user wrote: the query, the job's files or the options.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    /// The job's files or options are wrong.
    #[error("error: {0}")]
    Job(String),
    /// The query does not compile.
    #[error("{}", .script.render(.diagnostic))]
    Query {
        /// What is wrong, and where.
        diagnostic: Box<Diagnostic>,
        /// The text that it points into.
        script: Script,
    },
}

impl SetupError {
    /// A fault in the file at `path`.
    pub fn in_file(path: &Path, cause: impl Display) -> SetupError {
        SetupError::Job(format!("{}: {}", path.display(), cause.to_string().trim_end()))
    }
}

/// The text of a query, and what to call it in a message.
#[derive(Clone, Debug, Default)]
pub struct Script {
    /// Where the text is from.
    pub label: String,
    /// The query.
    pub text: String,
}

impl Script {
    /// Reads a query file.
    pub fn read(path: &Path) -> Result<Script, SetupError> {
        Ok(Script { label: path.display().to_string(), text: read_text(path)? })
    }

    /// Lays out `diagnostic`, underlining its place in this text.
    pub fn render(&self, diagnostic: &Diagnostic) -> String {
        diagnostic.render(&self.label, &self.text)
    }
}

/// Reads UTF-8, or UTF-16 that has a byte-order mark.
pub fn read_text(path: &Path) -> Result<String, SetupError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(LARGEST_TEXT_FILE + 1).read_to_end(&mut bytes))
        .map_err(|error| SetupError::in_file(path, error))?;
    if bytes.len() as u64 > LARGEST_TEXT_FILE {
        let limit = LARGEST_TEXT_FILE >> 20;
        let cause = format!("larger than the {limit} MiB that a query, job or test file may have");
        return Err(SetupError::in_file(path, cause));
    }
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        let line = text.chars().take_while(|c| *c != '\u{fffd}').filter(|c| *c == '\n').count() + 1;
        let cause = format!("line {line} is not valid {}; save the file as UTF-8", encoding.name());
        return Err(SetupError::in_file(path, cause));
    }
    Ok(text.into_owned())
}
