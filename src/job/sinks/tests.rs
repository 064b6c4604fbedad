use std::fs;
use std::io::Write;

use tempfile::TempDir;

use super::*;
use crate::connect::{Access, FileAccess};
use crate::hub::HubSettings;
use crate::job::journal::tests::commit;

const PATIENCE: Duration = Duration::from_secs(60);

struct Bench {
    folder: TempDir,
    journal: Arc<Journal>,
    hubs: Arc<Hubs>,
}

impl Bench {
    fn new() -> Bench {
        let folder = tempfile::tempdir().unwrap();
        let journal = Journal::open(folder.path().join("journal"), Default::default()).unwrap();
        let hubs = Arc::new(Hubs::open(folder.path().join("hubs")).unwrap());
        Bench { folder, journal, hubs }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn commit(&self, horizon: i64, changes: &[(i64, i8, &str)]) {
        self.journal.append(&commit(horizon, changes)).unwrap();
    }

    fn start(&self, url: &str) -> Sink {
        let access = Access { files: FileAccess::Under(self.path("")), allowed: None };
        let spec = SinkSpec::parse(url, true, &access).unwrap();
        let (journal, hubs) = (self.journal.clone(), self.hubs.clone());
        Sink::start(spec, "out".into(), None, journal, hubs, self.path("sink"), 0)
    }

    fn run(&self, url: &str) -> SinkStatus {
        let sink = self.start(url);
        sink.drain(PATIENCE);
        sink.status()
    }

    /// Runs the sink, and then forgets that it did.
    fn run_and_crash(&self, url: &str) {
        let position = Position::path(&self.path("sink"));
        let stored = fs::read(&position).unwrap();
        self.run(url);
        fs::write(position, stored).unwrap();
    }

    fn correct(&self) {
        self.commit(0, &[(2, 1, r#"{"n":2}"#), (1, 1, r#"{"n":1}"#), (3, 1, r#"{"n":3}"#)]);
        self.commit(1, &[(1, -1, r#"{"n":1}"#), (1, 1, r#"{"n":10}"#), (2, -1, r#"{"n":2}"#)]);
        self.commit(3, &[(2, 1, r#"{"n":20}"#)]);
    }
}

#[test]
fn each_way_of_emitting_deals_with_corrections() {
    for (emit, rows, left_out) in [
        ("changes", "_diff,n\n1,2\n1,1\n1,3\n-1,1\n1,10\n-1,2\n1,20\n", 0),
        ("first", "n\n2\n1\n3\n", 4),
        ("final", "n\n10\n20\n", 0),
    ] {
        let bench = Bench::new();
        bench.correct();
        let status = bench.run(&format!("a.csv?emit={emit}"));
        assert_eq!((&bench.read("a.csv")[..], status.left_out, status.lag), (rows, left_out, 0));
    }
}

#[test]
fn a_file_cut_anywhere_by_a_crash_ends_up_the_same() {
    for url in ["a.csv?emit=changes", "a.jsonl?emit=first", "a.jsonl?emit=final"] {
        let (bench, name) = (Bench::new(), url.split('?').next().unwrap());
        drop(bench.start(url));
        bench.correct();
        bench.run_and_crash(url);
        let whole = bench.read(name);
        let header = if name.ends_with("csv") { "_diff,n\n".len() } else { 0 };
        for length in [0, header, header + 3, whole.len() - 1, whole.len()] {
            fs::write(bench.path(name), &whole[..length]).unwrap();
            bench.run_and_crash(url);
            assert_eq!(bench.read(name), whole, "{url} cut at {length}");
        }
    }
}

#[test]
fn what_others_wrote_is_kept_and_a_moved_file_is_begun_again() {
    let (bench, url) = (Bench::new(), "a.csv?emit=first");
    fs::write(bench.path("a.csv"), "\u{feff}B,a\r\nmine,0").unwrap();
    bench.commit(0, &[(1, 1, r#"{"a":1,"b":"=x"}"#)]);
    bench.run(url);
    let mut file = fs::File::options().append(true).open(bench.path("a.csv")).unwrap();
    file.write_all(b"more,9").unwrap();
    bench.commit(0, &[(2, 1, r#"{"a":2}"#)]);
    bench.run(url);
    let before = "\u{feff}B,a\r\nmine,0\n'=x,1\nmore,9\n,2\n";
    assert_eq!(bench.read("a.csv"), before);

    bench.commit(0, &[(3, 1, r#"{"c":3}"#)]);
    assert!(bench.run(url).error.unwrap().contains("no column 'c'"));
    fs::rename(bench.path("a.csv"), bench.path("old.csv")).unwrap();
    bench.run(url);
    assert_eq!((&bench.read("old.csv")[..], &bench.read("a.csv")[..]), (before, "c\n3\n"));
}

#[test]
fn a_hub_gets_each_row_once_when_it_comes_to_exist() {
    let (bench, url) = (Bench::new(), "hub://Alerts?emit=changes");
    bench.commit(0, &[(1, 1, r#"{"_diff":7}"#), (2, 1, "{}")]);
    assert_eq!(bench.run(url).error.unwrap(), "there is no hub `alerts`");
    bench.hubs.put("alerts", HubSettings { partitions: 1, ..Default::default() }).unwrap();
    bench.run_and_crash(url);
    bench.commit(0, &[(2, -1, "{}")]);
    assert_eq!(bench.run(url).rows, 3);
    let messages = bench.hubs.get("alerts").unwrap().read(0, 0..9, 1 << 20).unwrap();
    let bodies: Vec<u8> = messages.iter().flat_map(|message| message.body.to_vec()).collect();
    let expected = "{\"_diff\":1,\"__diff\":7}\n{\"_diff\":1}\n{\"_diff\":-1}\n";
    assert_eq!(str::from_utf8(&bodies).unwrap(), expected);
}

#[test]
fn rows_that_waited_to_be_final_are_written_once_when_they_wait_no_longer() {
    let bench = Bench::new();
    bench.commit(2, &[(1, 1, r#"{"n":1}"#), (2, 1, r#"{"n":2}"#)]);
    bench.run("a.csv?emit=final");
    assert_eq!(bench.read("a.csv"), "n\n1\n");
    bench.run("a.csv?emit=first");
    assert_eq!(bench.read("a.csv"), "n\n1\n2\n");
    let identity = |url| SinkSpec::parse(url, true, &Access::unlimited()).unwrap().identity("out");
    assert_eq!(identity("a.csv?emit=final"), identity("./a.csv?emit=first"));
}

#[test]
fn a_url_that_cannot_work_is_refused_with_the_cause() {
    let parse = |url, revisable| SinkSpec::parse(url, revisable, &Access::unlimited());
    for (url, cause) in [
        ("a.csv", "?emit=changes"),
        ("hub://a?emit=last", "not one of the choices"),
        ("a.json?format=json-array&emit=first", "array"),
        ("a.csv.gz?emit=first", "roll=1m"),
    ] {
        assert!(parse(url, true).err().unwrap().contains(cause), "{url}");
    }
    assert_eq!(parse("-", true).unwrap().emit, Emit::Changes);
    assert_eq!(parse("a.csv?emit=final", false).unwrap().emit, Emit::First);
}
