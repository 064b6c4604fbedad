//! The table of built-in aggregates, which gives their argument checks and their reference page.

use super::{Aggregate, AggregateCall, SortKey};
use crate::data::Value;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::expr::{Context, Expr, Unary};

/// A call of an aggregate as the query wrote it.
pub struct Written<'a> {
    /// The arguments. `*` counts as none.
    pub arguments: Vec<Expr>,
    /// Whether `DISTINCT` stood before them.
    pub distinct: bool,
    /// The keys of `OVER (ORDER BY ...)`.
    pub order: Vec<SortKey>,
    /// The whole row as a record, for the aggregates that take it by default.
    pub whole_row: Expr,
    /// Whether an expression is known to give text, by a cast, a declaration or a function.
    pub is_text: &'a dyn Fn(&Expr) -> bool,
    /// The whole call.
    pub span: Span,
}

/// One built-in aggregate.
pub struct Definition {
    /// The name, as the reference page spells it.
    pub name: &'static str,
    /// How it is called.
    pub signature: &'static str,
    /// What it gives.
    pub summary: &'static str,
    /// A call, and its result as JSON, over three rows whose `x` is 10, 20 and 40. Run as a test.
    pub example: (&'static str, &'static str),
    /// `None` if the call does not fit the signature.
    bind: fn(&Written<'_>) -> Option<(Aggregate, Expr)>,
}

/// Every built-in aggregate.
pub const AGGREGATES: &[Definition] = &[
    Definition {
        name: "COUNT",
        signature: "COUNT(*), COUNT(value), COUNT(DISTINCT value)",
        summary: "The number of rows, of values other than NULL, or of different values, exactly.",
        example: ("COUNT(DISTINCT x % 20)", "2"),
        bind: |call| match (&call.arguments[..], call.distinct) {
            ([], false) => Some((Aggregate::CountRows, Expr::NULL)),
            ([value], false) => Some((Aggregate::Count, value.clone())),
            ([value], true) => Some((Aggregate::CountDistinct, value.clone())),
            _ => None,
        },
    },
    Definition {
        name: "SUM",
        signature: "SUM(number)",
        summary: "The exact sum, rounded once. It is a bigint while every value is one.",
        example: ("SUM(x)", "70"),
        bind: |call| call.numeric(Aggregate::Sum),
    },
    Definition {
        name: "AVG",
        signature: "AVG(number)",
        summary: "The mean, as a float.",
        example: ("AVG(x)", "23.333333333333332"),
        bind: |call| call.numeric(Aggregate::Avg),
    },
    Definition {
        name: "MIN",
        signature: "MIN(value)",
        summary: "The least value. Text is read as a float or a datetime unless it was cast to text.",
        example: ("MIN(x)", "10"),
        bind: |call| Some((Aggregate::Min, call.orderable(call.only()?))),
    },
    Definition {
        name: "MAX",
        signature: "MAX(value)",
        summary: "The greatest value. Text is read as for `MIN`.",
        example: ("MAX(x)", "40"),
        bind: |call| Some((Aggregate::Max, call.orderable(call.only()?))),
    },
    Definition {
        name: "VAR",
        signature: "VAR(number)",
        summary: "The sample variance; NULL for one value.",
        example: ("VAR(x % 30 * 3)", "300.0"),
        bind: |call| call.numeric(Aggregate::Spread { sample: true, root: false }),
    },
    Definition {
        name: "VARP",
        signature: "VARP(number)",
        summary: "The population variance.",
        example: ("VARP(x % 30 * 3)", "200.0"),
        bind: |call| call.numeric(Aggregate::Spread { sample: false, root: false }),
    },
    Definition {
        name: "STDEV",
        signature: "STDEV(number)",
        summary: "The square root of `VAR`.",
        example: ("STDEV(x)", "15.275252316519467"),
        bind: |call| call.numeric(Aggregate::Spread { sample: true, root: true }),
    },
    Definition {
        name: "STDEVP",
        signature: "STDEVP(number)",
        summary: "The square root of `VARP`.",
        example: ("STDEVP(x)", "12.47219128924647"),
        bind: |call| call.numeric(Aggregate::Spread { sample: false, root: true }),
    },
    Definition {
        name: "PERCENTILE_CONT",
        signature: "PERCENTILE_CONT(fraction from 0 to 1) OVER (ORDER BY number [DESC])",
        summary: "The percentile, interpolated between its two neighbours.",
        example: ("PERCENTILE_CONT(0.75) OVER (ORDER BY x)", "30.0"),
        bind: |call| call.percentile(true),
    },
    Definition {
        name: "PERCENTILE_DISC",
        signature: "PERCENTILE_DISC(fraction from 0 to 1) OVER (ORDER BY number [DESC])",
        summary: "The first value at or past the percentile.",
        example: ("PERCENTILE_DISC(0.75) OVER (ORDER BY x)", "40"),
        bind: |call| call.percentile(false),
    },
    Definition {
        name: "Collect",
        signature: "Collect([value])",
        summary: "An array of the values, or of the whole events, in time order. NULLs are kept.",
        example: ("Collect(x)", "[10,20,40]"),
        bind: |call| Some((Aggregate::Collect, call.value_or_row(0)?)),
    },
    Definition {
        name: "TopOne",
        signature: "TopOne([value]) OVER (ORDER BY key [DESC], ...)",
        summary: "The first event in that order, or its value. Of events that tie, the earliest.",
        example: ("TopOne(x) OVER (ORDER BY x % 20 DESC)", "10"),
        bind: |call| Some((Aggregate::TopOne, call.value_or_row(0)?)),
    },
    Definition {
        name: "CollectTop",
        signature: "CollectTop(count [, value]) OVER (ORDER BY key [DESC], ...)",
        summary: "The first events in that order, each with its rank. Ties share a rank and are all kept.",
        example: (
            "CollectTop(2, x) OVER (ORDER BY x DESC)",
            r#"[{"rank":1,"value":40},{"rank":2,"value":20}]"#,
        ),
        bind: |call| match constant(call.arguments.first()?)? {
            Value::Int(count @ 1..) => {
                Some((Aggregate::CollectTop(count.try_into().ok()?), call.value_or_row(1)?))
            }
            _ => None,
        },
    },
];

impl Definition {
    /// The aggregate called `name`, in any letter case.
    pub fn find(name: &str) -> Option<&'static Definition> {
        AGGREGATES.iter().find(|definition| definition.name.eq_ignore_ascii_case(name))
    }

