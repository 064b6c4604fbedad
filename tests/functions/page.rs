//! The part of `docs/functions.md` that is made from the registries.

use freshet::data::Type;
use freshet::expr::aggregates::AGGREGATES;
use freshet::expr::functions::{DatePart, FAMILIES};

const START: &str =
    "<!-- Generated from the registries. To rewrite: UPDATE_DOCS=1 cargo test --test functions -->";
const END: &str = "<!-- End of the generated part. -->";

fn row(cells: &[&str]) -> String {
    let cells: Vec<_> = cells.iter().map(|cell| cell.replace('|', r"\|")).collect();
    format!("| {} |\n", cells.join(" | "))
}

fn section(title: &str, introduction: &str, columns: &[&str]) -> String {
    format!("\n## {title}\n\n{introduction}{}|{}\n", row(columns), "---|".repeat(columns.len()))
}

fn example((call, result): (&str, &str)) -> String {
    format!("`{call}` is `{result}`")
}

fn tables() -> String {
    let introduction = "They skip NULLs, and give NULL for no values, unless a row says otherwise. \
                        The examples are over\nthree rows whose `x` is 10, 20 and 40.\n\n";
    let mut page = section("Aggregates", introduction, &["Aggregate", "Gives", "Example"]);
    for aggregate in AGGREGATES {
        let signature = format!("`{}`", aggregate.signature);
        page += &row(&[&signature, aggregate.summary, &example(aggregate.example)]);
    }
    for (family, functions) in FAMILIES {
        page += &section(family, "", &["Function", "Type", "Gives", "Example"]);
        for function in *functions {
            let signature = format!("`{}`", function.signature());
            let returns = function.returns.map_or("", Type::name);
            page += &row(&[&signature, returns, function.summary, &example(function.example)]);
        }
    }
    let introduction = "The `part` of a date function is one of these words, without quotes.\n\n";
    page += &section("Parts of dates", introduction, &["Part", "Short forms"]);
    for (_, name, short) in DatePart::ALL {
        page += &row(&[&format!("`{name}`"), &format!("`{}`", short.join("`, `"))]);
    }
    page
}

#[test]
fn the_reference_page_is_up_to_date() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/functions.md");
    let page = std::fs::read_to_string(path).unwrap();
    let (before, after) = (page.split_once(START).unwrap().0, page.split_once(END).unwrap().1);
    let fresh = format!("{before}{START}\n{}\n{END}{after}", tables());
    match std::env::var_os("UPDATE_DOCS") {
        Some(_) => std::fs::write(path, fresh).unwrap(),
        None => assert!(page == fresh, "run `UPDATE_DOCS=1 cargo test --test functions`"),
    }
}
