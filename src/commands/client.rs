//! How subcommands talk to a running server.

use std::error::Error;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use statordb_insight::text::printable;
use statordb_server::sigv4::Credentials;
use ureq::http::request::Parts;
use ureq::http::{Request, Uri};
use ureq::{Agent, Timeout};

use super::credentials::{self, variable};

const DEFAULT_ENDPOINT: &str = "http://127.0.0.1:8000";
/// The variables that AWS's own tools read, the more specific first.
const ENDPOINT_VARIABLES: [&str; 2] = ["AWS_ENDPOINT_URL_DYNAMODB", "AWS_ENDPOINT_URL"];
/// Outlasts a change to a table on a cluster that has lost a node.
pub const TIMEOUT_SECONDS: u32 = 120;
/// One for each thread of the widest import.
const IDLE_CONNECTIONS_MAX: usize = 64;
const REPLY_BYTES_MAX: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct ClientOptions {
    /// The server [env: AWS_ENDPOINT_URL_DYNAMODB, AWS_ENDPOINT_URL] [default: http://127.0.0.1:8000]
    #[arg(long, value_name = "URL")]
    pub endpoint_url: Option<String>,
    /// Give up on a request that the server has not answered within this time
    #[arg(long, value_name = "SECONDS", default_value_t = TIMEOUT_SECONDS, value_parser = clap::value_parser!(u32).range(1..))]
    pub timeout: u32,
}

/// Why a call failed. Each prints as one line.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("cannot reach {endpoint}: {cause}. Is statordb running there? See --endpoint-url")]
    Unreachable { endpoint: String, cause: ureq::Error },
    #[error("{endpoint} did not answer {target} in time. See --timeout")]
    Silent { endpoint: String, target: String },
    #[error("{kind}: {}", printable(message))]
    Refused { kind: String, message: String },
    #[error("{endpoint} does not answer {target} as statordb {} does: {}", env!("CARGO_PKG_VERSION"), printable(cause))]
    Foreign { endpoint: String, target: String, cause: String },
}

impl CallError {
    /// Whether the server refused the call with this type of error.
    pub fn is(&self, wanted: &str) -> bool {
        matches!(self, Self::Refused { kind, .. } if kind == wanted)
    }
}

pub struct Client {
    agent: Agent,
    endpoint: String,
    credentials: Option<Credentials>,
    region: String,
}

impl ClientOptions {
    pub fn client(&self) -> Result<Client, Box<dyn Error>> {
        let endpoint = (self.endpoint_url.clone())
            .or_else(|| ENDPOINT_VARIABLES.into_iter().find_map(variable))
            .unwrap_or_else(|| DEFAULT_ENDPOINT.to_owned());
        let is_url = |uri: Uri| matches!(uri.scheme_str(), Some("http" | "https"));
        if !endpoint.parse().is_ok_and(is_url) {
            return Err(format!("{endpoint:?} is not a URL such as {DEFAULT_ENDPOINT}").into());
        }
        let config = statordb::http_client()?
            .max_idle_connections(IDLE_CONNECTIONS_MAX)
            .max_idle_connections_per_host(IDLE_CONNECTIONS_MAX)
            .timeout_global(Some(Duration::from_secs(self.timeout.into())));
        Ok(Client {
            agent: config.build().into(),
            endpoint,
            credentials: credentials::credentials()?,
            region: credentials::region(),
        })
    }
}

impl Client {
    /// For a server without keys that this process has started.
    pub fn unsigned(endpoint: String) -> Self {
        let agent = Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
        Self { agent, endpoint, credentials: None, region: credentials::region() }
    }

    /// Makes up credentials if there are none, for other servers that want a signature of any kind.
    pub fn always_signing(mut self) -> Self {
        self.credentials.get_or_insert_with(|| Credentials {
            access_key_id: "local".to_owned(),
            secret_access_key: "local".to_owned(),
            session_token: None,
        });
        self
    }

    pub fn endpoint(&self) -> &str {
        &self.endpoint
    }

    /// Runs the operation that `target` names, such as `DynamoDB_20120810.ListTables`.
    pub fn call<T: DeserializeOwned>(
        &self,
        target: &str,
        request: &impl Serialize,
    ) -> Result<T, CallError> {
        let body = serde_json::to_vec(request).expect("a request has only string keys");
        let reply = self.exchange(target, &body)?;
        serde_json::from_slice(&reply).map_err(|error| self.foreign(target, error.to_string()))
    }

    /// The same, from JSON to JSON.
    pub fn exchange(&self, target: &str, body: &[u8]) -> Result<Vec<u8>, CallError> {
        let (status, reply) = self.send(target, body).map_err(|cause| {
            let endpoint = self.endpoint.clone();
            match cause {
                ureq::Error::Timeout(Timeout::Global) => {
                    CallError::Silent { endpoint, target: target.to_owned() }
                }
                cause => CallError::Unreachable { endpoint, cause },
            }
        })?;
        if status == 200 { Ok(reply) } else { Err(self.failure(target, status, &reply)) }
    }

    /// What a reply with any status but 200 means.
    pub fn failure(&self, target: &str, status: u16, reply: &[u8]) -> CallError {
        match refusal(reply) {
            Some((kind, _)) if kind == "UnknownOperationException" => self.foreign(target, kind),
            Some((kind, message)) => CallError::Refused { kind, message },
            None => self.foreign(target, format!("HTTP status {status}")),
        }
    }

    fn foreign(&self, target: &str, cause: String) -> CallError {
        CallError::Foreign { endpoint: self.endpoint.clone(), target: target.to_owned(), cause }
    }

    /// The head of a request, signed if there are credentials.
    pub fn head(&self, target: &str, body: &[u8]) -> Result<Parts, ureq::Error> {
        let request =
            Request::post(&self.endpoint).header("Content-Type", "application/x-amz-json-1.0");
        let (mut head, body) = request.header("X-Amz-Target", target).body(body)?.into_parts();
        if let Some(credentials) = &self.credentials {
            let signed = credentials.sign(&mut head, body, &self.region, jiff::Timestamp::now());
            signed.map_err(|error| ureq::Error::Other(error.into()))?;
        }
        Ok(head)
    }

    fn send(&self, target: &str, body: &[u8]) -> Result<(u16, Vec<u8>), ureq::Error> {
        let mut reply = self.agent.run(Request::from_parts(self.head(target, body)?, body))?;
        let bytes = reply.body_mut().with_config().limit(REPLY_BYTES_MAX).read_to_vec()?;
        Ok((reply.status().as_u16(), bytes))
    }
}

/// An error reply's type, without its namespace, and its message.
fn refusal(reply: &[u8]) -> Option<(String, String)> {
    let reply: Value = serde_json::from_slice(reply).ok()?;
    let kind = reply["__type"].as_str()?.rsplit('#').next()?;
    let message = reply["message"].as_str().or(reply["Message"].as_str()).unwrap_or_default();
    Some((printable(kind), message.to_owned()))
}
