//! Tests that need more than a list of requests: threads, restarts, or the command line.

mod backup_file;
mod bad_requests;
mod bench;
#[cfg(feature = "cluster")]
mod cluster;
mod command_line;
mod concurrency;
mod console;
mod durability;
mod exposure;
mod insight;
mod keyed;
mod large;
mod library;
mod overload;
mod partiql;
mod plan_command;
mod policies;
mod protocol;
mod regions;
mod s3;
mod support;
mod tags;
