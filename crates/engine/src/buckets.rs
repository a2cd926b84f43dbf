//! What exports, imports and bulk puts need of S3. The server supplies it.

use std::ops::Range;

use async_trait::async_trait;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug)]
pub struct Bucket {
    /// Letters and digits, with `.`, `-` and `_` between them.
    pub name: String,
    /// The account that must own it.
    pub owner: Option<String>,
    /// For the objects that are written.
    pub encryption: Option<Encryption>,
}

#[derive(Clone, Debug)]
pub enum Encryption {
    Aes256,
    /// With the key's id, or else under the account's own key.
    Kms(Option<String>),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Object {
    pub key: String,
    pub size: u64,
    pub etag: Option<String>,
}

/// Why a job failed, as its description gives it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub code: String,
    pub message: String,
}

impl Failure {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.to_owned(), message: message.into() }
    }
}

/// A failure ends the job, so whatever is worth trying again has been tried again.
#[async_trait]
pub trait Buckets: Send + Sync {
    /// The objects whose keys start with `prefix`, in any order. It may stop beyond `limit`.
    async fn list(
        &self,
        bucket: &Bucket,
        prefix: &str,
        limit: usize,
    ) -> Result<Vec<Object>, Failure>;

    /// Fails if the object is no longer the one that was listed.
    async fn read(
        &self,
        bucket: &Bucket,
        object: &Object,
        range: Range<u64>,
    ) -> Result<Bytes, Failure>;

    /// Stores the whole object durably, and gives its entity tag.
    async fn write(
        &self,
        bucket: &Bucket,
        key: &str,
        content: Bytes,
    ) -> Result<Option<String>, Failure>;
}
