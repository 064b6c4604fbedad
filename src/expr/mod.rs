//! Expressions over the columns of a row, and the registries of functions and aggregates.
//!
//! Conditions are expressions too: they give a bit, or NULL for "unknown".

pub mod aggregates;
pub mod anomaly;
pub mod cast;
mod columns;
mod fault;
pub mod functions;
mod javascript;
pub mod operators;
mod records;
mod row;

use std::sync::Arc;

pub use columns::{Evaluator, Faults};
pub use fault::Fault;
pub use operators::{Arithmetic, Comparison, Unary};
pub use records::{Item, RecordExpr};
pub use row::{BatchRow, Row};

use crate::data::{Dates, Name, Type, Value, ValueRef, same_name};
use crate::diagnostic::Span;

/// Azure Stream Analytics' compatibility level.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Compat {
    /// Column names are lower-cased, and JSON strings that spell a datetime become one.
    V1_0,
    /// Booleans are read as bigints.
    V1_1,
    /// The current level.
    #[default]
    V1_2,
}

impl std::str::FromStr for Compat {
    type Err = String;

    fn from_str(text: &str) -> Result<Compat, String> {
        match text.trim() {
            "1" | "1.0" => Ok(Compat::V1_0),
            "1.1" => Ok(Compat::V1_1),
            "1.2" => Ok(Compat::V1_2),
            _ => Err(format!("`{text}` is not a compatibility level: use 1.0, 1.1 or 1.2")),
        }
    }
}

/// What an expression may depend on besides its row.
#[derive(Clone, Debug, Default)]
pub struct Context {
    /// How text is read as a datetime.
    pub dates: Arc<Dates>,
    /// The job's compatibility level.
    pub compat: Compat,
}

/// A scalar function, ready to be called. It must give the same answer whenever it is asked again:
/// a retraction evaluates it a second time to find the row to take back.
pub trait Scalar: Send + Sync {
    /// The name to show. Two functions of one name, given equal arguments, are the same call.
    fn name(&self) -> &str;

    /// The type of every result other than NULL, where that is known beforehand.
    fn returns(&self) -> Option<Type> {
        None
    }

    /// Whether the argument at this index is converted to a number.
    fn takes_number(&self, _index: usize) -> bool {
        false
    }

    /// Whether the argument at this index is converted to a datetime.
    fn takes_time(&self, _index: usize) -> bool {
        false
    }

