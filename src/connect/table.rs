//! A database's table, as reference data.

use std::fs::File;
use std::io::{BufWriter, Seek, Write};
use std::time::Duration;

use super::{Url, file};
use crate::data::{MILLISECOND, MINUTE, SECOND, parse_duration};

/// The URL of a table, checked. Making one touches no network.
pub trait Table {
    /// Writes all its rows as JSON Lines.
    fn dump(&self, out: &mut dyn Write) -> Result<(), String>;
}

impl Url {
    /// How often a live job reads the table again.
    pub fn refresh(&self) -> Result<Duration, String> {
        match self.option("refresh")?.map_or(Ok(MINUTE), |text| parse_duration(&text))? {
            ..SECOND => Err("`refresh` must be at least 1s".into()),
            ticks => Ok(Duration::from_millis((ticks / MILLISECOND) as u64)),
        }
    }

    /// The table's rows as they are now, in a file with no name.
    pub fn fetch(&self) -> Result<File, String> {
        let mut out = BufWriter::new(file::spool().map_err(|error| error.to_string())?);
        self.table()?.dump(&mut out).map_err(|cause| self.scrub(cause))?;
        let mut file = out.into_inner().map_err(|error| error.to_string())?;
        file.rewind().map(|()| file).map_err(|error| error.to_string())
    }
}
