//! Which URL stands behind each alias of a query.
//!
//! A URL is read only if the query uses its alias, so an unused one can do no harm.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::SetupError;
use crate::connect::{Access, Location, Shelf, Url};
use crate::data::{Name, same_name};
use crate::diagnostic::{Diagnostic, nearest};
use crate::job::sinks::SinkSpec;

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

    /// The binding of `alias`, if it has one.
    pub(super) fn find(&self, alias: &str) -> Result<Option<&Binding>, SetupError> {
        for layer in [&self.given, &self.defined] {
            let mut found = layer.iter().filter(|it| it.is_for(alias) && !it.url.is_empty());
            match (found.next(), found.next()) {
                (None, _) => {}
                (only, None) => return Ok(only),
                _ => {
                    return Err(SetupError::Job(format!(
                        "the {} `{alias}` is bound twice",
                        self.option
                    )));
                }
            }
        }
        Ok(None)
    }

    /// The location of `alias`, if it is bound.
    pub(super) fn location(&self, alias: &str) -> Result<Option<Location>, SetupError> {
        let locate = |Binding { url, base, .. }: &Binding| {
            let url =
                if self.option == "output" { SinkSpec::without_emit(url)? } else { url.clone() };
            let location = match url.strip_prefix("hub://") {
                Some(address) if self.option == "input" => Location::of_hub(address),
                _ if is_on_server(&url) => {
                    return Err(format!("only a job on a server can use {url}"));
                }
                _ if Url::is_url(&url)
                    && let url = Url::parse(&url, &Access::unlimited())?.relative_to(base)
                    && url.is_store() =>
                {
                    Ok(Shelf::of_url(&url)?.location().clone())
                }
                _ if Url::is_url(&url) && self.option != "input" => {
                    let url = Url::parse(&url, &Access::unlimited())?.relative_to(base);
                    if self.option == "output" {
                        url.destination().map(drop)
                    } else {
                        url.table().map(drop)
                    }?;
                    Ok(Location::of_url(url))
                }
                _ if Url::is_url(&url) && self.option == "input" => {
                    let url = Url::parse(&url, &Access::unlimited())?.relative_to(base);
                    url.source()?;
                    Ok(Location::of_url(url))
                }
                _ => url.parse().map(|location: Location| location.relative_to(base)),
            };
            location.map_err(|cause| cause.to_string())
        };
        let refused = |cause| SetupError::Job(format!("the {} `{alias}`: {cause}", self.option));
        self.find(alias)?.map(locate).transpose().map_err(refused)
    }

    /// Checks that each of `used`, the query's aliases, has one readable URL at most.
    pub(super) fn check(&self, used: &[&str]) -> Result<(), SetupError> {
        if used.len() < 2 || self.given.iter().all(|binding| binding.alias.is_some()) {
            return used.iter().try_for_each(|alias| match self.find(alias)? {
                Some(binding) if is_on_server(&binding.url) && self.option != "reference" => Ok(()),
                _ => self.location(alias).map(drop),
            });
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

/// Whether `url` names something that a server holds, and checks when it is given the job.
fn is_on_server(url: &str) -> bool {
    url.starts_with("hub://") || url.starts_with("job://")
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
