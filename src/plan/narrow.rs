//! The rewrite that narrows every row to what is read of it.
//!
//! A front end passes whole events along and steps into them late. This moves each step into a
//! record back to the source, so that only those fields are decoded, each into a column of its own.

use super::demand::{Access, Demand, Over, narrowed};
use super::{Field, Node, NodeId, Plan, Select};
use crate::expr::Expr;

/// Where the parts of an old node's rows are found among the columns of its new one.
#[derive(Clone, Default)]
struct Layout(Vec<(Access, usize)>);

impl Layout {
    fn in_order(accesses: impl IntoIterator<Item = Access>) -> Layout {
        Layout(accesses.into_iter().zip(0..).collect())
    }

    fn unchanged(width: usize) -> Layout {
        Layout::in_order((0..width).map(Access::whole))
    }

    /// This, then `other` with its old and its new columns moved along by these widths.
    fn beside(mut self, other: Layout, (old, new): (usize, usize)) -> Layout {
        let moved = |(access, at): (Access, usize)| {
            (Access { column: access.column + old, ..access }, at + new)
        };
        self.0.extend(other.0.into_iter().map(moved));
        self
    }

    fn find(&self, access: &Access) -> Expr {
        let holders = self.0.iter().filter(|(holder, _)| holder.contains(access));
        match holders.max_by_key(|(holder, _)| holder.path.len()) {
            Some((holder, at)) => access.follow(Expr::Column(*at), holder.path.len()),
            None => unreachable!("{access:?} is read, but was not asked for"),
        }
    }

    fn rewrite(&self, expr: &Expr) -> Expr {
        expr.replace(&mut |part| Access::of(part).map(|access| self.find(&access)))
    }
}

struct Narrowing<'a> {
    old: &'a Plan,
    new: Plan,
    inputs: Vec<Layout>,
    nodes: Vec<(NodeId, Layout)>,
}

pub(super) fn narrow(old: &Plan) -> Plan {
    let demands = old.demands();
    let mut new = Plan { nodes: vec![], ..old.clone() };
    let mut inputs = Vec::new();
    for (input, mut demand) in new.inputs.iter_mut().zip(demands.inputs) {
        for (name, _) in &input.declared {
            demand.add(Access { path: vec![name.clone()], ..Access::whole(0) });
        }
        let field = |access: &Access| Field {
            in_metadata: input.fields[access.column].in_metadata,
            path: access.path.clone(),
            mention: access.mention,
        };
        input.fields = demand.0.iter().map(field).collect();
        inputs.push(Layout::in_order(demand.0));
    }
    let mut pass = Narrowing { old, new, inputs, nodes: vec![] };
    for (id, wanted) in demands.joined.iter().enumerate() {
        let rebuilt = demands.nodes[id].is_some().then(|| pass.rebuild(id, wanted));
        pass.nodes.push(rebuilt.unwrap_or_default());
    }
    for (at, output) in old.outputs.iter().enumerate() {
        let columns: Vec<_> = (0..old.width(output.node)).map(Access::whole).collect();
        pass.new.outputs[at].node = pass.exactly(output.node, &columns);
    }
    pass.new
}

impl Narrowing<'_> {
    /// A new node with just these parts of an old one, in this order.
    fn exactly(&mut self, old: NodeId, parts: &[Access]) -> NodeId {
        let (input, layout) = &self.nodes[old];
        let columns: Vec<_> = parts.iter().map(|access| layout.find(access)).collect();
        if columns.iter().cloned().eq((0..self.new.width(*input)).map(Expr::Column)) {
            return *input;
        }
        self.new.add(Node::Select(Select { input: *input, conditions: vec![], columns }))
    }

    fn rebuild(&mut self, id: NodeId, wanted: &Demand) -> (NodeId, Layout) {
        let mut node = self.old.nodes[id].clone();
        let (input, first, widths) = match (&node, node.inputs().first()) {
            (Node::Source(source), _) => (0, self.inputs[source.input].clone(), (0, 0)),
            (_, input) => {
                let old = input.copied().unwrap_or_default();
                let (new, layout) = self.nodes[old].clone();
                (new, layout, (self.old.width(old), self.new.width(new)))
            }
        };
        let mut right = Layout::default();
        let layout = match &mut node {
            Node::Source(_) => first.clone(),
            Node::Union(branches) => {
                branches.iter_mut().for_each(|branch| *branch = self.exactly(*branch, &wanted.0));
                Layout::in_order(wanted.0.clone())
            }
            Node::Select(select) => {
                select.input = input;
                let layout = narrow_columns(&mut select.columns, wanted.0.iter().cloned(), &first);
                if let Some(layout) = as_renaming(select, &layout) {
                    return (input, layout);
                }
                layout
            }
            Node::Lookup(lookup) => {
                (lookup.input, right) = (input, self.inputs[lookup.reference].clone());
                let brought = wanted.within(widths.0..usize::MAX);
                first.clone().beside(narrow_columns(&mut lookup.columns, brought, &right), widths)
            }
            Node::Join(join) => {
                join.left = input;
                (join.right, right) = self.nodes[join.right].clone();
                if let Some((column, _)) = &mut join.deadline
                    && let Expr::Column(moved) = first.find(&Access::whole(*column))
                {
                    *column = moved;
                }
                first.clone().beside(right.clone(), widths)
            }
            Node::Unnest(unnest) => {
                unnest.input = input;
                first.clone().beside(Layout::unchanged(2), widths)
            }
            Node::Analytic(analytic) => {
                analytic.input = input;
                first.clone().beside(Layout::unchanged(1), widths)
            }
            Node::Group(super::Group { input: own, .. })
            | Node::Pattern(super::Pattern { input: own, .. }) => {
                *own = input;
                Layout::unchanged(self.old.width(id))
            }
        };
        node.for_each_expr(|over, expr| {
            *expr = match over {
                Over::Input => first.rewrite(expr),
                Over::Right => right.rewrite(expr),
                Over::Both => layout.rewrite(expr),
            }
        });
        (self.new.add(node), layout)
    }
}

fn narrow_columns(
    columns: &mut Vec<Expr>,
    wanted: impl Iterator<Item = Access>,
    over: &Layout,
) -> Layout {
    let (accesses, exprs): (Vec<_>, Vec<_>) = narrowed(columns, wanted).into_iter().unzip();
    *columns = exprs.iter().map(|expr| over.rewrite(expr)).collect();
    Layout::in_order(accesses)
}

/// A select that only picks columns needs no operator: its readers can use its input.
fn as_renaming(select: &Select, layout: &Layout) -> Option<Layout> {
    let picked = |(access, at): &(Access, usize)| match select.columns[*at] {
        Expr::Column(column) => Some((access.clone(), column)),
        _ => None,
    };
    select
        .conditions
        .is_empty()
        .then(|| layout.0.iter().map(picked).collect::<Option<_>>())?
        .map(Layout)
}
