//! Which parts of each node's rows are read by anything downstream.

use super::{AnalyticCall, Node, NodeId, Plan};
use crate::data::{Name, same_name};
use crate::expr::{Expr, Mention};

/// A column, or a field somewhere inside it.
#[derive(Clone, Debug)]
pub(super) struct Access {
    pub(super) column: usize,
    pub(super) path: Vec<Name>,
    pub(super) mention: Mention,
}

impl Access {
    pub(super) fn whole(column: usize) -> Access {
        Access { column, path: vec![], mention: Mention(None) }
    }

    /// What `expr` reads, if it does nothing else.
    pub(super) fn of(expr: &Expr) -> Option<Access> {
        match expr {
            Expr::Column(column) => Some(Access::whole(*column)),
            Expr::Field(record, name, mention) => Access::of(record).map(|mut access| {
                access.path.push(name.clone());
                Access { mention: *mention, ..access }
            }),
            _ => None,
        }
    }

    /// Whether `inner` is this or a part of it.
    pub(super) fn contains(&self, inner: &Access) -> bool {
        self.column == inner.column
            && self.path.len() <= inner.path.len()
            && self.path.iter().zip(&inner.path).all(|(a, b)| same_name(a, b))
    }

    /// Follows the path from `value`, which stands for its first `skipped` steps.
    pub(super) fn follow(&self, value: Expr, skipped: usize) -> Expr {
        self.path[skipped..].iter().fold(value, |record, name| record.field(name, self.mention))
    }
}

/// Different accesses, in the order in which they were first made.
#[derive(Clone, Debug, Default)]
pub(super) struct Demand(pub(super) Vec<Access>);

impl Demand {
    pub(super) fn add(&mut self, access: Access) {
        match self.0.iter_mut().find(|known| known.contains(&access) && access.contains(known)) {
            Some(known) => known.mention.0 = known.mention.0.or(access.mention.0),
            None => self.0.push(access),
        }
    }

    fn read(&mut self, expr: &Expr) {
        match Access::of(expr) {
            Some(access) => self.add(access),
            None => expr.children().into_iter().for_each(|child| self.read(child)),
        }
    }

    /// The accesses to a range of columns, renumbered from its start.
    pub(super) fn within(&self, columns: std::ops::Range<usize>) -> impl Iterator<Item = Access> {
        let start = columns.start;
        (self.0.iter().filter(move |access| columns.contains(&access.column)))
            .map(move |access| Access { column: access.column - start, ..access.clone() })
    }
}

/// What to compute in place of `columns` to serve `wanted`. A column that can fail is computed
/// whole and whether or not it is wanted, since its failure sets the row aside.
pub(super) fn narrowed(
    columns: &[Expr],
    wanted: impl Iterator<Item = Access>,
) -> Vec<(Access, Expr)> {
    let can_fail: Vec<_> = columns.iter().map(can_fail).collect();
    let mut demand = Demand::default();
    for access in wanted {
        demand.add(if can_fail[access.column] { Access::whole(access.column) } else { access });
    }
    (0..columns.len()).filter(|&at| can_fail[at]).for_each(|at| demand.add(Access::whole(at)));
    let value = |access: &Access| access.follow(columns[access.column].clone(), 0);
    demand.0.iter().map(|access| (access.clone(), value(access))).collect()
}

pub(super) fn can_fail(expr: &Expr) -> bool {
    expr.any(&mut |part| !matches!(part, Expr::Field(..)) && part.span().is_some())
}

/// The rows that an expression of a node is evaluated on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Over {
    /// Those of its first input; for a source, the events.
    Input,
    /// Those of the right side of a join, or of the reference data.
    Right,
    /// Joined rows.
    Both,
}

impl Node {
    /// The nodes whose rows this reads.
    pub fn inputs(&self) -> Vec<NodeId> {
        match self {
            Node::Source(_) => vec![],
            Node::Union(branches) => branches.clone(),
            Node::Join(join) => vec![join.left, join.right],
            Node::Select(node) => vec![node.input],
            Node::Unnest(node) => vec![node.input],
            Node::Lookup(node) => vec![node.input],
            Node::Group(node) => vec![node.input],
            Node::Analytic(node) => vec![node.input],
            Node::Pattern(node) => vec![node.input],
        }
    }

