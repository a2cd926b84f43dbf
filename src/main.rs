//! The `statordb` command.

mod commands;
#[cfg(target_os = "linux")]
mod huge_pages;

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // This comes before the flags are parsed, which alone would touch two more huge pages.
    // A local cluster's MongoDB servers would inherit it.
    #[cfg(target_os = "linux")]
    if std::env::args_os().nth(1).is_none_or(|subcommand| subcommand != "cluster") {
        // Where it is not allowed, the only loss is a few megabytes.
        drop(huge_pages::defer());
    }
    commands::CommandLine::read().run().unwrap_or_else(|error| {
        eprintln!("statordb: {error}");
        ExitCode::FAILURE
    })
}
