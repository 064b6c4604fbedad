//! `POST /v1/query`: a query over events that come with it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use warp::http::StatusCode;

use super::error::ApiError;
use super::limits::{QUERY_BYTES, QUERY_ROWS, QUERY_TIME};
use super::request::{Answer, Request, json, off_thread};
use crate::job::SetupError;
use crate::job::trial::{Budget, Trial, TrialError};

/// Stops the query when its time is up or its client has gone.
struct StopOnDrop(Arc<AtomicBool>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

pub async fn run(request: Request) -> Answer {
    let (share, stop) = (request.server.quotas.queries.take(1)?, StopOnDrop(Arc::default()));
    let budget = Budget { rows: QUERY_ROWS, bytes: QUERY_BYTES, stop: stop.0.clone() };
    let work = off_thread(move || {
        let _share = share;
        json(&request.json::<Trial>()?.run(budget)?)
    });
    let seconds = QUERY_TIME.as_secs();
    let answer = tokio::time::timeout(QUERY_TIME, work).await;
    answer.map_err(|_| over_limit(format!("the query took more than {seconds} seconds")))?
}

fn over_limit(message: String) -> ApiError {
    ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, "limit", message)
        .hint("run it with `freshet run`, or as a job")
}

impl From<TrialError> for ApiError {
    fn from(error: TrialError) -> ApiError {
        match error {
            TrialError::Setup(SetupError::Query { diagnostic, script }) => {
                ApiError::query(*diagnostic, &script.text)
            }
            TrialError::Setup(SetupError::Job(message)) => ApiError::invalid(message),
            TrialError::Stopped => over_limit(format!(
                "the query gives more than {QUERY_ROWS} rows and rejects, or {} MiB of them",
                QUERY_BYTES >> 20
            )),
            TrialError::Session(error) => {
                tracing::error!(%error, "a query failed");
                ApiError::bug()
            }
        }
    }
}
