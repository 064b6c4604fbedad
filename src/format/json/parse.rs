//! Parsing with the JSON library. This defines what is valid and what it means.
//!
//! Invariant: every value is checked in full, so validity never depends on the fields wanted.

use std::cell::RefCell;

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, NumberAny, NumberInt, Peek};

use super::keys::{Key, Keys};
use crate::data::{Column, Name, Record, Shape, Value, ValueRef};

/// How deep objects and arrays may nest.
pub const DEEPEST: usize = 128;

/// Reads one JSON value, by the same rules as an event.
pub fn parse_value(text: &str) -> Result<Value, String> {
    thread_local!(static PARSER: RefCell<Parser> = RefCell::default());
    PARSER.with_borrow_mut(|parser| {
        parser.reset();
        let text = text.as_bytes();
        let length = parser.parse(text, Target::KEPT, &mut []).map_err(|flaw| flaw.reason(text))?;
        if !text[length..].trim_ascii().is_empty() {
            return Err("invalid JSON: more text follows the value".into());
        }
        Ok(parser.kept.pop().unwrap_or_default())
    })
}

/// Why text is not a value that we can hold.
#[derive(Debug)]
pub enum Flaw {
    Syntax(JiterError),
    Infinite,
    TooDeep,
    Repeated(Name),
}

impl From<JiterError> for Box<Flaw> {
    #[cold]
    fn from(error: JiterError) -> Box<Flaw> {
        Box::new(Flaw::Syntax(error))
    }
}

impl Flaw {
    /// Whether the text ran out before anything was wrong with it.
    pub fn is_lack_of_text(&self) -> bool {
        use JsonErrorType::*;
        let Flaw::Syntax(JiterError { error_type: JiterErrorType::JsonError(kind), .. }) = self
        else {
            return false;
        };
        matches!(
            kind,
            EofWhileParsingList
                | EofWhileParsingObject
                | EofWhileParsingString
                | EofWhileParsingValue
        )
    }

    /// Words for the user. `text` is what was parsed.
    fn reason(&self, text: &[u8]) -> String {
        match self {
            Flaw::Syntax(error) => syntax_reason(error, text),
            Flaw::Infinite => "a number is too large for a float".into(),
            Flaw::TooDeep => format!("values are nested more than {DEEPEST} deep"),
            Flaw::Repeated(key) => format!(
                "the key {} appears twice in one object (letter case does not count)",
                ValueRef::Text(key)
            ),
        }
    }
}

fn syntax_reason(error: &JiterError, text: &[u8]) -> String {
    use JsonErrorType::*;
    let JiterErrorType::JsonError(kind) = &error.error_type else {
        return format!("invalid JSON: {}", error.error_type);
    };
    let cause = match (kind, text.get(error.index..).unwrap_or_default()) {
        (NumberOutOfRange, _) => return "an integer does not fit in 64 bits".into(),
        (_, []) | (ControlCharacterWhileParsingString, [b'\r' | b'\n', ..]) => "it is cut short",
        (EofWhileParsingString | EofWhileParsingValue, _) => "it is cut short",
        (ControlCharacterWhileParsingString, _) => "text holds an unescaped control character",
        (_, [b'\'', ..] | [0xe2, 0x80, 0x98..=0x9d, ..]) => "text needs straight double quotes",
        (_, [b'/', b'/' | b'*', ..]) => "comments are not allowed",
        (_, [b'N', b'a', b'N', ..] | [b'I', b'n', b'f', ..]) => "numbers must be finite",
        (ExpectedSomeIdent | ExpectedSomeValue, _) => "expected a value",
        _ => return format!("invalid JSON: {kind}"),
    };
    format!("invalid JSON: {cause}")
}

/// The fields wanted at and below one place in an event.
#[derive(Clone, Default)]
pub struct Wanted {
    column: Option<usize>,
    /// By the folded number of their key.
    fields: Vec<(u32, Wanted)>,
}

/// Where a value goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Use {
    /// The column that takes it.
    pub column: Option<usize>,
    /// Whether it is part of a record or an array that is being built.
    pub kept: bool,
}

impl Use {
    /// Whether the value is needed at all.
    #[inline(always)]
    pub fn any(self) -> bool {
        self.kept || self.column.is_some()
    }
}

/// What is asked of the value about to be parsed.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub wanted: Option<&'a Wanted>,
    pub usage: Use,
    /// How many objects and arrays enclose it.
    pub depth: usize,
}

impl<'a> Target<'a> {
    const KEPT: Target<'static> = Target::of(Use { column: None, kept: true }, 0);

    /// A value whose own fields are not asked for.
    pub const fn of(usage: Use, depth: usize) -> Target<'a> {
        Target { wanted: None, usage, depth }
    }

    /// A whole event.
    pub fn event(wanted: &'a Wanted) -> Target<'a> {
        Target { wanted: Some(wanted), usage: Use { column: wanted.column, kept: false }, depth: 0 }
    }

    /// A member of this object or, with no key, an element of this array.
    #[inline]
    pub fn inside(self, key: Option<Key>) -> Target<'a> {
        let wanted = self.wanted.zip(key).and_then(|(wanted, key)| {
            wanted.fields.iter().find(|(own, _)| *own == key.folded).map(|(_, field)| field)
        });
        let usage = Use { column: wanted.and_then(|field| field.column), kept: self.usage.any() };
        Target { wanted, usage, depth: self.depth + 1 }
    }
}

/// The state that parses share.
#[derive(Default)]
pub struct Parser {
    keys: Keys,
    /// The keys of the objects that are open.
    open: Vec<Key>,
    /// The values of the records and arrays that are being built.
    kept: Vec<Value>,
    tape: Vec<u8>,
}

