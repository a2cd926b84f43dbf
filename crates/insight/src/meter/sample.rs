//! The costly part of metering, which is done for a few accesses and outside the meter's lock.

use std::collections::BTreeMap;

use statordb_language::find_each;
use statordb_model::ItemRef;

use super::Access;
use super::spelling::{self, spelt};
use crate::usage::{Evidence, ItemSample, ListUse, value_bytes};

/// The first of a series are all sampled, so that a small test is seen whole.
const ALWAYS_SAMPLED: u64 = 128;
const STRIDE_MAX: u64 = 2048;

/// Whether to sample the event that has `earlier` ones before it. Each doubling of the series adds
/// about as many samples. They are scattered, so as not to fall in step with a loop.
pub(super) fn is_due(earlier: u64) -> bool {
    let stride = (earlier / (ALWAYS_SAMPLED / 4)).next_power_of_two().min(STRIDE_MAX);
    earlier < ALWAYS_SAMPLED
        || (earlier.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) & (stride - 1) == 0
}

pub(super) struct Sample<'a> {
    pub item: ItemRef<'a>,
    pub attributes: ItemSample,
    pub evidence: Evidence,
}

impl<'a> Sample<'a> {
    /// `old` is the item that `item` replaced.
    pub fn of(access: &Access<'_>, item: ItemRef<'a>, old: Option<ItemRef<'_>>) -> Self {
        let attributes = ItemSample::of(item, old);
        let mut parts = BTreeMap::new();
        find_each(&access.paths(), item, &mut |path, value| {
            let bytes = value.map_or(0.0, |value| path.name.len() as f64 + value_bytes(value));
            *parts.entry(spelt(path, spelling::path)).or_default() += bytes;
        });
        let update = access.update.map(|update| spelt(update, spelling::update));
        let is_appended = |name: &str| {
            update
                .as_ref()
                .is_some_and(|update| update.contains(&format!(" {name} = list_append(")))
        };
        let lists = ListUse::between(old, item, is_appended);
        let evidence = Evidence {
            items: (&attributes).into(),
            rewrites: f64::from(old.is_some()),
            parts,
            lists,
            ..Evidence::default()
        };
        Self { item, attributes, evidence }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sampling_thins_out_and_never_stops() {
        let sampled = |events: std::ops::Range<u64>| events.filter(|at| is_due(*at)).count();
        assert_eq!(sampled(0..ALWAYS_SAMPLED), ALWAYS_SAMPLED as usize);
        assert!((150..400).contains(&sampled(0..10_000)));
        assert!((400..600).contains(&sampled(1_000_000..2_000_000)));
    }
}
