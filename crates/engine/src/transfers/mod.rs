//! Exports, imports and bulk puts: jobs that move items between a table and S3.
//!
//! A job begins with a change to the catalog, which reserves a hold for an export or a table for an
//! import. Then its [`Record`] is stored. Each job runs as a task of its own, so that a slow bucket
//! holds up no other background work, and notes in its record how far it has come. After a crash it
//! goes on from there, on whichever node runs the common jobs. Whatever it then repeats writes the
//! same items or the same objects again.

pub(crate) mod bulk;
pub(crate) mod description;
pub(crate) mod export;
pub(crate) mod import;
mod job;
mod load;
mod location;
mod output;
mod reader;
mod record;
mod report;
pub(crate) mod rows;
mod runner;
mod selection;
mod source;
mod start;

pub(crate) use record::{Kind, Record, Status};
pub(crate) use runner::Runner;

const NOT_CONFIGURED: &str = "This server has no S3 to export to or load from: start it with --s3-endpoint URL, or with --s3-dir DIR to keep the buckets in a local folder";
