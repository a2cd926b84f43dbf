//! The write path. Every change to an item is an [`Intent`], planned on a table as a [`Write`],
//! and decided by the store on the item as it then is. Index entries, the change record and the
//! charge all follow from the item before and after.

mod atomic;
mod collection;
mod derived;
mod metering;
mod plan;
mod rehearsal;
mod replicated;
mod restore;
mod token;

use statordb_model::{Error, Item, Result};
use statordb_store::Mutation;

pub(crate) use collection::{Collection, ReturnItemCollectionMetrics};
pub(crate) use derived::{Derived, Entry};
pub(crate) use plan::{Action, Intent, Refusal, Write};
pub(crate) use replicated::replicate;
pub(crate) use restore::restore;
pub(crate) use token::Token;

use crate::catalog::not_found;
use crate::consumed::Consumed;
use crate::failure::OrFail;
use crate::log::Cause;
use crate::{Call, Engine};
use atomic::{Atomic, Verdict};

/// An item before and after a write.
#[derive(Debug)]
pub(crate) struct Images {
    pub old: Option<Item>,
    pub new: Option<Item>,
}

/// How a write ended. One that failed, on its condition for instance, is charged too.
#[derive(Debug)]
pub(crate) struct Outcome {
    pub result: Result<Images>,
    pub consumed: Consumed,
    collection: Option<Box<Collection>>,
}

pub(crate) enum Transacted {
    /// Every write succeeded.
    Committed(Vec<Outcome>),
    /// The token's transaction was committed earlier. This is the charge for finding that out.
    Replayed(Vec<Consumed>),
}

pub(crate) async fn one(call: &Call<'_>, write: Write) -> Result<Outcome> {
    each(call, [write]).await.pop().expect("each write has an outcome")
}

/// Commits writes together but independently. An `Err` is a throttle, a failure of the store, or
/// a table gone. If the caller is denied one of them, it is denied all.
pub(crate) async fn each(
    call: &Call<'_>,
    writes: impl IntoIterator<Item = Write>,
) -> Vec<Result<Outcome>> {
    let mut allowed = Ok(());
    let writes = writes.into_iter().inspect(|write| {
        allowed = allowed.clone().and_then(|()| call.authorize_write(write));
    });
    let groups: Vec<_> = writes.map(|write| Atomic::single(write, call)).collect();
    if let Err(denial) = allowed {
        return groups.iter().map(|_| Err(denial.clone())).collect();
    }
    let outcome = |verdict| match verdict {
        Verdict::Decided(mut outcomes) => {
            Ok(outcomes.pop().expect("a group of one write has one outcome"))
        }
        Verdict::Throttled(mut throttled) => Err(throttled.0.remove(0).1),
        Verdict::Replayed(_) => unreachable!("only a transaction has a token"),
    };
    commit(call, groups).await.into_iter().map(|verdict| verdict.and_then(outcome)).collect()
}

/// Commits all of the writes or none. They must be to different items.
pub(crate) async fn transaction(
    call: &Call<'_>,
    writes: Vec<Write>,
    token: Option<Token>,
) -> Result<Transacted> {
    writes.iter().try_for_each(|write| call.authorize_write(write))?;
    let count = writes.len();
    let group = Atomic::transaction(writes, token, call);
    match commit(call, vec![group]).await.pop().expect("each group has a verdict")? {
        Verdict::Throttled(throttled) => Err(throttled.cancellation(count)),
        Verdict::Replayed(consumed) => consumed.map(Transacted::Replayed),
        Verdict::Decided(outcomes) if outcomes.iter().all(|outcome| outcome.result.is_ok()) => {
            Ok(Transacted::Committed(outcomes))
        }
        Verdict::Decided(outcomes) => Err(Error::transaction_canceled(
            outcomes.into_iter().map(|outcome| outcome.result.err()).collect(),
        )),
    }
}

async fn commit(call: &Call<'_>, groups: Vec<Atomic>) -> Vec<Result<Verdict>> {
    let mut verdicts = Vec::with_capacity(groups.len());
    for written in call.engine.store.commit(groups).await {
        let decided = match written.or_fail() {
            Ok(group) if group.verdict.is_none() => {
                Box::pin(commit_again(call.engine, group)).await
            }
            written => written,
        };
        verdicts.push(decided.map(|mut group| {
            let verdict = group.verdict.take().expect("the group has been decided");
            call.tab.inspect(|tab| group.meter(&verdict, tab));
            call.lag.iter().for_each(|lag| group.record(&verdict, lag.history));
            group.wake_replication();
            verdict
        }));
    }
    verdicts
}

/// Commits a group that found a table's definition changed since it was planned.
async fn commit_again(engine: &Engine, mut group: Box<Atomic>) -> Result<Box<Atomic>> {
    while group.verdict.is_none() {
        for write in &mut group.writes {
            // Its sender may have left the global table, which the caller has to find out.
            if matches!(write.action, Action::Replicate) {
                return Err(not_found());
            }
            write.table = engine.catalog.successor(&write.table).await?;
            // A page that comes late must not undo what users have written since the restore ended.
            if write.cause == Cause::Restore && write.table.filling.is_none() {
                return Err(not_found());
            }
        }
        group =
            engine.store.commit([*group]).await.pop().expect("one group was written").or_fail()?;
    }
    Ok(group)
}

/// An item's weight is its billed size, so the store's tallies are a table's count and size.
pub(crate) fn put_item(key: Vec<u8>, item: &Item, size: usize) -> Mutation {
    Mutation::Put { key, value: item.bytes().clone(), weight: size as u32 }
}
