//! The `statordb` command.

mod commands;

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    commands::CommandLine::read().run().unwrap_or_else(|error| {
        eprintln!("statordb: {error}");
        ExitCode::FAILURE
    })
}
