//! A live job's dataflow, with the decoding that feeds it. It keeps no time of its own: running,
//! recovering and backfilling each drive it in their own way.

use std::sync::Arc;

use super::JobError;
use super::crew::{Crew, Team};
use super::decoding::{Decoding, LOT_BYTES, Lot};
use super::feed::Parcel;
use super::spec::Spec;
use crate::data::{Batch, Timestamp};
use crate::dataflow::{Holding, Program, Reject};
use crate::job::clock::Marks;
use crate::job::rounds::Rounds;
use crate::plan::NodeStats;

/// How much is read for one round.
pub(super) const ROUND_BYTES: usize = 4 << 20;

/// Which partition a lot is from, and the label that it was added with.
pub(super) struct Piece<L> {
    pub label: L,
    pub input: usize,
    pub partition: usize,
}

/// What has been read and not yet decoded.
pub(super) struct Intake<L> {
    lots: Vec<(L, Lot)>,
    pub bytes: usize,
}

impl<L: Clone> Intake<L> {
    pub fn new() -> Intake<L> {
        Intake { lots: vec![], bytes: 0 }
    }

    pub fn add(&mut self, label: L, input: usize, partition: usize, parcels: Vec<Parcel>) {
        let first = self.lots.len();
        for parcel in parcels {
            if self.lots[first..].last().is_none_or(|(_, last)| last.bytes >= LOT_BYTES) {
                self.lots
                    .push((label.clone(), Lot { input, partition, parcels: vec![], bytes: 0 }));
            }
            if let Some((_, lot)) = self.lots.last_mut() {
                (self.bytes, lot.bytes) = (self.bytes + parcel.bytes(), lot.bytes + parcel.bytes());
                lot.parcels.push(parcel);
            }
        }
    }
}

pub(super) struct Engine {
    pub spec: Arc<Spec>,
    pub crew: Crew,
    pub rounds: Rounds,
    /// For each input, for each of its paths, whether any event had had it at the last review.
    pub seen: Vec<Vec<bool>>,
    decoding: Decoding,
    /// Whether it has taken input of which it has not given the results.
    is_mid_round: bool,
}

impl Engine {
    /// Spreads a dataflow over this process and `team`. The wait for those ends if `check` fails.
    pub fn new(
        spec: Arc<Spec>,
        program: Program,
        team: &Team,
        check: &dyn Fn() -> Result<(), JobError>,
    ) -> Result<Engine, JobError> {
        // One round's events can be a good deal more than a small limit on state.
        let most_bytes = (spec.definition.memory_limit() as usize).max(64 * ROUND_BYTES);
        let (crew, network) = Crew::convene(&spec, (&program, most_bytes), team, check)?;
        let rounds = Rounds::new(program, (crew.workers, network), most_bytes)?;
        let decoding = Decoding::new(&rounds.program, &spec.streams(), crew.workers);
        Ok(Engine { spec, crew, rounds, seen: vec![], decoding, is_mid_round: false })
    }

    /// Fails after a round was left unfinished. Whatever has been read since the last commit must
    /// then be read again.
    pub fn check(&self) -> Result<(), JobError> {
        let cause = || JobError::Regroup { blamed: None, cause: "a round was cut short".into() };
        (!self.is_mid_round).then_some(()).ok_or_else(cause)
    }

    /// Decodes and stamps all of `intake`, and gathers for the next round what `admit` returns for
    /// each batch, given its piece and the number of its source. Batches come in the order read.
    /// Those of other processes have NULL for their own values.
    pub fn gather<L>(
        &mut self,
        intake: Intake<L>,
        mut admit: impl FnMut(&Piece<L>, usize, Batch, &mut Vec<Reject>) -> Batch,
    ) -> Result<(), JobError> {
        self.is_mid_round = true;
        let (mut pieces, mut shares) = (Vec::new(), Vec::new());
        shares.resize_with(self.crew.processes.len(), Vec::new);
        for (label, lot) in intake.lots {
            let owner = self.crew.owner(lot.input, lot.partition);
            pieces.push((owner, Piece { label, input: lot.input, partition: lot.partition }));
            shares[owner].push(lot);
        }
        let decoded =
            self.crew.decode(shares, |lots| self.decoding.all(lots, &self.rounds.workers))?;
        let mut decoded: Vec<_> = decoded.into_iter().map(Vec::into_iter).collect();
        for (owner, piece) in pieces {
            let (batches, mut rejects) = decoded[owner].next().unwrap_or_default();
            self.rounds.rejects.append(&mut rejects);
            for (node, rows) in batches {
                let source = self.spec.timing.sources.partition_point(|source| source.node < node);
                let admitted = admit(&piece, source, rows.clone(), &mut self.rounds.rejects);
                match owner {
                    0 => self.rounds.gathered.push((node, admitted)),
                    _ => self.crew.note_verdict(owner, node, &rows, &admitted),
                }
            }
        }
        Ok(())
    }

    /// Runs a round to the marks of each part, and gives each output's changes.
    pub fn run(&mut self, marks: &[Marks]) -> Result<Vec<Vec<Batch>>, JobError> {
        self.is_mid_round = true;
        let changes = self.crew.run(&mut self.rounds, |node| marks[self.spec.timing.parts[node]]);
        changes.inspect(|_| self.is_mid_round = false)
    }

    /// Has every node tidy its state, and gives what it holds and what it has done.
    pub fn review(&mut self) -> Result<Vec<(Holding, NodeStats)>, JobError> {
        self.seen = self.decoding.seen();
        self.crew.review(&self.rounds, &mut self.seen)
    }

    /// As [`Program::load_reference`], in every process.
    pub fn load_reference(
        &self,
        input: usize,
        from: Timestamp,
        table: &[Batch],
        rejects: &mut Vec<Reject>,
    ) {
        self.crew.load_reference(input, from, table);
        self.rounds.program.load_reference(input, from, table, rejects);
    }

    /// As [`Program::forget_references_before`], in every process.
    pub fn forget_references_before(&self, time: Timestamp) {
        self.crew.forget_references_before(time);
        self.rounds.program.forget_references_before(time);
    }

    /// A time that the watermark of a part must pass before it gives anything more.
    pub fn due(&self, part: usize) -> Timestamp {
        let gathered = self
            .rounds
            .gathered
            .iter()
            .flat_map(|(node, rows)| rows.times.iter().min().map(|least| (*node, *least)));
        let nodes = self.rounds.due.iter().copied().enumerate().chain(gathered);
        nodes
            .chain(self.crew.held.iter().copied())
            .filter(|(node, _)| self.spec.timing.parts[*node] == part)
            .map(|(_, due)| due)
            .min()
            .unwrap_or(Timestamp::NEVER)
    }
}