    /// The result for one row. NULL arguments are passed on.
    fn call(&self, arguments: &[ValueRef<'_>], context: &Context) -> Result<Value, Fault>;
}

impl PartialEq for dyn Scalar {
    fn eq(&self, other: &dyn Scalar) -> bool {
        self.name() == other.name()
    }
}

impl std::fmt::Debug for dyn Scalar {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

/// An expression. A [`Span`] marks the text to blame if that part fails on a row.
#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    /// A constant.
    Literal(Value),
    /// A column of the row.
    Column(usize),
    /// The row's time.
    Timestamp,
    /// The row's origin, as an array that sorts as origins do.
    Origin,
    /// A field of a record; NULL if there is none. Make it with [`Expr::field`].
    Field(Box<Expr>, Name, Mention),
    /// A record made of named values and of the fields of other records.
    Record(RecordExpr),
    /// An operator with one operand.
    Unary(Unary, Box<Expr>, Span),
    /// `+ - * / % & | ^`.
    Arithmetic(Arithmetic, Box<[Expr; 2]>, Span),
    /// `= <> < <= > >=`.
    Compare(Comparison, Box<[Expr; 2]>, Span),
    /// Conditions, evaluated from the left until one is false.
    And(Vec<Expr>, Span),
    /// Conditions, evaluated from the left until one is true.
    Or(Vec<Expr>, Span),
    /// The value beside the first true condition, or else the last value. No other is evaluated.
    Case(Vec<[Expr; 2]>, Box<Expr>, Span),
    /// The first value that is not NULL. Later ones are not evaluated.
    Coalesce(Vec<Expr>),
    /// A call of a scalar function.
    Call(Arc<dyn Scalar>, Vec<Expr>, Span),
}

/// Where the query names a field that it expects some event to have.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mention(pub Option<Span>);

impl PartialEq for Mention {
    fn eq(&self, _: &Mention) -> bool {
        true
    }
}

impl Expr {
    /// The constant NULL.
    pub const NULL: Expr = Expr::Literal(Value::Null);

    /// The field `name` of this expression, looked up now if this is an [`Expr::Record`].
    pub fn field(self, name: &str, mention: Mention) -> Expr {
        match self {
            Expr::Record(record) => record.field(name, mention),
            Expr::Literal(value) => Expr::Literal(value.view().field(name).to_value()),
            record => Expr::Field(Box::new(record), name.into(), mention),
        }
    }

    /// The operands, in the order that they are written.
    pub fn children(&self) -> Vec<&Expr> {
        match self {
            Expr::Literal(_) | Expr::Column(_) | Expr::Timestamp | Expr::Origin => vec![],
            Expr::Field(operand, ..) | Expr::Unary(_, operand, _) => vec![operand],
            Expr::Record(record) => record.items().iter().map(|item| &item.value).collect(),
            Expr::Arithmetic(_, pair, _) | Expr::Compare(_, pair, _) => pair.iter().collect(),
            Expr::And(all, _) | Expr::Or(all, _) => all.iter().collect(),
            Expr::Coalesce(all) | Expr::Call(_, all, _) => all.iter().collect(),
            Expr::Case(arms, otherwise, _) => arms.iter().flatten().chain([&**otherwise]).collect(),
        }
    }

    /// This expression with each operand put through `change`.
    pub fn map_children(&self, mut change: impl FnMut(&Expr) -> Expr) -> Expr {
        let mut all = |exprs: &[Expr]| exprs.iter().map(&mut change).collect::<Vec<_>>();
        match self {
            Expr::Literal(_) | Expr::Column(_) | Expr::Timestamp | Expr::Origin => self.clone(),
            Expr::And(exprs, span) => Expr::And(all(exprs), *span),
            Expr::Or(exprs, span) => Expr::Or(all(exprs), *span),
            Expr::Coalesce(exprs) => Expr::Coalesce(all(exprs)),
            Expr::Call(function, exprs, span) => Expr::Call(function.clone(), all(exprs), *span),
            Expr::Field(record, name, mention) => change(record).field(name, *mention),
            Expr::Record(record) => Expr::Record(record.map_values(change)),
            Expr::Unary(op, operand, span) => Expr::Unary(*op, Box::new(change(operand)), *span),
            Expr::Arithmetic(op, pair, span) => {
                Expr::Arithmetic(*op, Box::new(pair.each_ref().map(change)), *span)
            }
            Expr::Compare(op, pair, span) => {
                Expr::Compare(*op, Box::new(pair.each_ref().map(change)), *span)
            }
            Expr::Case(arms, otherwise, span) => {
                let arms = arms.iter().map(|arm| arm.each_ref().map(&mut change)).collect();
                Expr::Case(arms, Box::new(change(otherwise)), *span)
            }
        }
    }

    /// This expression with every outermost part that `replacement` answers for replaced.
    pub fn replace(&self, replacement: &mut impl FnMut(&Expr) -> Option<Expr>) -> Expr {
        replacement(self).unwrap_or_else(|| self.map_children(|child| child.replace(replacement)))
    }

    /// This expression with each column replaced by what `column` gives for it.
    pub fn substitute(&self, mut column: impl FnMut(usize) -> Expr) -> Expr {
        self.replace(&mut |expr| match expr {
            Expr::Column(index) => Some(column(*index)),
            _ => None,
        })
    }

    /// Whether `test` holds for this expression or any part of it.
    pub fn any(&self, test: &mut impl FnMut(&Expr) -> bool) -> bool {
        test(self) || self.children().into_iter().any(|child| child.any(test))
    }

    /// Whether this is the same for every row.
    pub fn is_constant(&self) -> bool {
        !self.any(&mut |expr| matches!(expr, Expr::Column(_) | Expr::Timestamp | Expr::Origin))
    }

    /// Whether two expressions compute the same thing, however their field names are spelt.
    pub fn same_as(&self, other: &Expr) -> bool {
        match (self, other) {
            (Expr::Field(a, x, _), Expr::Field(b, y, _)) => same_name(x, y) && a.same_as(b),
            _ => {
                let bare = |expr: &Expr| expr.map_children(|_| Expr::NULL);
                bare(self) == bare(other)
                    && self.children().iter().zip(other.children()).all(|(a, b)| a.same_as(b))
            }
        }
    }

    /// The conditions that must all hold for this one to hold.
    pub fn conjuncts(self) -> Vec<Expr> {
        match self {
            Expr::And(all, _) => all.into_iter().flat_map(Expr::conjuncts).collect(),
            condition => vec![condition],
        }
    }

    /// The text to blame for this expression's value, if it has any of its own.
    pub fn span(&self) -> Option<Span> {
        match self {
            Expr::Unary(.., span)
            | Expr::Arithmetic(.., span)
            | Expr::Compare(.., span)
            | Expr::And(_, span)
            | Expr::Or(_, span)
            | Expr::Case(.., span)
            | Expr::Call(.., span) => Some(*span),
            Expr::Field(.., mention) => mention.0,
            _ => None,
        }
    }
}
