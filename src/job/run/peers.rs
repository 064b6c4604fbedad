//! What the processes of a run settle with each other before it and after it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::outlet::Outlet;
use super::reading::Reading;
use super::{FileRun, Progress, Report, RunError, run_share};
use crate::cluster::{ClusterError, Peers};
use crate::connect::{FileInput, Location};
use crate::data::{DateEvidence, Timestamp};
use crate::dataflow::Reject;
use crate::job::Job;
use crate::plan::{ExplainFormat, NodeStats, Plan, explain};

/// Something that must be the same in every process: what to call it, and its digest.
type Term = (String, u64);

/// Does one process's share of a run of `job`. If any fails, all do.
pub fn run_with_peers(
    job: &Job,
    run: &FileRun,
    progress: &Arc<Progress>,
    peers: &Peers,
) -> Result<Report, RunError> {
    let attempt = || {
        if peers.count() > 1 {
            agree(terms(job, run), peers)?;
        }
        // The shares are equal, so more threads than the smallest machine has would only wait.
        let workers = peers.share(run.workers)?.into_iter().min().unwrap_or(1);
        run_share(&FileRun { workers, ..run.clone() }, progress, peers)
    };
    let explained = |error| match (error, peers.check()) {
        (RunError::Cancelled, Err(loss)) => loss.into(),
        (error, _) => error,
    };
    attempt().map_err(explained).inspect_err(|error| match error {
        RunError::Peer(named) => peers.give_up(&named.to_string()),
        _ => peers.give_up(&format!("{}: {error}", peers.name(peers.own()))),
    })
}

fn terms(job: &Job, run: &FileRun) -> Vec<Term> {
    let (recipe, plan) = (job.recipe(), explain(&run.plan, None, ExplainFormat::Text));
    let dates: Vec<_> = run.inputs.iter().map(Location::dates).collect();
    let format = |(at, output): (&Location, _)| {
        let kind = [at.is_standard(), at.url().is_some(), at.of_process(0).is_some()];
        (Outlet::encoder_for(at, output, None), kind)
    };
    let formats: Vec<_> = run.outputs.iter().zip(&run.plan.outputs).map(format).collect();
    let terms = [
        ("compatibility level", format!("{:?}", recipe.compat)),
        ("query", format!("{:?}", (recipe.query, plan))),
        ("set of functions", format!("{:?}", recipe.functions)),
        ("`dates` option", format!("{dates:?}")),
        ("kind of --output", format!("{formats:?}")),
        ("--from, --to or --limit", format!("{:?}", (&run.range, run.limit))),
        ("--rejects", run.rejects.is_some().to_string()),
    ];
    terms.into_iter().map(|(what, text)| (what.into(), xxh3_64(text.as_bytes()))).collect()
}

/// Refuses the first process that differs from process 0.
fn agree(terms: Vec<Term>, peers: &Peers) -> Result<(), ClusterError> {
    let all = peers.share(terms)?;
    for (process, terms) in all.iter().enumerate() {
        if let Some(((what, _), _)) =
            terms.iter().zip(&all[0]).find(|(own, first)| own.1 != first.1)
        {
            let cause = format!("has another {what} than {}", peers.name(0));
            return Err(ClusterError::Unfit { peer: peers.name(process).into(), cause });
        }
    }
    Ok(())
}

/// Checks that all have the same files, and gives these the times that process 0 sees on its own.
pub(super) fn agree_on_inputs(
    plan: &Plan,
    mut inputs: Vec<FileInput>,
    peers: &Peers,
) -> Result<Vec<FileInput>, RunError> {
    for (files, input) in inputs.iter_mut().zip(&plan.inputs).filter(|_| peers.count() > 1) {
        let stamps = files.chunks().iter().map(|chunk| (chunk.positions.end, chunk.arrival));
        let all = peers.share(stamps.collect::<Vec<(u64, Timestamp)>>())?;
        // Files of the same sizes that were last changed at the same instants need not be read.
        if all.iter().any(|stamps| *stamps != all[0]) {
            agree(vec![(format!("copy of the input `{}`", input.name), files.digest()?)], peers)?;
            files.set_arrivals(&all[0].iter().map(|(_, arrival)| *arrival).collect::<Vec<_>>());
        }
    }
    Ok(inputs)
}

/// What was read, and what each node did.
#[derive(Serialize, Deserialize)]
pub(super) struct Work {
    pub events: u64,
    pub bytes: u64,
    pub nodes: Vec<NodeStats>,
}

/// Gives the work of all processes, and has `reading` hold what any has found in its share.
pub(super) fn pool(reading: &Reading, own: Work, peers: &Peers) -> Result<Work, RunError> {
    let seen = reading.inputs.iter().flat_map(|input| &input.seen);
    let dates: Vec<DateEvidence> = reading.program.dates.iter().map(|it| it.evidence()).collect();
    let flags: Vec<bool> = seen.clone().map(|seen| seen.load(Relaxed)).collect();
    let mut total =
        Work { events: 0, bytes: 0, nodes: vec![NodeStats::default(); own.nodes.len()] };
    for (work, flags, dates) in peers.share((own, flags, dates))? {
        (total.events, total.bytes) = (total.events + work.events, total.bytes + work.bytes);
        total.nodes.iter_mut().zip(work.nodes).for_each(|(sum, own)| *sum = *sum + own);
        seen.clone().zip(flags).for_each(|(seen, flag)| _ = seen.fetch_or(flag, Relaxed));
        reading.program.dates.iter().zip(dates).for_each(|(own, theirs)| own.absorb(theirs));
    }

    let mut log = reading.rejects.lock();
    let rejected = peers.share(log.count)?.into_iter().sum();
    if let Some(first) = peers.channel(0) {
        log.hand_over(|rejects| first.send(&Some(rejects)))?;
        first.send(&None::<Vec<Reject>>);
    } else {
        for other in (1..peers.count()).filter_map(|process| peers.channel(process)) {
            while let Some(rejects) = other.receive()? {
                log.add(rejects)?;
            }
        }
    }
    log.count = rejected;
    Ok(total)
}

/// Waits until all have delivered their outputs. Gives the rows of each, and the bytes sent.
pub(super) fn await_delivery(
    run: &FileRun,
    rows: Vec<u64>,
    peers: &Peers,
) -> Result<(Vec<u64>, u64), RunError> {
    let own = (rows, peers.bytes_sent());
    let has_all = peers.own() == 0 && run.outputs.iter().all(|it| it.of_process(0).is_none());
    match peers.share(own.clone()) {
        Ok(all) => {
            let rows = |output: usize| all.iter().map(|(rows, _)| rows[output]).sum();
            Ok(((0..run.outputs.len()).map(rows).collect(), all.iter().map(|(_, sent)| sent).sum()))
        }
        // The output is whole and in its place, so a process that is lost now takes nothing with it.
        Err(_) if has_all => Ok(own),
        Err(error) => Err(error.into()),
    }
}
