//! Which connector serves a URL's scheme.

use super::sink::Guarded;
use super::{Destination, Shelf, Source, Table, Url};

/// Checks a URL, and touches no network.
type Check<T> = fn(&Url) -> Result<Box<T>, String>;

/// What can be done with the URLs of one kind of service.
pub struct Connector {
    schemes: &'static [&'static str],
    /// The cargo feature that would add it. Empty if this build has it.
    feature: &'static str,
    /// Whether its URLs name a file rather than a host.
    pub(super) is_local: bool,
    source: Option<Check<dyn Source>>,
    sink: Option<Check<dyn Destination>>,
    table: Option<Check<dyn Table>>,
}

impl Connector {
    const ABSENT: Connector = Connector {
        schemes: &[],
        feature: "",
        is_local: false,
        source: None,
        sink: None,
        table: None,
    };
}

const CONNECTORS: &[Connector] = &[
    Connector {
        schemes: &["s3", "az"],
        feature: if cfg!(feature = "object-store") { "" } else { "object-store" },
        source: Some(|url| Ok(Box::new(Shelf::of_url(url)?))),
        sink: Some(|url| Shelf::of_url(url)?.rolled()),
        ..Connector::ABSENT
    },
    Connector {
        schemes: &["http", "https"],
        sink: Some(super::webhook::destination),
        ..Connector::ABSENT
    },
    Connector {
        schemes: &["sqlite"],
        is_local: true,
        #[cfg(not(feature = "sqlite"))]
        feature: "sqlite",
        #[cfg(feature = "sqlite")]
        sink: Some(super::database::sqlite::destination),
        #[cfg(feature = "sqlite")]
        table: Some(super::database::sqlite::table),
        ..Connector::ABSENT
    },
    Connector {
        schemes: &["postgres", "postgresql"],
        #[cfg(not(feature = "postgres"))]
        feature: "postgres",
        #[cfg(feature = "postgres")]
        sink: Some(super::database::postgres::destination),
        #[cfg(feature = "postgres")]
        table: Some(super::database::postgres::table),
        ..Connector::ABSENT
    },
    Connector {
        schemes: &["mongodb"],
        #[cfg(not(feature = "mongodb"))]
        feature: "mongodb",
        #[cfg(feature = "mongodb")]
        sink: Some(super::database::mongo::destination),
        ..Connector::ABSENT
    },
    Connector {
        schemes: &["mqtt", "mqtts"],
        source: Some(super::mqtt::source),
        ..Connector::ABSENT
    },
    Connector {
        schemes: &["kafka"],
        #[cfg(not(feature = "kafka"))]
        feature: "kafka",
        #[cfg(feature = "kafka")]
        source: Some(super::kafka::source),
        #[cfg(feature = "kafka")]
        sink: Some(super::kafka::destination),
        ..Connector::ABSENT
    },
];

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
                let known: Vec<_> = CONNECTORS.iter().flat_map(|it| it.schemes).copied().collect();
                let known = known.join("://, ");
                Err(format!("{scheme}:// is not supported; give a path, `-`, or one of {known}://"))
            }
        }
    }

    /// Where the events come from, if this is the URL of a stream.
    pub fn source(&self) -> Result<Box<dyn Source>, String> {
        self.check(self.connector()?.source, "a stream")
    }

    /// Where the rows go, if this is the URL of an output.
    pub fn destination(&self) -> Result<Box<dyn Destination>, String> {
        let inner = self.check(self.connector()?.sink, "an output")?;
        Ok(Box::new(Guarded { url: self.clone(), inner }))
    }

    /// Whether it names a database's table, which can be reference data.
    pub fn is_table(&self) -> bool {
        self.connector().is_ok_and(|connector| connector.table.is_some())
    }

    /// The table, if this is the URL of reference data.
    pub fn table(&self) -> Result<Box<dyn Table>, String> {
        self.refresh()?;
        self.check(self.connector()?.table, "reference data")
    }

    fn check<T: ?Sized>(&self, check: Option<Check<T>>, role: &str) -> Result<Box<T>, String> {
        let check = check.ok_or_else(|| format!("{}:// cannot be {role}", self.scheme()))?;
        check(self).map_err(|cause| self.scrub(cause))
    }
}
