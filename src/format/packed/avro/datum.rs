//! Reading values in Avro's binary encoding.

use super::schema::Type;
use crate::data::{Column, Name, Record, Value, ValueRef};
use crate::format::json::DEEPEST;
use crate::format::packed::meaning::{self, Flaw, Meaning};

const CUT_SHORT: Flaw = "the data is cut short";
const NO_SUCH_CHOICE: Flaw = "a union or an enum has no such choice";

/// A place in the bytes of a block. An error leaves it nowhere, and so loses the rest.
pub struct Datums<'a> {
    pub bytes: &'a [u8],
    types: &'a [Type],
    /// The memory that values may still take. Some take no bytes at all in the file.
    pub budget: usize,
    /// Why a value was read as NULL. It spoils only the event that it is in.
    pub flaw: Option<Flaw>,
}

impl<'a> Datums<'a> {
    pub fn new(bytes: &'a [u8], types: &'a [Type], budget: usize) -> Datums<'a> {
        Datums { bytes, types, budget, flaw: None }
    }

    #[inline(always)]
    pub fn long(&mut self) -> Result<i64, Flaw> {
        let mut zigzag = 0;
        for (at, &byte) in self.bytes.iter().take(10).enumerate() {
            zigzag |= u64::from(byte & 0x7f) << (7 * at);
            if byte < 0x80 {
                self.bytes = &self.bytes[at + 1..];
                return Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
            }
        }
        Err(CUT_SHORT)
    }

    #[inline(always)]
    pub fn take(&mut self, length: usize) -> Result<&'a [u8], Flaw> {
        self.bytes.split_off(..length).ok_or(CUT_SHORT)
    }

    #[inline(always)]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Flaw> {
        self.take(N)?.try_into().map_err(|_| CUT_SHORT)
    }

    /// A length, and then that many bytes.
    #[inline(always)]
    pub fn counted(&mut self) -> Result<&'a [u8], Flaw> {
        let length = self.long()?;
        self.take(length as usize)
    }

    /// Calls `read` at each item of an array or a map.
    pub fn items(
        &mut self,
        mut read: impl FnMut(&mut Self) -> Result<(), Flaw>,
    ) -> Result<(), Flaw> {
        loop {
            let count = self.long()?;
            if count == 0 {
                return Ok(());
            } else if count < 0 {
                // The size of the items in bytes.
                self.long()?;
            }
            (0..count.unsigned_abs()).try_for_each(|_| read(self))?;
        }
    }

    #[inline(always)]
    pub fn spend(&mut self, bytes: usize) -> Result<(), Flaw> {
        let left = self.budget.checked_sub(size_of::<Value>() + bytes);
        left.map(|left| self.budget = left).ok_or("they would take over 512 MiB of memory")
    }

    /// The type of the next value, which is given as `at` and may be a union.
    #[inline(always)]
    pub fn branch(&mut self, at: usize) -> Result<&'a Type, Flaw> {
        match &self.types[at] {
            Type::Union(branches) => {
                let branch = branches.get(self.long()? as usize).ok_or(NO_SUCH_CHOICE)?;
                Ok(&self.types[*branch])
            }
            other => Ok(other),
        }
    }

    /// Appends the next value to `column`.
    #[inline(always)]
    pub fn push(&mut self, at: usize, column: &mut Column) -> Result<(), Flaw> {
        match self.branch(at)? {
            Type::Integer(Meaning::Plain) => column.push(ValueRef::Int(self.long()?)),
            Type::Bytes(Meaning::Text) => {
                let bytes = self.counted()?;
                self.spend(bytes.len())?;
                match str::from_utf8(bytes) {
                    Ok(text) => column.push(ValueRef::Text(text)),
                    Err(_) => column.push_owned(self.held(Meaning::Text.of_bytes(bytes))),
                }
            }
            other => column.push_owned(self.value_of(other, 1)?),
        }
        Ok(())
    }

    /// The next value, which `depth` records, arrays and maps enclose.
    pub fn value(&mut self, at: usize, depth: usize) -> Result<Value, Flaw> {
        let kind = self.branch(at)?;
        self.value_of(kind, depth)
    }

    fn value_of(&mut self, kind: &Type, depth: usize) -> Result<Value, Flaw> {
        self.enter(kind, depth)?;
        let value = match kind {
            Type::Null => Ok(Value::Null),
            Type::Boolean => Ok(Value::Bit(self.array()? != [0])),
            Type::Integer(meaning) => meaning.of_int(self.long()?),
            Type::Float => Ok(f64::from(f32::from_le_bytes(self.array()?)).into()),
            Type::Double => Ok(f64::from_le_bytes(self.array()?).into()),
            Type::Bytes(meaning) => meaning.of_bytes(self.counted()?),
            Type::Fixed(size, meaning) => meaning.of_bytes(self.take(*size)?),
            Type::Enum(symbols) => {
                Ok(symbols.get(self.long()? as usize).ok_or(NO_SUCH_CHOICE)?.clone().into())
            }
            Type::Array(item) => {
                let mut items = Vec::new();
                self.items(|it| it.value(*item, depth + 1).map(|value| items.push(value)))?;
                Ok(items.into())
            }
            Type::Map(item) => self.map(*item, depth)?,
            Type::Record(shape, fields) => {
                self.spend(shape.iter().map(Name::len).sum())?;
                let mut values = Vec::with_capacity(fields.len());
                for field in fields {
                    values.push(self.value(*field, depth + 1)?);
                }
                Ok(Record::new(shape.clone(), values).into())
            }
            Type::Union(_) => return Err("a union is inside a union"),
        };
        if let Ok(Value::Text(text)) = &value {
            self.spend(text.len())?;
        }
        Ok(self.held(value))
    }

    fn map(&mut self, item: usize, depth: usize) -> Result<Result<Value, Flaw>, Flaw> {
        let mut entries = Vec::new();
        self.items(|it| {
            let key = it.counted()?;
            it.spend(key.len())?;
            entries.push((it.held(Meaning::Text.of_bytes(key)), it.value(item, depth + 1)?));
            Ok(())
        })?;
        Ok(meaning::map(entries))
    }

    /// Steps over the next value.
    #[inline]
    pub fn skip(&mut self, at: usize, depth: usize) -> Result<(), Flaw> {
        let kind = self.branch(at)?;
        self.enter(kind, depth)?;
        match kind {
            Type::Null => Ok(()),
            Type::Boolean => self.take(1).map(drop),
            Type::Integer(_) | Type::Enum(_) => self.long().map(drop),
            Type::Float => self.take(4).map(drop),
            Type::Double => self.take(8).map(drop),
            Type::Bytes(_) => self.counted().map(drop),
            Type::Fixed(size, _) => self.take(*size).map(drop),
            Type::Array(item) => self.items(|it| it.skip(*item, depth + 1)),
            Type::Map(item) => {
                self.items(|it| it.counted().and_then(|_| it.skip(*item, depth + 1)))
            }
            Type::Record(_, fields) => fields.iter().try_for_each(|it| self.skip(*it, depth + 1)),
            Type::Union(_) => Err("a union is inside a union"),
        }
    }

    #[inline(always)]
    fn enter(&mut self, kind: &Type, depth: usize) -> Result<(), Flaw> {
        if depth >= DEEPEST && matches!(kind, Type::Array(_) | Type::Map(_) | Type::Record(..)) {
            return Err("values are nested more than 128 deep");
        }
        self.spend(0)
    }

    #[inline(always)]
    fn held(&mut self, value: Result<Value, Flaw>) -> Value {
        value.inspect_err(|flaw| self.flaw = Some(flaw)).unwrap_or_default()
    }
}
