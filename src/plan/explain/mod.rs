//! A plan as people and programs read it: its operators, where rows move between workers, which
//! fields are read, and what is kept for how long.

mod operators;
mod spelling;

use std::time::Duration;

use serde_json::json;

use super::{Input, Node, NodeId, Output, Plan};
use operators::Operator;

/// What one operator did during a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct NodeStats {
    /// The rows that it gave.
    pub rows: u64,
    /// The time that it took, summed over the workers.
    pub busy: Duration,
}

/// How [`explain`] lays a plan out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ExplainFormat {
    /// For people.
    #[default]
    Text,
    /// For programs.
    Json,
    /// For Graphviz.
    Dot,
}

impl std::str::FromStr for ExplainFormat {
    type Err = String;

    fn from_str(text: &str) -> Result<ExplainFormat, String> {
        match text {
            "text" => Ok(ExplainFormat::Text),
            "json" => Ok(ExplainFormat::Json),
            "dot" => Ok(ExplainFormat::Dot),
            _ => Err(format!("`{text}` is not a format for a plan: use text, json or dot")),
        }
    }
}

/// Describes `plan`, with what each node did if `stats`, which is indexed by node, is given.
pub fn explain(plan: &Plan, stats: Option<&[NodeStats]>, format: ExplainFormat) -> String {
    let (operators, stats) = (operators::describe(plan), stats.unwrap_or_default());
    let explanation = Explanation { plan, operators, stats };
    match format {
        ExplainFormat::Text => explanation.text(),
        ExplainFormat::Json => format!("{:#}\n", explanation.json()),
        ExplainFormat::Dot => explanation.dot(),
    }
}

/// What [`explain`] writes as JSON.
pub fn outline(plan: &Plan) -> serde_json::Value {
    Explanation { plan, operators: operators::describe(plan), stats: &[] }.json()
}

struct Explanation<'a> {
    plan: &'a Plan,
    /// One for each node.
    operators: Vec<Operator>,
    stats: &'a [NodeStats],
}

impl Explanation<'_> {
    /// What there is to say of a node, as labels and their values.
    fn facts(&self, id: NodeId) -> Vec<(&'static str, String)> {
        let Operator { details, exchange, state, .. } = &self.operators[id];
        let mut facts = details.clone();
        facts.extend(exchange.clone().map(|exchange| ("exchange", exchange)));
        facts.extend(state.as_ref().map(|state| ("keeps", state.to_string())));
        facts.extend(self.stats.get(id).map(|NodeStats { rows, busy }| {
            ("ran", format!("{rows} rows in {:.1} ms", busy.as_secs_f64() * 1e3))
        }));
        facts
    }

    fn text(&self) -> String {
        let mut lines = Vec::new();
        for (id, operator) in self.operators.iter().enumerate() {
            let inputs: Vec<_> = operator.inputs.iter().map(|input| format!("#{input}")).collect();
            let of = if inputs.is_empty() { "" } else { " of " };
            lines.push(format!("#{id} {}{of}{}", operator.title, inputs.join(", ")));
            lines.extend(self.facts(id).iter().map(|(label, value)| fact(label, value)));
        }
        for output in &self.plan.outputs {
            lines.push(format!("Write {} from #{}", output.name, output.node));
            lines.push(fact("columns", &output_columns(output)));
        }
        lines.join("\n") + "\n"
    }

    fn json(&self) -> serde_json::Value {
        let input = |input: &Input| {
            let (name, fields) = (&input.name, spelling::fields(input));
            json!({ "name": name, "reference": input.is_reference, "fields": fields })
        };
        let output =
            |it: &Output| json!({ "name": it.name, "node": it.node, "columns": it.columns });
        json!({
            "inputs": self.plan.inputs.iter().map(input).collect::<Vec<_>>(),
            "nodes": (0..self.operators.len()).map(|id| self.node_json(id)).collect::<Vec<_>>(),
            "outputs": self.plan.outputs.iter().map(output).collect::<Vec<_>>(),
        })
    }

    fn node_json(&self, id: NodeId) -> serde_json::Value {
        let operator = &self.operators[id];
        let details = operator.details.iter().map(|(label, value)| (*label, value.as_str()));
        let state = (operator.state.as_ref())
            .map(|state| json!({ "keeps": state.what, "seconds": state.seconds() }));
        let mut node = json!({
            "id": id,
            "operator": kind(&self.plan.nodes[id]),
            "title": operator.title,
            "inputs": operator.inputs,
            "details": details.collect::<serde_json::Value>(),
            "exchange": operator.exchange,
            "state": state,
        });
        if let Some(stats) = self.stats.get(id) {
            node["rows"] = stats.rows.into();
            node["busy_seconds"] = stats.busy.as_secs_f64().into();
        }
        node
    }

    fn dot(&self) -> String {
        let mut lines = vec!["digraph plan {".into(), "  node [shape=box];".into()];
        for (id, operator) in self.operators.iter().enumerate() {
            let facts = self.facts(id).into_iter().map(|(name, value)| format!("{name}: {value}"));
            let label = dot_label([format!("#{id} {}", operator.title)].into_iter().chain(facts));
            lines.push(format!("  n{id} [label={label}];"));
            let style = if operator.exchange.is_some() { " [style=dashed]" } else { "" };
            lines.extend(operator.inputs.iter().map(|from| format!("  n{from} -> n{id}{style};")));
        }
        for (index, output) in self.plan.outputs.iter().enumerate() {
            let label = dot_label([format!("Write {}", output.name), output_columns(output)]);
            lines.push(format!("  o{index} [label={label}, style=rounded];"));
            lines.push(format!("  n{} -> o{index};", output.node));
        }
        lines.join("\n") + "\n}\n"
    }
}

fn kind(node: &Node) -> &'static str {
    match node {
        Node::Source(_) => "source",
        Node::Select(_) => "select",
        Node::Union(_) => "union",
        Node::Unnest(_) => "apply",
        Node::Lookup(_) => "lookup",
        Node::Join(_) => "join",
        Node::Group(_) => "group",
        Node::Analytic(_) => "analytic",
        Node::Pattern(_) => "pattern",
    }
}

fn fact(label: &str, value: &str) -> String {
    format!("   {label:<9} {value}")
}

fn output_columns(output: &Output) -> String {
    output.columns.as_ref().map_or("those of each row".into(), |names| names.join(", "))
}

/// Lines set flush left, as a quoted string in which the query's own text stays text.
fn dot_label(lines: impl IntoIterator<Item = String>) -> String {
    let escaped =
        |line: String| line.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;") + r"\l";
    format!("\"{}\"", lines.into_iter().map(escaped).collect::<String>())
}

impl std::ops::Add for NodeStats {
    type Output = NodeStats;

    fn add(self, other: NodeStats) -> NodeStats {
        NodeStats { rows: self.rows + other.rows, busy: self.busy + other.busy }
    }
}

/// What each node is called.
pub fn titles(plan: &Plan) -> Vec<String> {
    operators::describe(plan).into_iter().map(|operator| operator.title).collect()
}
