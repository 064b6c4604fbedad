//! The windows of `GROUP BY`, in all their spellings, and the durations that they are made of.

use super::expr::Clause;
use super::{first_repeat, repeated};
use crate::data::{Ticks, Value};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::expr::functions::DatePart;
use crate::expr::{Expr, cast};
use crate::plan::Window;
use crate::saql::ast::{self, Call, Form, Ident};
use crate::saql::{Result, did_you_mean, limits};

pub const NAMES: &[&str] =
    &["TumblingWindow", "HoppingWindow", "SlidingWindow", "SessionWindow", "Windows"];

/// One kind of window. Its name may be followed by `Window`.
struct Shape {
    name: &'static str,
    /// The durations that it needs, by the names of the long spelling.
    lengths: &'static [&'static str],
    takes_offset: bool,
    make: fn(&[Ticks], Ticks) -> Window,
}

const SHAPES: &[Shape] = &[
    Shape {
        name: "Tumbling",
        lengths: &["Duration"],
        takes_offset: true,
        make: |lengths, offset| Window::Hopping { size: lengths[0], hop: lengths[0], offset },
    },
    Shape {
        name: "Hopping",
        lengths: &["Duration", "Hop"],
        takes_offset: true,
        make: |lengths, offset| Window::Hopping { size: lengths[0], hop: lengths[1], offset },
    },
    Shape {
        name: "Sliding",
        lengths: &["Duration"],
        takes_offset: false,
        make: |lengths, _| Window::Sliding(lengths[0]),
    },
    Shape {
        name: "Session",
        lengths: &["Timeout", "MaxDuration"],
        takes_offset: false,
        make: |lengths, _| Window::Session { timeout: lengths[0], max: lengths[1], partition: 0 },
    },
];

/// A window as one query uses it.
pub struct Listed {
    pub window: Window,
    /// The keys of a session's `OVER (PARTITION BY ...)`.
    pub partition: Vec<Expr>,
    /// The name that `Window('id', ...)` gave it.
    pub id: Option<Ident>,
}

impl Listed {
    pub const SNAPSHOT: Listed = Listed { window: Window::Snapshot, partition: vec![], id: None };
}

fn shape(call: &Call) -> Option<&'static Shape> {
    SHAPES.iter().find(|shape| call.is(shape.name) || call.is(&format!("{}Window", shape.name)))
}

pub fn is_window(call: &Call) -> bool {
    call.is("Windows") || shape(call).is_some()
}

impl Clause<'_, '_> {
    /// The one window that `expr` is, or those that it lists.
    pub fn windows(&mut self, expr: &ast::Expr) -> Result<Vec<Listed>> {
        let Some(list) = expr.as_call().filter(|it| it.is("Windows") && !it.arguments.is_empty())
        else {
            return Ok(vec![self.window(expr)?]);
        };
        let windows: Vec<_> =
            list.arguments.iter().map(|it| self.named_window(it)).collect::<Result<_>>()?;
        let ids = || windows.iter().filter_map(|listed| listed.id.as_ref());
        if let Some(id) = first_repeat(ids()) {
            return Err(repeated("window", id).hint("ids must differ in more than letter case"));
        }
        if (1..windows.len()).contains(&ids().count()) {
            return Err(Diagnostic::error(
                Code::Arguments,
                "only some of these windows have an id",
            )
            .at(expr.span, "")
            .hint("write each as Window('id', window), or none"));
        }
        Ok(windows)
    }

    fn named_window(&mut self, expr: &ast::Expr) -> Result<Listed> {
        match expr.as_call().filter(|call| call.is("Window")).map(|call| &call.arguments[..]) {
            Some([ast::Expr { form: Form::Literal(Value::Text(name)), span, .. }, window]) => {
                let id = Some(Ident { name: name.clone(), span: *span });
                Ok(Listed { id, ..self.window(window)? })
            }
            _ => self.window(expr),
        }
    }

    fn window(&mut self, expr: &ast::Expr) -> Result<Listed> {
        if matches!(expr.form, Form::Timestamp) {
            return Ok(Listed::SNAPSHOT);
        }
        let Some((call, shape)) = expr.as_call().and_then(|call| Some((call, shape(call)?))) else {
            return Err(Diagnostic::error(Code::Arguments, "this is not a single window")
                .at(expr.span, "")
                .hint("write Windows(TumblingWindow(minute, 1), ...), or give each an id with Window('id', window)"));
        };
        let ast::Over { span: over, partition, order, limit, when } = &call.over;
        let only_partition = order.is_empty() && limit.is_none() && when.is_none();
        let over_fits = over.is_none() || shape.name == "Session" && only_partition;
        let Some(durations) = shape.durations(&call.arguments).filter(|_| over_fits) else {
            return Err(shape.misuse(expr.span));
        };
        let (lengths, offset) = durations.split_at(shape.lengths.len());
        let lengths: Vec<_> =
            lengths.iter().map(|[unit, count]| self.length(unit, count)).collect::<Result<_>>()?;
        let offset = offset.first().map_or(Ok(0), |[unit, count]| self.duration(unit, count))?;
        let window = (shape.make)(&lengths, offset);
        if let Window::Hopping { size, hop, .. } = window {
            let hops = usize::try_from(size / hop).unwrap_or(usize::MAX);
            limits::check(hops, limits::HOPS_PER_WINDOW, "hops in a window", expr.span)
                .map_err(|error| error.hint("take longer hops, or use a SlidingWindow"))?;
        }
        Ok(Listed { window, partition: self.exprs(partition)?, id: None })
    }

