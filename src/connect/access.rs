//! What jobs may reach: files, hosts and secrets.
//!
//! Invariant: on a server, a job reaches nothing that its operator has not listed.

use super::FileAccess;

/// What the URLs of a job may name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    /// The files.
    pub files: FileAccess,
    /// The hosts and secrets. `None` allows all.
    pub allowed: Option<Allowed>,
}

/// An operator's lists.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Allowed {
    /// Each is `HOST` or `*.DOMAIN`, with or without `:PORT`.
    pub hosts: Vec<String>,
    /// Each is what stands between `${` and `}`.
    pub secrets: Vec<String>,
}

impl Access {
    /// Whatever the user who runs the program may reach.
    pub fn unlimited() -> Access {
        Access { files: FileAccess::Anywhere, allowed: None }
    }

    /// Whether jobs act for the user who runs the program.
    pub fn is_unlimited(&self) -> bool {
        self.allowed.is_none()
    }

    /// Refuses a host that is not listed. Ask before every connection to one that a peer names.
    pub fn check_host(&self, host: &str, port: u16) -> Result<(), String> {
        let Some(Allowed { hosts, .. }) = &self.allowed else { return Ok(()) };
        let name = host.trim_matches(['[', ']']).to_ascii_lowercase();
        let covers = |entry: &String| {
            let Some((own, own_port)) = split_host(entry) else { return false };
            let own = own.to_ascii_lowercase();
            let is_below = |domain| name.ends_with(domain) && name.bytes().all(is_of_name);
            own_port.is_none_or(|own| own == port)
                && (own == name || own.starts_with("*.") && is_below(&own[1..]))
        };
        let address = join_host(&name, port);
        let refusal = || format!("jobs may reach {address} only with `--allow-host {address}`");
        hosts.iter().any(covers).then_some(()).ok_or_else(refusal)
    }

    pub(super) fn check_secret(&self, name: &str) -> Result<(), String> {
        match &self.allowed {
            Some(Allowed { secrets, .. }) if !secrets.iter().any(|own| own == name) => {
                Err(format!("jobs may use `${{{name}}}` only with `--allow-secret {name}`"))
            }
            _ => Ok(()),
        }
    }
}

/// Reads `HOST[:PORT]`. An IPv6 address stands in brackets, and is given without them.
pub fn split_host(text: &str) -> Option<(&str, Option<u16>)> {
    let (host, rest) = match text.strip_prefix('[') {
        Some(inner) => {
            inner.split_once(']').filter(|(host, _)| host.parse::<std::net::Ipv6Addr>().is_ok())?
        }
        None => {
            let (host, rest) = text.split_at(text.find(':').unwrap_or(text.len()));
            let name = host.strip_prefix("*.").unwrap_or(host);
            (!name.is_empty() && name.bytes().all(is_of_name)).then_some((host, rest))?
        }
    };
    let port = if rest.is_empty() { None } else { Some(rest.strip_prefix(':')?.parse().ok()?) };
    Some((host, port))
}

/// `HOST:PORT`, with an IPv6 address in brackets.
pub fn join_host(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

fn is_of_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b".-_".contains(&byte)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_allowed_by_its_whole_name_or_its_domain() {
        let hosts = ["db:5432", "*.Example.com", "[::1]:80"].map(String::from).into();
        let allowed = Some(Allowed { hosts, secrets: vec![] });
        let access = Access { allowed, ..Access::unlimited() };
        let allows = |(host, port): (&str, u16)| access.check_host(host, port).is_ok();
        assert!([("DB", 5432), ("a.b.example.com", 1), ("::1", 80)].into_iter().all(allows));
        let refused = [("db", 1), ("db2", 5432), ("badexample.com", 1), ("x/.example.com", 1)];
        assert!(!refused.into_iter().any(allows));
    }
}
