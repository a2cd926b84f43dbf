//! Reads an object's records in batches. The parsers block, so they have a thread of their own,
//! which asks the job for each chunk of the object and works one batch ahead of it.

use std::cell::Cell;
use std::io::{self, Read};
use std::ops::Range;
use std::thread;

use bytes::{Buf, Bytes};
use statordb_language::{Operation, Parameters};
use statordb_model::{Error, Result};
use statordb_transfer::Fault;
use statordb_transfer::read::puts::{Put, Puts};
use tokio::sync::{mpsc, oneshot};

use super::Kind;
use super::job::{Job, Stop};
use super::record::Sizes;
use super::source::Source;
use crate::buckets::{Bucket, Failure, Object};
use crate::write::{Action, Intent};

const CHUNK_BYTES: u64 = 4 << 20;
/// The thread learns that its job has stopped when it reads, and this much can unpack to 500 MB.
const READ_BYTES_MAX: usize = 16 << 10;
const BATCH_RECORDS: usize = 256;
const BATCH_BYTES: usize = 2 << 20;
/// Ion's parser needs a deep stack for a deep item.
const STACK_BYTES: usize = 8 << 20;

/// Where a record is, and as much of it as a report shows.
pub(super) struct Origin {
    /// Absent if the object cannot be read at all.
    pub line: Option<u64>,
    /// The item as JSON. An import has no report, and so keeps none.
    pub item: Option<Vec<u8>>,
}

#[derive(Default)]
pub(super) struct Batch {
    pub records: Vec<(Origin, Result<Intent>)>,
    /// How much of the object has been read.
    pub sizes: Sizes,
    pub is_last: bool,
}

enum Message {
    Wanted(Range<u64>, oneshot::Sender<Bytes>),
    Batch(Batch),
}

/// Dropping it ends the thread.
pub(super) struct Reader<'a> {
    bucket: &'a Bucket,
    object: &'a Object,
    messages: mpsc::Receiver<Message>,
}

impl<'a> Reader<'a> {
    /// Passes over the records that the job has done.
    pub fn start(job: &Job<'_>, source: &'a Source, object: &'a Object) -> Result<Self, Stop> {
        let (sender, messages) = mpsc::channel(1);
        let parser = Parser {
            kind: job.record.kind,
            size: object.size,
            fetched: Cell::new(0),
            messages: sender,
        };
        let (owned, done) = (source.clone(), job.record.progress.records);
        let thread = thread::Builder::new().name("s3-reader".to_owned()).stack_size(STACK_BYTES);
        thread
            .spawn(move || parser.run(owned, done))
            .map_err(|error| broken(&error.to_string()))?;
        Ok(Self { bucket: &source.location.bucket, object, messages })
    }

    pub async fn next_batch(&mut self, job: &Job<'_>) -> Result<Batch, Stop> {
        loop {
            match self.messages.recv().await.ok_or_else(|| broken("it stopped early"))? {
                Message::Wanted(range, reply) => {
                    drop(reply.send(job.buckets.read(self.bucket, self.object, range).await?));
                }
                Message::Batch(batch) => return Ok(batch),
            }
        }
    }
}

fn broken(cause: &str) -> Failure {
    Failure::new("InternalServerError", format!("The reader of an object failed: {cause}"))
}

struct Parser {
    kind: Kind,
    size: u64,
    fetched: Cell<u64>,
    messages: mpsc::Sender<Message>,
}

impl Parser {
    fn run(self, source: Source, done: u64) {
        let mut batch = Batch::default();
        if let Err(Fault { line, cause }) = self.parse(source, done, &mut batch) {
            let error = Error::validation(format!("{cause}; the rest of the object is left out"));
            batch.records.push((Origin { line, item: None }, Err(error)));
        }
        (batch.is_last, batch.sizes.stored) = (true, self.size);
        drop(self.send(Message::Batch(batch)));
    }

    /// Sends each batch that fills up, and leaves the last in `batch`.
    fn parse(&self, source: Source, mut done: u64, batch: &mut Batch) -> Result<(), Fault> {
        let chunks = Chunks { parser: self, rest: Bytes::new() };
        let mut puts = Puts::open(chunks, source.syntax, source.compression)?;
        // A short row of CSV can be a large item, since the names are in the header.
        let (mut sent_up_to, mut item_bytes) = (0, 0);
        loop {
            let record = puts.next_record();
            batch.sizes = Sizes { stored: self.fetched.get(), uncompressed: puts.text_bytes() };
            let Some((line, put)) = record? else { return Ok(()) };
            if done > 0 {
                (done, sent_up_to) = (done - 1, puts.text_bytes());
                continue;
            }
            let intent = put.map_err(Error::validation).and_then(|put| self.intent(put));
            let item = intent.as_ref().ok().filter(|_| self.kind == Kind::Bulk).map(|intent| {
                let mut json = Vec::new();
                intent.attributes.write_json(&mut json);
                json
            });
            item_bytes += intent.as_ref().map_or(0, Intent::size);
            batch.records.push((Origin { line: Some(line), item }, intent));
            let bytes = item_bytes.max((puts.text_bytes() - sent_up_to) as usize);
            if batch.records.len() == BATCH_RECORDS || bytes >= BATCH_BYTES {
                (sent_up_to, item_bytes) = (puts.text_bytes(), 0);
                self.send(Message::Batch(std::mem::take(batch)))?;
            }
        }
    }

    fn intent(&self, put: Put) -> Result<Intent> {
        if self.kind == Kind::Import && put.condition_expression.is_some() {
            return Err(Error::validation("an import takes no ConditionExpression"));
        }
        let parameters = Parameters {
            names: put.expression_attribute_names,
            values: put.expression_attribute_values,
            condition_expression: put.condition_expression,
            ..Parameters::default()
        };
        let (attributes, compiled) = (put.item.check()?, parameters.compile(Operation::Put)?);
        let condition = compiled.condition;
        Ok(Intent { action: Action::Put, attributes, condition, old_on_failure: true })
    }

    fn send(&self, message: Message) -> io::Result<()> {
        self.messages.blocking_send(message).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

/// The bytes of the object.
struct Chunks<'a> {
    parser: &'a Parser,
    rest: Bytes,
}

impl Read for Chunks<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Parser { size, fetched, messages, .. } = self.parser;
        if messages.is_closed() {
            return Err(io::ErrorKind::BrokenPipe.into());
        } else if self.rest.is_empty() && fetched.get() < *size {
            let end = (fetched.get() + CHUNK_BYTES).min(*size);
            let (reply, chunk) = oneshot::channel();
            self.parser.send(Message::Wanted(fetched.replace(end)..end, reply))?;
            self.rest = chunk.blocking_recv().map_err(io::Error::other)?;
        }
        Buf::take(&mut self.rest, READ_BYTES_MAX).reader().read(buffer)
    }
}
