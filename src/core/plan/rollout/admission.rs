//! Who is in a rollout. A new change of a rollout key goes at once, joins the open rollout, or starts one.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};

use super::case::{Admission, Case};
use super::key_values::graft;
use super::{KeyMove, Member, Past, Rollout, RolloutFacts, Stage, Staging, Status};
use crate::core::ids::{Fingerprint, RolloutId};
use crate::core::plan::{Change, Draft, KeyChange};
use crate::core::tenant::TenantId;
use crate::support::text::count;

/// Beyond these, later tenants with the same values join by way of the threshold.
const MAX_SIGNATURES: usize = 100;
const KEYS_IN_SUMMARY: usize = 3;

impl Staging<'_> {
    pub(super) fn admit(&mut self, draft: &Draft<'_>) {
        let facts = self.facts;
        let open = facts.open();
        let has_same_values = |case: &Case| {
            let signatures = open.map_or(&[][..], |open| &open.signatures);
            case.signature.as_ref().is_some_and(|it| signatures.contains(it))
        };
        // A leftover's values are not what its rollout is about.
        let is_in_open = |case: &Case| {
            let member = case.member.as_ref().zip(open);
            member.is_some_and(|(member, open)| member.is_in(open.id) && member.turn.is_some())
        };
        let is_members_hotfix = |case: &Case| case.is_diverted && is_in_open(case);
        let is_undecided = |case: &&Case| {
            let is_decided = case.is_counted || has_same_values(case) || facts.promoted.contains(&case.tenant);
            !case.fresh.is_empty() && case.pinned_until.is_none() && !is_decided
        };
        let undecided = || self.cases.iter().filter(is_undecided);

        let mut within_window: HashSet<&TenantId> = facts.hotfixes.keys().collect();
        let mut others = undecided().filter(|case| !is_members_hotfix(case)).peekable();
        let has_others = others.peek().is_some();
        within_window.extend(others.map(|case| &case.tenant));
        let exceeds_threshold = has_others && within_window.len() > facts.settings.threshold;

        let is_diverted = |case: &&Case| is_members_hotfix(case) || exceeds_threshold && is_in_open(case);
        let diverted: BTreeSet<TenantId> = undecided().filter(is_diverted).map(|it| it.tenant.clone()).collect();
        let starts_one = match open {
            None => exceeds_threshold,
            Some(open) => {
                let is_replaced =
                    !diverted.is_empty() && diverted.union(&open.diverted).count() > facts.settings.threshold;
                is_replaced || exceeds_threshold && self.all_leave(open)
            }
        };
        if starts_one {
            return self.start(draft);
        }

        let mut has_joiners = false;
        for case in self.cases.iter_mut().filter(|case| !case.fresh.is_empty()) {
            let is_excess = exceeds_threshold && is_undecided(&&*case) && !is_members_hotfix(case);
            match &mut self.open {
                Some(open) if !case.is_counted && (is_excess || has_same_values(case)) => {
                    open.diverted.extend(diverted.get(&case.tenant).cloned());
                    join(case, open.id, Some(open.turns), facts);
                    has_joiners = true;
                }
                _ if case.pinned_until.is_some() => case.admission = Admission::Pinned,
                _ => case.admission = Admission::Hotfix,
            }
        }
        if let Some(open) = self.open.as_mut().filter(|_| has_joiners) {
            open.turns += 1;
        }
    }

    /// Whether no row asks for the rollout's values any more.
    fn all_leave(&self, open: &Rollout) -> bool {
        let leaves = |case: &&Case| !case.is_on_course() && case.member.as_ref().is_some_and(|it| it.is_in(open.id));
        self.cases.iter().filter(leaves).count() as u64 >= open.tenants
    }

    /// Supersedes the open rollout, if there is one.
    fn start(&mut self, draft: &Draft<'_>) {
        if !draft.is_for_everyone() {
            self.needs_everyone = true;
            return;
        }
        let facts = self.facts;
        let id = RolloutId(facts.latest.as_ref().map_or(1, |latest| latest.id.0 + 1));
        let rollout = self.new_rollout(id, draft);
        let superseded = self.open.replace(rollout);
        let was_in_superseded = |member: &Member| superseded.as_ref().is_some_and(|it| it.id == member.rollout);
        let has_failed = superseded.as_ref().is_some_and(|it| it.status.is_stopped());

        for case in &mut self.cases {
            let is_left_over = case.member.as_ref().is_some_and(was_in_superseded);
            if case.is_counted {
                case.admission = Admission::Hotfix;
            }
            if !case.fresh.is_empty() && !case.is_counted {
                join(case, id, Some(0), facts);
            } else if is_left_over && has_failed && case.is_on_course() {
                case.member.iter_mut().for_each(bar);
            } else if is_left_over && !case.carried.is_empty() {
                join(case, id, None, facts);
            } else if is_left_over {
                case.member = None;
            }
        }
        for member in self.unseen.values_mut() {
            if let Some(left_over) = member.take_if(|it| was_in_superseded(it)) {
                *member = Some(left_over).filter(|it| has_failed && it.stage != Stage::Left);
                member.iter_mut().for_each(bar);
            }
        }
        if let Some(superseded) = superseded {
            let message = format!("its tenants got other values, which are rollout {id}");
            self.ended = Some(super::ended(superseded, Status::Superseded, message, draft.facts.now));
        }
    }

    fn new_rollout(&self, id: RolloutId, draft: &Draft<'_>) -> Rollout {
        let mut groups: HashMap<&Fingerprint, (usize, &Case)> = HashMap::new();
        for case in self.cases.iter().filter(|case| !case.is_counted) {
            if let Some(signature) = &case.signature {
                groups.entry(signature).or_insert((0, case)).0 += 1;
            }
        }
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_key(|(_, (tenants, example))| (Reverse(*tenants), &example.tenant));
        let (_, (_, example)) = groups[0];
        let mut summary = self.describe(example, draft);
        if groups.len() > 1 {
            summary += &format!(", and {}", count(groups.len() - 1, "other change"));
        }
        let signatures = groups.iter().take(MAX_SIGNATURES).map(|(signature, _)| *signature);
        Rollout {
            id,
            status: Status::Running,
            summary,
            patterns: self.facts.patterns.clone(),
            main_keys: example
                .fresh
                .iter()
                .take(KEYS_IN_SUMMARY)
                .map(|it| it.key.clone())
                .collect(),
            signatures: signatures.cloned().collect(),
            diverted: BTreeSet::new(),
            tenants: 0,
            released: 0,
            turns: 1,
            past_waves: Vec::new(),
            coming_waves: Vec::new(),
            step: 0,
            // The gate must first say who is unwell already, and no pass waits for the gate.
            is_wave_due: !self.facts.settings.has_gate,
            promotion: None,
            message: "waits for its first wave".into(),
            ended_at: None,
        }
    }

    /// Such as `image: "v1" -> "v2"`.
    fn describe(&self, case: &Case, draft: &Draft<'_>) -> String {
        let keys = Vec::from_iter(case.fresh.iter().map(|it| it.key.as_str()));
        let only_keys = graft(&case.tenant, &case.old, &case.wanted, &keys, &self.facts.keys);
        let new = only_keys.unwrap_or_else(|| case.wanted.clone());
        let change = Change::between(case.tenant.clone(), draft.published, Some(case.old.clone()), Some(new));
        let changed = change.keys(&self.facts.redaction);
        let mut parts = Vec::from_iter(changed.iter().take(KEYS_IN_SUMMARY).map(KeyChange::to_string));
        if changed.len() > KEYS_IN_SUMMARY {
            parts.push(count(changed.len() - KEYS_IN_SUMMARY, "more key"));
        }
        parts.join("; ")
    }
}

