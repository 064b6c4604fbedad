//! MongoDB, and the services that speak its protocol: connecting, and sorting its errors.
//!
//! It connects only to the hosts that the URL lists, each directly, and writes to the one that is
//! primary. The driver's own discovery would follow a server to hosts that nobody has allowed.

mod document;
mod writer;

use mongodb::Client;
use mongodb::bson::{Document, RawDocumentBuf, rawdoc};
use mongodb::error::{Error, ErrorKind};
use mongodb::options::{ClientOptions, Credential, ServerAddress, Tls, TlsOptions};

use super::net::check_key;
use super::waiter::{ANSWER_WITHIN, CONNECT_WITHIN, Waiter, wants_tls};
use super::{MANNER, key_of, required};
use crate::connect::{Destination, Manner, OutputInfo, Sink, SinkError, Url};
use crate::data::Name;

const OPTIONS: [&str; 7] = ["collection", "key", "tls", "ssl", "ca", "authSource", "authMechanism"];
/// Those of the usual connection strings that mean nothing to one direct connection.
const IGNORED: [&str; 5] =
    ["replicaSet", "retryWrites", "maxIdleTimeMS", "appName", "directConnection"];

struct Mongo {
    url: Url,
    hosts: Vec<(String, u16)>,
    has_tls: bool,
    database: String,
    collection: String,
    key: Vec<Name>,
}

pub fn destination(url: &Url) -> Result<Box<dyn Destination>, String> {
    url.check_options(&[&OPTIONS[..], &IGNORED].concat())?;
    let (hosts, database) = (url.hosts(27017)?, url.path()?);
    if database.is_empty() || database.contains('\0') {
        return Err("name a database, as in mongodb://HOST/DATABASE".into());
    }
    let has_tls = match url.option("tls")?.or(url.option("ssl")?) {
        None => wants_tls(url, &hosts)?,
        Some(choice) => choice.parse().map_err(|_| "`tls` must be true or false")?,
    };
    // The others would use the credentials of the machine.
    if url.option("authMechanism")?.is_some_and(|name| !name.starts_with("SCRAM-SHA-")) {
        return Err("`authMechanism` must be SCRAM-SHA-1 or SCRAM-SHA-256".into());
    }
    let (collection, key) = (required(url, "collection")?, key_of(url)?);
    Ok(Box::new(Mongo { url: url.clone(), hosts, has_tls, database, collection, key }))
}

impl Mongo {
    fn options(&self, (host, port): (String, u16)) -> Result<ClientOptions, String> {
        let (url, mut options) = (&self.url, ClientOptions::default());
        options.hosts = vec![ServerAddress::Tcp { host, port: Some(port) }];
        (options.direct_connection, options.app_name) = (Some(true), Some("freshet".into()));
        options.connect_timeout = Some(CONNECT_WITHIN / 2);
        options.server_selection_timeout = Some(CONNECT_WITHIN / 2);
        if self.has_tls {
            let mut tls = TlsOptions::default();
            tls.ca_file_path = url
                .option("ca")?
                .map(|path| url.access().files.resolve(path.as_ref()))
                .transpose()?;
            url.roots()?;
            options.tls = Some(Tls::Enabled(tls));
        }
        if let user @ Some(_) = url.user()? {
            let mut login = Credential::default();
            (login.username, login.password) = (user, url.password()?);
            login.source = url.option("authSource")?.or(Some("admin".into()));
            let mechanism = url.option("authMechanism")?.map(|name| name.parse()).transpose();
            login.mechanism = mechanism.map_err(|error: Error| error.kind.to_string())?;
            options.credential = Some(login);
        }
        Ok(options)
    }

    fn connect(&self, host: &(String, u16)) -> Result<Session, SinkError> {
        let options = self.options(host.clone()).map_err(SinkError::Paused)?;
        let waiter = Waiter::new().map_err(SinkError::Paused)?;
        let client = waiter.wait(CONNECT_WITHIN, async { Client::with_options(options) });
        let database = client.map_err(SinkError::retry)?.map_err(sort)?.database(&self.database);
        let session = Session { database: Some(database), waiter };
        match session.run(rawdoc! { "isMaster": 1 })?.get_bool("ismaster") {
            Ok(true) => Ok(session),
            _ => Err(SinkError::retry("none of its hosts is the primary; list every member")),
        }
    }
}

impl Destination for Mongo {
    fn manner(&self) -> Manner {
        MANNER
    }

    fn open(&self, output: &OutputInfo) -> Result<Box<dyn Sink>, SinkError> {
        check_key(&self.key, output)?;
        if let Some(cause) =
            output.columns.iter().flatten().find_map(|it| document::check_name(it).err())
        {
            return Err(SinkError::Paused(cause));
        }
        let mut session = Err(SinkError::paused("it has no host"));
        for host in &self.hosts {
            session = session.or_else(|_| self.connect(host));
        }
        let (collection, key) = (self.collection.clone(), self.key.clone());
        Ok(Box::new(writer::Writer { session: session?, collection, key, writer: output.writer }))
    }
}

struct Session {
    /// `None` only while it is dropped.
    database: Option<mongodb::Database>,
    waiter: Waiter,
}

impl Session {
    fn run(&self, command: RawDocumentBuf) -> Result<Document, SinkError> {
        let database = self.database.as_ref().ok_or(SinkError::Closed)?;
        let reply =
            self.waiter.wait(ANSWER_WITHIN, async { database.run_raw_command(command).await });
        reply.map_err(SinkError::retry)?.map_err(sort)
    }
}

impl Drop for Session {
    /// The driver may start tasks as it goes, which needs the runtime.
    fn drop(&mut self) {
        let database = self.database.take();
        self.waiter.wait(CONNECT_WITHIN, async { drop(database) }).ok();
    }
}

fn sort(error: Error) -> SinkError {
    match &*error.kind {
        ErrorKind::Command(failure) => by_code(failure.code, &failure.message),
        ErrorKind::Authentication { .. }
        | ErrorKind::InvalidArgument { .. }
        | ErrorKind::InvalidTlsConfig { .. }
        | ErrorKind::IncompatibleServer { .. } => SinkError::paused(&error.kind),
        // The rest of its text is a dump of the driver's state.
        ErrorKind::ServerSelection { message, .. } => {
            let cause = message.rsplit("Kind: ").next().unwrap_or_default();
            SinkError::retry(format!(
                "cannot connect: {}",
                cause.split(", labels").next().unwrap_or(cause)
            ))
        }
        kind => SinkError::retry(kind),
    }
}

/// Those that pass are the driver specification's retryable codes, timeouts, a conflict of writes,
/// and the throttling of Cosmos DB.
fn by_code(code: i32, message: &str) -> SinkError {
    const PASSING: [i32; 16] =
        [6, 7, 50, 64, 89, 91, 112, 189, 262, 9001, 10107, 11600, 11602, 13435, 13436, 16500];
    if PASSING.contains(&code) { SinkError::retry(message) } else { SinkError::paused(message) }
}
