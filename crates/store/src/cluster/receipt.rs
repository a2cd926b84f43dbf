//! A bucket's receipt, which lists the entries that its relay moved last.

use mongodb::bson::{Bson, RawArrayBuf, RawDocument, RawDocumentBuf, cstr, doc, rawdoc};

use super::Shared;
use super::command::{Fate, Operation};
use super::document::{self, documents_in};
use super::plan::Expected;
use super::read::Level;
use crate::{Mutation, Result};

/// The receipt for the first `entries_max` entries of each document's outbox, and their mutations.
/// It lets a ghost go once its outbox is empty, if every node has `settled` on its epoch.
pub fn open(
    pending: &[RawDocumentBuf],
    entries_max: usize,
    settled: u64,
) -> Result<(RawDocumentBuf, Vec<Vec<Mutation>>)> {
    let (mut documents, mut outboxes) = (RawArrayBuf::new(), Vec::new());
    for row in pending {
        let (mut moved, mut outbox) = (RawArrayBuf::new(), Vec::new());
        let entries = documents_in(row, "o")?;
        for entry in entries.iter().take(entries_max) {
            moved.push(entry.get_i64("i")?);
            for mutation in documents_in(entry, "m")? {
                outbox.push(document::decode_mutation(mutation)?);
            }
        }
        let mut listed = rawdoc! { "_id": row.get_str("_id")?, "moved": moved };
        let is_spent = row.get("w")?.is_none() && entries.len() <= entries_max;
        if is_spent && row.get_i64("e")? as u64 <= settled {
            listed.append(cstr!("ghost"), row.get_i64("r")?);
        }
        documents.push(listed);
        outboxes.push(outbox);
    }
    Ok((rawdoc! { "documents": documents }, outboxes))
}

impl Shared {
    /// Takes out the entries of the receipt that is stored at `key`.
    pub async fn clear_receipt(&self, key: &[u8]) -> Result<Expected> {
        let stored = self.get(&[key.to_vec()], Level::Strong).await?.remove(key);
        if let Some(receipt) = stored.as_ref().and_then(|stored| stored.value.as_ref()) {
            self.take_out(RawDocument::from_bytes(receipt)?).await?;
        }
        Ok(Expected::as_found(stored.as_ref()))
    }

    /// Takes a receipt's entries out of their outboxes. Doing so again, or late, does no harm.
    pub async fn take_out(&self, receipt: &RawDocument) -> Result<()> {
        let mut operations = Vec::new();
        for listed in documents_in(receipt, "documents")? {
            let filter = document::by_key(&document::key_in(listed)?);
            if let Ok(revision) = listed.get_i64("ghost") {
                let mut unchanged = filter.clone();
                unchanged.insert("r", revision);
                operations.push(Operation::delete(unchanged, false));
            }
            let moved = listed.get_array("moved")?.into_iter().filter_map(|id| id.ok()?.as_i64());
            let is_left = doc! { "$not": { "$in": ["$$this.i", moved.collect::<Vec<_>>()] } };
            let left = doc! { "$filter": { "input": { "$ifNull": ["$o", []] }, "cond": is_left } };
            let is_done = doc! { "$and": [{ "$eq": [&left, []] }, { "$isNumber": "$w" }] };
            let unless_done = |value| doc! { "$cond": [&is_done, "$$REMOVE", value] };
            let fields = doc! { "o": unless_done(left.into()), "p": unless_done(Bson::from("$p")) };
            operations.push(Operation::update(filter, fields));
        }
        Fate::all_committed(self.apply(&operations).await)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ghost_stays_until_the_last_of_its_outbox_is_moved() {
        let mutation = |id: u8| Mutation::Delete { key: vec![id] };
        let entry =
            |id: u8| doc! { "i": i64::from(id), "m": [document::encode_mutation(&mutation(id))] };
        let ghost = doc! { "_id": "00", "r": 7i64, "e": 0i64, "o": [entry(1), entry(2), entry(3)] };
        let pending = [RawDocumentBuf::try_from(&ghost).unwrap()];
        for (entries_max, revision) in [(2, None), (3, Some(7))] {
            let (receipt, outboxes) = open(&pending, entries_max, 0).unwrap();
            let listed = documents_in(&receipt, "documents").unwrap()[0];
            assert_eq!(outboxes[0].len(), entries_max);
            assert_eq!(listed.get_array("moved").unwrap().into_iter().count(), entries_max);
            assert_eq!(listed.get_i64("ghost").ok(), revision);
        }
    }
}
