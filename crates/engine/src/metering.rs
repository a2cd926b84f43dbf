//! Feeds the meter, from the same [`Consumed`] that fills ConsumedCapacity.
//!
//! Pages and writes are metered by the read path and the write path. A read by key gets its charge
//! from [`Call::charge_item`]. A call that has no tab, such as [`Call::own`], is not metered.

use statordb_insight::meter::{Access, Charge};
use statordb_insight::usage::{Action, Totals};
use statordb_language::Projection;
use statordb_model::ItemRef;
use statordb_model::capacity::{TRANSACTION_FACTOR, read_units};
use statordb_model::schema::Table;
use statordb_store::Consistency;

use crate::Call;
use crate::catalog::TableRef;
use crate::consumed::Consumed;
use crate::rehearsal::Draws;

impl Call<'_> {
    /// The charge for reading the item at `key`. A snapshot is a transaction's read.
    pub fn charge_item(
        &self,
        table: &TableRef,
        key: &[u8],
        item: Option<ItemRef<'_>>,
        projection: Option<&Projection>,
        consistency: Consistency,
    ) -> Consumed {
        let units = read_units(item.map_or(0, ItemRef::size), consistency != Consistency::Eventual);
        let units =
            if consistency == Consistency::Snapshot { TRANSACTION_FACTOR * units } else { units };
        if let Some(tab) = self.tab {
            let consistent = consistency == Consistency::Strong;
            let access = Access { key, projection, consistent, ..Access::new(table, Action::Get) };
            tab.item_read(&access, item, units);
        }
        if let Some(throttle) = self.throttle {
            throttle.take(&Draws::item_read(table, key, units));
        }
        Consumed::new(table, units)
    }

    /// Meters a use of a table that is not charged in capacity units.
    pub fn meter(&self, table: &Table, action: Action, totals: Totals) {
        if let Some(tab) = self.tab.filter(|_| table.deleted.is_none()) {
            tab.add(&Access::new(table, action), totals);
        }
    }
}

impl Consumed {
    pub fn charge(&self) -> Charge<'_> {
        let vector_bytes = self.on_vectors.iter().map(|(_, bytes)| bytes).sum();
        Charge {
            on_table: self.on_table,
            on_indexes: &self.on_indexes,
            vector_bytes,
            on_replicas: 0.0,
        }
    }
}
