//! What is wrong with a tree, under nomos' codes.

use std::collections::BTreeMap;
use std::fmt;

use super::object::Object;
use crate::support::text::one_line;

const SUMMED_UP: usize = 3;

pub type Checked<T> = Result<T, Vec<Problem>>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Problem {
    /// The number after `KNV`. None where nomos has no code, or no error.
    code: Option<u16>,
    paths: Vec<String>,
    message: String,
}

impl Problem {
    pub fn new<'a>(code: impl Into<Option<u16>>, paths: impl IntoIterator<Item = &'a str>, message: String) -> Self {
        let mut paths: Vec<_> = paths.into_iter().map(|path| one_line(path, usize::MAX)).collect();
        paths.sort();
        paths.dedup();
        Self {
            code: code.into(),
            paths,
            message: one_line(&message, 1000),
        }
    }

    pub(super) fn among(code: u16, objects: &[&Object], message: String) -> Self {
        Self::new(code, objects.iter().map(|object| object.source.as_str()), message)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.code.iter().try_for_each(|code| write!(f, "KNV{code}: "))?;
        f.write_str(&self.message)
    }
}

/// Ends a stage.
pub fn verdict(mut problems: Vec<Problem>) -> Checked<()> {
    problems.sort();
    problems.dedup();
    if problems.is_empty() { Ok(()) } else { Err(problems) }
}

/// The objects that share a key with another.
pub fn duplicates<'a, K: Ord>(
    objects: impl IntoIterator<Item = &'a Object>,
    key: impl Fn(&'a Object) -> K,
) -> impl Iterator<Item = Vec<&'a Object>> {
    let mut groups: BTreeMap<K, Vec<&Object>> = BTreeMap::new();
    objects
        .into_iter()
        .for_each(|object| groups.entry(key(object)).or_default().push(object));
    groups.into_values().filter(|group| group.len() > 1)
}

/// Problems under the clusters that have them. Those of the tree as a whole are under none.
#[derive(Debug)]
pub struct Report(Vec<(Vec<String>, Vec<Problem>)>);

impl Report {
    /// Clusters with the same problems share one entry.
    pub(super) fn gather<T>(clusters: &[String], mut evaluate: impl FnMut(&str) -> Checked<T>) -> Result<Vec<T>, Self> {
        let (mut results, mut report) = (Vec::new(), Self(Vec::new()));
        for cluster in clusters {
            match evaluate(cluster) {
                Ok(result) => results.push(result),
                Err(problems) => match report.0.iter_mut().find(|(_, known)| *known == problems) {
                    Some((clusters, _)) => clusters.push(cluster.clone()),
                    None => report.0.push((vec![cluster.clone()], problems)),
                },
            }
        }
        if report.0.is_empty() { Ok(results) } else { Err(report) }
    }

    /// The first few problems with their files, on one line.
    pub fn summary(&self) -> String {
        let mut problems: Vec<_> = self.0.iter().flat_map(|(_, problems)| problems).collect();
        problems.sort();
        problems.dedup();
        let describe = |problem: &&Problem| format!("{problem} ({})", one_line(&problem.paths.join(", "), 300));
        let mut parts: Vec<_> = problems.iter().take(SUMMED_UP).map(describe).collect();
        if problems.len() > SUMMED_UP {
            parts.push(format!(
                "And {} more, which `hierarchy vet --tenants` lists",
                problems.len() - SUMMED_UP
            ));
        }
        parts.join(". ")
    }
}

impl From<Vec<Problem>> for Report {
    fn from(problems: Vec<Problem>) -> Self {
        Self(vec![(Vec::new(), problems)])
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (clusters, problems) in &self.0 {
            match clusters.as_slice() {
                [] => writeln!(f, "errors for every cluster:")?,
                [cluster] => writeln!(f, "errors for cluster \"{cluster}\":")?,
                _ => writeln!(f, "errors for clusters \"{}\":", clusters.join("\", \""))?,
            }
            for problem in problems {
                writeln!(f, "{problem}")?;
                problem
                    .paths
                    .iter()
                    .try_for_each(|path| writeln!(f, "  source: {path}"))?;
            }
        }
        Ok(())
    }
}
