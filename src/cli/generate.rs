//! `freshet generate`

use std::time::SystemTime;

use super::client::Client;
use super::hub::Sender;
use super::{Failure, Status, console};
use crate::connect::generate::{Fleet, Generator, Kind};
use crate::connect::{self, FileOutput, Location};
use crate::job::Progress;

const USUAL_COUNT: u64 = 1000;
const USUAL_DEVICES: u32 = 10;

#[derive(clap::Args)]
pub struct Arguments {
    kind: Kind,
    /// How many events to write [default: 1000; to a hub, until stopped]
    #[arg(short = 'n', long, value_name = "N")]
    count: Option<u64>,
    /// How many sensors, trucks or vehicles send them [default: 10]
    #[arg(long, value_name = "N")]
    devices: Option<u32>,
    /// Events in a second of event time, from all devices [default: one from each sensor a second,
    /// each vehicle every 20 seconds, each truck an hour; 10000 for nexmark]
    #[arg(long, value_name = "N")]
    rate: Option<f64>,
    /// The same seed gives the same events
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// A file, whose extension gives the format; - for standard output; or hub://NAME, to send
    /// events with present-day times as those come
    #[arg(short, long, value_name = "URL", default_value = "-", allow_hyphen_values = true)]
    #[arg(value_parser = destination)]
    output: Destination,
}

#[derive(Clone)]
enum Destination {
    File(Location),
    Hub(String),
}

fn destination(url: &str) -> Result<Destination, connect::Error> {
    match url.strip_prefix("hub://") {
        Some(hub) => Ok(Destination::Hub(hub.into())),
        None => url.parse().map(Destination::File),
    }
}

pub fn main(arguments: Arguments) -> Result<Status, Failure> {
    let Arguments { kind, count, devices, rate, seed, output } = arguments;
    if kind == Kind::Nexmark && devices.is_some() {
        return Err(Failure::new(Status::BadUsage, "nexmark has no devices; leave out --devices"));
    }
    let devices = devices.unwrap_or(USUAL_DEVICES);
    let fleet = Fleet { kind, devices, count: count.unwrap_or(USUAL_COUNT), rate, seed };
    let generator = Generator::new(fleet).map_err(|cause| Failure::new(Status::BadUsage, cause))?;
    match output {
        Destination::File(output) => write(generator, kind, &output, &*console::interruptible()?),
        Destination::Hub(hub) if count.is_none() => send(generator.endless(), &hub),
        Destination::Hub(hub) => send(generator, &hub),
    }
}

fn send(generator: Generator, hub: &str) -> Result<Status, Failure> {
    let mut sender = Sender::new(Client::new()?, hub, None);
    generator.play(SystemTime::now().into(), |lines| sender.send(&lines, None))?;
    Ok(Status::Done)
}

pub fn write(
    generator: Generator,
    kind: Kind,
    output: &Location,
    progress: &Progress,
) -> Result<Status, Failure> {
    let mut file = FileOutput::create(output, None, Some(&kind.fields()))?;
    // No event is ever taken back, so a pipe need not wait for the last one.
    let is_piped = output.is_standard() && file.encoder().drafts_are_final();
    let mut bytes = if is_piped { file.encoder().header() } else { Vec::new() };
    for batch in generator {
        if progress.is_cancelled() {
            return Err(Failure::interrupted());
        }
        (0..batch.len()).for_each(|row| file.encoder().encode(&batch, row, &mut bytes));
        if !is_piped {
            file.write(&bytes)?;
        } else if !console::print(&bytes)? {
            break;
        }
        bytes.clear();
    }
    if !is_piped {
        file.commit()?;
    }
    Ok(Status::Done)
}
