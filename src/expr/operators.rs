//! What the operators do to single values. A NULL operand gives NULL.

use std::cmp::Ordering;

use super::cast::{self, Number};
use super::{Context, Fault};
use crate::data::{DateError, Text, Type, Value, ValueRef, key};

/// The most bytes in text that an expression makes.
pub const MAX_TEXT_BYTES: usize = 1 << 20;

/// Refuses to make text of `bytes` bytes if that passes [`MAX_TEXT_BYTES`].
pub fn check_text_length(bytes: usize) -> Result<(), Fault> {
    match bytes <= MAX_TEXT_BYTES {
        true => Ok(()),
        false => {
            Err(Fault::new(format!("the text would pass the limit of {MAX_TEXT_BYTES} bytes")))
        }
    }
}

/// An operator with one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unary {
    /// `-x`
    Negate,
    /// `~x`
    Complement,
    /// `NOT x`
    Not,
    /// `x IS NULL`
    IsNull,
    /// `CAST(x AS type)`
    Cast(Type),
    /// `TRY_CAST(x AS type)`
    TryCast(Type),
    /// `+x`, and the conversion of what `SUM` and the like are given: `x` as a number.
    Number,
    /// The conversion of what `MIN`, `MAX` and `ORDER BY` are given: text that is not known to be
    /// meant as text becomes a float or a datetime.
    Orderable,
    /// `x` as the key of a join: text that spells a number exactly as `CAST` would is that number.
    JoinKey,
}

impl Unary {
    /// The operator's value for `x`.
    #[inline]
    pub fn apply(self, x: ValueRef<'_>, context: &Context) -> Result<Value, Fault> {
        Ok(match (self, x) {
            (Unary::IsNull, _) => Value::Bit(x.is_null()),
            (_, ValueRef::Null) => Value::Null,
            (Unary::Not, _) => cast::truth(x)?.map(|truth| !truth).into(),
            (Unary::Negate, _) => match cast::number(x)? {
                Number::Int(int) => Value::Int(Arithmetic::Subtract.on_ints(0, int)?),
                Number::Float(float) => Value::Float(-float),
            },
            (Unary::Complement, ValueRef::Bit(bit)) => Value::Bit(!bit),
            (Unary::Complement, _) => Value::Int(!bits(x)?),
            (Unary::Cast(to), _) => cast::cast(x, to, context)?,
            (Unary::TryCast(to), _) => cast::cast(x, to, context).unwrap_or_default(),
            (Unary::Number, _) => cast::number(x)?.into(),
            (Unary::Orderable, _) => orderable(x, context)?,
            (Unary::JoinKey, ValueRef::Bit(bit)) => Value::Int(bit.into()),
            (Unary::JoinKey, ValueRef::Text(text)) => {
                spelt_number(text).unwrap_or_else(|| x.to_value())
            }
            (Unary::JoinKey, _) => x.to_value(),
        })
    }
}

fn orderable(x: ValueRef<'_>, context: &Context) -> Result<Value, Fault> {
    match x {
        ValueRef::Text(text) => (Number::parse(text).map(|number| Value::Float(number.float())))
            .or_else(|| context.dates.parse(text).ok().map(Value::Time))
            .ok_or_else(|| {
                let advice = "to order it as text, CAST it AS nvarchar(max)";
                Fault::new(format!("{x} is neither a number nor a datetime; {advice}"))
            }),
        ValueRef::Array(_) | ValueRef::Record(_) => Err(Fault::new(format!("{x} has no order"))),
        _ => Ok(x.to_value()),
    }
}

/// Whether `text` starts as every number that we print does.
#[inline]
pub(super) fn may_spell_number(text: &str) -> bool {
    matches!(text.as_bytes().first(), Some(b'0'..=b'9' | b'-'))
}

fn spelt_number(text: &str) -> Option<Value> {
    let number = Value::from(may_spell_number(text).then(|| Number::parse(text))??);
    let number = key::canonical(number.view());
    cast::spell(number.view()).is_ok_and(|spelt| spelt == text).then_some(number)
}

fn bits(x: ValueRef<'_>) -> Result<i64, Fault> {
    match cast::number(x)? {
        Number::Int(int) => Ok(int),
        Number::Float(_) => Err(Fault::expected("a bigint or a bit", x)),
    }
}

/// An operator that computes a value from two others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "`symbol` says it all")]
pub enum Arithmetic {
    Add,
    /// As `Add`, but two texts are joined only if one of them spells no number.
    AddNumbers,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    BitAnd,
    BitOr,
    BitXor,
}

