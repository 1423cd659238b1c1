//! Cutting the tenants that wait into waves.

use super::case::Case;
use super::{Member, Past, Promotion, Rollout, RolloutFacts, Stage, Staging, Status, Waves};
use crate::core::plan::{Draft, Ownership};
use crate::support::text::fingerprint;

/// A tenant's place in line. The order of the fields is the order of the line.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct InLine {
    has_not_failed: bool,
    /// No ring goes last.
    ring: (bool, Option<i64>),
    is_leftover: bool,
    proves_nothing: bool,
    turn: Option<u64>,
    /// Spreads each wave over the clusters and batches, in the same way each time.
    lot: String,
    case: usize,
}

impl Staging<'_> {
    /// Releases the tenants that a person has named, and the next wave if it is due.
    pub(super) fn release(&mut self, draft: &Draft<'_>) {
        let facts = self.facts;
        let Some(open) = &mut self.open else { return };
        let is_running = open.status == Status::Running && draft.facts.ownership != Ownership::Unknown;
        let is_due = is_running && (open.is_wave_due && facts.freeze.is_none() || open.promotion.is_some());
        let waits = |case: &Case| {
            let is_waiting = case
                .member
                .as_ref()
                .is_some_and(|it| it.is_in(open.id) && it.stage == Stage::Waiting);
            is_waiting && !case.carried.is_empty() && case.pinned_until.is_none()
        };
        if !draft.is_for_everyone() {
            self.needs_everyone |= is_due && self.cases.iter().any(waits);
            return;
        }

        // Before the promotions, since a tenant that is released only now has proved nothing.
        let is_released_witness = |it: &Member| it.is_in(open.id) && it.stage == Stage::Released && it.is_witness;
        let has_witness = match open.step {
            0 => false,
            1 => self
                .cases
                .iter()
                .filter(|it| it.is_on_course())
                .flat_map(|it| &it.member)
                .any(is_released_witness),
            _ => true,
        };
        let mut line = Vec::new();
        for (index, case) in self.cases.iter_mut().enumerate().filter(|(_, case)| waits(case)) {
            if is_running && facts.promoted.contains(&case.tenant) {
                release(case, open.wave().max(1), true, facts);
            } else if draft.stored_hold(&case.tenant).is_none() {
                line.push(in_line(index, case, facts));
            }
        }
        line.sort();

        let members = self.cases.iter().filter_map(|case| case.member.as_ref());
        let members = Vec::from_iter(
            members
                .chain(self.unseen.values().flatten())
                .filter(|it| it.rollout == open.id),
        );
        let progress = Progress {
            step: open.step,
            tenants: members.iter().filter(|it| it.is_in(open.id)).count() as u64,
            released: members.iter().filter(|it| it.stage == Stage::Released).count() as u64,
            has_witness,
        };
        let mut waves = match open.promotion {
            Some(Promotion::All) if is_due && !line.is_empty() => vec![line],
            _ => cut(&facts.settings.waves, progress, line),
        };

        if is_due && !waves.is_empty() {
            let wave = waves.remove(0);
            let repeats_the_first = !progress.has_witness && wave.iter().any(|it| !it.proves_nothing);
            self.next_step = Some(if repeats_the_first { 1 } else { open.step + 1 });
            for InLine { case, .. } in wave {
                release(&mut self.cases[case], open.wave() + 1, open.promotion.is_some(), facts);
            }
        }
        open.coming_waves = waves.iter().map(|wave| wave.len() as u64).collect();
    }
}

fn is_witness(case: &Case, facts: &RolloutFacts) -> bool {
    let Some(member) = &case.member else { return false };
    let was_well = member.past != Past::Untouched || !facts.unwell.contains(&case.tenant);
    was_well && case.old.is_live() && case.wanted.is_live() && !member.is_accepted
}

fn in_line(index: usize, case: &Case, facts: &RolloutFacts) -> InLine {
    let turn = case.member.as_ref().and_then(|member| member.turn);
    InLine {
        has_not_failed: case.member.as_ref().is_none_or(|member| member.past != Past::Failed),
        ring: (case.ring.is_none(), case.ring),
        is_leftover: turn.is_none(),
        proves_nothing: !is_witness(case, facts),
        turn,
        lot: fingerprint([case.tenant.as_str()]),
        case: index,
    }
}

fn release(case: &mut Case, wave: usize, is_promoted: bool, facts: &RolloutFacts) {
    let is_witness = is_witness(case, facts);
    if let Some(member) = &mut case.member {
        member.stage = Stage::Released;
        member.wave = Some(wave);
        member.is_witness = is_witness;
        member.is_promoted = is_promoted;
        case.is_released_now = true;
    }
}

#[derive(Clone, Copy)]
struct Progress {
    step: usize,
    tenants: u64,
    released: u64,
    /// Whether a wave has had somebody whose health counts.
    has_witness: bool,
}

/// All the waves that are to come. `line` is sorted.
fn cut(sizes: &Waves, mut progress: Progress, mut line: Vec<InLine>) -> Vec<Vec<InLine>> {
    let mut waves = Vec::new();
    if !progress.has_witness && line.iter().any(|it| !it.proves_nothing) {
        let (mut witnesses, others): (Vec<_>, Vec<_>) = line.into_iter().partition(|it| !it.proves_nothing);
        // If the first wave has lost its witnesses, one more is found.
        let room = sizes.limit(0, 0, progress.tenants).saturating_sub(progress.released);
        let first = take(&mut witnesses, room.max(1));
        progress.step = 1;
        progress.released += first.len() as u64;
        waves.push(first);
        line = witnesses;
        line.extend(others);
        line.sort();
    }
    while !line.is_empty() {
        let limit = sizes.limit(progress.step, progress.released, progress.tenants);
        let wave = take(&mut line, limit - progress.released);
        progress.step += 1;
        progress.released += wave.len() as u64;
        waves.push(wave);
    }
    waves
}

/// Up to `room` from the front. It ends with the ring of its first witness. Those that failed go whatever their ring.
fn take(line: &mut Vec<InLine>, room: u64) -> Vec<InLine> {
    let leader = line.iter().find(|it| it.has_not_failed && !it.proves_nothing);
    let ring = leader.map(|it| it.ring);
    let fits = |it: &&InLine| !it.has_not_failed || ring.is_none_or(|ring| it.ring <= ring);
    let size = line.iter().take_while(fits).count() as u64;
    line.drain(..size.min(room) as usize).collect()
}

/// For a pass that has not read everyone, and so knows nothing of rings.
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
