//! The nesting of a Parquet schema, and putting values together from its leaves.
//!
//! Each entry of a leaf has two levels. That of **definition** says how much of its path is
//! present, and that of **repetition** says which enclosing list it continues.

use std::ops::Range;

use parquet::basic::{ConvertedType, Repetition};
use parquet::schema::types::Type;

use super::leaf::Entries;
use crate::data::{Name, Record, Shape, Value};
use crate::format::json::DEEPEST;
use crate::format::packed::meaning::{self, Flaw};
use crate::format::packed::{place_of, shape};

pub struct Node {
    /// The file's columns at and below it.
    pub leaves: Range<usize>,
    /// The level of definition from which it is not NULL.
    pub definition: i16,
    pub kind: Kind,
}

pub enum Kind {
    Leaf,
    Record(Shape, Vec<Node>),
    /// With the level of repetition that continues it.
    List(i16, Box<Node>),
    /// A list of records, each a key and a value.
    Map(i16, Box<Node>),
}

/// Where in the schema a node begins.
#[derive(Clone, Copy, Default)]
struct Levels {
    leaf: usize,
    definition: i16,
    repetition: i16,
    depth: usize,
}

impl Levels {
    fn repeated(self) -> Levels {
        let (definition, repetition) = (self.definition + 1, self.repetition + 1);
        Levels { definition, repetition, depth: self.depth + 1, ..self }
    }
}

impl Node {
    pub fn of_event(schema: &Type) -> Result<Node, String> {
        Node::record(schema, Levels::default())
    }

    fn field(field: &Type, at: Levels) -> Result<Node, String> {
        let info = field.get_basic_info();
        match info.has_repetition().then(|| info.repetition()) {
            Some(Repetition::REPEATED) => {
                Node::list(Kind::List, Node::present(field, at.repeated())?, at)
            }
            Some(Repetition::OPTIONAL) => {
                Node::present(field, Levels { definition: at.definition + 1, ..at })
            }
            _ => Node::present(field, at),
        }
    }

    /// A field, apart from whether it is optional or repeated.
    fn present(field: &Type, at: Levels) -> Result<Node, String> {
        if at.depth > DEEPEST {
            return Err(format!("the schema is nested more than {DEEPEST} deep"));
        } else if field.is_primitive() {
            let leaves = at.leaf..at.leaf + 1;
            return Ok(Node { leaves, definition: at.definition, kind: Kind::Leaf });
        }
        let is_repeated = |it: &Type| {
            let info = it.get_basic_info();
            info.has_repetition() && info.repetition() == Repetition::REPEATED
        };
        let entry = match field.get_fields() {
            [entry] if is_repeated(entry) => entry,
            _ => return Node::record(field, at),
        };
        let inside = if entry.is_group() { entry.get_fields() } else { &[] };
        // Early writers put no wrapper around the item, and these names show it.
        let is_item = entry.name() == "array" || entry.name() == format!("{}_tuple", field.name());
        match (field.get_basic_info().converted_type(), inside) {
            (ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE, [_, _]) => {
                Node::list(Kind::Map, Node::record(entry, at.repeated())?, at)
            }
            (ConvertedType::LIST, [item]) if !is_item => {
                Node::list(Kind::List, Node::field(item, at.repeated())?, at)
            }
            (ConvertedType::LIST, _) => {
                Node::list(Kind::List, Node::present(entry, at.repeated())?, at)
            }
            _ => Node::record(field, at),
        }
    }

    fn list(kind: fn(i16, Box<Node>) -> Kind, item: Node, at: Levels) -> Result<Node, String> {
        let (leaves, definition) = (item.leaves.clone(), at.definition);
        Ok(Node { leaves, definition, kind: kind(at.repetition + 1, item.into()) })
    }

    fn record(group: &Type, at: Levels) -> Result<Node, String> {
        let (mut names, mut fields, mut leaf) = (Vec::new(), Vec::new(), at.leaf);
        for field in if group.is_group() { group.get_fields() } else { &[] } {
            let node = Node::field(field, Levels { leaf, depth: at.depth + 1, ..at })?;
            // Nothing is stored of a group with no leaves.
            if !node.leaves.is_empty() {
                leaf = node.leaves.end;
                names.push(Name::from(field.name()));
                fields.push(node);
            }
        }
        let kind = Kind::Record(shape(names)?, fields);
        Ok(Node { leaves: at.leaf..leaf, definition: at.definition, kind })
    }

    /// The deepest node on the way along `path`, and what is left of it there, which only a map
    /// can have. `None` if no event has the path.
    pub fn find<'a>(&self, path: &'a [Name]) -> Option<(&Node, &'a [Name])> {
        match (&self.kind, path) {
            (_, []) | (Kind::Map(..), _) => Some((self, path)),
            (Kind::Record(shape, fields), [name, rest @ ..]) => {
                fields[place_of(shape, name)?].find(rest)
            }
            _ => None,
        }
    }

    /// The next value. `leaves` has the entries of this node's leaves.
    pub fn assemble(&self, leaves: &mut [Entries], flaw: &mut Option<Flaw>) -> Value {
        let definition = leaves.first().map_or(0, Entries::definition);
        if definition < self.definition {
            leaves.iter_mut().for_each(Entries::pass);
            return Value::Null;
        }
        match &self.kind {
            Kind::Leaf => leaves[0].next_value(flaw),
            Kind::Record(shape, fields) => {
                let value = |field: &Node| {
                    let start = field.leaves.start - self.leaves.start;
                    field.assemble(&mut leaves[start..start + field.leaves.len()], flaw)
                };
                Record::new(shape.clone(), fields.iter().map(value).collect::<Vec<_>>()).into()
            }
            Kind::List(repetition, item) | Kind::Map(repetition, item) => {
                let mut items = Vec::new();
                if definition == self.definition {
                    leaves.iter_mut().for_each(Entries::pass);
                } else {
                    items.push(item.assemble(leaves, flaw));
                    while leaves[0].repetition() == *repetition {
                        items.push(item.assemble(leaves, flaw));
                    }
                }
                if matches!(self.kind, Kind::List(..)) {
                    return items.into();
                }
                let map = meaning::map(items.iter().filter_map(entry).collect());
                map.inspect_err(|cause| *flaw = Some(cause)).unwrap_or_default()
            }
        }
    }
}

fn entry(pair: &Value) -> Option<(Value, Value)> {
    let Value::Record(pair) = pair else { return None };
    pair.values().first().cloned().zip(pair.values().get(1).cloned())
}
