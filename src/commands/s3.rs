//! The flags of `statordb serve` that say where its buckets are.

use std::path::PathBuf;

use statordb::{S3, S3Endpoint};

use super::credentials;

#[derive(clap::Args)]
#[command(next_help_heading = "S3, for exports, imports and bulk puts")]
pub struct S3Flags {
    /// The S3 server to use, with AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_REGION
    #[arg(long, env = "STATORDB_S3_ENDPOINT", value_name = "URL", conflicts_with = "s3_dir")]
    s3_endpoint: Option<String>,
    /// A folder to use instead, whose subfolders are the buckets
    #[arg(long, env = "STATORDB_S3_DIR", value_name = "DIR")]
    s3_dir: Option<PathBuf>,
}

impl S3Flags {
    pub fn s3(self) -> Result<Option<S3>, &'static str> {
        let Some(url) = self.s3_endpoint else { return Ok(self.s3_dir.map(S3::Folder)) };
        let (region, credentials) = (credentials::region(), credentials::credentials()?);
        Ok(Some(S3::Endpoint(S3Endpoint { url, region, credentials })))
    }
}
