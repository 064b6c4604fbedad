//! `/metrics`

use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde_json::json;
use warp::http::StatusCode;

use super::Server;
use super::request::{Answer, Request, typed};
use crate::data::{SECOND, Timestamp};
use crate::job::JobStatus;

const STATES: [&str; 4] = ["recovering", "running", "stopped", "failed"];

/// The answers given so far, by status.
pub struct Traffic([AtomicU64; 600]);

impl Default for Traffic {
    fn default() -> Traffic {
        Traffic([const { AtomicU64::new(0) }; _])
    }
}

impl Traffic {
    pub fn count_answer(&self, status: StatusCode) {
        self.0.get(usize::from(status.as_u16())).map(|count| count.fetch_add(1, Relaxed));
    }
}

pub fn prometheus(request: &Request) -> Answer {
    let mut page = Page::default();
    of_network(&request.server, &mut page);
    of_hubs(&request.server, &mut page);
    request.server.jobs.list().iter().for_each(|job| of_job(job, &mut page));
    let families = page.families.into_iter().map(|(_, text)| text);
    typed("text/plain; version=0.0.4; charset=utf-8", families.collect::<String>())
}

fn of_network(server: &Server, page: &mut Page) {
    let counts = server.traffic.0.iter().map(|count| count.load(Relaxed)).enumerate();
    for (status, count) in counts.filter(|(_, count)| *count > 0) {
        page.add("http_responses_total", "Answers given.", &[("status", &status)], count);
    }
    page.add("http_connections", "Open connections.", &[], server.quotas.connections.used());
    page.add("http_subscribers", "Open streams of changes.", &[], server.quotas.subscribers.used());
}

fn of_hubs(server: &Server, page: &mut Page) {
    for hub in server.hubs.list() {
        let name: Label = ("hub", hub.name());
        page.add("hub_bytes", "Size on disk.", &[name], hub.bytes());
        for (partition, kept) in hub.heads().kept.iter().enumerate() {
            let labels = [name, ("partition", &partition)];
            page.add("hub_events_total", "Events ever stored.", &labels, kept.end);
            page.add("hub_kept_events", "Events still kept.", &labels, kept.end - kept.start);
        }
    }
}

fn of_job(job: &JobStatus, page: &mut Page) {
    let name: Label = ("job_name", &job.name);
    for state in STATES {
        let is_so = u8::from(job.state == state);
        page.add("job_state", "1 for the state that it is in.", &[name, ("state", &state)], is_so);
    }
    page.add("job_events_total", "Events read.", &[name], job.events_in);
    page.add("job_adjusted_total", "Events given another time.", &[name], job.adjusted);
    page.add("job_lag_events", "Events not yet read.", &[name], job.lag.events);
    page.add("job_lag_seconds", "Age of the oldest unread event.", &[name], job.lag.seconds);
    page.add("job_memory_bytes", "Size of the operators' state.", &[name], job.memory_bytes);
    if let Some(time) = job.watermark.as_deref().and_then(Timestamp::from_iso) {
        let seconds = (time.0 - Timestamp::UNIX_EPOCH.0) as f64 / SECOND as f64;
        page.add("job_watermark_seconds", "The watermark, as Unix time.", &[name], seconds);
    }
    for (reason, count) in &job.rejected {
        let reason = json!(reason);
        let labels = [name, ("reason", &reason.as_str().unwrap_or_default())];
        page.add("job_rejected_total", "Events and rows set aside.", &labels, count);
    }
    for output in &job.outputs {
        let labels = [name, ("output", &output.name)];
        page.add("output_added_total", "Rows added.", &labels, output.added);
        page.add("output_retracted_total", "Rows taken back.", &labels, output.retracted);
        if let Some(sink) = &output.sink {
            let is_failing = u8::from(sink.error.is_some());
            page.add("sink_rows_total", "Rows written.", &labels, sink.rows);
            page.add("sink_lag_commits", "Commits not yet written.", &labels, sink.lag);
            page.add("sink_failing", "1 while it cannot write.", &labels, is_failing);
        }
    }
}

type Label<'a> = (&'a str, &'a dyn Display);

/// Prometheus wants the samples of one name together.
#[derive(Default)]
struct Page {
    families: Vec<(&'static str, String)>,
}

impl Page {
    fn add(&mut self, name: &'static str, help: &str, labels: &[Label], value: impl Display) {
        let at = self.families.iter().position(|(own, _)| *own == name).unwrap_or_else(|| {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            let header = format!("# HELP freshet_{name} {help}\n# TYPE freshet_{name} {kind}\n");
            self.families.push((name, header));
            self.families.len() - 1
        });
        let escape =
            |text: String| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let pairs =
            labels.iter().map(|(label, it)| format!("{label}=\"{}\"", escape(it.to_string())));
        let pairs = pairs.collect::<Vec<_>>().join(",");
        let labels = if pairs.is_empty() { pairs } else { format!("{{{pairs}}}") };
        self.families[at].1 += &format!("freshet_{name}{labels} {value}\n");
    }
}
