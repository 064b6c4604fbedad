//! From decoded events to the rows of source nodes: declared types, then `TIMESTAMP BY`.
//!
//! This runs on the worker that decoded the events, before they enter the dataflow, because
//! whoever drives the input needs their times to set the watermark.

use std::sync::Arc;

use super::{Program, Reason, Reject};
use crate::data::{Batch, Column, Name, Record, Timestamp, Type, Value, ValueRef, same_name};
use crate::expr::{Compat, Context, Evaluator, Expr, Fault, Faults, Unary, cast};
use crate::plan::{Node, NodeId};

impl Program {
    /// Gives events the columns and types that the plan expects of `input`.
    ///
    /// `events` has a column for each of the input's [paths](Self::paths), and `missing` lists for
    /// each the rows that lack it. Columns for the fields of metadata may follow; else they are NULL.
    pub fn conform(
        &self,
        input: usize,
        events: &Batch,
        missing: &[Vec<u32>],
        rejects: &mut Vec<Reject>,
    ) -> Batch {
        let context = Context { dates: self.dates[input].clone(), compat: self.plan.compat };
        let input = &self.plan.inputs[input];
        let (mut decoded, mut faults) = (events.columns.iter().zip(missing), Faults::new());
        let mut conform = |path: &[Name], (column, missing): (&Arc<Column>, &Vec<u32>)| {
            let column = as_read_at(context.compat, column);
            match (path, &input.declared[..]) {
                ([name], all) if let Some(own) = all.iter().find(|(n, _)| same_name(n, name)) => {
                    let lacks =
                        || Fault::new(format!("the declared column `{}` is missing", own.0));
                    for row in missing {
                        faults.entry(*row).or_insert_with(lacks);
                    }
                    declared_column(&column, events.len(), own, &context, &mut faults)
                }
                ([], all @ [_, ..]) => {
                    let event = |row| declared_record(column.get(row), all, &context);
                    Arc::new((0..events.len()).map(event).collect())
                }
                _ => column,
            }
        };
        let mut metadata = events.columns.iter().skip(missing.len()).cloned();
        let columns = (input.fields.iter())
            .map(|field| match (!field.in_metadata).then(|| decoded.next()).flatten() {
                Some(column) => conform(&field.path, column),
                None => metadata.next().unwrap_or_else(|| Arc::new(Column::Constant(Value::Null))),
            })
            .collect();
        self.without(events.with_columns(columns), faults, Reason::Schema, rejects)
    }

    /// The rows of a source node, from the conformed events of its input. With `OVER`, the keys of
    /// the substreams follow the node's own columns.
    pub fn stamp(&self, id: NodeId, events: &Batch, rejects: &mut Vec<Reject>) -> Batch {
        let Node::Source(source) = &self.plan.nodes[id] else { return events.clone() };
        let Some((time, span)) = &source.time else { return events.clone() };
        let own = (0..events.columns.len()).map(Expr::Column);
        let time = Expr::Unary(Unary::Cast(Type::Time), Box::new(time.clone()), *span);
        let exprs: Vec<_> = own.chain(source.substreams.iter().cloned()).chain([time]).collect();
        let (rows, faults) = Evaluator::new(events, &self.contexts[id]).project(&exprs);
        self.report(events, faults, Reason::Timestamp, rejects);

        let mut nulls = Faults::new();
        for (at, column) in rows.columns.iter().enumerate().skip(events.columns.len()) {
            let (what, span) = match source.substreams.get(at - events.columns.len()) {
                Some(key) => ("a key of OVER", key.span()),
                None => ("the timestamp", Some(*span)),
            };
            for row in column.null_rows(rows.len()) {
                nulls.insert(row, Fault::new(format!("{what} is missing or NULL")).at(span));
            }
        }
        let mut rows = self.without(rows, nulls, Reason::Timestamp, rejects);
        let times = match rows.columns.pop().map(Arc::unwrap_or_clone) {
            Some(Column::Time(times)) => times,
            Some(Column::Constant(Value::Time(time))) => vec![time; rows.len()],
            _ => return Batch { columns: rows.columns, ..Batch::default() },
        };
        Batch { times: Arc::new(times), ..rows }
    }

    fn without(
        &self,
        batch: Batch,
        faults: Faults,
        reason: Reason,
        rejects: &mut Vec<Reject>,
    ) -> Batch {
        if faults.is_empty() {
            return batch;
        }
        let sound = batch.filter(|row| !faults.contains_key(&(row as u32)));
        self.report(&batch, faults, reason, rejects);
        sound
    }
}

fn declared_column(
    column: &Column,
    rows: usize,
    (name, kind): &(Name, Type),
    context: &Context,
    faults: &mut Faults,
) -> Arc<Column> {
    let convert = |row: usize| {
        declared_value(column.get(row), *kind, context).unwrap_or_else(|fault| {
            let cause = format!("{fault}, but `{name}` is declared as {}", kind.name());
            faults.entry(row as u32).or_insert(Fault::new(cause));
            Value::Null
        })
    };
    Arc::new((0..rows).map(convert).collect())
}

/// A value that does not convert is left NULL: its own column sets the event aside.
fn declared_record(event: ValueRef<'_>, declared: &[(Name, Type)], context: &Context) -> Value {
    let ValueRef::Record(record) = event else { return event.to_value() };
    let convert =
        |(name, value): (&Name, &Value)| match declared.iter().find(|d| same_name(&d.0, name)) {
            Some((_, kind)) => declared_value(value.view(), *kind, context).unwrap_or_default(),
            None => value.clone(),
        };
    Record::new(record.shape().clone(), record.iter().map(convert).collect::<Vec<_>>()).into()
}

/// CSV has no other way to write NULL than an empty field, or the word under a bit.
fn declared_value(value: ValueRef<'_>, kind: Type, context: &Context) -> Result<Value, Fault> {
    match value {
        ValueRef::Text("") if kind != Type::Text => Ok(Value::Null),
        ValueRef::Text(text) if kind == Type::Bit && text.eq_ignore_ascii_case("null") => {
            Ok(Value::Null)
        }
        _ => cast::cast(value, kind, context),
    }
}

/// Levels before 1.2 type some values differently as they read them.
fn as_read_at(compat: Compat, column: &Arc<Column>) -> Arc<Column> {
    fn retype(compat: Compat, value: ValueRef<'_>) -> Value {
        let each =
            |values: &[Value]| values.iter().map(|v| retype(compat, v.view())).collect::<Vec<_>>();
        match value {
            ValueRef::Bit(bit) => Value::Int(bit.into()),
            ValueRef::Text(text)
                if compat == Compat::V1_0
                    && let Some(time) = Timestamp::from_iso(text) =>
            {
                time.into()
            }
            ValueRef::Array(array) => each(array).into(),
            ValueRef::Record(record) => {
                Record::new(record.shape().clone(), each(record.values())).into()
            }
            _ => value.to_value(),
        }
    }
    match (compat, &**column) {
        (Compat::V1_2, _)
        | (_, Column::Int(_) | Column::Float(_))
        | (Compat::V1_1, Column::Text(_)) => column.clone(),
        (_, Column::Constant(value)) => Arc::new(Column::Constant(retype(compat, value.view()))),
        _ => Arc::new((0..column.stored()).map(|row| retype(compat, column.get(row))).collect()),
    }
}
