//! Which URL stands behind each alias of a query.
//!
//! A URL is read only if the query uses its alias, so an unused one can do no harm.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::SetupError;
use crate::connect::Location;
use crate::data::{Name, same_name};
use crate::diagnostic::{Diagnostic, nearest};

/// A URL given for an alias.
#[derive(Clone, Debug, PartialEq)]
pub struct Binding {
    /// `None` stands for the query's only alias.
    pub alias: Option<Name>,
    /// Empty if the alias is only declared.
    pub url: String,
    /// The folder that a relative path starts from.
    pub base: PathBuf,
}

impl Binding {
    /// Reads `[ALIAS=]URL`. What stands before the `=` is no alias if it looks like part of a URL.
    pub fn parse(text: &str) -> Binding {
        let (alias, url) = match text.split_once('=') {
            Some((alias, url)) if Binding::is_alias(alias) => (Some(alias.into()), url),
            _ => (None, text),
        };
        Binding { alias, url: url.into(), base: PathBuf::new() }
    }

    /// Whether `text` can be an alias.
    pub fn is_alias(text: &str) -> bool {
        !text.is_empty() && !text.contains(['/', '\\', '?', ':', '*', '.', '='])
    }

    /// Binds `alias` to `url`, which is relative to `base`.
    pub fn new(alias: impl Into<Name>, url: impl Into<String>, base: &Path) -> Binding {
        Binding { alias: Some(alias.into()), url: url.into(), base: base.into() }
    }

    fn is_for(&self, alias: &str) -> bool {
        self.alias.as_ref().is_none_or(|own| same_name(own, alias))
    }
}

/// The bindings of one kind: streams, reference data or outputs.
#[derive(Clone, Debug)]
pub struct Bindings {
    /// The name of the option that adds one.
    option: &'static str,
    /// Those of the job's own file or project.
    pub defined: Vec<Binding>,
    /// Those of the options or of a test case. They come first.
    pub given: Vec<Binding>,
}

impl Bindings {
    pub(super) fn new(option: &'static str, urls: BTreeMap<Name, String>, base: &Path) -> Bindings {
        let defined = urls.into_iter().map(|(alias, url)| Binding::new(alias, url, base)).collect();
        Bindings { option, defined, given: Vec::new() }
    }

    /// Every alias that is bound or declared.
    pub fn aliases(&self) -> impl Iterator<Item = &Name> {
        self.given.iter().chain(&self.defined).filter_map(|binding| binding.alias.as_ref())
    }

    /// The location of `alias`, if it is bound.
    pub(super) fn location(&self, alias: &str) -> Result<Option<Location>, SetupError> {
        let option = self.option;
        for layer in [&self.given, &self.defined] {
            let mut found = layer.iter().filter(|it| it.is_for(alias) && !it.url.is_empty());
            let Some(binding) = found.next() else { continue };
            if found.next().is_some() {
                return Err(SetupError::Job(format!("the {option} `{alias}` is bound twice")));
            }
            return match binding.url.parse::<Location>() {
                Ok(location) => Ok(Some(location.relative_to(&binding.base))),
                Err(cause) => Err(SetupError::Job(format!("the {option} `{alias}`: {cause}"))),
            };
        }
        Ok(None)
    }

    /// Checks that each of `used`, the query's aliases, has one readable URL at most.
    pub(super) fn check(&self, used: &[&str]) -> Result<(), SetupError> {
        if used.len() < 2 || self.given.iter().all(|binding| binding.alias.is_some()) {
            return used.iter().try_for_each(|alias| self.location(alias).map(drop));
        }
        let (option, aliases) = (self.option, used.join("`, `"));
        Err(SetupError::Job(format!(
            "the query has several {option}s (`{aliases}`); name one, as in `--{option} {}=FILE`",
            used[0]
        )))
    }

    /// A warning for each binding that is for none of `used`.
    pub(super) fn unused(&self, used: &[&str]) -> Vec<Diagnostic> {
        let bound = self.given.iter().chain(&self.defined).filter(|it| !it.url.is_empty());
        bound
            .filter_map(|binding| binding.alias.as_ref())
            .filter(|alias| !used.iter().any(|name| same_name(name, alias)))
            .map(|alias| {
                let message = format!("the query does not use the {} `{alias}`", self.option);
                match nearest(alias, used.iter().copied()) {
                    Some(meant) => Diagnostic::warning(message).hint(format!("it has `{meant}`")),
                    None => Diagnostic::warning(message),
                }
            })
            .collect()
    }

    /// The option that would bind `alias`.
    pub(super) fn option_for(&self, alias: &str) -> String {
        format!("--{} {alias}=FILE", self.option)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_equals_sign_inside_a_url_is_not_an_alias() {
        for (text, alias, url) in [
            ("meters=a.csv", Some("meters"), "a.csv"),
            ("my-hub=a.txt?format=csv", Some("my-hub"), "a.txt?format=csv"),
            ("a.txt?format=csv", None, "a.txt?format=csv"),
            ("-?format=csv", None, "-?format=csv"),
            ("logs/day=3/a.json", None, "logs/day=3/a.json"),
        ] {
            let binding = Binding::parse(text);
            assert_eq!((binding.alias.as_deref(), binding.url.as_str()), (alias, url));
        }
    }
}
