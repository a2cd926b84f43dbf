//! Counts what the server does, and writes it in Prometheus's text format.

use std::fmt::{self, Display, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use statordb_engine::{LinkStatus, TARGETS};
use statordb_model::{ErrorKind, WireEnum};

/// The upper bounds of the latency histogram's buckets, before the one that has none.
const BUCKET_MICROSECONDS: [u64; 13] =
    [25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 25_000, 100_000, 500_000, 2_500_000];
/// Stands for every target that is not an operation, so that no client can make up labels.
const UNKNOWN: &str = "Unknown";

#[derive(Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Ordering::Relaxed);
    }

    fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

pub(crate) struct Operation {
    target: &'static str,
    pub name: &'static str,
    buckets: [Counter; BUCKET_MICROSECONDS.len() + 1],
    nanoseconds: Counter,
    /// In the order of `ErrorKind::ALL`.
    errors: Vec<Counter>,
}

impl Operation {
    fn new(target: &'static str) -> Self {
        Self {
            target,
            name: target.split_once('.').map_or(UNKNOWN, |(_, name)| name),
            buckets: Default::default(),
            nanoseconds: Counter::default(),
            errors: ErrorKind::ALL.iter().map(|_| Counter::default()).collect(),
        }
    }

    pub fn record(&self, took: Duration, error: Option<ErrorKind>) {
        let nanoseconds = took.as_nanos() as u64;
        let passed = BUCKET_MICROSECONDS.iter().take_while(|bound| **bound * 1000 < nanoseconds);
        self.buckets[passed.count()].add(1);
        self.nanoseconds.add(nanoseconds);
        if let Some(kind) = error {
            self.errors[kind as usize].add(1);
        }
    }

    fn write_histogram(&self, out: &mut String) -> fmt::Result {
        let (metric, name) = ("statordb_request_duration_seconds", self.name);
        let bounds = BUCKET_MICROSECONDS.iter().map(|bound| (*bound as f64 / 1e6).to_string());
        let mut count = 0;
        for (bucket, bound) in self.buckets.iter().zip(bounds.chain(["+Inf".to_owned()])) {
            count += bucket.get();
            writeln!(out, "{metric}_bucket{{operation=\"{name}\",le=\"{bound}\"}} {count}")?;
        }
        let seconds = self.nanoseconds.get() as f64 / 1e9;
        writeln!(out, "{metric}_sum{{operation=\"{name}\"}} {seconds}")?;
        writeln!(out, "{metric}_count{{operation=\"{name}\"}} {count}")
    }
}

/// What is measured at the moment of a scrape.
pub(crate) struct Gauges {
    pub healthy: bool,
    pub connections: usize,
    pub request_memory_bytes: usize,
    pub links: Vec<LinkStatus>,
}

pub(crate) struct Metrics {
    /// In the order of [`search_key`], so the first is the one with no target.
    operations: Vec<Operation>,
    pub refused_connections: Counter,
    pub timed_out_connections: Counter,
}

impl Metrics {
    pub fn new() -> Self {
        let mut operations =
            Vec::from_iter(TARGETS.iter().chain(&[""]).copied().map(Operation::new));
        operations.sort_unstable_by_key(|operation| search_key(operation.target));
        Self {
            operations,
            refused_connections: Counter::default(),
            timed_out_connections: Counter::default(),
        }
    }

    pub fn operation(&self, target: &str) -> &Operation {
        let found = self
            .operations
            .binary_search_by_key(&search_key(target), |known| search_key(known.target));
        &self.operations[found.unwrap_or(0)]
    }

    pub fn render(&self, gauges: &Gauges) -> String {
        let mut out = String::new();
        self.write_totals(gauges, &mut out)
            .and_then(|()| self.write_operations(&mut out))
            .and_then(|()| write_links(&gauges.links, &mut out))
            .expect("writing to a string cannot fail");
        out
    }

    fn write_totals(&self, gauges: &Gauges, out: &mut String) -> fmt::Result {
        let mut single = |name: &str, help: &str, value: &dyn Display| {
            describe(out, name, if name.ends_with("_total") { "counter" } else { "gauge" }, help)?;
            writeln!(out, "{name} {value}")
        };
        single("statordb_healthy", "1 while writes are taken.", &u8::from(gauges.healthy))?;
        single("statordb_connections", "Open connections.", &gauges.connections)?;
        single(
            "statordb_connections_refused_total",
            "Connections that came when --max-connections were open.",
            &self.refused_connections.get(),
        )?;
        single(
            "statordb_connections_timed_out_total",
            "Connections closed for being idle or slow.",
            &self.timed_out_connections.get(),
        )?;
        single(
            "statordb_request_memory_bytes",
            "Memory counted against --request-memory.",
            &gauges.request_memory_bytes,
        )?;
        resident_bytes().map_or(Ok(()), |bytes| {
            single("process_resident_memory_bytes", "Resident memory size in bytes.", &bytes)
        })
    }

    fn write_operations(&self, out: &mut String) -> fmt::Result {
        let help = "Time from a request's head to its reply.";
        describe(out, "statordb_request_duration_seconds", "histogram", help)?;
        for operation in &self.operations {
            if operation.buckets.iter().any(|bucket| bucket.get() > 0) {
                operation.write_histogram(out)?;
            }
        }
        let metric = "statordb_request_errors_total";
        describe(out, metric, "counter", "Requests answered with an error.")?;
        for Operation { name, errors, .. } in &self.operations {
            let counts = ErrorKind::ALL.iter().zip(errors.iter().map(Counter::get));
            for (kind, count) in counts.filter(|(_, count)| *count > 0) {
                writeln!(out, "{metric}{{operation=\"{name}\",error=\"{kind}\"}} {count}")?;
            }
        }
        Ok(())
    }
}

fn write_links(links: &[LinkStatus], out: &mut String) -> fmt::Result {
    let mut each = |metric: &str, help: &str, value: fn(&LinkStatus) -> f64| {
        links.first().map_or(Ok(()), |_| describe(out, metric, "gauge", help))?;
        links.iter().try_for_each(|link| {
            let (table, region) = (&link.table_name, &link.region_name);
            writeln!(out, "{metric}{{table=\"{table}\",region=\"{region}\"}} {}", value(link))
        })
    };
    let help = "The age of the oldest write that the region has not acknowledged.";
    each("statordb_replication_lag_seconds", help, |link| link.lag_seconds)?;
    let help = "0 while attempts to send to the region fail.";
    each("statordb_replication_up", help, |link| link.failure.is_none().into())?;
    let help = "1 while all of the table's items are being sent to the region.";
    each("statordb_replication_copying", help, |link| link.copied_percent.is_some().into())
}

/// Targets share long prefixes, so their lengths tell most of them apart sooner.
fn search_key(target: &str) -> (usize, &str) {
    (target.len(), target)
}

fn describe(out: &mut String, name: &str, kind: &str, help: &str) -> fmt::Result {
    writeln!(out, "# HELP {name} {help}\n# TYPE {name} {kind}")
}

/// Known on Linux only.
fn resident_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
}
