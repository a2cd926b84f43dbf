//! Sends each request to what answers it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::header::{CONNECTION, HOST, HeaderValue, WWW_AUTHENTICATE};
use hyper::http::request::Parts;
use hyper::{Method, Request, StatusCode};
use jiff::Timestamp;
use statordb_console::Console;
use statordb_engine::{Engine, Identity, LinkStatus, METRICS_ACTION};
use statordb_model::{Error, ErrorKind, Result};
use tokio::sync::Semaphore;

use crate::keys::basic_credentials;
use crate::memory::Memory;
use crate::metrics::{Gauges, Metrics};
use crate::patience::Wait;
use crate::protocol::Exchange;
use crate::reply::{self, Reply};
use crate::{Keys, Settings, Watched, body, browsers};

const STORE_PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Routes {
    pub engine: Arc<Engine>,
    pub console: Console,
    pub settings: Settings,
    pub memory: Arc<Memory>,
    pub metrics: Metrics,
    /// A permit for each further connection that would be served.
    pub places: Arc<Semaphore>,
    /// The server's name for clients that send no Host header.
    address: String,
}

/// The other end of a connection.
pub(crate) struct Peer {
    pub address: SocketAddr,
    pub wait: Arc<Wait>,
    /// Without a place, the connection is only told to try again.
    pub has_place: bool,
}

impl Routes {
    pub fn new(engine: Arc<Engine>, settings: Settings, address: String) -> Self {
        let memory = Memory::new(settings.request_memory_bytes);
        let places = Arc::new(Semaphore::new(settings.connections_max));
        let console = Console::new(Arc::clone(&engine));
        Self { engine, console, settings, memory, metrics: Metrics::new(), places, address }
    }

    pub async fn answer(&self, request: Request<Incoming>, peer: &Peer) -> Reply {
        let (head, mut body) = request.into_parts();
        let host =
            head.headers.get(HOST).map_or(&*self.address, |host| host.to_str().unwrap_or_default());
        let reply = match self.settings.browsers.admit(host, &head.headers) {
            _ if peer.has_place && Console::owns(head.uri.path()) => {
                Box::pin(self.show_console(&head, &mut body, host, peer)).await
            }
            Ok(origin) => {
                let mut reply = match (&head.method, head.uri.path()) {
                    _ if !peer.has_place => turn_away(),
                    (&Method::POST, _) => {
                        Exchange { routes: self, peer, host, head: &head }.answer(&mut body).await
                    }
                    (&Method::GET | &Method::HEAD, "/") => self.health(host),
                    (&Method::GET, "/metrics") => Box::pin(self.scrape(&head, peer)).await,
                    (&Method::OPTIONS, _) => reply::text(StatusCode::OK, String::new()),
                    _ => reply::text(StatusCode::NOT_FOUND, "not found\n".to_owned()),
                };
                origin
                    .inspect(|origin| browsers::invite(origin, &head.headers, reply.headers_mut()));
                reply
            }
            Err(refusal) => deny(StatusCode::FORBIDDEN, &refusal, peer),
        };
        body::discard(body);
        peer.wait.start();
        reply
    }

    fn health(&self, host: &str) -> Reply {
        match self.engine.health() {
            // AWS's answer ends with a space.
            Ok(()) => reply::text(StatusCode::OK, format!("healthy: {host} ")),
            Err(error) => reply::text(
                StatusCode::SERVICE_UNAVAILABLE,
                format!("unhealthy: {}", error.message()),
            ),
        }
    }

    async fn scrape(&self, head: &Parts, peer: &Peer) -> Reply {
        let keys = self.settings.keys.as_ref().map(Watched::get);
        let identity = match keys.as_deref().map(|keys| identify_reader(keys, head)).transpose() {
            Ok(identity) => identity,
            Err(refusal) => {
                let mut reply = deny(StatusCode::UNAUTHORIZED, &refusal, peer);
                let challenge = HeaderValue::from_static("Basic realm=\"statordb\"");
                reply.headers_mut().insert(WWW_AUTHENTICATE, challenge);
                return reply;
            }
        };
        if let Err(refusal) = self.engine.authorize(identity, METRICS_ACTION) {
            return deny(StatusCode::FORBIDDEN, &refusal, peer);
        }
        let gauges = Gauges {
            healthy: self.engine.health().is_ok(),
            connections: self.settings.connections_max - self.places.available_permits(),
            request_memory_bytes: self.memory.used(),
            links: self.link_statuses().await,
        };
        let text = self.metrics.render(&gauges);
        reply::build(StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", text.into())
    }

    /// The other metrics matter most when the store fails or hangs, so they do not wait for it.
    async fn link_statuses(&self) -> Vec<LinkStatus> {
        let statuses = tokio::time::timeout(STORE_PATIENCE, self.engine.link_statuses()).await;
        statuses.ok().and_then(Result::ok).unwrap_or_default()
    }
}

/// Whose key made a GET. Prometheus cannot sign a scrape, so it may give the key as a password.
fn identify_reader<'a>(keys: &'a Keys, head: &'a Parts) -> Result<&'a Identity> {
    match basic_credentials(&head.headers) {
        Some((id, secret)) => keys.log_in(&id, &secret),
        None => keys.claim(head, Timestamp::now())?.prove(b""),
    }
}

/// Refuses a request that did not get as far as an operation.
fn deny(status: StatusCode, refusal: &Error, peer: &Peer) -> Reply {
    let reply = reply::error(status, refusal);
    let request_id = reply::id(&reply);
    tracing::info!(client = %peer.address, error = %refusal.kind(), request_id, "request denied");
    reply
}

fn turn_away() -> Reply {
    let message = "The server has too many connections (see --max-connections). Please try again.";
    let refusal = Error::new(ErrorKind::ServiceUnavailable, message);
    let mut reply = reply::error(StatusCode::SERVICE_UNAVAILABLE, &refusal);
    reply.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    reply
}
