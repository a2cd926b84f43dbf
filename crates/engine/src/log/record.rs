//! The value of a record, with integers little-endian:
//!
//! | bytes | content |
//! |---|---|
//! | 1 | format, which is 1 |
//! | 1 | cause |
//! | 8 | the revision of the table's definition |
//! | 8 + 4 | version: clock and origin |
//! | 4 | length of the old item, 0 if there was none |
//! | rest | the old item, then the new one if there is one, both as they are stored |
//!
//! In a global table, a deletion has its tombstone in the place of the new item, and a write that
//! changed nothing but the version has a record too.

use statordb_model::schema::Table;
use statordb_model::{Error, Item, ItemRef, Result, Timestamp, Version};

const FORMAT: u8 = 1;

/// What made a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Request = 0,
    /// The item's time to live ran out.
    Expiry = 1,
    /// It fills a table that is being restored.
    Restore = 2,
    /// Another region took it. The record's version tells when it arrived, and its item's is the write's.
    Replication = 3,
}

impl Cause {
    const ALL: &[Self] = &[Self::Request, Self::Expiry, Self::Restore, Self::Replication];
}

/// One write that changed an item.
#[derive(Clone, Copy)]
pub(crate) struct Change<'a> {
    pub key: &'a [u8],
    pub old: Option<&'a Item>,
    pub new: Option<&'a Item>,
    /// What a global table keeps if there is no new item.
    pub tombstone: Option<&'a Item>,
    pub version: Version,
    pub cause: Cause,
}

impl Change<'_> {
    pub fn encode(self, revision: u64) -> Vec<u8> {
        let [old, new] = [self.old, self.new.or(self.tombstone)]
            .map(|image| image.map_or(&[][..], |item| item.bytes()));
        let parts: [&[u8]; _] = [
            &[FORMAT, self.cause as u8],
            &revision.to_le_bytes(),
            &self.version.clock.0.to_le_bytes(),
            &self.version.origin.to_le_bytes(),
            &(old.len() as u32).to_le_bytes(),
            old,
            new,
        ];
        parts.concat()
    }
}

/// A change, read in place from the log. Unless it is silent, it has at least one of its images.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Record<'a> {
    pub sequence: u64,
    pub cause: Cause,
    /// The revision of the table's definition under which the write was made.
    pub revision: u64,
    pub version: Version,
    pub old: Option<ItemRef<'a>>,
    pub new: Option<ItemRef<'a>>,
    /// What the write left in the table: the new item, or a tombstone.
    pub left: Option<ItemRef<'a>>,
}

impl<'a> Record<'a> {
    /// Whether the write changed nothing that a user can see.
    pub fn is_silent(&self) -> bool {
        self.old.map(ItemRef::json) == self.new.map(ItemRef::json)
    }

    pub fn decode(key: &[u8], row: &'a [u8]) -> Result<Self> {
        Self::parse(key, row).ok_or_else(|| Error::damaged("change record"))
    }

    /// The key of the item that was written.
    pub fn key_in(&self, table: &Table) -> Result<Vec<u8>> {
        let key = self.old.or(self.new).and_then(|item| table.key.key_of(item).ok());
        key.ok_or_else(|| Error::damaged("change record"))
    }

    fn parse(key: &[u8], row: &'a [u8]) -> Option<Self> {
        let (&[FORMAT, cause], rest) = row.split_first_chunk()? else { return None };
        let (revision, rest) = rest.split_first_chunk()?;
        let (clock, rest) = rest.split_first_chunk()?;
        let (origin, rest) = rest.split_first_chunk()?;
        let (old_bytes, images) = rest.split_first_chunk().filter(|(_, rest)| !rest.is_empty())?;
        let (old, new) = images.split_at_checked(u32::from_le_bytes(*old_bytes) as usize)?;
        let image =
            |bytes: &'a [u8]| (!bytes.is_empty()).then(|| ItemRef::parse(bytes)).transpose();
        let (old, left) = (image(old).ok()?, image(new).ok()?);
        Some(Self {
            sequence: u64::from_be_bytes(*key.last_chunk()?),
            cause: *Cause::ALL.iter().find(|known| **known as u8 == cause)?,
            revision: u64::from_le_bytes(*revision),
            version: Version {
                clock: Timestamp(u64::from_le_bytes(*clock)),
                origin: u32::from_le_bytes(*origin),
            },
            old,
            new: left.filter(|item| !item.is_tombstone()),
            left,
        })
    }
}
