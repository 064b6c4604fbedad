//! Results that are computed on the side: a range of the past again, or the windows still open.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;

use super::JobError;
use super::crew::Team;
use super::engine::{Engine, Intake, ROUND_BYTES};
use super::feed::Feed;
use super::gate::Gate;
use super::recovery::Rebuilt;
use super::references::References;
use super::spec::Spec;
use super::state::State;
use crate::data::{Batch, MILLISECOND, Timestamp, ValueRef};
use crate::dataflow::{Revision, net_changes};
use crate::job::clock::{EARLY_TOLERANCE, Marks};
use crate::job::journal::{ChangeRows, Journal, RowsPage, RowsQuery};

/// What a backfill changed.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Backfilled {
    /// The rows added, over all outputs.
    pub added: u64,
    /// The rows taken back.
    pub retracted: u64,
    /// Where it stopped: the end that was asked for, or the watermark if that is earlier.
    pub to: String,
    /// What it could not repair, and what it did to the jobs that read this one.
    pub notes: Vec<String>,
}

/// For each output, the changes that make its rows in `range` those of a run over all the events
/// that the job has read, however late they were. Rows that are not the present query's stay.
pub(super) fn repairs(
    spec: &Arc<Spec>,
    state: &State,
    (journal, references): (&Journal, &References),
    range: &Range<Timestamp>,
) -> Result<Vec<ChangeRows>, JobError> {
    let results = compute(spec, state, references, range)?;
    let mut all = Vec::new();
    for (at, (gate, batches)) in Gate::for_each_output(spec).iter().zip(results).enumerate() {
        let (name, planned) = (&spec.plan.outputs[at].name, &spec.outputs[at]);
        let range = &(range.start.max(state.outputs[at].final_before).min(range.end)..range.end);
        let mut wanted = ChangeRows::default();
        for (batch, row) in net_changes(&batches)
            .into_iter()
            .filter(|(batch, row)| range.contains(&batch.times[*row]))
        {
            gate.encode(batch, row, &mut wanted);
        }
        let changes = difference(journal, name, range, &wanted)?;
        if !planned.habits.revisable
            && planned.sink.as_ref().is_some_and(|sink| !sink.manner().deletes)
            && changes.iter().any(|change| change.diff < 0)
        {
            let refusal = JobError::conflict(format!(
                "the sink of `{name}` cannot take rows back, and the backfill would replace some"
            ));
            return Err(refusal.hint("write the range to a file instead: freshet run QUERY --input hub://NAME --from T --to T"));
        }
        all.push(changes);
    }
    Ok(all)
}

fn compute(
    spec: &Arc<Spec>,
    state: &State,
    references: &References,
    range: &Range<Timestamp>,
) -> Result<Vec<Vec<Batch>>, JobError> {
    let needed = range.start.plus(-spec.plan.lookback())..range.end;
    let reads_jobs = spec.feeds().any(|(_, feed)| matches!(feed, Feed::Job { .. }));
    let program = spec.program(if reads_jobs { Revision::Retractions } else { Revision::None });
    let mut engine = Engine::new(spec.clone(), program, &Team::default(), &|| Ok(()))?;
    references.load(&engine, &state.references, needed.start)?;
    let mut results = vec![Vec::new(); spec.outputs.len()];
    let mut run = |engine: &mut Engine, marks: Marks| {
        let changes = engine.run(&vec![marks; state.clocks.marks.len()])?;
        results.iter_mut().zip(changes).for_each(|(all, new)| all.extend(new));
        engine.rounds.rejects.clear();
        Ok::<_, JobError>(())
    };
    for (input, feed) in spec.feeds() {
        let starts = feed.offsets_at(needed.start.plus(-EARLY_TOLERANCE))?;
        for (partition, (mut next, kept)) in starts.into_iter().zip(feed.heads().0).enumerate() {
            if next == kept.start && next > 0 {
                return Err(JobError::conflict(format!(
                    "{} may no longer hold all the events of that range",
                    feed.url()
                )));
            }
            while let end = state.ends[input][partition]
                && next < end
            {
                let (read, mut intake) =
                    (feed.read(partition, next..end, ROUND_BYTES)?, Intake::new());
                next = read.next;
                intake.add((), input, partition, read.parcels);
                let arrival = spec.plan.inputs[input].fields.len();
                engine.gather(intake, |_, _, rows, _| {
                    let is_early = |row: usize| matches!(rows.columns[arrival].get(row), ValueRef::Time(at) if rows.times[row] > at.plus(EARLY_TOLERANCE));
                    rows.filter(|row| needed.contains(&rows.times[row]) && !is_early(row))
                })?;
                run(&mut engine, Marks::START)?;
            }
        }
    }
    run(&mut engine, Marks { watermark: range.end, horizon: range.end })?;
    Ok(results)
}

/// The changes that turn an output's present rows in `range` into `wanted`.
fn difference(
    journal: &Journal,
    output: &str,
    range: &Range<Timestamp>,
    wanted: &ChangeRows,
) -> Result<ChangeRows, JobError> {
    let mut missing: BTreeMap<_, _> =
        wanted.iter().map(|row| ((row.time, row.origin), row.json)).collect();
    let (mut changes, mut after) = (ChangeRows::default(), None);
    loop {
        let page = journal.rows(
            output,
            RowsQuery { limit: 10_000, after, from: Some(range.start), to: Some(range.end) },
        )?;
        for (time, origin, json) in page.rows {
            match missing.get(&(time, origin)) {
                Some(same) if *same == json => drop(missing.remove(&(time, origin))),
                _ => changes.push(time, origin, -1, |bytes| bytes.extend(json)),
            }
        }
        after = page.next;
        if after.is_none() {
            break;
        }
    }
    missing.into_iter().for_each(|((time, origin), json)| {
        changes.push(time, origin, 1, |bytes| bytes.extend(json))
    });
    Ok(changes)
}

/// The first `limit` rows that an output would go on to give if no more events came.
pub(super) fn open_rows(
    Rebuilt { mut engine, mut gates, .. }: Rebuilt,
    mut marks: Vec<Marks>,
    output: usize,
    limit: usize,
) -> Result<RowsPage, JobError> {
    let (spec, gate) = (engine.spec.clone(), &mut gates[output]);
    let part = spec.outputs[output].part;
    let (watermark, mut rows, mut stride) =
        (marks[part].watermark, ChangeRows::default(), MILLISECOND);
    while rows.len() < limit
        && let due = engine.due(part).min(gate.due())
        && due != Timestamp::NEVER
    {
        let next = due.max(marks[part].watermark).plus(stride);
        (marks[part], stride) =
            (Marks { watermark: next, horizon: next }, stride.saturating_mul(2));
        let batches = gate.release(&spec, next, engine.run(&marks)?.swap_remove(output));
        net_changes(&batches)
            .into_iter()
            .for_each(|(batch, row)| gate.encode(batch, row, &mut rows));
    }
    let rows =
        rows.iter().take(limit).map(|row| (row.time, row.origin, row.json.to_vec())).collect();
    Ok(RowsPage { rows, watermark, next: None })
}
