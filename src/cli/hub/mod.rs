//! `freshet hub`

mod read;
mod send;
mod sender;

use serde_json::{Value, json};

pub use self::sender::Sender;
use super::client::{Client, route};
use super::{Failure, Status, console};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a hub, or change its retention
    Create {
        hub: String,
        /// [default: 4]
        #[arg(long, value_name = "N")]
        partitions: Option<u32>,
        /// How long events are kept [default: 7d]
        #[arg(long, value_name = "DURATION")]
        retention: Option<String>,
        /// How much the hub keeps [default: no limit]
        #[arg(long, value_name = "BYTES")]
        retention_bytes: Option<u64>,
    },
    /// List the hubs
    List,
    /// Print a hub's settings, offsets, consumer groups and jobs, as JSON
    Show { hub: String },
    /// Delete a hub and its events
    Delete { hub: String },
    /// Send the events of files or of standard input
    Send(send::Arguments),
    /// Print a hub's events
    Read(read::Arguments),
}

pub fn main(command: Command) -> Result<Status, Failure> {
    let client = Client::new()?;
    match command {
        Command::Create { hub, partitions, retention, retention_bytes } => {
            let mut settings = json!({
                "partitions": partitions, "retention": retention, "retention_bytes": retention_bytes
            });
            settings.as_object_mut().into_iter().for_each(|it| it.retain(|_, it| !it.is_null()));
            console::print_rows([summary(&client.send(
                "PUT",
                &route(&["hubs", &hub], &[]),
                &settings,
            )?)])?;
        }
        Command::List => {
            let list: Value = client.get(&route(&["hubs"], &[]))?;
            console::print_rows(list["hubs"].as_array().into_iter().flatten().map(summary))?;
        }
        Command::Show { hub } => {
            console::print(format!("{:#}\n", client.get::<Value>(&route(&["hubs", &hub], &[]))?))?;
        }
        Command::Delete { hub } => client.delete(&["hubs", &hub])?,
        Command::Send(arguments) => return send::main(client, arguments),
        Command::Read(arguments) => read::main(&client, arguments)?,
    }
    Ok(Status::Done)
}

fn summary(hub: &Value) -> Value {
    let fields = ["name", "partitions", "retention", "events", "bytes", "jobs"];
    fields.into_iter().map(|field| (field, hub[field].clone())).collect()
}
