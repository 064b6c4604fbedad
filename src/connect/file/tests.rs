//! Inputs and outputs on real files.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use fastrand::Rng;
use tempfile::{TempDir, tempdir};

use super::*;
use crate::connect::{Error, Location};
use crate::data::Name;
use crate::format::{Decoder, Events, Options, samples};

fn at(folder: &TempDir, url: &str) -> Location {
    url.parse::<Location>().unwrap().relative_to(folder.path())
}

fn put(folder: &TempDir, name: &str, bytes: impl AsRef<[u8]>) {
    let path = folder.path().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

/// Reads as a run does, and counts the wrong guesses.
fn read(input: &FileInput, paths: &[Vec<Name>]) -> Result<(Vec<Events>, usize), Error> {
    let (mut reader, mut chunks, mut wrong) = (input.reader(paths), Vec::new(), 0);
    let mut stop = input.chunks().first().map_or(0, |chunk| chunk.positions.start);
    for chunk in 0..input.chunks().len() {
        let mut events = reader.read(chunk, None).expect("a guess gives no error");
        if events.start != stop {
            wrong += 1;
            events = reader.read(chunk, Some(stop))?;
        }
        stop = events.stop;
        chunks.push(events);
    }
    assert_eq!(stop, input.end_position());
    Ok((chunks, wrong))
}

/// The field `a` of each event.
fn values(location: &Location) -> String {
    let (chunks, _) = read(&FileInput::open(location, 7).unwrap(), &[vec!["a".into()]]).unwrap();
    let rows = chunks.iter().flat_map(samples::rows);
    rows.map(|(_, row)| row[0].as_ref().unwrap().view().to_string()).collect()
}

#[test]
fn chunks_give_what_one_read_gives() {
    let folder = tempdir().unwrap();
    for seed in 0..600 {
        let random = &mut Rng::with_seed(seed);
        let mut text =
            if seed % 3 == 0 { samples::csv(random, true) } else { samples::json(random) };
        if seed % 10 == 0 {
            // Longer than a first read, so that windows end inside it.
            let long = ["1", " ", "\n", "é", "{\"a\":[", "\\u00e9"][random.usize(..6)].repeat(9000);
            let at = random.usize(8..text.len());
            text.splice(at..at, long.into_bytes());
        }
        samples::damage(random, &mut text);
        put(&folder, "text", &text);
        let paths = samples::paths(random);
        let Ok(whole) = Decoder::new(&paths).decode_all(&text, &Options::default()) else {
            continue;
        };
        let size = random.u64(1..200) + text.len() as u64 / 100;
        let input = FileInput::open_in_chunks_of(size, &at(&folder, "text"), 0).unwrap();
        let (chunks, _) = read(&input, &paths).unwrap();
        let rows: Vec<_> = chunks.iter().flat_map(samples::rows).collect();
        let bad: Vec<_> = chunks.into_iter().flat_map(|events| events.bad).collect();
        assert_eq!((rows, bad), (samples::rows(&whole), whole.bad), "seed {seed}");
    }
}

#[test]
fn guesses_are_right_in_sound_files() {
    let folder = tempdir().unwrap();
    for seed in 0..200 {
        let random = &mut Rng::with_seed(seed);
        let text =
            if seed % 3 == 0 { samples::csv(random, seed % 2 == 0) } else { samples::json(random) };
        put(&folder, "text", &text);
        let input = FileInput::open_in_chunks_of(97, &at(&folder, "text"), 0).unwrap();
        // Only where text in quotes looks like the gap between events can a guess go wrong.
        let allowed = if text.starts_with(b"[{") { input.chunks().len() / 2 } else { 0 };
        assert!(read(&input, &[]).unwrap().1 <= allowed, "seed {seed}");
    }
}

#[test]
fn an_event_may_span_many_chunks_up_to_the_limit() {
    let folder = tempdir().unwrap();
    let text =
        |length| format!("{{\"a\":1}}\n{{\"b\":\"{}\",\"a\":2}}\n{{\"a\":3}}", "x".repeat(length));
    put(&folder, "large.json", text(3 << 20));
    assert_eq!(values(&at(&folder, "large.json")), "123");
    put(&folder, "huge.json", text(64 << 20));
    let error = FileInput::open(&at(&folder, "huge.json"), 0).unwrap().reader(&[]).read(0, None);
    assert_eq!(error.unwrap_err().cause, "line 2: an event is larger than 64 MiB");
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn folders_and_globs_are_read_in_order_whatever_their_files_are() {
    let folder = tempdir().unwrap();
    let utf16: Vec<u8> = "\u{feff}a\r\né\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    put(&folder, "in/1.json.gz", [gzip(b"{\"a\":1}\n"), gzip(b"{\"a\":2}")].concat());
    put(&folder, "in/2/empty.csv", "");
    put(&folder, "in/2/wide.csv", &utf16);
    put(&folder, "in/3[x].txt", "[{\"a\":3}]");
    put(&folder, "in/4.csv.gz", gzip(&utf16));
    put(&folder, "in/.hidden/5.csv", "a\n5");
    put(&folder, "old.csv", b"a\n\xe9");
    assert_eq!(values(&at(&folder, "in")), "12'é'3'é'");
    assert_eq!(values(&at(&folder, "in/**/*.csv")), "'é'");
    assert_eq!(values(&at(&folder, "i?/*.gz")), "12'é'");
    assert_eq!(values(&at(&folder, "in/3[x].txt")), "3");
    assert_eq!(values(&at(&folder, "old.csv?encoding=windows-1252")), "'é'");
    let cause = |url| FileInput::open(&at(&folder, url), 0).err().unwrap().cause;
    assert_eq!(cause("in/*.tsv"), "no file matches");
    put(&folder, "cut.gz", &gzip(b"{\"a\":1}")[..15]);
    assert!(cause("cut.gz").contains("cut short"));
}

