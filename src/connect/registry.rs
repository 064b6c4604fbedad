//! Which connector serves a URL's scheme.

use super::sink::Guarded;
use super::{Destination, Url};

/// Checks a URL, and touches no network.
type Check<T> = fn(&Url) -> Result<Box<T>, String>;

/// What can be done with the URLs of one kind of service.
pub struct Connector {
    schemes: &'static [&'static str],
    /// The cargo feature that would add it. Empty if this build has it.
    feature: &'static str,
    /// Whether its URLs name a file rather than a host.
    pub(super) is_local: bool,
    sink: Option<Check<dyn Destination>>,
}

impl Connector {
    const ABSENT: Connector = Connector { schemes: &[], feature: "", is_local: false, sink: None };
}

const CONNECTORS: &[Connector] = &[Connector {
    schemes: &["http", "https"],
    sink: Some(super::webhook::destination),
    ..Connector::ABSENT
}];

impl Url {
    /// The connector of its scheme, or else how to get one.
    pub fn connector(&self) -> Result<&'static Connector, String> {
        let scheme = self.scheme();
        match CONNECTORS.iter().find(|connector| connector.schemes.contains(&scheme)) {
            Some(connector @ Connector { feature: "", .. }) => Ok(connector),
            Some(Connector { feature, .. }) => Err(format!(
                "this build has no {scheme}://; get it with `cargo install --locked --path . \
                 --features {feature}`, or `--all-features`"
            )),
            None => {
                let known: Vec<_> = CONNECTORS.iter().map(|it| it.schemes[0]).collect();
                let known = known.join("://, ");
                Err(format!("{scheme}:// is not supported; give a path, `-`, or one of {known}://"))
            }
        }
    }

    /// Where the rows go, if this is the URL of an output.
    pub fn destination(&self) -> Result<Box<dyn Destination>, String> {
        let inner = self.check(self.connector()?.sink, "an output")?;
        Ok(Box::new(Guarded { url: self.clone(), inner }))
    }

    fn check<T: ?Sized>(&self, check: Option<Check<T>>, role: &str) -> Result<Box<T>, String> {
        let check = check.ok_or_else(|| format!("{}:// cannot be {role}", self.scheme()))?;
        check(self).map_err(|cause| self.scrub(cause))
    }
}
