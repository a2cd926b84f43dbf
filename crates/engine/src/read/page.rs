//! Reads one page of a key range.

use std::borrow::Cow;
use std::ops::ControlFlow;

use statordb_language::{Condition, KeyClause, Projection};
use statordb_model::capacity::{READ_UNIT_BYTES, read_units, scan_units_min};
use statordb_model::key::KeyLayout;
use statordb_model::limits::PAGE_BYTES_MAX;
use statordb_model::schema::{self, BillingMode, Index, IndexKind};
use statordb_model::{ArrayWriter, Error, ItemRef, Result};
use statordb_store::KeyRange;

use super::{Seen, segment_range};
use crate::Call;
use crate::catalog::TableRef;
use crate::consumed::Consumed;
use crate::failure::OrFail;

/// A page is read in turns, between which other requests get the thread.
const TURN_ROWS_MAX: usize = 1024;
const TURN_BYTES_MAX: usize = 512 << 10;
/// A filter's values can run to megabytes, and each item is tested against them. Beyond this weight
/// a filter shortens the page, which keeps the work of one page near [`FILTER_WORK_BYTES_MAX`].
const FILTER_FREE_BYTES: usize = 16 << 10;
const FILTER_WORK_BYTES_MAX: usize = 256 << 20;

/// What a page holds of each item that passes the filter.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Shape<'a> {
    /// Whatever the table or index that is read stores.
    Stored,
    /// The whole item.
    Whole,
    Projected(&'a Projection),
    /// Nothing: items are only counted.
    Count,
}

pub(crate) struct Read<'a> {
    pub table: &'a TableRef,
    pub index: Option<&'a Index>,
    pub range: KeyRange,
    pub consistent: bool,
    pub filter: Option<&'a Condition>,
    /// Whether the filter sees attributes that a local index lacks, which are then fetched.
    pub filter_fetches: bool,
    pub shape: Shape<'a>,
    /// The most items to examine.
    pub limit: usize,
}

#[derive(Debug)]
pub(crate) struct Page {
    pub examined: usize,
    pub returned: usize,
    /// If the page was cut short, the JSON of the key that it ended at.
    pub last_key: Option<Vec<u8>>,
    pub consumed: Consumed,
    /// What counts towards the limit on a page's size.
    pub bytes: usize,
    /// What each item adds to `bytes` for the work of a heavy filter. It is not charged.
    filter_bytes: usize,
    pub seen: Seen,
}

