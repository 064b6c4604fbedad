//! `freshet hub read`

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::cli::client::{Client, PAGE, route};
use crate::cli::{Failure, console};

#[derive(clap::Args)]
pub struct Arguments {
    hub: String,
    /// Only this partition
    #[arg(long, value_name = "N")]
    partition: Option<u32>,
    /// From this offset, in each partition
    #[arg(long, value_name = "N", group = "start")]
    offset: Option<u64>,
    /// From this time of arrival
    #[arg(long, value_name = "TIME", group = "start")]
    since: Option<String>,
    /// From where this consumer group left off, committing what is printed
    #[arg(long, value_name = "NAME", group = "start")]
    group: Option<String>,
    /// Stop after N events
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

#[derive(Deserialize)]
struct Page {
    events: Vec<Box<RawValue>>,
    next: BTreeMap<u32, u64>,
}

pub fn main(client: &Client, arguments: Arguments) -> Result<(), Failure> {
    let Arguments { hub, partition, offset, since, group, limit } = arguments;
    let mut start =
        [("offset", offset.map(|it| it.to_string())), ("since", since), ("group", group.clone())];
    let mut left = limit.unwrap_or(usize::MAX);
    while left > 0 {
        let partition = ("partition", partition.map(|it| it.to_string()));
        let parameters = [&start[..], &[partition, ("limit", Some(left.min(PAGE).to_string()))]];
        let page: Page = client.get(&route(&["hubs", &hub, "events"], &parameters.concat()))?;
        if page.events.is_empty() || !console::print_lines(&page.events)? {
            break;
        }
        if let Some(group) = &group {
            let route = route(&["hubs", &hub, "groups", group], &[]);
            client.send::<Value>("PUT", &route, &json!({ "offsets": page.next }))?;
        }
        let next = page.next.iter().map(|(partition, offset)| format!("{partition}:{offset}"));
        start = [
            ("offset", Some(next.collect::<Vec<_>>().join(","))),
            ("since", None),
            ("group", None),
        ];
        left = left.saturating_sub(page.events.len());
    }
    Ok(())
}
