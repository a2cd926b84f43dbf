//! The parts of a table's definition, as requests state them and as replies describe them.

pub(crate) mod deletion;
pub(crate) mod description;
pub(crate) mod index_updates;
pub(crate) mod indexes;
pub(crate) mod keys;
pub(crate) mod policy;
pub(crate) mod replica_updates;
pub(crate) mod settings;
pub(crate) mod soundness;
pub(crate) mod tags;
pub(crate) mod throughput;
pub(crate) mod vector_updates;
pub(crate) mod vectors;

/// Why members that concern global tables across accounts are refused.
pub(crate) const ONE_ACCOUNT: &str =
    "every region is in one account. Add a replica with UpdateTable's ReplicaUpdates";
