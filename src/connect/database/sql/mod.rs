//! The sink of a SQL table, whatever the database.
//!
//! Invariant: all between two flushes is one transaction. Names reach SQL only through [`quote`],
//! and values only as parameters or as data of `COPY`.

mod layout;

use std::ops::Range;

pub use layout::{Column, Layout, Wanted};

use super::net::{Entry, Net, check_key};
use super::{ID, TIME};
use crate::connect::{Note, OutputInfo, Refusal, Rows, Sink, SinkError};
use crate::data::{Name, Timestamp, same_name};

/// Why a statement failed.
pub enum Fault {
    /// One of its rows can never go in.
    Row(String),
    Sink(SinkError),
}

impl Fault {
    /// This fault, from a statement that no row can be blamed for.
    pub fn of_sink(self, doing: &str) -> SinkError {
        match self {
            Fault::Row(cause) | Fault::Sink(SinkError::Paused(cause)) => {
                SinkError::paused(format!("cannot {doing}: {cause}"))
            }
            Fault::Sink(error) => error,
        }
    }
}

/// A connection, and the table that it writes to.
pub trait Database {
    const BEGIN: &str;
    /// The types of the columns `_id` and `_time`.
    const OWN_TYPES: [&str; 2];

    /// The table's name, quoted.
    fn table(&self) -> &str;
    /// Why no column can have this name, if none can.
    fn name_fault(name: &str) -> Option<&'static str>;
    /// A time, as a literal to compare with `_time`.
    fn literal(time: Timestamp) -> String;
    fn execute(&mut self, sql: &str) -> Result<(), Fault>;
    /// The table's columns. It has none if it does not exist.
    fn columns(&mut self) -> Result<Vec<Column>, Fault>;
    /// The columns of each of its unique indexes.
    fn unique_keys(&mut self) -> Result<Vec<Vec<String>>, Fault>;
    /// Adds a column, or makes the `present` one take what is wanted. Says whether it changed any.
    fn fit(&mut self, wanted: &Wanted, present: Option<&Column>) -> Result<bool, Fault>;
    fn add_unique_key(&mut self, columns: &str) -> Result<(), Fault>;
    /// Stores rows. After a fault it is rolled back to a savepoint.
    fn upsert(&mut self, layout: &Layout, rows: &[Entry]) -> Result<(), Fault>;
}

pub fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub struct TableSink<D> {
    database: D,
    key: Vec<Name>,
    output: OutputInfo,
    /// The table's columns, while a transaction is open.
    columns: Option<Vec<Column>>,
    /// Whether its unique indexes have been seen to in this transaction.
    is_indexed: bool,
}