    /// A duration that must be positive.
    pub fn length(&mut self, unit: &ast::Expr, count: &ast::Expr) -> Result<Ticks> {
        match self.duration(unit, count)? {
            ticks @ 1.. => Ok(ticks),
            _ => Err(Diagnostic::error(Code::Arguments, "this length of time must be above zero")
                .at(count.span, "")
                .hint("to group the rows of one instant, write GROUP BY System.Timestamp()")),
        }
    }

    fn duration(&mut self, unit: &ast::Expr, count: &ast::Expr) -> Result<Ticks> {
        let span = unit.span.to(count.span);
        let unit = unit_ticks(unit)?;
        let number = self.constant(count)?.and_then(|value| cast::number(value.view()).ok());
        let number = number.ok_or_else(|| {
            Diagnostic::error(Code::Arguments, "a length of time must be a constant number")
                .at(count.span, "")
                .hint("write the longest that you need, and filter with WHERE or HAVING")
        })?;
        ticks(number.float(), unit, span)
    }
}

impl Shape {
    /// The unit and the count of each length and then of any offset, if the arguments fit.
    fn durations<'a>(&self, arguments: &'a [ast::Expr]) -> Option<Vec<[&'a ast::Expr; 2]>> {
        let names = self.lengths.iter().copied().chain(self.takes_offset.then_some("Offset"));
        let names: Vec<_> = names.collect();
        let named = |argument: &'a ast::Expr| {
            let call = argument.as_call()?;
            let [unit, count] = &call.arguments[..] else { return None };
            Some((names.iter().position(|name| call.is(name))?, [unit, count]))
        };
        let unit = arguments.first().filter(|first| named(first).is_none());
        let mut slots = vec![None; names.len()];
        for (position, argument) in arguments.iter().skip(unit.iter().len()).enumerate() {
            let (slot, duration) =
                named(argument).or_else(|| Some((position, [unit?, argument])))?;
            if slots.get_mut(slot)?.replace(duration).is_some() {
                return None;
            }
        }
        let complete = slots.iter().take(self.lengths.len()).all(Option::is_some);
        complete.then(|| slots.into_iter().flatten().collect())
    }

    fn misuse(&self, span: Span) -> Diagnostic {
        let name = self.name;
        let short = self.lengths.join(", ").to_lowercase();
        let long: Vec<_> = self.lengths.iter().map(|length| format!("{length}(unit, n)")).collect();
        let offset = if self.takes_offset { " [, offset]" } else { "" };
        Diagnostic::error(Code::Arguments, format!("this is not how a {name}Window is written"))
            .at(span, "")
            .hint(format!(
                "write {name}Window(unit, {short}{offset}) or {name}Window({})",
                long.join(", ")
            ))
    }
}

/// The length of the unit that a word such as `minute` names.
pub fn unit_ticks(unit: &ast::Expr) -> Result<Ticks> {
    const UNITS: [&str; 6] = ["day", "hour", "minute", "second", "millisecond", "microsecond"];
    let word = match (&unit.form, unit.as_name()) {
        (Form::Literal(Value::Text(word)), _) | (_, Some(Ident { name: word, .. })) => word,
        _ => "",
    };
    DatePart::named(word).and_then(DatePart::ticks).ok_or_else(|| {
        let hint = match word.eq_ignore_ascii_case("m") || word.eq_ignore_ascii_case("mm") {
            true => Some(format!("`{word}` means month; for minutes, write `minute` or `mi`")),
            false => did_you_mean(word, UNITS).filter(|_| DatePart::named(word).is_none()),
        };
        Diagnostic::error(Code::Arguments, "this is not a unit for a length of time")
            .at(unit.span, "")
            .hint(hint.unwrap_or_else(|| format!("the units are {}", UNITS.join(", "))))
    })
}

/// `count` units, to the nearest tick, if that is within the limit either way.
pub fn ticks(count: f64, unit: Ticks, span: Span) -> Result<Ticks> {
    let ticks = (count * unit as f64).round();
    if ticks.abs() > limits::DURATION as f64 {
        let days = limits::DURATION / crate::data::DAY;
        let message = format!("this is longer than the limit of {days} days");
        return Err(Diagnostic::error(Code::Limit, message)
            .at(span, "")
            .hint(format!("the most is {} of these units", limits::DURATION / unit)));
    }
    Ok(ticks as Ticks)
}
