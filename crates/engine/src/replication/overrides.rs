//! The settings in which one replica may differ: its read throughput, its class and its KMS key.

use statordb_model::schema::{Layout, Overrides, Reads, Table, Throughput};
use statordb_model::{Error, Result};

/// The layout as one region has it, and that region's own KMS key.
pub(super) fn apply(shared: &Layout, region: &str) -> (Layout, Option<String>) {
    let mut layout = shared.clone();
    let Some(own) = shared.overrides.get(region) else { return (layout, None) };
    layout.class = own.class.or(layout.class);
    set_reads(&mut layout.throughput, own.reads);
    for index in &mut layout.indexes {
        set_reads(&mut index.throughput, own.indexes.get(&index.name).copied().unwrap_or_default());
    }
    (layout, own.encryption_key.clone())
}

fn set_reads(throughput: &mut Throughput, reads: Reads) {
    match &mut throughput.provisioned {
        Some(units) => units.read = reads.provisioned.unwrap_or(units.read),
        // A cap of -1 stands for none.
        None if reads.on_demand.is_some() => {
            throughput.on_demand.read = reads.on_demand.filter(|cap| *cap > 0);
        }
        None => {}
    }
}

/// Undoes [`apply`] on the layout of a table that has just been changed. So a change to a setting
/// that the region overrides moves the override, and leaves the other regions as they were.
pub(super) fn lift(layout: &mut Layout, before: &Layout, table: &Table, region: &str) {
    layout.overrides = before.overrides.clone();
    for overrides in layout.overrides.values_mut() {
        overrides.indexes.retain(|name, _| table.index(name).is_some());
    }
    let Some(own) = layout.overrides.get_mut(region) else { return };
    if own.class.is_some() {
        own.class = std::mem::replace(&mut layout.class, before.class);
    }
    own.encryption_key = own.encryption_key.as_ref().and(table.encryption_key.clone());
    lift_reads(&mut layout.throughput, &before.throughput, &mut own.reads);
    for index in &mut layout.indexes {
        let earlier = before.indexes.iter().find(|earlier| earlier.name == index.name);
        if let Some((earlier, reads)) = earlier.zip(own.indexes.get_mut(&index.name)) {
            lift_reads(&mut index.throughput, &earlier.throughput, reads);
        }
    }
}

fn lift_reads(throughput: &mut Throughput, before: &Throughput, reads: &mut Reads) {
    match (&mut throughput.provisioned, before.provisioned) {
        (Some(units), Some(shared)) if reads.provisioned.is_some() => {
            reads.provisioned = Some(std::mem::replace(&mut units.read, shared.read));
        }
        (None, None) if reads.on_demand.is_some() => {
            let cap = std::mem::replace(&mut throughput.on_demand.read, before.on_demand.read);
            reads.on_demand = Some(cap.unwrap_or(-1));
        }
        (Some(_), Some(_)) | (None, None) => {}
        // The billing mode has changed.
        _ => *reads = Reads::default(),
    }
}

/// Adds a request's overrides to those that the region has.
pub(super) fn add(layout: &mut Layout, region: &str, given: Overrides) -> Result<()> {
    check(layout, &given)?;
    if given == Overrides::default() {
        return Ok(());
    }
    let join = |old: &mut Reads, new: Reads| {
        old.provisioned = new.provisioned.or(old.provisioned);
        old.on_demand = new.on_demand.or(old.on_demand);
    };
    let own = layout.overrides.entry(region.to_owned()).or_default();
    own.class = given.class.or(own.class);
    own.encryption_key = given.encryption_key.or(own.encryption_key.take());
    join(&mut own.reads, given.reads);
    for (name, reads) in given.indexes {
        join(own.indexes.entry(name).or_default(), reads);
    }
    Ok(())
}

fn check(layout: &Layout, given: &Overrides) -> Result<()> {
    let is_index = |name: &str| layout.indexes.iter().any(|it| it.is_global() && it.name == name);
    let mut reads = given.indexes.values().chain([&given.reads]);
    let is_on_demand = layout.throughput.provisioned.is_none();
    let fault = if let Some(name) = given.indexes.keys().find(|name| !is_index(name)) {
        format!("The table has no global secondary index named {name}")
    } else if given.encryption_key.is_some() && !layout.is_encrypted {
        "KMSMasterKeyId can be specified only if the table has SSESpecification enabled".to_owned()
    } else if is_on_demand && reads.any(|reads| reads.provisioned.is_some()) {
        "ProvisionedThroughputOverride cannot be specified when BillingMode is PAY_PER_REQUEST"
            .to_owned()
    } else if !is_on_demand && reads.any(|reads| reads.on_demand.is_some()) {
        "OnDemandThroughputOverride cannot be specified when BillingMode is PROVISIONED".to_owned()
    } else {
        return Ok(());
    };
    Err(Error::invalid_parameter(fault))
}
