//! A folder whose subfolders are buckets. A symbolic link could lead out of it, so none is followed.

use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use async_trait::async_trait;
use bytes::Bytes;
use object_store::ObjectStoreExt;
use object_store::local::LocalFileSystem;
use statordb_engine::buckets::{Bucket, Buckets, Failure, Object};
use statordb_server::FileError;

use super::{failure, no_such_bucket};

pub(super) struct Folder {
    root: PathBuf,
    claims_encryption: bool,
}

impl Folder {
    /// Makes the folder if it is missing.
    pub fn open(path: &Path, claims_encryption: bool) -> Result<Self, FileError> {
        let root = fs::create_dir_all(path).and_then(|()| path.canonicalize());
        Ok(Self { root: root.map_err(|cause| FileError::new(path, cause))?, claims_encryption })
    }

    /// The bucket's store, once it is clear that the way to `key` stays inside it.
    fn store(&self, bucket: &Bucket, key: &str) -> Result<LocalFileSystem, Failure> {
        let denied =
            |reason| Failure::new("S3AccessDenied", format!("s3://{}/{key} {reason}", bucket.name));
        let mut path = self.root.clone();
        for part in Path::new(&bucket.name).components().chain(Path::new(key).components()) {
            let Component::Normal(name) = part else { return Err(denied("leaves its bucket")) };
            path.push(name);
            match path.symlink_metadata() {
                Ok(found) if found.is_symlink() => {
                    return Err(denied("goes through a symbolic link"));
                }
                Ok(found) if !found.is_dir() && !found.is_file() => {
                    return Err(denied("is no file"));
                }
                _ => {}
            }
        }
        let folder = Some(self.root.join(&bucket.name)).filter(|folder| folder.is_dir());
        let store = LocalFileSystem::new_with_prefix(folder.ok_or_else(|| no_such_bucket(bucket))?);
        Ok(store.map_err(|error| failure(bucket, key, &error))?.with_fsync(true))
    }
}

/// The keys of the files that start with `prefix`. The store's own listing would follow links.
fn keys(bucket: &Path, prefix: &str, limit: usize) -> io::Result<Vec<String>> {
    let (mut keys, mut folders) = (Vec::new(), vec![String::new()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(bucket.join(&folder))? {
            let entry = entry?;
            let key = format!("{folder}{}", entry.file_name().to_string_lossy());
            let is_on_the_way = prefix.strip_prefix(&key).is_some_and(|rest| rest.starts_with('/'));
            if entry.file_type()?.is_dir() {
                folders.extend((is_on_the_way || key.starts_with(prefix)).then(|| key + "/"));
            } else if key.starts_with(prefix) {
                keys.push(key);
            }
            if keys.len() > limit {
                return Ok(keys);
            }
        }
    }
    Ok(keys)
}

#[async_trait]
impl Buckets for Folder {
    async fn list(
        &self,
        bucket: &Bucket,
        prefix: &str,
        limit: usize,
    ) -> Result<Vec<Object>, Failure> {
        self.store(bucket, prefix)?;
        let (folder, start) = (self.root.join(&bucket.name), prefix.to_owned());
        let found = tokio::task::spawn_blocking(move || keys(&folder, &start, limit)).await;
        let found = found.map_err(io::Error::other).flatten().map_err(|error| {
            Failure::new(
                "S3Error",
                format!("s3://{}/{prefix} cannot be listed: {error}", bucket.name),
            )
        })?;
        let mut objects = Vec::new();
        for key in found {
            let meta = self.store(bucket, &key)?.head(&super::path(&key)?).await;
            objects.push(super::object(meta.map_err(|error| failure(bucket, &key, &error))?));
        }
        Ok(objects)
    }

    async fn read(
        &self,
        bucket: &Bucket,
        object: &Object,
        range: Range<u64>,
    ) -> Result<Bytes, Failure> {
        super::read(&self.store(bucket, &object.key)?, bucket, object, range).await
    }

    async fn write(
        &self,
        bucket: &Bucket,
        key: &str,
        content: Bytes,
    ) -> Result<Option<String>, Failure> {
        if bucket.encryption.is_some() && !self.claims_encryption {
            let message = "S3SseAlgorithm is not supported: files in --s3-dir are not encrypted, unless the server is started with --encrypted-at-rest to say that its disks are";
            return Err(Failure::new("S3InvalidArgument", message));
        }
        super::write(&self.store(bucket, key)?, bucket, key, content).await
    }
}
