//! Geospatial functions. Predicates work in the plane of longitude and latitude.
//!
//! Invariant: a predicate fails only on a malformed shape, and is 0 for shapes whose bounding boxes
//! are apart. [`ShapeIndex`] relies on both.

mod index;
mod shape;

use geo::{Contains, Coord, Distance, Geodesic, Geometry, Intersects, Relate};
pub use index::{ShapeIndex, spatial_operands};
use shape::Shape;

use super::entry::Param::{Any, More, Number};
use super::entry::{Args, Call, Eval, Function, Nulls};
use crate::data::{self, Record, Type, Value, ValueRef};
use crate::expr::{Expr, Fault};

pub(super) const FUNCTIONS: &[Function] = &[
    Function {
        name: "CreatePoint",
        params: &[Number("latitude"), Number("longitude")],
        returns: Some(Type::Record),
        nulls: Nulls::Propagate,
        summary: "A GeoJSON point. Latitude is the first argument, but the second coordinate.",
        example: ("CreatePoint(59.9, 10.7)", r#"{"type":"Point","coordinates":[10.7,59.9]}"#),
        eval: Eval::Row(|args| {
            Ok(geojson("Point", position(Coord { y: args.float(0)?, x: args.float(1)? })))
        }),
    },
    Function {
        name: "CreateLineString",
        params: &[Any("point"), Any("point"), More],
        returns: Some(Type::Record),
        nulls: Nulls::Propagate,
        summary: "The GeoJSON line through the points.",
        example: (
            "CreateLineString('POINT(1 2)', 'POINT(3 4)')",
            r#"{"type":"LineString","coordinates":[[1.0,2.0],[3.0,4.0]]}"#,
        ),
        eval: Eval::Row(|args| Ok(geojson("LineString", positions(args)?.into()))),
    },
    Function {
        name: "CreatePolygon",
        params: &[Any("point"), Any("point"), Any("point"), Any("point"), More],
        returns: Some(Type::Record),
        nulls: Nulls::Propagate,
        summary: "The GeoJSON polygon with these corners, in either direction. The last point must \
                  repeat the first.",
        example: (
            "CreatePolygon('POINT(0 0)', 'POINT(2 0)', 'POINT(0 2)', 'POINT(0 0)').type",
            r#""Polygon""#,
        ),
        eval: Eval::Row(|args| {
            if point(args.get(0))? != point(args.get(args.values.len() - 1))? {
                return Err(Fault::new("the last point of a polygon must repeat the first"));
            }
            Ok(geojson("Polygon", vec![positions(args)?.into()].into()))
        }),
    },
    Function {
        name: "ST_DISTANCE",
        params: &[Any("point"), Any("point")],
        returns: Some(Type::Float),
        nulls: Nulls::Propagate,
        summary: "The metres between two points on the WGS 84 ellipsoid. A polygon gives 0.",
        example: ("ROUND(ST_DISTANCE(CreatePoint(0, 0), CreatePoint(0, 1)), 0)", "111319.0"),
        eval: Eval::Bind(|call| Ok(on_shapes(call, distance))),
    },
    Function {
        name: "ST_INTERSECTS",
        params: &[Any("shape"), Any("shape")],
        returns: Some(Type::Int),
        nulls: Nulls::Propagate,
        summary: "1 if the shapes have any point in common, else 0.",
        example: ("ST_INTERSECTS('LINESTRING(0 0, 2 2)', 'LINESTRING(0 2, 2 0)')", "1"),
        eval: Eval::Bind(|call| Ok(predicate(call, |a, b| a.intersects(b)))),
    },
    Function {
        name: "ST_OVERLAPS",
        params: &[Any("shape"), Any("shape")],
        returns: Some(Type::Int),
        nulls: Nulls::Propagate,
        summary: "1 if the shapes share some area and neither lies within the other, else 0.",
        example: (
            "ST_OVERLAPS('POLYGON((0 0, 4 0, 0 4, 0 0))', 'POLYGON((1 1, 5 1, 1 5, 1 1))')",
            "1",
        ),
        eval: Eval::Bind(|call| Ok(predicate(call, |a, b| a.relate(b).is_overlaps()))),
    },
    Function {
        name: "ST_WITHIN",
        params: &[Any("shape"), Any("polygon")],
        returns: Some(Type::Int),
        nulls: Nulls::Propagate,
        summary: "1 if the shape lies inside the polygon, else 0. A point on the edge is outside.",
        example: ("ST_WITHIN(CreatePoint(1, 1), 'POLYGON((0 0, 4 0, 0 4, 0 0))')", "1"),
        eval: Eval::Bind(|call| Ok(predicate(call, within))),
    },
];

fn geojson(kind: &'static str, coordinates: Value) -> Value {
    // One for each thread, so that workers do not contend for its reference count.
    thread_local!(static FIELDS: data::Shape = ["type".into(), "coordinates".into()].into());
    Record::new(FIELDS.with(Clone::clone), [kind.into(), coordinates]).into()
}

fn position(at: Coord) -> Value {
    Value::Array([at.x.into(), at.y.into()].into())
}

fn positions(args: Args<'_>) -> Result<Vec<Value>, Fault> {
    args.values.iter().map(|value| point(*value).map(position)).collect()
}

fn point(value: ValueRef<'_>) -> Result<Coord, Fault> {
    match Shape::read(value)?.geometry {
        Geometry::Point(point) => Ok(point.0),
        _ => Err(Fault::expected("a point", value)),
    }
}

/// Binds a function of two shapes, reading now whichever are constant.
fn on_shapes(
    call: Call,
    eval: impl Fn(&Shape, &Shape) -> Result<Value, Fault> + Send + Sync + 'static,
) -> Expr {
    let constant = |index| Some(Shape::clone(&*Shape::read(call.constant(index)?.view()).ok()?));
    let constants = [constant(0), constant(1)];
    call.evaluated_by(move |args| match &constants {
        [Some(a), _] => eval(a, &*Shape::read(args.get(1))?),
        [_, Some(b)] => eval(&*Shape::read(args.get(0))?, b),
        _ => eval(&*Shape::read(args.get(0))?, &*Shape::read(args.get(1))?),
    })
}

fn predicate(call: Call, holds: fn(&Geometry, &Geometry) -> bool) -> Expr {
    on_shapes(call, move |a, b| {
        Ok(Value::Int((a.bounds.intersects(&b.bounds) && holds(&a.geometry, &b.geometry)).into()))
    })
}

fn within(inner: &Geometry, outer: &Geometry) -> bool {
    match inner {
        Geometry::Point(point) => outer.contains(point),
        _ => inner.relate(outer).is_within(),
    }
}

fn distance(a: &Shape, b: &Shape) -> Result<Value, Fault> {
    use Geometry::{MultiPolygon, Point, Polygon};
    match (&a.geometry, &b.geometry) {
        (Point(a), Point(b)) => match [a.y(), b.y()].into_iter().find(|y| y.abs() > 90.0) {
            Some(latitude) => Err(Fault::expected("a latitude", ValueRef::Float(latitude))),
            None => Ok(Geodesic.distance(*a, *b).into()),
        },
        (Polygon(_) | MultiPolygon(_), _) | (_, Polygon(_) | MultiPolygon(_)) => Ok(0.0.into()),
        _ => Err(Fault::new("a distance is measured between single points")),
    }
}
