//! Evaluating an expression on one row. This defines what every expression means.

use smallvec::SmallVec;

use super::records::RecordMaker;
use super::{Context, Expr, Fault, cast};
use crate::data::{Batch, Origin, Timestamp, Value, ValueRef};

/// What an expression can see of a row.
pub trait Row {
    /// The value of a column.
    fn column(&self, index: usize) -> ValueRef<'_>;
    /// The row's time and origin.
    fn place(&self) -> (Timestamp, Origin);
}

/// The row of a batch at an index.
pub struct BatchRow<'a>(pub &'a Batch, pub usize);

impl Row for BatchRow<'_> {
    #[inline]
    fn column(&self, index: usize) -> ValueRef<'_> {
        self.0.columns[index].get(self.1)
    }

    fn place(&self) -> (Timestamp, Origin) {
        self.0.place(self.1)
    }
}

impl Row for (&[Value], Timestamp, Origin) {
    fn column(&self, index: usize) -> ValueRef<'_> {
        self.0[index].view()
    }

    fn place(&self) -> (Timestamp, Origin) {
        (self.1, self.2)
    }
}

/// A value that is borrowed where it can be.
enum Operand<'a> {
    Borrowed(ValueRef<'a>),
    Owned(Value),
}

impl Operand<'_> {
    #[inline]
    fn view(&self) -> ValueRef<'_> {
        match self {
            Operand::Borrowed(value) => *value,
            Operand::Owned(value) => value.view(),
        }
    }
}

impl Expr {
    /// The value for `row`.
    pub fn eval(&self, row: &dyn Row, context: &Context) -> Result<Value, Fault> {
        match self {
            Expr::Literal(value) => Ok(value.clone()),
            Expr::Column(index) => Ok(row.column(*index).to_value()),
            Expr::Timestamp => Ok(Value::Time(row.place().0)),
            Expr::Origin => Ok(Value::Array(row.place().1.sortable().map(Value::Int).into())),
            Expr::Field(record, name, _) => {
                Ok(record.operand(row, context)?.view().field(name).to_value())
            }
            Expr::Record(record) => {
                let values = record.items().iter().map(|item| &item.value);
                with_operands(values, row, context, |v| Ok(RecordMaker::default().make(record, v)))
            }
            Expr::Unary(op, x, _) => op.apply(x.operand(row, context)?.view(), context),
            Expr::Arithmetic(op, pair, _) => {
                let (a, b) = (pair[0].operand(row, context)?, pair[1].operand(row, context)?);
                op.apply(a.view(), b.view())
            }
            Expr::Compare(..) | Expr::And(..) | Expr::Or(..) => {
                self.test(row, context).map(Into::into)
            }
            Expr::Case(arms, otherwise, _) => {
                for [condition, value] in arms {
                    if condition.test(row, context)? == Some(true) {
                        return value.eval(row, context);
                    }
                }
                otherwise.eval(row, context)
            }
            Expr::Coalesce(all) => (all.iter().map(|choice| choice.eval(row, context)))
                .find(|value| !matches!(value, Ok(Value::Null)))
                .unwrap_or(Ok(Value::Null)),
            Expr::Call(function, arguments, _) => {
                with_operands(arguments, row, context, |values| function.call(values, context))
            }
        }
        .map_err(|fault| fault.at(self.span()))
    }

    /// The outcome of this condition for `row`; `None` is "unknown".
    pub fn test(&self, row: &dyn Row, context: &Context) -> Result<Option<bool>, Fault> {
        match self {
            Expr::Compare(op, pair, _) => {
                let (a, b) = (pair[0].operand(row, context)?, pair[1].operand(row, context)?);
                op.apply(a.view(), b.view(), context)
            }
            Expr::And(all, _) | Expr::Or(all, _) => {
                let decisive = matches!(self, Expr::Or(..));
                let mut outcome = Some(!decisive);
                for condition in all {
                    match condition.test(row, context).map_err(|fault| fault.at(self.span()))? {
                        Some(truth) if truth == decisive => return Ok(Some(decisive)),
                        Some(_) => {}
                        None => outcome = None,
                    }
                }
                Ok(outcome)
            }
            _ => cast::truth(self.operand(row, context)?.view()),
        }
        .map_err(|fault| fault.at(self.span()))
    }

    /// The value of an expression that [is constant](Expr::is_constant).
    pub fn eval_constant(&self, context: &Context) -> Result<Value, Fault> {
        self.eval(&(&[][..], Timestamp::default(), Origin::default()), context)
    }

    #[inline]
    fn operand<'a>(&'a self, row: &'a dyn Row, context: &Context) -> Result<Operand<'a>, Fault> {
        match self {
            Expr::Literal(value) => Ok(Operand::Borrowed(value.view())),
            Expr::Column(index) => Ok(Operand::Borrowed(row.column(*index))),
            _ => self.eval(row, context).map(Operand::Owned),
        }
    }
}

fn with_operands<'a>(
    exprs: impl IntoIterator<Item = &'a Expr>,
    row: &'a dyn Row,
    context: &Context,
    then: impl FnOnce(&[ValueRef<'_>]) -> Result<Value, Fault>,
) -> Result<Value, Fault> {
    let mut operands = SmallVec::<[Operand<'_>; 4]>::new();
    for expr in exprs {
        operands.push(expr.operand(row, context)?);
    }
    then(&operands.iter().map(Operand::view).collect::<SmallVec<[_; 4]>>())
}
