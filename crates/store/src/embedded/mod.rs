//! The embedded store: one process, one writer, and readers that never wait for it.
//!
//! A commit appends its rows to a journal, syncs that once, and publishes a new [`Snapshot`] in
//! which they overlay the tree (redb). Now and then a checkpoint moves the overlay into the tree,
//! in key order and beside the writer. Committing to the tree itself would rewrite two scattered
//! pages for each row, where the journal takes one sequential write for a whole batch.
//!
//! In memory there is no journal and no tree: the overlay is the data.

mod batch;
mod check;
mod disk;
mod durable;
mod folder;
mod frame;
mod handle;
mod journal;
mod pace;
mod row;
mod scratch;
mod snapshot;
mod tree;
mod view;
mod writer;

use std::hash::{BuildHasher, RandomState};
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use arc_swap::ArcSwap;
use async_trait::async_trait;

pub use check::CheckReport;
pub use disk::{Disk, DiskFile};
pub use folder::{FORMAT_VERSION, OpenError};

use crate::{
    Consistency, Group, KeyRange, Result, SPACE_BYTES, Store, StoreError, Tally, VisitRow,
    VisitValue,
};
use durable::Durable;
use handle::Handle;
use snapshot::{Found, Snapshot};
use writer::Writer;

#[derive(Clone, Debug)]
pub struct EmbeddedOptions {
    /// The most memory that the tree's pages take.
    pub cache_bytes: usize,
    /// The overlay's size at which a checkpoint starts. Two overlays can be in memory at once:
    /// as the second fills, writes slow down, and at last wait for the checkpoint of the first.
    pub checkpoint_bytes: usize,
    /// The most that waiting writes hold, where a group counts for its [`Group::held_bytes`] and
    /// 4 KiB. Writes beyond that are refused with [`StoreError::Unavailable`].
    pub queue_bytes: usize,
    /// Whether commits and checkpoints have threads of their own. Without, they run inside
    /// `write`, so that the same calls always make the same I/O. So does recovery from a failure,
    /// and a `write` of no groups is enough for that.
    pub threaded: bool,
    /// Keys the journal's checksums, so that no stored value can pass for a record.
    pub seed: u64,
}

impl Default for EmbeddedOptions {
    fn default() -> Self {
        Self::with_cache(256 << 20)
    }
}

impl EmbeddedOptions {
    /// A larger overlay rewrites each page for more rows at once, but takes longer to replay.
    pub fn with_cache(cache_bytes: usize) -> Self {
        Self {
            cache_bytes,
            checkpoint_bytes: (cache_bytes / 4).clamp(8 << 20, 64 << 20),
            queue_bytes: 256 << 20,
            threaded: true,
            seed: RandomState::new().hash_one(0),
        }
    }
}

pub struct Embedded {
    published: Arc<ArcSwap<Snapshot>>,
    writer: Handle,
}

impl Embedded {
    pub fn in_memory() -> Self {
        Self::without_journal(Snapshot::default())
    }

    fn without_journal(snapshot: Snapshot) -> Self {
        let writer = Writer::new(snapshot, None);
        Self { published: writer.published(), writer: Handle::inline(writer) }
    }

    /// Opens a data folder, or makes one. No other process can open it meanwhile.
    pub fn open(path: &Path, options: &EmbeddedOptions) -> std::result::Result<Self, OpenError> {
        let folder = folder::Folder::open(path)?;
        Self::on_disk(Arc::new(folder), options)
            .map_err(|cause| OpenError::Store { path: path.to_owned(), cause })
    }

    /// Opens the store on any disk, such as a simulated one.
    pub fn on_disk(disk: Arc<dyn Disk>, options: &EmbeddedOptions) -> Result<Self> {
        let (durable, snapshot) = Durable::open(disk, options.clone())?;
        let writer = Writer::new(snapshot, Some(durable));
        let published = writer.published();
        let writer = if options.threaded {
            Handle::spawn(writer, options.queue_bytes)?
        } else {
            Handle::inline(writer)
        };
        Ok(Self { published, writer })
    }

    /// Verifies a data folder that no server has open: the journal, every page of the tree, every
    /// row and every tally. It changes nothing, even in a folder that a crash left.
    pub fn check(path: &Path) -> std::result::Result<CheckReport, OpenError> {
        Self::inspect(path, drop)
    }

    /// [`Self::check`], which also lends the rows to `read` if they can be reached at all. What
    /// `read` writes stays in memory.
    pub fn inspect(
        path: &Path,
        read: impl FnOnce(Arc<dyn Store>),
    ) -> std::result::Result<CheckReport, OpenError> {
        let lend = |snapshot| read(Arc::new(Self::without_journal(snapshot)));
        check::check(&folder::ReadOnlyFolder::open(path)?, lend)
            .map_err(|cause| OpenError::Store { path: path.to_owned(), cause })
    }

    /// [`Self::check`] for any disk.
    pub fn check_disk(disk: &dyn Disk) -> Result<CheckReport> {
        check::check(disk, drop)
    }
}

#[async_trait]
impl Store for Embedded {
    async fn get(&self, keys: &[Vec<u8>], _: Consistency, visit: VisitValue<'_>) -> Result<()> {
        let snapshot = self.published.load();
        for (position, key) in keys.iter().enumerate() {
            let found = snapshot.get(key)?;
            visit(position, found.as_ref().map(Found::value).transpose()?);
        }
        Ok(())
    }

    async fn scan(
        &self,
        range: &KeyRange,
        limit: usize,
        _: Consistency,
        visit: VisitRow<'_>,
    ) -> Result<()> {
        self.published.load().scan(range, limit, |key, found| Ok(visit(key, found.value()?)))
    }

    async fn write(&self, groups: Vec<Box<dyn Group>>) -> Vec<Result<Box<dyn Group>>> {
        self.writer.write(groups).await
    }

    async fn await_followers(&self) -> Result<()> {
        Ok(())
    }

    async fn delete_range(&self, mut range: KeyRange, limit: usize) -> Result<Option<KeyRange>> {
        if limit == 0 {
            return Ok(Some(range));
        }
        let mut keys = Vec::new();
        // Values are not looked at, so a row with a damaged one can be deleted too.
        self.published.load().scan(&range, limit, |key, _| {
            keys.push(key.to_vec());
            Ok(ControlFlow::Continue(()))
        })?;
        let Some(last) = keys.last().cloned() else { return Ok(None) };
        let filled = keys.len() == limit;
        <dyn Store>::update(self, Vec::new(), move |_, changes| {
            keys.iter().for_each(|key| changes.delete(key.clone()))
        })
        .await?;
        range.resume_after(last);
        Ok(filled.then_some(range))
    }

    async fn tally(&self, space: [u8; SPACE_BYTES]) -> Result<Tally> {
        batch::read_tally(&self.published.load(), space)
    }

    fn health(&self) -> Result<()> {
        self.published.load().health()
    }

    async fn close(&self) {
        self.writer.close().await;
    }
}

fn closed() -> StoreError {
    unavailable("it is closed")
}

fn damaged(detail: impl ToString) -> StoreError {
    StoreError::Damaged(detail.to_string())
}

fn unavailable(cause: impl ToString) -> StoreError {
    StoreError::Unavailable(cause.to_string())
}
