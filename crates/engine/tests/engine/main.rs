//! Tests that move the clock or step the background jobs.

mod backfill;
mod backups;
mod bank;
mod check;
mod compatibility;
mod durability;
mod fairness;
mod limits;
mod model;
mod rehearsal;
mod replication;
mod segments;
mod spy;
mod streams;
mod support;
mod tables;
mod time_to_live;
mod tokens;
mod transfers;
mod vectors;