impl Parser {
    /// Asks for the value at `path` to go to `column`, unless it already goes to another.
    /// Returns the one that it goes to.
    pub fn want(&mut self, mut wanted: &mut Wanted, path: &[Name], column: usize) -> usize {
        // Nothing lies deeper than the limit, so the rest of a longer path makes no difference.
        for name in path.iter().take(DEEPEST + 1) {
            let folded = self.keys.pin(name);
            let known = wanted.fields.iter().position(|(own, _)| *own == folded);
            let at = known.unwrap_or_else(|| {
                wanted.fields.push((folded, Wanted::default()));
                wanted.fields.len() - 1
            });
            wanted = &mut wanted.fields[at].1;
        }
        *wanted.column.get_or_insert(column)
    }

    /// The key spelt `name`, to look for among those wanted.
    pub fn key(&mut self, name: &str) -> Key {
        self.keys.trim();
        self.keys.key(name)
    }

    /// Forgets what a failed parse left behind.
    pub fn reset(&mut self) {
        self.open.clear();
        self.kept.clear();
    }

    /// Parses the value at the start of `text`, and returns its length.
    pub fn parse(
        &mut self,
        text: &[u8],
        target: Target,
        columns: &mut [Column],
    ) -> Result<usize, Box<Flaw>> {
        self.keys.trim();
        let mut jiter = Jiter::with_tape(text, std::mem::take(&mut self.tape));
        let peek = jiter.peek()?;
        self.value(&mut jiter, peek, target, columns)?;
        let length = jiter.current_index();
        self.tape = jiter.into_tape();
        Ok(length)
    }

    /// Sends a value where it is used.
    #[inline(always)]
    pub fn deliver(&mut self, value: ValueRef, usage: Use, columns: &mut [Column]) {
        if let Some(column) = usage.column {
            columns[column].push(value);
        }
        if usage.kept {
            value.push_to(&mut self.kept);
        }
    }

    /// Makes a record of the values kept last, and sends it where it is used.
    #[inline]
    pub fn deliver_record(&mut self, shape: Shape, usage: Use, columns: &mut [Column]) {
        let values = self.kept.split_off(self.kept.len() - shape.len());
        self.deliver_owned(Record::new(shape, values).into(), usage, columns);
    }

    /// Makes an array of the `count` values kept last, and sends it where it is used.
    #[inline]
    pub fn deliver_array(&mut self, count: usize, usage: Use, columns: &mut [Column]) {
        let array = Value::Array(self.kept.drain(self.kept.len() - count..).collect());
        self.deliver_owned(array, usage, columns);
    }

    #[inline(always)]
    fn deliver_owned(&mut self, value: Value, usage: Use, columns: &mut [Column]) {
        match usage {
            Use { column: Some(column), kept: false } => columns[column].push_owned(value),
            Use { column: None, kept: true } => self.kept.push(value),
            _ => self.deliver(value.view(), usage, columns),
        }
    }

    #[inline(always)]
    fn value(
        &mut self,
        jiter: &mut Jiter,
        peek: Peek,
        target: Target,
        columns: &mut [Column],
    ) -> Result<(), Box<Flaw>> {
        match peek {
            Peek::Object | Peek::Array if target.depth >= DEEPEST => Err(Flaw::TooDeep)?,
            Peek::Object => self.object(jiter, target, columns)?,
            Peek::Array => self.array(jiter, target, columns)?,
            _ => self.deliver(scalar(jiter, peek)?, target.usage, columns),
        }
        Ok(())
    }

    fn object(
        &mut self,
        jiter: &mut Jiter,
        target: Target,
        columns: &mut [Column],
    ) -> Result<(), Box<Flaw>> {
        let first = self.open.len();
        let mut next = jiter.known_object()?.map(|name| self.keys.key(name));
        while let Some(key) = next {
            self.open.push(key);
            let peek = jiter.peek()?;
            self.value(jiter, peek, target.inside(Some(key)), columns)?;
            next = jiter.next_key()?.map(|name| self.keys.key(name));
        }
        if let Some(name) = self.keys.repeated(&self.open[first..]) {
            return Err(Flaw::Repeated(name.clone()).into());
        }
        if target.usage.any() {
            let shape = self.keys.shape(&self.open[first..]);
            self.deliver_record(shape, target.usage, columns);
        }
        self.open.truncate(first);
        Ok(())
    }

    fn array(
        &mut self,
        jiter: &mut Jiter,
        target: Target,
        columns: &mut [Column],
    ) -> Result<(), Box<Flaw>> {
        let first = self.kept.len();
        let mut next = jiter.known_array()?;
        while let Some(peek) = next {
            self.value(jiter, peek, target.inside(None), columns)?;
            next = jiter.array_step()?;
        }
        if target.usage.any() {
            self.deliver_array(self.kept.len() - first, target.usage, columns);
        }
        Ok(())
    }
}

#[inline(always)]
fn scalar<'a>(jiter: &'a mut Jiter, peek: Peek) -> Result<ValueRef<'a>, Box<Flaw>> {
    Ok(match peek {
        Peek::String => ValueRef::Text(jiter.known_str()?),
        Peek::True | Peek::False => ValueRef::Bit(jiter.known_bool(peek)?),
        Peek::Null => jiter.known_null().map(|()| ValueRef::Null)?,
        _ => match jiter.known_number(peek)? {
            NumberAny::Int(NumberInt::Int(int)) => ValueRef::Int(int),
            NumberAny::Float(float) if float.is_finite() => ValueRef::Float(float),
            NumberAny::Float(_) => Err(Flaw::Infinite)?,
        },
    })
}
