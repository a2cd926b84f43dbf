//! The `statordb` command.

mod commands;
#[cfg(target_os = "linux")]
mod huge_pages;

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // Where this is not allowed, the only loss is a few megabytes.
    #[cfg(target_os = "linux")]
    drop(huge_pages::defer());
    commands::CommandLine::read().run().unwrap_or_else(|error| {
        eprintln!("statordb: {error}");
        ExitCode::FAILURE
    })
}
