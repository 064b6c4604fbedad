//! The routes of jobs and of their results.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;

use super::error::ApiError;
use super::request::{Answer, Request, json, made, no_content, typed};
use crate::data::{Timestamp, same_name};
use crate::diagnostic::Span;
use crate::job::Definition;
use crate::job::journal::{Journal, Latest, RejectsPage, RowsPage, RowsQuery};

pub fn list(request: &Request) -> Answer {
    json(&json!({ "jobs": request.server.jobs.list() }))
}

pub fn put(request: &Request) -> Answer {
    let definition = read_definition(request)?;
    let _catalog = request.server.catalog.lock();
    let (status, is_new) = request.server.jobs.put(&request.name, definition)?;
    made(is_new, &status)
}

/// No TOML document starts with a brace, so a client need not say which it sends.
pub fn read_definition(request: &Request) -> Result<Definition, ApiError> {
    let text = request.text()?;
    if request.media_type()?.ends_with("json") || text.trim_start().starts_with('{') {
        return request.json();
    }
    toml::from_str(&text).map_err(|error| {
        let start = error.span().unwrap_or_default().start;
        let (line, _) = Span { start, end: start }.line_and_column(&text);
        ApiError::invalid(format!("line {line} of the job's TOML: {}", error.message()))
    })
}

pub fn get(request: &Request) -> Answer {
    json(&request.server.jobs.status(&request.name)?)
}

pub fn definition(request: &Request) -> Answer {
    json(&request.server.jobs.definition(&request.name)?)
}

pub fn plan(request: &Request) -> Answer {
    json(&crate::plan::outline(&*request.server.jobs.plan(&request.name)?))
}

pub fn delete(request: &Request) -> Answer {
    let _catalog = request.server.catalog.lock();
    request.server.jobs.delete(&request.name)?;
    request.server.removals.notify();
    no_content()
}

pub fn stop(request: &Request) -> Answer {
    json(&request.server.jobs.stop(&request.name)?)
}

pub fn start(request: &Request) -> Answer {
    json(&request.server.jobs.start(&request.name)?)
}

pub fn refresh(request: &Request) -> Answer {
    request.server.jobs.refresh_references(&request.name)?;
    get(request)
}

pub fn backfill(request: &Request) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Range {
        from: String,
        to: String,
    }
    let Range { from, to } = request.json()?;
    let time = |text: String| {
        text.parse::<Timestamp>().map_err(|cause| ApiError::invalid(format!("`{text}`: {cause}")))
    };
    json(&request.server.jobs.backfill(&request.name, time(from)?, time(to)?)?)
}

pub fn rows(request: &Request) -> Answer {
    let (journal, output) = (journal_with_output(request)?, &request.inner_name);
    if let Some(count) = request.last()? {
        return typed("application/json", write_latest(journal.latest(output, count)?));
    }
    let query = RowsQuery {
        limit: request.limit()?,
        after: request.parameter("after")?,
        from: request.parameter("from")?,
        to: request.parameter("to")?,
    };
    let page = match request.parameter("open")? {
        Some(true) if query.after.is_some() || query.from.or(query.to).is_some() => {
            return Err(ApiError::invalid("`open=true` goes with no parameter but `limit`"));
        }
        Some(true) => request.server.jobs.open_rows(&request.name, output, query.limit)?,
        _ => {
            // Asked first, so that the rows are at least as new. The output may be an old query's.
            let known =
                request.server.jobs.watermark(&request.name, output).unwrap_or(Timestamp::DAWN);
            let page = journal.rows(output, query)?;
            RowsPage { watermark: page.watermark.max(known), ..page }
        }
    };
    typed("application/json", write_rows(page))
}

fn write_rows(RowsPage { rows, watermark, next }: RowsPage) -> Vec<u8> {
    let rows: Vec<_> = rows.into_iter().map(|(_, _, json)| json).collect();
    let watermark = json!((watermark != Timestamp::DAWN).then(|| watermark.to_string()));
    let end = format!("],\"watermark\":{watermark},\"next\":{}}}", json!(next));
    [&b"{\"rows\":["[..], &rows.join(&b','), end.as_bytes()].concat()
}

fn write_latest(Latest { rows, .. }: Latest) -> Vec<u8> {
    let (times, rows): (Vec<_>, Vec<_>) =
        rows.into_iter().map(|(time, json)| (time.to_string(), json)).unzip();
    let end = format!("],\"times\":{}}}", json!(times));
    [&b"{\"rows\":["[..], &rows.join(&b','), end.as_bytes()].concat()
}

pub fn rejects(request: &Request) -> Answer {
    let journal = request.server.jobs.journal(&request.name)?;
    json(&match request.last()? {
        Some(count) => RejectsPage { rejects: journal.latest_rejects(count)?, next: None },
        None => journal.rejects(request.parameter("after")?, request.limit()?)?,
    })
}

/// The journal of the request's job, if that has the request's output.
pub fn journal_with_output(request: &Request) -> Result<Arc<Journal>, ApiError> {
    let (jobs, job, output) = (&request.server.jobs, &request.name, &request.inner_name);
    let journal = jobs.journal(job)?;
    if journal.output(output).is_some() {
        return Ok(journal);
    }
    // The job may not have committed yet.
    let names: Vec<_> = jobs.status(job)?.outputs.into_iter().map(|output| output.name).collect();
    if !names.iter().any(|name| same_name(name, output)) {
        return Err(ApiError::not_found(format!("the job `{job}` has no output `{output}`"))
            .hint(format!("it has {}", names.join(", "))));
    }
    Ok(journal)
}
