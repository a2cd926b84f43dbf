//! One request, as pages see it, and their calls to the engine.

use serde_json::Value as Json;
use statordb_engine::{Caller, Identity};
use statordb_insight::meter::Meter;
use statordb_insight::usage::Usage;

use crate::address::Fields;
use crate::problem::Result;
use crate::{Console, Visit, json};

const SERVICE: &str = "DynamoDB_20120810";

pub struct Context<'a> {
    pub console: &'a Console,
    pub visit: Visit<'a>,
    pub identity: Option<&'a Identity>,
    pub fields: Fields,
    pub is_post: bool,
}

/// A request that the user is shown, with its reply and what it used.
pub struct Measured {
    pub operation: &'static str,
    pub request: Json,
    pub reply: Json,
    pub usage: Usage,
}

impl Context<'_> {
    pub fn needs_login(&self) -> bool {
        self.visit.keys.is_some() && self.identity.is_none()
    }

    /// The URL that clients would use.
    pub fn endpoint(&self) -> String {
        format!("{}://{}", if self.visit.is_https() { "https" } else { "http" }, self.visit.host)
    }

    pub async fn call(&self, operation: &str, request: &Json) -> Result<Json> {
        self.send(&format!("{SERVICE}.{operation}"), request, None).await
    }

    pub async fn call_streams(&self, operation: &str, request: &Json) -> Result<Json> {
        self.send(&format!("DynamoDBStreams_20120810.{operation}"), request, None).await
    }

    /// An operation that DynamoDB lacks.
    pub async fn call_own(&self, operation: &str, request: &Json) -> Result<Json> {
        self.send(&format!("Statordb.{operation}"), request, None).await
    }

    pub async fn usage(&self, request: &Json) -> Result<Usage> {
        let reply = self.exchange("Statordb.DescribeUsage", request, None).await?;
        Ok(serde_json::from_slice(&reply)?)
    }

    /// A meter of its own also counts what no reply states, such as the items that PartiQL examined.
    pub async fn measure(&self, operation: &'static str, request: Json) -> Result<Measured> {
        let meter = Meter::default();
        let reply = self.send(&format!("{SERVICE}.{operation}"), &request, Some(&meter)).await?;
        Ok(Measured { operation, request, reply, usage: meter.usage() })
    }

    async fn send(&self, target: &str, request: &Json, meter: Option<&Meter>) -> Result<Json> {
        Ok(json::read(&self.exchange(target, request, meter).await?)?)
    }

    async fn exchange(
        &self,
        target: &str,
        request: &Json,
        meter: Option<&Meter>,
    ) -> Result<Vec<u8>> {
        // The engine takes a caller without an identity for the account's root.
        assert!(!self.needs_login(), "only the login page is shown to strangers");
        let caller = Caller { host: self.visit.host, identity: self.identity };
        let body = serde_json::to_vec(request)?;
        Ok(self.console.engine.call_apart(target, &body, caller, meter).await?)
    }
}

/// The elements of a reply's list, which may be absent.
pub fn list(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

/// A reply's string, which may be absent.
pub fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}
