//! The text of a timeline: one step to a line, each followed by its events or rows as JSON Lines.

use crate::data::{Name, Record, Ticks, Timestamp, Value, parse_duration};
use crate::format::json::parse_value;

/// One thing that happens, or must have happened.
#[derive(Debug)]
pub enum Step {
    /// `at TIME` sets the clock.
    At(Timestamp),
    /// `wait DURATION` moves it on.
    Wait(Ticks),
    /// `send [INPUT]`: these events arrive now, as one message.
    Send(Option<Name>, Vec<Record>),
    /// `expect [OUTPUT]`: these are the output's changes since it was last checked.
    Expect(Option<Name>, Vec<Record>),
    /// `expect nothing`: no output has changed since it was last checked.
    ExpectNothing,
    /// `rejected N`: this many events have been set aside so far.
    Rejected(u64),
}

/// The steps with their line numbers, or the number of the first faulty line and its fault.
pub fn parse(text: &str) -> Result<Vec<(usize, Step)>, (usize, String)> {
    let mut steps = Vec::new();
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        if line.starts_with('{') {
            add_row(steps.last_mut(), line).map_err(|fault| (number, fault))?;
        } else if !line.is_empty() && !line.starts_with('#') {
            steps.push((number, step(line).map_err(|fault| (number, fault))?));
        }
    }
    Ok(steps)
}

fn step(line: &str) -> Result<Step, String> {
    let line = line.split('#').next().unwrap_or_default();
    let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let rest = rest.trim();
    let alias = (!rest.is_empty()).then(|| rest.into());
    match word.to_lowercase().as_str() {
        "at" => rest.parse().map(Step::At).map_err(|fault| format!("`{rest}` {fault}")),
        "wait" => parse_duration(rest).map(Step::Wait),
        "send" => Ok(Step::Send(alias, Vec::new())),
        "expect" if rest.eq_ignore_ascii_case("nothing") => Ok(Step::ExpectNothing),
        "expect" => Ok(Step::Expect(alias, Vec::new())),
        "rejected" => {
            rest.parse().map(Step::Rejected).map_err(|_| format!("`{rest}` is not a count"))
        }
        _ => Err(format!("`{word}` is not a step: use at, wait, send, expect or rejected")),
    }
}

fn add_row(step: Option<&mut (usize, Step)>, line: &str) -> Result<(), String> {
    let Some((_, Step::Send(_, rows) | Step::Expect(_, rows))) = step else {
        return Err("a row must follow `send` or `expect`".into());
    };
    let Value::Record(row) = parse_value(line)? else { return Err("this is not an object".into()) };
    rows.push(row);
    Ok(())
}
