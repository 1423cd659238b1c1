//! One tenant as the rollout rules see it: its rollout keys, sorted by where each is going.

use jiff::Timestamp;

use super::key_values::{KeyValues, completed};
use super::{KeyMove, Member, RolloutFacts, Stage};
use crate::core::compose::Pacing;
use crate::core::ids::Fingerprint;
use crate::core::tenant::{Entry, TenantId};

/// What becomes of the keys that a rollout does not carry yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Admission {
    /// There are none, or they have joined a rollout.
    Settled,
    /// They go at once, unless a pin or a freeze stops them.
    Hotfix,
    /// They count for nothing until their time comes.
    Pinned,
}

pub(super) struct Case {
    pub tenant: TenantId,
    /// What we last published of it.
    pub old: Entry,
    pub wanted: Entry,
    pub ring: Option<i64>,
    pub pinned_until: Option<Timestamp>,
    /// Whether `old` and `wanted` differ in nothing but rollout keys.
    pub differs_only_in_keys: bool,

    /// The member's keys whose new value the row still asks for, and git does not have.
    pub carried: Vec<String>,
    /// The same, but git has it.
    pub arrived: Vec<String>,
    /// Keys that return to an earlier value.
    pub going_back: Vec<String>,
    /// All the other keys that differ.
    pub fresh: Vec<KeyMove>,
    pub signature: Option<Fingerprint>,
    /// Whether a key that its rollout carries has got another value.
    pub is_diverted: bool,
    /// Whether `fresh` is a hotfix that has been counted already, as before a push that failed.
    pub is_counted: bool,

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
    ) -> Option<Self> {
        let old = completed(old, wanted);
        let (old_keys, new_keys) = (KeyValues::of(&old, &facts.keys), KeyValues::of(wanted, &facts.keys));
        let differing = old_keys.differing_keys(&new_keys);
        if differing.is_empty() && member.is_none() {
            return None;
        }
        let moves = member.map_or(&[][..], |member| &member.keys);
        let hotfixes = facts.hotfixes.get(tenant).map_or(&[][..], Vec::as_slice);
        let has_left = member.is_some_and(|member| member.stage == Stage::Left);

        let is_on_course = |it: &&KeyMove| !has_left && it.to == new_keys.fingerprint(&it.key);
        let on_course = moves.iter().filter(is_on_course).map(|it| it.key.clone());
        let (carried, arrived): (Vec<_>, Vec<_>) = on_course.partition(|key| differing.contains(&key.as_str()));

        let (mut going_back, mut fresh) = (Vec::new(), Vec::new());
        for key in differing.into_iter().filter(|key| !carried.iter().any(|it| it == key)) {
            let to = new_keys.fingerprint(key);
            let known = || moves.iter().chain(hotfixes).filter(|it| it.key == key);
            if known().any(|it| it.earlier.contains(&to)) {
                going_back.push(key.to_owned());
            } else {
                let earlier = vec![old_keys.fingerprint(key)];
                let key = key.to_owned();
                fresh.push(KeyMove { key, to, earlier });
            }
        }
        let fresh_keys = || fresh.iter().map(|it| it.key.as_str());
        let is_hotfix = |it: &KeyMove| {
            hotfixes
                .iter()
                .any(|known| (&known.key, &known.to) == (&it.key, &it.to))
        };
        let has_same_place = old.main().place == wanted.main().place && old.policy() == wanted.policy();
        Some(Self {
            tenant: tenant.clone(),
            differs_only_in_keys: has_same_place && old_keys.has_same_other_values(&new_keys),
            signature: (!fresh.is_empty()).then(|| new_keys.signature(&old_keys, fresh_keys())),
            is_diverted: fresh_keys().any(|key| moves.iter().any(|it| it.key == key)),
            is_counted: !fresh.is_empty() && fresh.iter().all(is_hotfix),
            old: old.clone(),
            wanted: wanted.clone(),
            ring: pacing.ring,
            pinned_until: pacing.pinned_until(now),
            carried,
            arrived,
            going_back,
            fresh,
            member: member.cloned(),
            admission: Admission::Settled,
            is_released_now: false,
        })
    }

    /// Whether its row still asks for something that its rollout brings.
    pub fn is_on_course(&self) -> bool {
        !self.carried.is_empty() || !self.arrived.is_empty()
    }
}

/// Whether the entry has the new value of any of the member's keys.
pub fn has_new_values(member: &Member, entry: &Entry, facts: &RolloutFacts) -> bool {
    let values = KeyValues::of(entry, &facts.keys);
    member.keys.iter().any(|it| it.to == values.fingerprint(&it.key))
}
