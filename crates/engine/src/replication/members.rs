//! Adds and removes replicas. A request only changes the group, and the links do the rest.

use statordb_model::arn::Arn;
use statordb_model::schema::{
    Group, Mark, Member, Overrides, Replication, Stamped, Standing, StreamView, Table,
};
use statordb_model::{Error, ErrorKind, Result, Timestamp, Version};

use super::message::{Address, not_a_peer};
use super::{group, overrides, settings};
use crate::catalog::{Edit, TableRef};
use crate::tables::replica_updates::{ReplicaAction, ReplicaUpdates};
use crate::tables::settings::open_stream;
use crate::{Call, Engine, Options};

pub(crate) async fn update(
    call: &Call<'_>,
    table: &TableRef,
    updates: ReplicaUpdates,
) -> Result<TableRef> {
    let engine = call.engine;
    let actions = match updates {
        ReplicaUpdates::Regions(actions) => actions,
        ReplicaUpdates::DisassociationProtection(is_on) => {
            table.global().ok_or_else(|| not_global(table))?;
            return group::amend(engine, table, |it| it.disassociation_protection = is_on).await;
        }
    };
    for (region, action) in &actions {
        authorize(call, table, action)?;
        check(engine, table, region, action)?;
    }
    for (region, action) in &actions {
        look_ahead(engine, table, region, action, &actions).await?;
    }
    let updated = engine.catalog.alter(table, |table, edit| {
        for (region, action) in actions {
            check(engine, table, &region, &action)?;
            if table.global().is_none() {
                found(table, &engine.options, edit)?;
            }
            let replication = table.replication.as_mut().expect("the table is global by now");
            apply(replication, region, action, edit.now)?;
        }
        group::conform(table, engine, edit)
    });
    updated.await
}

/// Refuses to take away the table that a new replica is being filled from.
pub(crate) fn check_can_leave(table: &Table) -> Result<()> {
    let Some(replication) = table.global() else { return Ok(()) };
    let is_fed = |(_, member): &(&String, &Member)| {
        member.standing == Standing::Creating && member.source == replication.region
    };
    replication.others().find(is_fed).map_or(Ok(()), |(region, _)| {
        Err(in_use(format!("The replica in {region} is being created from this table. Wait for it, or delete it first.")))
    })
}

fn authorize(call: &Call<'_>, table: &Table, action: &ReplicaAction) -> Result<()> {
    let needed = match action {
        ReplicaAction::Create(_) => "dynamodb:CreateTableReplica",
        ReplicaAction::Delete | ReplicaAction::Disassociate => "dynamodb:DeleteTableReplica",
        ReplicaAction::Update(_) => return Ok(()),
    };
    call.authorize_on(needed, Arn { table: &table.name, child: None })
}

fn check(engine: &Engine, table: &Table, region: &str, action: &ReplicaAction) -> Result<()> {
    let is_local = region == engine.options.region;
    let other = table.global().and_then(|it| it.others().find(|(other, _)| *other == region));
    match action {
        ReplicaAction::Disassociate => check_disassociation(table, is_local),
        _ if is_local => Err(Error::validation(
            "Cannot add, delete, or update the local region through ReplicaUpdates. Use CreateTable, DeleteTable, or UpdateTable as required.",
        )),
        ReplicaAction::Create(_) if other.is_some() => Err(already_exists(region)),
        ReplicaAction::Create(_) if !engine.options.peers.contains_key(region) => {
            Err(not_a_peer(engine, region))
        }
        ReplicaAction::Create(_) => check_is_active(table),
        _ if other.is_none() => Err(Error::validation(
            "Replica specified in the Replica Update or Replica Delete action of the request was not found.",
        )),
        ReplicaAction::Update(overrides) if *overrides == Overrides::default() => {
            Err(Error::validation(
                "There are no actions specified in the Replica Update Action of the request.",
            ))
        }
        ReplicaAction::Update(_) | ReplicaAction::Delete => Ok(()),
    }
}

fn check_disassociation(table: &Table, is_local: bool) -> Result<()> {
    let replication = table.global().ok_or_else(|| not_global(table))?;
    if !is_local {
        return Err(Error::validation(
            "Send Disassociate to the region whose replica is to leave.",
        ));
    }
    if replication.disassociation_protection {
        return Err(Error::validation(
            "The replica is protected against disassociation. Set DisassociationProtectionEnabled to false first.",
        ));
    }
    check_is_active(table).and_then(|()| check_can_leave(table))
}

