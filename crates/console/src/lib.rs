//! The web console: pages rendered on the server, by an ordinary client of the engine.
//!
//! A page's whole state is in its address, and a GET never changes anything. Templates escape
//! everything that they are given, and the content security policy allows no inline code.

mod address;
mod context;
mod folders;
mod json;
mod keys;
mod pages;
pub mod plain;
mod problem;
mod reply;
mod routes;
mod sessions;
mod snippets;
mod table;
mod views;

use std::pin::Pin;
use std::sync::Arc;

use http::Response;
use http::request::Parts;
use statordb_engine::{Engine, Identity};
use statordb_insight::prices::Prices;

use sessions::Sessions;

/// The path below which the console lives.
pub const ROOT: &str = "/console";

/// The keys of a server that has them.
pub trait Keyring: Sync {
    fn identify(&self, id: &str, secret: &str) -> Option<&Identity>;
}

/// One request from a browser.
#[derive(Clone, Copy)]
pub struct Visit<'a> {
    pub head: &'a Parts,
    pub body: &'a [u8],
    /// The host and port by which the browser reached this server.
    pub host: &'a str,
    pub is_tls: bool,
    /// Without keys, there is no login.
    pub keys: Option<&'a dyn Keyring>,
}

impl Visit<'_> {
    /// Whether the browser uses TLS, which a proxy may have ended. Its forms show that in their
    /// origin, and a proxy may say so. A false claim affects only the reply to it.
    fn is_https(self) -> bool {
        let begins = |name, start: &[u8]| {
            self.head.headers.get(name).is_some_and(|value| value.as_bytes().starts_with(start))
        };
        self.is_tls || begins("origin", b"https://") || begins("x-forwarded-proto", b"https")
    }
}

pub struct Console {
    engine: Arc<Engine>,
    prices: Prices,
    sessions: Sessions,
}

impl Console {
    pub fn new(engine: Arc<Engine>) -> Self {
        Self { engine, prices: Prices::default(), sessions: Sessions::default() }
    }

    /// Whether a request for `path` is the console's to answer.
    pub fn owns(path: &str) -> bool {
        path.strip_prefix(ROOT).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// The future's type is hidden, so that the pages are compiled here and not in the caller.
    #[inline(never)]
    pub fn answer<'a>(
        &'a self,
        visit: Visit<'a>,
    ) -> Pin<Box<dyn Future<Output = Response<Vec<u8>>> + Send + 'a>> {
        Box::pin(async move { reply::secured(routes::answer(self, visit).await) })
    }
}
