//! `/v1/cluster`: who runs what.

use serde_json::{Value, json};

use super::request::{Answer, Request, json};
use crate::job::all_cores;

pub fn members(request: &Request) -> Answer {
    let (roster, jobs) = (&request.server.roster, request.server.jobs.list());
    let jobs_of = |member: &str| -> Vec<Value> {
        let parts = jobs.iter().flat_map(|job| job.processes.iter().map(|part| (&job.name, part)));
        let shown = |(job, part): (_, &crate::job::ProcessStatus)| json!({ "job": job, "process": part.process, "workers": part.workers, "partitions": part.partitions });
        parts.filter(|(_, part)| part.member == member).map(shown).collect()
    };
    let member = |name: &str, role, address, cores, joined: Option<String>| {
        json!({
            "name": name,
            "role": role,
            "address": address,
            "cores": cores,
            "joined": joined,
            "jobs": jobs_of(name),
        })
    };
    let mut members = vec![member("server", "server", roster.address(), all_cores(), None)];
    for it in roster.members() {
        members.push(member(
            &it.name,
            "worker",
            Some(it.address),
            it.cores,
            Some(it.joined.to_string()),
        ));
    }
    json(&json!({ "listen": roster.address(), "members": members }))
}