impl Read<'_> {
    pub fn layout(&self) -> &KeyLayout {
        self.index.map_or(&self.table.key, |index| &index.key)
    }

    /// Appends the page's items to `out`, and meters it. Only a Scan has no key condition.
    pub async fn page(
        &self,
        call: &Call<'_>,
        key_condition: Option<&[KeyClause]>,
        is_first: bool,
        out: &mut ArrayWriter<'_>,
    ) -> Result<Page> {
        let access = self.access(&self.range, key_condition);
        let seen = Seen::new(call, &access, is_first.then_some(&self.range));
        let mut page = self.rest_of_page(call, 0, seen, out).await?;
        if key_condition.is_none() && page.last_key.is_none() {
            self.charge_minimum(&self.range, &mut page.consumed);
        }
        self.pay(call, std::slice::from_ref(&self.range), &page.consumed);
        page.seen.meter(call, &access, &page.consumed, page.last_key.is_none());
        Ok(page)
    }

    /// Fills a page of which other ranges have used `used_bytes`. The caller settles the whole.
    pub async fn rest_of_page(
        &self,
        call: &Call<'_>,
        used_bytes: usize,
        seen: Seen,
        out: &mut ArrayWriter<'_>,
    ) -> Result<Page> {
        call.authorize_range(self.table, self.index, &self.range)?;
        self.admit(call)?;
        let consumed = Consumed::new(self.table, 0.0);
        let excess = self.filter.map_or(0, Condition::weight).saturating_sub(FILTER_FREE_BYTES);
        let filter_bytes = excess / (FILTER_WORK_BYTES_MAX / PAGE_BYTES_MAX);
        let mut page = Page {
            examined: 0,
            returned: 0,
            last_key: None,
            consumed,
            bytes: used_bytes,
            filter_bytes,
            seen,
        };
        let scanned_bytes = match self.index.filter(|index| self.needs_table(index)) {
            Some(index) => Box::pin(self.fetch(call, index, &mut page, out)).await?,
            None => {
                let visit = |_: &[u8], item: ItemRef<'_>| {
                    self.offer(item, self.shape, &mut page, out);
                    self.pass(item, item.size(), &mut page)
                };
                self.scan(call, visit).await?;
                page.bytes - used_bytes - page.examined * filter_bytes
            }
        };
        self.charge(read_units(scanned_bytes, self.consistent), &mut page.consumed);
        super::confirm(call.engine, self.table, self.layout().space).await?;
        Ok(page)
    }

    /// Raises the charge for reading `range` in one page to the least that it can cost.
    pub fn charge_minimum(&self, range: &KeyRange, consumed: &mut Consumed) {
        let is_spread = self.table.billing_mode() == BillingMode::PayPerRequest
            && *range == segment_range(self.layout().space, 0, 1);
        let shortfall = scan_units_min(is_spread, self.consistent) - consumed.total();
        self.charge(shortfall.max(0.0), consumed);
    }

    fn charge(&self, units: f64, consumed: &mut Consumed) {
        match self.index {
            Some(index) => consumed.charge_index(index.key.space, units),
            None => consumed.on_table += units,
        }
    }

    async fn scan(
        &self,
        call: &Call<'_>,
        mut visit: impl FnMut(&[u8], ItemRef<'_>) -> ControlFlow<()> + Send,
    ) -> Result<()> {
        let consistency = super::consistency(self.consistent);
        let (mut range, mut rows_left, mut tombstones) =
            (Cow::Borrowed(&self.range), self.limit, 0);
        loop {
            // Tombstones do not count, and where there were some there are likely to be more.
            let (limit, earlier) =
                (rows_left.saturating_add(tombstones).min(TURN_ROWS_MAX), tombstones);
            let (mut outcome, mut rows, mut bytes, mut paused_at) = (Ok(()), 0, 0, None);
            let mut visit_row = |key: &[u8], row: &[u8]| {
                match ItemRef::live(Some(row)) {
                    Ok(Some(item)) => visit(key, item)?,
                    Ok(None) => tombstones += 1,
                    Err(error) => {
                        outcome = Err(error);
                        return ControlFlow::Break(());
                    }
                }
                (rows, bytes) = (rows + 1, bytes + row.len());
                if rows < limit && bytes < TURN_BYTES_MAX {
                    return ControlFlow::Continue(());
                }
                paused_at = Some(key.to_vec());
                ControlFlow::Break(())
            };
            call.scan_rows(&range, limit, consistency, &mut visit_row).await.or_fail()?;
            rows_left = rows_left.saturating_sub(rows - (tombstones - earlier));
            let Some(key) = paused_at.filter(|_| rows_left > 0) else { return outcome };
            range.to_mut().resume_after(key);
            call.engine.pauses.give_way().await;
        }
    }

    /// Adds an item to the page if it meets the filter.
    fn offer(
        &self,
        item: ItemRef<'_>,
        shape: Shape<'_>,
        page: &mut Page,
        out: &mut ArrayWriter<'_>,
    ) {
        if self.filter.is_none_or(|filter| filter.holds(Some(item))) {
            page.returned += 1;
            page.seen.returned(item);
            match shape {
                Shape::Count => {}
                Shape::Projected(projection) => drop(projection.write_json(item, out.element())),
                Shape::Stored | Shape::Whole => out.element().extend_from_slice(item.json()),
            }
        }
    }

    /// Counts an item as examined, and ends the page if it is the last that fits.
    fn pass(&self, item: ItemRef<'_>, bytes: usize, page: &mut Page) -> ControlFlow<()> {
        page.examined += 1;
        page.seen.examined(item);
        page.bytes += bytes + page.filter_bytes;
        if page.examined < self.limit && page.bytes < PAGE_BYTES_MAX {
            return ControlFlow::Continue(());
        }
        self.layout().write_key_json(item, page.last_key.insert(Vec::new()));
        ControlFlow::Break(())
    }

    /// Whether a local index lacks attributes that the read needs. A global one never fetches them.
    fn needs_table(&self, index: &Index) -> bool {
        if index.kind == IndexKind::Global || index.projection == schema::Projection::All {
            return false;
        }
        let filter_needs = self
            .filter
            .filter(|_| self.filter_fetches)
            .is_some_and(|filter| filter.paths().iter().any(|path| !index.projects(&path.name)));
        filter_needs
            || match self.shape {
                Shape::Whole => true,
                Shape::Projected(projection) => {
                    projection.attribute_names().any(|name| !index.projects(name))
                }
                Shape::Stored | Shape::Count => false,
            }
    }

    /// Reads the index's entries and then their items. Gives the bytes of the entries used.
    async fn fetch(
        &self,
        call: &Call<'_>,
        index: &Index,
        page: &mut Page,
        out: &mut ArrayWriter<'_>,
    ) -> Result<usize> {
        let stored = Projection::of_names(index.attribute_names());
        let shape = if matches!(self.shape, Shape::Stored) {
            Shape::Projected(&stored)
        } else {
            self.shape
        };
        // Each item counts for a whole block, which bounds the entries that a page can use.
        let mut entries = Vec::new();
        let keep = |key: &[u8], entry: ItemRef<'_>| {
            entries.push((key.to_vec(), entry.to_item()));
            if entries.len() < PAGE_BYTES_MAX / READ_UNIT_BYTES {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        };
        self.scan(call, keep).await?;
        let keys = entries.iter().map(|(_, entry)| self.table.key.key_of(entry.view()));
        let keys =
            keys.collect::<Result<Vec<_>, _>>().map_err(|_| Error::damaged("index entry"))?;
        let mut entry_bytes = 0;
        let visit = |position: usize, item: Option<ItemRef<'_>>| {
            if page.last_key.is_some() {
                return;
            }
            let (entry_key, entry) = &entries[position];
            entry_bytes += entry.size();
            let bytes =
                entry.size() + item.map_or(1, ItemRef::size).next_multiple_of(READ_UNIT_BYTES);
            page.consumed.on_table += read_units(item.map_or(0, ItemRef::size), self.consistent);
            // An item that has just left this place in the index is passed over.
            if let Some(item) =
                item.filter(|item| index.key.key_of(*item).is_ok_and(|key| key == *entry_key))
            {
                self.offer(item, shape, page, out);
            }
            let _ = self.pass(entry.view(), bytes, page);
        };
        super::items(call, &[], &keys, super::consistency(self.consistent), visit).await?;
        Ok(entry_bytes)
    }
}
