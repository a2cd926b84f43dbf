//! Keeps one index's vectors in memory, in step with the store.
//!
//! It notes where the log ends, loads the rows a page at a time, and then applies the log from
//! there. A row is visible before its write is logged, so no write is missed, and applying one that
//! the load already saw does no harm. Progress is noted page by page, so a search that is
//! abandoned leaves its work to the next.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use statordb_model::schema::{Log, Table, VectorIndex};
use statordb_model::{ItemRef, Result, Timestamp};
use statordb_store::KeyRange;
use tokio::sync::{Mutex, OwnedRwLockReadGuard, RwLock};

use super::cache::Share;
use super::matrix::Matrix;
use super::row::{self, Row};
use super::{LOG_RETENTION, PAGE_BYTES, PAGE_ROWS, stored_page};
use crate::Engine;
use crate::failure::OrFail;
use crate::log::{self, Record};

/// What a copy is made from.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    engine: &'a Engine,
    index: &'a VectorIndex,
    log: &'a Log,
}

impl<'a> Source<'a> {
    pub fn new(engine: &'a Engine, table: &'a Table, index: &'a VectorIndex) -> Option<Self> {
        Some(Self { engine, index, log: table.log.as_ref()? })
    }
}

pub(super) struct IndexCopy {
    follower: Mutex<Follower>,
    /// Counts the times that a search has set about bringing the copy up to date.
    rounds_begun: AtomicU64,
    last_searched: AtomicU64,
}

impl IndexCopy {
    pub fn new(share: Share) -> Self {
        let matrix = Arc::default();
        let follower = Follower { matrix, share, position: None, row_bytes: 0, round_done: 0 };
        Self { follower: Mutex::new(follower), rounds_begun: 0.into(), last_searched: 0.into() }
    }

    pub fn last_searched(&self) -> Timestamp {
        Timestamp(self.last_searched.load(Ordering::Relaxed))
    }

    pub async fn current(
        &self,
        source: Source<'_>,
    ) -> Result<Option<OwnedRwLockReadGuard<Matrix>>> {
        self.last_searched.store(source.engine.clock.now().0, Ordering::Relaxed);
        let rounds_before = self.rounds_begun.load(Ordering::SeqCst);
        let mut follower = self.follower.lock().await;
        // A round that began after this search did serves it too, so searches run side by side
        // even while writes keep coming.
        if follower.round_done <= rounds_before {
            let round = self.rounds_begun.fetch_add(1, Ordering::SeqCst) + 1;
            if !follower.refresh(source).await? {
                follower.clear();
                return Ok(None);
            }
            follower.round_done = round;
        }
        Ok(Some(Arc::clone(&follower.matrix).read_owned().await))
    }

    /// Applies new writes before they are trimmed from the log, unless a search is doing so.
    pub async fn keep_up(&self, source: Source<'_>) -> Result<()> {
        let Ok(mut follower) = self.follower.try_lock() else { return Ok(()) };
        let is_loaded = follower.position.as_ref().is_some_and(|at| at.unloaded.is_none());
        if is_loaded && !follower.follow(source).await? {
            follower.clear();
        }
        Ok(())
    }

    /// Frees the memory unless it is in use, and says whether it did.
    pub fn evict(&self) -> bool {
        let Ok(mut follower) = self.follower.try_lock() else { return false };
        let is_unused = follower.matrix.try_write().is_ok();
        if is_unused {
            follower.clear();
        }
        is_unused
    }
}

/// The one writer of a matrix. Its steps give `false` if the copy must be given up.
struct Follower {
    matrix: Arc<RwLock<Matrix>>,
    share: Share,
    /// Absent while nothing is copied.
    position: Option<Position>,
    /// What a row took when the copy last ran out of room, which spares a load that cannot fit.
    row_bytes: usize,
    round_done: u64,
}

struct Position {
    unloaded: Option<KeyRange>,
    /// The next sequence number to read in each lane.
    lanes: Vec<u64>,
    /// Every record from before this moment is accounted for.
    synced: Timestamp,
}

impl Position {
    /// Whether unread records may have been trimmed. The margin allows for clocks that differ.
    fn is_lost(&self, engine: &Engine) -> bool {
        self.synced + LOG_RETENTION / 2 < engine.clock.now()
    }
}

impl Follower {
    fn clear(&mut self) {
        (self.matrix, self.position, self.round_done) = (Arc::default(), None, 0);
        self.share.release();
    }

