//! A bulk put's report of the records that it did not write.
//!
//! Progress is saved only when no line is waiting, so a crash loses none.

use std::time::{Duration, Instant};

use statordb_model::{Error, ErrorKind, ObjectWriter, wire_enum};

use super::job::{Job, Stop};
use super::output::Output;
use super::reader::Origin;
use crate::buckets::Object;

/// Lines wait until there are this many bytes of them, or for this long.
const FILE_BYTES: usize = 8 << 20;
const WAIT_MAX: Duration = Duration::from_secs(1);

wire_enum! {
    pub(super) enum OutputType {
        Error = "ERROR",
        ConditionCheckFailure = "CONDITION_CHECK_FAILURE",
    }
}

pub(super) struct Report {
    pub output: Output,
    wanted: Vec<OutputType>,
    lines: Vec<u8>,
    count: usize,
    flushed: Instant,
}

impl Report {
    pub fn new(output: Output, wanted: Vec<OutputType>) -> Self {
        Self { output, wanted, lines: Vec::new(), count: 0, flushed: Instant::now() }
    }

    pub fn add(&mut self, object: &Object, origin: &Origin, error: &Error) {
        let kind = match error.kind() {
            ErrorKind::ConditionalCheckFailed => OutputType::ConditionCheckFailure,
            _ => OutputType::Error,
        };
        if !self.wanted.contains(&kind) {
            return;
        }
        let mut line = ObjectWriter::new(&mut self.lines);
        line.value("OutputType", &kind);
        line.value("S3Key", &object.key);
        line.optional("Line", origin.line);
        origin.item.iter().for_each(|item| line.raw("Item", item));
        error.write_reason(&mut line.object("Reason"));
        drop(line);
        self.lines.push(b'\n');
        self.count += 1;
    }

    pub async fn flush_if_due(&mut self, job: &mut Job<'_>) -> Result<(), Stop> {
        let can_wait = self.lines.len() < FILE_BYTES && self.flushed.elapsed() < WAIT_MAX;
        if self.count > 0 && can_wait { Ok(()) } else { self.flush(job).await }
    }

    /// Writes the lines that wait, and saves the job's progress.
    pub async fn flush(&mut self, job: &mut Job<'_>) -> Result<(), Stop> {
        self.flushed = Instant::now();
        let (lines, count) = (std::mem::take(&mut self.lines), std::mem::take(&mut self.count));
        match count {
            0 => job.save(None).await,
            _ => self.output.add_file(job, "json", count, move |out| out.write_all(&lines)).await,
        }
    }
}
