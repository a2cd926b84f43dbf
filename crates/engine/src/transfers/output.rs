//! The objects that a job writes, laid out as AWS lays out an export.

use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use md5::{Digest, Md5};
use statordb_model::{ObjectWriter, Timestamp};
use statordb_transfer::Compression;
use twox_hash::XxHash3_128;

use super::job::{Job, Stop};
use super::location::Location;
use super::{Kind, Record, rows};
use crate::buckets::{Bucket, Failure};

pub(super) struct Output {
    bucket: Bucket,
    /// Both end in a slash.
    pub folder: String,
    data: String,
}

impl Output {
    pub fn new(location: &Location, record: &Record) -> Self {
        let parent = if record.kind == Kind::Bulk { "BulkOperation/" } else { "" };
        let folder = location.key_of(&format!("{parent}{}/", record.id));
        // Incremental exports share one folder of data.
        let data = record.since.map_or(format!("{folder}data/"), |_| location.key_of("data/"));
        Self { bucket: location.bucket.clone(), folder, data }
    }

    pub fn summary_key(&self) -> String {
        format!("{}manifest-summary.json", self.folder)
    }

    /// Shows early whether the bucket can be written to.
    pub async fn mark_start(&self, job: &Job<'_>) -> Result<(), Stop> {
        let key = format!("{}_started", self.folder);
        job.buckets.write(&self.bucket, &key, Bytes::new()).await?;
        Ok(())
    }

    /// Writes the next data file, of `count` lines, and saves the job's progress.
    pub async fn add_file(
        &self,
        job: &mut Job<'_>,
        extension: &str,
        count: usize,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send + 'static,
    ) -> Result<(), Stop> {
        let compressed = tokio::task::spawn_blocking(move || {
            let mut content = Vec::new();
            Compression::Gzip.write(&mut content, fill)?;
            Ok((BASE64_STANDARD.encode(Md5::digest(&content)), content))
        });
        let (checksum, content) = (compressed.await.map_err(io::Error::other).flatten())
            .map_err(|error| Failure::new("InternalServerError", error.to_string()))?;
        // A file that is written again after a crash replaces the first, so none is left unlisted.
        let Record { table_id, id, progress, .. } = &job.record;
        let name = XxHash3_128::oneshot(format!("{table_id}{id}{}", progress.files).as_bytes());
        let key = format!("{}{name:032x}.{extension}.gz", self.data);
        let etag = job.buckets.write(&self.bucket, &key, content.into()).await?;
        let mut line = ObjectWriter::to_vec(|line| {
            line.value("itemCount", &count);
            line.value("md5Checksum", &checksum);
            line.value("etag", &etag.as_ref().map(|etag| etag.trim_matches('"')));
            line.value("dataFileS3Key", &key);
        });
        line.push(b'\n');
        job.record.progress.files += 1;
        job.save(Some(line)).await
    }

    /// Writes the manifests. The summary comes last, since readers wait for it.
    pub async fn finish(
        &self,
        job: &mut Job<'_>,
        summarize: impl FnOnce(&Record, &mut ObjectWriter<'_>) + Send,
    ) -> Result<(), Stop> {
        let ended = *job.record.ended.insert(job.engine.clock.now().max(job.record.started));
        let record = &job.record;
        let files = rows::manifest(job.engine, record).await?;
        let summary = ObjectWriter::to_vec(|summary| {
            summarize(record, summary);
            summary.value("startTime", &time(record.started));
            summary.value("endTime", &time(ended));
            summary.value("tableArn", &record.table_arn(&job.engine.options.region));
            summary.value("tableId", &record.table_id);
            summary.value("manifestFilesS3Key", &format!("{}manifest-files.json", self.folder));
        });
        for (name, content) in [("files", files), ("summary", summary)] {
            let checksum = hex::encode(Md5::digest(&content)).into_bytes();
            for (extension, content) in [("md5", checksum), ("json", content)] {
                let key = format!("{}manifest-{name}.{extension}", self.folder);
                job.buckets.write(&self.bucket, &key, content.into()).await?;
            }
        }
        Ok(())
    }
}

/// As manifests write it.
pub(super) fn time(moment: Timestamp) -> String {
    format!("{}Z", moment.civil())
}