impl<D: Database + 'static> TableSink<D> {
    pub fn open(
        database: D,
        key: &[Name],
        output: &OutputInfo,
    ) -> Result<Box<dyn Sink>, SinkError> {
        check_key(key, output)?;
        for name in output.columns.iter().flatten() {
            if let Some(fault) = D::name_fault(name) {
                return Err(SinkError::paused(format!("the name of the column `{name}` {fault}")));
            }
        }
        Ok(Box::new(TableSink {
            database,
            key: key.into(),
            output: output.clone(),
            columns: None,
            is_indexed: false,
        }))
    }

    fn run(&mut self, sql: &str, doing: &str) -> Result<(), SinkError> {
        self.database.execute(sql).map_err(|fault| fault.of_sink(doing))
    }

    fn describe(&mut self) -> Result<Vec<Column>, SinkError> {
        self.database.columns().map_err(|fault| fault.of_sink("read the table's columns"))
    }

    /// Opens a transaction if none is open, and gives the table what `rows` need.
    fn fit(&mut self, rows: &[Entry]) -> Result<Layout, SinkError> {
        let mut columns = match self.columns.take() {
            Some(columns) => columns,
            None => self.begin()?,
        };
        let named = self.output.columns.iter().flatten().chain(&self.key);
        let (wanted, mut has_changed) = (Wanted::by(named, rows), false);
        for column in &wanted {
            let present = Column::find(&columns, &column.stored).map(|at| &columns[at]);
            let verb = if present.is_some() { "widen" } else { "add" };
            let changed = self.database.fit(column, present);
            has_changed |= changed
                .map_err(|it| it.of_sink(&format!("{verb} the column `{}`", column.stored)))?;
        }
        if has_changed {
            columns = self.describe()?;
        }
        let layout = Layout::new(&columns, &wanted, &self.key);
        let is_left_out = |it: &&Column| it.is_required && !layout.has(&it.name);
        if let Some(column) =
            columns.iter().find(is_left_out).filter(|_| self.output.columns.is_some())
        {
            return Err(SinkError::paused(format!(
                "the table needs `{}`, which the query does not give",
                column.name
            )));
        }
        self.columns = Some(columns);
        if !std::mem::replace(&mut self.is_indexed, true) {
            self.index(&[ID])?;
            self.index(&layout.key())?;
        }
        Ok(layout)
    }

    fn begin(&mut self) -> Result<Vec<Column>, SinkError> {
        self.run(D::BEGIN, "begin a transaction")?;
        let (mut columns, table, [id, time]) =
            (self.describe()?, self.database.table().to_owned(), D::OWN_TYPES);
        if columns.is_empty() {
            self.run(
                &format!("CREATE TABLE {table} ({ID} {id} PRIMARY KEY, {TIME} {time})"),
                "create the table",
            )?;
            return self.describe();
        }
        for (name, kind) in [(ID, id), (TIME, time)] {
            match columns.iter().find(|column| column.name == name) {
                Some(column) if column.kind.eq_ignore_ascii_case(kind) => {}
                Some(_) => {
                    return Err(SinkError::paused(format!(
                        "the column `{name}` must be of type {kind}"
                    )));
                }
                None => {
                    self.run(
                        &format!("ALTER TABLE {table} ADD COLUMN {name} {kind}"),
                        &format!("add the column `{name}`"),
                    )?;
                    columns = self.describe()?;
                }
            }
        }
        Ok(columns)
    }

    /// Sees to it that no two rows can have the same values of `columns`.
    fn index(&mut self, columns: &[&str]) -> Result<(), SinkError> {
        let failed = |fault: Fault| fault.of_sink(&format!("make ({}) unique", columns.join(", ")));
        let is_same = |own: &Vec<String>| {
            own.len() == columns.len()
                && own.iter().all(|a| columns.iter().any(|b| same_name(a, b)))
        };
        if columns.is_empty() || self.database.unique_keys().map_err(failed)?.iter().any(is_same) {
            return Ok(());
        }
        let quoted: Vec<_> = columns.iter().map(|name| quote(name)).collect();
        self.database.add_unique_key(&quoted.join(", ")).map_err(failed)
    }

    /// Halves `rows` until those at fault stand alone.
    fn store(
        &mut self,
        layout: &Layout,
        rows: &[Entry],
        refused: &mut Vec<Refusal>,
    ) -> Result<(), SinkError> {
        self.run("SAVEPOINT batch", "write")?;
        let cause = match self.database.upsert(layout, rows) {
            Ok(()) => return self.run("RELEASE batch", "write"),
            Err(Fault::Row(cause)) => cause,
            Err(fault) => return Err(fault.of_sink("write")),
        };
        self.run("ROLLBACK TO batch; RELEASE batch", "write")?;
        if let [only] = rows {
            refused.push(only.refusal(cause));
            return Ok(());
        }
        rows.chunks(rows.len().div_ceil(2)).try_for_each(|half| self.store(layout, half, refused))
    }

    fn delete(&mut self, condition: &str) -> Result<(), SinkError> {
        self.run(&format!("DELETE FROM {} WHERE {condition}", self.database.table()), "delete rows")
    }
}

impl<D: Database + 'static> Sink for TableSink<D> {
    fn write(&mut self, rows: &Rows, _: &mut Note) -> Result<Vec<Refusal>, SinkError> {
        let Net { removed, mut added, mut refused } = Net::of(rows, self.output.writer, &self.key);
        if self.output.columns.is_none() {
            added.retain(|row| {
                let fault =
                    row.record.shape().iter().find_map(|name| Some((name, D::name_fault(name)?)));
                let cause =
                    fault.map(|(name, fault)| format!("the name of its field {name:?} {fault}"));
                refused.extend(cause.map(|cause| row.refusal(cause)));
                fault.is_none()
            });
        }
        let layout = self.fit(&added)?;
        if !removed.is_empty() {
            let ids: Vec<_> = removed.iter().map(|row| format!("'{}'", row.id)).collect();
            self.delete(&format!("{ID} IN ({})", ids.join(",")))?;
        }
        if !added.is_empty() {
            self.store(&layout, &added, &mut refused)?;
        }
        Ok(refused)
    }

    fn flush(&mut self, _: &mut Note) -> Result<(), SinkError> {
        self.is_indexed = false;
        self.columns.take().map_or(Ok(()), |_| self.run("COMMIT", "commit"))
    }

    fn delete_range(&mut self, range: &Range<Timestamp>) -> Result<(), SinkError> {
        self.fit(&[])?;
        let [from, to] =
            [range.start, range.end].map(|it| D::literal(it.clamp(Timestamp(0), Timestamp::LAST)));
        self.delete(&format!("{TIME} >= {from} AND {TIME} < {to}"))
    }
}
