//! The jobs under test, and changes to them that can be taken up again after a kill.
//!
//! Every row has its time as `at`, and differs from all other rows of its output.

use serde_json::{Value, json};

use crate::load::{DEVICES, REVISE_FOR};
use crate::support::{Http, Server, until};

/// A job with one output, `out`.
pub struct Kind {
    pub name: &'static str,
    /// A change of query puts the next of `sizes` in place of `$N`.
    query: &'static str,
    pub sizes: &'static [u32],
    pub sink: &'static str,
    /// Whether rows wait for the watermark. If not, a new query takes over at an offset.
    pub waits: bool,
}

/// The job whose results `chained` reads.
pub const UPSTREAM: &str = "tumbling";

const KINDS: [Kind; 8] = [
    Kind {
        name: "filter",
        query: "SELECT id, value, $N AS bound, System.Timestamp() AS at INTO out
                FROM readings TIMESTAMP BY t WHERE value > $N",
        sizes: &[50, 20, 70],
        sink: "filter.jsonl",
        waits: false,
    },
    Kind {
        name: UPSTREAM,
        query: "SELECT device, COUNT(*) AS n, AVG(value) AS mean, MAX(value) AS top,
                       System.Timestamp() AS at INTO out
                FROM readings TIMESTAMP BY t GROUP BY device, TumblingWindow(second, $N)",
        sizes: &[10, 45, 30],
        sink: "hub://tumbling?emit=changes",
        waits: true,
    },
    Kind {
        name: "hopping",
        query: "SELECT device, SUM(value) AS total, MIN(value) AS least,
                       System.Timestamp() AS at INTO out
                FROM readings TIMESTAMP BY t GROUP BY device, HoppingWindow(second, $N, 20)",
        sizes: &[60, 100],
        sink: "hopping.jsonl?emit=changes",
        waits: true,
    },
    Kind {
        name: "session",
        query: "SELECT device, COUNT(*) AS n, System.Timestamp() AS at INTO out
                FROM readings TIMESTAMP BY t
                GROUP BY device, SessionWindow(second, $N, 60) OVER (PARTITION BY device)",
        sizes: &[8, 5],
        sink: "session.jsonl?emit=final",
        waits: true,
    },
    Kind {
        name: "absence",
        query: "SELECT a.id, System.Timestamp() AS at INTO out
                FROM readings a TIMESTAMP BY t LEFT JOIN readings b TIMESTAMP BY t
                ON a.device = b.device AND DATEDIFF(second, a, b) BETWEEN 1 AND $N
                WHERE b.id IS NULL",
        sizes: &[10, 6],
        sink: "hub://absence?emit=changes",
        waits: true,
    },
    Kind {
        name: "lag",
        query:
            "SELECT id, LAG(id) OVER (PARTITION BY device LIMIT DURATION(second, $N)) AS previous,
                       System.Timestamp() AS at INTO out
                FROM readings TIMESTAMP BY t",
        sizes: &[6, 30],
        sink: "lag.jsonl?emit=changes",
        waits: true,
    },
    Kind {
        name: "reference",
        query: "SELECT r.id, d.site, System.Timestamp() AS at INTO out
                FROM readings r TIMESTAMP BY t JOIN devices d ON r.device = d.device
                WHERE r.value < $N",
        sizes: &[40],
        sink: "hub://reference",
        waits: false,
    },
    Kind {
        name: "chained",
        query: "SELECT SUM(n) AS n, MAX(top) AS top, System.Timestamp() AS at INTO out
                FROM totals GROUP BY TumblingWindow(second, $N)",
        sizes: &[60],
        sink: "chained.jsonl?emit=changes",
        waits: true,
    },
];

/// Where one query of a job gave way to the next.
pub struct Switch {
    /// Empty if the job had no watermark yet.
    pub final_before: String,
    /// How far the earlier query had read each partition.
    pub offsets: Vec<u64>,
}

pub struct Job {
    pub kind: &'static Kind,
    pub switches: Vec<Switch>,
    workers: usize,
}

impl Kind {
    pub fn query(&self, version: usize) -> String {
        self.query.replace("$N", &self.sizes[version % self.sizes.len()].to_string())
    }

    pub fn is_chained(&self) -> bool {
        self.query.contains("FROM totals")
    }

