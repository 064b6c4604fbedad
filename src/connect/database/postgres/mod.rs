//! PostgreSQL: connecting, sorting its errors, and reading a table.

mod text;
mod writer;

use std::error::Error;
use std::io::Write;
use std::pin::pin;

use futures_util::TryStreamExt;
use tokio_postgres::config::{SslMode, TargetSessionAttrs};
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::sql::{Fault, TableSink, quote};
use super::waiter::{ANSWER_WITHIN, CONNECT_WITHIN, Waiter, wants_tls};
use super::{MANNER, key_of, required};
use crate::connect::{Destination, Manner, OutputInfo, Sink, SinkError, Table, Url};
use crate::data::Name;

/// The longest name, in bytes. PostgreSQL would cut a longer one without an error.
const LONGEST_NAME: usize = 63;

struct Postgres {
    url: Url,
    /// All but the user and the password.
    config: Config,
    /// Quoted.
    table: String,
    key: Vec<Name>,
}

pub fn destination(url: &Url) -> Result<Box<dyn Destination>, String> {
    Ok(Box::new(Postgres::new(url, "key")?))
}

pub fn table(url: &Url) -> Result<Box<dyn Table>, String> {
    Ok(Box::new(Postgres::new(url, "refresh")?))
}

impl Postgres {
    fn new(url: &Url, own_option: &str) -> Result<Postgres, String> {
        url.check_options(&["table", own_option, "sslmode", "ca"])?;
        let (hosts, mut config) = (url.hosts(5432)?, Config::new());
        hosts.iter().for_each(|(host, port)| _ = config.host(host).port(*port));
        let has_tls = match url.option("sslmode")?.as_deref() {
            None => wants_tls(url, &hosts)?,
            Some("disable") => false,
            Some("require" | "verify-full") => true,
            Some(_) => return Err("`sslmode` must be verify-full or disable".into()),
        };
        config.ssl_mode(if has_tls { SslMode::Require } else { SslMode::Disable });
        config.application_name("freshet").connect_timeout(CONNECT_WITHIN / 2);
        config
            .keepalives_idle(CONNECT_WITHIN)
            .keepalives_interval(CONNECT_WITHIN)
            .keepalives_retries(3);
        if let database = url.path()?
            && !database.is_empty()
        {
            config.dbname(database);
        }
        let table = required(url, "table")?;
        if table.splitn(2, '.').any(|name| name.len() > LONGEST_NAME) {
            return Err(format!("the table's name is longer than {LONGEST_NAME} bytes"));
        }
        let table = table.splitn(2, '.').map(quote).collect::<Vec<_>>().join(".");
        Ok(Postgres { url: url.clone(), config, table, key: key_of(url)? })
    }

    fn connect(&self, needs: TargetSessionAttrs) -> Result<Session, Fault> {
        let paused = |cause| Fault::Sink(SinkError::Paused(cause));
        let (url, mut config) = (&self.url, self.config.clone());
        let user = url.user().map_err(paused)?;
        config.user(user.ok_or_else(|| paused("give a user, as in postgres://USER@HOST".into()))?);
        config
            .password(url.password().map_err(paused)?.unwrap_or_default())
            .target_session_attrs(needs);
        let (tls, waiter) =
            (MakeRustlsConnect::new(url.tls().map_err(paused)?), Waiter::new().map_err(paused)?);
        let connect = async {
            let (client, connection) = config.connect(tls).await?;
            tokio::spawn(connection);
            Ok::<_, Fault>(client)
        };
        let client = waiter
            .wait(CONNECT_WITHIN * config.get_hosts().len() as u32, connect)
            .map_err(unanswered)??;
        Ok(Session { client, waiter })
    }
}

struct Session {
    client: Client,
    waiter: Waiter,
}

impl Session {
    fn run<T>(&self, work: impl AsyncFnOnce(&Client) -> Result<T, Fault>) -> Result<T, Fault> {
        self.waiter.wait(ANSWER_WITHIN, work(&self.client)).map_err(unanswered)?
    }
}

fn unanswered(cause: String) -> Fault {
    Fault::Sink(SinkError::retry(cause))
}

impl Destination for Postgres {
    fn manner(&self) -> Manner {
        MANNER
    }

    fn open(&self, output: &OutputInfo) -> Result<Box<dyn Sink>, SinkError> {
        let session =
            self.connect(TargetSessionAttrs::ReadWrite).map_err(|it| it.of_sink("connect"))?;
        TableSink::open(writer::Writer::new(session, self.table.clone()), &self.key, output)
    }
}

impl Table for Postgres {
    fn dump(&self, out: &mut dyn Write) -> Result<(), String> {
        let dump = async |client: &Client| {
            client.batch_execute("BEGIN READ ONLY; SET LOCAL TimeZone = 'UTC'").await?;
            let sql = format!("SELECT to_json(t.*)::text FROM {} AS t", self.table);
            let mut rows = pin!(client.query_raw(&sql, [0_i32; 0]).await?);
            while let Some(row) = rows.try_next().await? {
                // A `json` column keeps its line ends, which are only space.
                let line = row.try_get::<_, &str>(0)?.replace('\n', " ");
                writeln!(out, "{line}").map_err(|error| Fault::Sink(error.into()))?;
            }
            Ok(())
        };
        let dumped = self.connect(TargetSessionAttrs::Any).and_then(|session| session.run(dump));
        dumped.map_err(|fault| fault.of_sink("read the table").to_string())
    }
}

/// By the codes of the manual's appendix A.
impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Fault {
        let Some(reply) = error.as_db_error() else {
            let causes =
                std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
            return unanswered(causes.map(ToString::to_string).collect::<Vec<_>>().join(": "));
        };
        let context =
            reply.where_().and_then(|text| text.split_once(", column ")?.1.split(':').next());
        let column = context.map(|name| format!(", in the column `{name}`")).unwrap_or_default();
        let (cause, code) = (format!("{}{column}", reply.message()), reply.code().code());
        // Two sinks that make the same table or column at once.
        let is_race = matches!(code, "42P07" | "42701") || reply.schema() == Some("pg_catalog");
        match code.get(..2).unwrap_or_default() {
            _ if is_race || matches!(code, "55P03" | "25006") => unanswered(cause),
            "08" | "40" | "53" | "57" | "58" => unanswered(cause),
            // The partition for the row is missing, and can be made.
            "23" if code == "23514" && reply.constraint().is_none() => {
                Fault::Sink(SinkError::Paused(cause))
            }
            "21" | "22" | "23" => Fault::Row(cause),
            "54" if code == "54000" => Fault::Row(cause),
            _ => Fault::Sink(SinkError::Paused(cause)),
        }
    }
}
