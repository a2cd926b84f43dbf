//! The redb file that holds the checkpointed rows: opening it, and writing to it.

use std::io::{self, ErrorKind};
use std::ops::Bound;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use redb::{CursorError, Database, ReadableDatabase, Table, TableDefinition, WriteTransaction};

use super::disk::{Disk, DiskFile, FailureFlag, RedbFile};
use super::frame::frame;
use super::row::Overlay;
use super::view::TreeView;
use super::{damaged, unavailable};
use crate::{Result, StoreError};

pub const FILE_NAME: &str = "tree.redb";

pub type Bytes = &'static [u8];
const ROWS: TableDefinition<Bytes, Bytes> = TableDefinition::new("rows");
/// Holds the [`Mark`], framed like a row.
pub const MARK_KEY: &[u8] = b"\0\0\0\0mark";
/// The part of the file that redb keeps for its header.
const HEADER_BYTES: usize = 4096;
/// redb makes a new file well below this size.
const NEW_FILE_BYTES_MAX: u64 = 4 << 20;
/// A cursor costs one more search, which a shorter run would not repay.
const RUN_ROWS_MIN: usize = 3;

/// Where in the journal the tree leaves off.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mark {
    /// The number of the first commit that the tree lacks, or 0 until the journal has been made.
    pub next_commit: u64,
    /// Seeds the checksums of the records from there on.
    pub secret: u64,
}

pub struct Tree {
    /// Present until the tree is dropped.
    database: Option<Database>,
    failure: FailureFlag,
}

impl Tree {
    /// Opens a tree that is known to have been made.
    pub fn open(disk: &dyn Disk, cache_bytes: usize) -> Result<Self> {
        Self::build(existing_file(disk)?, Database::builder().set_cache_size(cache_bytes))
    }

    /// Like `open`, but first verifies every page against redb's own checksums.
    pub fn open_verified(disk: &dyn Disk, cache_bytes: usize) -> Result<Self> {
        Self::build(
            existing_file(disk)?,
            Database::builder().set_cache_size(cache_bytes).set_check_integrity_on_open(true),
        )
    }

    pub fn open_or_make(disk: &dyn Disk, cache_bytes: usize) -> Result<Self> {
        let file = disk.open(FILE_NAME).map_err(unavailable)?;
        clear_if_half_made(&*file).map_err(unavailable)?;
        Self::build(file, Database::builder().set_cache_size(cache_bytes))
    }

    fn build(file: Box<dyn DiskFile>, builder: &redb::Builder) -> Result<Self> {
        let failure = FailureFlag::default();
        let file = RedbFile { file, failure: Arc::clone(&failure) };
        let database = guarded(|| Ok(builder.create_with_backend(file)?))?;
        Ok(Self { database: Some(database), failure })
    }

    fn database(&self) -> &Database {
        self.database.as_ref().expect("only dropping takes the database")
    }

    /// The rows as last checkpointed, or none if there has been no checkpoint.
    pub fn view(&self) -> Result<Option<TreeView>> {
        guarded(|| match self.database().begin_read()?.open_table(ROWS) {
            Ok(rows) => Ok(Some(TreeView::new(rows, Arc::clone(&self.failure)))),
            Err(redb::TableError::TableDoesNotExist(_)) => Ok(None),
            Err(error) => Err(error.into()),
        })
    }

    /// The rows as last checkpointed, where there is known to have been a checkpoint.
    pub fn existing_view(&self) -> Result<TreeView> {
        self.view()?.ok_or_else(|| damaged("the tree lacks its table"))
    }

    /// Applies the overlays, oldest first, and the mark, all in one durable transaction.
    pub fn checkpoint(&self, overlays: &[&Overlay], mark: Mark) -> Result<TreeView> {
        guarded(|| {
            let transaction = self.begin_write()?;
            let mut rows = transaction.open_table(ROWS)?;
            let mut framed = Vec::new();
            overlays.iter().try_for_each(|overlay| apply(overlay, &mut rows, &mut framed))?;
            let mark = [mark.next_commit.to_le_bytes(), mark.secret.to_le_bytes()];
            rows.insert(MARK_KEY, frame(MARK_KEY, 0, mark.as_flattened(), &mut framed))?;
            drop(rows);
            Ok(transaction.commit()?)
        })?;
        self.existing_view()
    }

