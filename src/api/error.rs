//! The one form that errors take: `{"error": {"code", "message", "hint"}}`.

use std::fmt::Display;

use serde::Serialize;
use serde_json::json;
use warp::Reply;
use warp::http::{HeaderName, HeaderValue, StatusCode, header};
use warp::reply::Response;

use crate::diagnostic::Diagnostic;
use crate::hub::HubError;
use crate::job::JobError;
use crate::job::journal::ReadError;
use crate::log::LogError;

/// Why a request was refused.
#[derive(Debug)]
pub struct ApiError(Box<Details>);

#[derive(Debug, Serialize)]
struct Details {
    #[serde(skip)]
    status: StatusCode,
    #[serde(skip)]
    header: Option<(HeaderName, HeaderValue)>,
    code: serde_json::Value,
    message: String,
    hint: Option<String>,
    #[serde(flatten)]
    place: Option<Place>,
}

/// The part of a query that is at fault.
#[derive(Debug, Serialize)]
struct Place {
    line: usize,
    column: usize,
    /// In bytes.
    span: [usize; 2],
    label: Box<str>,
}

impl ApiError {
    pub fn new(status: StatusCode, code: impl Serialize, message: impl Display) -> ApiError {
        let (code, message) = (json!(code), message.to_string());
        ApiError(Box::new(Details { status, header: None, code, message, hint: None, place: None }))
    }

    pub fn hint(mut self, hint: impl Display) -> ApiError {
        self.0.hint = Some(hint.to_string());
        self
    }

    pub fn header(mut self, name: HeaderName, value: &str) -> ApiError {
        self.0.header = value.parse().ok().map(|value| (name, value));
        self
    }

    pub fn invalid(message: impl Display) -> ApiError {
        ApiError::new(StatusCode::BAD_REQUEST, "invalid", message)
    }

    pub fn not_found(message: impl Display) -> ApiError {
        ApiError::new(StatusCode::NOT_FOUND, "not_found", message)
    }

    pub fn conflict(message: impl Display) -> ApiError {
        ApiError::new(StatusCode::CONFLICT, "conflict", message)
    }

    pub fn unsupported(message: impl Display) -> ApiError {
        ApiError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "unsupported", message)
    }

    pub fn too_large(message: impl Display) -> ApiError {
        ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", message)
    }

    pub fn overloaded(message: impl Display) -> ApiError {
        ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "overloaded", message)
            .header(header::RETRY_AFTER, "1")
    }

    pub fn bug() -> ApiError {
        let message = "the request failed; this is a bug in Freshet";
        ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", message)
    }

    /// A fault in the query `text`.
    pub fn query(diagnostic: Diagnostic, text: &str) -> ApiError {
        let Diagnostic { code, message, place, hint } = diagnostic;
        let mut error = ApiError::new(StatusCode::BAD_REQUEST, code, message);
        error.0.hint = hint.map(String::from);
        error.0.place = place.map(|(span, label)| {
            let (line, column) = span.line_and_column(text);
            Place { line, column, span: [span.start, span.end], label }
        });
        error
    }

    pub fn status(&self) -> StatusCode {
        self.0.status
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The answer for a client that expects errors in another form.
    pub fn restated(self, status: StatusCode, media_type: &'static str, body: String) -> Response {
        let mut response = warp::reply::with_status(body, status).into_response();
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(media_type));
        response.headers_mut().extend(self.0.header);
        response
    }

    pub fn body(&self) -> serde_json::Value {
        json!({ "error": self.0 })
    }
}

impl Reply for ApiError {
    fn into_response(self) -> Response {
        let mut response = warp::reply::json(&self.body()).into_response();
        *response.status_mut() = self.0.status;
        response.headers_mut().extend(self.0.header);
        response
    }
}

impl From<LogError> for ApiError {
    fn from(error: LogError) -> ApiError {
        if error.is_disk_full() {
            let message = "the server's disk is full, so nothing was stored";
            return ApiError::new(StatusCode::INSUFFICIENT_STORAGE, "disk_full", message)
                .header(header::RETRY_AFTER, "5");
        }
        tracing::error!(%error, "a request met a storage failure");
        ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "storage", error)
    }
}

impl From<ReadError> for ApiError {
    fn from(error: ReadError) -> ApiError {
        match error {
            ReadError::BadCursor(_) => ApiError::invalid(error),
            ReadError::Expired { .. } => ApiError::new(StatusCode::GONE, "expired", error)
                .hint("read the current rows, and follow the changes from now"),
            ReadError::Storage(error) => error.into(),
        }
    }
}

impl From<HubError> for ApiError {
    fn from(error: HubError) -> ApiError {
        match error {
            HubError::NotFound(_) => ApiError::not_found(error),
            HubError::Invalid(_) | HubError::NoPartition { .. } => ApiError::invalid(error),
            HubError::Denied(_) | HubError::Revoked(_) => {
                ApiError::new(StatusCode::UNAUTHORIZED, "unauthorized", error)
            }
            HubError::Throttled(wait) => {
                ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "throttled", error)
                    .header(header::RETRY_AFTER, &(wait.as_secs() + 1).to_string())
            }
            HubError::Unreadable(_) => ApiError::new(StatusCode::BAD_REQUEST, "malformed", error)
                .hint("send JSON objects, or CSV with `Content-Type: text/csv`"),
            HubError::TooLarge(_) => ApiError::too_large(error),
            HubError::Conflict(_) => ApiError::conflict(error),
            HubError::Overloaded => ApiError::overloaded(error),
            HubError::Storage(error) => error.into(),
        }
    }
}

impl From<JobError> for ApiError {
    fn from(error: JobError) -> ApiError {
        let (mut error, hint) = match error {
            JobError::NotFound(message) => (ApiError::not_found(message), None),
            JobError::Invalid { message, hint } => (ApiError::invalid(message), hint),
            JobError::Conflict { message, hint } => (ApiError::conflict(message), hint),
            JobError::Regroup { cause, .. } => {
                (ApiError::conflict(cause), Some("try again when the job has recovered".into()))
            }
            JobError::Query { diagnostic, text } => return ApiError::query(*diagnostic, &text),
            JobError::Failed(cause) => {
                (ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "job_failed", cause), None)
            }
            JobError::Storage(error) => return error.into(),
        };
        error.0.hint = hint;
        error
    }
}
