//! From a tenant's entry to what each file says of it, and back.

use std::sync::Arc;

use super::FilePath;
use crate::core::ids::Fingerprint;
use crate::core::tenant::{Entry, Namespace, Place, Placement, Policy, Route, Values};

/// What one file says of one tenant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listing {
    pub file: FilePath,
    pub namespace: Arc<str>,
    pub state: Arc<str>,
    pub values: Values,
    /// Only a tenant's own file has any.
    pub stop_values: Option<Values>,
    /// Only a networking file has any.
    pub policy: Option<Arc<Policy>>,
    /// Only a networking file says so.
    pub is_moving_away: bool,
}

fn listing_of(placement: &Placement, file: &FilePath) -> Option<Listing> {
    if file.cluster() != placement.place.cluster() {
        return None;
    }
    let (values, policy) = if file.is_networking() {
        let route = placement.route.as_ref()?;
        (&route.values, route.policy.clone())
    } else if FilePath::of_values(&placement.place).as_ref() == Some(file) {
        (placement.values.as_ref()?, None)
    } else {
        return None;
    };
    Some(Listing {
        file: file.clone(),
        namespace: placement.place.namespace.name.clone(),
        state: placement.state.clone(),
        values: values.clone(),
        stop_values: placement.stop_values.clone().filter(|_| !file.is_networking()),
        policy,
        is_moving_away: file.is_networking() && placement.is_moving_away(),
    })
}

pub fn listing_in(entry: &Entry, file: &FilePath) -> Option<Listing> {
    entry.placements().iter().find_map(|it| listing_of(it, file))
}

/// The files that list the tenant, in their order.
pub fn files_of(entry: &Entry) -> Vec<FilePath> {
    let mut files = Vec::with_capacity(2);
    for Placement { place, route, .. } in entry.placements() {
        files.extend(FilePath::of_values(place));
        files.extend(route.as_ref().map(|_| FilePath::networking(place.cluster())));
    }
    files.sort();
    files
}

pub fn listings(entry: &Entry) -> Vec<Listing> {
    files_of(entry).iter().filter_map(|it| listing_in(entry, it)).collect()
}

/// The files that must be written to go from one entry to another.
pub fn files_that_differ(old: Option<&Entry>, new: Option<&Entry>) -> Vec<FilePath> {
    let mut files: Vec<FilePath> = old.into_iter().chain(new).flat_map(files_of).collect();
    files.sort();
    files.dedup();
    if let (Some(old), Some(new)) = (old, new) {
        files.retain(|file| listing_in(old, file) != listing_in(new, file));
    }
    files
}

/// Names the entry's exact lines and files. Databases store these, so it must never be computed in another way.
pub fn fingerprint(entry: &Entry) -> Fingerprint {
    let listings = listings(entry);
    let paths: Vec<String> = listings.iter().map(|listing| listing.file.text()).collect();
    let parts = paths
        .iter()
        .zip(&listings)
        .flat_map(|(path, it)| [path, it.values.text()]);
    let policy = entry.policy().map(|policy| policy.id());
    let unplaced = entry.values().next().filter(|_| entry.main().needs_batch());
    let moving_away = listings.iter().filter(|it| it.is_moving_away);
    let moving_away = moving_away.map(|it| it.file.cluster().as_str());
    let stop_values = listings.iter().filter_map(|it| it.stop_values.as_ref());
    let parts = parts.chain(policy).chain(unplaced.map(Values::text));
    Fingerprint::of(parts.chain(moving_away).chain(stop_values.map(Values::text)))
}

/// Each listing of values is a placement. A route joins the first one that it agrees with, or else is one of its own.
pub(super) fn entry_of(mut listings: Vec<Listing>) -> Option<Entry> {
    listings.sort_by(|a, b| a.file.cmp(&b.file));
    let mut placements: Vec<Placement> = Vec::with_capacity(1);
    for listing in listings {
        let mut placement = placement_of(listing);
        let agrees = |other: &&mut Placement| {
            other.place.namespace == placement.place.namespace && other.state == placement.state
        };
        match placements.iter_mut().find(agrees) {
            Some(other) if placement.route.is_some() => other.route = placement.route.take(),
            _ => placements.push(placement),
        }
    }
    Entry::new(placements)
}

fn placement_of(listing: Listing) -> Placement {
    let namespace = Namespace {
        cluster: listing.file.cluster().clone(),
        name: listing.namespace,
    };
    let place = Place {
        namespace,
        layout: listing.file.layout().unwrap_or_default(),
        batch: listing.file.batch_number(),
    };
    let (values, route) = if listing.file.is_networking() {
        let route = Route {
            values: listing.values,
            policy: listing.policy,
            is_moving_away: listing.is_moving_away,
        };
        (None, Some(route))
    } else {
        (Some(listing.values), None)
    };
    Placement {
        place,
        state: listing.state,
        values,
        stop_values: listing.stop_values,
        route,
    }
}
