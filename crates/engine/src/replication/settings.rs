//! The settings that all replicas share. Tags, policies, recovery and protection are each one's own.

use std::fmt::Display;

use statordb_model::arn::is_region_name;
use statordb_model::key::{KeyLayout, Space};
use statordb_model::schema::{
    Expiry, Group, Index, IndexKind, Layout, Table, Throughput, VectorIndex,
};
use statordb_model::{Error, Result, Timestamp};

use super::{group, overrides};
use crate::Options;
use crate::catalog::Edit;
use crate::tables::settings::kms_arn;
use crate::tables::{soundness, vectors};

/// Notes in the group what a request has just changed in a table, if that is a replica.
pub(crate) fn share_settings(table: &mut Table, edit: &Edit) {
    let Some(replication) = table.global() else { return };
    let mut layout = layout_of(table);
    overrides::lift(&mut layout, &replication.group.layout.value, table, &replication.region);
    let (expiry, version) = (expiry_of(table), replication.version(edit.now));
    if let Some(replication) = &mut table.replication {
        replication.group.layout.set(layout, version);
        replication.group.expiry.set(expiry, version);
    }
}

pub(super) fn expiry_of(table: &Table) -> Option<String> {
    table.expiry.as_ref().map(|expiry| expiry.attribute.clone())
}

pub(super) fn layout_of(table: &Table) -> Layout {
    Layout {
        key: placed(&table.key, Space(0)),
        attributes: table.attributes.clone(),
        indexes: table.indexes.iter().map(shared_index).collect(),
        vector_indexes: table.vector_indexes.iter().map(shared_vector_index).collect(),
        throughput: shared_throughput(&table.throughput),
        class: table.class.map(|(class, _)| class),
        is_encrypted: table.encryption_key.is_some(),
        overrides: Default::default(),
    }
}

fn placed(key: &KeyLayout, space: Space) -> KeyLayout {
    KeyLayout { space, ..key.clone() }
}

fn shared_throughput(throughput: &Throughput) -> Throughput {
    Throughput { last_increase: None, last_decrease: None, ..*throughput }
}

fn shared_index(index: &Index) -> Index {
    let throughput = shared_throughput(&index.throughput);
    Index { key: placed(&index.key, Space(0)), throughput, ..index.clone() }
}

fn shared_vector_index(index: &VectorIndex) -> VectorIndex {
    VectorIndex { key: placed(&index.key, Space(0)), build: Default::default(), ..index.clone() }
}

/// A table with the group's key, for [`follow`] to complete.
pub(super) fn new_table(name: &str, group: &Group, edit: &mut Edit) -> Table {
    let layout = &group.layout.value;
    let mut table = Table::new(name.to_owned(), placed(&layout.key, edit.new_space()), edit.now);
    let has_local = layout.indexes.iter().any(|index| index.kind == IndexKind::Local);
    table.collections = has_local.then(|| edit.new_space());
    table.on_demand_since = layout.throughput.provisioned.is_none().then_some(edit.now);
    table
}

/// Gives a replica its group's settings. What it already has stays, and the rest is backfilled.
pub(super) fn follow(table: &mut Table, options: &Options, edit: &mut Edit) -> Result<()> {
    let replication = group::of(table);
    let (layout, encryption_key) =
        overrides::apply(&replication.group.layout.value, &replication.region);
    let expiry = replication.group.expiry.value.clone();
    let had = table.spaces();

    if table.throughput.provisioned.is_some() && layout.throughput.provisioned.is_none() {
        table.on_demand_since = Some(edit.now);
    }
    follow_throughput(&mut table.throughput, &layout.throughput, edit.now);
    if table.class.map(|(class, _)| class) != layout.class {
        table.class = layout.class.map(|class| (class, (table.revision > 0).then_some(edit.now)));
    }
    let key = encryption_key.or(table.encryption_key.take());
    table.encryption_key = layout.is_encrypted.then(|| kms_arn(key.as_deref(), &options.region));
    table.indexes = layout.indexes.iter().map(|it| follow_index(table, it, edit)).collect();
    table.vector_indexes =
        layout.vector_indexes.iter().map(|it| follow_vector_index(table, it, edit)).collect();
    table.attributes = layout.attributes;
    if expiry != expiry_of(table) {
        let lanes = options.lanes;
        table.expiry = expiry.map(|attribute| Expiry { attribute, space: edit.new_space(), lanes });
    }
    let added = table.spaces().into_iter().filter(|space| !had.contains(space));
    table.backfilling.extend(added);

    let invalid = |cause: &dyn Display| {
        Error::validation(format!("Another region's settings cannot be followed: {cause}"))
    };
    if !group::of(table).group.members.keys().all(|region| is_region_name(region)) {
        return Err(invalid(&"a region's name is not valid"));
    }
    soundness::check(table, invalid)?;
    vectors::admit(table, options, edit)
}

fn follow_throughput(own: &mut Throughput, shared: &Throughput, now: Timestamp) {
    own.provision(shared.provisioned, now);
    (own.on_demand, own.warm) = (shared.on_demand, shared.warm);
}

fn follow_index(table: &Table, shared: &Index, edit: &mut Edit) -> Index {
    let is_same = |own: &&Index| {
        Index { throughput: shared.throughput.clone(), ..shared_index(own) } == *shared
    };
    let own = table.index(&shared.name).filter(is_same).cloned();
    let mut index = own
        .unwrap_or_else(|| Index { key: placed(&shared.key, edit.new_space()), ..shared.clone() });
    if index.is_global() {
        follow_throughput(&mut index.throughput, &shared.throughput, edit.now);
    }
    index
}

fn follow_vector_index(table: &Table, shared: &VectorIndex, edit: &mut Edit) -> VectorIndex {
    let own = table.vector_index(&shared.name).filter(|own| shared_vector_index(own) == *shared);
    own.cloned().unwrap_or_else(|| VectorIndex {
        key: placed(&shared.key, edit.new_space()),
        ..shared.clone()
    })
}
