//! Statordb.Replicate: what one region of a global table sends another.

pub(super) use crate::replication::receive as run;
