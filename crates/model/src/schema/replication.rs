//! A table's place in a global table.
//!
//! What the regions share is a [`Group`]. Each changes its own copy and sends it to the others, and
//! [`Group::merge`] gives the same result in any order, so no region leads and none is waited for.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::{Index, StreamView, TableClass, Throughput, VectorIndex};
use crate::key::{KeyAttribute, KeyLayout, Space};
use crate::{Timestamp, Version};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Replication {
    /// The region that holds this replica, and its [`Member::term`].
    pub region: String,
    pub term: u32,
    pub group: Group,
    /// Lists the tombstones, and holds how far each other region has been brought.
    pub space: Space,
    pub lanes: u32,
    /// The [`Group::view`] in which this replica began, empty. The first replica has none.
    pub first_view: Option<u64>,
    /// Every write up to this clock has reached every replica.
    pub stable: Timestamp,
    /// A replica that is being disassociated stays until `stable` has come this far.
    pub leaves_after: Timestamp,
    pub disassociation_protection: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Group {
    pub id: String,
    /// By region. One that has gone stays listed, so that old news cannot bring it back.
    pub members: BTreeMap<String, Member>,
    /// A region that knows of this clock gives each new write a later one.
    pub cut: Timestamp,
    /// By region, when it last found that it had forgotten writes.
    #[serde(default)]
    pub lapses: BTreeMap<String, Timestamp>,
    pub stream: StreamView,
    pub layout: Stamped<Layout>,
    /// The attribute of time to live.
    pub expiry: Stamped<Option<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    /// How many times the region has been added.
    pub term: u32,
    pub standing: Standing,
    /// The region that added it, and so creates its table.
    pub source: String,
    /// The member's own word that its writes up to this mark have reached all the others.
    pub passed: Mark,
}

/// Within a term, a member only moves down this list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Standing {
    Creating,
    Active,
    /// It will keep its table.
    Leaving,
    Deleting,
    Gone,
}

/// A [`Group::cut`] among the members of one [`Group::view`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Mark {
    pub view: u64,
    pub cut: Timestamp,
}

/// A setting of which the latest version wins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stamped<T> {
    pub version: Version,
    pub value: T,
}

/// The settings that must fit one another, and so travel as one. Its spaces and times are zero.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    pub key: KeyLayout,
    pub attributes: Vec<KeyAttribute>,
    pub indexes: Vec<Index>,
    pub vector_indexes: Vec<VectorIndex>,
    pub throughput: Throughput,
    pub class: Option<TableClass>,
    pub is_encrypted: bool,
    /// By region.
    pub overrides: BTreeMap<String, Overrides>,
}

/// The settings in which one replica differs from the others.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overrides {
    pub encryption_key: Option<String>,
    pub class: Option<TableClass>,
    pub reads: Reads,
    /// By the name of a global index.
    pub indexes: BTreeMap<String, Reads>,
}

/// Read units a second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reads {
    pub provisioned: Option<i64>,
    pub on_demand: Option<i64>,
}

impl Replication {
    pub fn standing(&self) -> Standing {
        self.group.standing(&self.region, self.term)
    }

    /// The other regions that have not gone.
    pub fn others(&self) -> impl Iterator<Item = (&String, &Member)> {
        self.group.present().filter(|(region, _)| **region != self.region)
    }

    pub fn advance(&mut self, standing: Standing) {
        self.group.advance(&self.region, self.term, standing);
    }

    /// Zero if this region has had none.
    pub fn lapse(&self) -> Timestamp {
        self.group.lapses.get(&self.region).copied().unwrap_or_default()
    }

    /// The version of a write in this region, at `clock` or else just after the cut.
    pub fn version(&self, clock: Timestamp) -> Version {
        let origin = XxHash3_64::oneshot(self.region.as_bytes()) as u32;
        Version { clock: clock.max(self.group.cut.next()), origin }
    }
}

impl Group {
    pub fn present(&self) -> impl Iterator<Item = (&String, &Member)> {
        self.members.iter().filter(|(_, member)| member.standing != Standing::Gone)
    }

    /// A term that is not yet known here has only just begun.
    pub fn standing(&self, region: &str, term: u32) -> Standing {
        match self.members.get(region) {
            Some(member) if member.term == term => member.standing,
            Some(member) if member.term > term => Standing::Gone,
            _ => Standing::Creating,
        }
    }

    pub fn advance(&mut self, region: &str, term: u32, standing: Standing) {
        if let Some(member) = self.members.get_mut(region).filter(|member| member.term == term) {
            member.standing = member.standing.max(standing);
        }
    }

    pub fn note_lapse(&mut self, region: &str, at: Timestamp) {
        let latest = self.lapses.entry(region.to_owned()).or_default();
        *latest = at.max(*latest);
    }

    /// Rises with each arrival and departure. Of two copies, one of which has merged the other,
    /// equal views mean equal members.
    pub fn view(&self) -> u64 {
        self.arrivals().saturating_add(self.departures())
    }

    /// Rises when a region goes or has a lapse. Its last writes may then have reached only some.
    pub fn departures(&self) -> u64 {
        let gone = self.arrivals().saturating_sub(self.present().count() as u64);
        self.lapses.values().fold(gone, |sum, at| sum.saturating_add(at.0))
    }

    fn arrivals(&self) -> u64 {
        self.members.values().map(|member| u64::from(member.term)).sum()
    }

    pub fn mark(&self) -> Mark {
        Mark { view: self.view(), cut: self.cut }
    }

    /// The latest cut that all of the present members have passed.
    pub fn passed_by_all(&self) -> Timestamp {
        let view = self.view();
        self.present().map(|(_, member)| member.passed.cut_in(view)).min().unwrap_or_default()
    }

    pub fn merge(&mut self, other: &Self) {
        for (region, theirs) in &other.members {
            let ours = self.members.entry(region.clone()).or_insert_with(|| theirs.clone());
            if ours.term < theirs.term {
                *ours = theirs.clone();
            } else if ours.term == theirs.term {
                ours.standing = ours.standing.max(theirs.standing);
                ours.passed = ours.passed.max(theirs.passed);
                ours.source = (&ours.source).max(&theirs.source).clone();
            }
        }
        other.lapses.iter().for_each(|(region, at)| self.note_lapse(region, *at));
        self.cut = self.cut.max(other.cut);
        self.layout.merge(&other.layout);
        self.expiry.merge(&other.expiry);
    }
}

impl Mark {
    /// A mark of another view counts for nothing.
    pub fn cut_in(self, view: u64) -> Timestamp {
        if self.view == view { self.cut } else { Timestamp(0) }
    }
}

impl<T: Clone + PartialEq> Stamped<T> {
    /// Takes a value that differs, at `version` or else just above the last one.
    pub fn set(&mut self, value: T, version: Version) {
        if value != self.value {
            let clock = version.clock.max(self.version.clock.next());
            *self = Self { version: Version { clock, ..version }, value };
        }
    }

    fn merge(&mut self, other: &Self) {
        if other.version > self.version {
            *self = other.clone();
        }
    }
}
