//! What there is to say of each kind of node.

use std::fmt;

use super::spelling::{self, Speller};
use crate::data::{SECOND, Ticks, format_duration};
use crate::expr::Expr;
use crate::plan::*;

/// A column is known by the expression that made it, unless that is longer than this.
const LONGEST_NAME: usize = 48;

#[derive(Default)]
pub struct Operator {
    pub title: String,
    pub inputs: Vec<NodeId>,
    pub details: Vec<(&'static str, String)>,
    /// How rows move between workers on their way in.
    pub exchange: Option<String>,
    pub state: Option<State>,
    /// What later operators call its columns.
    columns: Vec<String>,
}

pub struct State {
    pub what: String,
    /// For how much event time; `None` is for as long as the job runs.
    pub time: Option<Ticks>,
}

impl State {
    fn of(what: &str, time: Ticks) -> Option<State> {
        Some(State { what: what.into(), time: Some(time) })
    }

    pub fn seconds(&self) -> Option<f64> {
        self.time.map(|ticks| ticks as f64 / SECOND as f64)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.time {
            Some(0) => write!(f, "{}, until their time has passed", self.what),
            Some(ticks) => write!(f, "{}, for up to {}", self.what, format_duration(ticks)),
            None => write!(f, "{}, for the whole run", self.what),
        }
    }
}

impl Operator {
    fn new(title: impl Into<String>, inputs: &[NodeId], columns: &[String]) -> Operator {
        let (title, inputs, columns) = (title.into(), inputs.to_vec(), columns.to_vec());
        Operator { title, inputs, columns, ..Operator::default() }
    }

    /// Adds a detail, unless there is nothing to say.
    fn with(mut self, label: &'static str, value: String) -> Operator {
        if !value.is_empty() {
            self.details.push((label, value));
        }
        self
    }

    /// Adds columns to node `id`, numbering those that are too long to repeat.
    fn computes(mut self, id: NodeId, values: impl IntoIterator<Item = String>) -> Operator {
        let mut shown = Vec::new();
        for value in values {
            let is_long = value.len() > LONGEST_NAME;
            let name =
                if is_long { format!("#{id}.{}", self.columns.len()) } else { value.clone() };
            shown.push(if is_long { format!("{value} AS {name}") } else { value });
            self.columns.push(name);
        }
        self.with("computes", shown.join(", "))
    }

