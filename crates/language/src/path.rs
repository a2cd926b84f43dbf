//! Document paths, such as `a.b[2]`.

use std::fmt;
use std::sync::Arc;

use statordb_model::{Error, ItemRef, Result, ValueRef};

/// Paths sort so that those with a common prefix are neighbours, in the order of stored items.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path {
    pub name: Arc<str>,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    Key(Arc<str>),
    Index(usize),
}

impl Path {
    /// The path of a top-level attribute.
    pub fn attribute(name: impl Into<Arc<str>>) -> Self {
        Self { name: name.into(), steps: Vec::new() }
    }

    pub fn find<'a>(&self, item: ItemRef<'a>) -> Option<ValueRef<'a>> {
        self.steps.iter().try_fold(item.get(&self.name)?, |value, step| match step {
            Step::Key(key) => value.entry(key),
            Step::Index(index) => value.elements().nth(*index),
        })
    }

    /// The form that DynamoDB's errors use: `[a, b, [2]]`.
    pub(crate) fn listed(&self) -> String {
        let steps = self.steps.iter().map(|step| match step {
            Step::Key(key) => format!(", {key}"),
            Step::Index(index) => format!(", [{index}]"),
        });
        format!("[{}{}]", self.name, steps.collect::<String>())
    }

    /// Paths overlap if one holds the other, and conflict if one needs a map and the other a list.
    fn clash(&self, other: &Self) -> Option<&'static str> {
        if self.name != other.name {
            return None;
        }
        match self.steps.iter().zip(&other.steps).find(|(left, right)| left != right) {
            None => Some("overlap"),
            Some((Step::Key(_), Step::Key(_)) | (Step::Index(_), Step::Index(_))) => None,
            Some(_) => Some("conflict"),
        }
    }
}

impl AsRef<Self> for Path {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.steps.iter().try_for_each(|step| match step {
            Step::Key(key) => write!(f, ".{key}"),
            Step::Index(index) => write!(f, "[{index}]"),
        })
    }
}

/// Sorts by path, and refuses paths that overlap or conflict.
pub(crate) fn sort_disjoint<T: AsRef<Path>>(all: &mut [T]) -> Result<()> {
    if all.len() < 2 {
        return Ok(());
    }
    // If any two paths clash then two neighbours do. The error names them in written order.
    let mut sorted: Vec<(&Path, usize)> = all.iter().map(T::as_ref).zip(0..).collect();
    sorted.sort_unstable();
    let clashes = sorted.array_windows().filter_map(|[(left, left_at), (right, right_at)]| {
        left.clash(right).map(|clash| (*left_at.max(right_at), *left_at.min(right_at), clash))
    });
    if let Some((second, first, clash)) = clashes.min() {
        return Err(Error::validation(format!(
            "Two document paths {clash} with each other; must remove or rewrite one of these paths; path one: {}, path two: {}",
            all[first].as_ref().listed(),
            all[second].as_ref().listed(),
        )));
    }
    all.sort_unstable_by(|left, right| left.as_ref().cmp(right.as_ref()));
    Ok(())
}

/// Splits sorted paths into runs that start at one attribute.
pub(crate) fn by_attribute<T: AsRef<Path>>(sorted: &[T]) -> impl Iterator<Item = (&str, &[T])> {
    sorted
        .chunk_by(|left, right| left.as_ref().name == right.as_ref().name)
        .map(|run| (&*run[0].as_ref().name, run))
}

/// Splits sorted, disjoint paths, whose first `depth` steps lead to one value, by their next step.
pub(crate) fn by_step<T: AsRef<Path>>(
    sorted: &[T],
    depth: usize,
) -> impl Iterator<Item = (&Step, &[T])> {
    sorted
        .chunk_by(move |left, right| left.as_ref().steps[depth] == right.as_ref().steps[depth])
        .map(move |run| (&run[0].as_ref().steps[depth], run))
}

/// Finds what each of some steps, given in order, leads to in `value`. It takes one pass.
pub(crate) fn stepper<'a>(value: ValueRef<'a>) -> impl FnMut(&Step) -> Option<ValueRef<'a>> {
    let mut entries = value.entries().peekable();
    let mut elements = value.elements().enumerate();
    move |step| match step {
        Step::Key(key) => {
            while entries.next_if(|(name, _)| **name < *key.as_bytes()).is_some() {}
            entries.next_if(|(name, _)| **name == *key.as_bytes()).map(|(_, entry)| entry)
        }
        Step::Index(index) => elements.find(|(at, _)| at == index).map(|(_, element)| element),
    }
}

/// Like [`Path::find`] for each of some sorted, disjoint paths, but reads each list or map once.
pub fn find_each<T: AsRef<Path>>(
    sorted: &[T],
    item: ItemRef<'_>,
    visit: &mut impl FnMut(&Path, Option<ValueRef<'_>>),
) {
    by_attribute(sorted).for_each(|(name, run)| find_below(run, 0, item.get(name), visit));
}

fn find_below<T: AsRef<Path>>(
    paths: &[T],
    depth: usize,
    value: Option<ValueRef<'_>>,
    visit: &mut impl FnMut(&Path, Option<ValueRef<'_>>),
) {
    match value.filter(|_| depth < paths[0].as_ref().steps.len()).map(stepper) {
        Some(mut find) => by_step(paths, depth)
            .for_each(|(step, run)| find_below(run, depth + 1, find(step), visit)),
        None => paths.iter().for_each(|path| visit(path.as_ref(), value)),
    }
}
