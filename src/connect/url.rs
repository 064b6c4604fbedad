//! The URL of a service: `scheme://[user[:password]@]host[:port][,host...][/path][?options]`.
//!
//! Invariant: secrets are put in only after the URL has been split, and only where a connector asks
//! for one. So a secret needs no escapes, and can become neither a host nor the name of a table.

use std::fmt;
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};

use super::secret::{self, Part, is_secret_option};
use super::{Access, split_host};

const HIDDEN: &str = "***";
/// What a folder's name cannot hold unescaped inside a URL.
const IN_PATH: &AsciiSet = &CONTROLS.add(b'%').add(b'?').add(b'&').add(b'$').add(b'@');

/// A URL as it was written. It is shown without its passwords.
#[derive(Clone, PartialEq, Eq)]
pub struct Url {
    scheme: String,
    user: Option<String>,
    password: Option<String>,
    /// The hosts and the path.
    place: String,
    options: Vec<(String, Option<String>)>,
    access: Access,
}

impl Url {
    /// Whether `text` begins with a scheme.
    pub fn is_url(text: &str) -> bool {
        let is_scheme = |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || c == '+');
        text.split_once("://").is_some_and(|(word, _)| is_scheme(word))
    }

    /// Splits `text`, and refuses the secrets that `access` does not allow. No error quotes it.
    pub fn parse(text: &str, access: &Access) -> Result<Url, String> {
        let (scheme, rest) = text.split_once("://").ok_or("this is not a URL")?;
        let (address, query) = cut(rest, '?');
        let at = secret::places(cut(address, '/').0, '@').pop();
        let (user, password) = at.map(|at| cut(&address[..at], ':')).unzip();
        let place = &address[at.map_or(0, |at| at + 1)..];
        let strays = secret::places(rest, '@').into_iter().filter(|own| Some(*own) > at);
        if at.is_none() && cut(cut(place, '/').0, ':').1.is_some() && strays.count() > 0 {
            return Err("write `/`, `?` and `@` inside a part of a URL as %2F, %3F and %40".into());
        }
        let (mut options, mut query) = (Vec::new(), query);
        while let Some((pair, others)) = query.map(|query| cut(query, '&')) {
            let (name, value) = cut(pair, '=');
            options.extend((!pair.is_empty()).then(|| (name.into(), value.map(String::from))));
            query = others;
        }
        let (user, password) = (user.map(String::from), password.flatten().map(String::from));
        let (scheme, access) = (scheme.to_ascii_lowercase(), access.clone());
        let url = Url { scheme, user, password, place: place.into(), options, access };
        secret::names(rest).try_for_each(|name| url.access.check_secret(name))?;
        let spelt_out = url.passwords().find(|(_, value)| is_spelt_out(value));
        match spelt_out {
            Some((name, _)) if !url.access.is_unlimited() => Err(format!(
                "a job on a server is stored and shown, so its `{name}` must be a secret: \
                 write ${{NAME}} or ${{file:PATH}}"
            )),
            _ => Ok(url),
        }
    }

    /// This URL with the relative paths in it taken to start from `folder`.
    pub fn relative_to(mut self, folder: &Path) -> Url {
        let folder = utf8_percent_encode(&folder.to_string_lossy(), IN_PATH).to_string();
        let rebase =
            |path: &mut String| *path = Path::new(&folder).join(&*path).display().to_string();
        if self.connector().is_ok_and(|connector| connector.is_local) {
            rebase(&mut self.place);
        }
        let roots = self.options.iter_mut().filter(|(name, _)| name == "ca");
        roots.flat_map(|(_, path)| path).for_each(rebase);
        self
    }

    /// The scheme, in lower case.
    pub fn scheme(&self) -> &str {
        &self.scheme
    }

    /// What its job may reach.
    pub fn access(&self) -> &Access {
        &self.access
    }

    /// The hosts or the bucket, as written.
    pub fn authority(&self) -> &str {
        cut(&self.place, '/').0
    }

    /// Each host with its port, if all are allowed.
    pub fn hosts(&self, default_port: u16) -> Result<Vec<(String, u16)>, String> {
        let read = |text| {
            let host = split_host(text).filter(|(host, _)| !host.starts_with('*'));
            let (host, port) = host.ok_or("give the host as NAME or NAME:PORT")?;
            let port = port.unwrap_or(default_port);
            self.access.check_host(host, port).map(|()| (host.into(), port))
        };
        self.authority().split(',').map(read).collect()
    }

    /// What follows the slash after the hosts.
    pub fn path(&self) -> Result<String, String> {
        plain("the path", cut(&self.place, '/').1.unwrap_or_default())
    }

    /// The full name of the file that stands in place of hosts and a path, if it is allowed.
    pub fn file(&self) -> Result<PathBuf, String> {
        match plain("the path", &self.place)? {
            path if path.is_empty() => Err("the path is empty".into()),
            path => self.access.files.resolve(path.as_ref()),
        }
    }

    /// The user's name.
    pub fn user(&self) -> Result<Option<String>, String> {
        self.user.as_deref().map(secret::reveal).transpose()
    }

    /// The password.
    pub fn password(&self) -> Result<Option<String>, String> {
        self.password.as_deref().map(secret::reveal).transpose()
    }

    /// Whether it has this option.
    pub fn has_option(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    /// An option that cannot be a secret.
    pub fn option(&self, name: &str) -> Result<Option<String>, String> {
        self.find(name).map(|value| plain(&format!("`{name}`"), value)).transpose()
    }

    /// An option that can be a secret.
    pub fn secret(&self, name: &str) -> Result<Option<String>, String> {
        self.find(name).map(secret::reveal).transpose()
    }

    /// Refuses any option but those `known`.
    pub fn check_options(&self, known: &[&str]) -> Result<(), String> {
        let is_known = |name: &str| known.iter().any(|own| own.eq_ignore_ascii_case(name));
        match self.options.iter().find(|(name, _)| !is_known(name)) {
            Some((name, _)) => {
                Err(format!("there is no option `{name}`; the options are {}", known.join(", ")))
            }
            None => Ok(()),
        }
    }

    /// The path and all but the options `left_out`, with secrets put in, as an HTTP request names them.
    pub fn request_target(&self, left_out: &[&str]) -> Result<String, String> {
        let is_kept = |name: &str| !left_out.iter().any(|own| own.eq_ignore_ascii_case(name));
        let options = self.options.iter().filter(|(name, _)| is_kept(name));
        let query = join(options.map(|(name, value)| (&name[..], value.as_deref())));
        let spell = |text: &str, is_path: bool| -> Result<String, String> {
            let spell = |part| match part {
                Part::Plain(plain) => Ok(plain.into()),
                Part::Secret(name) => secret::read(name).map(|value| escape(&value, is_path)),
            };
            secret::parts(text).map(spell).collect()
        };
        let path = cut(&self.place, '/').1.unwrap_or_default();
        Ok(format!("/{}{}", spell(path, true)?, spell(&query, false)?))
    }

    /// The scheme, the hosts and the path.
    pub fn address(&self) -> String {
        format!("{}://{}", self.scheme, self.place)
    }

    /// The whole URL, with any password that was spelt out. It must be neither shown nor stored.
    pub fn written(&self) -> String {
        self.spell(false)
    }

    /// `text` without the secrets of this URL.
    pub fn scrub(&self, text: impl fmt::Display) -> String {
        let written = self.written();
        let named = secret::names(&written).flat_map(secret::read);
        let spelt = self.passwords().flat_map(|(_, value)| secret::reveal(value));
        let forms = |value: String| [escape(&value, true), escape(&value, false), value];
        let mut secrets: Vec<_> = named.chain(spelt).flat_map(forms).collect();
        secrets.retain(|value| !value.is_empty());
        secrets.sort_by_key(|value| std::cmp::Reverse(value.len()));
        secrets.iter().fold(text.to_string(), |text, value| text.replace(value, HIDDEN))
    }

    fn find(&self, name: &str) -> Option<&str> {
        let found = self.options.iter().rfind(|(own, _)| own.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_deref().unwrap_or_default())
    }

    fn passwords(&self) -> impl Iterator<Item = (&str, &str)> {
        let options = self.options.iter().filter(|(name, _)| is_secret_option(name));
        let options = options.filter_map(|(name, value)| Some((&name[..], value.as_deref()?)));
        self.password.as_deref().map(|value| ("password", value)).into_iter().chain(options)
    }

    fn spell(&self, hiding: bool) -> String {
        fn show(value: &str, hiding: bool) -> &str {
            if hiding && is_spelt_out(value) { HIDDEN } else { value }
        }
        let login = match (&self.user, &self.password) {
            (Some(user), Some(password)) => format!("{user}:{}@", show(password, hiding)),
            (Some(user), None) => format!("{user}@"),
            (None, _) => String::new(),
        };
        let query = join(self.options.iter().map(|(name, value)| {
            (&name[..], value.as_deref().map(|it| show(it, hiding && is_secret_option(name))))
        }));
        format!("{}://{login}{}{query}", self.scheme, self.place)
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spell(true))
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// What stands before the first `mark`, and what follows it.
fn cut(text: &str, mark: char) -> (&str, Option<&str>) {
    let at = secret::places(text, mark).into_iter().next();
    at.map_or((text, None), |at| (&text[..at], Some(&text[at + 1..])))
}

fn join<'a>(options: impl Iterator<Item = (&'a str, Option<&'a str>)>) -> String {
    let pair = |(at, (name, value)): (usize, (&str, Option<&str>))| {
        let value = value.map(|value| format!("={value}")).unwrap_or_default();
        format!("{}{name}{value}", if at == 0 { '?' } else { '&' })
    };
    options.enumerate().map(pair).collect()
}