    fn keyed(self, keys: String, state: Option<State>) -> Operator {
        let exchange = if keys.is_empty() { "to one worker".into() } else { format!("by {keys}") };
        Operator { exchange: Some(exchange), state, ..self }
    }
}

/// One operator for each node of `plan`.
pub fn describe(plan: &Plan) -> Vec<Operator> {
    let mut all: Vec<Operator> = Vec::new();
    for (id, node) in plan.nodes.iter().enumerate() {
        let columns = |input: NodeId| &all[input].columns[..];
        let operator = match node {
            Node::Source(it) => source(it, &plan.inputs[it.input]),
            Node::Select(it) => select(id, it, columns(it.input)),
            Node::Union(branches) => Operator::new("Union", branches, columns(branches[0])),
            Node::Unnest(it) => unnest(it, columns(it.input)),
            Node::Lookup(it) => lookup(it, columns(it.input), &plan.inputs[it.reference]),
            Node::Join(it) => join(it, columns(it.left), columns(it.right)),
            Node::Group(it) => group(id, it, columns(it.input)),
            Node::Analytic(it) => analytic(id, it, columns(it.input)),
            Node::Pattern(it) => pattern(id, it, columns(it.input)),
        };
        all.push(operator);
    }
    all
}

fn source(source: &Source, input: &Input) -> Operator {
    let fields = spelling::fields(input);
    let time = source.time.as_ref().map(|(time, _)| Speller(&fields).expr(time));
    Operator::new(format!("Read {}", input.name), &[], &fields)
        .with("fields", fields.join(", "))
        .with("time", time.unwrap_or("of arrival".into()))
        .with("over", Speller(&fields).list(&source.substreams))
}

fn select(id: NodeId, select: &Select, columns: &[String]) -> Operator {
    let value = |expr: &Expr| match expr {
        Expr::Arithmetic(..) => format!("({})", Speller(columns).expr(expr)),
        _ => Speller(columns).expr(expr),
    };
    Operator::new("Select", &[select.input], &[])
        .with("where", Speller(columns).conditions(&select.conditions))
        .computes(id, select.columns.iter().map(value))
}

fn unnest(unnest: &Unnest, columns: &[String]) -> Operator {
    let (label, added) = match unnest.of_record {
        true => ("record", ["PropertyName", "PropertyValue"]),
        false => ("array", ["ArrayIndex", "ArrayValue"]),
    };
    let title = if unnest.outer { "Outer apply" } else { "Cross apply" };
    Operator::new(title, &[unnest.input], &[columns, &added.map(String::from)].concat())
        .with(label, Speller(columns).expr(&unnest.value))
}

fn prefixed(prefix: &str, columns: &[String]) -> Vec<String> {
    columns.iter().map(|column| format!("{prefix}.{column}")).collect()
}

fn equalities(keys: &[[Expr; 2]], left: &[String], right: &[String]) -> String {
    let equality =
        |[a, b]: &[Expr; 2]| format!("{} = {}", Speller(left).expr(a), Speller(right).expr(b));
    keys.iter().map(equality).collect::<Vec<_>>().join(" AND ")
}

fn lookup(lookup: &Lookup, columns: &[String], input: &Input) -> Operator {
    let fields = prefixed(&input.name, &spelling::fields(input));
    let brought = lookup.columns.iter().map(|column| Speller(&fields).expr(column));
    let joined: Vec<_> = columns.iter().cloned().chain(brought).collect();
    let title = if lookup.outer { "Outer lookup" } else { "Lookup" };
    let state = Some(State { what: format!("all of {}", input.name), time: None });
    Operator { state, ..Operator::new(title, &[lookup.input], &joined) }
        .with("reference", input.name.to_string())
        .with("fields", spelling::fields(input).join(", "))
        .with("on", equalities(&lookup.keys, columns, &fields))
        .with("where", Speller(&joined).conditions(&lookup.conditions))
}

fn join(join: &Join, left: &[String], right: &[String]) -> Operator {
    let (title, kept) = match join.kind {
        JoinKind::Inner => ("Join", left.len() + right.len()),
        JoinKind::LeftOuter => ("Left join", left.len() + right.len()),
        JoinKind::Absent => ("Absence join", left.len()),
    };
    let in_chain = left.iter().any(|column| column.starts_with("right."));
    let right =
        prefixed(&if in_chain { format!("#{}", join.right) } else { "right".into() }, right);
    let (joined, (least, most)) = ([left, &right].concat(), join.range);
    let keys: Vec<_> = join.keys.iter().map(|[key, _]| key.clone()).collect();
    let range =
        format!("right less left from {} to {}", format_duration(least), format_duration(most));
    Operator::new(title, &[join.left, join.right], &joined[..kept])
        .with("on", equalities(&join.keys, left, &right))
        .with("time", range)
        .with("where", Speller(&joined).conditions(&join.conditions))
        .keyed(Speller(left).list(&keys), State::of("rows", most.max(least.saturating_neg())))
}

fn group(id: NodeId, group: &Group, columns: &[String]) -> Operator {
    let (speller, time) = (Speller(columns), format_duration);
    let (window, keys, state) = match group.window {
        Window::Hopping { size, hop, offset } => {
            let moved =
                if offset == 0 { "".into() } else { format!(", offset by {}", time(offset)) };
            let window = match size == hop {
                true => format!("tumbling, {}{moved}", time(size)),
                false => format!("hopping, {} every {}{moved}", time(size), time(hop)),
            };
            (window, &group.keys[..], State::of("each group's totals for each pane", size))
        }
        Window::Sliding(size) => (
            format!("sliding, {}", time(size)),
            &group.keys[..],
            State::of("each group's rows", size),
        ),
        Window::Session { timeout, max, partition } => (
            format!("session, ended by a gap of {} or cut after {}", time(timeout), time(max)),
            &group.keys[..partition],
            State::of("open sessions", max.saturating_mul(2)),
        ),
        Window::Snapshot => ("snapshot".into(), &group.keys[..], State::of("groups", 0)),
    };
    let calls = group.calls.iter().map(|call| speller.aggregate(call));
    let mut operator = Operator::new("Group", &[group.input], &[])
        .with("window", window)
        .computes(id, group.keys.iter().map(|key| speller.expr(key)).chain(calls))
        .keyed(speller.list(keys), state);
    if let (Window::Hopping { .. }, Some(exchange)) = (group.window, &mut operator.exchange) {
        *exchange += ", after each worker has folded its rows into panes";
    }
    operator
}

fn analytic(id: NodeId, analytic: &Analytic, columns: &[String]) -> Operator {
    let speller = Speller(columns);
    let (call, kept) = match &analytic.call {
        AnalyticCall::Lag { value, offset, default } => {
            let (value, default) = (speller.expr(value), speller.expr(default));
            let call = match offset {
                0 => format!("LAST({value}, {default})"),
                _ => format!("LAG({value}, {offset}, {default})"),
            };
            (call, "each partition's latest values")
        }
        AnalyticCall::IsFirst => ("ISFIRST".into(), "each partition's first row"),
        AnalyticCall::Aggregate(call) => (speller.aggregate(call), "each partition's values"),
        AnalyticCall::Anomaly { value, detector } => {
            (format!("{:?}({})", detector.mode, speller.expr(value)), "each partition's values")
        }
    };
    Operator::new("Analytic", &[analytic.input], columns)
        .computes(id, [call])
        .with("when", speller.conditions(analytic.when.as_slice()))
        .keyed(speller.list(&analytic.partition), State::of(kept, analytic.duration))
}

fn pattern(id: NodeId, pattern: &Pattern, columns: &[String]) -> Operator {
    let registers = pattern.registers.iter().map(|Register { variable, keep, value }| {
        format!("{keep:?}({}.{})", pattern.variables[*variable].name, Speller(columns).expr(value))
    });
    let operator = Operator::new("Match", &[pattern.input], &[])
        .with("pattern", spelling::term(&pattern.term, &pattern.variables))
        .computes(id, registers.chain(["Classifier()".into()]));
    let rule = |it: &Variable| {
        Some(format!("{} AS {}", it.name, Speller(&operator.columns).expr(it.condition.as_ref()?)))
    };
    let rules: Vec<_> = pattern.variables.iter().filter_map(rule).collect();
    let state = State::of("rows and partial matches", pattern.duration);
    operator
        .with("define", rules.join(", "))
        .keyed(Speller(columns).list(&pattern.partition), state)
}
