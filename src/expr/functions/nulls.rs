//! Functions that ask what a value is, or choose among values by whether they are NULL.

use super::entry::Param::{Any, More};
use super::entry::{Eval, Function, Nulls};
use crate::data::{Type, Value};
use crate::expr::{Comparison, Expr};

pub(super) const FUNCTIONS: &[Function] = &[
    Function {
        name: "COALESCE",
        params: &[Any("value"), More],
        returns: None,
        nulls: Nulls::Handled,
        summary: "The first value that is not NULL, unconverted. Later ones are not evaluated.",
        example: ("COALESCE(NULL, 'spare', 3)", r#""spare""#),
        eval: Eval::Bind(|call| Ok(Expr::Coalesce(call.arguments))),
    },
    Function {
        name: "ISNULL",
        params: &[Any("value"), Any("fallback")],
        returns: None,
        nulls: Nulls::Handled,
        summary: "`COALESCE` of two values.",
        example: ("ISNULL(NULL, 0)", "0"),
        eval: Eval::Bind(|call| Ok(Expr::Coalesce(call.arguments))),
    },
    Function {
        name: "NULLIF",
        params: &[Any("value"), Any("unwanted")],
        returns: None,
        nulls: Nulls::Handled,
        summary: "NULL if the two are equal, and otherwise `value`, even if `unwanted` is NULL.",
        example: ("NULLIF(-999, -999)", "null"),
        eval: Eval::Row(|args| {
            let equal = Comparison::Equal.apply(args.get(0), args.get(1), args.context)?;
            Ok(if equal == Some(true) { Value::Null } else { args.get(0).to_value() })
        }),
    },
    Function {
        name: "GetType",
        params: &[Any("value")],
        returns: Some(Type::Text),
        nulls: Nulls::Propagate,
        summary: "The name of the value's type, as `CAST` spells it.",
        example: ("GetType(1.5)", r#""float""#),
        eval: Eval::Row(|args| Ok(args.get(0).kind().map(Type::name).into())),
    },
];
