//! A plan made ready to run: all that the workers share and never change.

use std::sync::Arc;

use parking_lot::RwLock;

use super::lookup::ReferenceIndex;
use super::reject::{Reason, Reject};
use crate::data::{Batch, DateOrder, Dates, Name, Timestamp};
use crate::expr::{Context, Evaluator, Expr, Faults};
use crate::plan::{Node, NodeId, Plan};

/// How the input may change once the watermark has passed it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub enum Revision {
    /// It does not. Operators fold events and drop them.
    None,
    /// Events may come late.
    LateEvents,
    /// Events may come late, and may be taken back.
    Retractions,
}

/// Each with the time from which it applies, the oldest first.
type Versions = Vec<(Timestamp, Arc<ReferenceIndex>)>;

/// An optimized plan with its reference data.
pub struct Program {
    /// What to compute.
    pub plan: Arc<Plan>,
    /// What each input's dates have shown so far.
    pub dates: Vec<Arc<Dates>>,
    /// How its input may change.
    pub revision: Revision,
    pub(super) contexts: Vec<Context>,
    /// For each node, the columns that something reads.
    pub(super) live: Vec<Vec<usize>>,
    /// For each node that is a lookup, the versions of its reference data.
    references: Vec<RwLock<Versions>>,
}

impl Program {
    /// Prepares `plan`, given the `dates` option of each of its inputs. Its reference data must
    /// be loaded before it runs.
    pub fn new(plan: Arc<Plan>, orders: &[Option<DateOrder>], revision: Revision) -> Program {
        let dates: Vec<_> = orders.iter().map(|order| Arc::new(Dates::new(*order))).collect();
        let context = |inputs: Vec<usize>| {
            // After a join, text could be from any input. It is read in the order that they state,
            // and if they disagree only where it shows its own.
            let mut stated = inputs.iter().filter(|&&input| orders[input].is_some());
            let chosen = *stated.next().unwrap_or(&inputs[0]);
            let agreed = stated.all(|&input| orders[input] == orders[chosen]);
            Context {
                dates: if agreed { dates[chosen].clone() } else { Arc::default() },
                compat: plan.compat,
            }
        };
        let contexts = inputs_upstream(&plan).into_iter().map(context).collect();
        let (live, references) =
            (plan.live_columns(), plan.nodes.iter().map(|_| RwLock::default()).collect());
        Program { plan, dates, revision, contexts, live, references }
    }

    /// The paths to decode from the events of an input.
    pub fn paths(&self, input: usize) -> Vec<Vec<Name>> {
        let fields = self.plan.inputs[input].fields.iter();
        fields.filter(|field| !field.in_metadata).map(|field| field.path.clone()).collect()
    }

    /// The source nodes that read an input.
    pub fn sources(&self, input: usize) -> Vec<NodeId> {
        let reads =
            |id: &NodeId| matches!(&self.plan.nodes[*id], Node::Source(s) if s.input == input);
        (0..self.plan.nodes.len()).filter(reads).collect()
    }

    /// Indexes the whole of a reference input, given as [conformed](Self::conform) batches, for the
    /// rows stamped `from` or later. No such row may have been sent yet.
    pub fn load_reference(
        &self,
        input: usize,
        from: Timestamp,
        table: &[Batch],
        rejects: &mut Vec<Reject>,
    ) {
        for (id, node) in self.plan.nodes.iter().enumerate() {
            if let Node::Lookup(lookup) = node
                && lookup.reference == input
            {
                let index = Arc::new(ReferenceIndex::new(self, id, lookup, table, rejects));
                self.references[id].write().push((from, index));
            }
        }
    }

    /// Frees the versions of reference data that apply only before `time`.
    pub fn forget_references_before(&self, time: Timestamp) {
        for versions in &self.references {
            let mut versions = versions.write();
            let old = versions.partition_point(|(from, _)| *from <= time).saturating_sub(1);
            versions.drain(..old);
        }
    }

    /// Splits the rows that reach a lookup by the version of its reference data that applies.
    pub(super) fn by_version(&self, id: NodeId, rows: Batch) -> Vec<(Batch, Arc<ReferenceIndex>)> {
        let versions = self.references[id].read();
        if let [(_, only)] = &versions[..] {
            return vec![(rows, only.clone())];
        }
        let mut shares = vec![Vec::new(); versions.len()];
        for (row, time) in (0..).zip(rows.times.iter()) {
            let version = versions.partition_point(|(from, _)| from <= time).saturating_sub(1);
            shares.get_mut(version).into_iter().for_each(|share| share.push(row));
        }
        let used = shares.iter().zip(versions.iter()).filter(|(share, _)| !share.is_empty());
        used.map(|(share, (_, index))| (rows.take(share), index.clone())).collect()
    }

    /// Whether the rows of a node can be taken back.
    pub(super) fn retracts(&self, id: NodeId) -> bool {
        match self.revision {
            Revision::None => false,
            Revision::LateEvents => self.plan.any_upstream(Node::keeps_state)[id],
            Revision::Retractions => true,
        }
    }

    /// The rows of `batch` that pass `conditions`, with `columns` as their values.
    pub(super) fn select(
        &self,
        id: NodeId,
        batch: &Batch,
        (conditions, columns): (&[Expr], &[Expr]),
        rejects: &mut Vec<Reject>,
    ) -> Batch {
        let mut evaluator = Evaluator::new(batch, &self.contexts[id]);
        conditions.iter().for_each(|condition| evaluator.filter(condition));
        let (selected, faults) = evaluator.project(columns);
        self.report(batch, faults, Reason::Expression, rejects);
        selected
    }

    pub(super) fn report(
        &self,
        batch: &Batch,
        faults: Faults,
        reason: Reason,
        rejects: &mut Vec<Reject>,
    ) {
        rejects.extend(faults.into_iter().map(|(row, fault)| {
            Reject::of_row(batch, row as usize, reason, fault.explain(&self.plan.text))
        }));
    }
}

/// For each node, the inputs that its rows draw on, the leftmost stream first.
fn inputs_upstream(plan: &Plan) -> Vec<Vec<usize>> {
    let mut upstream: Vec<Vec<usize>> = Vec::new();
    for node in &plan.nodes {
        let own = match node {
            Node::Source(source) => Some(source.input),
            Node::Lookup(lookup) => Some(lookup.reference),
            _ => None,
        };
        let mut seen = std::collections::HashSet::new();
        let inputs = node.inputs().into_iter().flat_map(|id| upstream[id].clone()).chain(own);
        upstream.push(inputs.filter(|input| seen.insert(*input)).collect());
    }
    upstream
}
