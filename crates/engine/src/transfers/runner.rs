//! The background job that gives each export, import and bulk put a task.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use statordb_model::{Result, Timestamp, WireEnum};
use tokio::task::{Id, JoinSet};

use super::rows::{self, Active};
use super::{Kind, job, start};
use crate::buckets::Failure;
use crate::{Engine, Progress};

/// Each holds a few files' worth of memory. The others wait their turn.
const RUNNING_MAX: usize = 4;
/// A reservation that has no record after this long is from a request that was cut short.
const START_TIME_MAX: Duration = Duration::from_secs(2 * 60);
const PAUSE_BETWEEN_SWEEPS: Duration = Duration::from_secs(60 * 60);

/// Dropping it stops the tasks.
#[derive(Default)]
pub(crate) struct Runner {
    tasks: JoinSet<Result<()>>,
    names: HashMap<Id, String>,
    next_sweep: Timestamp,
}

impl Runner {
    /// A task that the store has failed is started again at the next step.
    pub async fn step(&mut self, engine: &Arc<Engine>) -> Result<Progress> {
        self.reap(engine).await?;
        let active = rows::active(engine).await?;
        for Active { name, .. } in &active {
            if self.names.len() < RUNNING_MAX && !self.names.values().any(|it| it == name) {
                let task = self.tasks.spawn(job::run(Arc::clone(engine), name.clone()));
                self.names.insert(task.id(), name.clone());
            }
        }
        release_abandoned(engine, &active).await?;
        self.sweep(engine).await
    }

    async fn reap(&mut self, engine: &Engine) -> Result<()> {
        while let Some(ended) = self.tasks.try_join_next_with_id() {
            let id = ended.as_ref().map_or_else(|panic| panic.id(), |(id, _)| *id);
            let name = self.names.remove(&id).unwrap_or_default();
            match ended {
                Ok((_, outcome)) => outcome?,
                // It would only panic again.
                Err(panic) => {
                    let failure = Failure::new("InternalServerError", panic.to_string());
                    if let Some(record) = rows::load(engine, &name).await? {
                        job::end(engine, record, Err(failure.into())).await?;
                    }
                }
            }
        }
        Ok(())
    }

    async fn sweep(&mut self, engine: &Engine) -> Result<Progress> {
        let now = engine.clock.now();
        if now >= self.next_sweep {
            for kind in Kind::ALL {
                if rows::forget_old(engine, *kind).await? {
                    return Ok(Progress::Busy);
                }
            }
            self.next_sweep = now + PAUSE_BETWEEN_SWEEPS;
        }
        Ok(Progress::Idle)
    }
}

async fn release_abandoned(engine: &Engine, active: &[Active]) -> Result<()> {
    let (tables, now) = (engine.catalog.tables(), engine.clock.now());
    let abandoned = tables.by_space.values().find_map(|table| {
        start::reservations(table).find(|(space, since)| {
            *since + START_TIME_MAX < now && !active.iter().any(|job| job.space == *space)
        })
    });
    match abandoned {
        Some((space, _)) => start::release(engine, space, false).await,
        None => Ok(()),
    }
}
