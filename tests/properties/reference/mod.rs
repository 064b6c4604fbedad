//! The slow, obvious evaluator that the engine is held to.
//!
//! It reads a plan as the front end wrote it, has every event at hand, and works each node out from
//! its definition. It shares scalar expressions with the engine, and nothing that keeps state.

mod aggregates;
mod analytic;
mod joins;
mod patterns;
mod windows;

use std::collections::BTreeSet;

use freshet::data::{Name, Origin, Record, Timestamp, Value, key, same_name};
use freshet::expr::{self, Compat, Context, Expr, Fault, cast};
use freshet::plan::{Input, Node, Output, Plan, Select, Source, Unnest};

/// Past this many rows from one node, brute force takes too long.
const MOST_ROWS: usize = 1500;

/// A row's time and origin.
pub type Place = (Timestamp, Origin);

/// An event of a stream, or a row of reference data.
#[derive(Clone, Debug)]
pub struct Event {
    pub input: &'static str,
    pub record: Record,
    pub arrival: Timestamp,
    pub position: u64,
}

/// A row that an output gets.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Written {
    pub output: Name,
    pub place: Place,
    pub record: Value,
}

/// All that a query gives.
#[derive(Debug, Default)]
pub struct Answer {
    /// By output, then in order of time and origin.
    pub rows: Vec<Written>,
    /// The rows that some node set aside.
    pub rejects: BTreeSet<Place>,
}

/// What `plan` gives for `events`, or `None` if that is too much to work out.
pub fn evaluate(plan: &Plan, events: &[Event]) -> Option<Answer> {
    let context = Context { compat: plan.compat, ..Context::default() };
    let mut evaluator = Evaluator { plan, events, context, rejects: BTreeSet::new() };
    let mut results: Vec<Vec<Row>> = Vec::new();
    for node in &plan.nodes {
        let mut rows = evaluator.node(node, &results);
        if rows.len() > MOST_ROWS {
            return None;
        }
        rows.sort_by_key(Row::place);
        let twins = rows.windows(2).find(|pair| pair[0].place() == pair[1].place());
        assert!(twins.is_none(), "two rows have one time and origin: {twins:?}");
        results.push(rows);
    }
    let mut rows: Vec<_> = (plan.outputs.iter())
        .flat_map(|output| results[output.node].iter().map(|row| written(output, row)))
        .collect();
    rows.sort();
    Some(Answer { rows, rejects: evaluator.rejects })
}

fn written(output: &Output, row: &Row) -> Written {
    let record = match &output.columns {
        Some(names) => Record::new(names.iter().cloned().collect(), row.values.clone()).into(),
        None => row.values[0].clone(),
    };
    Written { output: output.name.clone(), place: row.place(), record }
}

#[derive(Clone, Debug)]
struct Row {
    values: Vec<Value>,
    time: Timestamp,
    origin: Origin,
}

impl Row {
    fn place(&self) -> Place {
        (self.time, self.origin)
    }

    fn extended(&self, more: impl IntoIterator<Item = Value>, origin: Origin) -> Row {
        Row { values: self.values.iter().cloned().chain(more).collect(), time: self.time, origin }
    }
}

impl expr::Row for Row {
    fn column(&self, index: usize) -> freshet::data::ValueRef<'_> {
        self.values[index].view()
    }

    fn place(&self) -> Place {
        (self.time, self.origin)
    }
}

fn as_read_at(level: Compat, value: &Value) -> Value {
    match value {
        Value::Bit(bit) if level < Compat::V1_2 => Value::Int((*bit).into()),
        Value::Text(text) if level == Compat::V1_0 => {
            Timestamp::from_iso(text).map_or(value.clone(), Value::Time)
        }
        Value::Array(array) => Value::Array(array.iter().map(|v| as_read_at(level, v)).collect()),
        Value::Record(record) => Value::Record(
            record.iter().map(|(name, value)| (name.clone(), as_read_at(level, value))).collect(),
        ),
        _ => value.clone(),
    }
}

fn same_key(a: &[Value], b: &[Value]) -> bool {
    a.iter().zip(b).all(|(a, b)| key::same(a.view(), b.view()))
}

/// The items of each key, in the order that they came.
fn split_by<T>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> &[Value]) -> Vec<Vec<T>> {
    let mut parts: Vec<Vec<T>> = Vec::new();
    for item in items {
        match parts.iter_mut().find(|part| same_key(key(&part[0]), key(&item))) {
            Some(part) => part.push(item),
            None => parts.push(vec![item]),
        }
    }
    parts
}

struct Evaluator<'a> {
    plan: &'a Plan,
    events: &'a [Event],
    context: Context,
    rejects: BTreeSet<Place>,
}

