//! Where the rows of a finite output wait until the run has succeeded.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use super::FileRun;
use crate::connect::{Error, FileOutput, Location, OutputInfo, Refused, SpooledOutput};
use crate::data::Timestamp;
use crate::format::{Encoder, Style};
use crate::plan;

pub(super) enum Outlet {
    File(FileOutput),
    Service(SpooledOutput, Encoder),
    /// Another process is sent them.
    Elsewhere(Encoder),
}

impl Outlet {
    pub fn create(
        run: &FileRun,
        location: &Location,
        output: &plan::Output,
        label: Option<&str>,
    ) -> Result<Outlet, Error> {
        let plan::Output { name, columns, .. } = output.clone();
        if !location.needs_sink() {
            return FileOutput::create(location, label, columns.as_deref()).map(Outlet::File);
        }
        let (encoder, writer) = (Outlet::encoder_for(location, output, None), writer(run, &name));
        let spooled = SpooledOutput::create(location, OutputInfo { name, columns, writer })?;
        Ok(Outlet::Service(spooled, encoder))
    }

    /// What encodes rows for `location`, without opening it.
    pub fn encoder_for(location: &Location, output: &plan::Output, label: Option<&str>) -> Encoder {
        match location.needs_sink() {
            true => Encoder::new(Style::Lines, None, output.columns.as_deref()),
            false => FileOutput::encoder_for(location, label, output.columns.as_deref()),
        }
    }

    pub fn encoder(&self) -> &Encoder {
        match self {
            Outlet::File(file) => file.encoder(),
            Outlet::Service(_, encoder) | Outlet::Elsewhere(encoder) => encoder,
        }
    }

    #[inline]
    pub fn write(&mut self, rows: &[u8]) -> Result<(), Error> {
        match self {
            Outlet::File(file) => file.write(rows),
            Outlet::Service(spooled, _) => spooled.write(rows),
            Outlet::Elsewhere(_) => Ok(()),
        }
    }

    pub fn restart(&mut self) -> Result<(), Error> {
        match self {
            Outlet::File(file) => file.restart(),
            Outlet::Service(spooled, _) => spooled.restart(),
            Outlet::Elsewhere(_) => Ok(()),
        }
    }

    pub fn commit(self, range: Option<&Range<Timestamp>>) -> Result<Vec<Refused>, Error> {
        match self {
            Outlet::File(file) => file.commit().map(|()| Vec::new()),
            Outlet::Service(spooled, _) => spooled.commit(range),
            Outlet::Elsewhere(_) => Ok(Vec::new()),
        }
    }
}

/// The same query over the same inputs gives its rows the same ids, so running it again repeats
/// none. Nothing tells whether a pipe holds what it held before.
fn writer(run: &FileRun, output: &str) -> u64 {
    let name = |input: &Location| match input.path().canonicalize() {
        _ if input.hub().is_some() || input.url().is_some() => input.to_string(),
        Ok(path) if path.is_file() || path.is_dir() => path.display().to_string(),
        Err(_) if !input.is_standard() && !input.path().exists() => {
            std::path::absolute(input.path()).unwrap_or_default().display().to_string()
        }
        _ => fastrand::u64(..).to_string(),
    };
    let inputs: Vec<_> = run.inputs.iter().map(name).collect();
    xxh3_64(format!("{output}\n{inputs:?}\n{}", run.plan.text).as_bytes())
}
