//! Mathematical functions. `libm` does the inexact ones, so that every machine gets the same bits.

use super::entry::{Args, Eval, Function, Nulls, Param};
use crate::data::{Type, Value};
use crate::expr::Fault;
use crate::expr::cast::{Number, finite};

const NUMBER: Param = Param::Number("number");

pub(super) const FUNCTIONS: &[Function] = &[
    Function {
        name: "ABS",
        params: &[NUMBER],
        returns: None,
        nulls: Nulls::Propagate,
        summary: "The number without its sign.",
        example: ("ABS(-4)", "4"),
        eval: Eval::Row(|args| keeping_type(args, i64::checked_abs, f64::abs)),
    },
    Function {
        name: "CEILING",
        params: &[NUMBER],
        returns: None,
        nulls: Nulls::Propagate,
        summary: "The least whole number that is not below it.",
        example: ("CEILING(7.2)", "8.0"),
        eval: Eval::Row(|args| keeping_type(args, Some, f64::ceil)),
    },
    Function {
        name: "EXP",
        params: &[NUMBER],
        returns: Some(Type::Float),
        nulls: Nulls::Propagate,
        summary: "e raised to the number.",
        example: ("EXP(0)", "1.0"),
        eval: Eval::Row(|args| finite(libm::exp(args.float(0)?))),
    },
    Function {
        name: "FLOOR",
        params: &[NUMBER],
        returns: None,
        nulls: Nulls::Propagate,
        summary: "The greatest whole number that is not above it.",
        example: ("FLOOR(-7.2)", "-8.0"),
        eval: Eval::Row(|args| keeping_type(args, Some, f64::floor)),
    },
    Function {
        name: "POWER",
        params: &[Param::Number("base"), Param::Number("exponent")],
        returns: None,
        nulls: Nulls::Propagate,
        summary: "`base` raised to `exponent`. A bigint base gives a bigint, without any fraction.",
        example: ("POWER(3, 4)", "81"),
        eval: Eval::Row(power),
    },
    Function {
        name: "ROUND",
        params: &[NUMBER, Param::Number("digits")],
        returns: None,
        nulls: Nulls::Propagate,
        summary: "The number to so many decimals, or to tens, hundreds and so on if `digits` is \
                  negative. Halves go away from zero.",
        example: ("ROUND(21.375, 2)", "21.38"),
        eval: Eval::Row(|args| {
            let digits = args.int(1)?;
            keeping_type(args, |int| round_int(int, digits), |float| round_float(float, digits))
        }),
    },
    Function {
        name: "SIGN",
        params: &[NUMBER],
        returns: None,
        nulls: Nulls::Propagate,
        summary: "-1, 0 or 1.",
        example: ("SIGN(-12)", "-1"),
        eval: Eval::Row(|args| {
            keeping_type(args, |int| Some(int.signum()), |x| if x == 0.0 { x } else { x.signum() })
        }),
    },
    Function {
        name: "SQRT",
        params: &[NUMBER],
        returns: Some(Type::Float),
        nulls: Nulls::Propagate,
        summary: "The square root. A negative number is an error.",
        example: ("SQRT(6.25)", "2.5"),
        eval: Eval::Row(|args| match args.float(0)? {
            ..0.0 => Err(Fault::new(format!("{} has no square root", args.get(0)))),
            float => Ok(Value::Float(float.sqrt())),
        }),
    },
    Function {
        name: "SQUARE",
        params: &[NUMBER],
        returns: Some(Type::Float),
        nulls: Nulls::Propagate,
        summary: "The number times itself.",
        example: ("SQUARE(9)", "81.0"),
        eval: Eval::Row(|args| args.float(0).and_then(|float| finite(float * float))),
    },
];

#[inline]
fn keeping_type(
    args: Args<'_>,
    on_int: impl Fn(i64) -> Option<i64>,
    on_float: impl Fn(f64) -> f64,
) -> Result<Value, Fault> {
    match args.number(0)? {
        Number::Int(int) => on_int(int)
            .map(Value::Int)
            .ok_or_else(|| Fault::new(format!("the result for {int} does not fit in a bigint"))),
        // Adding zero turns -0.0 into 0.0.
        Number::Float(float) => finite(on_float(float) + 0.0),
    }
}

fn power(args: Args<'_>) -> Result<Value, Fault> {
    let exponent = args.number(1)?;
    let on_float = |base| libm::pow(base, exponent.float());
    let on_int = |base: i64| match exponent.int() {
        // Whole powers are exact, which a float is not beyond 2^53.
        Ok(whole) if base == -1 && whole as f64 == exponent.float() => Some(1 - 2 * (whole & 1)),
        Ok(whole @ 0..64) if whole as f64 == exponent.float() => base.checked_pow(whole as u32),
        _ => Number::Float(on_float(base as f64)).int().ok(),
    };
    keeping_type(args, on_int, on_float)
}

fn round_int(int: i64, digits: i64) -> Option<i64> {
    let unit = 10_i128.pow(digits.clamp(-20, 0).unsigned_abs() as u32);
    let away = i128::from(int) + unit / 2 * i128::from(int.signum());
    (away / unit * unit).try_into().ok()
}

/// Scales in floating point, so that 2.675, stored a little low, still counts as a half if its
/// product does.
#[inline]
fn round_float(float: f64, digits: i64) -> f64 {
    let scale = match digits.unsigned_abs() {
        exact @ ..20 => 10_u64.pow(exact as u32) as f64,
        large => libm::pow(10.0, large as f64),
    };
    match digits {
        ..0 if scale.is_infinite() => 0.0,
        ..0 => (float / scale).round() * scale,
        _ if (float * scale).is_finite() => (float * scale).round() / scale,
        _ => float,
    }
}
