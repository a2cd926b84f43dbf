//! The objects that an import or a bulk put reads, as a request describes them.

use statordb_model::wire_enum;
use statordb_transfer::Compression;
use statordb_transfer::read::puts::Syntax;

use super::job::{Job, Stop};
use super::location::Location;
use crate::buckets::{Failure, Object};

const OBJECTS_MAX: usize = 50_000;

wire_enum! {
    pub(super) enum CompressionType {
        Gzip = "GZIP",
        Zstd = "ZSTD",
        None = "NONE",
    }
}

#[derive(Clone)]
pub(super) struct Source {
    pub location: Location,
    pub syntax: Syntax,
    pub compression: Option<Compression>,
}

impl Source {
    pub fn new(location: Location, syntax: Syntax, compression: Option<CompressionType>) -> Self {
        let compression = match compression {
            Some(CompressionType::Gzip) => Some(Compression::Gzip),
            Some(CompressionType::Zstd) => Some(Compression::Zstd),
            Some(CompressionType::None) | None => None,
        };
        Self { location, syntax, compression }
    }

    /// In key order, without the empty objects that stand for folders.
    pub async fn objects(&self, job: &Job<'_>) -> Result<Vec<Object>, Stop> {
        let Location { bucket, prefix } = &self.location;
        let mut objects = job.buckets.list(bucket, prefix, OBJECTS_MAX).await?;
        let place = format!("s3://{}/{prefix}", bucket.name);
        if objects.is_empty() {
            return Err(Failure::new("S3NoSuchKey", format!("No key starts with {place}")).into());
        } else if objects.len() > OBJECTS_MAX {
            let message = format!("More than {OBJECTS_MAX} keys start with {place}");
            return Err(Failure::new("LimitExceeded", message).into());
        }
        objects.retain(|object| object.size > 0);
        objects.sort_unstable_by(|left, right| left.key.cmp(&right.key));
        Ok(objects)
    }
}
