//! The figures of a run, as text or JSON.

use std::fmt;
use std::time::Duration;

use serde::Serialize;
use statordb_insight::text::{TextTable, counted, number, printable};

use super::Fallible;
use super::data::{Data, Table};
use super::tally::{Measured, Tally};

#[derive(Serialize)]
pub struct Results {
    #[serde(flatten)]
    data: Data,
    connections: usize,
    seconds: f64,
    loads: Vec<Load>,
    /// The rows of one workload are together, in the order of the endpoints.
    results: Vec<Row>,
}

#[derive(Serialize)]
struct Load {
    endpoint: String,
    table: Table,
    items: u64,
    seconds: f64,
}

#[derive(Serialize)]
struct Row {
    workload: String,
    endpoint: String,
    successes: u64,
    per_second: f64,
    p50_ms: Option<f64>,
    p99_ms: Option<f64>,
    p999_ms: Option<f64>,
    /// The first endpoint's rate over this one's, if neither had an error.
    ratio: Option<f64>,
    errors: u64,
    first_error: Option<String>,
    signed_ahead: f64,
}

impl Results {
    pub fn new(data: Data, connections: usize, duration: Duration) -> Self {
        let seconds = duration.as_secs_f64();
        Self { data, connections, seconds, loads: Vec::new(), results: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.results.is_empty()
    }

    pub fn add_load(&mut self, endpoint: &str, table: Table, took: Duration) {
        let (items, seconds) = (self.data.count(table), took.as_secs_f64());
        self.loads.push(Load { endpoint: endpoint.to_owned(), table, items, seconds });
    }

    pub fn add(&mut self, endpoint: &str, workload: &str, measured: &Measured) {
        let mut whole = Tally::default();
        measured.parts.iter().for_each(|(_, tally)| whole.add(tally));
        self.add_row(endpoint, workload.to_owned(), &whole, measured);
        for (part, tally) in measured.parts.iter().filter(|(part, _)| !part.is_empty()) {
            self.add_row(endpoint, format!("{workload}/{part}"), tally, measured);
        }
    }

    fn add_row(&mut self, endpoint: &str, workload: String, tally: &Tally, measured: &Measured) {
        let per_second = tally.successes() as f64 / measured.elapsed.as_secs_f64();
        let first = self.results.iter().find(|row| row.workload == workload);
        let first = first.filter(|first| first.errors + tally.errors == 0 && per_second > 0.0);
        let last = self.results.iter().rposition(|row| row.workload == workload);
        let row = Row {
            workload,
            endpoint: endpoint.to_owned(),
            successes: tally.successes(),
            per_second,
            p50_ms: tally.milliseconds(0.5),
            p99_ms: tally.milliseconds(0.99),
            p999_ms: tally.milliseconds(0.999),
            ratio: first.map(|first| first.per_second / per_second),
            errors: tally.errors,
            first_error: tally.first_error.clone(),
            signed_ahead: measured.signed_ahead,
        };
        self.results.insert(last.map_or(self.results.len(), |last| last + 1), row);
    }

    pub fn verdict(&self) -> Fallible {
        let wholes = self.results.iter().filter(|row| !row.workload.contains('/'));
        match wholes.map(|row| row.errors).sum::<u64>() {
            0 => Ok(()),
            errors => Err(format!("{} failed", counted(errors as f64, "request")).into()),
        }
    }
}

impl fmt::Display for Results {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            out,
            "{} of about {} bytes, {}, {} s a workload, seed {}\n",
            counted(self.data.items as f64, "item"),
            self.data.item_bytes,
            counted(self.connections as f64, "connection"),
            self.seconds,
            self.data.seed
        )?;
        let mut figures = vec!["Per second", "p50 ms", "p99 ms", "p99.9 ms", "Errors"];
        figures.extend(self.results.iter().find_map(|row| row.ratio).map(|_| "Ratio"));
        let mut table = TextTable::new(&["Workload", "Endpoint"], &figures);
        self.results.iter().for_each(|row| table.row(row.cells()));
        writeln!(out, "{}", table.render())?;
        for Row { workload, endpoint, first_error, .. } in &self.results {
            if let Some(error) = first_error {
                writeln!(out, "\n{}", printable(&format!("{workload} on {endpoint}: {error}")))?;
            }
        }
        Ok(())
    }
}

impl Row {
    fn cells(&self) -> Vec<String> {
        let rate = if self.per_second < 100.0 { self.per_second } else { self.per_second.round() };
        let mut cells = vec![self.workload.clone(), self.endpoint.clone(), number(rate)];
        let latencies = [self.p50_ms, self.p99_ms, self.p999_ms];
        cells.extend(latencies.map(|ms| ms.map(|ms| format!("{ms:.2}")).unwrap_or_default()));
        cells.push(number(self.errors as f64));
        cells.extend(self.ratio.map(|ratio| format!("{ratio:.1}x")));
        cells
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two seconds, in which the successes took 1, 2, 3... microseconds.
    fn measured(successes: u64, errors: u64) -> Measured {
        let mut tally = Tally::default();
        (1..=successes).for_each(|latency| tally.succeed(Duration::from_micros(latency)));
        (0..errors).for_each(|error| tally.fail(format_args!("error {error}")));
        Measured { elapsed: Duration::from_secs(2), parts: vec![("", tally)], signed_ahead: 1.0 }
    }

    #[test]
    fn errors_are_not_timed_and_take_away_the_ratio() {
        let data = Data { items: 100, item_bytes: 300, seed: 1 };
        let mut results = Results::new(data, 1, Duration::from_secs(2));
        results.add("a", "get", &measured(2000, 0));
        results.add("a", "put", &measured(2000, 0));
        results.add("b", "get", &measured(500, 0));
        assert!(results.verdict().is_ok());
        results.add("b", "put", &measured(0, 2));
        let rows = Vec::from_iter(results.results.iter().map(|row| row.cells().join("|")));
        let expected = [
            "get|a|1,000|1.00|1.98|2.00|0",
            "get|b|250|0.25|0.49|0.50|0|4.0x",
            "put|a|1,000|1.00|1.98|2.00|0",
            "put|b|0||||2",
        ];
        assert_eq!(rows, expected);
        assert!(results.to_string().ends_with("put on b: error 0\n"));
        assert_eq!(results.verdict().unwrap_err().to_string(), "2 requests failed");
    }
}