    /// Frees the pages that the last checkpoint replaced, which redb does only as it commits.
    /// Otherwise they would fill the cache and the file until the next checkpoint had ended.
    pub fn free_replaced_pages(&self) -> Result<()> {
        guarded(|| Ok(self.begin_write()?.commit()?))
    }

    fn begin_write(&self) -> std::result::Result<WriteTransaction, redb::Error> {
        let mut transaction = self.database().begin_write()?;
        // Costs a second sync, and spares a restart after a crash from walking the whole file.
        transaction.set_quick_repair(true);
        Ok(transaction)
    }
}

/// New rows of one partition or log lane go in through a cursor for as long as no stored row lies
/// between them. That is faster, and fills pages where single inserts in order leave them half empty.
fn apply(
    overlay: &Overlay,
    tree: &mut Table<'_, Bytes, Bytes>,
    framed: &mut Vec<u8>,
) -> std::result::Result<(), redb::Error> {
    let mut rows = overlay.iter().peekable();
    // How many of the latest rows were new, and had the hash of the one after them.
    let mut run = 0;
    while let Some(row) = rows.next() {
        let is_new = match row.weight() {
            Some(weight) => {
                tree.insert(row.key(), frame(row.key(), weight, row.value(), framed))?.is_none()
            }
            None => tree.remove(row.key()).map(|_| false)?,
        };
        let goes_on = is_new && rows.peek().is_some_and(|next| next.shares_hash(row));
        run = if goes_on { run + 1 } else { 0 };
        if run < RUN_ROWS_MIN {
            continue;
        }
        let mut gap = tree.upper_bound_mut(Bound::Included(row.key()))?;
        while let Some((next, weight)) = rows.peek().and_then(|next| Some((next, next.weight()?))) {
            match gap.insert_before(next.key(), frame(next.key(), weight, next.value(), framed)) {
                Ok(()) => drop(rows.next()),
                Err(CursorError::UnorderedKey) => break,
                Err(error) => return Err(error.into()),
            }
        }
        gap.close()?;
        run = 0;
    }
    Ok(())
}

impl Drop for Tree {
    fn drop(&mut self) {
        // Closing commits once more, and so may meet damage. The next open repairs a failed close.
        let _ = guarded(|| Ok(self.database.take().map(Database::close).transpose()?));
    }
}

fn existing_file(disk: &dyn Disk) -> Result<Box<dyn DiskFile>> {
    let file = disk.open(FILE_NAME).map_err(unavailable)?;
    // redb would take an empty file for a new database.
    if file.size().map_err(unavailable)? == 0 {
        return Err(damaged(format_args!("{FILE_NAME} is missing or empty")));
    }
    Ok(file)
}

/// redb refuses a file that a crash left with half a header. One with no pages has nothing to lose.
fn clear_if_half_made(file: &dyn DiskFile) -> io::Result<()> {
    let size = file.size()?;
    if size == 0 || size > NEW_FILE_BYTES_MAX {
        return Ok(());
    }
    let mut content = vec![0; size as usize];
    file.read(0, &mut content)?;
    let pages = content.get(HEADER_BYTES..).unwrap_or_default();
    if pages == vec![0; pages.len()] {
        file.resize(0)?;
        file.sync()?;
    }
    Ok(())
}

/// Runs calls to redb, which trusts its pages and may panic on a damaged one.
pub fn guarded<T>(calls: impl FnOnce() -> std::result::Result<T, redb::Error>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(calls))
        .map_err(|_| damaged("a page of the tree is malformed"))?
        .map_err(classify)
}

fn classify(error: redb::Error) -> StoreError {
    match error {
        redb::Error::Corrupted(detail) => damaged(detail),
        redb::Error::TableTypeMismatch(_)
        | redb::Error::TypeDefinitionChanged(_)
        | redb::Error::TableIsMultimap(_) => damaged("the tree's table is of the wrong type"),
        // A bad header, and a page that is said to lie past the end of the file.
        redb::Error::Io(cause)
            if matches!(cause.kind(), ErrorKind::InvalidData | ErrorKind::UnexpectedEof) =>
        {
            damaged(cause)
        }
        error => unavailable(error),
    }
}