impl Evaluator<'_> {
    /// The rows of `node`, given those of the nodes before it in order of time and origin.
    fn node(&mut self, node: &Node, rows: &[Vec<Row>]) -> Vec<Row> {
        match node {
            Node::Source(source) => self.source(source),
            Node::Select(select) => self.select(select, &rows[select.input]),
            Node::Union(branches) => (branches.iter().zip(0..))
                .flat_map(|(branch, index)| {
                    rows[*branch].iter().map(move |row| row.extended([], row.origin.child(index)))
                })
                .collect(),
            Node::Unnest(unnest) => self.unnest(unnest, &rows[unnest.input]),
            Node::Lookup(lookup) => self.lookup(lookup, &rows[lookup.input]),
            Node::Join(join) => self.join(join, &rows[join.left], &rows[join.right]),
            Node::Group(group) => self.group(group, &rows[group.input]),
            Node::Analytic(analytic) => self.analytic(analytic, &rows[analytic.input]),
            Node::Pattern(pattern) => self.pattern(pattern, &rows[pattern.input]),
        }
    }

    /// The result of `work`. If it fails, the row at `place` is set aside.
    fn attempt<T>(
        &mut self,
        place: Place,
        work: impl FnOnce(&Self) -> Result<T, Fault>,
    ) -> Option<T> {
        let result = work(self).ok();
        if result.is_none() {
            self.rejects.insert(place);
        }
        result
    }

    /// The result of `work` for each row on which it does not fail.
    fn each<'r, T>(
        &mut self,
        rows: &'r [Row],
        work: impl Fn(&Self, &'r Row) -> Result<T, Fault>,
    ) -> Vec<T> {
        rows.iter().filter_map(|row| self.attempt(row.place(), |this| work(this, row))).collect()
    }

    fn values<'e>(
        &self,
        exprs: impl IntoIterator<Item = &'e Expr>,
        row: &Row,
    ) -> Result<Vec<Value>, Fault> {
        exprs.into_iter().map(|expr| expr.eval(row, &self.context)).collect()
    }

    fn passes<'e>(
        &self,
        conditions: impl IntoIterator<Item = &'e Expr>,
        row: &Row,
    ) -> Result<bool, Fault> {
        for condition in conditions {
            if condition.test(row, &self.context)? != Some(true) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The events of an input at their arrival times, each as its payload and its metadata.
    fn read(&mut self, input: usize) -> Vec<Row> {
        let input = &self.plan.inputs[input];
        (self.events.iter().filter(|event| same_name(event.input, &input.name)))
            .filter_map(|event| {
                let (time, origin) = (event.arrival, Origin::event(event.position));
                let record = self.attempt((time, origin), |this| this.typed(input, event))?;
                Some(Row { values: vec![record.into(), Value::Null], time, origin })
            })
            .collect()
    }

    fn typed(&self, input: &Input, event: &Event) -> Result<Record, Fault> {
        if input.declared.iter().any(|(name, _)| event.record.get(name).is_none()) {
            return Err(Fault::new("a declared column is missing"));
        }
        (event.record.iter())
            .map(|(name, value)| {
                let value = as_read_at(self.plan.compat, value);
                let value = match input.declared.iter().find(|(own, _)| same_name(own, name)) {
                    Some((_, kind)) => cast::cast(value.view(), *kind, &self.context)?,
                    None => value,
                };
                Ok((name.clone(), value))
            })
            .collect()
    }

    fn source(&mut self, source: &Source) -> Vec<Row> {
        let events = self.read(source.input);
        self.each(&events, |this, row| {
            let time = match &source.time {
                Some((time, _)) => {
                    cast::time(time.eval(row, &this.context)?.view(), &this.context)?
                }
                None => row.time,
            };
            match this.values(&source.substreams, row)?.iter().any(Value::is_null) {
                true => Err(Fault::new("the key of a substream is NULL")),
                false => Ok(Row { time, ..row.clone() }),
            }
        })
    }

    fn select(&mut self, select: &Select, rows: &[Row]) -> Vec<Row> {
        let selected = self.each(rows, |this, row| {
            if !this.passes(&select.conditions, row)? {
                return Ok(None);
            }
            Ok(Some(Row { values: this.values(&select.columns, row)?, ..*row }))
        });
        selected.into_iter().flatten().collect()
    }

    fn unnest(&mut self, unnest: &Unnest, rows: &[Row]) -> Vec<Row> {
        let unnested = self.each(rows, |this, row| {
            let mut parts: Vec<[Value; 2]> = match unnest.value.eval(row, &this.context)? {
                Value::Null => vec![],
                Value::Record(record) if unnest.of_record => {
                    record.iter().map(|(name, part)| [name.clone().into(), part.clone()]).collect()
                }
                Value::Array(array) if !unnest.of_record => (0..)
                    .zip(array.iter())
                    .map(|(at, part)| [Value::Int(at), part.clone()])
                    .collect(),
                _ => return Err(Fault::new("the value has no such parts")),
            };
            if parts.is_empty() && unnest.outer {
                parts.push([Value::Null, Value::Null]);
            }
            let child = |(part, index)| row.extended(part, row.origin.child(index));
            Ok(parts.into_iter().zip(0..).map(child).collect::<Vec<_>>())
        });
        unnested.concat()
    }
}