    /// Visits every expression over incoming rows, but for the `columns` of a select or a lookup.
    pub(super) fn for_each_expr(&mut self, mut visit: impl FnMut(Over, &mut Expr)) {
        let mut joined = |keys: &mut [[Expr; 2]], conditions: &mut [Expr]| {
            for [left, right] in keys {
                visit(Over::Input, left);
                visit(Over::Right, right);
            }
            conditions.iter_mut().for_each(|condition| visit(Over::Both, condition));
        };
        let exprs: Vec<&mut Expr> = match self {
            Node::Lookup(lookup) => return joined(&mut lookup.keys, &mut lookup.conditions),
            Node::Join(join) => return joined(&mut join.keys, &mut join.conditions),
            Node::Union(_) => vec![],
            Node::Source(source) => source
                .time
                .iter_mut()
                .map(|time| &mut time.0)
                .chain(&mut source.substreams)
                .collect(),
            Node::Select(select) => select.conditions.iter_mut().collect(),
            Node::Unnest(unnest) => vec![&mut unnest.value],
            Node::Group(group) => {
                let arguments = group.calls.iter_mut().flat_map(|call| call.exprs_mut());
                group.keys.iter_mut().chain(arguments).collect()
            }
            Node::Analytic(analytic) => {
                let arguments = match &mut analytic.call {
                    AnalyticCall::Lag { value, default, .. } => vec![value, default],
                    AnalyticCall::IsFirst => vec![],
                    AnalyticCall::Aggregate(call) => call.exprs_mut().collect(),
                    AnalyticCall::Anomaly { value, .. } => vec![value],
                };
                analytic.partition.iter_mut().chain(&mut analytic.when).chain(arguments).collect()
            }
            Node::Pattern(pattern) => {
                let values = pattern.registers.iter_mut().map(|register| &mut register.value);
                pattern.partition.iter_mut().chain(values).collect()
            }
        };
        exprs.into_iter().for_each(|expr| visit(Over::Input, expr));
    }
}

/// What is read of a whole plan.
pub(super) struct Demands {
    /// Of each node's rows; `None` if no output depends on the node.
    pub(super) nodes: Vec<Option<Demand>>,
    /// Of each node's rows, by its consumers and by its own conditions on joined rows.
    pub(super) joined: Vec<Demand>,
    /// Of each input's fields.
    pub(super) inputs: Vec<Demand>,
}

impl Plan {
    /// For each node, the columns of its rows that something reads, in ascending order.
    pub fn live_columns(&self) -> Vec<Vec<usize>> {
        let columns = |demand: Option<Demand>| {
            let columns =
                demand.into_iter().flat_map(|demand| demand.0).map(|access| access.column);
            columns.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
        };
        self.demands().nodes.into_iter().map(columns).collect()
    }

    pub(super) fn demands(&self) -> Demands {
        let mut all = Demands {
            nodes: vec![None; self.nodes.len()],
            joined: vec![Demand::default(); self.nodes.len()],
            inputs: vec![Demand::default(); self.inputs.len()],
        };
        for output in &self.outputs {
            let demand = all.nodes[output.node].get_or_insert_default();
            (0..self.width(output.node)).for_each(|column| demand.add(Access::whole(column)));
        }
        for id in (0..self.nodes.len()).rev() {
            if let Some(wanted) = all.nodes[id].clone() {
                self.pass_on(id, wanted, &mut all);
            }
        }
        all
    }

    /// Adds what node `id` reads, when `wanted` is read of it.
    fn pass_on(&self, id: NodeId, mut wanted: Demand, all: &mut Demands) {
        let (mut first, mut right) = (Demand::default(), Demand::default());
        let mut node = self.nodes[id].clone();
        node.for_each_expr(|over, expr| match over {
            Over::Input => first.read(expr),
            Over::Right => right.read(expr),
            Over::Both => wanted.read(expr),
        });
        let inputs = node.inputs();
        let passed = match node {
            Node::Select(_) | Node::Group(_) | Node::Pattern(_) => 0,
            _ => self.width(inputs.first().copied().unwrap_or(id)),
        };
        first.0.extend(wanted.within(0..passed));
        let rest = wanted.within(passed..usize::MAX);
        match &node {
            Node::Select(select) => {
                narrowed(&select.columns, rest).iter().for_each(|c| first.read(&c.1))
            }
            Node::Lookup(lookup) => {
                narrowed(&lookup.columns, rest).iter().for_each(|c| right.read(&c.1))
            }
            Node::Join(join) => {
                first.0.extend(join.deadline.map(|(column, _)| Access::whole(column)));
                right.0.extend(rest);
            }
            _ => drop(rest),
        }
        let ask =
            |of: &mut Demand, demand: &Demand| demand.0.iter().for_each(|a| of.add(a.clone()));
        for (side, input) in inputs.into_iter().enumerate() {
            let is_right = side == 1 && matches!(node, Node::Join(_));
            ask(all.nodes[input].get_or_insert_default(), if is_right { &right } else { &first });
        }
        match &node {
            Node::Source(source) => ask(&mut all.inputs[source.input], &first),
            Node::Lookup(lookup) => ask(&mut all.inputs[lookup.reference], &right),
            _ => {}
        }
        all.joined[id] = wanted;
    }
}
