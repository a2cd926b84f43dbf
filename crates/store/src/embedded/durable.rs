//! Keeps the journal and the tree in step with the writer's snapshot.
//!
//! The overlays always hold exactly the acknowledged rows that the tree may lack. So opening
//! after a crash and recovering from a failed write end alike: move the overlays into the tree,
//! under a new secret that voids whatever the journal's files still hold.
//!
//! A new store makes its tree, then its journal, and then notes in the tree that it has a journal.
//! So a store that lost either is told apart from one whose making was cut short.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use twox_hash::XxHash3_64;

use super::journal::{Journal, Record};
use super::pace::Pace;
use super::row::Overlay;
use super::scratch::Scratch;
use super::snapshot::{Base, Snapshot};
use super::tree::{Mark, Tree};
use super::view::TreeView;
use super::{Disk, EmbeddedOptions, closed, unavailable};
use crate::{Result, StoreError};

/// What a row takes in an overlay beyond its bytes.
const ROW_OVERHEAD_BYTES: usize = 64;
/// A checkpoint starts once nothing has been committed for this long, so an idle store has no overlay.
const CHECKPOINT_DELAY: Duration = Duration::from_secs(5);
/// The same for an overlay that is a quarter full, so that the next burst of writes finds it empty.
const LULL: Duration = Duration::from_millis(200);

enum Checkpoint {
    Running(JoinHandle<Result<TreeView>>, Pace),
    /// Without threads it runs once the next overlay is half full, so that commits overlap it too.
    Deferred(Box<dyn FnOnce() -> Result<TreeView> + Send>),
}

pub enum Access {
    Write,
    /// Merely opening the tree writes to it. Here those writes stay in memory, so they cannot fail.
    Read,
}

pub struct Durable {
    options: EmbeddedOptions,
    tree: Option<Arc<Tree>>,
    journal: Journal,
    checkpoint: Option<Checkpoint>,
    /// The rows committed since the last checkpoint began, and when the last was.
    recent: Option<(usize, Instant)>,
    /// Dropped last: it holds the folder's lock, and the tree writes as it closes.
    disk: Arc<dyn Disk>,
}

impl Durable {
    /// Where the files can be read but not written, as on a full disk, the snapshot has a fault.
    pub fn open(disk: Arc<dyn Disk>, options: EmbeddedOptions) -> Result<(Self, Snapshot)> {
        match Self::open_for_writing(Arc::clone(&disk), options.clone()) {
            Err(fault @ StoreError::Unavailable(_)) => {
                match Self::open_for_reading(disk, options) {
                    Ok((durable, snapshot)) => {
                        Ok((durable, Snapshot { fault: Some(fault), ..snapshot }))
                    }
                    Err(_) => Err(fault),
                }
            }
            opened => opened,
        }
    }

    fn open_for_writing(disk: Arc<dyn Disk>, options: EmbeddedOptions) -> Result<(Self, Snapshot)> {
        let mut journal = Journal::open(&*disk).map_err(unavailable)?;
        let open_tree = if journal.is_blank() { Tree::open_or_make } else { Tree::open };
        let tree = open_tree(&*disk, options.cache_bytes)?;
        if journal.is_blank() && tree.view()?.is_none() {
            tree.checkpoint(&[], Mark::default())?;
        }
        let (recent, mut mark) = journal.replay(tree.existing_view()?.mark()?)?;
        if mark.next_commit == 0 {
            journal.make().map_err(unavailable)?;
            mark.next_commit = 1;
        }
        journal.restart(mark);
        let tree = Some(Arc::new(tree));
        let mut durable = Self { options, tree, journal, checkpoint: None, recent: None, disk };
        let mut snapshot = Snapshot { recent, ..Snapshot::default() };
        durable.settle(&mut snapshot)?;
        Ok((durable, snapshot))
    }

    fn open_for_reading(disk: Arc<dyn Disk>, options: EmbeddedOptions) -> Result<(Self, Snapshot)> {
        let mut journal = Journal::open(&*disk).map_err(unavailable)?;
        let tree = Tree::open(&Scratch(&*disk), options.cache_bytes)?;
        let view = tree.existing_view()?;
        let (recent, mark) = journal.replay(view.mark()?)?;
        if mark.next_commit == 0 {
            return Err(unavailable("the store has yet to be made"));
        }
        journal.restart(mark);
        let tree = Some(Arc::new(tree));
        let snapshot = Snapshot { recent, base: Base::Tree(Arc::new(view)), ..Snapshot::default() };
        Ok((Self { options, tree, journal, checkpoint: None, recent: None, disk }, snapshot))
    }

    /// Makes a commit of `rows` rows durable.
    pub fn append(&mut self, record: &mut Record, rows: usize) -> Result<()> {
        self.journal.append(record)?;
        self.recent = Some((self.recent.map_or(0, |(earlier, _)| earlier) + rows, Instant::now()));
        Ok(())
    }

