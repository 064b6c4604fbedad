//! Reading GeoJSON records and WKT text as shapes. Both put longitude first.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Arc, Weak};

use geo::{BoundingRect, Coord, CoordsIter, Geometry, LineString, Point, Polygon, Rect};
use wkt::TryFromWkt;

use crate::data::{Array, Value, ValueRef};
use crate::expr::functions::memo::Memo;
use crate::expr::{Fault, cast};

/// Far beyond any map's coordinates, and small enough that no product of them overflows.
const MAX_COORDINATE: f64 = 1e15;

/// A point, line or polygon, or several of one kind. It is never empty.
#[derive(Clone)]
pub(super) struct Shape {
    pub geometry: Geometry,
    pub bounds: Rect,
    /// Keeps the address by which the shape is remembered from being given to other coordinates.
    source: Option<Weak<[Value]>>,
}

/// Turns the `coordinates` of one GeoJSON type into a geometry.
type Reader = fn(&[Value]) -> Option<Geometry>;

const READERS: [(&str, Reader); 5] = [
    ("Polygon", |all| polygon(all).map(Into::into)),
    ("MultiPolygon", |all| each(all, polygon).map(|all| geo::MultiPolygon(all).into())),
    ("LineString", |all| line(all).map(Into::into)),
    ("MultiLineString", |all| each(all, line).map(|all| geo::MultiLineString(all).into())),
    ("MultiPoint", |all| line(all).map(|all| geo::MultiPoint(all.into_points()).into())),
];

thread_local! {
    static BY_TEXT: RefCell<Memo<Shape>> = const { RefCell::new(Memo::new()) };
    static BY_ADDRESS: RefCell<Memo<Shape>> = const { RefCell::new(Memo::new()) };
}

/// A shape that was just made, or that this thread had read before.
pub(super) enum Read {
    Point(Shape),
    Remembered(Rc<Shape>),
}

impl std::ops::Deref for Read {
    type Target = Shape;

    fn deref(&self) -> &Shape {
        match self {
            Read::Point(shape) => shape,
            Read::Remembered(shape) => shape,
        }
    }
}

impl Shape {
    /// The shape that `value` describes. All but points are remembered, since reference data
    /// brings the same ones on every row.
    pub fn read(value: ValueRef<'_>) -> Result<Read, Fault> {
        match (value, value.field("type"), value.field("coordinates")) {
            (ValueRef::Text(text), ..) => read_wkt(text),
            (_, ValueRef::Text(kind), ValueRef::Array(coordinates)) => {
                read_geojson(kind, coordinates)
            }
            _ => {
                Err(Fault::expected("a shape: GeoJSON with a type and coordinates, or WKT", value))
            }
        }
    }

    fn new(geometry: Geometry) -> Option<Shape> {
        let is_line = |line: &LineString| line.0.len() >= 2;
        let is_area = |area: &Polygon| {
            area.interiors().iter().chain([area.exterior()]).all(|ring| ring.0.len() >= 4)
        };
        let complete = match &geometry {
            Geometry::LineString(line) => is_line(line),
            Geometry::MultiLineString(lines) => lines.iter().all(is_line),
            Geometry::Polygon(area) => is_area(area),
            Geometry::MultiPolygon(areas) => areas.iter().all(is_area),
            _ => true,
        };
        let bounds = geometry.bounding_rect()?;
        (complete && geometry.coords_iter().all(in_range)).then_some(Shape {
            geometry,
            bounds,
            source: None,
        })
    }

    fn with_size(self) -> (Shape, usize) {
        let source = self.source.as_ref().map_or(0, |source| source.as_ptr().len());
        let bytes = self.geometry.coords_count() * size_of::<Coord>() + source * size_of::<Value>();
        (self, bytes)
    }
}

fn in_range(at: Coord) -> bool {
    at.x.abs() <= MAX_COORDINATE && at.y.abs() <= MAX_COORDINATE
}

fn read_wkt(text: &str) -> Result<Read, Fault> {
    let parse = || {
        let geometry = Geometry::try_from_wkt_str(text).ok();
        geometry.and_then(Shape::new).ok_or_else(|| {
            Fault::expected("a shape in WKT, such as 'POINT(4.9 52.4)'", ValueRef::Text(text))
        })
    };
    match text.bytes().find(u8::is_ascii_alphabetic).map(|first| first.to_ascii_uppercase()) {
        // Collections can nest without limit, and the parser would recurse as deep.
        Some(b'G') => Err(Fault::expected("a point, line or polygon", ValueRef::Text(text))),
        Some(b'P') if !text.contains(',') => parse().map(Read::Point),
        _ => BY_TEXT.with_borrow_mut(|memo| {
            memo.get(text.as_bytes(), || parse().map(Shape::with_size)).map(Read::Remembered)
        }),
    }
}

fn read_geojson(kind: &str, coordinates: &Array) -> Result<Read, Fault> {
    let malformed = || Fault::new(format!("the coordinates do not make a GeoJSON {kind}"));
    if kind.eq_ignore_ascii_case("Point") {
        let at = position(coordinates).filter(|at| in_range(*at)).ok_or_else(malformed)?;
        return Ok(Read::Point(Shape {
            geometry: Point(at).into(),
            bounds: Rect::new(at, at),
            source: None,
        }));
    }
    let reader = (READERS.iter().position(|(name, _)| name.eq_ignore_ascii_case(kind)))
        .ok_or_else(|| Fault::expected("a type of point, line or polygon", ValueRef::Text(kind)))?;
    let key = [coordinates.as_ptr().addr(), reader].map(usize::to_ne_bytes);
    let make = || {
        let shape = READERS[reader].1(coordinates).and_then(Shape::new).ok_or_else(malformed)?;
        Ok(Shape { source: Some(Arc::downgrade(coordinates)), ..shape }.with_size())
    };
    BY_ADDRESS.with_borrow_mut(|memo| memo.get(key.as_flattened(), make)).map(Read::Remembered)
}

fn each<T>(arrays: &[Value], read: impl Fn(&[Value]) -> Option<T>) -> Option<Vec<T>> {
    let inner = |value: &Value| match value {
        Value::Array(array) => read(array),
        _ => None,
    };
    arrays.iter().map(inner).collect()
}

fn position(numbers: &[Value]) -> Option<Coord> {
    let number = |index: usize| Some(cast::number(numbers.get(index)?.view()).ok()?.float());
    Some(Coord { x: number(0)?, y: number(1)? })
}

fn line(positions: &[Value]) -> Option<LineString> {
    each(positions, position).map(LineString)
}

/// The outer ring and then the holes, or one ring without an array around it.
fn polygon(rings: &[Value]) -> Option<Polygon> {
    let mut rings = each(rings, line).or_else(|| Some(vec![line(rings)?]))?.into_iter();
    Some(Polygon::new(rings.next()?, rings.collect()))
}
