//! The signals that ask a server to stop.

use std::{future, io, thread};

use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;

pub struct Signals {
    runtime: Runtime,
    interrupt: Signal,
    terminate: Signal,
}

impl Signals {
    /// From now on they no longer end the process, but wait to be noticed.
    pub fn listen() -> io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_io().build()?;
        let context = runtime.enter();
        let (interrupt, terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        // Once this is caught, a limit on file size fails the write and does not end the process.
        drop(signal(SignalKind::from_raw(libc::SIGXFSZ))?);
        drop(context);
        Ok(Self { runtime, interrupt, terminate })
    }

    pub fn wait(self) {
        self.race(future::pending::<()>());
    }

    /// Also returns once `other` does, which runs on a thread of its own.
    pub fn wait_or(self, other: impl FnOnce() + Send + 'static) {
        let (sender, ended) = oneshot::channel();
        thread::spawn(move || {
            other();
            sender.send(())
        });
        self.race(ended);
    }

    fn race(mut self, other: impl Future) {
        self.runtime.block_on(async {
            tokio::select! {
                _ = self.interrupt.recv() => {}
                _ = self.terminate.recv() => {}
                _ = other => {}
            }
        });
    }
}