impl Arithmetic {
    /// How queries write it.
    pub fn symbol(self) -> &'static str {
        ["+", "+", "-", "*", "/", "%", "&", "|", "^"][self as usize]
    }

    /// The operator's value for `a` and `b`.
    #[inline]
    pub fn apply(self, a: ValueRef<'_>, b: ValueRef<'_>) -> Result<Value, Fault> {
        let bitwise = matches!(self, Self::BitAnd | Self::BitOr | Self::BitXor);
        Ok(match (a, b) {
            (ValueRef::Null, _) | (_, ValueRef::Null) => Value::Null,
            (ValueRef::Text(a), ValueRef::Text(b)) if self.joins(a, b) => {
                check_text_length(a.len() + b.len())?;
                Value::Text(Text::from(a) + b)
            }
            (ValueRef::Bit(a), ValueRef::Bit(b)) if bitwise => {
                Value::Bit(self.on_ints(a.into(), b.into())? == 1)
            }
            _ if bitwise => Value::Int(self.on_ints(bits(a)?, bits(b)?)?),
            _ => match (cast::number(a)?, cast::number(b)?) {
                (Number::Int(a), Number::Int(b)) => Value::Int(self.on_ints(a, b)?),
                (a, b) => match self.on_floats(a.float(), b.float()) {
                    float if float.is_finite() => Value::Float(float),
                    _ => return Err(self.fault(a.into(), b.into())),
                },
            },
        })
    }

    fn joins(self, a: &str, b: &str) -> bool {
        self == Self::Add
            || self == Self::AddNumbers && Number::parse(a).and(Number::parse(b)).is_none()
    }

    #[inline]
    pub(super) fn on_ints(self, a: i64, b: i64) -> Result<i64, Fault> {
        match self {
            Self::Add | Self::AddNumbers => a.checked_add(b),
            Self::Subtract => a.checked_sub(b),
            Self::Multiply => a.checked_mul(b),
            Self::Divide => a.checked_div(b),
            Self::Remainder => (b != 0).then(|| a.wrapping_rem(b)),
            Self::BitAnd => Some(a & b),
            Self::BitOr => Some(a | b),
            Self::BitXor => Some(a ^ b),
        }
        .ok_or_else(|| self.fault(a.into(), b.into()))
    }

    /// Not finite where the operator fails.
    #[inline]
    pub(super) fn on_floats(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add | Self::AddNumbers => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Remainder => a % b,
            Self::BitAnd | Self::BitOr | Self::BitXor => f64::NAN,
        }
    }

    #[cold]
    fn fault(self, a: Value, b: Value) -> Fault {
        let zero = key::same(b.view(), ValueRef::Int(0));
        let cause = if zero { "divides by zero" } else { "overflows" };
        Fault::new(format!("{} {} {} {cause}", a.view(), self.symbol(), b.view()))
    }
}

/// An operator that compares two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "`symbol` says it all")]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    /// How queries write it.
    pub fn symbol(self) -> &'static str {
        ["=", "<>", "<", "<=", ">", ">="][self as usize]
    }

    /// Whether the comparison holds for operands that are less, or greater, or neither.
    #[inline(always)]
    pub(super) fn holds(self, less: bool, greater: bool) -> bool {
        match self {
            Self::Equal => !less & !greater,
            Self::NotEqual => less | greater,
            Self::Less => less,
            Self::LessOrEqual => !greater,
            Self::Greater => greater,
            Self::GreaterOrEqual => !less,
        }
    }

    /// Whether the comparison holds for `a` and `b`; `None` if either is NULL.
    #[inline]
    pub fn apply(
        self,
        a: ValueRef<'_>,
        b: ValueRef<'_>,
        context: &Context,
    ) -> Result<Option<bool>, Fault> {
        use ValueRef::{Array, Bit, Null, Record, Text, Time};
        let equality = matches!(self, Self::Equal | Self::NotEqual);
        let order = match (a, b) {
            (Null, _) | (_, Null) => return Ok(None),
            (Text(_), Text(_)) | (Array(_) | Record(_), _) | (_, Array(_) | Record(_))
                if equality =>
            {
                return Ok(Some(key::same(a, b) == (self == Self::Equal)));
            }
            (Text(x), Text(y)) => match (Number::parse(x), Number::parse(y)) {
                (Some(x), Some(y)) => number_cmp(x, y),
                _ if is_date(x, context) && is_date(y, context) => {
                    cast::time(a, context)?.cmp(&cast::time(b, context)?)
                }
                _ => a.total_cmp(b),
            },
            (Time(_), _) | (_, Time(_)) => cast::time(a, context)?.cmp(&cast::time(b, context)?),
            (Bit(_), Text(_)) | (Text(_), Bit(_)) => {
                cast::cast(a, Type::Bit, context)?.cmp(&cast::cast(b, Type::Bit, context)?)
            }
            _ => number_cmp(cast::number(a)?, cast::number(b)?),
        };
        Ok(Some(self.holds(order.is_lt(), order.is_gt())))
    }
}

/// Whether `text` is spelt like a datetime, even if its day and month cannot be told apart.
fn is_date(text: &str, context: &Context) -> bool {
    context.dates.parse(text) != Err(DateError::Unreadable)
}

#[inline]
fn number_cmp(a: Number, b: Number) -> Ordering {
    match (a, b) {
        (Number::Int(a), Number::Int(b)) => a.cmp(&b),
        _ => a.float().partial_cmp(&b.float()).unwrap_or(Ordering::Equal),
    }
}
