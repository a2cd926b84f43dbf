//! What regions say to each other, in `Statordb.Replicate`.

use serde::{Deserialize, Serialize};
use statordb_model::schema::Group;
use statordb_model::{
    ArrayWriter, Error, Item, ItemRef, Map, ObjectWriter, Result, Timestamp, Unchecked, Version,
    shortened,
};

use super::lapse::Ends;
use crate::Engine;

pub const REPLICATE_TARGET: &str = "Statordb.Replicate";
pub(super) const CHANGES_MAX: usize = 1024;
const BATCH_BYTES: usize = 2 << 20;
/// Thousands of years off, and far enough from the end that later versions have room.
const CLOCK_MAX: Timestamp = Timestamp(1 << 60);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub(crate) struct Request {
    pub(super) from: String,
    pub(super) to: String,
    pub(super) table_name: String,
    /// Without one, the request only asks for an [`Outlook`].
    pub(super) header: Option<Header>,
    #[serde(default)]
    pub(super) changes: Vec<Change>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub(super) struct Header {
    pub group_id: String,
    pub from_term: u32,
    pub to_term: u32,
    /// Left out if the receiver is known to have it.
    pub group: Option<Group>,
    /// Whether to create the replica if it is not there.
    pub creates: bool,
    /// Whether the sender has gone once these changes are applied.
    pub is_farewell: bool,
    /// The receiver's log, as the sender has seen it.
    pub seen: Ends,
    /// The sender's own log, if changes come with this.
    pub shown: Ends,
    pub page: Option<Page>,
}

/// The part of a copy that a request holds: all of the sender's rows between two keys, which are
/// given without their space.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub(super) struct Page {
    pub after: Vec<u8>,
    /// Absent from the last page.
    pub last: Option<Vec<u8>>,
    /// The sender had had every write up to this clock when it read them.
    pub stable: Timestamp,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub(super) struct Change {
    clock: Timestamp,
    origin: u32,
    /// Only the key, if the item was deleted.
    item: Unchecked<Map>,
    #[serde(default)]
    deleted: bool,
}

#[derive(Deserialize, Serialize)]
pub(super) enum Reply {
    /// The changes are stored. The group comes back if one was sent, or if the sender has gone.
    /// `seen` and `shown` are as in a [`Header`], the other way round.
    Applied {
        group: Option<Group>,
        seen: Ends,
        shown: Ends,
    },
    /// One of the two replicas is going or gone, as the group shows.
    Declined(Group),
    NoReplica,
}

/// What stands in the way of adding or deleting a replica in a region.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Outlook {
    pub has_table: bool,
    pub is_protected: bool,
    pub peers: Vec<String>,
}

impl Change {
    pub fn into_row(self) -> Result<Item> {
        if self.clock > CLOCK_MAX {
            return Err(Error::validation("A change's Clock is not a possible time"));
        }
        let attributes = self.item.check()?;
        let row = if self.deleted { Item::tombstone(&attributes) } else { Item::new(&attributes) };
        Ok(row.with_version(Version { clock: self.clock, origin: self.origin }))
    }
}

/// The changes of one request, as they are gathered.
#[derive(Default)]
pub(super) struct Batch {
    rows: Vec<Item>,
    bytes: usize,
}

impl Batch {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_full(&self) -> bool {
        self.rows.len() >= CHANGES_MAX || self.bytes >= BATCH_BYTES
    }

    pub fn push(&mut self, row: ItemRef<'_>) {
        self.bytes += row.json().len();
        self.rows.push(row.to_item());
    }

    fn write(&self, mut changes: ArrayWriter<'_>) -> Result<()> {
        for row in self.rows.iter().map(Item::view) {
            let short = shortened(row.json()).map_err(|_| Error::damaged("item"))?;
            let mut change = changes.object();
            change.value("Clock", &row.version().clock);
            change.value("Origin", &row.version().origin);
            change.raw("Item", short.as_ref().map_or(row.json(), String::as_bytes));
            change.optional("Deleted", row.is_tombstone().then_some(true));
        }
        Ok(())
    }
}

/// One table in one other region.
#[derive(Clone, Copy)]
pub(super) struct Address<'a> {
    pub region: &'a str,
    pub table: &'a str,
}

impl Address<'_> {
    pub async fn outlook(self, engine: &Engine) -> Result<Outlook> {
        self.call(engine, None, &Batch::default()).await
    }

    pub async fn send(self, engine: &Engine, header: &Header, batch: &Batch) -> Result<Reply> {
        self.call(engine, Some(header), batch).await
    }

    async fn call<T: for<'de> Deserialize<'de>>(
        self,
        engine: &Engine,
        header: Option<&Header>,
        batch: &Batch,
    ) -> Result<T> {
        let peer =
            engine.options.peers.get(self.region).ok_or_else(|| not_a_peer(engine, self.region))?;
        let mut body = Vec::with_capacity(256 + batch.bytes + 64 * batch.len());
        let mut request = ObjectWriter::new(&mut body);
        request.value("From", &engine.options.region);
        request.value("To", self.region);
        request.value("TableName", self.table);
        request.optional("Header", header);
        batch.write(request.array("Changes"))?;
        drop(request);
        serde_json::from_slice(&peer.call(body).await?).map_err(|error| {
            Error::validation(format!(
                "{} does not answer as a statordb does: {error}",
                self.region
            ))
        })
    }
}

pub(super) fn not_a_peer(engine: &Engine, region: &str) -> Error {
    let own = &engine.options.region;
    Error::validation(format!(
        "{region} is not a peer of {own}: start {own} with --peer {region}=URL"
    ))
}
