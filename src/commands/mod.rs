//! The command line: a file for each subcommand.

mod advise;
mod archive;
mod backup;
mod bench;
mod check;
mod client;
#[cfg(feature = "cluster")]
mod cluster;
mod completions;
mod cost;
mod credentials;
mod demo;
mod dynamodb_local;
mod health;
mod keys;
mod patience;
mod plan;
mod prices;
mod regions;
mod rehearsal;
mod report;
mod reset;
mod restore;
mod s3;
mod serve;
mod signals;
mod traffic;
mod transfer;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// How a subcommand ends. An error is printed as one line.
pub type Outcome = Result<ExitCode, Box<dyn std::error::Error>>;

/// A DynamoDB you can run yourself. With no subcommand, it serves.
#[derive(Parser)]
#[command(name = "statordb", version, args_conflicts_with_subcommands = true)]
pub struct CommandLine {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    serve: serve::Arguments,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server
    Serve(Box<serve::Arguments>),
    /// Run two nodes on a sharded MongoDB cluster, all on this machine
    #[cfg(feature = "cluster")]
    Cluster(cluster::Arguments),
    /// Run a server with example designs and traffic, to look at in the console
    Demo(demo::Arguments),
    /// Make, list and revoke the keys that sign requests
    #[command(subcommand)]
    Keys(keys::Command),
    /// Price the traffic that a running server has seen
    Cost(cost::Arguments),
    /// Find the design mistakes in that traffic, and their fixes
    Advise(advise::Arguments),
    /// Price and check a design before any code exists
    Plan(plan::Arguments),
    /// Print the built-in price file, to edit and pass to --prices
    Prices,
    /// Empty the tables of a running server, or clear its meter
    Reset(reset::Arguments),
    /// Load items from JSON, CSV or Ion files, or create the tables of a template or a model
    Import(transfer::import::Arguments),
    /// Write a table's items as JSON, CSV or Ion
    Export(transfer::export::Arguments),
    /// Copy every table of a running server to a file, as of one moment
    Backup(backup::Arguments),
    /// Create the tables of a backup file, on a server or in a data folder
    Restore(restore::Arguments),
    /// Look for damage in a data folder
    Check(check::Arguments),
    /// Time this or any other DynamoDB endpoint, on tables of its own
    Bench(bench::Arguments),
    /// Succeed if the server on this machine takes writes
    Health(health::Arguments),
    /// Print the script that makes a shell complete these commands
    Completions { shell: clap_complete::Shell },
}

impl CommandLine {
    pub fn read() -> Self {
        Self::parse_from(dynamodb_local::translate(std::env::args_os()))
    }

    pub fn run(self) -> Outcome {
        match self.command.unwrap_or(Command::Serve(Box::new(self.serve))) {
            Command::Serve(arguments) => serve::run(*arguments),
            #[cfg(feature = "cluster")]
            Command::Cluster(arguments) => cluster::run(arguments),
            Command::Demo(arguments) => demo::run(arguments),
            Command::Keys(command) => keys::run(command),
            Command::Cost(arguments) => cost::run(arguments),
            Command::Advise(arguments) => advise::run(arguments),
            Command::Plan(arguments) => plan::run(arguments),
            Command::Prices => prices::run(),
            Command::Reset(arguments) => reset::run(arguments),
            Command::Import(arguments) => transfer::import::run(arguments),
            Command::Export(arguments) => transfer::export::run(&arguments),
            Command::Backup(arguments) => backup::run(arguments),
            Command::Restore(arguments) => restore::run(arguments),
            Command::Check(arguments) => check::run(arguments),
            Command::Bench(arguments) => bench::run(&arguments),
            Command::Health(arguments) => health::run(&arguments),
            Command::Completions { shell } => completions::run(shell),
        }
    }
}
