//! The requests of `object_store`, sent by the HTTP client that the rest of Freshet uses.
//!
//! Invariant: they go to one endpoint and nowhere else: to no proxy, no redirect's target and no
//! service that hands out credentials.

use std::pin::Pin;

use http_body_util::BodyExt;
use object_store::ClientOptions;
use object_store::client::{HttpClient, HttpConnector, HttpError, HttpErrorKind};
use object_store::client::{HttpRequest, HttpResponse, HttpService};
use ureq::Agent;
use ureq::http::{Method, Request, Uri, header};

/// The most bytes in an answer. Files are fetched in shorter stretches.
const LONGEST_ANSWER: u64 = 64 << 20;

#[derive(Clone, Debug)]
pub struct Transport {
    pub agent: Agent,
    pub endpoint: Uri,
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

impl HttpService for Transport {
    fn call<'own: 'call, 'call>(
        &'own self,
        request: HttpRequest,
    ) -> Pin<Box<dyn Future<Output = Result<HttpResponse, HttpError>> + Send + 'call>> {
        Box::pin(async move {
            let (head, body) = request.into_parts();
            let body = body.collect().await?.to_bytes();
            // This is a thread that waits for nothing else, not one of the runtime's own.
            self.send(Request::from_parts(head, &body[..])).map_err(|error| {
                let kind = match error {
                    ureq::Error::Io(_) | ureq::Error::ConnectionFailed => HttpErrorKind::Request,
                    _ => HttpErrorKind::Unknown,
                };
                let cause = format!("{}: {error}", self.endpoint.host().unwrap_or_default());
                HttpError::new_boxed(kind, cause.into())
            })
        })
    }
}

impl Transport {
    fn send(&self, mut request: Request<&[u8]>) -> Result<HttpResponse, ureq::Error> {
        if origin(request.uri()) != origin(&self.endpoint) {
            return Err(ureq::Error::BadUri("it is not the endpoint".into()));
        }
        let answer = match *request.method() {
            Method::PUT | Method::POST => self.agent.run(request)?,
            _ => {
                request.headers_mut().remove(header::CONTENT_LENGTH);
                self.agent.run(request.map(|_| ()))?
            }
        };
        let (head, mut body) = answer.into_parts();
        let bytes = body.with_config().limit(LONGEST_ANSWER).read_to_vec()?;
        Ok(HttpResponse::from_parts(head, bytes.into()))
    }
}

/// The host, in lower case, and the port.
pub fn origin(uri: &Uri) -> (String, u16) {
    let usual = if uri.scheme_str() == Some("https") { 443 } else { 80 };
    (uri.host().unwrap_or_default().to_ascii_lowercase(), uri.port_u16().unwrap_or(usual))
}
