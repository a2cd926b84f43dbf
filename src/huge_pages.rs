//! Keeps a small server off huge pages.
//!
//! The allocator asks Linux for 2 MB pages. They make a server with much data a fifth faster, but
//! they would quadruple the heap of one that holds next to nothing.

use std::time::Duration;
use std::{fs, io, thread};

use rustix::thread::{disable_transparent_huge_pages, transparent_huge_pages_are_disabled};

const SMALL_BYTES_MAX: usize = 16 << 20;
const CHECK_INTERVAL: Duration = Duration::from_millis(250);

/// Turns them off until the process has grown. If they were off already, they stay so.
/// Child processes would inherit the setting.
pub fn defer() -> io::Result<()> {
    if !transparent_huge_pages_are_disabled()? {
        disable_transparent_huge_pages(true)?;
        thread::Builder::new().name("huge-pages".into()).spawn(|| {
            while private_bytes().is_some_and(|bytes| bytes < SMALL_BYTES_MAX) {
                thread::sleep(CHECK_INTERVAL);
            }
            disable_transparent_huge_pages(false)
        })?;
    }
    Ok(())
}

/// What is resident, less the pages of files such as the program itself.
fn private_bytes() -> Option<usize> {
    let sizes = fs::read_to_string("/proc/self/statm").ok()?;
    let pages = |field| sizes.split(' ').nth(field)?.parse::<usize>().ok();
    Some(pages(1)?.saturating_sub(pages(2)?) * rustix::param::page_size())
}
