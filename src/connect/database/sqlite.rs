//! SQLite, embedded. The columns that it adds have no type, so every value is kept as it came.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use rusqlite::types::ValueRef as Cell;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::net::Entry;
use super::sql::{Column, Database, Fault, Layout, TableSink, Wanted, quote};
use super::{MANNER, key_of, required};
use crate::connect::{Destination, Manner, OutputInfo, Sink, SinkError, Table, Url};
use crate::data::{Name, Record, Shape, Text, Timestamp, Value, ValueRef};
use crate::format::json::write_value;

/// How long another connection's lock is waited for.
const LOCK_WAIT: Duration = Duration::from_secs(5);

struct Sqlite {
    url: Url,
    table: String,
    key: Vec<Name>,
}

pub fn destination(url: &Url) -> Result<Box<dyn Destination>, String> {
    Ok(Box::new(Sqlite::new(url, &["table", "key"])?))
}

pub fn table(url: &Url) -> Result<Box<dyn Table>, String> {
    Ok(Box::new(Sqlite::new(url, &["table", "refresh"])?))
}

impl Sqlite {
    fn new(url: &Url, options: &[&str]) -> Result<Sqlite, String> {
        url.check_options(options)?;
        url.file()?;
        Ok(Sqlite { url: url.clone(), table: required(url, "table")?, key: key_of(url)? })
    }

    /// Its links are followed here, where they are checked, and then no more.
    fn real_path(&self) -> Result<PathBuf, String> {
        self.url
            .file()?
            .canonicalize()
            .map_err(|error| format!("cannot open the file: {}", error.kind()))
    }

    fn connect(&self, flags: OpenFlags) -> Result<Connection, Fault> {
        let path = self.real_path().map_err(|cause| Fault::Sink(SinkError::Paused(cause)))?;
        let flags = flags | OpenFlags::SQLITE_OPEN_NO_MUTEX | OpenFlags::SQLITE_OPEN_NOFOLLOW;
        let connection = Connection::open_with_flags(path, flags)?;
        connection.busy_timeout(LOCK_WAIT)?;
        Ok(connection)
    }

    fn writer(&self) -> Result<Writer, Fault> {
        let connection = self.connect(OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        // So that readers and the sink do not lock each other out. Another's file keeps its mode.
        if connection.query_row("PRAGMA page_count", [], |row| row.get::<_, i64>(0))? == 0 {
            connection.pragma_update(None, "journal_mode", "wal")?;
        }
        connection.pragma_update(None, "synchronous", "full")?;
        Ok(Writer { connection, name: self.table.clone(), quoted: quote(&self.table) })
    }
}

impl Destination for Sqlite {
    fn manner(&self) -> Manner {
        MANNER
    }

