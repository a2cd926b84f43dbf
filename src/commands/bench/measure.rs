//! Times one workload.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use fastrand::Rng;
use futures_util::TryStreamExt;
use futures_util::stream::FuturesUnordered;

use super::connection::Connection;
use super::data::Data;
use super::requests::{Draw, Kind, has_unprocessed};
use super::tally::{Measured, Tally};
use super::workloads::{Traffic, Workload};
use super::{Fallible, Run, cycle};
use crate::commands::client::CallError;

const WARM_UP_MAX: Duration = Duration::from_secs(1);
/// The warm-up signs as it goes, so the timed run can be this much faster.
const PREPARED_MARGIN: f64 = 1.6;
const PREPARED_BYTES_MAX: usize = 512 << 20;
/// Servers refuse a signature that is more than a few minutes old.
const PREPARED_AGE_MAX: Duration = Duration::from_mins(4);
/// For each kind of request, spread evenly over the run.
const SAMPLES: u32 = 100;
const SAMPLE_BYTES_MAX: usize = 64 << 20;
const EXCERPT_BYTES: usize = 200;

pub async fn workload(run: &Run<'_>, workload: &Workload) -> Fallible<Measured> {
    if matches!(workload.traffic, Traffic::Cycle) {
        return cycle::measure(run).await;
    }
    let kinds = workload.kinds();
    let warm_up = (run.duration / 10).min(WARM_UP_MAX);
    let warm = timed(Supply::new(run, &kinds, &format!("warm {}", workload.name)), warm_up).await?;
    let successes: u64 = warm.parts.iter().map(|(_, tally)| tally.successes()).sum();
    let expected = successes as f64 * run.duration.div_duration_f64(warm.elapsed);
    let mut supply = Supply::new(run, &kinds, workload.name);
    supply.prepare((expected * PREPARED_MARGIN) as usize)?;
    timed(supply, run.duration).await
}

impl Run<'_> {
    /// Opens the connections, then runs `work` on each. Gives the time that the work took.
    pub async fn on_each_connection(
        &self,
        work: impl AsyncFn(Connection<'_>, Instant) -> Fallible,
    ) -> Fallible<Duration> {
        let opening = (0..self.connections).map(|_| Connection::open(self.endpoint));
        let open: Vec<_> = FuturesUnordered::from_iter(opening).try_collect().await?;
        let start = Instant::now();
        let working = open.into_iter().map(|connection| work(connection, start));
        FuturesUnordered::from_iter(working).try_collect::<()>().await?;
        self.patience.go_on()?;
        Ok(start.elapsed())
    }

    /// After an interrupt each connection finishes its request, so that none outlasts the cleanup.
    pub fn goes_on(&self) -> bool {
        self.patience.go_on().is_ok()
    }
}

async fn timed(supply: Supply<'_>, duration: Duration) -> Fallible<Measured> {
    let (run, kinds, prepared) = (supply.run, supply.kinds, supply.prepared.len());
    let answers = RefCell::new(Vec::from_iter(kinds.iter().map(|_| Answers::default())));
    let supply = RefCell::new(supply);
    let work = async |mut connection: Connection<'_>, start: Instant| {
        let mut now = start;
        while now - start < duration && run.goes_on() {
            let Request { kind, number, wire } = supply.borrow_mut().next(now)?;
            let operation = kinds[kind].1.operation;
            let sent = Instant::now();
            let answer = connection.exchange(operation, &wire).await;
            now = Instant::now();
            let answers = &mut answers.borrow_mut()[kind];
            if let Some(body) = answers.count(operation, answer, now - sent) {
                answers.sample(number, body, (now - start).div_duration_f64(duration));
            }
        }
        Ok(())
    };
    let elapsed = run.on_each_connection(work).await?;

    let mut parts = BTreeMap::<_, Tally>::new();
    for ((name, kind), answers) in kinds.iter().zip(answers.into_inner()) {
        parts.entry(*name).or_default().add(&answers.checked(&run.data, kind));
    }
    let sent: u64 = parts.values().map(|tally| tally.successes() + tally.errors).sum();
    let signed_ahead = (prepared as f64 / sent as f64).min(1.0);
    Ok(Measured { elapsed, parts: Vec::from_iter(parts), signed_ahead })
}

