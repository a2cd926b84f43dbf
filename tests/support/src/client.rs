//! A client that sends JSON as it is given, so that tests can send what no SDK would.

use serde_json::Value;
use statordb_server::sigv4::Credentials;
use ureq::Agent;
use ureq::http::Request;

use crate::{Api, table_request, target};

/// An error reply, or with status 0, the lack of any reply.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub status: u16,
    /// The error's type without its namespace.
    pub kind: String,
    pub message: String,
    pub body: Value,
}

impl Refusal {
    pub fn new(status: u16, body: Value) -> Self {
        let text = |member: &str| body[member].as_str().unwrap_or_default();
        Self {
            status,
            kind: text("__type").rsplit('#').next().unwrap_or_default().to_owned(),
            message: [text("message"), text("Message")].concat(),
            body,
        }
    }
}

#[derive(Clone)]
pub struct Client {
    agent: Agent,
    endpoint: String,
    credentials: Option<Credentials>,
}

impl Client {
    pub fn new(endpoint: impl Into<String>) -> Self {
        let agent = Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
        Self { agent, endpoint: endpoint.into(), credentials: None }
    }

    pub fn signing(self, id: &str, secret: &str) -> Self {
        let credentials = Credentials {
            access_key_id: id.to_owned(),
            secret_access_key: secret.to_owned(),
            session_token: None,
        };
        Self { credentials: Some(credentials), ..self }
    }

    pub fn endpoint(&self) -> &str {
        &self.endpoint
    }

    /// For requests that are not operations.
    pub fn agent(&self) -> &Agent {
        &self.agent
    }

    /// Sends any bytes to an operation, which is given by name or as a whole target.
    pub fn send(&self, operation: &str, body: &[u8]) -> Result<Value, Refusal> {
        let no_reply = |error: ureq::Error| Refusal {
            status: 0,
            kind: "NoReply".to_owned(),
            message: error.to_string(),
            body: Value::Null,
        };
        let request =
            Request::post(&self.endpoint).header("Content-Type", "application/x-amz-json-1.0");
        let request = request
            .header("X-Amz-Target", target(operation))
            .body(body)
            .expect("the request is sound");
        let (mut head, body) = request.into_parts();
        if let Some(credentials) = &self.credentials {
            let signed = credentials.sign(&mut head, body, "us-east-1", jiff::Timestamp::now());
            signed.expect("the credentials are text");
        }
        let mut reply = self.agent.run(Request::from_parts(head, body)).map_err(no_reply)?;
        let bytes = reply.body_mut().with_config().read_to_vec().map_err(no_reply)?;
        let body: Value = serde_json::from_slice(&bytes).expect("every reply is JSON");
        if reply.status().is_success() {
            return Ok(body);
        }
        Err(Refusal::new(reply.status().as_u16(), body))
    }

    pub fn try_call(&self, operation: &str, request: Value) -> Result<Value, Refusal> {
        self.send(operation, request.to_string().as_bytes())
    }

    /// Panics if the request is refused.
    #[track_caller]
    pub fn call(&self, operation: &str, request: Value) -> Value {
        Api::call(self, operation, request)
    }

    /// Makes an on-demand table from a sketch, as [`table_request`] reads it.
    #[track_caller]
    pub fn create_table(&self, name: &str, sketch: &str) -> Value {
        self.call("CreateTable", table_request(name, sketch))
    }

    /// The items of every page of a Query or Scan.
    #[track_caller]
    pub fn all_items(&self, operation: &str, request: Value) -> Vec<Value> {
        Api::all_items(self, operation, request)
    }
}

impl Api for Client {
    fn try_call(&self, operation: &str, request: Value) -> Result<Value, Refusal> {
        Self::try_call(self, operation, request)
    }

    fn now_seconds(&self) -> u64 {
        std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
    }
}
