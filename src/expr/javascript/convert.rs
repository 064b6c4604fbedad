//! Values on their way into JavaScript and back.

use std::cell::RefCell;
use std::collections::VecDeque;

use rquickjs::function::{Args, This};
use rquickjs::object::Property;
use rquickjs::{Array, Ctx, Function, IntoJs, Object, Type, Value as Js};

use super::sandbox::Failure;
use crate::data::{MILLISECOND, Name, Record, Shape, Text, Timestamp, Value, ValueRef};
use crate::expr::cast::Number;
use crate::expr::operators::check_text_length;
use crate::expr::{Compat, Fault};

/// How deep a result may nest. One that contains itself nests for ever.
const MAX_DEPTH: usize = 128;
/// The most memory that a result may take. Parts that it shares count each time they occur.
const MAX_RESULT_BYTES: usize = 16 << 20;

/// The layouts of the latest objects, so that records of one layout share it.
pub(super) type Shapes = RefCell<VecDeque<Shape>>;

/// The whole milliseconds since 1970, which is what a `Date` holds.
pub(super) fn milliseconds(time: Timestamp) -> f64 {
    time.0.saturating_sub(Timestamp::UNIX_EPOCH.0).div_euclid(MILLISECOND) as f64
}

/// Converts with built-in functions that were put aside before any script could replace them.
pub(super) struct Converter<'a, 'js> {
    date: Function<'js>,
    get_time: Function<'js>,
    class_of: Function<'js>,
    well_formed: Function<'js>,
    shapes: &'a Shapes,
}

/// The state of reading one result.
struct Reading {
    compat: Compat,
    bytes: usize,
    depth: usize,
}

impl Reading {
    fn count(&mut self, bytes: usize) -> Result<(), Failure> {
        self.bytes += size_of::<Value>() + bytes;
        match self.bytes <= MAX_RESULT_BYTES {
            true => Ok(()),
            false => Err(unfit(format!("passes the limit of {} MB", MAX_RESULT_BYTES >> 20))),
        }
    }
}

fn unfit(why: impl std::fmt::Display) -> Failure {
    Fault::new(format!("its result {why}")).into()
}

impl<'a, 'js> Converter<'a, 'js> {
    /// `tools` is what the prelude returns.
    pub fn new(tools: Vec<Function<'js>>, shapes: &'a Shapes) -> rquickjs::Result<Self> {
        let [date, get_time, class_of, well_formed] =
            tools.try_into().map_err(|_| rquickjs::Error::Unknown)?;
        Ok(Converter { date, get_time, class_of, well_formed, shapes })
    }

