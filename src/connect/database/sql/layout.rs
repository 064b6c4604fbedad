//! Which column of a table each field goes to.

use std::collections::HashMap;

use super::quote;
use crate::connect::as_datetime;
use crate::connect::database::net::{Entry, stored_name};
use crate::connect::database::{ID, TIME};
use crate::data::{Name, Shape, Type, Value, same_name};

/// A column that a table has.
#[derive(Clone)]
pub struct Column {
    pub name: String,
    /// Its type, as the database spells it. Empty if Freshet made it and has chosen none.
    pub kind: String,
    /// Whether Freshet made it.
    pub is_own: bool,
    /// Whether every row must give it a value.
    pub is_required: bool,
}

impl Column {
    /// The column called `name`, or else the one so called in another letter case.
    pub fn find(columns: &[Column], name: &str) -> Option<usize> {
        let exact = columns.iter().position(|column| column.name == name);
        exact.or_else(|| columns.iter().position(|column| same_name(&column.name, name)))
    }
}

/// A column that some rows need.
pub struct Wanted {
    pub stored: Name,
    /// The type of its first value that is not NULL, or a wider one that takes later ones too.
    pub kind: Option<Type>,
}

impl Wanted {
    /// What is needed by `rows`, and by the columns that are `named` in any case.
    pub fn by<'a>(named: impl Iterator<Item = &'a Name>, rows: &[Entry]) -> Vec<Wanted> {
        let (mut all, mut known) = (Vec::new(), HashMap::new());
        let mut place = |name: &Name, all: &mut Vec<Wanted>| {
            *known.entry(name.to_lowercase()).or_insert_with(|| {
                all.push(Wanted { stored: stored_name(name, &[ID, TIME]), kind: None });
                all.len() - 1
            })
        };
        named.for_each(|name| _ = place(name, &mut all));
        for run in rows.chunk_by(have_one_shape) {
            for (field, name) in run[0].record.shape().iter().enumerate() {
                let at = place(name, &mut all);
                run.iter().for_each(|row| all[at].widen(&row.record.values()[field]));
            }
        }
        all
    }

    fn widen(&mut self, value: &Value) {
        self.kind = match (self.kind, value) {
            (None | Some(Type::Time), Value::Text(text)) => {
                Some(if as_datetime(text).is_some() { Type::Time } else { Type::Text })
            }
            (None, _) | (Some(Type::Int), Value::Float(_)) => value.view().kind(),
            (kind, _) => kind,
        };
    }
}

fn have_one_shape(a: &Entry, b: &Entry) -> bool {
    Shape::ptr_eq(a.record.shape(), b.record.shape()) || a.record.shape() == b.record.shape()
}

/// The columns that a batch writes, after `_id` and `_time`.
pub struct Layout {
    pub columns: Vec<Column>,
    key: Vec<usize>,
}

impl Layout {
    /// Those that Freshet made are always written, so that a row replaces another whole.
    pub fn new(table: &[Column], wanted: &[Wanted], key: &[Name]) -> Layout {
        let used: Vec<_> = wanted.iter().flat_map(|it| Column::find(table, &it.stored)).collect();
        let is_written = |(at, column): &(usize, &Column)| {
            (column.is_own || used.contains(at)) && column.name != ID && column.name != TIME
        };
        let columns: Vec<_> =
            table.iter().enumerate().filter(is_written).map(|it| it.1.clone()).collect();
        let key =
            key.iter().flat_map(|name| Column::find(&columns, &stored_name(name, &[ID, TIME])));
        Layout { key: key.collect(), columns }
    }

    pub fn has(&self, name: &str) -> bool {
        [ID, TIME].contains(&name) || self.columns.iter().any(|column| column.name == name)
    }

    /// The names of the key's columns.
    pub fn key(&self) -> Vec<&str> {
        self.key.iter().map(|at| &self.columns[*at].name[..]).collect()
    }

    fn quoted(&self) -> impl Iterator<Item = String> {
        [ID, TIME].into_iter().chain(self.columns.iter().map(|it| &it.name[..])).map(quote)
    }

    /// All the names, for a statement.
    pub fn names(&self) -> String {
        self.quoted().collect::<Vec<_>>().join(", ")
    }

    /// Inserts the rows of `source`. Each replaces the row of its id, or one of its key that is no later.
    pub fn upsert(&self, table: &str, source: &str) -> String {
        let key = if self.key.is_empty() { vec![ID] } else { self.key() };
        let key = key.into_iter().map(quote).collect::<Vec<_>>().join(", ");
        let new = self.quoted().map(|name| format!("{name} = excluded.{name}")).collect::<Vec<_>>();
        format!(
            "INSERT INTO {table} AS present ({}) {source} ON CONFLICT ({key}) DO UPDATE SET {} \
             WHERE present.{TIME} IS NULL OR present.{TIME} <= excluded.{TIME}",
            self.names(),
            new.join(", ")
        )
    }

    /// Calls `take` with each row, and its value for each column.
    pub fn each<'a, E>(
        &self,
        rows: &'a [Entry],
        mut take: impl FnMut(&Entry, &[&'a Value]) -> Result<(), E>,
    ) -> Result<(), E> {
        for run in rows.chunk_by(have_one_shape) {
            let place = |name: &Name| Column::find(&self.columns, &stored_name(name, &[ID, TIME]));
            let places: Vec<_> = run[0].record.shape().iter().map(place).collect();
            let mut values = vec![&Value::Null; self.columns.len()];
            for row in run {
                let placed = places.iter().zip(row.record.values());
                placed
                    .filter_map(|(at, value)| Some(((*at)?, value)))
                    .for_each(|(at, value)| values[at] = value);
                take(row, &values)?;
            }
        }
        Ok(())
    }
}
