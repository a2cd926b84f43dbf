//! What the meter is told of writes.

use statordb_insight::meter::{Access, Charge, Tab};
use statordb_insight::prices::Units;
use statordb_insight::usage::{self, Totals};
use statordb_model::Item;
use statordb_store::Group;

use super::atomic::{Atomic, Verdict};
use super::{Action, Outcome, Write};
use crate::consumed::Consumed;

impl Atomic {
    pub(super) fn meter(&self, verdict: &Verdict, tab: &Tab<'_>) {
        let accesses = self.writes.iter().zip(self.reads()).map(|(write, key)| write.access(key));
        match verdict {
            Verdict::Decided(outcomes) => {
                let is_committed = outcomes.iter().all(|outcome| outcome.result.is_ok());
                for (access, Outcome { result, consumed, .. }) in accesses.zip(outcomes) {
                    let images = result.as_ref().ok().filter(|_| is_committed);
                    let images = images.map(|images| {
                        [&images.old, &images.new].map(|item| item.as_ref().map(Item::view))
                    });
                    let is_sent = is_committed && access.action != usage::Action::Check;
                    let on_replicas = if is_sent { self.replicated_units(consumed) } else { 0.0 };
                    tab.item_written(&access, images, Charge { on_replicas, ..consumed.charge() });
                }
            }
            Verdict::Throttled(_) => {}
            Verdict::Replayed(charges) => {
                for (access, consumed) in accesses.zip(charges.iter().flatten()) {
                    tab.add(
                        &access,
                        Totals { units: Units::reads(consumed.total()), ..Totals::default() },
                    );
                }
            }
        }
    }

    /// Each other region pays for the item and its index entries, as for a write on its own.
    fn replicated_units(&self, consumed: &Consumed) -> f64 {
        consumed.table.global().map_or(0.0, |replication| {
            let surcharge = consumed.on_table * (1.0 - self.table_charge_factor.recip());
            (consumed.total() - surcharge) * replication.others().count() as f64
        })
    }
}

impl Write {
    fn access<'a>(&'a self, key: &'a [u8]) -> Access<'a> {
        let (action, update) = match &self.action {
            Action::Put | Action::Replicate => (usage::Action::Put, None),
            Action::Update(update) => (usage::Action::Update, update.as_deref()),
            Action::Delete | Action::Expire(_) => (usage::Action::Delete, None),
            Action::Check => (usage::Action::Check, None),
        };
        Access {
            key,
            update,
            condition: self.condition.as_ref(),
            ..Access::new(&self.table, action)
        }
    }
}
