//! Keeping rows out of a join when no pair that they are in could pass the query's conditions.

use std::sync::Arc;

use crate::data::{Batch, Column};
use crate::expr::{Context, Evaluator, Expr};
use crate::plan::{Join, JoinKind, Node, NodeId, Plan};

/// For each side, conditions on its rows alone that every pair must pass to come to anything.
///
/// They are the first of those that a pair would meet, since one that comes earlier could fail and
/// set the pair aside. They are still tested where they stand, which reports their own failures.
pub(super) fn screens(plan: &Plan, id: NodeId, join: &Join) -> [Vec<Expr>; 2] {
    let mut readers = plan.nodes.iter().filter(|node| node.inputs().contains(&id));
    let is_output = plan.outputs.iter().any(|output| output.node == id);
    let later = match (join.kind, readers.next(), readers.next()) {
        (JoinKind::Inner, Some(Node::Select(select)), None) if !is_output => &select.conditions[..],
        _ => &[],
    };
    let (width, mut screens) = (plan.width(join.left), [vec![], vec![]]);
    for condition in join.conditions.iter().chain(later) {
        let reads_only = |left: bool| {
            !condition.any(&mut |part| match part {
                Expr::Column(at) => (*at < width) != left,
                _ => matches!(part, Expr::Timestamp | Expr::Origin),
            })
        };
        // Once one side has a condition, its failure would come before any on the other side.
        if reads_only(true) && screens[1].is_empty() && join.kind == JoinKind::Inner {
            screens[0].push(condition.clone());
        } else if reads_only(false) && screens[0].is_empty() {
            screens[1].push(condition.substitute(|at| Expr::Column(at - width)));
        } else {
            break;
        }
    }
    screens
}

/// Whether each row is worth joining: it passes `conditions`, or one of them fails on it.
pub(super) fn screen(batch: &Batch, conditions: &[Expr], context: &Context) -> Arc<Column> {
    if conditions.is_empty() {
        return Arc::new(Column::Constant(true.into()));
    }
    let (mut evaluator, mut worthy) = (Evaluator::new(batch, context), vec![false; batch.len()]);
    conditions.iter().for_each(|condition| evaluator.filter(condition));
    evaluator.rows().chain(evaluator.failed_rows()).for_each(|row| worthy[row as usize] = true);
    Arc::new(Column::Bit(worthy))
}
