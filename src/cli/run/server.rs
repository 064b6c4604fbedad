//! What `run` asks of the server: a hub's events, or the repair of a job's results.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use crate::cli::client::{Client, route};
use crate::cli::console::{self, count, tell};
use crate::cli::{Failure, Status};
use crate::connect::{self, Location};
use crate::data::Timestamp;
use crate::job::{EARLY_TOLERANCE, save_source};
use crate::plan::{Node, Plan};

const PAGE_EVENTS: u64 = 50_000;

#[derive(Deserialize)]
struct Hub {
    offsets: Vec<Range<u64>>,
}

#[derive(Deserialize)]
struct Page {
    events: Vec<Box<RawValue>>,
    next: BTreeMap<u32, u64>,
}

#[derive(Deserialize)]
struct Envelope {
    offset: u64,
    arrival: String,
}

/// Has the server compute a range of a job's results again.
pub fn repair(job: &str, Range { start, end }: Range<Timestamp>) -> Result<Status, Failure> {
    #[derive(Deserialize)]
    struct Backfilled {
        added: u64,
        retracted: u64,
        to: String,
        notes: Vec<String>,
    }
    let (route, range) = (
        route(&["jobs", job, "backfill"], &[]),
        json!({"from": start.to_string(), "to": end.to_string()}),
    );
    let Backfilled { added, retracted, to, notes } = Client::new()?.send("POST", &route, &range)?;
    let (added, retracted) = (count(added, "row"), count(retracted, "row"));
    console::print(format!(
        "{job}: added {added} and took back {retracted}, from {start} to {to}\n"
    ))?;
    notes.iter().for_each(|note| console::tell(format!("note: {note}")));
    Ok(Status::Done)
}

/// Saves the events of each hub or topic among `inputs` that the rows in `range` can depend on, and has the
/// input read from there. The files have no names, and last as long as what is returned.
pub fn save_hubs(
    plan: &Plan,
    inputs: &mut [Location],
    range: &Range<Timestamp>,
) -> Result<Vec<File>, Failure> {
    let mut files = Vec::new();
    for (at, location) in inputs.iter_mut().enumerate() {
        let source = location.url().filter(|url| !url.is_store()).and_then(|url| url.source().ok());
        if let Some(source) = &source {
            if !source.is_log() {
                let cause = format!("{location} has no end; add --follow to read it as it comes");
                return Err(Failure::new(Status::BadUsage, cause));
            }
            *location = Location::of_saved(&**source).with_path(&location.path());
        }
        // The process that started this one may have saved it already.
        if location.hub().is_none() && source.is_none() || location.path().is_absolute() {
            continue;
        }
        let is_timed =
            |node: &Node| matches!(node, Node::Source(it) if it.input == at && it.time.is_some());
        let start = range.start.plus(-plan.lookback());
        // An event can arrive any time after its own, but only a little before.
        let arrivals = match plan.nodes.iter().any(is_timed) {
            true => start.plus(-EARLY_TOLERANCE)..Timestamp::NEVER,
            false => start..range.end,
        };
        let file = files.push_mut(tempfile::tempfile().map_err(unsaved)?);
        if let Some(source) = source {
            let metadata = plan.inputs[at].fields.iter().any(|field| field.in_metadata);
            let warnings = save_source(&*source, arrivals, metadata, file)?;
            warnings.iter().for_each(|warning| tell(format!("warning: {warning}")));
        } else if let Some(hub) = location.hub() {
            save(&Client::new()?, hub, arrivals, file)?;
        }
        *location = location.with_path(&PathBuf::from(format!("/dev/fd/{}", file.as_raw_fd())));
    }
    Ok(files)
}

/// Writes the envelopes of the events that are in the hub now, in the order of their partitions.
fn save(
    client: &Client,
    hub: &str,
    arrivals: Range<Timestamp>,
    file: &mut File,
) -> Result<(), Failure> {
    let Hub { offsets } = client.get(&route(&["hubs", hub], &[]))?;
    for (partition, kept) in (0..).zip(offsets) {
        let mut next = None;
        while next.is_none_or(|next| next < kept.end) {
            let since = next.is_none().then(|| arrivals.start.max(Timestamp(0)).to_string());
            let parameters = [
                ("partition", Some(partition.to_string())),
                ("limit", Some(PAGE_EVENTS.to_string())),
                ("offset", next.map(|next: u64| next.to_string())),
                ("since", since),
            ];
            let page: Page = client.get(&route(&["hubs", hub, "events"], &parameters))?;
            let (mut lines, mut is_last) = (String::new(), page.events.is_empty());
            for (at, event) in page.events.iter().enumerate() {
                let Envelope { offset, arrival } =
                    serde_json::from_str(event.get()).map_err(|error| client.lost(error))?;
                if at == 0 && next.map_or(offset == kept.start && offset > 0, |next| offset > next)
                {
                    tell(format!(
                        "warning: partition {partition} of hub://{hub} no longer holds the events that arrived before {arrival}, which the results may lack"
                    ));
                }
                is_last = offset >= kept.end || Timestamp::from_iso(&arrival) >= Some(arrivals.end);
                if !is_last {
                    lines.extend([event.get(), "\n"]);
                }
            }
            file.write_all(lines.as_bytes()).map_err(unsaved)?;
            next = page.next.get(&partition).copied().filter(|_| !is_last).or(Some(kept.end));
        }
    }
    Ok(())
}

fn unsaved(error: std::io::Error) -> connect::Error {
    connect::Error::io("the temporary file of a hub's events (TMPDIR)", error)
}
