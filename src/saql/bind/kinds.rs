//! What is known of a value's type before any data is seen. Most of the time, nothing is.

use std::rc::Rc;

use crate::data::{Name, Type, same_name};
use crate::expr::aggregates::{Aggregate, AggregateCall};
use crate::expr::{Arithmetic, Expr, Mention, RecordExpr, Unary};
use crate::saql::limits;

/// The fields of a record whose types are known.
type Typed = Rc<[(Name, Type)]>;

#[derive(Clone, PartialEq)]
pub enum Kind {
    Unknown,
    /// Always NULL.
    Null,
    /// NULL, or of this type.
    Of(Type),
    /// Whatever `MIN` and `MAX` make of a value: never text, which became a number or a datetime.
    Ordered,
    /// NULL, or a record.
    Record(Typed),
    /// A record that is never NULL.
    Event(Typed),
}

impl From<Option<Type>> for Kind {
    fn from(known: Option<Type>) -> Kind {
        known.map_or(Kind::Unknown, Kind::Of)
    }
}

impl Kind {
    pub const TEXT: Kind = Kind::Of(Type::Text);
    pub const INT: Kind = Kind::Of(Type::Int);
    pub const FLOAT: Kind = Kind::Of(Type::Float);

    /// The kind of `expr`, given that of each column.
    pub fn of(expr: &Expr, column: &dyn Fn(usize) -> Kind) -> Kind {
        let of = |expr| Kind::of(expr, column);
        match expr {
            Expr::Literal(value) => value.view().kind().map_or(Kind::Null, Kind::Of),
            Expr::Column(index) => column(*index),
            Expr::Timestamp => Kind::Of(Type::Time),
            Expr::Origin => Kind::Of(Type::Array),
            Expr::Field(record, name, _) => of(record).field(name).into(),
            Expr::Record(record) => Kind::Event(typed_fields(record, column)),
            Expr::Unary(op, operand, _) => of(operand).through(*op),
            Expr::Arithmetic(op, pair, _) => of(&pair[0]).combined(*op, of(&pair[1])),
            Expr::Compare(..) | Expr::And(..) | Expr::Or(..) => Kind::Of(Type::Bit),
            Expr::Case(arms, otherwise, _) => {
                arms.iter().map(|[_, value]| of(value)).fold(of(otherwise), Kind::or)
            }
            // A column that stands after a `*` keeps its type, though the event might hide it.
            Expr::Coalesce(all) => (all.iter().map(|choice| (choice, of(choice))))
                .filter(|it| !matches!(it, (Expr::Field(.., Mention(None)), Kind::Unknown)))
                .map(|(_, kind)| kind)
                .reduce(Kind::or)
                .unwrap_or(Kind::Unknown),
            Expr::Call(function, ..) => function.returns().into(),
        }
    }

    /// The kind of an aggregate's result, given that of its argument.
    pub fn aggregated(self, call: &AggregateCall) -> Kind {
        match call.function {
            Aggregate::CountRows | Aggregate::Count | Aggregate::CountDistinct => Kind::INT,
            Aggregate::Avg | Aggregate::Spread { .. } => Kind::FLOAT,
            Aggregate::Percentile { continuous: true, .. } => Kind::FLOAT,
            Aggregate::Collect | Aggregate::CollectTop(_) => Kind::Of(Type::Array),
            Aggregate::Supplied(_) => Kind::Unknown,
            _ => self.or(Kind::Null),
        }
    }

    /// The kind of a value that is of one kind or the other.
    pub fn or(self, other: Kind) -> Kind {
        match (self, other) {
            (a, b) if a == b => a,
            (Kind::Null, Kind::Event(fields)) | (Kind::Event(fields), Kind::Null) => {
                Kind::Record(fields)
            }
            (Kind::Null, kind) | (kind, Kind::Null) => kind,
            (Kind::Event(a), Kind::Event(b)) => Kind::Event(common(&a, &b)),
            (Kind::Event(a) | Kind::Record(a), Kind::Event(b) | Kind::Record(b)) => {
                Kind::Record(common(&a, &b))
            }
            _ => Kind::Unknown,
        }
    }

    pub fn fields(&self) -> &[(Name, Type)] {
        match self {
            Kind::Record(fields) | Kind::Event(fields) => fields,
            _ => &[],
        }
    }

    pub fn field(&self, name: &str) -> Option<Type> {
        self.fields().iter().find(|(own, _)| same_name(own, name)).map(|(_, kind)| *kind)
    }

    fn is_number(&self) -> bool {
        matches!(self, Kind::Of(Type::Int | Type::Float))
    }

    fn through(self, op: Unary) -> Kind {
        match op {
            Unary::Not | Unary::IsNull => Kind::Of(Type::Bit),
            Unary::Cast(to) | Unary::TryCast(to) => Kind::Of(to),
            _ if self.is_number() => self,
            Unary::Orderable => Kind::Ordered,
            _ => Kind::Unknown,
        }
    }

    fn combined(self, op: Arithmetic, other: Kind) -> Kind {
        match (self, other) {
            (Kind::Of(Type::Float), _) | (_, Kind::Of(Type::Float)) => Kind::FLOAT,
            (Kind::Of(Type::Int), Kind::Of(Type::Int)) => Kind::INT,
            (Kind::Of(Type::Text), Kind::Of(Type::Text)) if op == Arithmetic::Add => Kind::TEXT,
            _ => Kind::Unknown,
        }
    }
}

fn typed_fields(record: &RecordExpr, column: &dyn Fn(usize) -> Kind) -> Typed {
    let fields =
        record.items().iter().flat_map(|item| match (&item.name, Kind::of(&item.value, column)) {
            (Some(name), Kind::Of(known)) => vec![(name.clone(), known)],
            (Some(_), _) => vec![],
            (None, spread) => spread.fields().to_vec(),
        });
    fields.take(limits::COLUMNS).collect()
}

fn common(a: &Typed, b: &Typed) -> Typed {
    let b: std::collections::HashMap<_, _> =
        b.iter().map(|(name, kind)| (name.to_lowercase(), kind)).collect();
    a.iter().filter(|(name, kind)| b.get(&name.to_lowercase()) == Some(&kind)).cloned().collect()
}
