//! What goes wrong, and when. It is all drawn beforehand, so that it depends on the seed alone.

use std::time::Duration;

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill,
    Stop,
    Freeze,
    RestartPostgres,
    CrashPostgres,
    RefusePushes,
    DelayPushes,
    PersonPushes,
    PersonEditsOurFile,
}

/// Dealt again and again, so that even a short run has every kind.
const DECK: [Fault; 13] = {
    use Fault::*;
    [
        Kill,
        Kill,
        Stop,
        Freeze,
        Freeze,
        RestartPostgres,
        CrashPostgres,
        RefusePushes,
        DelayPushes,
        PersonPushes,
        PersonPushes,
        PersonPushes,
        PersonEditsOurFile,
    ]
};

pub struct Step {
    /// Lets the fault fall anywhere in a pass.
    pub delay: Duration,
    pub fault: Fault,
    pub is_for_the_leader: bool,
}

/// Faults that overlap. After them the replicas must publish again, so that the next round finds them at work.
pub struct Round {
    pub steps: Vec<Step>,
    /// Whether a frozen replica stays so until the other has published.
    pub thaws_late: bool,
}

pub fn schedule(random: &mut Rng, count: usize) -> Vec<Round> {
    let mut faults: Vec<_> = DECK.into_iter().cycle().take(count).collect();
    random.shuffle(&mut faults);
    let mut rounds = Vec::new();
    while !faults.is_empty() {
        let size = random.usize(2..=7).min(faults.len());
        let step = |fault| Step {
            delay: Duration::from_millis(random.u64(..120)),
            fault,
            is_for_the_leader: random.u8(..4) > 0,
        };
        let steps = faults.drain(..size).map(step).collect();
        rounds.push(Round {
            steps,
            thaws_late: random.bool(),
        });
    }
    rounds
}
