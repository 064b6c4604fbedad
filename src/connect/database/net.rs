//! What a batch of changes comes to: the rows to delete, and then the rows to store.

use std::collections::{BTreeMap, HashSet};

use xxhash_rust::xxh3::xxh3_64;

use crate::connect::{OutputInfo, Refusal, Row, RowId, Rows, SinkError};
use crate::data::{Name, Record, Timestamp, Value, same_name};
use crate::format::json::write_value;

/// A row, read.
pub struct Entry {
    /// Its place in the batch.
    pub index: usize,
    pub id: RowId,
    pub time: Timestamp,
    pub record: Record,
    /// The values of the columns of `?key=`.
    pub key: Vec<Value>,
}

impl Entry {
    pub fn refusal(&self, cause: String) -> Refusal {
        Refusal { index: self.index, cause }
    }
}

#[derive(Default)]
pub struct Net {
    pub removed: Vec<Entry>,
    /// With a key, only the latest row of each.
    pub added: Vec<Entry>,
    pub refused: Vec<Refusal>,
}

impl Net {
    pub fn of(rows: &Rows, writer: u64, key: &[Name]) -> Net {
        let (mut net, mut taken_back) = (Net::default(), HashSet::new());
        // Backwards, so that a row's retraction is known when the row is met.
        for index in (0..rows.len()).rev() {
            let row = rows.get(index);
            match read(index, row, writer, key) {
                Ok(entry) if row.diff < 0 => {
                    taken_back.insert(entry.id);
                    net.removed.push(entry);
                }
                Ok(entry) if taken_back.contains(&entry.id) => {}
                Ok(entry) => net.added.push(entry),
                Err(cause) => {
                    net.refused.extend((row.diff > 0).then_some(Refusal { index, cause }))
                }
            }
        }
        net.added.reverse();
        if !key.is_empty() {
            net.added.sort_by_key(|entry| entry.time);
            let latest: BTreeMap<_, _> =
                net.added.drain(..).map(|it| (it.key.clone(), it)).collect();
            net.added.extend(latest.into_values());
        }
        net
    }
}

fn read(index: usize, row: Row, writer: u64, names: &[Name]) -> Result<Entry, String> {
    let record = row.record().ok_or("it is nested too deeply")?;
    let value = |name: &Name| match record.get(name) {
        None | Some(Value::Null) => Err(format!("its key `{name}` is NULL")),
        Some(Value::Array(_) | Value::Record(_)) => {
            Err(format!("its key `{name}` is not a single value"))
        }
        Some(value) => Ok(value.clone()),
    };
    let key: Vec<_> = names.iter().map(value).collect::<Result<_, _>>()?;
    // Rows of different keys never share an id, even if a run is repeated over changed input.
    let mut text = Vec::new();
    key.iter().for_each(|value| write_value(value.view(), &mut text));
    let salt = if key.is_empty() { 0 } else { xxh3_64(&text) };
    Ok(Entry { index, id: row.id(writer ^ salt), time: row.time, record, key })
}

/// Refuses a key that no row of `output` can have.
pub fn check_key(key: &[Name], output: &OutputInfo) -> Result<(), SinkError> {
    let Some(columns) = &output.columns else { return Ok(()) };
    match key.iter().find(|name| !columns.iter().any(|own| same_name(own, name))) {
        Some(name) => Err(SinkError::paused(format!(
            "the key `{name}` is not one of the columns {}",
            columns.join(", ")
        ))),
        None => Ok(()),
    }
}

/// The name under which a field is stored: one that could be taken for `added` gains an underscore.
pub fn stored_name(name: &str, added: &[&str]) -> Name {
    let is_like =
        |own: &&str| name.starts_with('_') && same_name(name.trim_start_matches('_'), &own[1..]);
    if added.iter().any(is_like) { format!("_{name}").into() } else { name.into() }
}
