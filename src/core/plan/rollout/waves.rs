//! Cutting the tenants that wait into waves.

use std::collections::BTreeMap;

use super::case::Case;
use super::{Member, Past, Promotion, Rollout, RolloutFacts, Stage, Staging, Status, Waves};
use crate::core::plan::{Draft, Ownership};
use crate::core::tenant::TenantId;
use crate::support::text::fingerprint;

/// A wave that a ring cuts to less than this part of its size is too small to stand for it, and uses up no step.
const SMALLEST_PART: u64 = 10;

/// A tenant's place in its cohort's line. The order of the fields is the order of the line.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct InLine {
    /// Its own cohort is through. It proves nothing of the current one.
    is_straggler: bool,
    has_not_failed: bool,
    /// No ring goes last.
    ring: (bool, Option<i64>),
    proves_nothing: bool,
    turn: u64,
    /// Spreads each wave over the clusters and batches, in the same way each time.
    lot: [u8; 8],
    case: usize,
}

/// Where a rollout is once a wave has gone out.
#[derive(Clone, Copy)]
pub(super) struct Position {
    pub cohort: u32,
    pub step: usize,
}

struct Wave {
    tenants: Vec<InLine>,
    after: Position,
}

/// Of one cohort.
#[derive(Clone, Copy, Default)]
struct Progress {
    step: usize,
    tenants: u64,
    released: u64,
    /// Whether its last wave still has somebody whose health counts.
    has_witness: bool,
}

impl Staging<'_> {
    /// Releases the tenants that a person has named, and the next wave if it is due.
    pub(super) fn release(&mut self, draft: &Draft<'_>) {
        let facts = self.facts;
        let Some(open) = &self.open else { return };
        let is_running = open.status == Status::Running && draft.facts.ownership != Ownership::Unknown;
        let is_due = is_running && (open.is_wave_due && facts.freeze.is_none() || open.promotion.is_some());
        let waits = |case: &Case| {
            let is_waiting = case
                .member
                .as_ref()
                .is_some_and(|it| it.is_in(open.id) && it.stage == Stage::Waiting);
            is_waiting && !case.keys.carried.is_empty() && case.pinned_until.is_none()
        };
        if !draft.is_for_everyone() {
            self.needs_everyone |= is_due && self.cases.iter().any(waits);
            return;
        }

        // Before the promotions, since a tenant that is released only now has proved nothing.
        let mut progress = self.progress(open);
        let mut lines: BTreeMap<u32, Vec<InLine>> = BTreeMap::new();
        for (index, case) in self.cases.iter_mut().enumerate().filter(|(_, case)| waits(case)) {
            let Some(member) = &case.member else { continue };
            let cohort = member.cohort.max(open.cohort);
            if is_running && facts.promoted.contains(&case.tenant) {
                progress.entry(member.cohort).or_default().released += 1;
                release(case, open.wave().max(1), true, facts);
            } else if !was_kept_back(&case.tenant, draft) {
                lines
                    .entry(cohort)
                    .or_default()
                    .push(in_line(index, case, member, open, facts));
            }
        }
        let cut_cohort = |(cohort, line)| {
            cut(
                &facts.settings.waves,
                cohort,
                progress.remove(&cohort).unwrap_or_default(),
                line,
            )
        };
        let mut waves = Vec::from_iter(lines.into_iter().flat_map(cut_cohort));

        let due_waves = match open.promotion {
            _ if !is_due => 0,
            Some(Promotion::All) => waves.len(),
            _ => waves.len().min(1),
        };
        for wave in waves.drain(..due_waves) {
            self.next_position = Some(wave.after);
            for InLine { case, .. } in wave.tenants {
                release(&mut self.cases[case], open.wave() + 1, open.promotion.is_some(), facts);
            }
        }
        if let Some(open) = &mut self.open {
            open.coming_waves = waves.iter().map(|wave| wave.tenants.len() as u64).collect();
        }
    }

    fn progress(&self, open: &Rollout) -> BTreeMap<u32, Progress> {
        let on_course = || {
            self.cases
                .iter()
                .filter(|case| case.is_on_course())
                .flat_map(|case| &case.member)
        };
        let mut all: BTreeMap<u32, Progress> = BTreeMap::new();
        for member in on_course()
            .chain(self.unseen.values().flatten())
            .filter(|it| it.is_in(open.id))
        {
            let progress = all.entry(member.cohort).or_default();
            progress.tenants += 1;
            progress.released += u64::from(member.stage == Stage::Released);
        }

        let released =
            on_course().filter(|it| it.is_in(open.id) && it.cohort == open.cohort && it.stage == Stage::Released);
        let released = Vec::from_iter(released);
        let is_last_witness = |it: &&Member| it.is_witness && it.wave == Some(open.wave());
        let current = all.entry(open.cohort).or_default();
        // If all that had the values have lost them, nothing is left to go by.
        current.step = if released.is_empty() { 0 } else { open.step };
        current.has_witness = current.step > 0 && released.iter().any(is_last_witness);
        all
    }
}

