//! Background work. Each job moves in short steps, and can resume after any of them.

pub(crate) mod backfill;
pub(crate) mod copy;
mod expire;
pub(crate) mod garbage;
mod tokens;
mod trim;
mod upkeep;
pub(crate) mod usage;

use std::sync::Arc;
use std::time::Duration;

use statordb_model::Result;
use tokio::task::JoinSet;

use crate::replication::Tombstones;
use crate::{Engine, Links};

/// How long the jobs rest when they have nothing to do and no table changes.
const REST: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Idle,
    Busy,
}

/// Among several nodes, each runs its own jobs, and one runs those that serve all.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    Both,
    Own,
    Common,
}

/// Busy if any of the named steps was. A failure is reported only once the others are idle.
pub(crate) fn overall<'a>(
    steps: impl IntoIterator<Item = (&'a str, Result<Progress>)>,
) -> Result<Progress> {
    let mut outcome = Ok(Progress::Idle);
    for (name, step) in steps {
        match step {
            Ok(Progress::Busy) => return step,
            Err(error) if outcome.is_ok() => {
                outcome = Err(error.prefixed(format_args!("{name}: ")))
            }
            _ => {}
        }
    }
    outcome
}

/// The jobs of one engine. A server runs them with [`Engine::spawn_jobs`]; a test can step them.
pub struct Jobs {
    engine: Arc<Engine>,
    scope: Scope,
    expire: expire::Expire,
    garbage: garbage::Garbage,
    tokens: tokens::Tokens,
    tombstones: Tombstones,
    transfers: crate::transfers::Runner,
    trim: trim::Trim,
    usage: usage::Reporter,
}

impl Jobs {
    pub fn new(engine: Arc<Engine>) -> Self {
        Self {
            engine,
            scope: Scope::Both,
            expire: Default::default(),
            garbage: Default::default(),
            tokens: Default::default(),
            tombstones: Default::default(),
            transfers: Default::default(),
            trim: Default::default(),
            usage: Default::default(),
        }
    }

    /// Gives each job one step. One that fails does not hold up the others.
    pub async fn step(&mut self) -> Result<Progress> {
        let engine = &self.engine;
        let mut steps = Vec::new();
        if self.scope != Scope::Own {
            engine.catalog.settle().await?;
            steps.extend([
                ("backfill", backfill::step(engine).await),
                ("expire", self.expire.step(engine).await),
                ("copy", copy::step(engine).await),
                ("garbage", self.garbage.step(engine).await),
                ("tokens", self.tokens.step(engine).await),
                ("tombstones", self.tombstones.step(engine).await),
                ("transfers", self.transfers.step(engine).await),
                ("trim", self.trim.step(engine).await),
                ("upkeep", upkeep::step(engine).await),
            ]);
        }
        if self.scope != Scope::Common {
            steps.push(("usage", self.usage.step(engine).await));
            steps.push(("vectors", engine.vectors.step(engine).await));
        }
        overall(steps)
    }

    async fn run(mut self) {
        let engine = Arc::clone(&self.engine);
        let mut last_failure = String::new();
        loop {
            let changed = engine.catalog.changed.notified();
            match self.step().await {
                Ok(Progress::Busy) => {
                    tokio::task::yield_now().await;
                    continue;
                }
                Ok(Progress::Idle) => last_failure.clear(),
                Err(error) if error.message() == last_failure => {}
                Err(error) => {
                    tracing::warn!(%error, "a background job failed, and will try again");
                    error.message().clone_into(&mut last_failure);
                }
            }
            drop(tokio::time::timeout(REST, changed).await);
        }
    }
}

impl Engine {
    /// Runs the background jobs until the result is dropped.
    pub fn spawn_jobs(self: &Arc<Self>) -> JoinSet<()> {
        let mut running = JoinSet::new();
        if self.store.node().is_some() {
            running.spawn(self.jobs(Scope::Own).run());
            running.spawn(Arc::clone(self).lead());
            let engine = Arc::clone(self);
            running.spawn(async move { engine.catalog.follow().await });
        } else {
            running.spawn(self.jobs(Scope::Both).run());
            running.spawn(Links::run(Arc::clone(self)));
        }
        running
    }

    fn jobs(self: &Arc<Self>, scope: Scope) -> Jobs {
        Jobs { scope, ..Jobs::new(Arc::clone(self)) }
    }

    /// Runs the common jobs whenever no other node does.
    async fn lead(self: Arc<Self>) {
        while let Some(node) = self.store.node() {
            let jobs = Box::pin(async {
                tokio::join!(self.jobs(Scope::Common).run(), Links::run(Arc::clone(&self)));
            });
            if let Err(error) = node.exclusively("jobs", jobs).await {
                tracing::debug!(%error, "this node does not run the common jobs");
            }
            tokio::time::sleep(REST).await;
        }
    }
}
