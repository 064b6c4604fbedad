//! Rows as documents.

use mongodb::bson::raw::CStr;
use mongodb::bson::{DateTime, RawArrayBuf, RawBson, RawDocumentBuf, rawdoc};

use crate::connect::as_datetime;
use crate::connect::database::net::{Entry, stored_name};
use crate::connect::database::{ID, TIME};
use crate::data::{MILLISECOND, Name, Timestamp, Value};

/// Holds the row's id when `_id` is its key.
const ROW: &str = "_row";
/// MongoDB's limit of 16 MiB, less room for the command around it.
const LARGEST: usize = (16 << 20) - (64 << 10);

/// At the top of a document, a name with a dollar sign could be taken for an operator.
pub fn check_name(name: &str) -> Result<(), String> {
    let is_good = !name.starts_with('$');
    is_good.then_some(()).ok_or_else(|| format!("the name {name:?} begins with `$`"))
}

pub fn date(time: Timestamp) -> DateTime {
    DateTime::from_millis(time.0.saturating_sub(Timestamp::UNIX_EPOCH.0).div_euclid(MILLISECOND))
}

/// The `_id` of a row whose key has these `names`.
pub fn id(row: &Entry, names: &[Name]) -> Result<RawBson, String> {
    match &row.key[..] {
        [] => Ok(RawBson::String(String::from_utf8_lossy(&row.id.digits()).into())),
        [only] => bson(only),
        all => fields(names.iter().zip(all)).map(RawBson::Document),
    }
}

/// What matches the document of this very row, and no later one of its key.
pub fn filter(row: &Entry, key: &[Name]) -> Result<RawDocumentBuf, String> {
    let mut filter = rawdoc! { "_id": { "$eq": id(row, key)? } };
    if !key.is_empty() {
        filter.append(name(ROW)?, row.id.to_string());
    }
    Ok(filter)
}

pub fn of(row: &Entry, key: &[Name]) -> Result<RawDocumentBuf, String> {
    let mut document = RawDocumentBuf::new();
    document.append(name(ID)?, id(row, key)?);
    document.append(name(TIME)?, date(row.time));
    if !key.is_empty() {
        document.append(name(ROW)?, row.id.to_string());
    }
    for (own, value) in row.record.iter() {
        check_name(own)?;
        document.append(name(&stored_name(own, &[ID, TIME, ROW]))?, bson(value)?);
    }
    let fits = document.as_bytes().len() <= LARGEST;
    fits.then_some(document).ok_or_else(|| "it is too large for a document of 16 MiB".into())
}

fn name(text: &str) -> Result<&CStr, String> {
    text.try_into().map_err(|_| format!("the name {text:?} holds a NUL"))
}

fn fields<'a>(
    fields: impl Iterator<Item = (&'a Name, &'a Value)>,
) -> Result<RawDocumentBuf, String> {
    fields.map(|(own, value)| Ok((name(own)?, bson(value)?))).collect()
}

fn bson(value: &Value) -> Result<RawBson, String> {
    Ok(match value {
        Value::Null => RawBson::Null,
        Value::Bit(bit) => RawBson::Boolean(*bit),
        Value::Int(int) => RawBson::Int64(*int),
        Value::Float(float) => RawBson::Double(*float),
        Value::Time(time) => RawBson::DateTime(date(*time)),
        Value::Text(text) => match as_datetime(text) {
            Some(time) => RawBson::DateTime(date(time)),
            None => RawBson::String(text.as_str().into()),
        },
        Value::Array(items) => {
            RawBson::Array(items.iter().map(bson).collect::<Result<RawArrayBuf, _>>()?)
        }
        Value::Record(record) => RawBson::Document(fields(record.iter())?),
    })
}
