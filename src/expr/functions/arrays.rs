//! Functions that look into arrays and records.

use super::entry::{Args, Call, Eval, Function, Nulls, Param};
use crate::data::{Name, Type, Value, ValueRef};
use crate::expr::{Expr, Fault, Mention};
use crate::format::json::parse_value;

pub(super) const FUNCTIONS: &[Function] = &[
    Function {
        name: "GetArrayElement",
        params: &[Param::Array, Param::Number("index")],
        returns: None,
        nulls: Nulls::Propagate,
        summary: "The element at an index counted from 0, or NULL if there is none.",
        example: (r#"GetArrayElement(JSON_PARSE('{"a": [5, 6]}').a, 1)"#, "6"),
        eval: Eval::Row(|args| {
            let (array, index) = (array(args)?, usize::try_from(args.int(1)?).ok());
            Ok(index.and_then(|index| array.get(index)).cloned().unwrap_or_default())
        }),
    },
    Function {
        name: "GetArrayLength",
        params: &[Param::Array],
        returns: Some(Type::Int),
        nulls: Nulls::Propagate,
        summary: "The number of elements.",
        example: (r#"GetArrayLength(JSON_PARSE('{"a": [5, 6]}').a)"#, "2"),
        eval: Eval::Row(|args| Ok(Value::Int(array(args)?.len() as i64))),
    },
    Function {
        name: "GetRecordPropertyValue",
        params: &[Param::Any("record"), Param::Text("path")],
        returns: None,
        nulls: Nulls::Propagate,
        summary: "The field at a path, or NULL if there is none. `'a.b'` is `b` inside `a`, and \
                  `'[a.b]'` is one name.",
        example: (r#"GetRecordPropertyValue(JSON_PARSE('{"a": {"b": 5}}'), 'A.b')"#, "5"),
        eval: Eval::Bind(|call| Ok(property(call))),
    },
    Function {
        name: "JSON_PARSE",
        params: &[Param::Any("text")],
        returns: Some(Type::Record),
        nulls: Nulls::Propagate,
        summary: "The record in text that holds a JSON object; NULL for anything else.",
        example: (r#"JSON_PARSE('{"rpm": 900}')"#, r#"{"rpm":900}"#),
        eval: Eval::Row(|args| {
            let ValueRef::Text(text) = args.get(0) else { return Ok(Value::Null) };
            let record = parse_value(text).ok().filter(|value| matches!(value, Value::Record(_)));
            Ok(record.unwrap_or_default())
        }),
    },
];

fn array(args: Args<'_>) -> Result<&[Value], Fault> {
    match args.get(0) {
        ValueRef::Array(array) => Ok(array),
        other => Err(Fault::expected("an array", other)),
    }
}

/// A constant path becomes plain field access, which lets the input decode that field alone.
fn property(mut call: Call) -> Expr {
    /// Longer paths are walked on each row, so that no expression nests deeply.
    const DEEPEST: usize = 16;
    let names = call.constant_text(1).and_then(|path| path_names(&path));
    if let Some(names) = names.filter(|names| names.len() <= DEEPEST) {
        let (record, mention) = (call.arguments.swap_remove(0), Mention(Some(call.span)));
        return names.iter().fold(record, |record, name| record.field(name, mention));
    }
    call.evaluated_by(|args| {
        let walk = |names: Names| names.iter().fold(args.get(0), |at, name| at.field(name));
        Ok(path_names(&args.text(1)?).map(walk).map(ValueRef::to_value).unwrap_or_default())
    })
}

type Names = smallvec::SmallVec<[Name; 3]>;

/// The names in a path such as `a.[b.c]`, where `]]` inside brackets is `]`; `None` if malformed.
fn path_names(mut path: &str) -> Option<Names> {
    let mut names = Names::new();
    loop {
        let (name, rest) = match path.strip_prefix('[') {
            Some(inside) => bracketed(inside)?,
            None => {
                let (name, rest) = path.split_at(path.find('.').unwrap_or(path.len()));
                (!name.is_empty()).then(|| (name.into(), rest))?
            }
        };
        names.push(name);
        if rest.is_empty() {
            return Some(names);
        }
        path = rest.strip_prefix('.')?;
    }
}

/// The name up to the closing bracket, and what follows that.
fn bracketed(mut text: &str) -> Option<(Name, &str)> {
    let mut name = Name::default();
    loop {
        let (part, rest) = text.split_once(']')?;
        name.push_str(part);
        let Some(rest) = rest.strip_prefix(']') else { return Some((name, rest)) };
        name.push(']');
        text = rest;
    }
}
