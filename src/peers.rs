//! Reaches the other regions over HTTP.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use statordb_engine::{Peer, REPLICATE_TARGET};
use statordb_insight::text::printable;
use statordb_model::arn::{REGION_BYTES_MAX, is_region_name};
use statordb_model::{Error, ErrorKind, Result};
use statordb_server::{Keys, Watched};
use tokio::sync::oneshot;
use ureq::Agent;
use ureq::http::{Request, Uri};

use crate::{Config, StartError, http_client};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// Enough for the longest batch on a slow line. A region that hangs is tried again after this.
const CALL_TIMEOUT: Duration = Duration::from_secs(30);

/// One other region. Its requests are signed with the key that is named after this one.
#[derive(Clone)]
struct Remote {
    agent: Agent,
    name: String,
    url: String,
    own_name: String,
    keys: Option<Arc<Watched<Keys>>>,
}

/// Checks the configuration. No region is contacted until a table has a replica there.
pub(crate) fn peers(config: &Config) -> Result<BTreeMap<String, Arc<dyn Peer>>, StartError> {
    check_name("--region", &config.region)?;
    let mut peers = BTreeMap::<_, Arc<dyn Peer>>::new();
    if config.peers.is_empty() {
        return Ok(peers);
    }
    let agent = http_client()?.timeout_connect(Some(CONNECT_TIMEOUT));
    let agent = Agent::from(agent.timeout_global(Some(CALL_TIMEOUT)).build());
    let keys = own_keys(config)?;
    for (name, url) in &config.peers {
        check_peer(config, name, url)?;
        let remote = Remote {
            agent: agent.clone(),
            name: name.clone(),
            url: url.clone(),
            own_name: config.region.clone(),
            keys: keys.clone(),
        };
        if peers.insert(name.clone(), Arc::new(remote)).is_some() {
            return Err(StartError::Config(format!("--peer names {name} twice")));
        }
    }
    Ok(peers)
}

fn own_keys(config: &Config) -> Result<Option<Arc<Watched<Keys>>>, StartError> {
    let Some(path) = &config.keys else { return Ok(None) };
    let (keys, region) = (Keys::watch(path)?, &config.region);
    if keys.latest().credentials(region).is_none() {
        let path = path.display();
        return Err(StartError::Config(format!(
            "a region signs what it sends with the key that has its name: run `statordb keys add --keys {path} {region}`, and give the peers that key too"
        )));
    }
    Ok(Some(Arc::new(keys)))
}

fn check_name(flag: &str, name: &str) -> Result<(), StartError> {
    if is_region_name(name) {
        return Ok(());
    }
    Err(StartError::Config(format!(
        "{flag} takes a name of up to {REGION_BYTES_MAX} lowercase letters, digits and hyphens, not {name:?}"
    )))
}

fn check_peer(config: &Config, name: &str, url: &str) -> Result<(), StartError> {
    check_name("--peer", name)?;
    let is_url = |uri: Uri| matches!(uri.scheme_str(), Some("http" | "https"));
    let fault = if name == config.region {
        format!("--peer names {name}, which is this server's own --region")
    } else if !url.parse().is_ok_and(is_url) || url.contains('@') {
        format!("--peer {name} needs a URL such as https://db.example.com:8000, without a password")
    } else {
        if config.tls.is_some() && !url.starts_with("https:") {
            tracing::warn!(
                region = name,
                "items go to this peer unencrypted: its URL is not https"
            );
        }
        return Ok(());
    };
    Err(StartError::Config(fault))
}

#[async_trait]
impl Peer for Remote {
    async fn call(&self, request: Vec<u8>) -> Result<Vec<u8>> {
        let (remote, (answer, answered)) = (self.clone(), oneshot::channel());
        // Not one of the runtime's threads, which a server that stops would wait for.
        let thread = std::thread::Builder::new().name("statordb-peer".to_owned());
        let spawned = thread.spawn(move || drop(answer.send(remote.exchange(&request))));
        spawned.map_err(|cause| self.unreachable(cause))?;
        answered.await.map_err(|cause| self.unreachable(cause))?
    }
}

#[derive(Deserialize)]
struct Refusal {
    #[serde(alias = "Message")]
    message: String,
}

impl Remote {
    fn exchange(&self, body: &[u8]) -> Result<Vec<u8>> {
        let request = Request::post(&self.url)
            .header("Content-Type", "application/x-amz-json-1.0")
            .header("X-Amz-Target", REPLICATE_TARGET);
        let (mut head, body) = request.body(body).map_err(|it| self.unreachable(it))?.into_parts();
        if let Some(key) = self.keys.as_ref().and_then(|it| it.latest().credentials(&self.own_name))
        {
            key.sign(&mut head, body, &self.name, jiff::Timestamp::now())?;
        }
        let reply = self.agent.run(Request::from_parts(head, body));
        let reply = reply.and_then(|mut it| Ok((it.status(), it.body_mut().read_to_vec()?)));
        let (status, reply) = reply.map_err(|cause| self.unreachable(cause))?;
        if status == 200 {
            return Ok(reply);
        }
        Err(Error::validation(match serde_json::from_slice(&reply) {
            Ok(Refusal { message }) => format!("{} refused: {}", self.name, printable(&message)),
            Err(_) => format!("{} answered with HTTP status {status}", self.name),
        }))
    }

    fn unreachable(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(
            ErrorKind::ServiceUnavailable,
            format!("{} cannot be reached: {cause}", self.name),
        )
    }
}
