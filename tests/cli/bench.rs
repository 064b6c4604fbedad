//! `freshet bench`

use serde_json::Value;

use crate::{Folder, Printed, assert_has};

fn rows(printed: &Printed) -> Vec<Value> {
    printed.out.lines().map(|row| serde_json::from_str(row).unwrap()).collect()
}

#[test]
fn a_job_is_measured_in_each_layout_and_its_outputs_are_left_alone() {
    let job =
        "query = 'SELECT dspl INTO names FROM s'\ninputs.s = 's.csv'\noutputs.names = 'kept.csv'";
    let folder = Folder::with(&[("job.toml", job), ("kept.csv", "precious")]);
    folder.run("generate sensors --count 2500 --output s.csv", 0);
    let printed = folder.run("bench job.toml --workers 1,3 --repeats 1", 0);
    assert_has(&printed.err, &["2,500 events, 2,500 rows"]);
    let rows = rows(&printed);
    let layouts = rows.iter().map(|row| format!("{}x{}", row["processes"], row["workers"]));
    assert_eq!(layouts.collect::<Vec<_>>(), ["1x1", "1x3", "2x1", "2x3"]);
    for row in rows {
        let figure = |name: &str| row[name].as_f64().unwrap();
        assert!((figure("events_per_second") * figure("seconds") / 2500.0 - 1.0).abs() < 0.2);
        match row["processes"] == 1 {
            true => assert!(0.0 < figure("p50_ms") && figure("p50_ms") <= figure("p99_ms")),
            false => assert!(row["p50_ms"].is_null(), "{row}"),
        }
        assert!(row["peak_mib"].is_u64(), "{row}");
    }
    assert_eq!(folder.read("kept.csv"), "precious");
    assert_eq!(folder.names(), ["job.toml", "kept.csv", "s.csv"]);
}

#[test]
fn the_standard_set_needs_no_files() {
    let printed =
        Folder::with(&[]).run("bench --events 2000 --processes 1 --workers 2 --repeats 1", 0);
    let names: Vec<_> = rows(&printed).iter().map(|row| row["query"].clone()).collect();
    let wanted = "filter tumbling hopping sliding session absence lag reference";
    assert_eq!(names, wanted.split(' ').collect::<Vec<_>>());
    assert!(!printed.err.contains("warning"), "{}", printed.err);
}

#[test]
fn an_input_that_can_be_read_only_once_is_refused() {
    let folder = Folder::with(&[("q.sql", "SELECT * FROM s")]);
    assert_has(&folder.run("bench q.sql --input=-", 2).err, &["save it to a file"]);
}