    async fn refresh(&mut self, source: Source<'_>) -> Result<bool> {
        if self.position.as_ref().is_some_and(|position| position.is_lost(source.engine)) {
            self.clear();
        }
        Ok((self.position.is_some() || self.begin(source).await?)
            && self.load(source).await?
            && self.follow(source).await?)
    }

    async fn begin(&mut self, Source { engine, index, log }: Source<'_>) -> Result<bool> {
        let space = index.key.space.bytes();
        let rows = engine.store.tally(space).await.or_fail()?.rows as usize;
        let expected = rows.saturating_mul(self.row_bytes.max(index.vector_bytes()));
        if !self.share.resize(expected, engine) {
            return Ok(false);
        }
        let (synced, lanes) = (engine.clock.now(), log::ends(engine, log).await?);
        let unloaded = Some(KeyRange::prefix(space.to_vec()));
        self.position = Some(Position { unloaded, lanes, synced });
        Ok(true)
    }

    async fn load(&mut self, Source { engine, index, .. }: Source<'_>) -> Result<bool> {
        let mut vector = Vec::new();
        while let Some(Position { unloaded: rest @ Some(_), .. }) = &mut self.position
            && let Some(range) = rest.clone()
        {
            let mut matrix = self.matrix.write().await;
            let visit = |key: &[u8], stored: &[u8]| {
                let row = Row::parse(index, stored)?;
                row.unpack(&mut vector);
                matrix.put(index, key, &vector, row.item);
                Ok(())
            };
            *rest = stored_page(engine, range, visit).await?;
            drop(matrix);
            // What was set aside for the whole load stays so until it ends.
            if !self.account(self.share.bytes, engine).await {
                return Ok(false);
            }
            tokio::task::yield_now().await;
        }
        Ok(true)
    }

    async fn follow(&mut self, source: Source<'_>) -> Result<bool> {
        let Source { engine, log, .. } = source;
        let started = engine.clock.now();
        for lane in 0..log.lanes {
            let end = log::end(engine, log, lane).await?;
            while self.follow_page(source, lane, end).await? {
                if !self.account(0, engine).await {
                    return Ok(false);
                }
                tokio::task::yield_now().await;
            }
        }
        let Some(position) = self.position.as_mut().filter(|at| !at.is_lost(engine)) else {
            return Ok(false);
        };
        position.synced = started;
        Ok(self.account(0, engine).await)
    }

    /// Applies a page of a lane, and says whether records before `end` remain.
    async fn follow_page(&mut self, source: Source<'_>, lane: u32, end: u64) -> Result<bool> {
        let next = self.position.as_mut().map(|position| &mut position.lanes[lane as usize]);
        let Some(next) = next.filter(|next| **next < end) else { return Ok(false) };
        let mut matrix = self.matrix.write().await;
        let (from, mut bytes) = (*next, 0);
        let visit = |Record { sequence, old, new, .. }: Record<'_>| {
            apply(source.index, old, new, &mut matrix);
            *next = sequence + 1;
            bytes += [old, new].into_iter().flatten().map(|item| item.json().len()).sum::<usize>();
            if bytes < PAGE_BYTES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        log::read(source.engine, source.log, lane, from, PAGE_ROWS, visit).await?;
        Ok(from < *next && *next < end)
    }

    /// Sets the share to what the matrix takes, or to `floor` if that is more.
    async fn account(&mut self, floor: usize, engine: &Engine) -> bool {
        let matrix = self.matrix.read().await;
        let fits = self.share.resize(matrix.bytes().max(floor), engine);
        if !fits {
            self.row_bytes = matrix.bytes().div_ceil(matrix.rows().max(1));
        }
        fits
    }
}

fn apply(
    index: &VectorIndex,
    old: Option<ItemRef<'_>>,
    new: Option<ItemRef<'_>>,
    matrix: &mut Matrix,
) {
    if old.zip(new).is_some_and(|(old, new)| row::agree(index, old, new)) {
        return;
    }
    if let Some(old) = old
        && let Ok(key) = index.key.key_of(old)
    {
        matrix.remove(index, &key, old);
    }
    if let Some(new) = new
        && let Ok(Some(row::Indexed { key, vector })) = row::read(index, new)
    {
        matrix.put(index, &key, &vector, new);
    }
}
