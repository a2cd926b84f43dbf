//! An S3 server. The bucket goes in the path and never in the host, and the credentials are fixed,
//! so no request is made to anything else.

use std::ops::Range;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::{ClientOptions, RetryConfig};
use statordb_engine::buckets::{Bucket, Buckets, Encryption, Failure, Object};
use ureq::http::{HeaderMap, HeaderValue, Uri};

use super::failure;
use super::transport::Transport;
use crate::{S3Endpoint, StartError};

/// With pauses that grow to 15 seconds, this outlasts a restart of the S3 server.
const RETRIES: usize = 20;
const RETRY_TIME: Duration = Duration::from_secs(60);

pub(super) struct Endpoint {
    settings: S3Endpoint,
    transport: Transport,
}

impl Endpoint {
    pub fn new(settings: S3Endpoint) -> Result<Self, StartError> {
        let is_plain_url =
            |uri: Uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.query().is_none();
        if !settings.url.parse().is_ok_and(is_plain_url) || settings.url.contains(['#', '@']) {
            let example = "https://s3.us-east-1.amazonaws.com";
            return Err(StartError::Config(format!("--s3-endpoint takes a URL such as {example}")));
        }
        Ok(Self { settings, transport: Transport::new()? })
    }

    /// This is cheap, since all stores share the transport's connections.
    fn store(&self, bucket: &Bucket) -> Result<AmazonS3, Failure> {
        let S3Endpoint { url, region, credentials } = &self.settings;
        let mut headers = HeaderMap::new();
        if let Some(owner) = &bucket.owner {
            headers.insert("x-amz-expected-bucket-owner", header(owner)?);
        }
        let retry =
            RetryConfig { max_retries: RETRIES, retry_timeout: RETRY_TIME, ..Default::default() };
        let mut builder = AmazonS3Builder::new()
            .with_endpoint(url)
            .with_region(region)
            .with_bucket_name(&bucket.name)
            .with_virtual_hosted_style_request(false)
            .with_client_options(ClientOptions::new().with_default_headers(headers))
            .with_http_connector(self.transport.clone())
            .with_retry(retry);
        builder = match credentials {
            Some(given) => given.session_token.iter().fold(
                builder
                    .with_access_key_id(&given.access_key_id)
                    .with_secret_access_key(&given.secret_access_key),
                AmazonS3Builder::with_token,
            ),
            // Without a key of some kind, the builder would set up a search for one.
            None => {
                builder.with_access_key_id("").with_secret_access_key("").with_skip_signature(true)
            }
        };
        let algorithm =
            "aws_server_side_encryption".parse().expect("object_store has this setting");
        builder = match &bucket.encryption {
            Some(Encryption::Aes256) => builder.with_config(algorithm, "AES256"),
            Some(Encryption::Kms(None)) => builder.with_config(algorithm, "aws:kms"),
            Some(Encryption::Kms(Some(key))) => builder.with_sse_kms_encryption(key),
            None => builder,
        };
        builder.build().map_err(|error| failure(bucket, "", &error))
    }
}

fn header(text: &str) -> Result<HeaderValue, Failure> {
    text.parse().map_err(|_| Failure::new("S3InvalidArgument", format!("{text:?} cannot be sent")))
}

#[async_trait]
impl Buckets for Endpoint {
    async fn list(
        &self,
        bucket: &Bucket,
        prefix: &str,
        limit: usize,
    ) -> Result<Vec<Object>, Failure> {
        let (store, mut objects, mut page_token) = (self.store(bucket)?, Vec::new(), None);
        loop {
            let options = PaginatedListOptions { page_token, ..Default::default() };
            let page = store.list_paginated(Some(prefix), options).await;
            let page = page.map_err(|error| failure(bucket, prefix, &error))?;
            objects.extend(page.result.objects.into_iter().map(super::object));
            page_token = page.page_token;
            if page_token.is_none() || objects.len() > limit {
                return Ok(objects);
            }
        }
    }

    async fn read(
        &self,
        bucket: &Bucket,
        object: &Object,
        range: Range<u64>,
    ) -> Result<Bytes, Failure> {
        super::read(&self.store(bucket)?, bucket, object, range).await
    }

    async fn write(
        &self,
        bucket: &Bucket,
        key: &str,
        content: Bytes,
    ) -> Result<Option<String>, Failure> {
        super::write(&self.store(bucket)?, bucket, key, content).await
    }
}
