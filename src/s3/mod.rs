//! The buckets that exports, imports and bulk puts use: an S3 server's, or a folder's.

mod endpoint;
mod folder;
mod transport;

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStore};
use statordb_engine::buckets::{Bucket, Buckets, Failure, Object};

use crate::{S3, StartError};

/// Checks the settings, and contacts nothing.
pub(crate) fn open(s3: &S3, claims_encryption: bool) -> Result<Arc<dyn Buckets>, StartError> {
    Ok(match s3 {
        S3::Folder(path) => Arc::new(folder::Folder::open(path, claims_encryption)?),
        S3::Endpoint(settings) => Arc::new(endpoint::Endpoint::new(settings.clone())?),
    })
}

/// Refuses `.` and `..`.
fn path(key: &str) -> Result<Path, Failure> {
    Path::parse(key).map_err(|error| Failure::new("S3InvalidKey", error.to_string()))
}

fn object(meta: ObjectMeta) -> Object {
    Object { key: meta.location.into(), size: meta.size, etag: meta.e_tag }
}

async fn read(
    store: &dyn ObjectStore,
    bucket: &Bucket,
    object: &Object,
    range: Range<u64>,
) -> Result<Bytes, Failure> {
    let wanted = range.end - range.start;
    let options = GetOptions::new().with_range(Some(range)).with_if_match(object.etag.clone());
    let failed = |error| failure(bucket, &object.key, &error);
    let found = store.get_opts(&path(&object.key)?, options).await.map_err(failed)?;
    let bytes = found.bytes().await.map_err(failed)?;
    if bytes.len() as u64 == wanted { Ok(bytes) } else { Err(changed(bucket, &object.key)) }
}

async fn write(
    store: &dyn ObjectStore,
    bucket: &Bucket,
    key: &str,
    content: Bytes,
) -> Result<Option<String>, Failure> {
    let written = store.put_opts(&path(key)?, content.into(), Default::default()).await;
    written.map(|result| result.e_tag).map_err(|error| failure(bucket, key, &error))
}

fn no_such_bucket(bucket: &Bucket) -> Failure {
    Failure::new("S3NoSuchBucket", format!("The bucket {} does not exist", bucket.name))
}

fn changed(bucket: &Bucket, key: &str) -> Failure {
    let message = format!("s3://{}/{key} was changed while it was being read", bucket.name);
    Failure::new("S3ObjectChanged", message)
}

/// The error's own text can name the server's folders and its access key, so it goes to the log.
fn failure(bucket: &Bucket, key: &str, error: &object_store::Error) -> Failure {
    let (place, text) = (format!("s3://{}/{key}", bucket.name), error.to_string());
    tracing::warn!(place, error = format!("{text:.2000}"), "a request to S3 failed");
    // An error in listing has no kind, so S3's own code is the one thing that all requests give.
    let code = text.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<'));
    let code = code.map(|(code, _)| code).filter(|code| code.len() <= 64);
    match (code, error) {
        (Some("NoSuchBucket"), _) => no_such_bucket(bucket),
        (_, object_store::Error::Precondition { .. }) => changed(bucket, key),
        (Some(code), _) => {
            Failure::new(&format!("S3{code}"), format!("S3 answered {code} for {place}"))
        }
        (None, object_store::Error::NotFound { .. }) => {
            Failure::new("S3NoSuchKey", format!("{place} does not exist"))
        }
        (None, _) => Failure::new(
            "S3Error",
            format!("{place} cannot be used: the server's log has the cause"),
        ),
    }
}
