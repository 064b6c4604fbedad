//! The other processes of a live job, as its thread on the server directs them.
//!
//! Each partition belongs to one process, which is sent its messages and decodes them. Their values
//! stay there; only their times come back, for the job's clocks to judge. Then all run the round
//! together, and the workers send back their changes.
//!
//! Invariant: only the server commits, and only a round that every process has finished. So a worker
//! holds nothing that a recovery cannot rebuild, and one that is stale has nobody to talk to.

mod hand;
mod orders;
mod team;

use std::path::Path;

use serde::de::DeserializeOwned;

pub use self::hand::work;
use self::orders::{Answer, Brief, Order, Ran, Reviewed, Trouble, Verdict, digest};
pub(super) use self::team::Team;
use super::JobError;
use super::decoding::{Decoded, Lot};
use super::feed::Feed;
use super::spec::Spec;
use super::status::ProcessStatus;
use crate::cluster::{Channel, ClusterError, SERVER};
use crate::data::{Batch, Timestamp};
use crate::dataflow::{Failure, Flat, Holding, Network, Program};
use crate::job::clock::Marks;
use crate::job::rounds::{Rounds, add_reviews};
use crate::job::{Job, all_cores};
use crate::plan::{NodeId, NodeStats};

pub(super) struct Crew {
    /// To processes 1 and up.
    channels: Vec<Channel>,
    /// For each of those, on the batches that it has decoded since the last round.
    verdicts: Vec<Vec<Verdict>>,
    /// The least time of each of those batches, with its source node.
    pub held: Vec<(NodeId, Timestamp)>,
    /// For each input, for each partition, its process.
    owners: Vec<Vec<usize>>,
    pub processes: Vec<ProcessStatus>,
    /// The number of threads of every process.
    pub workers: usize,
}

impl Crew {
    /// Has the team build their parts of a dataflow, and gives the connections for its rows.
    pub fn convene(
        spec: &Spec,
        (program, most_bytes): (&Program, usize),
        team: &Team,
        check: &dyn Fn() -> Result<(), JobError>,
    ) -> Result<(Crew, Network), JobError> {
        let called_off = || check().map_err(|_| ClusterError::CalledOff);
        let convened = team.roster.convene(&team.members, &called_off);
        let (channels, network) =
            convened.map_err(|error| check().err().unwrap_or(error.into()))?;
        // The shares are equal, so more threads than the smallest machine has would only wait.
        let fewest = team.members.iter().map(|member| member.cores).fold(all_cores(), usize::min);
        let (workers, owners) =
            (spec.definition.workers.unwrap_or(fewest), owners(spec, channels.len() + 1));
        let names = ["server"].into_iter().chain(team.members.iter().map(|member| &*member.name));
        let status = |(process, member): (usize, &str)| {
            let own = |input: usize| {
                (0..).zip(&owners[input]).filter(|it| *it.1 == process).map(|it| it.0).collect()
            };
            let partitions =
                spec.feeds().map(|(input, _)| (spec.plan.inputs[input].name.clone(), own(input)));
            ProcessStatus {
                member: member.into(),
                process,
                workers,
                partitions: partitions.collect(),
            }
        };
        let processes = names.enumerate().map(status).collect();
        let verdicts = channels.iter().map(|_| vec![]).collect();
        let crew = Crew { channels, verdicts, held: vec![], owners, processes, workers };
        if !crew.channels.is_empty() {
            let recipe = Job::new(spec.definition.clone(), Path::new("the job"))?.recipe();
            let brief = Brief {
                recipe: serde_json::to_string(&recipe)
                    .map_err(|it| JobError::Failed(it.to_string()))?,
                plan: digest(&spec.plan),
                dates: spec.dates.clone(),
                revision: program.revision,
                streams: spec.streams(),
                workers,
                most_bytes,
            };
            crew.channels.iter().for_each(|channel| channel.send(&brief));
            crew.answers::<()>(|_| true)?;
        }
        Ok((crew, network))
    }

    /// The process that decodes a partition.
    pub fn owner(&self, input: usize, partition: usize) -> usize {
        self.owners[input].get(partition).copied().unwrap_or(0)
    }

    /// Has each process decode its lots, this one by `decode`. Gives what each has made of them, of
    /// which the others' are only outlines that each await [`Self::note_verdict`].
    pub fn decode(
        &self,
        mut shares: Vec<Vec<Lot>>,
        decode: impl FnOnce(Vec<Lot>) -> Result<Vec<Decoded>, Failure>,
    ) -> Result<Vec<Vec<Decoded>>, JobError> {
        let is_asked: Vec<_> = shares[1..].iter().map(|lots| !lots.is_empty()).collect();
        for (channel, lots) in
            self.channels.iter().zip(shares.drain(1..)).filter(|it| !it.1.is_empty())
        {
            channel.send(&Order::Decode(lots));
        }
        let mut all = vec![decode(shares.swap_remove(0))?];
        let mut answers = self.answers::<Vec<Decoded<Flat>>>(|at| is_asked[at])?.into_iter();
        let unwrap = |(batches, rejects): Decoded<Flat>| {
            (batches.into_iter().map(|(node, Flat(rows))| (node, rows)).collect(), rejects)
        };
        for is_asked in is_asked {
            let answer = is_asked.then(|| answers.next()).flatten();
            all.push(answer.into_iter().flatten().map(unwrap).collect());
        }
        Ok(all)
    }