fn check_is_active(table: &Table) -> Result<()> {
    match table.global().map(Replication::standing) {
        None | Some(Standing::Active) => Ok(()),
        Some(_) => Err(in_use(format!("Table {} is leaving its global table.", table.name))),
    }
}

/// Asks the region, so that what would fail later is refused now.
async fn look_ahead(
    engine: &Engine,
    table: &Table,
    region: &str,
    action: &ReplicaAction,
    all: &[(String, ReplicaAction)],
) -> Result<()> {
    let address = Address { region, table: &table.name };
    match action {
        ReplicaAction::Create(_) => {
            let outlook = address.outlook(engine).await.map_err(|error| {
                Error::validation(format!("Cannot add a replica in {region}: {}", error.message()))
            })?;
            if outlook.has_table {
                return Err(already_exists(region));
            }
            let staying = table.global().into_iter().flat_map(Replication::others);
            let staying = staying.filter(|(_, member)| member.standing < Standing::Deleting);
            let added = all.iter().filter(|(_, action)| matches!(action, ReplicaAction::Create(_)));
            let mut members = staying.map(|(name, _)| name).chain(added.map(|(name, _)| name));
            members.find(|name| *name != region && !outlook.peers.contains(name)).map_or(
                Ok(()),
                |name| {
                    Err(Error::validation(format!(
                        "Each replica sends to every other: start {region} with --peer {name}=URL"
                    )))
                },
            )
        }
        // A region that is lost must not stand in the way of its own removal.
        ReplicaAction::Delete if address.outlook(engine).await.is_ok_and(|it| it.is_protected) => {
            Err(Error::validation(format!(
                "The replica in {region} is protected against deletion. Disable deletion protection there first."
            )))
        }
        _ => Ok(()),
    }
}

/// Makes a table the first replica of a new group.
fn found(table: &mut Table, options: &Options, edit: &mut Edit) -> Result<()> {
    let view = table.open_stream().map(|stream| stream.view);
    if view.is_none() {
        open_stream(table, StreamView::NewAndOldImages, options, edit)?;
    }
    let (region, version) = (options.region.clone(), Version::default());
    let first = Member {
        term: 1,
        standing: Standing::Active,
        source: region.clone(),
        passed: Mark::default(),
    };
    let group = Group {
        id: format!("{}-{}", table.id, table.revision),
        members: [(region, first)].into(),
        cut: Timestamp(0),
        lapses: Default::default(),
        stream: view.unwrap_or(StreamView::NewAndOldImages),
        layout: Stamped { version, value: settings::layout_of(table) },
        expiry: Stamped { version, value: settings::expiry_of(table) },
    };
    // The space of an earlier group may still list tombstones.
    let space = table.replication.as_ref().map_or_else(|| edit.new_space(), |old| old.space);
    table.replication = Some(Box::new(group::join(group, 1, space, options)));
    Ok(())
}

fn apply(
    replication: &mut Replication,
    region: String,
    action: ReplicaAction,
    now: Timestamp,
) -> Result<()> {
    let (version, group) = (replication.version(now), &mut replication.group);
    let term = group.members.get(&region).map_or(0, |member| member.term);
    let mut layout = group.layout.value.clone();
    match action {
        ReplicaAction::Create(given) => {
            layout.overrides.remove(&region);
            overrides::add(&mut layout, &region, given)?;
            let (source, passed) = (replication.region.clone(), Mark::default());
            let member = Member { term: term + 1, standing: Standing::Creating, source, passed };
            group.members.insert(region, member);
        }
        ReplicaAction::Update(given) => overrides::add(&mut layout, &region, given)?,
        ReplicaAction::Delete => group.advance(&region, term, Standing::Deleting),
        ReplicaAction::Disassociate => {
            group.advance(&region, term, Standing::Leaving);
            (group.cut, replication.leaves_after) = (version.clock, version.clock);
        }
    }
    group.layout.set(layout, version);
    Ok(())
}

fn not_global(table: &Table) -> Error {
    Error::validation(format!("Table {} is not a replica of a global table.", table.name))
}

fn already_exists(region: &str) -> Error {
    Error::validation(format!(
        "Failed to create a new replica in {region}, because a table of this name already exists there."
    ))
}

fn in_use(message: String) -> Error {
    Error::new(ErrorKind::ResourceInUse, message)
}
