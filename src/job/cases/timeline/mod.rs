//! Tests of time: a live session whose clock the test moves, so that nothing sleeps.
//!
//! Invariant: every change of a checked output is claimed by an `expect`, or the case fails.

mod steps;

use std::mem::take;
use std::path::Path;
use std::sync::Arc;

use self::steps::Step;
use super::Counts;
use super::compare::compare;
use super::files::{file_of, read_rows};
use crate::data::{Diff, Name, Record, Timestamp, Value, same_name};
use crate::job::target::{Job, read_text};
use crate::job::{LiveSession, Query, Reject, SessionOptions};
use crate::plan::Plan;

/// The column that marks a row as taken back, with -1.
const DIFF: &str = "_diff";

/// Plays the timeline in `file`, and stops at the first step that fails.
pub fn check(
    job: &Job,
    file: &Path,
    ignored: &[Name],
    unchecked: &[Name],
) -> Result<Counts, String> {
    let fault = |(line, cause): (usize, String)| format!("{}:{line}: {cause}", file.display());
    let steps = steps::parse(&read_text(file)?).map_err(fault)?;
    if !matches!(steps.first(), Some((_, Step::At(_)))) {
        return Err(fault((1, "begin by setting the clock: `at 2031-03-09T07:00:00Z`".into())));
    }
    let mut player = Player::start(job, ignored, unchecked)?;
    for (line, step) in steps {
        player.play(step).map_err(|cause| fault((line, cause)))?;
    }
    player.expect_nothing().map_err(|cause| format!("after the last step, {cause}"))?;
    let checked = player.outputs.iter().filter(|output| output.is_checked);
    let rows = checked.map(|output| (output.name.clone(), output.claimed)).collect();
    Ok(Counts { rows, rejected: player.rejected() })
}

struct Player<'a> {
    session: LiveSession,
    now: Timestamp,
    streams: Vec<Name>,
    outputs: Vec<Output>,
    rejects: Vec<Reject>,
    ignored: &'a [Name],
}

struct Output {
    name: Name,
    is_checked: bool,
    /// The changes that no `expect` has claimed yet.
    unclaimed: Vec<Record>,
    claimed: usize,
}

impl<'a> Player<'a> {
    fn start(job: &Job, ignored: &'a [Name], unchecked: &[Name]) -> Result<Player<'a>, String> {
        let plan: Arc<Plan> = Arc::new(job.compile()?);
        let (tables, streams): (Vec<_>, Vec<_>) =
            plan.inputs.iter().partition(|it| it.is_reference);
        let mut options = SessionOptions::default();
        for table in tables {
            options.references.push((table.name.clone(), read_rows(&file_of(job, table)?)?));
        }
        let output = |name: &Name| Output {
            name: name.clone(),
            is_checked: !unchecked.iter().any(|unchecked| same_name(unchecked, name)),
            unclaimed: Vec::new(),
            claimed: 0,
        };
        let session = Query::from_plan(plan.clone()).start_live(options, job.time);
        Ok(Player {
            session: session.map_err(|error| error.to_string())?,
            now: Timestamp(0),
            streams: streams.iter().map(|stream| stream.name.clone()).collect(),
            outputs: plan.outputs.iter().map(|it| output(&it.name)).collect(),
            rejects: Vec::new(),
            ignored,
        })
    }

    fn play(&mut self, step: Step) -> Result<(), String> {
        match step {
            Step::At(time) if time < self.now => {
                Err(format!("the clock is already at {}", self.now))
            }
            Step::At(time) => self.tick(time),
            Step::Wait(ticks) => self.tick(self.now.checked_add(ticks).ok_or("time ends in 9999")?),
            Step::Send(alias, events) => {
                let input = &self.streams[choose(self.streams.iter(), alias, "input")?];
                self.session.send(input, events, self.now).map_err(|error| error.to_string())?;
                self.tick(self.now)
            }
            Step::Expect(alias, rows) => {
                let output = choose(self.outputs.iter().map(|it| &it.name), alias, "output")?;
                self.expect(output, &rows)
            }
            Step::ExpectNothing => self.expect_nothing(),
            Step::Rejected(count) if count == self.rejected() => Ok(()),
            Step::Rejected(count) => {
                let (actual, causes) = (self.rejected(), self.causes());
                Err(format!("{actual} set aside so far, not {count}{causes}"))
            }
        }
    }

    fn tick(&mut self, now: Timestamp) -> Result<(), String> {
        self.now = now;
        let changes = self.session.tick(now).map_err(|error| error.to_string())?;
        self.rejects.extend(changes.rejects);
        for change in changes.rows {
            let output = self.outputs.iter_mut().find(|output| output.name == change.output);
            if let Some(output) = output {
                output.unclaimed.push(marked(&change.row, change.diff));
            }
        }
        Ok(())
    }

    fn expect(&mut self, output: usize, rows: &[Record]) -> Result<(), String> {
        let output = &mut self.outputs[output];
        let rows: Vec<Record> = rows.iter().map(|row| marked(row, 1)).collect();
        output.claimed += rows.len();
        let Some(difference) = compare(&rows, &take(&mut output.unclaimed), self.ignored) else {
            return Ok(());
        };
        let name = output.name.clone();
        Err(format!("output `{name}` at {}: {difference}{}", self.now, self.causes()))
    }

    fn expect_nothing(&mut self) -> Result<(), String> {
        (0..self.outputs.len()).try_for_each(|output| match self.outputs[output].is_checked {
            true => self.expect(output, &[]),
            false => Ok(()),
        })
    }

    fn rejected(&self) -> u64 {
        self.rejects.iter().map(|reject| i64::from(reject.diff)).sum::<i64>().unsigned_abs()
    }

    /// A line for each of the last few events that were set aside.
    fn causes(&self) -> String {
        let last = self.rejects.iter().rev().filter(|reject| reject.diff > 0).take(5);
        last.map(|reject| format!("\nset aside: {}", reject.message)).collect()
    }
}

/// The row with a [`DIFF`] column, which is `diff` unless it has one already.
fn marked(row: &Record, diff: Diff) -> Record {
    let fields = row.iter().map(|(name, value)| (name.clone(), value.clone()));
    fields.chain([(DIFF.into(), Value::Int(diff.into()))]).collect()
}

/// The index of `alias` among `names`. It may be left out when there is only one.
fn choose<'a>(
    names: impl Iterator<Item = &'a Name>,
    alias: Option<Name>,
    kind: &str,
) -> Result<usize, String> {
    let names: Vec<&str> = names.map(Name::as_str).collect();
    let found = match alias {
        Some(alias) => names.iter().position(|name| same_name(name, &alias)),
        None => (names.len() == 1).then_some(0),
    };
    found.ok_or_else(|| format!("name one of the query's {kind}s: {}", names.join(", ")))
}
