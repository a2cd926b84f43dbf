//! The workloads, in the order they run. Reads come first, while the tables are as loaded.

use super::data::Table;
use super::requests::{self as kinds, Kind};

pub struct Workload {
    pub name: &'static str,
    pub about: &'static str,
    pub traffic: Traffic,
}

pub enum Traffic {
    One(Kind),
    /// Kinds of request, sent in turn. Those that share a name are reported together.
    Mix(&'static [(&'static str, Kind)]),
    Cycle,
}

impl Workload {
    const fn one(name: &'static str, kind: Kind, about: &'static str) -> Self {
        Self { name, about, traffic: Traffic::One(kind) }
    }

    pub fn kinds(&self) -> Vec<(&'static str, &Kind)> {
        match &self.traffic {
            Traffic::One(kind) => vec![("", kind)],
            Traffic::Mix(kinds) => kinds.iter().map(|(name, kind)| (*name, kind)).collect(),
            Traffic::Cycle => Vec::new(),
        }
    }

    pub fn needs(&self, table: Table) -> bool {
        self.kinds().iter().any(|(_, kind)| kind.table == table)
    }
}

pub const WORKLOADS: &[Workload] = &[
    Workload::one("get", kinds::GET, "GetItem"),
    Workload::one("get-projected", kinds::GET_PROJECTED, "GetItem of two paths"),
    Workload::one("get-100kb", kinds::GET_LARGE, "GetItem of a list of 1,000 maps"),
    Workload::one(
        "get-100kb-projected",
        kinds::GET_LARGE_PROJECTED,
        "GetItem of one of those maps",
    ),
    Workload::one("query-50", kinds::QUERY, "Query of a partition"),
    Workload::one("query-50-projected", kinds::QUERY_PROJECTED, "The same, of two paths"),
    Workload::one("query-gsi-50", kinds::QUERY_INDEX, "Query of a global index"),
    Workload::one("scan-filter-1000", kinds::SCAN, "Scan with a filter that keeps 1%"),
    Workload::one("batch-get-100", kinds::BATCH_GET, "BatchGetItem"),
    Workload::one("partiql-get", kinds::SELECT, "SELECT by key"),
    Workload::one("put", kinds::PUT, "PutItem"),
    Workload::one("put-gsi", kinds::PUT_INDEXED, "PutItem with a global index"),
    Workload::one("put-stream", kinds::PUT_STREAMED, "PutItem with a stream of both images"),
    Workload::one("update", kinds::UPDATE, "UpdateItem with a condition"),
    Workload::one("update-100kb", kinds::UPDATE_LARGE, "UpdateItem of one of 1,000 maps"),
    Workload::one("batch-write-25", kinds::BATCH_WRITE, "BatchWriteItem"),
    Workload::one("transact-4", kinds::TRANSACT, "TransactWriteItems of puts"),
    Workload {
        name: "mixed",
        about: "A quarter get, a quarter query-50 and half put",
        traffic: Traffic::Mix(&[
            ("get", kinds::GET),
            ("write", kinds::PUT),
            ("query", kinds::QUERY),
            ("write", kinds::PUT),
        ]),
    },
    Workload {
        name: "table-cycle",
        about: "CreateTable, PutItem, Query and DeleteTable, counted as one",
        traffic: Traffic::Cycle,
    },
];
