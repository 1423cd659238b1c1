//! Which clusters should exist, which do not, and their addresses. Pure.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::support::error::{Error, Result};
use crate::support::text::count;

#[derive(Clone, Debug)]
pub struct Rules {
    pub spare: u32,
    /// The number of clusters, if a person has fixed it.
    pub fixed: Option<u32>,
    pub max_jump: u32,
    pub base_octet: u8,
    pub reserved_octets: BTreeSet<u8>,
    pub region: String,
}

/// A cluster that Google Cloud shows now.
#[derive(Clone, Debug)]
pub struct Listed {
    pub index: u64,
    pub location: String,
    pub octet: Option<u8>,
}

/// What the database remembers.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// Of each cluster that was ever listed or begun.
    pub octets: BTreeMap<u64, u8>,
    pub unregistered: BTreeSet<u64>,
    /// A person has agreed to this many clusters.
    pub accepted: u64,
}

#[derive(Debug, Serialize)]
pub struct Plan {
    pub highest_in_use: Option<u64>,
    pub wanted: u64,
    /// Why nothing may be built.
    pub held: Option<String>,
    /// What a build makes.
    pub missing: Vec<u64>,
    /// Made, and not registered.
    pub unfinished: Vec<u64>,
    /// All that the Terraform root holds.
    pub clusters: Vec<Cluster>,
}

#[derive(Debug, Serialize)]
pub struct Cluster {
    pub index: u64,
    pub name: String,
    pub octet: u8,
    pub cidr: String,
    pub exists: bool,
}

pub fn name_of(index: u64) -> String {
    format!("cluster-{index}")
}

pub fn names(indices: &[u64]) -> String {
    indices.iter().copied().map(name_of).collect::<Vec<_>>().join(", ")
}

/// Only for the exact spelling: `cluster-07` is somebody else's.
pub fn index_of(name: &str) -> Option<u64> {
    name.strip_prefix("cluster-")?
        .parse()
        .ok()
        .filter(|index| name_of(*index) == name)
}

impl Rules {
    fn octet(&self, index: u64) -> Option<u8> {
        (self.base_octet..=255)
            .filter(|octet| !self.reserved_octets.contains(octet))
            .nth(index.try_into().ok()?)
    }

    fn check_existing(&self, listed: &[Listed], memory: &Memory) -> Result<()> {
        if let Some(Listed { index, location, .. }) = listed.iter().find(|cluster| cluster.location != self.region) {
            return Err(
                Error::failed(format!("cluster-{index} is in {location}, and not in {}", self.region))
                    .hint("set provision.region to where the clusters are"),
            );
        }
        let labelled = listed
            .iter()
            .filter_map(|cluster| Some((cluster.index, cluster.octet?)));
        for (index, old) in labelled.chain(memory.octets.clone()) {
            let new = self.octet(index);
            if new != Some(old) {
                let new = new.map_or_else(|| "no range at all".into(), |new| format!("10.{new}"));
                return Err(Error::failed(format!("these settings would renumber cluster-{index} from 10.{old} to {new}"))
                    .hint("put provision.base_octet and provision.reserved_octets back; only octets above the last cluster's can be reserved"));
            }
        }
        Ok(())
    }
}

impl Plan {
    /// What goes to `new_clusters.txt`.
    pub fn new_clusters(&self) -> Vec<u64> {
        BTreeSet::from_iter(self.missing.iter().chain(&self.unfinished).copied())
            .into_iter()
            .collect()
    }
}

pub fn plan(rules: &Rules, highest_in_use: Option<u64>, listed: &[Listed], memory: &Memory) -> Result<Plan> {
    rules.check_existing(listed, memory)?;
    let in_use = highest_in_use.map_or(0, |index| index.saturating_add(1));
    let wanted = rules.fixed.map_or(in_use.saturating_add(rules.spare.into()), u64::from);
    let existing: BTreeSet<u64> = listed.iter().map(|cluster| cluster.index).collect();
    // Whatever was begun stays in the root, or Terraform would delete it.
    let mut indices: BTreeSet<u64> = existing.iter().chain(memory.octets.keys()).copied().collect();

    let jump = wanted - indices.range(..wanted).count() as u64;
    let fits = wanted == 0 || rules.octet(wanted - 1).is_some();
    let is_held = rules.fixed.is_none() && jump > rules.max_jump.into() && wanted > memory.accepted;
    let held = is_held.then(|| {
        let cause = highest_in_use
            .map(|index| format!("cluster-{index} is in use, and "))
            .unwrap_or_default();
        let way = if fits {
            format!("mend the row, or run `fleetrender clusters apply --accept {wanted}`")
        } else {
            "mend the row, since the addresses would also run past 10.255".into()
        };
        format!(
            "held: {cause}{} at once is more than provision.max_jump allows; {way}",
            count(jump, "new cluster")
        )
    });
    if fits {
        indices.extend(0..wanted);
    } else if !is_held {
        return Err(out_of_addresses(wanted - 1));
    }

    let cluster = |&index: &u64| {
        let octet = rules.octet(index).ok_or_else(|| out_of_addresses(index))?;
        let (name, cidr) = (name_of(index), format!("10.{octet}.0.0/21"));
        Ok(Cluster {
            index,
            name,
            octet,
            cidr,
            exists: existing.contains(&index),
        })
    };
    let clusters = indices.iter().map(cluster).collect::<Result<_>>()?;
    let unfinished: Vec<u64> = memory.unregistered.intersection(&existing).copied().collect();
    let mut missing: Vec<u64> = indices.difference(&existing).copied().collect();
    // One that is no longer wanted starts no build, though a build for others makes it with the rest of the root.
    if unfinished.is_empty() && missing.iter().all(|index| *index >= wanted) {
        missing.clear();
    }
    Ok(Plan {
        highest_in_use,
        wanted,
        held,
        missing,
        unfinished,
        clusters,
    })
}