    /// Ends a checkpoint that is done, and starts one that is due. Says whether the snapshot changed.
    /// If the overlay is full while the last checkpoint still runs, this waits, which bounds memory.
    pub fn tend(&mut self, snapshot: &mut Snapshot) -> Result<bool> {
        let (rows, since) = self.recent.unzip();
        let bytes = self.journal.written_bytes() + rows.unwrap_or(0) * ROW_OVERHEAD_BYTES;
        let full = bytes >= self.options.checkpoint_bytes.max(1);
        if let Some(Checkpoint::Running(running, pace)) = &mut self.checkpoint
            && !full
            && !running.is_finished()
        {
            thread::sleep(pace.pause(bytes, Instant::now()));
        }
        let ended = self.checkpoint.as_ref().is_some_and(|checkpoint| match checkpoint {
            Checkpoint::Running(thread, _) => full || thread.is_finished(),
            Checkpoint::Deferred(_) => bytes >= self.options.checkpoint_bytes / 2,
        });
        if ended {
            self.end_checkpoint(snapshot)?;
        }
        let delay =
            if bytes >= self.options.checkpoint_bytes / 4 { LULL } else { CHECKPOINT_DELAY };
        let stale = self.options.threaded && since.is_some_and(|since| since.elapsed() >= delay);
        let due = (full || stale) && self.checkpoint.is_none();
        if due {
            self.begin_checkpoint(snapshot)?;
        }
        Ok(ended || due)
    }

    fn tree(&self) -> Result<&Arc<Tree>> {
        self.tree.as_ref().ok_or_else(closed)
    }

    fn begin_checkpoint(&mut self, snapshot: &mut Snapshot) -> Result<()> {
        let (tree, mark) = (Arc::clone(self.tree()?), self.journal.mark());
        snapshot.settling = std::mem::take(&mut snapshot.recent);
        self.recent = None;
        self.journal.switch();
        let settling = snapshot.settling.clone();
        let checkpoint = move || {
            tree.free_replaced_pages()?;
            tree.checkpoint(&[&settling], mark)
        };
        self.checkpoint = Some(if self.options.threaded {
            let thread = thread::Builder::new().name("checkpoint".into()).spawn(checkpoint);
            let pace = Pace::new(self.options.checkpoint_bytes, Instant::now());
            Checkpoint::Running(thread.map_err(unavailable)?, pace)
        } else {
            Checkpoint::Deferred(Box::new(checkpoint))
        });
        Ok(())
    }

    fn end_checkpoint(&mut self, snapshot: &mut Snapshot) -> Result<()> {
        let view = match self.checkpoint.take() {
            Some(Checkpoint::Running(thread, _)) => {
                thread.join().map_err(|_| unavailable("a checkpoint panicked"))??
            }
            Some(Checkpoint::Deferred(run)) => run()?,
            None => return Ok(()),
        };
        rebase(snapshot, view);
        Ok(())
    }

    /// Moves both overlays into the tree, and starts the journal afresh.
    fn settle(&mut self, snapshot: &mut Snapshot) -> Result<()> {
        let Mark { next_commit, secret } = self.journal.mark();
        let mark = Mark {
            next_commit,
            secret: XxHash3_64::oneshot_with_seed(self.options.seed, &secret.to_le_bytes()),
        };
        let view = self.tree()?.checkpoint(&[&snapshot.settling, &snapshot.recent], mark)?;
        self.journal.restart(mark);
        self.recent = None;
        snapshot.recent = Overlay::new();
        rebase(snapshot, view);
        Ok(())
    }

    /// Lets go of the tree. Reads through older snapshots fail from here on.
    pub fn release(&mut self, snapshot: &mut Snapshot) {
        // A checkpoint that failed leaves its rows in the overlay, for the next one.
        let _ = self.end_checkpoint(snapshot);
        snapshot.base = Base::Closed;
        self.tree = None;
    }

    /// Opens the released tree again, which is how redb forgets an I/O error.
    pub fn reopen(&mut self, snapshot: &mut Snapshot, access: Access) -> Result<()> {
        let tree = match access {
            Access::Write => Tree::open(&*self.disk, self.options.cache_bytes)?,
            Access::Read => Tree::open(&Scratch(&*self.disk), self.options.cache_bytes)?,
        };
        snapshot.base = Base::Tree(Arc::new(tree.existing_view()?));
        self.tree = Some(Arc::new(tree));
        Ok(())
    }

    /// Makes the reopened tree and the journal fit for writing again.
    pub fn recover(&mut self, snapshot: &mut Snapshot) -> Result<()> {
        self.settle(snapshot)?;
        let mark = self.journal.mark();
        self.journal = Journal::open(&*self.disk).map_err(unavailable)?;
        self.journal.restart(mark);
        Ok(())
    }

    /// Leaves everything in the tree, so that the next start has nothing to replay.
    pub fn close(mut self, snapshot: &mut Snapshot) -> Result<()> {
        self.end_checkpoint(snapshot)?;
        if self.recent.is_some() {
            self.settle(snapshot)?;
        }
        self.journal.shrink().map_err(unavailable)
    }
}

fn rebase(snapshot: &mut Snapshot, view: TreeView) {
    snapshot.settling = Overlay::new();
    snapshot.base = Base::Tree(Arc::new(view));
}
