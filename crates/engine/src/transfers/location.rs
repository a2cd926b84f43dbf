//! A bucket and a prefix, as requests give them.

use serde::Deserialize;
use statordb_model::{Error, Result, wire_enum};

use crate::buckets::{Bucket, Encryption};
use crate::constraints::Constraints;

const BUCKET_PATTERN: &str =
    r"satisfy regular expression pattern: ^[a-z0-9A-Z]+[\.\-\w]*[a-z0-9A-Z]+$";

wire_enum! {
    enum Algorithm {
        Aes256 = "AES256",
        Kms = "KMS",
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct LocationRequest {
    s3_bucket: Option<String>,
    s3_bucket_owner: Option<String>,
    /// An export has another name for it.
    pub s3_key_prefix: Option<String>,
    s3_sse_algorithm: Option<String>,
    s3_sse_kms_key_id: Option<String>,
}

#[derive(Clone)]
pub(super) struct Location {
    pub bucket: Bucket,
    pub prefix: String,
}

impl LocationRequest {
    /// `path` leads to the members from the top of the request. Broken constraints are reported
    /// before the error that this returns.
    pub fn check(self, path: &str, constraints: &mut Constraints) -> Result<Location> {
        let member = |name| format!("{path}{name}");
        if let Some(name) = self.s3_bucket.as_ref().filter(|name| !is_bucket_name(name)) {
            constraints.fail(member("s3Bucket"), name, BUCKET_PATTERN);
        }
        let name = constraints.text(member("s3Bucket"), self.s3_bucket, 0..=255);
        let is_account =
            |text: &str| text.len() == 12 && text.bytes().all(|it| it.is_ascii_digit());
        if let Some(owner) = self.s3_bucket_owner.as_ref().filter(|owner| !is_account(owner)) {
            let rule = "satisfy regular expression pattern: [0-9]{12}";
            constraints.fail(member("s3BucketOwner"), owner, rule);
        }
        let prefix_member = member(if path.is_empty() { "s3Prefix" } else { "s3KeyPrefix" });
        let prefix =
            constraints.text(prefix_member, self.s3_key_prefix.or(Some("".into())), 0..=1024);
        let algorithm =
            constraints.choice(member("s3SseAlgorithm"), self.s3_sse_algorithm.as_deref());
        let key = (self.s3_sse_kms_key_id)
            .map(|key| constraints.text(member("s3SseKmsKeyId"), Some(key), 1..=2048));
        check_prefix(&prefix)?;
        let encryption = match (algorithm, key) {
            (Some(Algorithm::Kms), key) => Some(Encryption::Kms(key)),
            (algorithm, None) => algorithm.map(|_| Encryption::Aes256),
            (_, Some(_)) => {
                return Err(Error::validation("S3SseKmsKeyId needs S3SseAlgorithm to be KMS"));
            }
        };
        Ok(Location { bucket: Bucket { name, owner: self.s3_bucket_owner, encryption }, prefix })
    }
}

impl Location {
    /// The key of something that DynamoDB writes here.
    pub fn key_of(&self, path: &str) -> String {
        let slash = if self.prefix.is_empty() || self.prefix.ends_with('/') { "" } else { "/" };
        format!("{}{slash}AWSDynamoDB/{path}", self.prefix)
    }
}

fn is_bucket_name(name: &str) -> bool {
    let [first, inner @ .., last] = name.as_bytes() else { return false };
    [first, last].iter().all(|byte| byte.is_ascii_alphanumeric())
        && inner.iter().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(byte))
}

/// S3 takes any key, but a folder or a proxy could read these as a way out of the bucket.
fn check_prefix(prefix: &str) -> Result<()> {
    let is_odd = |part: &str| matches!(part, "" | "." | "..");
    if prefix.split_terminator('/').any(is_odd)
        || prefix.contains(|c: char| c.is_control() || c == '\\')
    {
        return Err(Error::validation(format!(
            "The S3 prefix {prefix:?} is not supported: no part between slashes may be empty, . or .., or hold a backslash or a control character"
        )));
    }
    Ok(())
}
