//! The commands in the manual. All must parse, and those in a block marked `sh tested` must work.

use std::fs;
use std::path::Path;

use walkdir::WalkDir;

use crate::support::{Server, finish};

/// Each page's name and text. Tests run in the project's root.
fn pages() -> impl Iterator<Item = (String, String)> {
    let files = ["README.md", "docs", "queries"].into_iter().flat_map(WalkDir::new);
    let names = files.map(|entry| entry.unwrap().path().display().to_string());
    names.filter(|it| it.ends_with(".md")).map(|it| (it.clone(), fs::read_to_string(it).unwrap()))
}

/// The blocks of a page whose fence begins with `kind`.
fn blocks<'a>(text: &'a str, kind: &str) -> Vec<&'a str> {
    let fenced = text.split("\n```").skip(1).step_by(2);
    fenced.filter_map(|block| Some(block.strip_prefix(kind)?.split_once('\n')?.1)).collect()
}

#[test]
fn every_command_has_the_options_that_it_is_shown_with() {
    let (server, mut count) = (Server::prepare(), 0);
    for (_, text) in pages() {
        for line in blocks(&text, "sh").join("\n").replace("\\\n", " ").lines() {
            let words = shlex::split(line).unwrap_or_default();
            for part in words.split(|word| ["|", ">", "<", "&", "&&"].contains(&word.as_str())) {
                let mut words = part.iter().skip_while(|word| word.contains('='));
                if words.next().is_some_and(|program| program == "freshet") {
                    // Options are checked in order, so all have passed by the time help is printed.
                    let mut command = server.in_home(env!("CARGO_BIN_EXE_freshet"));
                    finish(command.args(words).arg("--help"), 0);
                    count += 1;
                }
            }
        }
    }
    assert!(count > 30, "only {count} commands were found");
}

#[test]
fn the_tested_blocks_of_each_page_work_in_order() {
    let binaries = Path::new(env!("CARGO_BIN_EXE_freshet")).parent().unwrap();
    let mut count = 0;
    for (name, text) in pages() {
        let script = blocks(&text, "sh tested").join("\n");
        if script.is_empty() {
            continue;
        }
        println!("{name}");
        let server = Server::new();
        for file in ["examples", "queries"].into_iter().flat_map(WalkDir::new) {
            let path = file.unwrap().into_path();
            if path.is_file() {
                server.write(path.to_str().unwrap(), fs::read(&path).unwrap());
            }
        }
        let mut shell = server.in_home("bash");
        shell.args(["-euxo", "pipefail", "-c", &script]).env("FRESHET_URL", &server.http.url);
        finish(shell.env("PATH", format!("{}:/usr/bin:/bin", binaries.display())), 0);
        count += 1;
    }
    assert!(count >= 4, "only {count} pages have tested blocks");
}
