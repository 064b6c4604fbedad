//! Finding the few shapes, among many, that a spatial join has to test.

use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{AABB, RTree};

use super::shape::Shape;
use crate::data::ValueRef;
use crate::expr::{Context, Expr};

/// The two shapes of a condition that is false whenever their bounding boxes are apart, such as
/// `ST_WITHIN(a, b) = 1`.
pub fn spatial_operands(condition: &Expr) -> Option<[&Expr; 2]> {
    let Expr::Compare(op, pair, _) = condition else { return predicate_operands(condition) };
    let (apart, context) = (ValueRef::Int(0), Context::default());
    let (call, when_apart) = match &**pair {
        [call, Expr::Literal(value)] => (call, op.apply(apart, value.view(), &context)),
        [Expr::Literal(value), call] => (call, op.apply(value.view(), apart, &context)),
        _ => return None,
    };
    predicate_operands(call).filter(|_| when_apart == Ok(Some(false)))
}

fn predicate_operands(call: &Expr) -> Option<[&Expr; 2]> {
    let Expr::Call(function, arguments, _) = call else { return None };
    let [a, b] = &arguments[..] else { return None };
    matches!(function.name(), "ST_WITHIN" | "ST_INTERSECTS" | "ST_OVERLAPS").then_some([a, b])
}

/// Shapes by their bounding boxes.
pub struct ShapeIndex {
    boxes: RTree<GeomWithData<Rectangle<[f64; 2]>, u32>>,
    /// These make a predicate fail whatever the other shape is, so they are always candidates.
    malformed: Vec<u32>,
}

impl ShapeIndex {
    /// Indexes `shapes`, which are numbered from 0.
    pub fn new<'a>(shapes: impl Iterator<Item = ValueRef<'a>>) -> ShapeIndex {
        let (mut boxes, mut malformed) = (Vec::new(), Vec::new());
        for (number, shape) in (0..).zip(shapes).filter(|(_, shape)| !shape.is_null()) {
            match envelope(shape) {
                Some(envelope) => boxes.push(GeomWithData::new(envelope.into(), number)),
                None => malformed.push(number),
            }
        }
        ShapeIndex { boxes: RTree::bulk_load(boxes), malformed }
    }

    /// Replaces the contents of `out` with the ascending numbers of the shapes for which a
    /// predicate with `probe` might hold or fail.
    pub fn candidates(&self, probe: ValueRef<'_>, out: &mut Vec<u32>) {
        out.clear();
        if probe.is_null() {
            return;
        }
        match envelope(probe) {
            Some(probe) => {
                out.extend(self.boxes.locate_in_envelope_intersecting(probe).map(|near| near.data));
            }
            None => out.extend(self.boxes.iter().map(|any| any.data)),
        }
        out.extend(&self.malformed);
        out.sort_unstable();
    }
}

fn envelope(shape: ValueRef<'_>) -> Option<AABB<[f64; 2]>> {
    let bounds = Shape::read(shape).ok()?.bounds;
    Some(AABB::from_corners(bounds.min().into(), bounds.max().into()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Value;
    use crate::diagnostic::Span;
    use crate::expr::functions::Functions;

    /// On a small grid, so that shapes often touch, cross themselves or have no area.
    fn any_shape(random: &mut fastrand::Rng) -> Value {
        let kind = random.u8(..12);
        let mut points = |count: usize| {
            let point = |_| format!("{} {}", random.u8(..6), random.u8(..6));
            (0..count).map(point).collect::<Vec<_>>().join(",")
        };
        match kind {
            0 => Value::Null,
            1 => "POLYGON((".into(),
            2 | 3 => format!("POINT({})", points(1)).into(),
            4 => format!("MULTIPOINT({})", points(2)).into(),
            5 => format!("LINESTRING({})", points(2)).into(),
            6 => format!("MULTILINESTRING(({}),({}))", points(3), points(2)).into(),
            7 => format!("POLYGON(({}),({}))", points(4), points(3)).into(),
            8 => format!("MULTIPOLYGON((({})),(({})))", points(3), points(4)).into(),
            _ => format!("POLYGON(({}))", points(kind as usize - 6)).into(),
        }
    }

    #[test]
    fn candidates_include_every_shape_that_matches_or_fails() {
        let mut random = fastrand::Rng::with_seed(7);
        let shapes: Vec<_> = (0..70).map(|_| any_shape(&mut random)).collect();
        let index = ShapeIndex::new(shapes.iter().map(Value::view));
        let (mut candidates, mut left_out) = (Vec::new(), 0);
        for name in ["ST_WITHIN", "ST_INTERSECTS", "ST_OVERLAPS"].repeat(40) {
            let operands = vec![Expr::Column(0), Expr::Column(1)];
            let call = Functions::default().call(None, name, operands, Span::default()).unwrap();
            assert!(spatial_operands(&call).is_some());
            let probe = any_shape(&mut random);
            index.candidates(probe.view(), &mut candidates);
            assert!(candidates.is_sorted());
            for (number, shape) in (0..).zip(&shapes) {
                let row = [probe.clone(), shape.clone()];
                let row = (&row[..], Default::default(), Default::default());
                let idle = matches!(call.test(&row, &Context::default()), Ok(None | Some(false)));
                assert!(idle || candidates.contains(&number), "{name}({probe:?}, {shape:?})");
                left_out += usize::from(!candidates.contains(&number));
            }
        }
        assert!(left_out > 1000);
    }
}
