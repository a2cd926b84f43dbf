//! The unit of writing: read some keys, decide on their values, commit the result atomically.

use std::any::Any;

use bytes::Bytes;

pub trait Group: Any + Send {
    /// The keys whose values `decide` needs. None changes between the read and the commit.
    fn reads(&self) -> &[Vec<u8>];

    /// Chooses the changes, given the value of each key in `reads`.
    ///
    /// A store may call this again after a conflict, and only the last call counts. So it must
    /// have no effect beyond `changes` and the outcome that the group keeps for its owner.
    fn decide(&mut self, found: &[Option<&[u8]>], changes: &mut Changes);

    /// Roughly the memory that the group holds, which counts towards the bound on waiting writes.
    fn held_bytes(&self) -> usize {
        0
    }
}

/// When a change must be seen. The embedded store shows every change at commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    AtCommit,
    /// It is durable at commit, but may appear later, in order with the other changes that follow
    /// from the same row: see [`Changes::follow_from`]. No other row's may change the same key.
    MayFollow,
}

#[derive(Clone, Debug)]
pub enum Mutation {
    /// A row with a `weight` above zero counts in the [`crate::Tally`] of its space.
    Put {
        key: Vec<u8>,
        value: Bytes,
        weight: u32,
    },
    Delete {
        key: Vec<u8>,
    },
    /// Adds a row whose key is `lane` and then a big-endian 64-bit sequence number. The number is
    /// at least `floor`, and above that of every row appended to the lane before. It may always follow.
    Append {
        lane: Vec<u8>,
        floor: u64,
        value: Bytes,
    },
}

#[derive(Debug, Default)]
pub struct Changes {
    /// Each with the position, among the group's reads, of the row that it follows from.
    pub(crate) list: Vec<(Mutation, Visibility, usize)>,
    /// For each of those, the weight of the row that it replaces, if the group has said.
    replaced: Vec<Option<u32>>,
    source: usize,
}

impl Changes {
    pub fn push(&mut self, mutation: Mutation, visibility: Visibility) {
        self.push_over(None, mutation, visibility);
    }

    /// Spares the store a read, if the group knows the weight of the row that it replaces. An
    /// absent row weighs nothing. A wrong weight makes the space's [`crate::Tally`] wrong.
    pub fn push_over(&mut self, replaced: Option<u32>, mutation: Mutation, visibility: Visibility) {
        self.list.push((mutation, visibility, self.source));
        self.replaced.push(replaced);
    }

    /// Says which of the group's reads the next changes follow from. At first it is the first.
    pub fn follow_from(&mut self, position: usize) {
        self.source = position;
    }

    /// Puts a row that has no weight and is visible at commit.
    pub fn put(&mut self, key: Vec<u8>, value: impl Into<Bytes>) {
        self.push(Mutation::Put { key, value: value.into(), weight: 0 }, Visibility::AtCommit);
    }

    pub fn delete(&mut self, key: Vec<u8>) {
        self.push(Mutation::Delete { key }, Visibility::AtCommit);
    }

    pub fn clear(&mut self) {
        self.list.clear();
        self.replaced.clear();
        self.source = 0;
    }

    /// Each with the weight of the row that it replaces, if that is known.
    pub(crate) fn mutations(&self) -> impl Iterator<Item = (&Mutation, Option<u32>)> {
        self.list.iter().map(|(mutation, ..)| mutation).zip(self.replaced.iter().copied())
    }
}

/// A group whose `decide` is a closure, and whose outcome is what that returned.
pub(crate) struct Closure<F, T> {
    pub reads: Vec<Vec<u8>>,
    pub decide: F,
    pub outcome: Option<T>,
}

impl<F, T> Group for Closure<F, T>
where
    T: Send + 'static,
    F: FnMut(&[Option<&[u8]>], &mut Changes) -> T + Send + 'static,
{
    fn reads(&self) -> &[Vec<u8>] {
        &self.reads
    }

    fn decide(&mut self, found: &[Option<&[u8]>], changes: &mut Changes) {
        self.outcome = Some((self.decide)(found, changes));
    }
}
