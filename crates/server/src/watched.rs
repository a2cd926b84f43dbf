//! Values that are read from files, and read again when the files change.

use std::fmt::Display;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::Mutex;

#[derive(Debug, thiserror::Error)]
#[error("cannot use {}: {cause}", path.display())]
pub struct FileError {
    path: PathBuf,
    cause: String,
}

impl FileError {
    pub fn new(path: &Path, cause: impl Display) -> Self {
        Self { path: path.to_owned(), cause: cause.to_string() }
    }
}

/// Changes whenever a file is written or replaced: its inode, size and time of last change.
type Stamp = Option<(u64, u64, i64, i64)>;
type Load<T> = fn(&[PathBuf]) -> Result<T, FileError>;

pub struct Watched<T> {
    paths: Vec<PathBuf>,
    load: Load<T>,
    stamps: Mutex<Vec<Stamp>>,
    value: ArcSwap<T>,
}

impl<T> Watched<T> {
    pub(crate) fn new(paths: Vec<PathBuf>, load: Load<T>) -> Result<Self, FileError> {
        let stamps = Mutex::new(stamps(&paths));
        let value = ArcSwap::from_pointee(load(&paths)?);
        Ok(Self { paths, load, stamps, value })
    }

    pub(crate) fn get(&self) -> Arc<T> {
        self.value.load_full()
    }

    /// For a value that nothing else refreshes.
    pub fn latest(&self) -> Arc<T> {
        self.refresh();
        self.get()
    }

    /// Files that cannot be used leave the value as it was.
    pub(crate) fn refresh(&self) {
        let current = stamps(&self.paths);
        if std::mem::replace(&mut *self.stamps.lock(), current.clone()) == current {
            return;
        }
        match (self.load)(&self.paths) {
            Ok(value) => {
                self.value.store(Arc::new(value));
                tracing::info!(file = %self.paths[0].display(), "reloaded");
            }
            Err(error) => tracing::error!(%error, "the file's earlier content stays in force"),
        }
    }
}

fn stamps(paths: &[PathBuf]) -> Vec<Stamp> {
    let stamp =
        |file: std::fs::Metadata| (file.ino(), file.size(), file.ctime(), file.ctime_nsec());
    paths.iter().map(|path| path.metadata().ok().map(stamp)).collect()
}