    pub fn has_reference(&self) -> bool {
        self.query.contains("JOIN devices")
    }

    pub fn sink_hub(&self) -> Option<&str> {
        self.sink.strip_prefix("hub://")?.split('?').next()
    }
}

impl Job {
    /// Makes the hubs, the reference data and a job of each kind.
    pub fn create_all(server: &Server) -> Vec<Job> {
        let sites = (1..DEVICES).map(|device| format!("{device},site-{}\n", device % 3));
        server.write("files/devices.csv", format!("device,site\n{}", String::from_iter(sites)));
        server.ok("PUT /v1/hubs/readings", json!({"partitions": 3}));
        let create = |kind: &'static Kind| {
            if let Some(hub) = kind.sink_hub() {
                server.ok(&format!("PUT /v1/hubs/{hub}"), json!({"partitions": 2}));
            }
            let job = Job { kind, switches: Vec::new(), workers: 1 };
            job.put(server, 0).unwrap();
            job
        };
        KINDS.iter().map(create).collect()
    }

    fn put(&self, http: &Http, version: usize) -> Result<Value, ureq::Error> {
        let mut definition = json!({
            "query": self.kind.query(version),
            "workers": self.workers,
            "outputs": {"out": self.kind.sink},
            "time": {"revise_for": REVISE_FOR},
        });
        if self.kind.is_chained() {
            definition["inputs"] = json!({"totals": format!("job://{UPSTREAM}/out")});
        }
        if self.kind.has_reference() {
            definition["references"] = json!({"devices": "devices.csv"});
        }
        self.call(http, "PUT", "", &definition.to_string())
    }

    pub fn status(&self, http: &Http) -> Result<Value, ureq::Error> {
        self.call(http, "GET", "", "")
    }

    /// Fails only if the server has gone.
    fn call(&self, http: &Http, verb: &str, tail: &str, body: &str) -> Result<Value, ureq::Error> {
        let request = format!("{verb} /v1/jobs/{}{tail}", self.kind.name);
        let answer = http.try_call(&request, &[], body)?;
        assert!(answer.status < 300 && answer.json()["state"] != "failed", "{request}: {answer:?}");
        Ok(answer.json())
    }

    /// Waits until it has recovered and read all there is.
    pub fn caught_up(&self, http: &Http) -> Result<Value, ureq::Error> {
        let is_behind =
            |status: &Value| status["state"] != "running" || status["lag"]["events"] != 0;
        until(self.kind.name, || {
            Some(self.status(http)).filter(|it| !it.as_ref().is_ok_and(is_behind))
        })
    }
}

/// A late event no longer counts for an earlier query, so the verdict must know where that stopped
/// reading. A query is therefore changed either while its job is stopped or while nothing is sent.
#[derive(Clone, Copy, PartialEq)]
pub enum How {
    Workers(usize),
    QueryOfStoppedJob,
    QueryOfRunningJob,
}

pub struct Change {
    pub job: usize,
    pub how: How,
    version: usize,
    offsets: Option<Vec<u64>>,
}

impl Change {
    pub fn new(jobs: &[Job], job: usize, how: How) -> Change {
        Change { job, how, version: jobs[job].switches.len() + 1, offsets: None }
    }

    /// Goes on from wherever a kill left it. `on_step` is called before each request that matters.
    pub fn apply(
        &mut self,
        job: &mut Job,
        http: &Http,
        on_step: impl Fn(),
    ) -> Result<(), ureq::Error> {
        if let How::Workers(workers) = self.how {
            job.workers = workers;
            on_step();
            return job.put(http, job.switches.len()).map(drop);
        }
        if job.switches.len() < self.version {
            let status = if self.how == How::QueryOfRunningJob {
                job.caught_up(http)?
            } else {
                on_step();
                job.call(http, "POST", "/stop", "")?
            };
            let read = serde_json::from_value(status["inputs"][0]["offsets"].clone()).unwrap();
            let offsets = self.offsets.get_or_insert(read).clone();
            on_step();
            job.put(http, self.version)?;
            let final_before = job.status(http)?["final_before"].as_str().unwrap_or("").into();
            job.switches.push(Switch { final_before, offsets });
        }
        on_step();
        job.call(http, "POST", "/start", "").map(drop)
    }
}
