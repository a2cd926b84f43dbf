//! `statordb import`, `statordb export` and `serve --init`. They use only DynamoDB's own
//! operations, so they work against any endpoint.

pub mod api;
mod batches;
pub mod export;
pub mod import;
pub mod init;
mod load;
pub mod progress;
pub mod tables;

use std::error::Error;
use std::fmt::Display;
use std::path::Path;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use statordb_insight::text::printable;
use statordb_transfer::{Fault, Format};

type Fallible<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

/// Stands for standard input or output.
const STANDARD_STREAM: &str = "-";
const PARALLEL_MAX: i64 = 64;

fn format_parser() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(Format::NAMES.map(|(name, _)| name)).try_map(|given| {
        let found = Format::NAMES.into_iter().find(|(name, _)| *name == given);
        found.map(|(_, format)| format).ok_or("unknown format")
    })
}

/// `FILE:LINE: message`, which editors follow.
fn located(path: &Path, line: Option<u64>, message: impl Display) -> String {
    let line = line.map(|line| format!(":{line}")).unwrap_or_default();
    printable(&format!("{}{line}: {message}", path.display()))
}

fn in_file(path: &Path, fault: impl Into<Fault>) -> String {
    let Fault { line, cause } = fault.into();
    located(path, line, cause)
}
