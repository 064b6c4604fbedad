//! Azure's files as its tools and their users leave them: comments in JSON, names in any letter
//! case, and paths from another machine.

use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use crate::data::same_name;
use crate::job::target::{SetupError, read_text};

/// Reads JSON that may have comments, trailing commas and strings over several lines. An empty
/// file is `null`.
pub fn read_json(path: &Path) -> Result<Json, SetupError> {
    jsonc_parser::parse_to_serde_value(&escape_layout(&read_text(path)?), &Default::default())
        .map_err(|error| SetupError::in_file(path, error))
}

/// Escapes the line breaks and tabs inside strings, which ARM allows and the parser does not.
/// Every line keeps its number.
fn escape_layout(mut rest: &str) -> String {
    let mut escaped = String::with_capacity(rest.len());
    while let Some(start) = rest.find(['"', '/']) {
        let (before, token) = rest.split_at(start);
        let length = match token.as_bytes() {
            [b'/', b'/', ..] => token.find('\n'),
            [b'/', b'*', ..] => token[2..].find("*/").map(|end| end + 4),
            [b'/', ..] => Some(1),
            _ => string_length(token),
        };
        let (token, after) = token.split_at(length.unwrap_or(token.len()));
        escaped.push_str(before);
        if token.starts_with('"') {
            escaped
                .push_str(&token.replace('\r', "").replace('\t', "\\t").replace('\n', "\\n\\\n"));
        } else {
            escaped.push_str(token);
        }
        rest = after;
    }
    escaped + rest
}

/// The length, with its quotes, of the string that `text` starts with.
fn string_length(text: &str) -> Option<usize> {
    let mut is_escaped = false;
    let closes = |byte: u8| {
        let closes = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        closes
    };
    text.bytes().skip(1).position(closes).map(|at| at + 2)
}

/// Look-ups that ignore letter case, and treat what is absent as `null`.
pub trait Fields {
    /// The value at `path`, whose keys are separated by dots.
    fn at(&self, path: &str) -> &Json {
        let (first, rest) = path.split_once('.').unwrap_or((path, ""));
        if rest.is_empty() { self.field(first) } else { self.field(first).at(rest) }
    }

    /// The value of one key.
    fn field(&self, key: &str) -> &Json;

    /// The text at `path`, unless it is empty.
    fn text(&self, path: &str) -> Option<&str> {
        self.at(path).as_str().filter(|text| !text.is_empty())
    }

    /// Whether the text at `path` is `word`.
    fn is(&self, path: &str, word: &str) -> bool {
        self.text(path).is_some_and(|text| same_name(text, word))
    }

    /// The items of the array at `path`.
    fn items(&self, path: &str) -> &[Json] {
        self.at(path).as_array().map_or(&[], Vec::as_slice)
    }
}

impl Fields for Json {
    fn field(&self, key: &str) -> &Json {
        let mut members = self.as_object().into_iter().flatten();
        members.find(|(own, _)| same_name(own, key)).map_or(&Json::Null, |(_, value)| value)
    }
}

/// Text without its quotes, and any other value as JSON.
pub fn spell(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Finds the file that `written` means in a file of `folder`. If there is none, gives the path as
/// written, so that opening it fails with that name.
pub fn locate(folder: &Path, written: &str) -> PathBuf {
    let written = written.replace('\\', "/");
    let steps: Vec<&str> = written.split('/').filter(|step| !matches!(*step, "" | ".")).collect();
    let is_absolute = written.starts_with('/') || written.get(1..3) == Some(":/");
    if !is_absolute {
        return follow(folder, &steps).unwrap_or_else(|| folder.join(written));
    }
    let path = PathBuf::from(&written);
    if path.exists() { path } else { moved_here(folder, &steps).unwrap_or(path) }
}

/// Matches the longest end of a path from another machine, in `folder` or just above it.
fn moved_here(folder: &Path, steps: &[&str]) -> Option<PathBuf> {
    const DEEPEST: usize = 16;
    (steps.len().saturating_sub(DEEPEST)..steps.len()).find_map(|skipped| {
        let end = &steps[skipped..];
        // Two folders up is outside the project, where a file's name alone proves too little.
        let ways_up: &[&[&str]] = &[&[], &[".."], &["..", ".."]];
        ways_up.iter().take(end.len() + 1).find_map(|up| follow(folder, &[up, end].concat()))
    })
}

/// The existing file at `steps` below `folder`, in any letter case.
pub fn follow(folder: &Path, steps: &[&str]) -> Option<PathBuf> {
    steps.iter().try_fold(folder.to_owned(), |folder, step| {
        let exact = folder.join(step);
        if exact.exists() {
            return Some(exact);
        }
        let entries = folder.join(".").read_dir().ok()?;
        let names = entries.flatten().map(|entry| entry.file_name());
        let name = names.filter(|name| same_name(&name.to_string_lossy(), step)).min()?;
        Some(folder.join(name))
    })
}
