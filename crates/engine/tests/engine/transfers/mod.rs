//! Exports, imports and bulk puts, with a bucket in memory that can be made to hang.

#![expect(clippy::unwrap_used, reason = "helpers of tests fail as tests do")]

mod exports;
mod loads;

use std::collections::BTreeMap;
use std::io::Read;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use flate2::read::GzDecoder;
use parking_lot::Mutex;
use serde_json::{Value, json};
use statordb_engine::Options;
use statordb_engine::buckets::{Bucket, Buckets, Failure, Object};

use crate::support::Harness;

const PAUSE: Duration = Duration::from_millis(1);

#[derive(Default)]
struct Memory {
    objects: Mutex<BTreeMap<String, Bytes>>,
    /// How many more reads and writes are answered. One more takes effect, and then hangs.
    allowed: Mutex<Option<isize>>,
}

impl Memory {
    async fn answer(&self) {
        self.allowed.lock().iter_mut().for_each(|allowed| *allowed -= 1);
        while self.hangs() {
            tokio::time::sleep(PAUSE).await;
        }
    }

    fn hangs(&self) -> bool {
        self.allowed.lock().is_some_and(|allowed| allowed < 0)
    }

    /// The lines of every data file.
    fn text(&self) -> String {
        let mut text = String::new();
        for (_, content) in self.objects.lock().iter().filter(|(key, _)| key.ends_with(".gz")) {
            GzDecoder::new(&content[..]).read_to_string(&mut text).unwrap();
        }
        text
    }

    /// Empties the bucket.
    fn take_lines(&self) -> Vec<Value> {
        let text = self.text();
        self.objects.lock().clear();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

#[async_trait]
impl Buckets for Memory {
    async fn list(&self, _: &Bucket, prefix: &str, _: usize) -> Result<Vec<Object>, Failure> {
        let objects = self.objects.lock();
        let found = objects.iter().filter(|(key, _)| key.starts_with(prefix));
        Ok(found
            .map(|(key, it)| Object { key: key.clone(), size: it.len() as u64, etag: None })
            .collect())
    }

    async fn read(&self, _: &Bucket, object: &Object, range: Range<u64>) -> Result<Bytes, Failure> {
        self.answer().await;
        Ok(self.objects.lock()[&object.key].slice(range.start as usize..range.end as usize))
    }

    async fn write(
        &self,
        _: &Bucket,
        key: &str,
        content: Bytes,
    ) -> Result<Option<String>, Failure> {
        self.objects.lock().insert(key.to_owned(), content);
        self.answer().await;
        Ok(None)
    }
}

struct Rig {
    harness: Harness,
    bucket: Arc<Memory>,
}

impl Rig {
    /// Has a table, `things`, with recovery on and three lanes.
    async fn new() -> Self {
        let mut rig = Self { harness: Harness::new().await, bucket: Arc::default() };
        rig.restart().await;
        rig.harness.create_table("things", json!({})).await;
        rig.set_recovery(true).await;
        rig
    }

    async fn set_recovery(&self, is_on: bool) {
        let recovery = json!({"PointInTimeRecoveryEnabled": is_on});
        let request = json!({"TableName": "things", "PointInTimeRecoverySpecification": recovery});
        self.harness.call("UpdateContinuousBackups", request).await;
    }

    /// Stops the jobs wherever they are.
    async fn restart(&mut self) {
        let options =
            Options { buckets: Some(self.bucket.clone()), lanes: 3, ..Options::default() };
        self.harness = self.harness.reopened(options).await;
        *self.bucket.allowed.lock() = None;
    }

    async fn run_until_it_hangs(&mut self, allowed: isize) {
        *self.bucket.allowed.lock() = Some(allowed);
        while !self.bucket.hangs() {
            self.harness.settle().await;
            tokio::time::sleep(PAUSE).await;
        }
    }

    /// Gives the reply's one member.
    async fn call(&self, operation: &str, request: Value) -> Value {
        let reply = self.harness.call(operation, request).await;
        reply.as_object().unwrap().values().next().unwrap().clone()
    }

    async fn describe(&self, noun: &str, job: &Value) -> Value {
        let arn = format!("{noun}Arn");
        self.call(&format!("Describe{noun}"), json!({&arn: job[&arn]})).await
    }

    async fn finish(&mut self, noun: &str, job: &Value) -> Value {
        loop {
            self.harness.settle().await;
            match self.describe(noun, job).await {
                job if job["EndTime"].is_null() => tokio::time::sleep(PAUSE).await,
                job => return job,
            }
        }
    }

    async fn put(&self, item: &Value) {
        self.harness.call("PutItem", json!({"TableName": "things", "Item": item})).await;
    }
}
