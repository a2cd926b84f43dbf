//! Copies chosen parts of a stored item into a reply.

use std::collections::HashSet;

use statordb_model::{Error, ItemRef, ObjectWriter, Result, ValueRef};

use crate::path::{by_attribute, by_step, sort_disjoint, stepper};
use crate::{Path, Step};

/// Paths that neither overlap nor conflict, sorted, so that one pass over a value finds them all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Projection {
    paths: Vec<Path>,
    /// In PartiQL, the top-level name that each path's value is returned under.
    labels: Option<Vec<String>>,
}

impl Projection {
    pub fn new(paths: impl IntoIterator<Item = Path>) -> Result<Self> {
        let mut paths = Vec::from_iter(paths);
        sort_disjoint(&mut paths)?;
        Ok(Self { paths, labels: None })
    }

    /// Each value stands alone, named by the end of its path: `a.b[2]` comes back as `b[2]`.
    pub(crate) fn columns(paths: Vec<Path>) -> Result<Self> {
        let mut seen = HashSet::new();
        if let Some(label) = paths.iter().map(label).find(|label| !seen.insert(label.clone())) {
            return Err(Error::validation(format!(
                "Duplicate identifiers in select clause: {label}"
            )));
        }
        let Self { paths, .. } = Self::new(paths)?;
        Ok(Self { labels: Some(paths.iter().map(label).collect()), paths })
    }

    /// Whole attributes. A name may be repeated.
    pub fn of_names<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut paths: Vec<_> = names.into_iter().map(Path::attribute).collect();
        paths.sort_unstable();
        paths.dedup();
        Self { paths, labels: None }
    }

    pub fn paths(&self) -> &[Path] {
        &self.paths
    }

    /// The top-level attributes that the paths start at, once each and in order.
    pub fn attribute_names(&self) -> impl Iterator<Item = &str> {
        by_attribute(&self.paths).map(|(name, _)| name)
    }

    /// Appends the projected item as a JSON object, and says whether it has any attribute.
    pub fn write_json(&self, item: ItemRef<'_>, out: &mut Vec<u8>) -> bool {
        let Some(labels) = &self.labels else { return write_item(&self.paths, item, out) };
        let mut object = ObjectWriter::new(out);
        let mut any = false;
        for (path, label) in self.paths.iter().zip(labels) {
            if let Some(value) = path.find(item) {
                object.raw(label, value.json());
                any = true;
            }
        }
        any
    }
}

fn label(path: &Path) -> String {
    path.steps.iter().fold(path.name.to_string(), |label, step| match step {
        Step::Key(key) => key.to_string(),
        Step::Index(index) => format!("{label}[{index}]"),
    })
}

/// [`Projection::write_json`] for anything that holds sorted, disjoint paths.
pub(crate) fn write_item<T: AsRef<Path>>(
    paths: &[T],
    item: ItemRef<'_>,
    out: &mut Vec<u8>,
) -> bool {
    out.push(b'{');
    let parts =
        by_attribute(paths).filter_map(|(name, run)| Some((Some(name), item.get(name)?, run)));
    let any = write_parts(parts, 0, out);
    out.push(b'}');
    any
}

/// Writes members, or elements where there is no name, leaving out those in which nothing is found.
fn write_parts<'a, T: AsRef<Path> + 'a>(
    parts: impl Iterator<Item = (Option<&'a str>, ValueRef<'a>, &'a [T])>,
    depth: usize,
    out: &mut Vec<u8>,
) -> bool {
    let mut any = false;
    for (name, value, paths) in parts {
        let start = out.len();
        if any {
            out.push(b',');
        }
        if let Some(name) = name {
            serde_json::to_writer(&mut *out, name).expect("a string can be written to memory");
            out.push(b':');
        }
        if write_value(paths, depth, value, out) {
            any = true;
        } else {
            out.truncate(start);
        }
    }
    any
}

/// Writes what `paths` choose from `value`, to which their first `depth` steps lead.
fn write_value<T: AsRef<Path>>(
    paths: &[T],
    depth: usize,
    value: ValueRef<'_>,
    out: &mut Vec<u8>,
) -> bool {
    let (open, close) = match paths[0].as_ref().steps.get(depth) {
        Some(Step::Key(_)) => (br#"{"M":{"#, b"}}"),
        Some(Step::Index(_)) => (br#"{"L":["#, b"]}"),
        None => {
            out.extend_from_slice(value.json());
            return true;
        }
    };
    let mut find = stepper(value);
    let parts = by_step(paths, depth).filter_map(|(step, run)| match step {
        Step::Key(key) => Some((Some(&**key), find(step)?, run)),
        Step::Index(_) => Some((None, find(step)?, run)),
    });
    out.extend_from_slice(open);
    let any = write_parts(parts, depth + 1, out);
    out.extend_from_slice(close);
    any
}
