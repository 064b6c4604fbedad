//! Bundles the web console into `OUT_DIR/dist`, from which `src/api/console.rs` embeds it.
//!
//! npm works on a copy, so nothing is written beside the source. Without npm or its registry, a
//! page that says how to add the console takes its place.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const MANIFESTS: [&str; 2] = ["package.json", "package-lock.json"];

fn main() -> io::Result<()> {
    for source in ["src"].iter().chain(&MANIFESTS) {
        println!("cargo::rerun-if-changed=console/{source}");
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let dist = out.join("dist");
    fs::create_dir_all(&dist)?;
    let page = match bundle(&out) {
        Ok(()) => "index.html",
        Err(cause) => {
            println!("cargo::warning=building without the web console: {cause}");
            println!("cargo::warning=to add it, get npm working, `touch build.rs` and build again");
            fs::write(dist.join("console.js"), "")?;
            fs::write(dist.join("console.css"), "")?;
            "missing.html"
        }
    };
    fs::write(dist.join("index.html"), fs::read(Path::new("console/src").join(page))?)
}

fn bundle(out: &Path) -> io::Result<()> {
    let source = Path::new("console");
    for manifest in MANIFESTS {
        fs::write(out.join(manifest), fs::read(source.join(manifest))?)?;
    }
    // `npm ci` empties this folder, so the mark is there only after a whole install.
    let (lock, mark) = (fs::read(out.join(MANIFESTS[1]))?, out.join("node_modules/.installed"));
    if fs::read(&mark).ok().as_ref() != Some(&lock) {
        let impatient = "--prefer-offline --fetch-retries=0 --fetch-timeout=30000";
        npm(out, &format!("ci --omit=dev --ignore-scripts --no-audit --no-fund {impatient}"))?;
        fs::write(mark, lock)?;
    }
    copy_folder(&source.join("src"), &out.join("src"))?;
    npm(out, "run build")
}

fn npm(folder: &Path, arguments: &str) -> io::Result<()> {
    let ran = Command::new("npm").args(arguments.split(' ')).current_dir(folder).output();
    let ran = ran.map_err(|error| io::Error::other(format!("cannot run npm: {error}")))?;
    if ran.status.success() {
        return Ok(());
    }
    let errors = String::from_utf8_lossy(&ran.stderr);
    let first_lines: Vec<_> = errors.lines().filter(|it| !it.is_empty()).take(3).collect();
    Err(io::Error::other(format!("npm failed: {}", first_lines.join("; "))))
}

fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    if to.exists() {
        fs::remove_dir_all(to)?;
    }
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() { copy_folder(&from, &to) } else { fs::write(to, fs::read(from)?) }?;
    }
    Ok(())
}
