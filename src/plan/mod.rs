//! The logical plan: what a query computes, with no thought for workers or batches.
//!
//! Every node gives rows that have a time, an origin and some columns. A front end writes the plan
//! plainly, with each event as one record; [`Plan::optimize`] then narrows it to what is read.
//!
//! A row on which an expression fails is set aside, and is missing from that node's result.

mod demand;
mod explain;
mod narrow;
mod node;
mod optimize;
mod reach;

use std::sync::Arc;

pub use explain::{ExplainFormat, NodeStats, explain, outline, titles};
pub use node::*;

use crate::data::{Name, Type};
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::{Compat, Mention};

/// The index of a node in [`Plan::nodes`].
pub type NodeId = usize;

/// A compiled script.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The script, which spans point into.
    pub text: Arc<str>,
    /// The compatibility level that it was compiled at.
    pub compat: Compat,
    /// What it reads, in order of first mention.
    pub inputs: Vec<Input>,
    /// The operators. Each comes after those that it reads.
    pub nodes: Vec<Node>,
    /// What it writes, in the order of the statements.
    pub outputs: Vec<Output>,
    /// Doubts that did not stop it from compiling.
    pub warnings: Vec<Diagnostic>,
}

/// A stream or a table of reference data.
#[derive(Clone, Debug)]
pub struct Input {
    /// The alias, as first spelt.
    pub name: Name,
    /// Where it is first named.
    pub span: Span,
    /// Whether it is reference data rather than a stream.
    pub is_reference: bool,
    /// The columns of its `CREATE TABLE`. An event that lacks one, or whose value does not convert,
    /// is set aside.
    pub declared: Vec<(Name, Type)>,
    /// The columns of its rows. A front end starts with [`Field::whole`].
    pub fields: Vec<Field>,
}

/// A part of an event that the plan reads.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// Whether the path starts at the event's metadata rather than at its payload.
    pub in_metadata: bool,
    /// The names to step through. With none, this is the whole record.
    pub path: Vec<Name>,
    /// Where the query names it, for a warning if no event has it.
    pub mention: Mention,
}

impl Field {
    /// The two columns of an input before it is narrowed: the event, and its metadata.
    pub fn whole() -> Vec<Field> {
        [false, true]
            .map(|in_metadata| Field { in_metadata, path: vec![], mention: Mention(None) })
            .into()
    }
}

/// The target of one statement.
#[derive(Clone, Debug)]
pub struct Output {
    /// The alias after `INTO`.
    pub name: Name,
    /// The node whose rows it gets.
    pub node: NodeId,
    /// The name of each of the node's columns. `None` when the select list has a `*` over events:
    /// then the node has one column, a record whose fields can differ from row to row.
    pub columns: Option<Vec<Name>>,
}

impl Plan {
    /// Adds a node, or finds the same one if it is there already.
    pub fn add(&mut self, node: Node) -> NodeId {
        self.nodes.iter().position(|known| *known == node).unwrap_or_else(|| {
            self.nodes.push(node);
            self.nodes.len() - 1
        })
    }

    /// How many columns a node's rows have.
    pub fn width(&self, id: NodeId) -> usize {
        match &self.nodes[id] {
            Node::Source(source) => self.inputs[source.input].fields.len(),
            Node::Select(select) => select.columns.len(),
            Node::Union(branches) => self.width(branches[0]),
            Node::Unnest(unnest) => self.width(unnest.input) + 2,
            Node::Lookup(lookup) => self.width(lookup.input) + lookup.columns.len(),
            Node::Join(join) if join.kind == JoinKind::Absent => self.width(join.left),
            Node::Join(join) => self.width(join.left) + self.width(join.right),
            Node::Group(group) => group.keys.len() + group.calls.len(),
            Node::Analytic(analytic) => self.width(analytic.input) + 1,
            Node::Pattern(pattern) => pattern.registers.len() + 1,
        }
    }
}
