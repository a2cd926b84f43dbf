//! Runs the links. Each has a task of its own, so that a lost region holds up no other.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use statordb_model::Result;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::sleep;

use super::link::{HEARTBEAT, Link, LinkId};
use crate::{Engine, Progress, jobs};

/// After a write, the time in which others can join its batch.
const GATHERING: Duration = Duration::from_millis(5);
/// Nothing tells a node of the writes that others take, so in a cluster a link looks. It does so
/// less often the longer it finds nothing.
const LOOK: Backoff = Backoff(Duration::from_millis(10), Duration::from_millis(250));
const RETRY: Backoff = Backoff(Duration::from_millis(50), Duration::from_secs(1));

/// The first pause and the longest.
struct Backoff(Duration, Duration);

impl Backoff {
    fn after(&self, tries: u32) -> Duration {
        self.0.saturating_mul(2_u32.saturating_pow(tries)).min(self.1)
    }
}

/// The links of one engine. A server runs them with [`Engine::spawn_jobs`]; a test can step them.
pub struct Links {
    engine: Arc<Engine>,
    links: BTreeMap<LinkId, Link>,
}

impl Links {
    pub fn new(engine: Arc<Engine>) -> Self {
        Self { engine, links: BTreeMap::new() }
    }

    /// Gives each link one step. One that fails does not hold up the others.
    pub async fn step(&mut self) -> Result<Progress> {
        let mut earlier = std::mem::take(&mut self.links);
        let mut steps = Vec::new();
        for id in Vec::from_iter(LinkId::all(&self.engine.catalog.tables())) {
            let mut link = earlier.remove(&id).unwrap_or_else(|| Link::new(id.clone()));
            steps.push(link.step(&self.engine).await);
            self.links.insert(id, link);
        }
        jobs::overall(self.links.keys().map(|id| id.region.as_str()).zip(steps))
    }

    /// Keeps a task running for each link. Only a change to the catalog wakes this.
    pub(crate) async fn run(engine: Arc<Engine>) {
        let (mut tasks, mut running) = (JoinSet::new(), BTreeMap::<_, AbortHandle>::new());
        loop {
            let changed = engine.catalog.changed.notified();
            let wanted = BTreeSet::from_iter(LinkId::all(&engine.catalog.tables()));
            // A task ends by itself, so that it is never stopped halfway through a change.
            running.retain(|_, task| !task.is_finished());
            for id in wanted {
                let link = Link::new(id.clone());
                running
                    .entry(id)
                    .or_insert_with(|| tasks.spawn(keep_up(link, Arc::clone(&engine))));
            }
            tokio::select! {
                () = changed => {}
                Some(ended) = tasks.join_next() => if ended.is_err() {
                    sleep(RETRY.1).await;
                },
            }
        }
    }
}

async fn keep_up(mut link: Link, engine: Arc<Engine>) {
    let (mut idle, mut failures, mut last_failure) = (0, 0, String::new());
    loop {
        let changed = engine.catalog.changed.notified();
        let Some(table) = link.id.table(&engine) else { return };
        let written = table.written.notified();
        let step = link.step(&engine).await;
        let (name, region) = (&table.name, &link.id.region);
        let progress = match step {
            Ok(progress) => progress,
            Err(error) => {
                if error.message() != last_failure {
                    tracing::warn!(table = name, region, %error, "replication failed, and will try again");
                    error.message().clone_into(&mut last_failure);
                }
                sleep(RETRY.after(failures)).await;
                failures = failures.saturating_add(1);
                continue;
            }
        };
        if std::mem::take(&mut failures) > 0 {
            tracing::info!(table = name, region, "replication has resumed");
            last_failure.clear();
        }
        if progress == Progress::Busy {
            idle = 0;
            tokio::task::yield_now().await;
            continue;
        }
        let rest = if engine.store.node().is_some() { LOOK.after(idle) } else { HEARTBEAT };
        idle = idle.saturating_add(1);
        tokio::select! {
            () = changed => {}
            () = sleep(rest) => {}
            () = written => {
                idle = 0;
                sleep(GATHERING).await;
            }
        }
    }
}