    /// Checks a call against the signature.
    pub fn bind(&self, call: &Written<'_>) -> Result<AggregateCall, Diagnostic> {
        let fits = |(function, _): &(Aggregate, Expr)| {
            call.distinct == (*function == Aggregate::CountDistinct)
                && call.order.is_empty() != self.signature.contains("ORDER BY")
        };
        let (function, argument) = (self.bind)(call).filter(fits).ok_or_else(|| {
            Diagnostic::error(Code::Arguments, format!("this is not how {} is called", self.name))
                .at(call.span, "")
                .hint(format!("write {}", self.signature))
        })?;
        let ranks = matches!(function, Aggregate::TopOne | Aggregate::CollectTop(_));
        let order = (call.order.iter().filter(|_| ranks))
            .map(|key| SortKey { value: call.orderable(&key.value), ..*key })
            .collect();
        Ok(AggregateCall { function, argument, order, span: call.span })
    }
}

impl Written<'_> {
    fn only(&self) -> Option<&Expr> {
        self.arguments.first().filter(|_| self.arguments.len() == 1)
    }

    fn value_or_row(&self, index: usize) -> Option<Expr> {
        (self.arguments.len() <= index + 1)
            .then(|| self.arguments.get(index).unwrap_or(&self.whole_row).clone())
    }

    fn convert(&self, how: Unary, value: &Expr) -> Expr {
        Expr::Unary(how, Box::new(value.clone()), self.span)
    }

    fn numeric(&self, function: Aggregate) -> Option<(Aggregate, Expr)> {
        Some((function, self.convert(Unary::Number, self.only()?)))
    }

    fn orderable(&self, value: &Expr) -> Expr {
        if (self.is_text)(value) { value.clone() } else { self.convert(Unary::Orderable, value) }
    }

    fn percentile(&self, continuous: bool) -> Option<(Aggregate, Expr)> {
        let [SortKey { value, descending }] = &self.order[..] else { return None };
        let fraction = crate::expr::cast::number(constant(self.only()?)?.view()).ok()?.float();
        let function = Aggregate::Percentile { fraction, continuous, descending: *descending };
        (0.0..=1.0).contains(&fraction).then(|| (function, self.convert(Unary::Number, value)))
    }
}

fn constant(expr: &Expr) -> Option<Value> {
    expr.is_constant().then(|| expr.eval_constant(&Context::default()).ok())?
}
