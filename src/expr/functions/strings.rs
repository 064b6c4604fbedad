//! Functions of text. Positions start at 1, and numbers and datetimes are converted as by `CAST`.

use std::collections::HashMap;

use super::entry::{Args, Eval, Function, Nulls, Param};
use super::units;
use crate::data::{Text, Type, Value, ValueRef};
use crate::expr::operators::check_text_length;
use crate::expr::{Fault, cast};

const TEXT: Param = Param::Text("text");
const COUNT: Param = Param::Number("count");
const START: Param = Param::Number("start");

pub(super) const FUNCTIONS: &[Function] = &[
    Function {
        name: "CHARINDEX",
        params: &[Param::Text("sought"), TEXT, Param::Optional(&START)],
        returns: Some(Type::Int),
        nulls: Nulls::Handled,
        summary: "Where `sought` first occurs, from `start` on, or 0. Case matters. A NULL `start` \
                  is 1.",
        example: ("CHARINDEX('-', 'eu-west-2', 4)", "8"),
        eval: Eval::Row(char_index),
    },
    Function {
        name: "CONCAT",
        params: &[TEXT, TEXT, Param::More],
        returns: Some(Type::Text),
        nulls: Nulls::Handled,
        summary: "The values end to end, leaving out NULLs.",
        example: ("CONCAT('bay', NULL, 7)", r#""bay7""#),
        eval: Eval::Row(|args| join("", args.values)),
    },
    Function {
        name: "CONCAT_WS",
        params: &[Param::Text("separator"), TEXT, TEXT, Param::More],
        returns: Some(Type::Text),
        nulls: Nulls::Handled,
        summary: "The values with a separator between them, leaving out NULLs.",
        example: ("CONCAT_WS('/', 'site', NULL, 'bay')", r#""site/bay""#),
        eval: Eval::Row(|args| match args.get(0) {
            ValueRef::Null => join("", args.values),
            _ => join(&args.text(0)?, &args.values[1..]),
        }),
    },
    Function {
        name: "LEFT",
        params: &[TEXT, COUNT],
        returns: Some(Type::Text),
        nulls: Nulls::Propagate,
        summary: "The first `count` characters. A negative count is an error.",
        example: ("LEFT('turbine', 3)", r#""tur""#),
        eval: Eval::Row(|args| Ok(units::slice(&args.text(0)?, 0..args.length(1)?).into())),
    },
    Function {
        name: "LEN",
        params: &[TEXT],
        returns: Some(Type::Int),
        nulls: Nulls::Propagate,
        summary: "The length, not counting spaces at the end.",
        example: ("LEN('valve  ')", "5"),
        eval: Eval::Row(|args| {
            Ok(Value::Int(units::count(args.text(0)?.trim_end_matches(' ')) as i64))
        }),
    },
    Function {
        name: "LOWER",
        params: &[TEXT],
        returns: Some(Type::Text),
        nulls: Nulls::Propagate,
        summary: "The text in lower case, a character at a time.",
        example: ("LOWER('Überlauf')", r#""überlauf""#),
        eval: Eval::Row(|args| recase(args, str::make_ascii_lowercase, char::to_lowercase)),
    },
    Function {
        name: "LTRIM",
        params: &[TEXT],
        returns: Some(Type::Text),
        nulls: Nulls::Propagate,
        summary: "The text without white space of any kind at its start.",
        example: ("LTRIM('  on ')", r#""on ""#),
        eval: Eval::Row(|args| Ok(args.text(0)?.trim_start().into())),
    },
    Function {
        name: "NCHAR",
        params: &[Param::Number("code")],
        returns: Some(Type::Text),
        nulls: Nulls::Propagate,
        summary: "The character with this Unicode code point, or NULL if there is none.",
        example: ("NCHAR(176)", r#""°""#),
        eval: Eval::Row(|args| {
            let character = u32::try_from(args.int(0)?).ok().and_then(char::from_u32);
            Ok(character.map(|character| Text::from_iter([character])).into())
        }),
    },
    Function {
        name: "REPLACE",
        params: &[TEXT, Param::Text("sought"), Param::Text("replacement")],
        returns: Some(Type::Text),
        nulls: Nulls::Propagate,
        summary: "The text with every `sought` replaced. Case matters.",
        example: ("REPLACE('a.b.c', '.', '::')", r#""a::b::c""#),
        eval: Eval::Row(replace),
    },
    Function {
        name: "REPLICATE",
        params: &[TEXT, COUNT],
        returns: Some(Type::Text),
        nulls: Nulls::Propagate,
        summary: "The text `count` times over; NULL if that is negative.",
        example: ("REPLICATE('01', 3)", r#""010101""#),
        eval: Eval::Row(|args| repeat(&args.text(0)?, args.int(1)?)),
    },
    Function {
        name: "REVERSE",
        params: &[TEXT],
        returns: Some(Type::Text),
        nulls: Nulls::Propagate,
        summary: "The characters from last to first.",
        example: ("REVERSE('flow')", r#""wolf""#),
        eval: Eval::Row(|args| Ok(args.text(0)?.chars().rev().collect::<Text>().into())),
    },
    Function {
        name: "RIGHT",
        params: &[TEXT, COUNT],
        returns: Some(Type::Text),
        nulls: Nulls::Propagate,
        summary: "The last `count` characters. A negative count is an error.",
        example: ("RIGHT('turbine', 4)", r#""bine""#),
        eval: Eval::Row(|args| {
            let text = args.text(0)?;
            let end = units::count(&text);
            Ok(units::slice(&text, end.saturating_sub(args.length(1)?)..end).into())
        }),
    },
    Function {
        name: "RTRIM",
        params: &[TEXT],
        returns: Some(Type::Text),
        nulls: Nulls::Propagate,
        summary: "The text without white space of any kind at its end.",
        example: ("RTRIM(' on  ')", r#"" on""#),
        eval: Eval::Row(|args| Ok(args.text(0)?.trim_end().into())),
    },
    Function {
        name: "SPACE",
        params: &[COUNT],
        returns: Some(Type::Text),
        nulls: Nulls::Propagate,
        summary: "So many spaces; NULL if the count is negative.",
        example: ("SPACE(1)", r#"" ""#),
        eval: Eval::Row(|args| repeat(" ", args.int(0)?)),
    },
    Function {
        name: "STUFF",
        params: &[TEXT, START, COUNT, Param::Text("replacement")],
        returns: Some(Type::Text),
        nulls: Nulls::Propagate,
        summary: "The text with `count` characters from `start` replaced. It is empty if `start` \
                  is past the end.",
        example: ("STUFF('4111-2222', 1, 4, 'xx')", r#""xx-2222""#),
        eval: Eval::Row(stuff),
    },
    Function {
        name: "SUBSTRING",
        params: &[TEXT, START, COUNT],
        returns: Some(Type::Text),
        nulls: Nulls::Propagate,
        summary: "Those of the `count` characters from `start` that exist. A negative count is an \
                  error.",
        example: ("SUBSTRING('eu-west-2', 4, 4)", r#""west""#),
        eval: Eval::Row(|args| {
            let start = args.int(1)?;
            let end = start.saturating_add(args.length(2)? as i64);
            Ok(units::slice(&args.text(0)?, before(start)..before(end)).into())
        }),
    },
    Function {
        name: "TRANSLATE",
        params: &[TEXT, Param::Text("from"), Param::Text("to")],
        returns: Some(Type::Text),
        nulls: Nulls::Propagate,
        summary: "The text with each character of `from` changed to the one at its place in `to`. \
                  The two must be equally long.",
        example: ("TRANSLATE('1.250,5', '.,', ',.')", r#""1,250.5""#),
        eval: Eval::Row(translate),
    },
    Function {
        name: "TRIM",
        params: &[TEXT],
        returns: Some(Type::Text),
        nulls: Nulls::Propagate,
        summary: "The text without white space of any kind at either end.",
        example: ("TRIM(' on ')", r#""on""#),
        eval: Eval::Row(|args| Ok(args.text(0)?.trim().into())),
    },
    Function {
        name: "UNICODE",
        params: &[TEXT],
        returns: Some(Type::Int),
        nulls: Nulls::Propagate,
        summary: "The code point of the first character; NULL for empty text.",
        example: ("UNICODE('°C')", "176"),
        eval: Eval::Row(|args| Ok(args.text(0)?.chars().next().map(|first| first as i64).into())),
    },
    Function {
        name: "UPPER",
        params: &[TEXT],
        returns: Some(Type::Text),
        nulls: Nulls::Propagate,
        summary: "The text in upper case, a character at a time.",
        example: ("UPPER('Größe')", r#""GRÖßE""#),
        eval: Eval::Row(|args| recase(args, str::make_ascii_uppercase, char::to_uppercase)),
    },
];

/// How many units lie before `position`.
fn before(position: i64) -> usize {
    (position.max(1) - 1) as usize
}

fn append(result: &mut Text, more: &str) -> Result<(), Fault> {
    check_text_length(result.len() + more.len()).map(|()| result.push_str(more))
}

fn char_index(args: Args<'_>) -> Result<Value, Fault> {
    if args.get(0).is_null() || args.get(1).is_null() {
        return Ok(Value::Null);
    }
    let (sought, text) = (args.text(0)?, args.text(1)?);
    let skipped = if args.get(2).is_null() { 0 } else { before(args.int(2)?) };
    if skipped > units::count(&text) {
        return Ok(Value::Int(0));
    }
    let (from, _) = units::skip(&text, skipped);
    let found = memchr::memmem::find(&text.as_bytes()[from..], sought.as_bytes());
    Ok(found.map_or(0, |at| units::position(&text, from + at)).into())
}

fn join(separator: &str, values: &[ValueRef<'_>]) -> Result<Value, Fault> {
    let mut result = Text::default();
    for (index, value) in values.iter().filter(|value| !value.is_null()).enumerate() {
        if index > 0 && !separator.is_empty() {
            append(&mut result, separator)?;
        }
        match value {
            ValueRef::Text(text) => append(&mut result, text)?,
            _ => append(&mut result, &cast::spell(*value)?)?,
        }
    }
    Ok(result.into())
}

fn recase<Mapped: ExactSizeIterator<Item = char>>(
    args: Args<'_>,
    on_ascii: impl Fn(&mut str),
    on_character: impl Fn(char) -> Mapped,
) -> Result<Value, Fault> {
    let mut text = cast::spell(args.get(0))?;
    match text.is_ascii() {
        true => on_ascii(&mut text),
        false => text = text.chars().map(|c| units::recased(c, on_character(c))).collect(),
    }
    Ok(text.into())
}

fn replace(args: Args<'_>) -> Result<Value, Fault> {
    let (text, sought, replacement) = (args.text(0)?, args.text(1)?, args.text(2)?);
    if sought.is_empty() {
        return Ok((*text).into());
    }
    let mut kept = text.split(&*sought);
    let mut result = Text::from(kept.next().unwrap_or_default());
    for piece in kept {
        append(&mut result, &replacement)?;
        append(&mut result, piece)?;
    }
    Ok(result.into())
}

fn repeat(text: &str, count: i64) -> Result<Value, Fault> {
    let Ok(count) = usize::try_from(count) else { return Ok(Value::Null) };
    check_text_length(text.len().saturating_mul(count))?;
    let count = if text.is_empty() { 0 } else { count };
    Ok(std::iter::repeat_n(text, count).collect::<Text>().into())
}

fn stuff(args: Args<'_>) -> Result<Value, Fault> {
    let (text, start, removed) = (args.text(0)?, before(args.int(1)?), args.length(2)?);
    let end = units::count(&text);
    if start >= end {
        return Ok("".into());
    }
    let mut result = units::slice(&text, 0..start);
    append(&mut result, &args.text(3)?)?;
    append(&mut result, &units::slice(&text, start.saturating_add(removed)..end))?;
    Ok(result.into())
}

fn translate(args: Args<'_>) -> Result<Value, Fault> {
    /// Up to this many bytes of `from`, searching it beats building a table.
    const SHORT: usize = 64;
    let (text, from, to) = (args.text(0)?, args.text(1)?, args.text(2)?);
    if from.chars().count() != to.chars().count() {
        return Err(Fault::new(format!("{} and {} differ in length", args.get(1), args.get(2))));
    }
    let result: Text = if from.len() <= SHORT {
        let pair = |c| from.chars().zip(to.chars()).find(|(old, _)| *old == c);
        text.chars().map(|c| pair(c).map_or(c, |(_, new)| new)).collect()
    } else {
        // Backwards, so that the first of a repeated character wins.
        let table: HashMap<_, _> = from.chars().rev().zip(to.chars().rev()).collect();
        text.chars().map(|c| *table.get(&c).unwrap_or(&c)).collect()
    };
    if result.len() > text.len() {
        check_text_length(result.len())?;
    }
    Ok(result.into())
}
