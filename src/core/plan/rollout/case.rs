//! One tenant as the rollout rules see it.

use std::collections::HashSet;
use std::sync::Arc;

use jiff::Timestamp;

use super::key_values::{KeyValues, completed};
use super::{KeyMove, Member, RolloutFacts, Stage};
use crate::core::compose::Pacing;
use crate::core::ids::Fingerprint;
use crate::core::tenant::{Entry, TenantId};
use crate::support::sharing::shared;

/// What becomes of the keys that a rollout does not carry yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Admission {
    NoFreshKeys,
    Joined,
    /// They go at once, unless a pin or a freeze stops them.
    Hotfix,
    /// They count for nothing until their time comes.
    Pinned,
}

/// A tenant's rollout keys, sorted by where each is going. Most tenants have the same, and share one copy.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Keys {
    /// The member's keys whose new value the row still asks for, and git does not have.
    pub carried: Vec<String>,
    /// The same, but git has it.
    pub arrived: Vec<String>,
    /// Keys that return to an earlier value.
    pub going_back: Vec<String>,
    /// All the other keys that differ.
    pub fresh: Vec<KeyMove>,
    /// Names the new values of `carried` and `fresh`.
    pub signature: Option<Fingerprint>,
    /// Whether a key that its rollout carries has got another value.
    pub is_diverted: bool,
    /// Whether `fresh` is a hotfix that has been counted already, as before a push that failed.
    pub is_counted: bool,
}

impl Keys {
    fn sort(old: &KeyValues<'_>, new: &KeyValues<'_>, member: Option<&Member>, hotfixes: &[KeyMove]) -> Self {
        let differing = old.differing_keys(new);
        let moves = member.map_or(&[][..], |member| &member.keys);
        let has_left = member.is_some_and(|member| member.stage == Stage::Left);
        let is_on_course = |it: &&KeyMove| !has_left && it.to == new.fingerprint(&it.key);
        let on_course = moves.iter().filter(is_on_course).map(|it| it.key.clone());
        let (carried, arrived): (Vec<_>, Vec<_>) = on_course.partition(|key| differing.contains(&key.as_str()));

        let (mut going_back, mut fresh) = (Vec::new(), Vec::new());
        for key in differing.into_iter().filter(|key| !carried.iter().any(|it| it == key)) {
            let to = new.fingerprint(key);
            let mut known = moves.iter().chain(hotfixes).filter(|it| it.key == key);
            if known.any(|it| it.earlier.contains(&to)) {
                going_back.push(key.to_owned());
            } else {
                let earlier = vec![old.fingerprint(key)];
                let key = key.to_owned();
                fresh.push(KeyMove { key, to, earlier });
            }
        }
        let fresh_keys = || fresh.iter().map(|it| it.key.as_str());
        let is_hotfix = |it: &KeyMove| hotfixes.iter().any(|known| known.key == it.key && known.to == it.to);
        let mut coming = Vec::from_iter(carried.iter().map(String::as_str).chain(fresh_keys()));
        coming.sort_unstable();
        Self {
            signature: (!coming.is_empty()).then(|| new.signature(old, coming.into_iter())),
            is_diverted: fresh_keys().any(|key| moves.iter().any(|it| it.key == key)),
            is_counted: !fresh.is_empty() && fresh.iter().all(is_hotfix),
            carried,
            arrived,
            going_back,
            fresh,
        }
    }

    /// How many differ between the row and git.
    pub fn differing(&self) -> usize {
        self.carried.len() + self.going_back.len() + self.fresh.len()
    }
}

/// One copy of each thing that many tenants have.
#[derive(Default)]
pub(super) struct Copies {
    pub keys: HashSet<Arc<Keys>>,
    pub moves: HashSet<Arc<[KeyMove]>>,
    pub reasons: HashSet<Arc<str>>,
}

pub(super) struct Case {
    pub tenant: TenantId,
    /// What we last published of it.
    pub old: Entry,
    pub wanted: Entry,
    pub ring: Option<i64>,
    pub pinned_until: Option<Timestamp>,
    pub keys: Arc<Keys>,
    /// Whether `old` and `wanted` differ in nothing but rollout keys.
    pub differs_only_in_keys: bool,

    /// As the rules leave it.
    pub member: Option<Member>,
    pub admission: Admission,
    pub is_released_now: bool,
}

impl Case {
    /// None if the rollout rules have nothing to say of this tenant.
    pub fn new(
        tenant: &TenantId,
        [old, wanted]: [&Entry; 2],
        member: Option<&Member>,
        pacing: Pacing,
        facts: &RolloutFacts,
        now: Timestamp,
        copies: &mut Copies,
    ) -> Option<Self> {
        let old = completed(old, wanted);
        let (old_keys, new_keys) = (KeyValues::of(&old, &facts.keys), KeyValues::of(wanted, &facts.keys));
        let hotfixes = facts.hotfixes.get(tenant).map_or(&[][..], Vec::as_slice);
        let keys = Keys::sort(&old_keys, &new_keys, member, hotfixes);
        if keys.differing() == 0 && member.is_none() {
            return None;
        }
        let has_same_place = old.main().place == wanted.main().place && old.policy() == wanted.policy();
        let has_same_stop = old.main().stop_values == wanted.main().stop_values;
        Some(Self {
            tenant: tenant.clone(),
            differs_only_in_keys: has_same_place && has_same_stop && old_keys.has_same_other_values(&new_keys),
            old: old.clone(),
            wanted: wanted.clone(),
            ring: pacing.ring,
            pinned_until: pacing.pinned_until(now),
            keys: shared(&mut copies.keys, Arc::new(keys)),
            member: member.cloned(),
            admission: Admission::NoFreshKeys,
            is_released_now: false,
        })
    }

    /// Whether its row still asks for something that its rollout brings.
    pub fn is_on_course(&self) -> bool {
        !self.keys.carried.is_empty() || !self.keys.arrived.is_empty()
    }
}

/// Whether the entry has the new value of any of the member's keys.
pub fn has_new_values(member: &Member, entry: &Entry, facts: &RolloutFacts) -> bool {
    let values = KeyValues::of(entry, &facts.keys);
    member.keys.iter().any(|it| it.to == values.fingerprint(&it.key))
}

/// Whether the entry is whole, and has an earlier value of each of the member's keys.
pub(super) fn has_earlier_values(member: &Member, entry: &Entry, facts: &RolloutFacts) -> bool {
    let values = KeyValues::of(entry, &facts.keys);
    let is_whole = entry.values().next().is_some() && entry.routes().next().is_some();
    is_whole
        && member
            .keys
            .iter()
            .all(|it| it.earlier.contains(&values.fingerprint(&it.key)))
}
