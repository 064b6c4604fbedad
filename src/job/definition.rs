//! A job as its owner writes it down: the same fields in TOML and in JSON.
//!
//! Nothing here is opened or compiled, so a definition may name sources that are out of reach.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use bytesize::ByteSize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{TimeSettings, time};
use crate::data::{DAY, Name, Ticks, Timestamp};
use crate::expr::Compat;

/// The fields of a job. Paths, in URLs too, are relative to the file that holds them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Definition {
    /// The script. A job has either this or `query_file`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub query: Option<String>,
    /// The file that holds the script.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub query_file: Option<PathBuf>,
    /// The compatibility level.
    #[serde(serialize_with = "write_compat", deserialize_with = "read_compat")]
    pub compat: Compat,
    /// Where the results of a live job begin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<Start>,
    /// The number of threads; all cores if it is left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workers: Option<usize>,
    /// The most state that a live job may hold, such as `2GB`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_limit: Option<ByteSize>,
    /// How long a live job's results stay readable after they are committed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(serialize_with = "time::write_some", deserialize_with = "time::read_some")]
    pub keep_results: Option<Ticks>,
    /// The URL of each stream. An empty one leaves its alias unbound, here and below.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub inputs: BTreeMap<Name, String>,
    /// The URL of each table of reference data.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub references: BTreeMap<Name, String>,
    /// The URL of each output.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub outputs: BTreeMap<Name, String>,
    /// The functions that the script may call.
    #[serde(skip_serializing_if = "BTreeMap::is_empty", deserialize_with = "read_functions")]
    pub functions: BTreeMap<Name, UserFunction>,
    /// The rules of time for live inputs.
    pub time: TimeSettings,
    /// Set by `run --follow`. It is no field of a job file.
    #[serde(skip)]
    pub following: Option<Following>,
}

/// Marks a live job whose hubs only stand in for files: its events gain no fields and no metadata
/// from them, and every reject is kept until it has been told.
#[derive(Clone, Debug, PartialEq)]
pub struct Following {
    /// The `WITH` step whose rows take the place of the query's outputs.
    pub step: Option<Name>,
}

/// The most threads of one job. Every pair has queues of its own, so memory grows as the square.
pub const MAX_WORKERS: usize = 256;

impl Definition {
    /// Refuses settings that no machine could honour.
    pub fn check_limits(&self) -> Result<(), String> {
        match self.workers {
            None | Some(1..=MAX_WORKERS) => Ok(()),
            Some(_) => Err(format!("`workers` must be from 1 to {MAX_WORKERS}")),
        }
    }

    /// `memory_limit`, or its default.
    pub fn memory_limit(&self) -> u64 {
        self.memory_limit.unwrap_or(ByteSize::gib(2)).as_u64()
    }

    /// `keep_results`, or its default.
    pub fn keep_results(&self) -> Ticks {
        self.keep_results.unwrap_or(7 * DAY)
    }
}

/// A function that a job supplies. Its JavaScript text alone is short for `{ source = ... }`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UserFunction {
    /// The JavaScript text.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub source: String,
    /// The type to which each argument is converted, or `any`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parameters: Option<Vec<String>>,
    /// The type to which the result is converted, or `any`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub returns: Option<String>,
    /// The kind of function this was in Azure, if one that cannot run here. A call is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unsupported: Option<String>,
}

impl From<String> for UserFunction {
    fn from(source: String) -> UserFunction {
        UserFunction { source, ..UserFunction::default() }
    }
}

/// Where the results of a live job begin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// With the oldest event that its inputs still hold.
    Earliest,
    /// At the moment it starts.
    Now,
    /// At the given time.
    At(Timestamp),
}

impl Serialize for Start {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Start::Earliest => serializer.serialize_str("earliest"),
            Start::Now => serializer.serialize_str("now"),
            Start::At(time) => serializer.collect_str(time),
        }
    }
}

impl<'de> Deserialize<'de> for Start {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Start, D::Error> {
        match spelling(deserializer)?.as_str() {
            "earliest" => Ok(Start::Earliest),
            "now" => Ok(Start::Now),
            other => other.parse().map(Start::At).map_err(|_| {
                D::Error::custom(format!("`{other}` is not \"earliest\", \"now\" or a datetime"))
            }),
        }
    }
}

/// The text of a value, whether or not its author put quotes around it.
fn spelling<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    })
}

pub(super) fn read_compat<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Compat, D::Error> {
    spelling(deserializer)?.parse().map_err(D::Error::custom)
}

/// Reads a compatibility level that may be left out.
pub(super) fn read_some_compat<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Compat>, D::Error> {
    read_compat(deserializer).map(Some)
}

fn write_compat<S: Serializer>(compat: &Compat, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(match compat {
        Compat::V1_0 => "1.0",
        Compat::V1_1 => "1.1",
        Compat::V1_2 => "1.2",
    })
}

pub(super) fn read_functions<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<Name, UserFunction>, D::Error> {
    let functions = BTreeMap::<Name, TextOrTable>::deserialize(deserializer)?;
    Ok(functions.into_iter().map(|(name, function)| (name, function.0)).collect())
}

/// An untagged enum would read the same, but could not name an unknown key in its error.
#[derive(Default)]
struct TextOrTable(UserFunction);

impl<'de> Deserialize<'de> for TextOrTable {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<TextOrTable, D::Error> {
        deserializer.deserialize_any(TextOrTable::default())
    }
}

impl<'de> Visitor<'de> for TextOrTable {
    type Value = TextOrTable;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JavaScript text, or a table with `source`, `parameters` and `returns`")
    }

    fn visit_str<E: Error>(self, source: &str) -> Result<TextOrTable, E> {
        Ok(TextOrTable(source.to_owned().into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<TextOrTable, A::Error> {
        UserFunction::deserialize(MapAccessDeserializer::new(table)).map(TextOrTable)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const JOB: &str = r#"
        query = "SELECT 1"
        compat = 1.0
        start = 2031-03-09T07:05:00Z
        inputs = { meters = "meters.csv" }
        time = { on_late = "adjust", late_arrival = "5s" }

        [functions]
        plain = "function main(x) { return x }"
        typed = { source = "function main(x) { return x }", parameters = ["float"] }
    "#;

    #[test]
    fn a_job_has_the_same_fields_in_toml_and_json() {
        let job: Definition = toml::from_str(JOB).unwrap();
        assert_eq!(job.compat, Compat::V1_0);
        assert_eq!(job.start, Some(Start::At("2031-03-09T07:05:00Z".parse().unwrap())));
        assert_eq!(job.functions["plain"].source, job.functions["typed"].source);
        let json = serde_json::to_string(&job).unwrap();
        assert_eq!(serde_json::from_str::<Definition>(&json).unwrap(), job);
        assert_eq!(toml::from_str::<Definition>(&toml::to_string(&job).unwrap()).unwrap(), job);
    }

    #[test]
    fn an_unknown_key_is_refused_by_name() {
        for text in ["oops = 1", "[time]\noops = 1", "[functions.f]\noops = 1"] {
            let error = toml::from_str::<Definition>(text).unwrap_err();
            assert!(error.message().contains("unknown field `oops`"), "{error}");
        }
    }
}
