//! An Avro schema, as a list of types that refer to each other by their places.

use std::collections::HashMap;

use serde_json::Value as Json;

use crate::data::{Name, Shape, ValueRef};
use crate::format::packed::meaning::{Meaning, Unit};
use crate::format::packed::shape;

pub enum Type {
    Null,
    Boolean,
    /// An `int` or a `long`.
    Integer(Meaning),
    Float,
    Double,
    /// `bytes` or a `string`.
    Bytes(Meaning),
    Fixed(usize, Meaning),
    Enum(Vec<Name>),
    Array(usize),
    Map(usize),
    Union(Vec<usize>),
    Record(Shape, Vec<usize>),
}

/// The types, of which the first is that of an event.
pub fn parse(text: &[u8]) -> Result<Vec<Type>, String> {
    let json = serde_json::from_slice(text).map_err(|error| error.to_string())?;
    let mut parser = Parser::default();
    parser.add(&json, "")?;
    Ok(parser.types)
}

#[derive(Default)]
struct Parser {
    types: Vec<Type>,
    by_full_name: HashMap<String, usize>,
}

impl Parser {
    fn add(&mut self, json: &Json, namespace: &str) -> Result<usize, String> {
        let kind = match json {
            Json::Object(object) => object.get("type").ok_or("a `type` is missing")?,
            other => other,
        };
        // A record may be called `record`, and the word still begins a definition.
        let is_definition = json.get("name").is_some();
        let named = kind.as_str().filter(|_| !is_definition).and_then(|name| {
            let known = |name: &str| self.by_full_name.get(name).copied();
            known(&format!("{namespace}.{name}")).or(known(name)).or(known(&format!(".{name}")))
        });
        if let Some(at) = named {
            return Ok(at);
        } else if kind.is_object() {
            return self.add(kind, namespace);
        }
        // Its place is taken first, since a record can refer to itself.
        let at = self.types.len();
        self.types.push(Type::Null);
        self.types[at] = match kind {
            Json::Array(branches) => Type::Union(self.add_all(branches.iter(), namespace)?),
            _ => self.define(at, kind.as_str().unwrap_or_default(), json, namespace)?,
        };
        Ok(at)
    }

    fn add_all<'a>(
        &mut self,
        types: impl Iterator<Item = &'a Json>,
        namespace: &str,
    ) -> Result<Vec<usize>, String> {
        types.map(|json| self.add(json, namespace)).collect()
    }

    fn define(&mut self, at: usize, kind: &str, json: &Json, outer: &str) -> Result<Type, String> {
        let list = |key: &str| json[key].as_array().ok_or(format!("a {kind} has no `{key}`"));
        let name = |json: &Json| json.as_str().map(Name::from).ok_or("a name is not text");
        Ok(match kind {
            "null" => Type::Null,
            "boolean" => Type::Boolean,
            "int" | "long" => Type::Integer(meaning(json)),
            "float" => Type::Float,
            "double" => Type::Double,
            "string" => Type::Bytes(Meaning::Text),
            "bytes" => Type::Bytes(meaning(json)),
            "array" => Type::Array(self.add(&json["items"], outer)?),
            "map" => Type::Map(self.add(&json["values"], outer)?),
            "fixed" => {
                self.name(at, json, outer);
                let size = json["size"].as_u64().ok_or("a fixed has no `size`")?;
                Type::Fixed(size as usize, meaning(json))
            }
            "enum" => {
                self.name(at, json, outer);
                Type::Enum(list("symbols")?.iter().map(name).collect::<Result<_, _>>()?)
            }
            "record" | "error" => {
                let (namespace, fields) = (self.name(at, json, outer), list("fields")?);
                let names = fields.iter().map(|field| name(&field["name"]));
                let types = self.add_all(fields.iter().map(|field| &field["type"]), namespace)?;
                Type::Record(shape(names.collect::<Result<_, _>>()?)?, types)
            }
            _ => return Err(format!("there is no type {}", ValueRef::Text(kind))),
        })
    }

    /// Notes the name of a type, and gives its namespace.
    fn name<'a>(&mut self, at: usize, json: &'a Json, outer: &'a str) -> &'a str {
        let name = json["name"].as_str().unwrap_or_default();
        let (namespace, name) =
            name.rsplit_once('.').unwrap_or((json["namespace"].as_str().unwrap_or(outer), name));
        self.by_full_name.insert(format!("{namespace}.{name}"), at);
        namespace
    }
}

/// A logical type that is not known is read as the type beneath it, as the standard asks.
fn meaning(json: &Json) -> Meaning {
    let name = json["logicalType"].as_str().unwrap_or_default();
    match name.trim_start_matches("local-") {
        "date" => Meaning::Instant(Unit::Days),
        "timestamp-millis" => Meaning::Instant(Unit::Millis),
        "timestamp-micros" => Meaning::Instant(Unit::Micros),
        "timestamp-nanos" => Meaning::Instant(Unit::Nanos),
        "time-millis" => Meaning::TimeOfDay(Unit::Millis),
        "time-micros" => Meaning::TimeOfDay(Unit::Micros),
        "uuid" => Meaning::Uuid,
        "decimal" => {
            json["scale"].as_u64().unwrap_or(0).try_into().map_or(Meaning::Plain, Meaning::Decimal)
        }
        _ => Meaning::Plain,
    }
}