    fn ctx(&self) -> Ctx<'js> {
        self.date.ctx().clone()
    }

    pub fn write(&self, value: ValueRef<'_>) -> rquickjs::Result<Js<'js>> {
        Ok(match value {
            ValueRef::Null => Js::new_null(self.ctx()),
            ValueRef::Bit(bit) => Js::new_bool(self.ctx(), bit),
            ValueRef::Int(int) => Js::new_number(self.ctx(), int as f64),
            ValueRef::Float(float) => Js::new_float(self.ctx(), float),
            ValueRef::Text(text) => text.into_js(self.date.ctx())?,
            ValueRef::Time(time) => {
                let mut arguments = Args::new(self.ctx(), 1);
                arguments.push_arg(milliseconds(time))?;
                arguments.construct(self.date.as_constructor().ok_or(rquickjs::Error::Unknown)?)?
            }
            ValueRef::Array(elements) => {
                let array = Array::new(self.ctx())?;
                for (index, element) in elements.iter().enumerate() {
                    array.set(index, self.write(element.view())?)?;
                }
                array.into_value()
            }
            ValueRef::Record(record) => {
                let object = Object::new(self.ctx())?;
                for (name, field) in record.iter() {
                    // Defined rather than assigned, so that `__proto__` is a field like any other.
                    let property = Property::from(self.write(field.view())?);
                    object.prop(name.as_str(), property.writable().enumerable().configurable())?;
                }
                object.into_value()
            }
        })
    }

    pub fn read(&self, value: Js<'js>, compat: Compat) -> Result<Value, Failure> {
        self.value(value, &mut Reading { compat, bytes: 0, depth: 0 })
    }

    fn value(&self, value: Js<'js>, reading: &mut Reading) -> Result<Value, Failure> {
        reading.count(0)?;
        Ok(match value.type_of() {
            Type::Undefined | Type::Null => Value::Null,
            Type::Bool if reading.compat >= Compat::V1_2 => value.as_bool().into(),
            Type::Bool => value.as_bool().map(i64::from).into(),
            Type::Int | Type::Float => value.as_number().map(number).unwrap_or_default(),
            Type::String => self.text(value.get()?, reading)?.into(),
            Type::Array | Type::Object if reading.depth == MAX_DEPTH => {
                return Err(unfit(format!("contains itself, or nests more than {MAX_DEPTH} deep")));
            }
            Type::Array | Type::Object => {
                reading.depth += 1;
                let value = self.object(value.get()?, reading)?;
                reading.depth -= 1;
                value
            }
            Type::Function | Type::Constructor => return Err(no_type("Function")),
            Type::Exception => return Err(no_type("Error")),
            other => return Err(no_type(&format!("{other:?}"))),
        })
    }

    fn text(&self, text: rquickjs::String<'js>, reading: &mut Reading) -> Result<Text, Failure> {
        let text = text.to_string().or_else(|_| self.well_formed.call((This(text),)))?;
        check_text_length(text.len())?;
        reading.count(text.len())?;
        Ok(text.into())
    }

    fn object(&self, object: Object<'js>, reading: &mut Reading) -> Result<Value, Failure> {
        if object.is_array() {
            let indexes = 0..object.get::<_, f64>("length")? as u32;
            let elements = indexes.map(|index| self.value(object.get(index)?, reading));
            return elements.collect::<Result<_, _>>().map(Value::Array);
        }
        let class: String = self.class_of.call((This(object.clone()),))?;
        match class.trim_start_matches("[object ").trim_end_matches(']') {
            "Object" => self.record(&object, reading),
            "Date" => datetime(self.get_time.call((This(object),))?),
            other => Err(no_type(other)),
        }
    }

    fn record(&self, object: &Object<'js>, reading: &mut Reading) -> Result<Value, Failure> {
        let (mut names, mut values) = (Vec::new(), Vec::new());
        for field in object.props::<rquickjs::Atom, Js>() {
            let (name, value) = field?;
            names.push(self.text(name.to_js_string()?, reading)?);
            values.push(self.value(value, reading)?);
        }
        Ok(Record::new(self.shape(names)?, values).into())
    }

    fn shape(&self, names: Vec<Name>) -> Result<Shape, Failure> {
        const REMEMBERED: usize = 8;
        let mut shapes = self.shapes.borrow_mut();
        if let Some(shape) = shapes.iter().find(|shape| ***shape == *names) {
            return Ok(shape.clone());
        }
        let mut taken = std::collections::HashSet::new();
        if let Some(name) = names.iter().find(|name| !taken.insert(name.to_lowercase())) {
            let name = ValueRef::Text(name);
            return Err(unfit(format!("has the field {name} twice (letter case does not count)")));
        }
        let shape = Shape::from(names);
        shapes.truncate(REMEMBERED - 1);
        shapes.push_front(shape.clone());
        Ok(shape)
    }
}

fn no_type(class: &str) -> Failure {
    unfit(format!("holds a value of type {}, which queries lack", ValueRef::Text(class)))
}

fn number(float: f64) -> Value {
    let whole = (float.fract() == 0.0).then(|| Number::Float(float).int().ok()).flatten();
    whole.map_or(float.into(), Value::Int)
}

/// An invalid `Date` is NULL, as NaN is.
fn datetime(milliseconds: f64) -> Result<Value, Failure> {
    if milliseconds.is_nan() {
        return Ok(Value::Null);
    }
    let time = Timestamp::UNIX_EPOCH.checked_add((milliseconds as i64).saturating_mul(MILLISECOND));
    time.map(Value::Time).ok_or_else(|| unfit("holds a Date outside the years 1 to 9999"))
}
