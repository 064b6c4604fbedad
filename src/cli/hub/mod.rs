//! `freshet hub`

mod access;
mod read;
mod send;
mod sender;

use serde_json::{Value, json};

pub use self::sender::Sender;
use super::client::{Client, route};
use super::{Failure, Status, console};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a hub, or change its retention or its quota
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
        /// Throttle its clients: a unit is 1 MiB or 1,000 events a second. 0 ends that [default: 0]
        #[arg(long, value_name = "N")]
        throughput_units: Option<u32>,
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
    /// Manage the keys that Event Hubs clients sign with
    #[command(subcommand)]
    Policy(access::Policy),
    /// Manage the devices that IoT Hub clients sign in as
    #[command(subcommand)]
    Device(access::Device),
    /// Revoke one publisher's tokens
    #[command(subcommand)]
    Publisher(access::Publisher),
}

pub fn main(command: Command) -> Result<Status, Failure> {
    let client = Client::new()?;
    match command {
        Command::Create { hub, partitions, retention, retention_bytes, throughput_units } => {
            let mut settings = without_nulls(json!({
                "partitions": partitions, "retention": retention, "retention_bytes": retention_bytes
            }));
            if let Some(units) = throughput_units {
                settings["throughput_units"] = json!((units > 0).then_some(units));
            }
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
        Command::Policy(command) => command.run(&client)?,
        Command::Device(command) => command.run(&client)?,
        Command::Publisher(command) => command.run(&client)?,
    }
    Ok(Status::Done)
}

/// An option that was not given is left out, so that the server keeps what it has.
fn without_nulls(mut fields: Value) -> Value {
    fields.as_object_mut().into_iter().for_each(|it| it.retain(|_, it| !it.is_null()));
    fields
}

fn summary(hub: &Value) -> Value {
    let fields = ["name", "partitions", "retention", "events", "bytes", "jobs"];
    fields.into_iter().map(|field| (field, hub[field].clone())).collect()
}
