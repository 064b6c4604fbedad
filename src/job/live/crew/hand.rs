//! A worker's part in a live job: it decodes its partitions, and holds its share of the keys.

use std::path::Path;
use std::sync::Arc;

use super::orders::{Answer, Brief, Order, Ran, Reviewed, Trouble, digest, outline};
use crate::cluster::{Assignment, Channel, ClusterError};
use crate::data::Batch;
use crate::dataflow::{Failure, Flat, Network, Program};
use crate::job::Job;
use crate::job::live::decoding::{Decoded, Decoding};
use crate::job::rounds::Rounds;
use crate::plan::NodeId;

/// Obeys the server until it closes the channel, or something fails.
pub fn work(Assignment { channel, network, names }: Assignment) {
    let serve = || -> Result<std::convert::Infallible, Trouble> {
        let mut hand = Hand::new(channel.receive()?, network?, names)?;
        channel.send(&Answer::Ok(()));
        loop {
            hand.obey(channel.receive()?, &channel).map_err(|failure| hand.explain(failure))?;
        }
    };
    let Err(trouble) = serve();
    channel.send(&Answer::<()>::Err(trouble));
}

struct Hand {
    rounds: Rounds,
    decoding: Decoding,
    /// Rows that wait for their verdict.
    undecided: Vec<(NodeId, Batch)>,
    /// Of the processes.
    names: Vec<String>,
}

impl Hand {
    fn new(brief: Brief, network: Network, names: Vec<String>) -> Result<Hand, Trouble> {
        let failed = |cause: &dyn std::fmt::Display| Trouble::Failed(cause.to_string());
        let recipe = serde_json::from_str(&brief.recipe).map_err(|error| failed(&error))?;
        let plan = Job::new(recipe, Path::new("the job")).and_then(|job| job.compile());
        let plan = plan.map_err(|error| failed(&error))?;
        if digest(&plan) != brief.plan {
            return Err(failed(&"it made another plan of the query than the server"));
        }
        let program = Program::new(Arc::new(plan), &brief.dates, brief.revision);
        let rounds = Rounds::new(program, (brief.workers, network), brief.most_bytes);
        let rounds = rounds.map_err(|error| failed(&error))?;
        let decoding = Decoding::new(&rounds.program, &brief.streams, brief.workers);
        Ok(Hand { rounds, decoding, undecided: vec![], names })
    }

    fn obey(&mut self, order: Order, channel: &Channel) -> Result<(), Failure> {
        let program = self.rounds.program.clone();
        match order {
            Order::LoadReference { input, from, table } => {
                let table: Vec<_> = table.into_iter().map(|Flat(rows)| rows).collect();
                // The server finds the same bad rows.
                program.load_reference(input, from, &table, &mut vec![]);
            }
            Order::ForgetReferencesBefore(time) => program.forget_references_before(time),
            Order::Decode(lots) => {
                let mut outlines: Vec<Decoded<Flat>> = Vec::new();
                for (batches, rejects) in self.decoding.all(lots, &self.rounds.workers)? {
                    let own = batches
                        .iter()
                        .map(|(id, rows)| (*id, outline(rows, program.plan.width(*id))));
                    outlines.push((own.collect(), rejects));
                    self.undecided.extend(batches);
                }
                channel.send(&Answer::Ok(outlines));
            }
            Order::Run(verdicts, marks) => {
                let judged = self.undecided.drain(..).zip(verdicts);
                self.rounds
                    .gathered
                    .extend(judged.map(|((id, rows), verdict)| (id, verdict.apply(rows))));
                let changes = self.rounds.run(|node| marks[node])?;
                channel.send(&Answer::Ok(Ran {
                    changes: changes
                        .into_iter()
                        .map(|own| own.into_iter().map(Flat).collect())
                        .collect(),
                    rejects: std::mem::take(&mut self.rounds.rejects),
                    due: self.rounds.due.clone(),
                }));
            }
            Order::Review => channel.send(&Answer::Ok(Reviewed {
                nodes: self.rounds.review()?,
                seen: self.decoding.seen(),
                dates: program.dates.iter().map(|dates| dates.evidence()).collect(),
            })),
        }
        Ok(())
    }

    fn explain(&self, failure: Failure) -> Trouble {
        match failure {
            Failure::Lost(process, cause) => {
                ClusterError::Lost { peer: self.names[process].clone(), cause }.into()
            }
            other => Trouble::Failed(other.to_string()),
        }
    }
}

impl From<ClusterError> for Trouble {
    fn from(error: ClusterError) -> Trouble {
        Trouble::Cut { peer: error.peer().unwrap_or_default().into(), cause: error.to_string() }
    }
}