    fn open(&self, output: &OutputInfo) -> Result<Box<dyn Sink>, SinkError> {
        let path = self.url.file().map_err(SinkError::Paused)?;
        // Closing a handle on a file in use would drop the locks of this process's connections.
        if !path.exists() {
            self.url.access().files.open_append(&path)?;
        }
        TableSink::open(self.writer().map_err(|it| it.of_sink("open it"))?, &self.key, output)
    }
}

impl Table for Sqlite {
    fn dump(&self, out: &mut dyn Write) -> Result<(), String> {
        let mut dump = || {
            let connection = self.connect(OpenFlags::SQLITE_OPEN_READ_ONLY)?;
            let mut query = connection.prepare(&format!("SELECT * FROM {}", quote(&self.table)))?;
            let names: Vec<Name> = query.column_names().map(Name::from).collect();
            let (shape, mut rows, mut line) = (Shape::from(names), query.query([])?, Vec::new());
            while let Some(row) = rows.next()? {
                let values = (0..shape.len()).map(|at| row.get_ref(at).map(value));
                let record = Record::new(shape.clone(), values.collect::<Result<Vec<_>, _>>()?);
                line.clear();
                write_value(ValueRef::Record(&record), &mut line);
                line.push(b'\n');
                out.write_all(&line).map_err(|error| Fault::Sink(error.into()))?;
            }
            Ok(())
        };
        dump().map_err(|fault: Fault| fault.of_sink("read the table").to_string())
    }
}

fn value(cell: Cell) -> Value {
    match cell {
        Cell::Integer(int) => Value::Int(int),
        Cell::Real(float) if float.is_finite() => Value::Float(float),
        Cell::Null | Cell::Real(_) => Value::Null,
        Cell::Text(text) => Value::Text(Text::from_utf8_lossy(text)),
        Cell::Blob(bytes) => Value::Text(bytes.iter().map(|byte| format!("{byte:02x}")).collect()),
    }
}

fn cell<'a>(value: &'a Value, json: &'a mut Vec<u8>) -> Cell<'a> {
    match value {
        Value::Null => Cell::Null,
        Value::Bit(bit) => Cell::Integer((*bit).into()),
        Value::Int(int) => Cell::Integer(*int),
        Value::Float(float) => Cell::Real(*float),
        Value::Text(text) => Cell::Text(text.as_bytes()),
        nested => {
            json.clear();
            write_value(nested.view(), json);
            Cell::Text(json)
        }
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Fault {
        use ErrorCode::*;
        match error.sqlite_error_code() {
            Some(ConstraintViolation | TypeMismatch | TooBig) => Fault::Row(error.to_string()),
            Some(DatabaseBusy | DatabaseLocked | DiskFull | SystemIoFailure | OutOfMemory) => {
                Fault::Sink(SinkError::retry(error))
            }
            _ => Fault::Sink(SinkError::paused(error)),
        }
    }
}

struct Writer {
    connection: Connection,
    name: String,
    quoted: String,
}

impl Database for Writer {
    const BEGIN: &str = "BEGIN IMMEDIATE";
    const OWN_TYPES: [&str; 2] = ["TEXT", "TEXT"];

    fn table(&self) -> &str {
        &self.quoted
    }

    fn name_fault(name: &str) -> Option<&'static str> {
        name.contains('\0').then_some("holds a NUL")
    }

    fn literal(time: Timestamp) -> String {
        format!("'{time}'")
    }

    fn execute(&mut self, sql: &str) -> Result<(), Fault> {
        Ok(self.connection.execute_batch(sql)?)
    }

    fn columns(&mut self) -> Result<Vec<Column>, Fault> {
        let mut query = self.connection.prepare(
            "SELECT name, type, \"notnull\" AND dflt_value IS NULL AND NOT pk FROM pragma_table_info(?1)",
        )?;
        let columns = query.query_map([&self.name], |row| {
            let kind: String = row.get(1)?;
            Ok(Column {
                name: row.get(0)?,
                is_own: kind.is_empty(),
                kind,
                is_required: row.get(2)?,
            })
        })?;
        Ok(columns.collect::<Result<_, _>>()?)
    }

    fn unique_keys(&mut self) -> Result<Vec<Vec<String>>, Fault> {
        let mut query = self.connection.prepare(
            "SELECT (SELECT json_group_array(name) FROM pragma_index_info(list.name))
             FROM pragma_index_list(?1) AS list WHERE \"unique\" AND NOT partial",
        )?;
        let keys = query.query_map([&self.name], |row| row.get::<_, String>(0))?;
        let keys = keys.collect::<Result<Vec<_>, _>>()?;
        // An index on an expression has a NULL for a name.
        Ok(keys.iter().flat_map(|names| serde_json::from_str(names)).collect())
    }

    fn fit(&mut self, wanted: &Wanted, present: Option<&Column>) -> Result<bool, Fault> {
        if present.is_none() {
            self.execute(&format!(
                "ALTER TABLE {} ADD COLUMN {}",
                self.quoted,
                quote(&wanted.stored)
            ))?;
        }
        Ok(present.is_none())
    }

    fn add_unique_key(&mut self, columns: &str) -> Result<(), Fault> {
        let name = quote(&format!("{} by {}", self.name, columns.replace('"', "")));
        self.execute(&format!("CREATE UNIQUE INDEX {name} ON {} ({columns})", self.quoted))
    }

    fn upsert(&mut self, layout: &Layout, rows: &[Entry]) -> Result<(), Fault> {
        let values = format!("VALUES (?, ?{})", ", ?".repeat(layout.columns.len()));
        let mut statement = self.connection.prepare(&layout.upsert(&self.quoted, &values))?;
        let mut json = Vec::new();
        Ok(layout.each(rows, |row, values| {
            statement.raw_bind_parameter(1, Cell::Text(&row.id.digits()))?;
            statement.raw_bind_parameter(2, Cell::Text(&row.time.to_ascii()))?;
            (3..).zip(values).try_for_each(|(at, value): (usize, _)| {
                statement.raw_bind_parameter(at, cell(value, &mut json))
            })?;
            statement.raw_execute().map(drop)
        })?)
    }
}
