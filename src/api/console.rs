//! The web console's files, which `build.rs` bundles. They hold no data, and so need no token.

use std::sync::LazyLock;

use warp::Reply;
use warp::http::{HeaderMap, HeaderValue, StatusCode, header};
use xxhash_rust::xxh3::xxh3_64;

use super::request::{Answer, typed};

macro_rules! bundled {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/dist/", $name))
    };
}

/// Each file's path, type and content.
static FILES: [(&str, &str, &[u8]); 4] = [
    ("", "text/html; charset=utf-8", bundled!("index.html")),
    ("/console.js", "text/javascript; charset=utf-8", bundled!("console.js")),
    ("/console.css", "text/css; charset=utf-8", bundled!("console.css")),
    ("/console.svg", "image/svg+xml", include_bytes!("../../console/src/icon.svg")),
];

/// Nothing inline and nothing from another host. With no trusted types, no text can become markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

static VERSION: LazyLock<HeaderValue> = LazyLock::new(|| {
    let hash = FILES.iter().fold(0, |sum, (_, _, content)| sum ^ xxh3_64(content));
    format!("\"{hash:x}\"").parse().expect("quoted digits are a header's value")
});

/// The file at `path`, which has no closing slash, if there is one.
pub fn file(path: &str, request: &HeaderMap) -> Option<Answer> {
    let (_, media_type, content) = FILES.iter().find(|(own, ..)| *own == path)?;
    let answer = match request.get(header::IF_NONE_MATCH) == Some(&VERSION) {
        true => Ok(StatusCode::NOT_MODIFIED.into_response()),
        false => typed(media_type, *content),
    };
    Some(answer.map(|mut response| {
        response.headers_mut().extend([
            (header::ETAG, VERSION.clone()),
            (header::CACHE_CONTROL, HeaderValue::from_static("no-cache")),
            (header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY)),
            (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
            (header::REFERRER_POLICY, HeaderValue::from_static("no-referrer")),
        ]);
        response
    }))
}
