//! From units and bytes to dollars.

use serde::{Deserialize, Serialize};
use statordb_model::WireEnum;
use statordb_model::schema::{BillingMode, TableClass};

use super::Prices;
use crate::arithmetic::arithmetic_by_field;
use crate::quantity::{MONTH_HOURS, MONTH_SECONDS};
use crate::text::{TextTable, dollars};

/// What AWS adds to the size of each item and index entry when it bills storage.
const ITEM_OVERHEAD_BYTES: f64 = 100.0;
/// What it adds again to each item of a global table, in every region.
const GLOBAL_ITEM_OVERHEAD_BYTES: f64 = 48.0;
/// The share of provisioned capacity that auto scaling aims to use, unless told otherwise.
const TARGET_UTILIZATION: f64 = 0.7;

/// Capacity units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Units {
    #[serde(rename = "read_units")]
    pub read: f64,
    #[serde(rename = "write_units")]
    pub write: f64,
}

/// Items or index entries, and their total size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stored {
    pub items: f64,
    pub bytes: f64,
}

/// One table's use of DynamoDB over a month.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TableUsage {
    /// The units of the table with its local indexes, and of each global index, since each of
    /// these is provisioned apart.
    pub units: Vec<Units>,
    /// How many times the average traffic the busiest second has. Less than 1 counts as 1.
    pub peak: f64,
    /// The table and its local indexes, which is what backups hold.
    pub stored: Stored,
    pub stored_in_global_indexes: Stored,
    pub vector_write_bytes: f64,
    pub vector_search_bytes: f64,
    /// GetRecords calls.
    pub stream_reads: f64,
    pub point_in_time_recovery: bool,
    /// How many full backups are kept.
    pub backups: f64,
    /// How many other regions hold the table, and the write units that they take in all.
    pub replicas: u32,
    pub replicated_write_units: f64,
}

/// Dollars a month.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Bill {
    pub reads: f64,
    pub writes: f64,
    pub storage: f64,
    pub vectors: f64,
    pub streams: f64,
    /// With point-in-time recovery.
    pub backups: f64,
    /// Replicated writes and storage in the other regions of global tables.
    pub replicas: f64,
}

/// What some tables would cost in a month if all had one billing mode and class.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Alternative {
    pub billing_mode: BillingMode,
    pub table_class: TableClass,
    pub monthly_dollars: f64,
}

arithmetic_by_field! {
    Units { read, write }
    Stored { items, bytes }
    Bill { reads, writes, storage, vectors, streams, backups, replicas }
}

impl Units {
    pub fn reads(read: f64) -> Self {
        Self { read, write: 0.0 }
    }

    pub fn writes(write: f64) -> Self {
        Self { read: 0.0, write }
    }
}

impl Stored {
    pub fn billed_bytes(self) -> f64 {
        self.bytes + self.items * ITEM_OVERHEAD_BYTES
    }
}

