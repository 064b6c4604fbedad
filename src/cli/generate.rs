//! `freshet generate`

use super::{Failure, Status, console};
use crate::connect::generate::{Fleet, Generator, Kind};
use crate::connect::{FileOutput, Location};

#[derive(clap::Args)]
pub struct Arguments {
    kind: Kind,
    /// How many events to write
    #[arg(short = 'n', long, value_name = "N", default_value_t = 1000)]
    count: u64,
    /// How many sensors, trucks or vehicles send them
    #[arg(long, value_name = "N", default_value_t = 10)]
    devices: u32,
    /// Events in a second of event time, from all devices [default: one from each sensor a second,
    /// each vehicle every 20 seconds, each truck an hour]
    #[arg(long, value_name = "N")]
    rate: Option<f64>,
    /// The same seed gives the same events
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// A file, whose extension gives the format, or - for standard output
    #[arg(short, long, value_name = "URL", default_value = "-", allow_hyphen_values = true)]
    output: Location,
}

pub fn main(arguments: Arguments) -> Result<Status, Failure> {
    let Arguments { kind, count, devices, rate, seed, output } = arguments;
    let generator = Generator::new(Fleet { kind, devices, count, rate, seed });
    let generator = generator.map_err(|cause| Failure::new(Status::BadUsage, cause))?;
    let progress = console::interruptible()?;
    let mut file = FileOutput::create(&output, None, Some(&kind.fields()))?;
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
