//! Writing to a table of PostgreSQL.
//!
//! A column that Freshet adds gets its type from its first values, and a comment that says whose it
//! is. Only such a column is ever widened.

use std::pin::pin;

use bytes::Bytes;
use futures_util::SinkExt;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Error};

use super::{LONGEST_NAME, Session, text};
use crate::connect::database::net::Entry;
use crate::connect::database::sql::{Column, Database, Fault, Layout, Wanted, quote};
use crate::data::{Timestamp, Type};

const OWN: &str = "Added by Freshet";
const UNTYPED: &str = "Added by Freshet; its first value will choose its type";
/// How many rows are encoded while the server reads those before them.
const CHUNK_ROWS: usize = 500;

pub struct Writer {
    session: Session,
    table: String,
    /// Whether rows may be copied straight in: until some turn out to be there already.
    is_direct: bool,
}

impl Writer {
    pub(super) fn new(session: Session, table: String) -> Writer {
        Writer { session, table, is_direct: true }
    }
}

impl Database for Writer {
    const BEGIN: &str = "BEGIN; SET LOCAL lock_timeout = '10s'; SET LOCAL TimeZone = 'UTC'";
    const OWN_TYPES: [&str; 2] = ["uuid", "timestamp with time zone"];

    fn table(&self) -> &str {
        &self.table
    }

    fn name_fault(name: &str) -> Option<&'static str> {
        match name {
            "tableoid" | "xmin" | "cmin" | "xmax" | "cmax" | "ctid" => Some("is reserved"),
            _ if name.is_empty() || name.contains('\0') => Some("is empty or holds a NUL"),
            _ => (name.len() > LONGEST_NAME).then_some("is longer than 63 bytes"),
        }
    }

    fn literal(time: Timestamp) -> String {
        format!("'{}'", String::from_utf8_lossy(&text::microseconds(time)))
    }

    fn execute(&mut self, sql: &str) -> Result<(), Fault> {
        self.session.run(async |client| Ok(client.batch_execute(sql).await?))
    }

    fn columns(&mut self) -> Result<Vec<Column>, Fault> {
        const SQL: &str = "
            SELECT attname::text, format_type(atttypid, -1), coalesce(col_description(attrelid, attnum), ''),
                   attnotnull AND NOT atthasdef AND attidentity = ''
            FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped
            ORDER BY attnum";
        let read = |row: &tokio_postgres::Row| {
            let (kind, comment): (String, &str) = (row.try_get(1)?, row.try_get(2)?);
            let kind = if comment == UNTYPED { String::new() } else { kind };
            Ok(Column {
                name: row.try_get(0)?,
                kind,
                is_own: comment.starts_with(OWN),
                is_required: row.try_get(3)?,
            })
        };
        self.session
            .run(async |client| client.query(SQL, &[&self.table]).await?.iter().map(read).collect())
    }

    fn unique_keys(&mut self) -> Result<Vec<Vec<String>>, Fault> {
        const SQL: &str = "
            SELECT array(SELECT attname::text FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY(indkey))
            FROM pg_index WHERE indrelid = to_regclass($1)
            AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL";
        let read = |row: &tokio_postgres::Row| Ok(row.try_get(0)?);
        self.session
            .run(async |client| client.query(SQL, &[&self.table]).await?.iter().map(read).collect())
    }

    fn fit(&mut self, wanted: &Wanted, present: Option<&Column>) -> Result<bool, Fault> {
        let kind = match wanted.kind {
            Some(Type::Bit) => "boolean",
            Some(Type::Int) => "bigint",
            Some(Type::Float) => "double precision",
            Some(Type::Time) => "timestamptz",
            Some(Type::Array | Type::Record) => "jsonb",
            Some(Type::Text) | None => "text",
        };
        let name = quote(present.map_or(&wanted.stored[..], |column| &column.name));
        let change = match (present.map(|it| (it.is_own, &it.kind[..])), wanted.kind) {
            (None, _) => format!("ADD COLUMN {name} {kind}"),
            (Some((true, "")), Some(_)) => {
                format!("ALTER COLUMN {name} TYPE {kind} USING {name}::{kind}")
            }
            // It is the one type that holds every bigint and every float.
            (Some((true, "bigint")), Some(Type::Float)) => {
                format!("ALTER COLUMN {name} TYPE numeric")
            }
            _ => return Ok(false),
        };
        let (table, comment) = (&self.table, if wanted.kind.is_some() { OWN } else { UNTYPED });
        let sql = format!(
            "ALTER TABLE {table} {change}; COMMENT ON COLUMN {table}.{name} IS '{comment}'"
        );
        self.execute(&sql).map(|()| true)
    }

    fn add_unique_key(&mut self, columns: &str) -> Result<(), Fault> {
        self.execute(&format!("CREATE UNIQUE INDEX ON {} ({columns})", self.table))
    }

    fn upsert(&mut self, layout: &Layout, rows: &[Entry]) -> Result<(), Fault> {
        let Writer { session, table, is_direct } = self;
        session.run(async |client| {
            if *is_direct && layout.key().is_empty() {
                match copy_in(client, table, layout, rows).await {
                    Err(error) if is_for_insert(&error) => *is_direct = false,
                    outcome => return Ok(outcome?),
                }
                client.batch_execute("ROLLBACK TO batch").await?;
            }
            let kinds = layout
                .columns
                .iter()
                .map(|it| if it.kind.is_empty() { "text" } else { &it.kind[..] });
            let kinds = (1..).zip(Self::OWN_TYPES.into_iter().chain(kinds));
            let (casts, arrays): (Vec<_>, Vec<_>) = kinds
                .map(|(at, kind): (usize, _)| {
                    (format!("c{at}::{kind}"), format!("unnest(${at}::text[]) AS c{at}"))
                })
                .unzip();
            let source =
                format!("SELECT {} FROM (SELECT {}) AS batch", casts.join(", "), arrays.join(", "));
            Ok(client
                .execute_raw(&layout.upsert(table, &source), text::arrays(layout, rows))
                .await
                .map(drop)?)
        })
    }
}

/// Whether a row is there already, or the table has row-level security, which `COPY` refuses.
fn is_for_insert(error: &Error) -> bool {
    [Some(&SqlState::UNIQUE_VIOLATION), Some(&SqlState::FEATURE_NOT_SUPPORTED)]
        .contains(&error.code())
}

async fn copy_in(
    client: &Client,
    table: &str,
    layout: &Layout,
    rows: &[Entry],
) -> Result<(), Error> {
    let mut copy =
        pin!(client.copy_in(&format!("COPY {table} ({}) FROM STDIN", layout.names())).await?);
    for chunk in rows.chunks(CHUNK_ROWS) {
        copy.send(Bytes::from(text::lines(layout, chunk))).await?;
        // Lets the connection's task, which shares this thread, send it.
        tokio::task::yield_now().await;
    }
    copy.finish().await.map(drop)
}
