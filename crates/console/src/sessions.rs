//! Who is logged in. A session holds its key, which is checked again on every request, so that
//! revoking a key or changing its policy takes effect at once.

use std::time::{Duration, Instant};

use http::header::COOKIE;
use indexmap::IndexMap;
use parking_lot::Mutex;
use ring::rand::{SystemRandom, generate};
use statordb_engine::Identity;

use crate::{ROOT, Visit};

const LIFETIME: Duration = Duration::from_secs(12 * 60 * 60);
/// A further login with a key ends that key's oldest session, and no other key's.
const SESSIONS_PER_KEY_MAX: usize = 256;

/// By token, oldest first.
#[derive(Default)]
pub struct Sessions(Mutex<IndexMap<String, Session>>);

struct Session {
    id: String,
    secret: String,
    began: Instant,
}

impl Session {
    fn is_live(&self) -> bool {
        self.began.elapsed() < LIFETIME
    }
}

impl Sessions {
    /// Gives the cookie to set, if the key is one of the server's.
    pub fn begin(&self, visit: Visit<'_>, id: &str, secret: &str) -> Option<String> {
        visit.keys?.identify(id, secret)?;
        let token = hex::encode(generate::<[u8; 32]>(&SystemRandom::new()).ok()?.expose());
        let cookie = cookie(visit, &token, LIFETIME);
        let mut sessions = self.0.lock();
        sessions.retain(|_, session| session.is_live());
        let mut own = sessions.values().enumerate().filter(|(_, session)| session.id == id);
        if let Some((oldest, _)) = own.nth_back(SESSIONS_PER_KEY_MAX - 1) {
            sessions.shift_remove_index(oldest);
        }
        let session = Session { id: id.into(), secret: secret.into(), began: Instant::now() };
        sessions.insert(token, session);
        Some(cookie)
    }

    /// Gives the cookie to set.
    pub fn end(&self, visit: Visit<'_>) -> String {
        if let Some(token) = token(visit) {
            self.0.lock().shift_remove(token);
        }
        cookie(visit, "", Duration::ZERO)
    }

    pub fn identify<'a>(&self, visit: Visit<'a>) -> Option<&'a Identity> {
        let sessions = self.0.lock();
        let session = sessions.get(token(visit)?).filter(|session| session.is_live())?;
        visit.keys?.identify(&session.id, &session.secret)
    }
}

/// Browsers share cookies among the ports of a host, so each port has a name of its own.
fn cookie_name(host: &str) -> String {
    let port = host.rsplit_once(':').and_then(|(_, port)| port.parse::<u16>().ok());
    format!("statordb-{}", port.unwrap_or_default())
}

fn cookie(visit: Visit<'_>, token: &str, lifetime: Duration) -> String {
    let (name, seconds) = (cookie_name(visit.host), lifetime.as_secs());
    let secure = if visit.is_https() { "; Secure" } else { "" };
    format!("{name}={token}; Path={ROOT}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}")
}

fn token(visit: Visit<'_>) -> Option<&str> {
    let name = cookie_name(visit.host);
    let lists = visit.head.headers.get_all(COOKIE).into_iter();
    let mut cookies = lists
        .filter_map(|list| str::from_utf8(list.as_bytes()).ok())
        .flat_map(|list| list.split(';'));
    cookies.find_map(|cookie| cookie.trim().strip_prefix(name.as_str())?.strip_prefix('='))
}
