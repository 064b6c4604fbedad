//! A query with a schedule of what is sent to it, and the loop that tries many and shrinks a failure.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use freshet::data::{HOUR, Record, SECOND, Ticks, Timestamp, Value};
use freshet::expr::Compat;
use freshet::plan::Plan;
use freshet::saql;

use crate::compare::json;
use crate::generate::{self, Arrival, Script, TABLE, one_in};
use crate::{files, library};

/// How the events reach the engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// All of them, in any order, and then the end of input.
    AtOnce,
    /// With the watermark moving, and no event behind it.
    InOrder,
    /// With late events and retractions, at most this far behind the watermark.
    Revised(Ticks),
    /// From folders, with a new file where the watermark would move.
    Files,
}

/// One call of the library. A schedule stays valid whichever of these are left out.
#[derive(Clone, Debug)]
pub enum Action {
    /// Sends the event with this number.
    Push(usize, Arrival),
    /// Takes back the event with this number, if it was sent.
    Retract(usize),
    Advance(Timestamp),
}

/// Why a case did not pass.
pub enum Failure {
    /// The reference would take too long.
    TooLarge,
    Wrong(String),
}

impl<E: fmt::Display> From<E> for Failure {
    fn from(error: E) -> Failure {
        Failure::Wrong(error.to_string())
    }
}

/// Everything that one run depends on.
pub struct Case {
    pub script: Script,
    pub table: Vec<Record>,
    pub compat: Compat,
    pub mode: Mode,
    pub workers: usize,
    pub actions: Vec<Action>,
}

/// Checks `cases` scripts, times `FRESHET_SEEDS`; or only the one that `FRESHET_SEED` names.
pub fn check(cases: u64, write: impl Fn(&mut Rng) -> Script) {
    let setting = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let seeds = match setting("FRESHET_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..cases * setting("FRESHET_SEEDS").unwrap_or(1),
    };
    let (mut tried, mut fruitful) = (0, 0);
    for seed in seeds {
        let rng = &mut Rng::with_seed(seed);
        let mut case = Case::new(write(rng), rng);
        let rows = loop {
            match case.run() {
                Ok(rows) => break rows,
                Err(Failure::TooLarge) => case.actions.retain(|_| rng.bool()),
                Err(Failure::Wrong(why)) => {
                    let why = case.shrink(why);
                    panic!("FRESHET_SEED={seed}\n{case}\n{why}");
                }
            }
        };
        tried += 1;
        fruitful += usize::from(rows > 0);
    }
    assert!(tried == 1 || fruitful * 3 > tried, "only {fruitful} of {tried} queries gave rows");
}

impl Case {
    fn new(script: Script, rng: &mut Rng) -> Case {
        let mode = match rng.u32(..8) {
            0 => Mode::AtOnce,
            1 => Mode::Files,
            2 | 3 => Mode::InOrder,
            4 | 5 => Mode::Revised(rng.i64(1..=6) * SECOND),
            _ => Mode::Revised(HOUR),
        };
        let actions = schedule(generate::streams(rng), mode, rng);
        let (table, workers) = (generate::reference_rows(rng), rng.usize(1..=4));
        let compat = [Compat::V1_0, Compat::V1_1].get(rng.usize(..20)).copied().unwrap_or_default();
        Case { script, table, compat, mode, workers, actions }
    }

    /// How the script is compiled.
    pub fn options(&self) -> saql::Options {
        let (references, functions) = (vec![TABLE.into()], generate::functions());
        saql::Options { references, functions, compat: self.compat, step: None }
    }

    /// Gives the number of rows in the final answer.
    fn run(&self) -> Result<usize, Failure> {
        let attempt = || {
            let plan: Plan = saql::compile(&self.script.text, &self.options())?;
            match self.mode {
                Mode::Files => files::check(self, &plan),
                _ => library::check(self, &plan),
            }
        };
        catch_unwind(AssertUnwindSafe(attempt)).unwrap_or_else(|panic| {
            Err(panic.downcast_ref::<String>().map_or("a panic", String::as_str).into())
        })
    }

    /// Drops ever shorter runs of actions while the case still fails, and gives the last reason.
    fn shrink(&mut self, mut why: String) -> String {
        let lengths = std::iter::successors(Some(self.actions.len()), |length| Some(length / 2));
        for length in lengths.take_while(|length| *length > 0).chain([1]) {
            let mut start = 0;
            while start < self.actions.len() {
                let before = self.actions.clone();
                self.actions.drain(start..before.len().min(start + length));
                match self.run() {
                    Err(Failure::Wrong(still)) => why = still,
                    _ => (self.actions, start) = (before, start + length),
                }
            }
        }
        why
    }
}

/// Sends each event, and perhaps takes it back, at a moment when `mode` allows that.
fn schedule(events: Vec<Arrival>, mode: Mode, rng: &mut Rng) -> Vec<Action> {
    let times: Vec<_> = events.iter().map(|event| event.time).collect();
    let (moves, slack) = match mode {
        Mode::AtOnce => (0, 0),
        Mode::Files => (rng.usize(..10), if rng.bool() { 0 } else { HOUR }),
        Mode::InOrder => (rng.usize(1..12), 0),
        Mode::Revised(slack) => (rng.usize(2..14), slack),
    };
    let mut watermarks: Vec<_> = (0..moves)
        .map(|_| times[rng.usize(..times.len())].plus(rng.i64(0..4) * SECOND + rng.i64(0..=1)))
        .collect();
    // Standing still gives corrections with nothing else in their round.
    watermarks.extend_from_within(..moves / 3);
    watermarks.sort();
    let mut rounds = vec![vec![]; watermarks.len() + 1];
    let unruly = rng.u32(2..20);
    for (number, event) in events.into_iter().enumerate() {
        let last_round =
            |slack: Ticks| watermarks.partition_point(|mark| mark.plus(-slack) <= event.time);
        let last = last_round(slack);
        let round = if one_in(rng, unruly) { rng.usize(..=last) } else { last_round(0) };
        let at = rng.usize(..=rounds[round].len());
        rounds[round].insert(at, Action::Push(number, event));
        if matches!(mode, Mode::Revised(_)) && one_in(rng, unruly) {
            rounds[rng.usize(round..=last)].push(Action::Retract(number));
        }
    }
    let advances = watermarks.into_iter().map(|mark| Some(Action::Advance(mark))).chain([None]);
    rounds.into_iter().zip(advances).flat_map(|(round, end)| round.into_iter().chain(end)).collect()
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Case { script, compat, mode, workers, .. } = self;
        writeln!(f, "{}\n{mode:?} on {workers} workers, at level {compat:?}", script.text)?;
        let show = |record: &Record| json(&Value::Record(record.clone()));
        for row in self.table.iter().filter(|_| self.script.text.contains(TABLE)) {
            writeln!(f, "{TABLE} has {}", show(row))?;
        }
        self.actions.iter().try_for_each(|action| match action {
            Action::Push(_, event) => writeln!(f, "{} gets {}", event.input, show(&event.record)),
            Action::Retract(number) => writeln!(f, "retract id {number}"),
            Action::Advance(watermark) => writeln!(f, "advance to {watermark}"),
        })
    }
}
