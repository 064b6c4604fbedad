//! `freshet job rows`, `tail` and `rejects`

use std::io::{self, BufRead, BufReader, IsTerminal, Read};
use std::thread;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::cli::client::{Client, PAGE, patiently, route};
use crate::cli::{Failure, Status, console};

const PAUSE_BEFORE_RESUMING: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
struct Output {
    job: String,
    /// [default: the job's only output]
    output: Option<String>,
    /// Stop after N of them
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

#[derive(clap::Args)]
pub struct Rows {
    #[command(flatten)]
    of: Output,
    /// Only rows stamped at or after this time
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// Only rows stamped before this time
    #[arg(long, value_name = "TIME")]
    to: Option<String>,
    /// The running values of the windows that are still open, instead
    #[arg(long, conflicts_with_all = ["from", "to"])]
    open: bool,
}

#[derive(clap::Args)]
pub struct Tail {
    #[command(flatten)]
    of: Output,
    /// Where to begin
    #[arg(long, value_parser = ["oldest", "now"], default_value = "oldest")]
    from: String,
}

#[derive(clap::Args)]
pub struct Rejects {
    job: String,
    /// Stop after N of them
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

pub fn rows(client: &Client, Rows { of, from, to, open }: Rows) -> Result<(), Failure> {
    let parameters = [("from", from), ("to", to), ("open", open.then(|| "true".into()))];
    print_pages(client, &["jobs", &of.job, "outputs", &of.name(client)?], &parameters, of.limit)
}

pub fn rejects(client: &Client, Rejects { job, limit }: Rejects) -> Result<(), Failure> {
    print_pages(client, &["jobs", &job, "rejects"], &[], limit)
}

fn print_pages(
    client: &Client,
    segments: &[&str],
    parameters: &[(&str, Option<String>)],
    limit: Option<usize>,
) -> Result<(), Failure> {
    #[derive(Deserialize)]
    struct Page {
        #[serde(alias = "rejects")]
        rows: Vec<Box<RawValue>>,
        next: Option<String>,
    }
    let (mut left, mut after, mut table) = (limit.unwrap_or(usize::MAX), None, Vec::new());
    while left > 0 {
        let paging = [("limit", Some(left.min(PAGE).to_string())), ("after", after)];
        let mut page: Page = client.get(&route(segments, &[parameters, &paging].concat()))?;
        left = if page.next.is_some() { left.saturating_sub(page.rows.len()) } else { 0 };
        if io::stdout().is_terminal() {
            table.append(&mut page.rows);
        } else if !console::print_lines(&page.rows)? {
            break;
        }
        after = page.next;
    }
    console::print_rows(table).map(drop)
}

/// Outlasts a restart of the server, with no change missed or repeated.
pub fn tail(client: &Client, Tail { of, from }: Tail) -> Result<(), Failure> {
    let segments = ["jobs", &of.job, "outputs", &of.name(client)?, "changes"];
    let route = route(&segments, &[("from", Some(from))]);
    let mut stream = Stream { last_id: String::new(), left: of.limit.unwrap_or(usize::MAX) };
    while stream.left > 0 {
        let headers = [("last-event-id", stream.last_id.as_str())];
        let response = patiently(|| client.call("GET", &route, &headers, &[]))?;
        stream.print(BufReader::with_capacity(64 << 10, response.into_body().into_reader()))?;
        thread::sleep(if stream.left > 0 { PAUSE_BEFORE_RESUMING } else { Duration::ZERO });
    }
    Ok(())
}

struct Stream {
    last_id: String,
    left: usize,
}

impl Stream {
    /// Prints changes until there have been enough, or the connection ends.
    fn print(&mut self, mut events: BufReader<impl Read>) -> Result<(), Failure> {
        let (mut event, mut changes) = (String::new(), String::new());
        while self.left > 0 && events.read_line(&mut event).is_ok_and(|bytes| bytes > 0) {
            if event.ends_with("\n\n") {
                if let Some(answer) = event.strip_prefix("event: error\ndata: ") {
                    return self.flush(&mut changes).and(Err(ended_by(answer)));
                }
                self.take(&event, &mut changes);
                event.clear();
            }
            if events.buffer().is_empty() || changes.len() >= events.capacity() {
                self.flush(&mut changes)?;
            }
        }
        self.flush(&mut changes)
    }

    fn take(&mut self, event: &str, changes: &mut String) {
        let field = |prefix| event.lines().find_map(|line| line.strip_prefix(prefix));
        let Some(id) = field("id: ") else { return };
        id.clone_into(&mut self.last_id);
        if let Some(change) = field("data: ") {
            changes.extend([change, "\n"]);
            self.left -= 1;
        }
    }

    fn flush(&mut self, changes: &mut String) -> Result<(), Failure> {
        if !console::print(std::mem::take(changes))? {
            self.left = 0;
        }
        Ok(())
    }
}

fn ended_by(answer: &str) -> Failure {
    let answer: Value = serde_json::from_str(answer).unwrap_or_default();
    Failure::new(Status::Failed, answer["error"]["message"].as_str().unwrap_or("the stream ended"))
}

impl Output {
    fn name(&self, client: &Client) -> Result<String, Failure> {
        if let Some(name) = &self.output {
            return Ok(name.clone());
        }
        let status: Value = client.get(&route(&["jobs", &self.job], &[]))?;
        let outputs = status["outputs"].as_array().into_iter().flatten();
        match outputs.filter_map(|output| output["name"].as_str()).collect::<Vec<_>>()[..] {
            [only] => Ok(only.into()),
            ref names => {
                let cause = format!("say which of the job's outputs: {}", names.join(", "));
                Err(Failure::new(Status::BadUsage, cause))
            }
        }
    }
}