/// It would be again, and each pass would pick it and release nobody.
fn was_kept_back(tenant: &TenantId, draft: &Draft<'_>) -> bool {
    let deferral = draft.facts.waiting.deferrals().get(tenant);
    draft.stored_hold(tenant).is_some() || deferral.is_some_and(|it| !it.is_for_rollout)
}

fn is_witness(case: &Case, member: &Member, facts: &RolloutFacts) -> bool {
    let was_well = member.past != Past::Untouched || !facts.unwell.contains(&case.tenant);
    was_well && case.old.is_live() && case.wanted.is_live() && !member.is_accepted
}

fn in_line(index: usize, case: &Case, member: &Member, open: &Rollout, facts: &RolloutFacts) -> InLine {
    let is_straggler = member.cohort < open.cohort;
    InLine {
        is_straggler,
        has_not_failed: member.past != Past::Failed,
        ring: (case.ring.is_none(), case.ring),
        proves_nothing: is_straggler || !is_witness(case, member, facts),
        turn: member.turn,
        lot: lot(&case.tenant),
        case: index,
    }
}

fn lot(tenant: &TenantId) -> [u8; 8] {
    let hash = fingerprint([tenant.as_str()]);
    hash.as_bytes().first_chunk().copied().unwrap_or_default()
}

fn release(case: &mut Case, wave: usize, is_promoted: bool, facts: &RolloutFacts) {
    let Some(member) = case.member.take() else { return };
    case.member = Some(Member {
        stage: Stage::Released,
        wave: Some(wave),
        is_witness: is_witness(case, &member, facts),
        is_promoted,
        ..member
    });
    case.is_released_now = true;
}

/// All the waves that are to come for one cohort.
fn cut(sizes: &Waves, cohort: u32, mut progress: Progress, mut line: Vec<InLine>) -> Vec<Wave> {
    let mut waves = Vec::new();
    line.sort_unstable();
    while !line.is_empty() {
        let wants_witness = !progress.has_witness && line.iter().any(|it| !it.proves_nothing);
        let Progress {
            step,
            released,
            tenants,
            ..
        } = progress;
        // The first wave is made of witnesses. One that has lost its own is made up for by one more.
        let limit = match (wants_witness, step) {
            (true, 0 | 1) => sizes.limit(0, 0, tenants).max(released + 1),
            (true, _) => released + 1,
            (false, _) => sizes.limit(step, released, tenants),
        };
        let tenants = if wants_witness {
            take_witnesses(&mut line, limit - released)
        } else {
            take(&mut line, limit - released)
        };

        progress.released += tenants.len() as u64;
        progress.has_witness = true;
        let is_tiny = progress.released < limit.min(progress.tenants).div_ceil(SMALLEST_PART);
        let uses_step = step == 0 || !wants_witness;
        progress.step += usize::from(uses_step && !is_tiny);
        let after = Position {
            cohort,
            step: progress.step,
        };
        waves.push(Wave { tenants, after });
    }
    waves
}

/// Up to `room` from the front. It ends with the ring of its first witness. Those that failed go whatever their ring.
fn take(line: &mut Vec<InLine>, room: u64) -> Vec<InLine> {
    let first_witness = line.iter().find(|it| it.has_not_failed && !it.proves_nothing);
    let ring = first_witness.map(|it| it.ring);
    let fits = |it: &&InLine| !it.has_not_failed || ring.is_none_or(|ring| it.ring <= ring);
    let size = line.iter().take_while(fits).count() as u64;
    line.drain(..size.min(room) as usize).collect()
}

fn take_witnesses(line: &mut Vec<InLine>, room: u64) -> Vec<InLine> {
    let mut witnesses = Vec::from_iter(line.extract_if(.., |it| !it.proves_nothing));
    let taken = take(&mut witnesses, room);
    line.append(&mut witnesses);
    line.sort_unstable();
    taken
}

/// For a pass that has not read everyone, and so knows nothing of rings and cohorts.
pub(super) fn estimate_coming_waves(sizes: &Waves, rollout: &Rollout) -> Vec<u64> {
    let mut waves = Vec::new();
    let mut released = rollout.released;
    while released < rollout.tenants {
        let limit = sizes.limit(rollout.step + waves.len(), released, rollout.tenants);
        let limit = limit.min(rollout.tenants);
        waves.push(limit - released);
        released = limit;
    }
    waves
}
