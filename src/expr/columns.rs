//! Evaluating an expression on many rows at once.
//!
//! Invariant: the values and faults are those of [`Expr::eval`] on each row. Typed columns take
//! tight loops; whenever one of those meets a fault, the general loop runs instead and names it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::cast::Number;
use super::operators::may_spell_number;
use super::records::{FieldFinder, RecordMaker};
use super::{Arithmetic, BatchRow, Comparison, Context, Expr, Fault, Unary, cast};
use crate::data::{Batch, Column, Texts, Timestamp, Type, Value, ValueRef, key};

/// The first fault of each row that failed, by its index in the batch.
pub type Faults = BTreeMap<u32, Fault>;

/// Evaluates expressions on the rows of a batch that have passed the conditions so far.
pub struct Evaluator<'a> {
    batch: &'a Batch,
    context: &'a Context,
    /// `None` while every row is still in.
    selection: Option<Vec<u32>>,
    faults: Faults,
}

impl<'a> Evaluator<'a> {
    /// Starts with every row of `batch`.
    pub fn new(batch: &'a Batch, context: &'a Context) -> Evaluator<'a> {
        Evaluator { batch, context, selection: None, faults: Faults::new() }
    }

    /// Keeps only the rows for which `condition` is true.
    pub fn filter(&mut self, condition: &Expr) {
        let mut outcomes = self.column(condition);
        if !matches!(*outcomes, Column::Bit(_)) {
            outcomes = Arc::new(self.lift(condition, |at| {
                cast::truth(outcomes.get(at)).map(|truth| Value::Bit(truth == Some(true)))
            }));
        }
        let (mut kept, mut count) = (vec![0; self.len()], 0);
        let mut judge = |at: usize, passes: bool| {
            kept[count] = self.row(at);
            count += usize::from(passes);
        };
        match &*outcomes {
            Column::Bit(bits) => bits.iter().enumerate().for_each(|(at, bit)| judge(at, *bit)),
            _ => (0..self.len())
                .for_each(|at| judge(at, matches!(outcomes.get(at), ValueRef::Bit(true)))),
        }
        kept.truncate(count);
        if !self.faults.is_empty() {
            kept.retain(|row| !self.faults.contains_key(row));
        }
        self.selection = (kept.len() < self.batch.len()).then_some(kept);
    }

    /// The rows still in, with `exprs` as their columns, less those on which something failed.
    pub fn project(mut self, exprs: &[Expr]) -> (Batch, Faults) {
        let columns = exprs.iter().map(|expr| self.column(expr)).collect();
        let mut result = match &self.selection {
            Some(rows) => Batch { columns, ..self.batch.with_columns(vec![]).take(rows) },
            None => self.batch.with_columns(columns),
        };
        if !self.faults.is_empty() {
            let sound = |at: &u32| !self.faults.contains_key(&self.row(*at as usize));
            result = result.take(&(0..self.len() as u32).filter(sound).collect::<Vec<_>>());
        }
        (result, self.faults)
    }

    /// The rows still in.
    pub fn rows(&self) -> impl Iterator<Item = u32> {
        (0..self.len()).map(|at| self.row(at))
    }

    /// The rows on which something has failed.
    pub fn failed_rows(&self) -> impl Iterator<Item = u32> {
        self.faults.keys().copied()
    }

    fn len(&self) -> usize {
        self.selection.as_ref().map_or(self.batch.len(), Vec::len)
    }

    #[inline]
    fn row(&self, at: usize) -> u32 {
        self.selection.as_ref().map_or(at as u32, |rows| rows[at])
    }

    /// One value for each row still in; NULL where it failed.
    fn column(&mut self, expr: &Expr) -> Arc<Column> {
        let (batch, context, len) = (self.batch, self.context, self.len());
        Arc::new(match expr {
            Expr::Literal(value) => Column::Constant(value.clone()),
            Expr::Column(index) => match &self.selection {
                Some(rows) => batch.columns[*index].take(rows),
                None => return batch.columns[*index].clone(),
            },
            Expr::Timestamp => {
                Column::Time((0..len).map(|at| batch.times[self.row(at) as usize]).collect())
            }
            Expr::Unary(op, x, _) => {
                let x = self.column(x);
                if leaves_unchanged(*op, &x) {
                    return x;
                }
                unary(*op, &x, context)
                    .unwrap_or_else(|| self.lift(expr, |at| op.apply(x.get(at), context)))
            }
            Expr::Arithmetic(op, pair, _) => {
                let (a, b) = (self.column(&pair[0]), self.column(&pair[1]));
                let [x, y] = operands(&a, &b);
                arithmetic(*op, &x, &y, len)
                    .unwrap_or_else(|| self.lift(expr, |at| op.apply(a.get(at), b.get(at))))
            }
            Expr::Compare(op, pair, _) => {
                let (a, b) = (self.column(&pair[0]), self.column(&pair[1]));
                let [x, y] = operands(&a, &b);
                compare(*op, &x, &y, len).unwrap_or_else(|| {
                    self.lift(expr, |at| op.apply(a.get(at), b.get(at), context).map(Into::into))
                })
            }
            Expr::Field(record, name, _) => {
                // Records are costly to copy, so those that are a column are read where they are.
                let (records, rows) = match **record {
                    Expr::Column(index) => (batch.columns[index].clone(), self.selection.as_ref()),
                    _ => (self.column(record), None),
                };
                let (mut finder, mut fields) = (FieldFinder::new(name), Column::with_capacity(len));
                for at in 0..len {
                    fields
                        .push(finder.find(records.get(rows.map_or(at, |rows| rows[at] as usize))));
                }
                fields
            }
            Expr::Call(function, arguments, _) => {
                let operand = |(at, argument)| {
                    let own = self.column(argument);
                    let is_spelt = function.takes_time(at) && matches!(*own, Column::Text(_));
                    let times = is_spelt.then(|| unary(Unary::Cast(Type::Time), &own, context));
                    times.flatten().map_or(own, Arc::new)
                };
                let operands: Vec<_> = arguments.iter().enumerate().map(operand).collect();
                self.strict(expr, &operands, |values| function.call(values, context))
            }
            Expr::Record(record) => {
                let operands: Vec<_> =
                    record.items().iter().map(|item| self.column(&item.value)).collect();
                let mut maker = RecordMaker::default();
                self.strict(expr, &operands, |values| Ok(maker.make(record, values)))
            }
            // These skip some operands on some rows, or gain nothing from columns.
            _ => {
                let selection = self.selection.clone();
                let row = |at| selection.as_ref().map_or(at, |rows: &Vec<u32>| rows[at] as usize);
                self.lift(expr, |at| expr.eval(&BatchRow(batch, row(at)), context))
            }
        })
    }

    /// Lifts a function of all the operands of `expr`.
    fn strict(
        &mut self,
        expr: &Expr,
        operands: &[Arc<Column>],
        mut function: impl FnMut(&[ValueRef<'_>]) -> Result<Value, Fault>,
    ) -> Column {
        let (mut values, mut varying) = (vec![ValueRef::Null; operands.len()], Vec::new());
        for (index, column) in operands.iter().enumerate() {
            match &**column {
                Column::Constant(value) => values[index] = value.view(),
                column => varying.push((index, column)),
            }
        }
        self.lift(expr, |at| {
            varying.iter().for_each(|(index, column)| values[*index] = column.get(at));
            function(&values)
        })
    }

    /// The general loop. A row that has failed already is not evaluated again.
    #[inline]
    fn lift(
        &mut self,
        expr: &Expr,
        mut value: impl FnMut(usize) -> Result<Value, Fault>,
    ) -> Column {
        let mut column = Column::with_capacity(self.len());
        for at in 0..self.len() {
            if !self.faults.is_empty() && self.faults.contains_key(&self.row(at)) {
                column.push(ValueRef::Null);
                continue;
            }
            // A result is read where it was written: moving it first would stall the processor.
            match value(at) {
                Ok(Value::Int(int)) => column.push(ValueRef::Int(int)),
                Ok(Value::Float(float)) => column.push(ValueRef::Float(float)),
                Ok(Value::Bit(bit)) => column.push(ValueRef::Bit(bit)),
                Ok(Value::Text(ref text)) => column.push(ValueRef::Text(text)),
                Ok(other) => column.push_owned(other),
                Err(fault) => {
                    self.faults.insert(self.row(at), fault.at(expr.span()));
                    column.push(ValueRef::Null);
                }
            }
        }
        column
    }
}

fn leaves_unchanged(op: Unary, x: &Column) -> bool {
    match (op, x) {
        (Unary::Cast(to) | Unary::TryCast(to), Column::Text(_)) => to == Type::Text,
        (Unary::Cast(to) | Unary::TryCast(to), Column::Float(_)) => to == Type::Float,
        (Unary::Cast(to) | Unary::TryCast(to), Column::Int(_)) => to == Type::Int,
        (Unary::Cast(to) | Unary::TryCast(to), Column::Time(_)) => to == Type::Time,
        (Unary::Number | Unary::Orderable | Unary::JoinKey, Column::Int(_) | Column::Float(_)) => {
            true
        }
        (Unary::JoinKey, Column::Text(texts)) => !texts.iter().any(may_spell_number),
        _ => false,
    }
}

fn unary(op: Unary, x: &Column, context: &Context) -> Option<Column> {
    match (op, x) {
        (_, Column::Constant(x)) => op.apply(x.view(), context).ok().map(Column::Constant),
        (Unary::Cast(Type::Time), Column::Text(texts)) => times(texts, context).map(Column::Time),
        (Unary::Cast(Type::Float) | Unary::Orderable, Column::Text(texts)) => {
            try_map(texts.iter(), |text| Number::parse(text).map(Number::float)).map(Column::Float)
        }
        (Unary::Number, Column::Text(texts)) => numbers(texts),
        (Unary::Cast(Type::Float) | Unary::TryCast(Type::Float), Column::Int(ints)) => {
            Some(Column::Float(ints.iter().map(|int| *int as f64).collect()))
        }
        _ => None,
    }
}

/// The datetimes that these texts spell, if they all do. In a busy stream many repeat the one before.
fn times(texts: &Texts, context: &Context) -> Option<Vec<Timestamp>> {
    let (mut parse, mut last) = (context.dates.parser(), None);
    try_map(0..texts.iter().len(), |row| match last {
        Some((text, time)) if key::same_bytes(text, texts.bytes(row)) => Some(time),
        _ => parse(texts.get(row)).inspect(|time| last = Some((texts.bytes(row), *time))),
    })
}

/// The numbers that these texts spell, if they all do.
fn numbers(texts: &Texts) -> Option<Column> {
    let mut numbers = Column::with_capacity(texts.iter().len());
    for text in texts.iter() {
        match Number::parse(text)? {
            Number::Int(int) => numbers.push(ValueRef::Int(int)),
            Number::Float(float) => numbers.push(ValueRef::Float(float)),
        }
    }
    Some(numbers)
}

/// Text that is computed with or compared to numbers stands for the numbers that it spells.
fn operands(a: &Arc<Column>, b: &Arc<Column>) -> [Arc<Column>; 2] {
    let converted = |own: &Arc<Column>, other: &Column| match (&**own, other) {
        (
            Column::Text(texts),
            Column::Int(_) | Column::Float(_) | Column::Constant(Value::Int(_) | Value::Float(_)),
        ) => numbers(texts).map_or_else(|| own.clone(), Arc::new),
        _ => own.clone(),
    };
    [converted(a, b), converted(b, a)]
}

fn arithmetic(op: Arithmetic, a: &Column, b: &Column, len: usize) -> Option<Column> {
    if let Some((a, b)) = ints(a, len).zip(ints(b, len)) {
        return try_map(a.iter().zip(&*b), |(a, b)| op.on_ints(*a, *b).ok()).map(Column::Int);
    }
    let (a, b) = floats(a, len).zip(floats(b, len))?;
    let results: Vec<_> = a.iter().zip(&*b).map(|(a, b)| op.on_floats(*a, *b)).collect();
    results.iter().all(|float| float.is_finite()).then_some(Column::Float(results))
}

fn compare(op: Comparison, a: &Column, b: &Column, len: usize) -> Option<Column> {
    fn each<T: PartialOrd>(op: Comparison, a: &[T], b: &[T]) -> Column {
        Column::Bit(a.iter().zip(b).map(|(a, b)| op.holds(a < b, a > b)).collect())
    }
    if let (Column::Text(texts), Column::Constant(Value::Text(text))) = (a, b)
        && matches!(op, Comparison::Equal | Comparison::NotEqual)
    {
        let same = |row| key::same_bytes(texts.bytes(row), text.as_bytes());
        return Some(Column::Bit(
            (0..len).map(|row| same(row) == (op == Comparison::Equal)).collect(),
        ));
    }
    match ints(a, len).zip(ints(b, len)) {
        Some((a, b)) => Some(each(op, &a, &b)),
        None => floats(a, len).zip(floats(b, len)).map(|(a, b)| each(op, &a, &b)),
    }
}

fn ints(column: &Column, len: usize) -> Option<std::borrow::Cow<'_, [i64]>> {
    match column {
        Column::Int(ints) => Some(ints.into()),
        Column::Constant(Value::Int(int)) => Some(vec![*int; len].into()),
        _ => None,
    }
}

fn floats(column: &Column, len: usize) -> Option<std::borrow::Cow<'_, [f64]>> {
    match column {
        Column::Float(floats) => Some(floats.into()),
        Column::Constant(Value::Float(float)) => Some(vec![*float; len].into()),
        _ => Some(ints(column, len)?.iter().map(|&int| int as f64).collect()),
    }
}

/// Unlike collecting into an `Option`, this allocates once.
#[inline]
fn try_map<T, U>(
    items: impl ExactSizeIterator<Item = T>,
    mut map: impl FnMut(T) -> Option<U>,
) -> Option<Vec<U>> {
    let mut results = Vec::with_capacity(items.len());
    for item in items {
        results.push(map(item)?);
    }
    Some(results)
}