fn escape(value: &str, is_path: bool) -> String {
    const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    const IN_TARGET: &AsciiSet = &IN_QUERY.remove(b'/').remove(b':').remove(b'@');
    utf8_percent_encode(value, if is_path { IN_TARGET } else { IN_QUERY }).to_string()
}

fn is_spelt_out(value: &str) -> bool {
    !value.is_empty() && secret::names(value).next().is_none()
}

fn plain(what: &str, text: &str) -> Result<String, String> {
    match secret::names(text).next() {
        Some(_) => Err(format!("{what} cannot be a secret")),
        None => Ok(secret::decode(text).into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::connect::Allowed;

    #[test]
    fn a_secret_is_put_in_whole_and_is_never_shown() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "p@ss/w?rd&\n").unwrap();
        let secret = format!("${{file:{}}}", file.path().display());
        let text = format!("x://me:{secret}@a:1,[::1]/d%20b?table={secret}&token=hunter2");
        let url = Url::parse(&text, &Access::unlimited()).unwrap();
        assert_eq!(url.password().unwrap().unwrap(), "p@ss/w?rd&");
        assert_eq!(url.hosts(2).unwrap(), [("a".into(), 1), ("::1".into(), 2)]);
        assert_eq!((url.path().unwrap(), url.written()), ("d b".into(), text.clone()));
        assert!(url.option("table").unwrap_err().contains("cannot be a secret"));
        assert_eq!(url.to_string(), text.replace("hunter2", "***"));
        assert_eq!(url.scrub("p@ss/w?rd& p%40ss%2Fw%3Frd%26 hunter2!"), "*** *** ***!");
    }

    #[test]
    fn a_server_takes_only_the_secrets_that_it_lists() {
        let allowed = Some(Allowed { hosts: vec![], secrets: vec!["A".into()] });
        let parse =
            |text| Url::parse(text, &Access { allowed: allowed.clone(), ..Access::unlimited() });
        assert!(
            parse("x://me:${A}@db").unwrap().hosts(1).unwrap_err().contains("--allow-host db:1")
        );
        for (text, cause) in [
            ("x://me:${AB}@db", "--allow-secret AB"),
            ("x://db/${file:/a}", "--allow-secret file:/a"),
            ("x://me:hunter2@db", "must be a secret"),
            ("x://db?Api-Key=hunter2", "must be a secret"),
            ("x://me:hunter2/@db", "%2F"),
        ] {
            let refusal = parse(text).unwrap_err();
            assert!(refusal.contains(cause) && !refusal.contains("hunter2"), "{refusal}");
        }
    }
}
