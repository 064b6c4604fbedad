//! The eight standard queries, over made-up sensors.

use std::fs;
use std::path::Path;

use super::{Subject, failed};
use crate::cli::{Failure, Status, generate};
use crate::connect::generate::{Fleet, Generator, Kind};
use crate::job::Progress;

const SENSORS: u32 = 10_000;
/// Each query's name, its text, and whether that reads the table of sites.
const QUERIES: [(&str, &str, bool); 8] = [
    ("filter", include_str!("../../../benches/queries/filter.sql"), false),
    ("tumbling", include_str!("../../../benches/queries/tumbling.sql"), false),
    ("hopping", include_str!("../../../benches/queries/hopping.sql"), false),
    ("sliding", include_str!("../../../benches/queries/sliding.sql"), false),
    ("session", include_str!("../../../benches/queries/session.sql"), false),
    ("absence", include_str!("../../../benches/queries/absence.sql"), false),
    ("lag", include_str!("../../../benches/queries/lag.sql"), false),
    ("reference", include_str!("../../../benches/queries/reference.sql"), true),
];

/// Writes the queries and their data into `folder`.
pub fn subjects(count: u64, folder: &Path, progress: &Progress) -> Result<Vec<Subject>, Failure> {
    let (sensors, sites) = (folder.join("sensors.jsonl"), folder.join("sites.csv"));
    let fleet = Fleet { kind: Kind::Sensors, devices: SENSORS, count, rate: None, seed: 1 };
    let generator = Generator::new(fleet).map_err(|cause| Failure::new(Status::BadUsage, cause))?;
    generate::write(generator, fleet.kind, &sensors.clone().into(), progress)?;
    let site = |sensor| format!("sensor{sensor},site{},{}\n", sensor % 100, 70 + sensor % 31);
    let rows: String = (0..SENSORS).map(site).collect();
    fs::write(&sites, format!("dspl,site,threshold\n{rows}")).map_err(failed)?;

    let subject = |(name, text, reads_sites): (&str, &str, bool)| {
        let query = folder.join(format!("{name}.sql"));
        fs::write(&query, text).map_err(failed)?;
        let mut words = vec![query.into(), format!("--input=sensors={}", sensors.display()).into()];
        words.extend(reads_sites.then(|| format!("--reference=sites={}", sites.display()).into()));
        Ok(Subject { name: name.into(), words })
    };
    QUERIES.into_iter().map(subject).collect()
}
