//! A script as it was written, before any name is resolved.

use crate::data::{Name, Type, Value, same_name};
use crate::diagnostic::Span;
use crate::expr::{Arithmetic, Comparison, Unary};
use crate::plan::Term;

#[derive(Clone)]
pub struct Ident {
    pub name: Name,
    pub span: Span,
}

impl Ident {
    pub fn is(&self, name: &str) -> bool {
        same_name(&self.name, name)
    }
}

#[derive(Default)]
pub struct Script {
    pub tables: Vec<Table>,
    pub parts: Vec<Part>,
}

/// `CREATE TABLE`.
pub struct Table {
    pub name: Ident,
    pub columns: Vec<(Ident, Type)>,
}

pub enum Part {
    Step(Ident, Query),
    Statement(Query),
}

/// The branches of a `UNION`, however they were bracketed. There is at least one.
pub type Query = Vec<Select>;

pub struct Select {
    /// The word `SELECT`.
    pub span: Span,
    pub distinct: bool,
    pub items: Vec<Item>,
    pub into: Option<Ident>,
    pub from: From,
    pub pattern: Option<Box<Match>>,
    pub filter: Option<Expr>,
    pub groups: Vec<Expr>,
    pub having: Option<Expr>,
}

/// One item of a select list.
pub struct Item {
    pub value: Expr,
    pub alias: Option<Ident>,
}

/// A source, and what is joined or applied to it, from the left.
pub struct From {
    pub first: Box<Source>,
    pub links: Vec<Link>,
}

pub struct Source {
    pub rows: Rows,
    pub alias: Option<Ident>,
    pub timing: Option<Timing>,
    pub partition: Vec<Expr>,
    pub span: Span,
}

pub enum Rows {
    Named(Ident),
    Query(Query),
}

/// `TIMESTAMP BY time OVER substreams`.
pub struct Timing {
    pub time: Expr,
    pub substreams: Vec<Expr>,
}

pub enum Link {
    Join(Join),
    Apply(Apply),
}

pub struct Join {
    pub outer: bool,
    pub right: From,
    pub on: Expr,
}

pub struct Apply {
    pub outer: bool,
    pub of_record: bool,
    pub value: Expr,
    pub alias: Ident,
}

/// `MATCH_RECOGNIZE`.
pub struct Match {
    pub partition: Vec<Expr>,
    pub limit: Duration,
    pub measures: Vec<Item>,
    pub term: Term,
    /// The variables that `term` numbers. A `.` is named `.`.
    pub variables: Vec<Ident>,
    pub definitions: Vec<(Ident, Expr)>,
    pub alias: Option<Ident>,
    pub span: Span,
}

/// The brackets after `LIMIT DURATION`.
pub struct Duration {
    pub unit: Expr,
    pub count: Expr,
}

pub struct Expr {
    pub form: Form,
    pub span: Span,
    /// The levels of the tree from here down.
    pub height: usize,
}

pub enum Form {
    Literal(Value),
    /// Names with dots between them.
    Path(Vec<Ident>),
    /// `*`, or `value.*`.
    Star(Option<Box<Expr>>),
    /// A field of something other than a path.
    Field(Box<Expr>, Ident),
    /// `System.Timestamp()`.
    Timestamp,
    /// `System.Window()`.
    Window,
    Unary(Unary, Box<Expr>),
    /// `CAST` or `TRY_CAST`, as it was spelt.
    Cast(Ident, Unary, Box<Expr>),
    Arithmetic(Arithmetic, Box<[Expr; 2]>),
    Compare(Comparison, Box<[Expr; 2]>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Between(Box<[Expr; 3]>),
    In(Box<Expr>, Vec<Expr>),
    Like(Box<[Expr; 2]>),
    Case(Box<Case>),
    Call(Box<Call>),
}

pub struct Case {
    pub subject: Option<Expr>,
    pub arms: Vec<[Expr; 2]>,
    pub otherwise: Option<Expr>,
}

/// A call of a function of any kind, or a window.
pub struct Call {
    pub prefix: Option<Ident>,
    pub name: Ident,
    pub distinct: bool,
    pub arguments: Vec<Expr>,
    pub over: Over,
}

/// What stands in `OVER (...)`. All is empty if there is none.
#[derive(Default)]
pub struct Over {
    pub span: Option<Span>,
    pub partition: Vec<Expr>,
    /// Each key, and whether it is descending.
    pub order: Vec<(Expr, bool)>,
    pub limit: Option<Duration>,
    pub when: Option<Expr>,
}

impl Call {
    /// Whether this calls the built-in `name`.
    pub fn is(&self, name: &str) -> bool {
        self.prefix.is_none() && self.name.is(name)
    }
}

impl Expr {
    /// The name, if this is a single one.
    pub fn as_name(&self) -> Option<&Ident> {
        match &self.form {
            Form::Path(path) if path.len() == 1 => path.first(),
            _ => None,
        }
    }

    pub fn as_call(&self) -> Option<&Call> {
        match &self.form {
            Form::Call(call) => Some(call),
            _ => None,
        }
    }

    /// Visits this expression and, wherever `visit` answers true, the parts of it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr) -> bool) {
        if visit(self) {
            self.form.children().into_iter().for_each(|child| child.walk(visit));
        }
    }
}

impl Form {
    /// The operands. A `LIMIT DURATION` is a constant, and is not among them.
    pub fn children(&self) -> Vec<&Expr> {
        match self {
            Form::Literal(_) | Form::Path(_) | Form::Timestamp | Form::Window => vec![],
            Form::Star(record) => record.as_deref().into_iter().collect(),
            Form::Field(operand, _) | Form::Unary(_, operand) | Form::Cast(.., operand) => {
                vec![operand]
            }
            Form::Arithmetic(_, pair) | Form::Compare(_, pair) | Form::Like(pair) => {
                pair.iter().collect()
            }
            Form::And(all) | Form::Or(all) => all.iter().collect(),
            Form::Between(all) => all.iter().collect(),
            Form::In(subject, list) => [&**subject].into_iter().chain(list).collect(),
            Form::Case(case) => {
                let arms = case.arms.iter().flatten();
                case.subject.iter().chain(arms).chain(&case.otherwise).collect()
            }
            Form::Call(call) => {
                let Over { partition, order, when, .. } = &call.over;
                let order = order.iter().map(|(key, _)| key);
                call.arguments.iter().chain(partition).chain(order).chain(when).collect()
            }
        }
    }
}
