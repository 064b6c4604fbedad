//! Secrets in a URL: `${NAME}` is an environment variable, and `${file:PATH}` the text of a file.

use std::borrow::Cow;

/// A stretch of a URL.
pub(super) enum Part<'a> {
    Plain(&'a str),
    /// What stands between `${` and `}`.
    Secret(&'a str),
}

pub(super) fn parts(mut text: &str) -> impl Iterator<Item = Part<'_>> {
    std::iter::from_fn(move || {
        let (part, rest) = match text.strip_prefix("${").and_then(|rest| rest.split_once('}')) {
            Some((name, rest)) => (Part::Secret(name), rest),
            None if text.is_empty() => return None,
            None => {
                let end = text.match_indices("${").map(|(at, _)| at).find(|at| *at > 0);
                let (plain, rest) = text.split_at(end.unwrap_or(text.len()));
                (Part::Plain(plain), rest)
            }
        };
        text = rest;
        Some(part)
    })
}

/// The secrets that `text` names.
pub(super) fn names(text: &str) -> impl Iterator<Item = &str> {
    parts(text).filter_map(|part| if let Part::Secret(name) = part { Some(name) } else { None })
}

/// Where `mark` stands in `text`, outside the names of secrets.
pub(super) fn places(text: &str, mark: char) -> Vec<usize> {
    let (mut start, mut places) = (0, Vec::new());
    for part in parts(text) {
        start += match part {
            Part::Secret(name) => name.len() + "${}".len(),
            Part::Plain(plain) => {
                places.extend(plain.match_indices(mark).map(|(at, _)| start + at));
                plain.len()
            }
        };
    }
    places
}

/// A secret's present value. A file's last line end is no part of it.
pub(super) fn read(name: &str) -> Result<String, String> {
    match name.strip_prefix("file:") {
        Some(path) => std::fs::read_to_string(path)
            .map(|text| text.trim_end_matches(['\r', '\n']).into())
            .map_err(|error| super::Error::io(format!("the secret in {path}"), error).to_string()),
        None => std::env::var(name).map_err(|_| format!("the variable {name} is not set")),
    }
}

/// `text` with its escapes undone and its secrets put in.
pub(super) fn reveal(text: &str) -> Result<String, String> {
    let spell = |part| match part {
        Part::Plain(plain) => Ok(decode(plain).into()),
        Part::Secret(name) => read(name),
    };
    parts(text).map(spell).collect()
}

pub(super) fn decode(text: &str) -> Cow<'_, str> {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy()
}

/// Whether an option of this name holds a secret.
pub(super) fn is_secret_option(name: &str) -> bool {
    const WORDS: [&str; 6] =
        ["password", "secret", "token", "accountkey", "apikey", "connectionstring"];
    let name = decode(name).to_ascii_lowercase().replace(['_', '-'], "");
    ["sig", "sas", "code", "authorization"].contains(&&name[..])
        || WORDS.iter().any(|word| name.contains(word))
}
