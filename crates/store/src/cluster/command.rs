//! Sends updates and deletions, alone or as a transaction, and sorts out what became of them.

use std::time::Instant;

use mongodb::bson::{Document, RawArrayBuf, RawDocument, RawDocumentBuf, cstr, doc, rawdoc};
use mongodb::error::{
    Error, ErrorKind, TRANSIENT_TRANSACTION_ERROR, UNKNOWN_TRANSACTION_COMMIT_RESULT,
};
use mongodb::options::{ReadConcern, ReadPreference, WriteConcern};
use mongodb::{Client, ClientSession};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::document::documents_in;
use super::{COMMAND_TIME, PATIENCE, Shared, back_off, bounded, describe, unavailable};
use crate::Result;

/// MongoDB takes a document or a command of 16 MiB. The rest is for what surrounds the operations.
pub const COMMAND_BYTES_MAX: usize = 15 << 20;
/// Keeps a reply within one batch, even if each operation fails and quotes a long key.
const OPERATIONS_PER_COMMAND: usize = 512;
const TRANSACTIONS_PER_NODE: usize = 128;

/// The errors of one operation after which it has changed nothing, and may be decided again.
const CONFLICTS: [i32; 3] = [DUPLICATE_KEY, WRITE_CONFLICT, CONVERSION_FAILURE];
pub const DUPLICATE_KEY: i32 = 11000;
const WRITE_CONFLICT: i32 = 112;
const CONVERSION_FAILURE: i32 = 241;

#[derive(Clone)]
pub struct Operation {
    body: RawDocumentBuf,
    must_match: bool,
}

impl Operation {
    /// Sets fields to the values of aggregation expressions.
    pub fn update(filter: Document, fields: Document) -> Self {
        let stages = [doc! { "$set": fields }];
        Self::new(doc! { "update": 0, "filter": filter, "updateMods": &stages[..] }, false)
    }

    pub fn delete(filter: Document, must_match: bool) -> Self {
        Self::new(doc! { "delete": 0, "filter": filter }, must_match)
    }

    fn new(mut body: Document, must_match: bool) -> Self {
        body.insert("hint", "_id_");
        Self { body: RawDocumentBuf::try_from(&body).expect("no field name has a NUL"), must_match }
    }

    pub fn must_match(self) -> Self {
        Self { must_match: true, ..self }
    }

    pub fn or_insert(mut self) -> Self {
        self.body.append(cstr!("upsert"), true);
        self
    }

    pub fn bytes(&self) -> usize {
        self.body.as_bytes().len()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    Committed,
    /// Nothing was written, because what was read has changed or the lease has ended.
    Conflict,
    /// Nothing was written, for this reason.
    Failed(String),
    Unknown(String),
}

impl Fate {
    /// An error unless every one of the fates is a commit.
    pub fn all_committed(fates: impl IntoIterator<Item = Self>) -> Result<()> {
        match fates.into_iter().find(|fate| *fate != Self::Committed) {
            Some(fate) => Err(unavailable(format!("{fate:?}"))),
            None => Ok(()),
        }
    }
}

/// The sessions that run this node's transactions. Other nodes know them, and end them to be sure
/// that a node whose lease has ended commits nothing more.
pub struct Sessions {
    pub ids: Vec<Document>,
    idle: Mutex<Vec<ClientSession>>,
    free: Semaphore,
}

impl Sessions {
    pub async fn start(client: &Client) -> Result<Self> {
        let mut idle = Vec::new();
        for _ in 0..TRANSACTIONS_PER_NODE {
            idle.push(client.start_session().causal_consistency(false).await?);
        }
        let ids = idle.iter().map(|session| session.id().clone()).collect();
        Ok(Self { ids, free: Semaphore::new(idle.len()), idle: Mutex::new(idle) })
    }
}

impl Shared {
    /// Commits each operation by itself. The router sends each shard its share of them at once.
    pub async fn apply(&self, operations: &[Operation]) -> Vec<Fate> {
        let mut fates = Vec::with_capacity(operations.len());
        for batch in batches(operations) {
            let mut command = self.bulk_write(batch);
            command.append(cstr!("writeConcern"), rawdoc! { "w": "majority", "j": true });
            fates.extend(match bounded(self.admin.run_raw_command(command).as_raw()).await {
                Ok(reply) => fates_in(&reply, batch),
                Err(error) => vec![fate_after(&error); batch.len()],
            });
        }
        fates
    }

    /// Commits all of the operations or none.
    pub async fn transact(&self, operations: &[Operation]) -> Fate {
        let Ok(Ok(_turn)) = tokio::time::timeout(COMMAND_TIME, self.sessions.free.acquire()).await
        else {
            return Fate::Failed("too many transactions are under way".to_owned());
        };
        let mut session = self.sessions.idle.lock().pop().expect("each permit has a session");
        let fate = match self.stage(operations, &mut session).await {
            Ok(None) => commit(&mut session).await,
            staged => {
                drop(bounded(session.abort_transaction()).await);
                staged.map_or_else(|error| fate_before_commit(&error), |_| Fate::Conflict)
            }
        };
        self.sessions.idle.lock().push(session);
        fate
    }

