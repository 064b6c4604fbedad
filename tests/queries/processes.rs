//! The same cases as files, through the real command: three processes must give one's bytes.

use std::fs;
use std::path::Path;
use std::process;

use super::{Command, cases, record, recorded, shown};

/// Writes a case's files, and gives the arguments that run it. Each event is a file, so that they
/// are shared out. `None` if its query is to be refused.
fn lay_out(case: &[Command], folder: &Path) -> Option<Vec<String>> {
    let mut arguments = vec!["run".to_owned(), "query.sql".into(), "--rejects=rejects".into()];
    let write = |name: &str, text: String| {
        fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
        fs::write(folder.join(name), text).unwrap();
    };
    for (at, Command { word, argument, body }) in case.iter().enumerate() {
        let lines = || body.iter().map(|line| shown("", record(line)) + "\n");
        let option = match word.as_str() {
            "error" => return None,
            "compat" | "step" => format!("--{word}={argument}"),
            "function" => {
                write(&format!("{at}.js"), body.join("\n"));
                format!("--function={argument}={at}.js")
            }
            "reference" => {
                write(&format!("{at}.jsonl"), lines().collect());
                format!("--reference={argument}={at}.jsonl")
            }
            "send" => {
                let input = argument.to_lowercase();
                for (number, line) in lines().chain([String::new()]).enumerate() {
                    write(&format!("{input}/{at:03}-{number:03}.jsonl"), line);
                }
                format!("--input={input}={input}")
            }
            "query" => {
                write("query.sql", format!("{argument}\n{}", body.join("\n")));
                continue;
            }
            _ => continue,
        };
        if !arguments.contains(&option) {
            arguments.push(option);
        }
    }
    Some(arguments)
}

/// Whether the case could be run, having checked that it ran alike.
fn runs_alike(case: &[Command]) -> bool {
    let folder = tempfile::tempdir().unwrap();
    let Some(arguments) = lay_out(case, folder.path()) else { return false };
    let [one, three] = ["--processes=1 --workers=1", "--processes=3 --workers=2"].map(|spread| {
        let mut command = process::Command::new(env!("CARGO_BIN_EXE_freshet"));
        let ran =
            command.current_dir(&folder).args(&arguments).args(spread.split(' ')).output().unwrap();
        let (said, rejects) =
            (String::from_utf8(ran.stderr).unwrap(), folder.path().join("rejects"));
        let warnings: Vec<_> =
            said.lines().take_while(|line| !line.starts_with("read ")).map(String::from).collect();
        (
            ran.status.code(),
            String::from_utf8(ran.stdout).unwrap(),
            fs::read_to_string(rejects).ok(),
            warnings,
        )
    });
    assert_eq!(one, three, "{}", case[0].argument);
    !one.1.is_empty()
}

#[test]
fn three_processes_give_the_bytes_of_one() {
    let cases = cases(&recorded());
    let with_rows = cases.iter().filter(|case| runs_alike(case)).count();
    let expects_rows = |it: &Command| it.word == "expect" && !it.body.is_empty();
    let expected = cases.iter().filter(|case| case.iter().any(expects_rows)).count();
    // A few read an input that is never sent to, which a command cannot leave unbound.
    assert!(with_rows * 10 >= expected * 9, "only {with_rows} of {expected} cases gave rows");
}