fn out_of_addresses(index: u64) -> Error {
    Error::failed(format!("the addresses run past 10.255 before cluster-{index}"))
        .hint("want fewer clusters, or free a reserved octet above the last cluster's")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(reserved: &[u8]) -> Rules {
        let reserved_octets = reserved.iter().copied().collect();
        Rules {
            spare: 1,
            fixed: None,
            max_jump: 3,
            base_octet: 128,
            reserved_octets,
            region: "here".into(),
        }
    }

    fn listed(indices: impl IntoIterator<Item = u8>) -> Vec<Listed> {
        let cluster = |n: u8| Listed {
            index: n.into(),
            location: "here".into(),
            octet: Some(128 + n),
        };
        indices.into_iter().map(cluster).collect()
    }

    fn refusal(rules: &Rules, listed: &[Listed], memory: &Memory) -> String {
        plan(rules, Some(0), listed, memory).unwrap_err().message
    }

    #[test]
    fn addresses_skip_every_reserved_octet_and_end_at_255() {
        assert_eq!([45, 46].map(|n| rules(&[174]).octet(n)), [Some(173), Some(175)]);
        assert_eq!(
            [0, 1, 2].map(|n| rules(&[5, 129, 130, 131, 133]).octet(n)),
            [Some(128), Some(132), Some(134)]
        );
        let fixed = |n| Rules {
            fixed: Some(n),
            ..rules(&[174])
        };
        assert_eq!(
            plan(&fixed(127), None, &[], &Memory::default()).unwrap().clusters[126].cidr,
            "10.255.0.0/21"
        );
        assert!(refusal(&fixed(128), &[], &Memory::default()).contains("past 10.255"));
    }

    #[test]
    fn missing_is_what_is_wanted_and_not_listed_and_nothing_leaves_the_root() {
        let plan = |highest, listed: &[Listed]| plan(&rules(&[]), highest, listed, &Memory::default()).unwrap();
        assert_eq!(plan(None, &[]).missing, [0]);
        let gaps = plan(Some(2), &listed([0, 2, 7]));
        assert_eq!((gaps.wanted, gaps.missing), (4, vec![1, 3]));
        assert_eq!(
            Vec::from_iter(gaps.clusters.iter().map(|cluster| cluster.index)),
            [0, 1, 2, 3, 7]
        );
    }

    #[test]
    fn a_begun_cluster_is_finished_and_an_unwanted_one_starts_no_build() {
        let memory = Memory {
            octets: [(2, 130)].into(),
            unregistered: [2].into(),
            accepted: 0,
        };
        let new = |listed: &[Listed]| plan(&rules(&[]), Some(0), listed, &memory).unwrap().new_clusters();
        assert_eq!(
            [new(&listed(0..3)), new(&listed(0..2)), new(&listed([0]))],
            [vec![2], vec![], vec![1, 2]]
        );
    }

    #[test]
    fn a_jump_is_held_until_its_size_is_accepted() {
        let held = |highest, accepted| {
            plan(
                &rules(&[]),
                Some(highest),
                &listed(0..2),
                &Memory {
                    accepted,
                    ..Memory::default()
                },
            )
            .unwrap()
            .held
        };
        assert_eq!((held(3, 0), held(4, 6)), (None, None));
        assert!(held(4, 0).unwrap().contains("--accept 6") && held(5, 6).is_some());
        assert!(held(4500, 0).unwrap().contains("past 10.255") && held(u64::MAX, 0).is_some());
    }

    #[test]
    fn settings_that_would_move_a_cluster_are_refused() {
        let (none, begun) = (
            Memory::default(),
            Memory {
                octets: [(1, 129)].into(),
                ..Memory::default()
            },
        );
        assert!(refusal(&rules(&[129]), &listed(0..2), &none).contains("cluster-1 from 10.129 to 10.130"));
        assert!(refusal(&rules(&[129]), &[], &begun).contains("renumber cluster-1"));
        assert!(
            refusal(
                &Rules {
                    region: "there".into(),
                    ..rules(&[])
                },
                &listed([0]),
                &none
            )
            .contains("is in here")
        );
        assert!(plan(&rules(&[130]), Some(0), &listed(0..2), &begun).is_ok());
    }

    #[test]
    fn only_the_exact_name_is_ours() {
        let indices = ["cluster-7", "cluster-07", "cluster-+7", "cluster-7b", "argo"].map(index_of);
        assert_eq!(indices, [Some(7), None, None, None, None]);
    }
}
