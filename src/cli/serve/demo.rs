//! `freshet serve --demo`: made-up sensors, and the example jobs that read them.

use std::convert::Infallible;
use std::error::Error;
use std::path::PathBuf;
use std::time::SystemTime;
use std::{fs, io, thread};

use tempfile::TempDir;

use crate::api::Listening;
use crate::cli::client::DEFAULT_URL;
use crate::connect::generate::{Fleet, Generator, Kind};
use crate::data::{MINUTE, Timestamp};
use crate::hub::{self, HubSettings};
use crate::job::Definition;
use crate::job::examples::{EXAMPLES, Example, SAMPLES, SENSORS};

const HUB: &str = SENSORS.alias;
/// The jobs that the console shows first.
const SHOWN: &str = "average-temperature,absence,one-sensor,too-hot";
const ADVICE: &str = "  freshet job list
  freshet job rows too-hot
  freshet job tail absence
  freshet job status too-hot
  freshet hub read sensors --limit 5
";

/// Folders that last as long as the demo.
pub struct Stage(TempDir);

impl Stage {
    pub fn new() -> io::Result<Stage> {
        let stage = Stage(TempDir::with_prefix("freshet-demo-")?);
        fs::create_dir(stage.files())?;
        SAMPLES.iter().try_for_each(|(name, text)| fs::write(stage.files().join(name), text))?;
        Ok(stage)
    }

    pub fn data(&self) -> PathBuf {
        self.0.path().join("data")
    }

    pub fn files(&self) -> PathBuf {
        self.0.path().join("files")
    }
}

/// Makes the hub and the jobs that are missing, starts the sensors, and says what to try next.
pub fn start(server: &Listening, has_devices: bool) -> Result<String, Box<dyn Error>> {
    let (hubs, jobs) = server.contents();
    // A new hub gets some history, so that there are results to see at once.
    let (hub, history) = match hubs.get(HUB) {
        Some(hub) => (hub, 0),
        None => (hubs.put(HUB, HubSettings::default())?.0, 2 * MINUTE),
    };
    for Example { name, query, reference, .. } in EXAMPLES.iter().filter(|it| it.input.alias == HUB)
    {
        if jobs.definition(name).is_err() && (has_devices || reference.is_none()) {
            let references = reference.iter().map(|it| (it.alias.into(), it.file.into()));
            let (query, references) = (Some(query.to_string()), references.collect());
            jobs.put(name, Definition { query, references, ..Definition::default() })?;
        }
    }
    let fleet = Fleet { kind: Kind::Sensors, devices: 10, count: 0, rate: None, seed: 1 };
    let since = Timestamp::from(SystemTime::now()).plus(-history);
    let sensors = Generator::new(fleet)?.endless();
    thread::Builder::new().name("demo".into()).spawn(move || {
        sensors.play(since, |body| {
            // Events that meet a full disk or a deleted hub are not missed.
            drop(hub.send(hub::Send { body, ..hub::Send::default() }));
            Ok::<_, Infallible>(())
        })
    })?;
    let url = Some(server.url()).filter(|url| *url != DEFAULT_URL);
    let export = url.map(|url| format!("  export FRESHET_URL={url}\n")).unwrap_or_default();
    let link = server.sign_in_link()?;
    Ok(format!(
        "\nTen sensors are sending to the hub `{HUB}`. Watch them in the console (the link signs \
         in once):\n\n  {link}&show={SHOWN}\n\nOr in another terminal:\n\n{export}{ADVICE}"
    ))
}
