//! Functions of dates and times, all in UTC.

use jiff::civil::Date;

use super::entry::{Args, Call, Eval, Function, Nulls, Param};
use crate::data::{DAY, HOUR, MICROSECOND, MILLISECOND, MINUTE, MONTHS, SECOND};
use crate::data::{Text, Ticks, Timestamp, Type, Value};
use crate::diagnostic::{Code, Diagnostic, nearest};
use crate::expr::{Expr, Fault, cast};

const DATE: Param = Param::Date("date");

pub(super) const FUNCTIONS: &[Function] = &[
    Function {
        name: "DATEADD",
        params: &[Param::Part, Param::Number("count"), DATE],
        returns: Some(Type::Time),
        nulls: Nulls::Propagate,
        summary: "The date moved by a whole number of parts. A day that the new month lacks \
                  becomes its last.",
        example: (
            "DATEADD(second, 86400, '1970-01-01T00:00:00Z')",
            r#""1970-01-02T00:00:00.0000000Z""#,
        ),
        eval: Eval::Bind(|call| with_part(call, add)),
    },
    Function {
        name: "DATEDIFF",
        params: &[Param::Part, Param::Date("start"), Param::Date("end")],
        returns: Some(Type::Int),
        nulls: Nulls::Propagate,
        summary: "How many boundaries between parts lie from `start` to `end`, which is not the \
                  time elapsed.",
        example: ("DATEDIFF(year, '2030-12-31', '2031-01-01')", "1"),
        eval: Eval::Bind(|call| with_part(call, difference)),
    },
    Function {
        name: "DATENAME",
        params: &[Param::Part, DATE],
        returns: Some(Type::Text),
        nulls: Nulls::Propagate,
        summary: "The English name of a month or weekday; for other parts, `DATEPART` as text.",
        example: ("DATENAME(weekday, '2031-03-09')", r#""Sunday""#),
        eval: Eval::Bind(|call| with_part(call, |part, args| name(part, args.time(1)?))),
    },
    Function {
        name: "DATEPART",
        params: &[Param::Part, DATE],
        returns: Some(Type::Int),
        nulls: Nulls::Propagate,
        summary: "One part of a date. Weeks start on Sunday, which is weekday 1, and week 1 holds \
                  1 January.",
        example: ("DATEPART(hour, '2031-03-09T07:05:00Z')", "7"),
        eval: Eval::Bind(|call| with_part(call, |part, args| Ok(part.of(args.time(1)?).into()))),
    },
    Function {
        name: "DATETIMEFROMPARTS",
        params: &[
            Param::Number("year"),
            Param::Number("month"),
            Param::Number("day"),
            Param::Number("hour"),
            Param::Number("minute"),
            Param::Number("second"),
            Param::Number("millisecond"),
        ],
        returns: Some(Type::Time),
        nulls: Nulls::Propagate,
        summary: "The datetime with these parts. One out of its range is an error.",
        example: (
            "DATETIMEFROMPARTS(2031, 3, 9, 7, 5, 0, 250)",
            r#""2031-03-09T07:05:00.2500000Z""#,
        ),
        eval: Eval::Row(from_parts),
    },
    Function {
        name: "DAY",
        params: &[DATE],
        returns: Some(Type::Int),
        nulls: Nulls::Propagate,
        summary: "The day of the month.",
        example: ("DAY('2031-03-09')", "9"),
        eval: Eval::Row(|args| Ok(DatePart::Day.of(args.time(0)?).into())),
    },
    Function {
        name: "MONTH",
        params: &[DATE],
        returns: Some(Type::Int),
        nulls: Nulls::Propagate,
        summary: "The month, from 1 to 12.",
        example: ("MONTH('2031-03-09')", "3"),
        eval: Eval::Row(|args| Ok(DatePart::Month.of(args.time(0)?).into())),
    },
    Function {
        name: "YEAR",
        params: &[DATE],
        returns: Some(Type::Int),
        nulls: Nulls::Propagate,
        summary: "The year.",
        example: ("YEAR('2031-03-09')", "2031"),
        eval: Eval::Row(|args| Ok(DatePart::Year.of(args.time(0)?).into())),
    },
];

/// A unit of time, or a field of a date.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names are those that queries use")]
pub enum DatePart {
    Year,
    Quarter,
    Month,
    DayOfYear,
    Day,
    Week,
    Weekday,
    Hour,
    Minute,
    Second,
    Millisecond,
    Microsecond,
    Nanosecond,
}

const WEEKDAYS: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
const NANOSECONDS_PER_TICK: i64 = 100;

impl DatePart {
    /// Every part, with its name and its abbreviations.
    pub const ALL: [(DatePart, &str, &[&str]); 13] = [
        (Self::Year, "year", &["yy", "yyyy"]),
        (Self::Quarter, "quarter", &["qq", "q"]),
        (Self::Month, "month", &["mm", "m"]),
        (Self::DayOfYear, "dayofyear", &["dy", "y"]),
        (Self::Day, "day", &["dd", "d"]),
        (Self::Week, "week", &["wk", "ww"]),
        (Self::Weekday, "weekday", &["dw", "w"]),
        (Self::Hour, "hour", &["hh"]),
        (Self::Minute, "minute", &["mi", "n"]),
        (Self::Second, "second", &["ss", "s"]),
        (Self::Millisecond, "millisecond", &["ms"]),
        (Self::Microsecond, "microsecond", &["mcs"]),
        (Self::Nanosecond, "nanosecond", &["ns"]),
    ];

    /// The part that `word` names, abbreviates or is the plural of, in any letter case.
    pub fn named(word: &str) -> Option<DatePart> {
        let word = word.to_ascii_lowercase();
        let singular = word.strip_suffix('s').unwrap_or(&word);
        (Self::ALL.iter())
            .find(|(_, name, short)| *name == singular || short.contains(&word.as_str()))
            .map(|(part, ..)| *part)
    }

    /// The length of a part that windows can be measured in: from a day down to a microsecond.
    #[inline]
    pub fn ticks(self) -> Option<Ticks> {
        match self {
            Self::Day => Some(DAY),
            Self::Hour => Some(HOUR),
            Self::Minute => Some(MINUTE),
            Self::Second => Some(SECOND),
            Self::Millisecond => Some(MILLISECOND),
            Self::Microsecond => Some(MICROSECOND),
            _ => None,
        }
    }

    #[inline]
    fn step(self) -> Step {
        match self {
            Self::Year => Step::Months(12),
            Self::Quarter => Step::Months(3),
            Self::Month => Step::Months(1),
            Self::Week => Step::Ticks(7 * DAY),
            Self::Nanosecond => Step::Nanosecond,
            _ => Step::Ticks(self.ticks().unwrap_or(DAY)),
        }
    }

    #[inline]
    fn of(self, time: Timestamp) -> i64 {
        let date = || time.civil().0;
        // The first day of all was a Monday.
        let days_since_sunday = || (time.0 / DAY + 1) % 7;
        match self {
            Self::Year => date().year().into(),
            Self::Quarter => (i64::from(date().month()) + 2) / 3,
            Self::Month => date().month().into(),
            Self::DayOfYear => date().day_of_year().into(),
            Self::Day => date().day().into(),
            Self::Week => (i64::from(date().day_of_year()) - days_since_sunday() + 12) / 7,
            Self::Weekday => days_since_sunday() + 1,
            Self::Hour => time.0 / HOUR % 24,
            Self::Minute => time.0 / MINUTE % 60,
            Self::Second => time.0 / SECOND % 60,
            Self::Millisecond => time.0 % SECOND / MILLISECOND,
            Self::Microsecond => time.0 % SECOND / MICROSECOND,
            Self::Nanosecond => time.0 % SECOND * NANOSECONDS_PER_TICK,
        }
    }
}

/// The distance from one part to the next.
enum Step {
    Months(i64),
    Ticks(Ticks),
    Nanosecond,
}

/// Binds a call whose first argument names a part, spelling that in full so that calls compare equal.
fn with_part(
    mut call: Call,
    eval: impl Fn(DatePart, Args<'_>) -> Result<Value, Fault> + Send + Sync + 'static,
) -> Result<Expr, Diagnostic> {
    let word = call.constant_text(0).unwrap_or_default();
    let Some(part) = DatePart::named(&word) else {
        let names = DatePart::ALL.map(|(_, name, _)| name);
        let hint = match nearest(&word, names) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("use one of {}", names.join(", ")),
        };
        let message =
            format!("the first argument of {} is not a part of a date", call.function.name);
        return Err(Diagnostic::error(Code::Arguments, message).at(call.span, "").hint(hint));
    };
    call.arguments[0] = Expr::Literal(DatePart::ALL[part as usize].1.into());
    Ok(call.evaluated_by(move |args| eval(part, args)))
}

fn add(part: DatePart, args: Args<'_>) -> Result<Value, Fault> {
    let (count, time) = (args.int(1)?, args.time(2)?);
    let moved = match part.step() {
        Step::Months(months) => count.checked_mul(months).and_then(|all| add_months(time, all)),
        Step::Ticks(ticks) => count.checked_mul(ticks).and_then(|all| time.checked_add(all)),
        Step::Nanosecond => time.checked_add(count / NANOSECONDS_PER_TICK),
    };
    moved.map(Value::Time).ok_or_else(|| {
        let unit = DatePart::ALL[part as usize].1;
        Fault::new(format!("{time} moved by {count} {unit}s is outside the years 1 to 9999"))
    })
}

fn add_months(time: Timestamp, months: i64) -> Option<Timestamp> {
    let (date, since_midnight) = time.civil();
    let date = date.checked_add(jiff::Span::new().try_months(months).ok()?).ok()?;
    Timestamp::on(date, since_midnight)
}

fn difference(part: DatePart, args: Args<'_>) -> Result<Value, Fault> {
    let (start, end) = (args.time(1)?, args.time(2)?);
    let month = |time: Timestamp| {
        let date = time.civil().0;
        12 * i64::from(date.year()) + i64::from(date.month()) - 1
    };
    match part.step() {
        Step::Months(months) => Ok(month(end) / months - month(start) / months),
        Step::Ticks(ticks) => {
            // Ticks count from a Monday, and weeks start a day earlier.
            let shift = if part == DatePart::Week { DAY } else { 0 };
            Ok(end.plus(shift).0 / ticks - start.plus(shift).0 / ticks)
        }
        Step::Nanosecond => (end.0.saturating_sub(start.0).checked_mul(NANOSECONDS_PER_TICK))
            .ok_or_else(|| Fault::new(format!("the nanoseconds from {start} to {end} overflow"))),
    }
    .map(Value::Int)
}

fn name(part: DatePart, time: Timestamp) -> Result<Value, Fault> {
    let number = part.of(time);
    let names: &[&str] = match part {
        DatePart::Month => &MONTHS,
        DatePart::Weekday => &WEEKDAYS,
        _ => return cast::spell(Value::Int(number).view()).map(Value::Text),
    };
    Ok(names.get((number as usize).wrapping_sub(1)).map(|name| Text::from(*name)).into())
}

fn from_parts(args: Args<'_>) -> Result<Value, Fault> {
    let part = |index: usize, name: &str, least: i64, most: i64| match args.int(index)? {
        number if (least..=most).contains(&number) => Ok(number),
        number => Err(Fault::new(format!("the {name}, {number}, is not from {least} to {most}"))),
    };
    let (year, month) = (part(0, "year", 1, 9999)?, part(1, "month", 1, 12)?);
    let day = part(2, "day", 1, 31)?;
    let since_midnight = part(3, "hour", 0, 23)? * HOUR
        + part(4, "minute", 0, 59)? * MINUTE
        + part(5, "second", 0, 59)? * SECOND
        + part(6, "millisecond", 0, 999)? * MILLISECOND;
    (Date::new(year as i16, month as i8, day as i8).ok())
        .and_then(|date| Timestamp::on(date, since_midnight))
        .map(Value::Time)
        .ok_or_else(|| Fault::new(format!("month {month} of {year} has no day {day}")))
}
