//! What the source tree promises its readers: its layers, and the links in its pages.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;
use walkdir::WalkDir;

/// Each file of this kind below `folder`, with its text. Tests run in the project's root.
fn files(folder: &str, extension: &str) -> Vec<(PathBuf, String)> {
    let is_ours = |name: &str| !["target", "node_modules", ".git"].contains(&name);
    let walk = WalkDir::new(folder).into_iter();
    walk.filter_entry(|entry| is_ours(&entry.file_name().to_string_lossy()))
        .map(|entry| entry.unwrap().into_path())
        .filter(|path| path.extension().is_some_and(|own| own == extension))
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

/// The first group of each match.
fn matches<'a>(pattern: &str, text: &'a str) -> Vec<&'a str> {
    let pattern = Regex::new(pattern).unwrap();
    pattern.captures_iter(text).map(|found| found.get(1).unwrap().as_str()).collect()
}

#[test]
fn modules_import_only_from_the_layers_above_them_in_the_architecture() {
    let page = fs::read_to_string("docs/architecture.md").unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with("Layers")).unwrap();
    let rows = matches(r"(?m)^\| (`[^|]+)", section).into_iter().enumerate();
    let layers: HashMap<&str, usize> = rows
        .flat_map(|(layer, row)| matches("`([a-z_]+)`", row).into_iter().map(move |it| (it, layer)))
        .collect();

    let mut faults = Vec::new();
    for (path, text) in files("src", "rs") {
        let own = Path::new(path.iter().nth(1).unwrap()).file_stem().unwrap().to_str().unwrap();
        if ["lib", "main"].contains(&own) {
            continue;
        }
        let layer = layers.get(own).unwrap_or_else(|| panic!("`{own}` is in no layer"));
        let code: Vec<_> = text.lines().filter(|line| !line.trim().starts_with("//")).collect();
        let code = code.join("\n");
        let mut used = matches(r"crate::([A-Za-z_]+)", &code);
        for list in matches(r"use crate::\{([^;]*)\};", &code) {
            used.extend(matches(r"(?:^|,)[ \n]*([A-Za-z_]+)", list));
        }
        used.retain(|module| layers.get(module).is_none_or(|other| other > layer));
        faults.extend(used.iter().map(|module| format!("{} uses {module}", path.display())));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn links_lead_to_files_and_headings_that_exist() {
    let anchor = |heading: &str| {
        let is_kept = |it: &char| it.is_alphanumeric() || " -_".contains(*it);
        heading.to_lowercase().chars().filter(is_kept).collect::<String>().replace(' ', "-")
    };
    let mut faults = Vec::new();
    for (page, text) in files(".", "md") {
        for link in matches(r"\]\(([^):]+)\)", &text) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let file = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let target = fs::read_to_string(&file).unwrap_or_default();
            let has_heading =
                || matches("(?m)^#+ (.*)", &target).iter().any(|it| anchor(it) == heading);
            if !file.exists() || !(heading.is_empty() || has_heading()) {
                faults.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