impl Bill {
    /// Each charge under its heading.
    pub fn lines(&self) -> [(&'static str, f64); 7] {
        [
            ("Reads", self.reads),
            ("Writes", self.writes),
            ("Storage", self.storage),
            ("Vectors", self.vectors),
            ("Streams", self.streams),
            ("Backups", self.backups),
            ("Replicas", self.replicas),
        ]
    }

    /// A row for each charge, with `other` if there is one, and the total.
    pub fn table(&self, other: Option<(&'static str, f64)>) -> String {
        let mut table = TextTable::new(&["Charge"], &["A month"]);
        let total = ("Total", self.total() + other.map_or(0.0, |(_, amount)| amount));
        let charges = self.lines().into_iter().filter(|(_, amount)| *amount > 0.0);
        for (charge, amount) in charges.chain(other).chain([total]) {
            table.row([charge, &dollars(amount)]);
        }
        table.render()
    }

    pub fn total(&self) -> f64 {
        self.lines().iter().map(|(_, dollars)| dollars).sum()
    }
}

impl Alternative {
    /// A row for each alternative.
    pub fn table(alternatives: &[Self]) -> String {
        let mut table = TextTable::new(&["Billing", "Table class"], &["A month"]);
        for alternative in alternatives {
            let mode = match alternative.billing_mode {
                BillingMode::PayPerRequest => "On demand",
                BillingMode::Provisioned => "Provisioned",
            };
            let class = match alternative.table_class {
                TableClass::Standard => "Standard",
                TableClass::InfrequentAccess => "Infrequent access",
            };
            table.row([mode, class, &dollars(alternative.monthly_dollars)]);
        }
        table.render()
    }
}

impl Prices {
    /// The dollars for `units` on demand.
    pub fn requests(&self, units: Units, class: TableClass) -> f64 {
        self.on_demand(units, class).total()
    }

    /// The dollars for a month of storage.
    pub fn storage(&self, stored: Stored, class: TableClass) -> f64 {
        self.gigabytes(stored.billed_bytes()) * self.of(class).storage_per_gb_month.0
    }

    /// The dollars for sending `bytes` to the internet in one month. The tiers span an account's
    /// tables, so this is no part of a table's bill.
    pub fn transfer_out(&self, bytes: f64) -> f64 {
        let mut unpriced = self.gigabytes(bytes);
        let mut total = 0.0;
        for tier in self.transfer_out.iter().rev() {
            let within = (unpriced - tier.from_gb as f64).max(0.0);
            total += within * tier.per_gb.0;
            unpriced -= within;
        }
        total
    }

    pub fn bill(&self, usage: &TableUsage, mode: BillingMode, class: TableClass) -> Bill {
        let prices = self.of(class);
        let throughput = usage.units.iter().map(|units| match mode {
            BillingMode::PayPerRequest => self.on_demand(*units, class),
            BillingMode::Provisioned => self.provisioned(*units * usage.peak.max(1.0), class),
        });
        let recovery = f64::from(usage.point_in_time_recovery);
        let backups_per_gb = recovery * self.point_in_time_recovery_per_gb_month.0
            + usage.backups * self.backup_per_gb_month.0;
        let mut stored = usage.stored + usage.stored_in_global_indexes;
        if usage.replicas > 0 {
            stored.bytes += usage.stored.items * GLOBAL_ITEM_OVERHEAD_BYTES;
        }
        let storage = self.storage(stored, class);
        let vector_writes =
            self.gigabytes(usage.vector_write_bytes) * prices.vector_writes_per_gb.0;
        let replicas = f64::from(usage.replicas);
        // Replicated write units cost what plain ones do, and each region provisions as this one does.
        let throughput: Bill = throughput.sum();
        let replicated_writes = match mode {
            BillingMode::PayPerRequest => {
                self.requests(Units::writes(usage.replicated_write_units), class)
            }
            BillingMode::Provisioned => replicas * throughput.writes,
        };
        Bill {
            storage,
            replicas: replicated_writes + replicas * (storage + vector_writes),
            vectors: vector_writes
                + self.gigabytes(usage.vector_search_bytes) * prices.vector_searches_per_gb.0,
            streams: usage.stream_reads / 1e6 * self.stream_reads_per_million.0,
            backups: self.gigabytes(usage.stored.billed_bytes()) * backups_per_gb,
            ..throughput
        }
    }

    /// The tables' total in each billing mode and class.
    pub fn alternatives(&self, tables: &[TableUsage]) -> Vec<Alternative> {
        let mut alternatives = Vec::new();
        for billing_mode in [BillingMode::PayPerRequest, BillingMode::Provisioned] {
            for &table_class in TableClass::ALL {
                let bills = tables.iter().map(|usage| self.bill(usage, billing_mode, table_class));
                let monthly_dollars = bills.sum::<Bill>().total();
                alternatives.push(Alternative { billing_mode, table_class, monthly_dollars });
            }
        }
        alternatives
    }

    fn on_demand(&self, units: Units, class: TableClass) -> Bill {
        Bill {
            reads: units.read / 1e6 * self.of(class).read_units_per_million.0,
            writes: units.write / 1e6 * self.of(class).write_units_per_million.0,
            ..Bill::default()
        }
    }

    /// Capacity for `monthly` units at an even rate, held all month. It comes in whole units.
    fn provisioned(&self, monthly: Units, class: TableClass) -> Bill {
        let hours = |units: f64| {
            // The small allowance keeps a rounding error from buying one more unit.
            (units / MONTH_SECONDS / TARGET_UTILIZATION - 1e-9).ceil().max(1.0) * MONTH_HOURS
        };
        Bill {
            reads: hours(monthly.read) * self.of(class).read_capacity_per_hour.0,
            writes: hours(monthly.write) * self.of(class).write_capacity_per_hour.0,
            ..Bill::default()
        }
    }
}
