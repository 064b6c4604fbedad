//! Folders, S3 and Azure Blob Storage. Each behaviour is the same in all three.

#[cfg(feature = "object-store")]
mod accounts;
mod finite;
mod live;
mod place;
#[cfg(feature = "object-store")]
mod telemetry;

use place::{Kind, Place};

macro_rules! in_each_store {
    ($($module:ident::$behaviour:ident,)*) => {$(
        mod $behaviour {
            use super::*;

            #[test]
            fn folder() {
                $module::$behaviour(Place::new(Kind::Folder));
            }

            #[test]
            #[cfg_attr(feature = "object-store", ignore = "needs .ci/services")]
            #[cfg_attr(not(feature = "object-store"), ignore = "needs the feature object-store")]
            fn s3() {
                $module::$behaviour(Place::new(Kind::S3));
            }

            #[test]
            #[cfg_attr(feature = "object-store", ignore = "needs .ci/services")]
            #[cfg_attr(not(feature = "object-store"), ignore = "needs the feature object-store")]
            fn azure() {
                $module::$behaviour(Place::new(Kind::Azure));
            }
        }
    )*};
}

in_each_store! {
    finite::a_run_reads_what_a_pattern_matches,
    finite::a_run_sorts_its_rows_into_paths_and_replaces_them,
    finite::a_large_file_goes_out_and_comes_back,
    finite::each_row_meets_the_snapshot_of_its_time,
    live::each_new_file_is_read_once_across_a_crash,
    live::follow_reads_files_as_they_appear,
    live::rolled_files_hold_each_row_once_however_a_crash_cuts_them,
    live::a_new_snapshot_applies_from_the_time_in_its_path,
}

/// The events with these numbers, as JSON Lines.
fn numbered(numbers: std::ops::Range<u64>) -> String {
    numbers.map(|n| format!("{{\"n\":{n}}}\n")).collect()
}

/// `lines` in the format that `name` asks for.
fn encoded(place: &Place, lines: &str, name: &str) -> Vec<u8> {
    place.server.write("files/lines.jsonl", lines);
    place.run("SELECT * FROM s", &format!("--input lines.jsonl --output {name}"), 0);
    std::fs::read(place.server.path("files").join(name)).unwrap()
}