fn bar(member: &mut Member) {
    member.stage = Stage::Barred;
}

/// Puts the tenant in line, with all its keys that differ.
fn join(case: &mut Case, rollout: RolloutId, turn: Option<u64>, facts: &RolloutFacts) {
    let earlier = case.member.take();
    let is_same_rollout = earlier.as_ref().is_some_and(|it| it.rollout == rollout);
    let is_of_open = |member: &Member| facts.open().is_some_and(|open| open.id == member.rollout);
    let is_of_failed = |member: &Member| {
        member.stage == Stage::Barred || is_of_open(member) && facts.open().is_some_and(|it| it.status.is_stopped())
    };
    // What a completed rollout brought is simply what the tenant has.
    let unfinished = earlier
        .as_ref()
        .filter(|it| is_of_open(it) || it.stage == Stage::Barred);
    let old_moves = earlier.as_ref().map_or(&[][..], |it| &it.keys);

    let is_kept =
        |it: &&KeyMove| case.carried.contains(&it.key) || unfinished.is_some() && case.arrived.contains(&it.key);
    let mut keys = Vec::from_iter(old_moves.iter().filter(is_kept).cloned());
    for mut new in case.fresh.drain(..) {
        let replaced = unfinished.and_then(|member| member.keys.iter().find(|it| it.key == new.key));
        let older = Vec::from_iter(
            replaced
                .iter()
                .flat_map(|it| &it.earlier)
                .filter(|it| **it != new.earlier[0]),
        );
        new.earlier.extend(older.into_iter().cloned());
        case.carried.push(new.key.clone());
        keys.push(new);
    }
    case.arrived.retain(|key| keys.iter().any(|it| it.key == *key));

    let past = match unfinished {
        Some(member) if is_same_rollout => member.past,
        Some(member) if member.has_failed && !member.is_accepted => Past::Failed,
        Some(member) if member.is_witness && is_of_failed(member) => Past::Exposed,
        Some(member) if member.stage == Stage::Waiting => member.past,
        _ => Past::Untouched,
    };
    // A revert must not go back to values that failed.
    let keeps_recall = |member: &&Member| is_same_rollout || past != Past::Untouched || is_of_failed(member);
    case.member = Some(Member {
        rollout,
        stage: Stage::Waiting,
        keys,
        turn,
        past,
        wave: None,
        is_witness: false,
        is_promoted: false,
        is_published: false,
        is_pinned: false,
        recall: unfinished.filter(keeps_recall).and_then(|member| member.recall.clone()),
        has_failed: is_same_rollout && unfinished.is_some_and(|it| it.has_failed),
        is_accepted: is_same_rollout && unfinished.is_some_and(|it| it.is_accepted),
    });
}
