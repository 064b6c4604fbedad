//! Records: ordered fields whose names are matched without regard to case.

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Text, Value, ValueRef};

/// The name of a field, column, input or output, as it was spelt.
pub type Name = Text;

/// The names of a record's fields, in order. Records of one layout share one.
pub type Shape = Arc<[Name]>;

/// Whether two names are the same but for letter case.
#[inline]
pub fn same_name(a: &str, b: &str) -> bool {
    a.eq_ignore_ascii_case(b)
        || !(a.is_ascii() || b.is_ascii()) && a.to_lowercase() == b.to_lowercase()
}

/// An event, a result row or a nested object. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record(Arc<Fields>);

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Fields {
    shape: Shape,
    values: Box<[Value]>,
}

impl Record {
    /// A record with one value for each name in `shape`. No two names may differ only in case.
    pub fn new(shape: Shape, values: impl Into<Box<[Value]>>) -> Record {
        let values = values.into();
        debug_assert_eq!(shape.len(), values.len());
        Record(Arc::new(Fields { shape, values }))
    }

    /// The value of the field called `name`, in any letter case.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.iter().find(|(own, _)| same_name(own, name)).map(|(_, value)| value)
    }

    /// What is found by stepping through the fields of `path`.
    pub fn follow(&self, path: &[Name]) -> Option<ValueRef<'_>> {
        path.iter().try_fold(ValueRef::Record(self), |value, name| match value {
            ValueRef::Record(record) => record.get(name).map(Value::view),
            _ => None,
        })
    }

    /// The names of the fields.
    pub fn shape(&self) -> &Shape {
        &self.0.shape
    }

    /// The values of the fields.
    pub fn values(&self) -> &[Value] {
        &self.0.values
    }

    /// The fields, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Name, &Value)> {
        self.0.shape.iter().zip(self.values())
    }
}

/// Of fields whose names differ only in case, the first is kept.
impl<N: Into<Name>, V: Into<Value>> FromIterator<(N, V)> for Record {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(fields: I) -> Record {
        let mut taken = HashSet::new();
        let (names, values): (Vec<Name>, Vec<Value>) = fields
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()))
            .filter(|(name, _): &(Name, Value)| taken.insert(name.to_lowercase()))
            .unzip();
        Record::new(names.into(), values)
    }
}
