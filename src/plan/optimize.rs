//! The rewrites that make a plan cheap to run. None of them changes its rows.

use super::demand::{Access, can_fail};
use super::narrow::narrow;
use super::{JoinKind, Node, NodeId, Plan};
use crate::expr::aggregates::Aggregate;
use crate::expr::{Context, Expr, Item, Mention, RecordExpr, Unary};

impl Plan {
    /// The same query, reading only the fields it needs and building no pair that it would drop.
    pub fn optimize(&self) -> Plan {
        let mut plan = self.clone();
        let readers = plan.readers();
        for id in 0..plan.nodes.len() {
            plan.find_absence(id, &readers);
        }
        let context = Context { compat: plan.compat, ..Context::default() };
        plan.map_exprs(|expr| fold_constants(expr, &context));
        for node in &mut plan.nodes {
            if let Node::Select(select) = node {
                let conditions = std::mem::take(&mut select.conditions).into_iter();
                select.conditions = conditions.flat_map(Expr::conjuncts).collect();
                select.conditions.retain(|condition| *condition != Expr::Literal(true.into()));
            }
        }
        plan.narrow_top_rows();
        narrow(&plan)
    }

    /// Where only some fields are read of the row that `TopOne` chooses, has it keep just those.
    fn narrow_top_rows(&mut self) {
        let demands = self.demands().nodes;
        for (node, demand) in self.nodes.iter_mut().zip(demands) {
            let (Node::Group(group), Some(demand)) = (node, demand) else { continue };
            for (column, call) in (group.keys.len()..).zip(&mut group.calls) {
                let item = |access: Access| {
                    let name = access.path.first()?.clone();
                    let value = call.argument.clone().field(&name, Mention(None));
                    Some(Item { name: Some(name), value })
                };
                if call.function == Aggregate::TopOne
                    && !can_fail(&call.argument)
                    && let Some(items) = demand.within(column..column + 1).map(item).collect()
                {
                    call.argument = Expr::Record(RecordExpr::new(items));
                }
            }
        }
    }

    /// Puts every expression over a node's incoming rows through `change`.
    pub fn map_exprs(&mut self, change: impl Fn(&Expr) -> Expr) {
        for node in &mut self.nodes {
            node.for_each_expr(|_, expr| *expr = change(expr));
            if let Node::Select(select) = node {
                select.columns.iter_mut().for_each(|expr| *expr = change(expr));
            }
        }
    }

    /// How many nodes and outputs read each node.
    fn readers(&self) -> Vec<usize> {
        let mut readers = vec![0; self.nodes.len()];
        let outputs = self.outputs.iter().map(|output| output.node);
        self.nodes.iter().flat_map(Node::inputs).chain(outputs).for_each(|id| readers[id] += 1);
        readers
    }

    /// If node `id` keeps only rows in which a right key of a left join is NULL, no matched pair
    /// can pass it, so the join need give only its unmatched rows.
    fn find_absence(&mut self, id: NodeId, readers: &[usize]) {
        let Node::Select(select) = &self.nodes[id] else { return };
        let mut nulls: Vec<Expr> = (select.conditions.iter().cloned().flat_map(Expr::conjuncts))
            .filter_map(|condition| match condition {
                Expr::Unary(Unary::IsNull, operand, _) => Some(*operand),
                _ => None,
            })
            .collect();
        let (mut reader, mut read) = (id, select.input);
        while let (Node::Select(between), 1) = (&self.nodes[read], readers[read]) {
            nulls = (nulls.iter().filter(|null| Access::of(null).is_some()))
                .map(|null| null.substitute(|column| between.columns[column].clone()))
                .collect();
            (reader, read) = (read, between.input);
        }
        let (Node::Join(join), 1) = (&self.nodes[read], readers[read]) else { return };
        let left_width = self.width(join.left);
        let is_tested = |[_, key]: &[Expr; 2]| {
            let key = if let Expr::Unary(Unary::JoinKey, key, _) = key { key } else { key };
            let key = key.substitute(|column| Expr::Column(column + left_width));
            nulls.iter().any(|null| null.same_as(&key))
        };
        if join.kind != JoinKind::LeftOuter || !join.keys.iter().any(is_tested) {
            return;
        }
        if let Ok([Node::Join(join), Node::Select(select)]) =
            self.nodes.get_disjoint_mut([read, reader])
        {
            join.kind = JoinKind::Absent;
            for expr in select.conditions.iter_mut().chain(&mut select.columns) {
                *expr = expr
                    .substitute(|at| if at < left_width { Expr::Column(at) } else { Expr::NULL });
            }
        }
    }
}

/// A constant that fails is left alone: it may stand in a branch that no row takes.
fn fold_constants(expr: &Expr, context: &Context) -> Expr {
    let expr = expr.map_children(|child| fold_constants(child, context));
    let foldable = expr.children().iter().all(|child| matches!(child, Expr::Literal(_)));
    match (foldable && expr.is_constant()).then(|| expr.eval_constant(context)) {
        Some(Ok(value)) => Expr::Literal(value),
        _ => expr,
    }
}
