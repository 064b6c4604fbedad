//! `+` joins two texts, and every CSV field is text. So `SUM(home + away)` would add up `'21'` where
//! its author means 3. Wherever the result of `+` can only be meant as a number, this has it add
//! texts that spell numbers.

use crate::data::Value;
use crate::expr::{Arithmetic, Expr, Unary};

/// `expr`, with every `+` that stands where a number is wanted marked so.
pub(super) fn mark(expr: &Expr) -> Expr {
    let wants_number = |at: usize| match expr {
        Expr::Unary(op, ..) => matches!(op, Unary::Number | Unary::Negate | Unary::Orderable),
        Expr::Arithmetic(Arithmetic::Add, pair, _) | Expr::Compare(_, pair, _) => {
            is_number(&pair[1 - at])
        }
        Expr::Arithmetic(..) => true,
        Expr::Call(function, ..) => function.takes_number(at),
        _ => false,
    };
    let mut operands = 0..;
    expr.map_children(|operand| match (operand, operands.next().is_some_and(wants_number)) {
        (Expr::Arithmetic(Arithmetic::Add, pair, span), true) => {
            mark(&Expr::Arithmetic(Arithmetic::AddNumbers, pair.clone(), *span))
        }
        _ => mark(operand),
    })
}

fn is_number(expr: &Expr) -> bool {
    matches!(expr, Expr::Literal(Value::Int(_) | Value::Float(_)))
        || matches!(expr, Expr::Arithmetic(op, ..) if *op != Arithmetic::Add)
}