    /// Notes what the clocks have left of the next outline of a process.
    pub fn note_verdict(
        &mut self,
        process: usize,
        node: NodeId,
        outline: &Batch,
        admitted: &Batch,
    ) {
        self.verdicts[process - 1].push(Verdict::between(outline, admitted));
        self.held.extend(admitted.times.iter().min().map(|least| (node, *least)));
    }

    /// Runs a round in every process, and has `rounds` hold what all have set aside or wait for.
    pub fn run(
        &mut self,
        rounds: &mut Rounds,
        marks: impl Fn(NodeId) -> Marks,
    ) -> Result<Vec<Vec<Batch>>, JobError> {
        for (channel, verdicts) in self.channels.iter().zip(&mut self.verdicts) {
            let marks = (0..rounds.due.len()).map(&marks).collect();
            channel.send(&Order::Run(std::mem::take(verdicts), marks));
        }
        self.held.clear();
        let own = match rounds.run(marks) {
            // The workers know better why the connection ended.
            outcome @ (Ok(_) | Err(Failure::Lost(..))) => outcome,
            Err(failure) => return Err(failure.into()),
        };
        let answers = self.answers::<Ran>(|_| true)?;
        let mut changes = own.map_err(|failure| self.explain(failure))?;
        for Ran { changes: rows, rejects, due } in answers {
            let rows = rows.into_iter().map(|own| own.into_iter().map(|Flat(it)| it).collect());
            rounds.absorb(&mut changes, (rows.collect(), rejects, due));
        }
        Ok(changes)
    }

    /// As [`Rounds::review`], over every process. Adds the fields that any has seen to `seen`.
    pub fn review(
        &self,
        rounds: &Rounds,
        seen: &mut [Vec<bool>],
    ) -> Result<Vec<(Holding, NodeStats)>, JobError> {
        self.tell(|| Order::Review);
        let mut nodes = rounds.review()?;
        for theirs in self.answers::<Reviewed>(|_| true)? {
            add_reviews(&mut nodes, theirs.nodes);
            seen.iter_mut().flatten().zip(theirs.seen.concat()).for_each(|(any, own)| *any |= own);
            rounds.program.dates.iter().zip(theirs.dates).for_each(|(all, own)| all.absorb(own));
        }
        Ok(nodes)
    }

    pub fn load_reference(&self, input: usize, from: Timestamp, table: &[Batch]) {
        self.tell(|| Order::LoadReference {
            input,
            from,
            table: table.iter().cloned().map(Flat).collect(),
        });
    }

    pub fn forget_references_before(&self, time: Timestamp) {
        self.tell(|| Order::ForgetReferencesBefore(time));
    }

    /// Fails once a worker has been lost.
    pub fn check(&self) -> Result<(), JobError> {
        Ok(self.channels.iter().try_for_each(Channel::check)?)
    }

    fn tell(&self, order: impl Fn() -> Order) {
        self.channels.iter().for_each(|channel| channel.send(&order()));
    }

    /// The answers of the workers that were asked. One that fails cuts the others off, so the failure
    /// that is given is the one most likely to have come first.
    fn answers<T: DeserializeOwned>(
        &self,
        was_asked: impl Fn(usize) -> bool,
    ) -> Result<Vec<T>, JobError> {
        let (mut answers, mut failures) = (Vec::new(), Vec::new());
        for (_, channel) in self.channels.iter().enumerate().filter(|(at, _)| was_asked(*at)) {
            let worker = channel.peer();
            match channel.receive::<Answer<T>>() {
                Ok(Ok(answer)) => answers.push(answer),
                Ok(Err(Trouble::Failed(cause))) => {
                    failures.push((0, JobError::Failed(format!("{worker}: {cause}"))))
                }
                Err(loss) => failures.push((1, loss.into())),
                Ok(Err(Trouble::Cut { peer, cause })) => {
                    let blamed = Some(if peer == SERVER { worker.into() } else { peer });
                    failures.push((
                        2,
                        JobError::Regroup { blamed, cause: format!("{worker} says: {cause}") },
                    ));
                }
            }
        }
        failures
            .into_iter()
            .min_by_key(|(rank, _)| *rank)
            .map_or(Ok(answers), |(_, error)| Err(error))
    }

    fn explain(&self, failure: Failure) -> JobError {
        let Failure::Lost(process, cause) = failure else { return failure.into() };
        ClusterError::Lost { peer: self.channels[process - 1].peer().into(), cause }.into()
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.channels.iter().for_each(Channel::cut);
    }
}

/// Deals out the partitions, the workers first: the server has the hubs to see to as well. Another
/// job's results stay where they are.
fn owners(spec: &Spec, processes: usize) -> Vec<Vec<usize>> {
    let mut turns = (0..processes).cycle().skip(1);
    let of_input = |input| match spec.feed(input) {
        None => vec![],
        Some(Feed::Job { .. }) => vec![0],
        Some(feed) => turns.by_ref().take(feed.heads().0.len()).collect(),
    };
    (0..spec.sources.len()).map(of_input).collect()
}
