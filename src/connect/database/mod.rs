//! Databases: reference data from a table, and sinks that hold an output's current rows.
//!
//! Invariant: a row is stored under its id, and is deleted by it. So writing a batch again changes
//! nothing, and each row is there exactly once however often the process dies.

#[cfg(feature = "mongodb")]
pub(super) mod mongo;
mod net;
#[cfg(feature = "postgres")]
pub(super) mod postgres;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod sql;
#[cfg(feature = "sqlite")]
pub(super) mod sqlite;
#[cfg(any(feature = "mongodb", feature = "postgres"))]
mod waiter;

use super::{Manner, Url};
use crate::data::Name;

/// The columns that every row is given. A query's own of these names get one more underscore.
const ID: &str = "_id";
const TIME: &str = "_time";

const MANNER: Manner = Manner { deletes: true, needs_start: false, gathers: None };

/// An option that must be given.
fn required(url: &Url, name: &str) -> Result<String, String> {
    let value = url.option(name)?.filter(|value| !value.is_empty() && !value.contains('\0'));
    value.ok_or_else(|| format!("add `?{name}=NAME`"))
}

/// The columns of `?key=a,b`.
fn key_of(url: &Url) -> Result<Vec<Name>, String> {
    let Some(key) = url.option("key")? else { return Ok(Vec::new()) };
    let name = |name: &str| Some(name.trim()).filter(|name| !name.is_empty()).map(Name::from);
    key.split(',').map(name).collect::<Option<_>>().ok_or("give `key` as COLUMN,COLUMN".into())
}
