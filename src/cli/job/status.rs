//! A job's status, laid out to answer "why is there no output?".

use indicatif::{DecimalBytes, HumanCount};
use serde_json::{Value, json};

use crate::cli::console::{self, count, tell};

/// One row of `job list`.
pub fn summary(status: &Value) -> Value {
    let net =
        |output: &Value| number(&output["added"]).saturating_sub(number(&output["retracted"]));
    json!({
        "name": status["name"],
        "state": status["state"],
        "watermark": status["watermark"],
        "events": status["events_in"],
        "set_aside": rejected(status).map(|(_, events)| events).sum::<u64>(),
        "rows": items(&status["outputs"]).map(net).sum::<u64>(),
        "lag": status["lag"]["events"],
        "runs_on": items(&status["processes"]).map(|it| text(&it["member"])).collect::<Vec<_>>().join(", "),
    })
}

/// Tells the user what has become of a job.
pub fn tell_state(status: &Value) {
    items(&status["warnings"]).for_each(|warning| tell(format!("warning: {}", text(warning))));
    tell(headline(status));
}

/// The whole status.
pub fn describe(status: &Value) -> String {
    let mut lines = Vec::new();
    let mut line = |label: &str, value: String| lines.push(format!("{label:<12} {value}\n"));
    line("watermark", status["watermark"].as_str().unwrap_or("none yet").into());
    line("waiting on", text(&status["waiting_on"]).into());
    if let Some(time) = status["next_result_at"].as_str() {
        line("next result", format!("once the watermark passes {time}"));
    }
    line("read", count(number(&status["events_in"]), "event"));
    items(&status["inputs"]).for_each(|it| line("input", input(it)));
    items(&status["outputs"]).for_each(|it| line("output", output(it)));
    items(&status["processes"]).for_each(|it| line("runs on", process(it)));
    for (reason, events) in rejected(status) {
        let job = text(&status["name"]);
        line(
            "set aside",
            format!("{} as {reason}; see `freshet job rejects {job}`", HumanCount(events)),
        );
    }
    if let events @ 1.. = number(&status["adjusted"]) {
        line("adjusted", format!("{} got another time", count(events, "event")));
    }
    if let missed @ Value::Object(_) = &status["missed"] {
        let (from, to) = (text(&missed["from"]), text(&missed["to"]));
        let events = count(number(&missed["events"]), "event");
        line("missed", format!("results from {from} to {to} lack {events} that came too late"));
        line("to repair", text(&missed["repair"]).into());
    }
    line("memory", DecimalBytes(number(&status["memory_bytes"])).to_string());
    items(&status["warnings"]).for_each(|warning| line("warning", text(warning).into()));
    let operators = console::table(items(&status["operators"]));
    format!("{}\n\n{}\n{operators}", headline(status), lines.concat())
}

fn headline(status: &Value) -> String {
    let error = status["error"].as_str().map(|error| format!(": {error}")).unwrap_or_default();
    format!("{}: {}{error}", text(&status["name"]), text(&status["state"]))
}

fn input(input: &Value) -> String {
    let seconds = input["lag"]["seconds"].as_f64().unwrap_or_default();
    let lag = match number(&input["lag"]["events"]) {
        _ if input["error"].is_string() => "out of reach".into(),
        0 => "all read".into(),
        events => format!("{} unread, the oldest for {seconds:.1} s", count(events, "event")),
    };
    format!("{} from {}: {lag}", text(&input["name"]), text(&input["url"]))
}

fn process(process: &Value) -> String {
    let threads = count(number(&process["workers"]), "thread");
    let mut line = format!("{}: {threads}", text(&process["member"]));
    for (input, partitions) in process["partitions"].as_object().into_iter().flatten() {
        let numbers: Vec<_> = items(partitions).map(Value::to_string).collect();
        if !numbers.is_empty() {
            line += &format!("; partitions {} of {input}", numbers.join(", "));
        }
    }
    line
}

fn output(output: &Value) -> String {
    let mut line = format!("{}: {}", text(&output["name"]), count(number(&output["added"]), "row"));
    let sink = &output["sink"];
    let further = [
        (&output["retracted"], "of them taken back"),
        (&output["suppressed"], "withheld, as results that old are final"),
        (&sink["rows"], &format!("written to {}", text(&sink["url"]))),
        (&sink["left_out"], "left out there"),
        (&sink["set_aside"], "refused there"),
    ];
    for (rows, what) in further.into_iter().filter(|(rows, _)| number(rows) > 0) {
        line += &format!(", {} {what}", HumanCount(number(rows)));
    }
    if let Some(error) = sink["error"].as_str() {
        line += &format!("; cannot write to {}: {error}", text(&sink["url"]));
    }
    line
}

fn rejected(status: &Value) -> impl Iterator<Item = (&String, u64)> {
    status["rejected"].as_object().into_iter().flatten().map(|(reason, n)| (reason, number(n)))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}