#[test]
fn positions_lead_back_to_files_and_lines() {
    let folder = tempdir().unwrap();
    put(&folder, "1.csv", "Title\r\ra,b\r1,2\r3\r");
    put(&folder, "2.json", "{\"a\":1}\r\n".repeat(200_000) + "{\n \"a\": x\n}\nnull");
    let input = FileInput::open(&at(&folder, "*"), 100).unwrap();
    let mut locator = input.locator();
    let bad = read(&input, &[]).unwrap().0.into_iter().flat_map(|events| events.bad);
    let places = bad.map(|(position, _)| locator.place(position).unwrap());
    let places: Vec<_> = places
        .map(|p| format!("{} {} {}", &p.file[p.file.len() - 4..], p.line, p.excerpt))
        .collect();
    assert_eq!(places, [".csv 5 3", "json 200001 {\n \"a\": x\n}", "json 200004 null"]);
}

#[test]
fn an_output_appears_whole_or_not_at_all() {
    let folder = tempdir().unwrap();
    let start = |url| {
        let mut output = FileOutput::create(&at(&folder, url), None, Some(&["a".into()])).unwrap();
        output.write(b"discarded\n").unwrap();
        output.restart().unwrap();
        output.write(b"1\n").unwrap();
        output
    };
    drop(start("new/out.csv"));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    start("new/out.csv.gz").commit().unwrap();
    assert_eq!(values(&at(&folder, "new")), "'1'");

    let (real, link) = (folder.path().join("real.csv"), folder.path().join("link.csv"));
    put(&folder, "real.csv", "old");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o600)).unwrap();
    symlink("real.csv", &link).unwrap();
    let output = start("link.csv");
    assert_eq!(fs::read_to_string(&real).unwrap(), "old");
    output.commit().unwrap();
    assert_eq!(fs::read_to_string(&real).unwrap(), "a\n1\n");
    assert!(link.is_symlink());
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn outputs_keep_off_the_inputs_and_each_other() {
    let folder = tempdir().unwrap();
    let path = |name: &str| folder.path().join(Path::new(name));
    put(&folder, "in/a.json", "{}");
    symlink("in", path("soft")).unwrap();
    fs::hard_link(path("in/a.json"), path("hard.json")).unwrap();
    let cause = |input, outputs: &[&str]| {
        let outputs: Vec<_> = outputs.iter().map(|url| at(&folder, url)).collect();
        check_outputs([&at(&folder, input)], &outputs).err().map_or(String::new(), |e| e.cause)
    };
    for output in ["in/a.json", "soft/a.json", "hard.json", "new/../in/a.json"] {
        assert!(cause("in/a.json", &[output]).contains("replace an input"), "{output}");
    }
    assert!(cause("in", &["soft/new/b.csv"]).contains("part of the input"));
    assert!(cause("in/*.json", &["in/b.json"]).contains("part of the input"));
    assert!(cause("in/a.json", &["in/b.csv", "soft/b.csv"]).contains("two outputs"));
    assert_eq!(cause("in/*.json", &["in/b.csv", "-", "-", "/dev/null", "/dev/null"]), "");
}