struct Request {
    /// A position in the workload's kinds.
    kind: usize,
    number: u64,
    wire: Vec<u8>,
}

/// The endless sequence of a workload's requests. None is sent twice: once the prepared ones run
/// out, the rest are made as they are needed.
struct Supply<'a> {
    run: &'a Run<'a>,
    kinds: &'a [(&'static str, &'a Kind)],
    rng: Rng,
    made: usize,
    prepared: VecDeque<Request>,
    stale_at: Instant,
}

impl<'a> Supply<'a> {
    fn new(run: &'a Run<'a>, kinds: &'a [(&'static str, &'a Kind)], purpose: &str) -> Self {
        let rng = Data { seed: run.request_seed, ..run.data }.rng(purpose);
        let stale_at = Instant::now() + PREPARED_AGE_MAX;
        Self { run, kinds, rng, made: 0, prepared: VecDeque::new(), stale_at }
    }

    fn prepare(&mut self, count: usize) -> Fallible {
        let mut bytes = 0;
        while self.made < count && bytes < PREPARED_BYTES_MAX && self.run.goes_on() {
            let request = self.make()?;
            bytes += size_of::<Request>() + request.wire.len();
            self.prepared.push_back(request);
        }
        Ok(())
    }

    fn next(&mut self, now: Instant) -> Fallible<Request> {
        match self.prepared.pop_front() {
            Some(request) if now < self.stale_at => Ok(request),
            _ => self.make(),
        }
    }

    fn make(&mut self) -> Fallible<Request> {
        let kind = self.made % self.kinds.len();
        self.made += 1;
        let (Kind { operation, table, body, .. }, data) = (self.kinds[kind].1, &self.run.data);
        let (number, table_name) =
            (self.rng.u64(..data.count(*table)), self.run.tables.name(*table));
        let body = body(&mut Draw { data, table: *table, table_name, number, rng: &mut self.rng });
        Ok(Request { kind, number, wire: self.run.endpoint.request(operation, &body)? })
    }
}

/// The answers to one kind of request.
#[derive(Default)]
struct Answers {
    tally: Tally,
    /// Each with the number of its item. Parsing them at once would delay the other connections.
    samples: Vec<(u64, Vec<u8>)>,
    sample_bytes: usize,
}

impl Answers {
    /// Gives the body of a success.
    fn count<'a>(
        &mut self,
        operation: &str,
        answer: Result<&'a [u8], CallError>,
        latency: Duration,
    ) -> Option<&'a [u8]> {
        match answer {
            Err(error) => self.tally.fail(error),
            Ok(body) if has_unprocessed(operation, body) => {
                self.tally.fail("part of a batch was not processed");
            }
            Ok(body) => {
                self.tally.succeed(latency);
                return Some(body);
            }
        }
        None
    }

    /// `progress` is the share of the run that has passed.
    fn sample(&mut self, number: u64, body: &[u8], progress: f64) {
        let is_due = self.samples.len() as f64 <= progress.min(1.0) * f64::from(SAMPLES);
        if is_due && self.sample_bytes < SAMPLE_BYTES_MAX {
            self.sample_bytes += body.len();
            self.samples.push((number, body.to_vec()));
        }
    }

    fn checked(mut self, data: &Data, kind: &Kind) -> Tally {
        for (number, body) in &self.samples {
            let answer = serde_json::from_slice(body).unwrap_or_default();
            if !(kind.is_right)(data, *number, &answer) {
                let excerpt = String::from_utf8_lossy(&body[..body.len().min(EXCERPT_BYTES)]);
                self.tally.fail(format_args!("a wrong answer about item {number}: {excerpt}"));
            }
        }
        self.tally
    }
}
