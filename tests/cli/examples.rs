//! The commands that the project's own files tell a user to type.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{Folder, assert_has, run_in};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The arguments of each `freshet VERB` command in a file.
fn commands_in(file: &Path, verb: &str) -> Vec<String> {
    let text = fs::read_to_string(root().join(file)).unwrap();
    let arguments = |line: &str| {
        let line = line.trim_start_matches(['-', '#', ' ']).split(" #").next()?;
        let through_cargo = || Some(line.strip_prefix("cargo run ")?.split_once("-- ")?.1);
        let arguments = line.strip_prefix("freshet ").or_else(through_cargo)?;
        arguments.starts_with(verb).then(|| arguments.to_owned())
    };
    text.lines().filter_map(arguments).collect()
}

fn rows_of(query: &Path) -> Vec<serde_json::Value> {
    let [command] = commands_in(query, "run").try_into().unwrap();
    let printed = run_in(root(), &command, 0);
    assert!(!printed.err.contains("warning"), "{}", printed.err);
    printed.out.lines().map(|row| serde_json::from_str(row).unwrap()).collect()
}

#[test]
fn every_query_gives_rows_by_the_command_in_its_comment() {
    let queries: Vec<PathBuf> =
        root().join("queries").read_dir().unwrap().map(|it| it.unwrap().path()).collect();
    assert!(queries.len() >= 8);
    for query in queries.into_iter().filter(|path| path.is_file()) {
        assert!(!rows_of(&query).is_empty(), "{}", query.display());
    }
}

#[test]
fn the_queries_find_what_the_sample_data_holds() {
    let column = |query: &str, name: &str| -> Vec<serde_json::Value> {
        rows_of(&Path::new("queries").join(query)).iter().map(|row| row[name].clone()).collect()
    };
    let mut never = column("never-reported.sql", "sensor");
    never.sort_by_key(ToString::to_string);
    assert_eq!(never, ["sensor5", "sensor6"]);
    let trucks = column("truck-departures.sql", "trucks");
    assert_eq!(trucks.iter().filter_map(serde_json::Value::as_u64).sum::<u64>(), 200);
    assert_eq!(column("too-hot.sql", "sensor"), ["sensor2", "sensor2"]);
}

#[test]
fn the_readme_starts_with_a_command_that_finds_silent_sensors() {
    let command = &commands_in(Path::new("README.md"), "run")[0];
    assert_has(&run_in(root(), command, 0).out, &["\"last_seen\""]);
}

#[test]
fn the_sample_data_is_what_its_commands_generate() {
    let (folder, commands) =
        (Folder::with(&[]), commands_in(Path::new("examples/data/README.md"), "generate"));
    assert_eq!(commands.len(), 3);
    for command in commands {
        folder.run(&command, 0);
        let file = command.rsplit(' ').next().unwrap();
        assert!(folder.read(file) == fs::read_to_string(root().join(file)).unwrap(), "{file}");
    }
}

#[test]
fn the_example_cases_pass() {
    assert_has(
        &run_in(root(), "test examples/cases", 0).out,
        &["bills: 2 rows", "3 passed, 0 failed"],
    );
}