    /// Gives the fate of the first operation that does not apply.
    async fn stage(
        &self,
        operations: &[Operation],
        session: &mut ClientSession,
    ) -> mongodb::error::Result<Option<Fate>> {
        // Each operation checks its own revision, so the shards need no common snapshot.
        session
            .start_transaction()
            .read_concern(ReadConcern::local())
            .write_concern(durable())
            .selection_criteria(ReadPreference::Primary.into())
            .max_commit_time(COMMAND_TIME)
            .await?;
        for batch in batches(operations) {
            let command = self.admin.run_raw_command(self.bulk_write(batch));
            let reply = bounded(command.session(&mut *session).as_raw()).await?;
            let refused = fates_in(&reply, batch).into_iter().find(|fate| *fate != Fate::Committed);
            if refused.is_some() {
                return Ok(refused);
            }
        }
        Ok(None)
    }

    fn bulk_write(&self, operations: &[Operation]) -> RawDocumentBuf {
        let bodies: RawArrayBuf = operations.iter().map(|operation| &*operation.body).collect();
        rawdoc! {
            "bulkWrite": 1,
            "ops": bodies,
            "nsInfo": [{ "ns": self.rows.namespace().to_string() }],
            "ordered": false,
            "maxTimeMS": COMMAND_TIME.as_millis() as i64,
        }
    }
}

pub fn durable() -> WriteConcern {
    let mut concern = WriteConcern::majority();
    concern.journal = Some(true);
    concern
}

fn batches(mut operations: &[Operation]) -> Vec<&[Operation]> {
    let mut batches = Vec::new();
    while !operations.is_empty() {
        let mut bytes = 0;
        let fitting = operations.iter().take(OPERATIONS_PER_COMMAND).take_while(|operation| {
            bytes += operation.bytes();
            bytes <= COMMAND_BYTES_MAX
        });
        let (batch, rest) = operations.split_at(fitting.count().max(1));
        batches.push(batch);
        operations = rest;
    }
    batches
}

/// Asking again to commit is safe: the transaction commits once.
async fn commit(session: &mut ClientSession) -> Fate {
    let (began, mut tries) = (Instant::now(), 0);
    loop {
        let Err(error) = bounded(session.commit_transaction()).await else {
            return Fate::Committed;
        };
        if error.contains_label(TRANSIENT_TRANSACTION_ERROR) {
            return Fate::Conflict;
        }
        let may_pass = error.contains_label(UNKNOWN_TRANSACTION_COMMIT_RESULT)
            || matches!(*error.kind, ErrorKind::Io(_));
        if !may_pass || began.elapsed() > PATIENCE {
            return Fate::Unknown(describe(&error));
        }
        tries += 1;
        back_off(tries + 3).await;
    }
}

fn fate_before_commit(error: &Error) -> Fate {
    let is_transient = error.contains_label(TRANSIENT_TRANSACTION_ERROR);
    match &*error.kind {
        ErrorKind::Command(refusal) if is_transient || CONFLICTS.contains(&refusal.code) => {
            Fate::Conflict
        }
        _ => Fate::Failed(describe(error)),
    }
}

/// A command that fails as a whole may have been carried out in part.
fn fate_after(error: &Error) -> Fate {
    match *error.kind {
        ErrorKind::ServerSelection { .. } => Fate::Failed(describe(error)),
        _ => Fate::Unknown(describe(error)),
    }
}

fn fates_in(reply: &RawDocument, operations: &[Operation]) -> Vec<Fate> {
    let unknown = |cause: &str| Fate::Unknown(cause.to_owned());
    let mut fates = vec![unknown("MongoDB did not report on it"); operations.len()];
    let is_durable = matches!(reply.get("writeConcernError"), Ok(None));
    let results =
        reply.get_document("cursor").ok().map(|cursor| documents_in(cursor, "firstBatch"));
    for result in results.and_then(Result::ok).unwrap_or_default() {
        let position = result.get_i32("idx").map_or(usize::MAX, |position| position as usize);
        let Some(operation) = operations.get(position) else { continue };
        fates[position] = match (result.get_i32("code"), result.get_i32("n")) {
            (Ok(code), _) if CONFLICTS.contains(&code) => Fate::Conflict,
            (Ok(code), _) => Fate::Unknown(format!("MongoDB answered with error {code}")),
            (_, Ok(0)) if operation.must_match => Fate::Conflict,
            (_, Ok(_)) if is_durable => Fate::Committed,
            _ => unknown("no majority confirmed it in time"),
        };
    }
    fates
}
