//! Carries object_store's requests with the HTTP client that the commands use, which spares the
//! binary a second one.

use std::thread;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use http_body_util::BodyExt;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use statordb_server::FileError;
use tokio::sync::oneshot;
use ureq::Agent;
use ureq::http::{Method, Request};

const REQUEST_TIME_MAX: Duration = Duration::from_secs(120);
/// Objects are read in much smaller ranges, and a page of a listing is smaller too.
const REPLY_BYTES_MAX: u64 = 16 << 20;

#[derive(Clone, Debug)]
pub(super) struct Transport(Agent);

impl Transport {
    pub fn new() -> Result<Self, FileError> {
        Ok(Self(crate::http_client()?.timeout_global(Some(REQUEST_TIME_MAX)).build().into()))
    }

    fn send(&self, request: Request<Bytes>) -> Result<HttpResponse, ureq::Error> {
        let (head, body) = request.into_parts();
        let reply = match head.method {
            Method::GET => self.0.run(Request::from_parts(head, ())),
            _ => self.0.run(Request::from_parts(head, &*body)),
        };
        let (head, mut body) = reply?.into_parts();
        let body = body.with_config().limit(REPLY_BYTES_MAX).read_to_vec()?;
        Ok(HttpResponse::from_parts(head, body.into()))
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let (head, body) = request.into_parts();
        let request = Request::from_parts(head, body.collect().await?.to_bytes());
        // A server that is stopping would wait for a thread of the runtime's own.
        let (transport, (reply, replied)) = (self.clone(), oneshot::channel());
        let thread = thread::Builder::new().name("s3-request".to_owned());
        let spawned = thread.spawn(move || drop(reply.send(transport.send(request))));
        spawned.map_err(|error| HttpError::new(HttpErrorKind::Connect, error))?;
        let sent = replied.await.map_err(|error| HttpError::new(HttpErrorKind::Unknown, error))?;
        sent.map_err(|error| HttpError::new(kind_of(&error), error))
    }
}

/// Every request here is safe to repeat, and object_store always repeats one that did not connect.
fn kind_of(error: &ureq::Error) -> HttpErrorKind {
    use ureq::Error::{ConnectionFailed, HostNotFound, Io, Timeout};
    match error {
        // This is how a certificate is refused.
        Io(error) if error.kind() == std::io::ErrorKind::InvalidData => HttpErrorKind::Unknown,
        Io(_) | Timeout(_) | HostNotFound | ConnectionFailed => HttpErrorKind::Connect,
        _ => HttpErrorKind::Unknown,
    }
}
