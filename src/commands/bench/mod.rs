//! `statordb bench`: times any DynamoDB endpoint on tables of its own.
//!
//! Each connection sends a request, waits for the answer and sends the next. One thread drives
//! them all, so the work that can be done off the clock is: requests are signed beforehand, and
//! the sampled answers are parsed afterwards.

mod connection;
mod cycle;
mod data;
mod endpoint;
mod load;
mod measure;
mod requests;
mod results;
mod tables;
mod tally;
mod workloads;

use std::error::Error;
use std::time::Duration;

use clap::builder::{PossibleValue, PossibleValuesParser};
use clap::value_parser;
use statordb_insight::text::counted;

use self::data::{Data, PER_PARTITION};
use self::endpoint::Endpoint;
use self::results::Results;
use self::tables::Tables;
use self::workloads::{WORKLOADS, Workload};
use super::patience::Patience;
use super::{Outcome, report};

type Fallible<T = ()> = Result<T, Box<dyn Error>>;

const SECONDS_MAX: f64 = 86_400.0;

#[derive(clap::Args)]
pub struct Arguments {
    /// The server; repeat it to compare several [env: AWS_ENDPOINT_URL_DYNAMODB, AWS_ENDPOINT_URL] [default: http://127.0.0.1:8000]
    #[arg(long, value_name = "[NAME=]URL")]
    endpoint_url: Vec<String>,
    /// Allow an endpoint that is not on this machine. AWS bills every request
    #[arg(long)]
    allow_remote: bool,
    /// Run only these workloads, separated by commas
    #[arg(long, value_name = "WORKLOADS", value_delimiter = ',', value_parser = workload_names())]
    only: Vec<String>,
    /// The items in a table, a multiple of 50
    #[arg(long, value_name = "COUNT", default_value = "100000", value_parser = items)]
    items: u64,
    /// About how large an item is
    #[arg(long, value_name = "BYTES", default_value = "300", value_parser = value_parser!(u32).range(100..=100_000))]
    item_bytes: u32,
    /// The requests under way at once
    #[arg(long, value_name = "COUNT", default_value = "64", value_parser = value_parser!(u16).range(1..=1000))]
    connections: u16,
    /// How long each workload is timed
    #[arg(long, default_value = "3", value_parser = seconds)]
    seconds: Duration,
    /// Decides the items and, without --keep, the requests
    #[arg(long, value_name = "NUMBER", default_value = "1")]
    seed: u64,
    /// Keep the loaded tables under this name, and use those that an earlier run kept
    #[arg(long, value_name = "NAME", value_parser = tables::set_name)]
    keep: Option<String>,
    /// Delete the tables kept under this name, and time nothing
    #[arg(long, value_name = "NAME", value_parser = tables::set_name, conflicts_with_all = ["keep", "only", "json"])]
    remove: Option<String>,
    /// Print JSON instead of text
    #[arg(long)]
    json: bool,
}

fn workload_names() -> PossibleValuesParser {
    let describe = |workload: &Workload| PossibleValue::new(workload.name).help(workload.about);
    PossibleValuesParser::new(WORKLOADS.iter().map(describe))
}

fn items(text: &str) -> Result<u64, &'static str> {
    let fits = |count: &u64| *count >= 2 * PER_PARTITION && count.is_multiple_of(PER_PARTITION);
    text.parse().ok().filter(fits).ok_or("it must be a multiple of 50, and at least 100")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=SECONDS_MAX).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("it must be a number from 0.001 to 86400")
}

/// What every step of a run against one endpoint needs.
struct Run<'a> {
    endpoint: &'a Endpoint,
    tables: &'a Tables<'a>,
    data: Data,
    /// Decides the timed requests.
    request_seed: u64,
    connections: usize,
    duration: Duration,
    patience: &'a Patience,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let endpoints = Endpoint::all(&arguments.endpoint_url, arguments.allow_remote)?;
    if let Some(name) = &arguments.remove {
        let removed = endpoints.iter().map(|endpoint| tables::remove_set(&endpoint.client, name));
        let removed: usize = removed.sum::<Fallible<_>>()?;
        return report::print(format!("Deleted {}.\n", counted(removed as f64, "table")));
    }
    let Arguments { items, item_bytes, seed, .. } = *arguments;
    let data = Data { items, item_bytes: item_bytes as usize, seed };
    let patience = Patience::new()?;
    let sets =
        endpoints.iter().map(|each| Tables::new(&each.client, arguments.keep.as_deref(), data));
    let sets: Vec<_> = sets.collect::<Fallible<_>>()?;

    let (connections, duration) = (arguments.connections.into(), arguments.seconds);
    // Kept tables hold what earlier runs wrote, and a server may skip a write that changes nothing.
    let request_seed = if arguments.keep.is_some() { fastrand::u64(..) } else { seed };
    let mut results = Results::new(data, connections, duration);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let timed = endpoints.iter().zip(&sets).try_for_each(|(endpoint, tables)| {
        let patience = &patience;
        let run = Run { endpoint, tables, data, request_seed, connections, duration, patience };
        runtime.block_on(run.workloads(&arguments.only, &mut results))
    });
    // Only now, so that a server which is emptying tables does not slow the next one.
    let removals = Vec::from_iter(sets.iter().map(Tables::remove));

    let printed = match (arguments.json, results.is_empty()) {
        (_, true) => Ok(std::process::ExitCode::SUCCESS),
        (true, _) => report::print_json(&results),
        (false, _) => report::print(&results),
    };
    let failures = [timed].into_iter().chain(removals).chain([results.verdict()]);
    let failures = Vec::from_iter(failures.filter_map(|outcome| Some(outcome.err()?.to_string())));
    if failures.is_empty() { printed } else { Err(failures.join("; ").into()) }
}

impl Run<'_> {
    async fn workloads(&self, only: &[String], results: &mut Results) -> Fallible {
        let is_chosen = |name| only.is_empty() || only.iter().any(|chosen| chosen == name);
        let chosen = Vec::from_iter(WORKLOADS.iter().filter(|each| is_chosen(each.name)));
        for table in data::Table::ALL {
            if chosen.iter().any(|workload| workload.needs(table))
                && let Some(took) = load::fill(self, table).await?
            {
                results.add_load(&self.endpoint.name, table, took);
            }
        }
        for workload in chosen {
            let measured = measure::workload(self, workload).await?;
            results.add(&self.endpoint.name, workload.name, &measured);
        }
        Ok(())
    }
}
