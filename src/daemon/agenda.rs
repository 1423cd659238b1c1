//! What the leader does next. Pure: it is given the queue's state, and reads no clock.

use std::time::Duration;

use crate::outside::postgres::queue::SlotState;
use crate::worker::Reason;

/// What the leader knows that the queue does not.
#[derive(Clone, Debug, Default)]
pub struct Agenda {
    /// A pass that is due whatever the queue says.
    pub owed: Option<Reason>,
    /// What last ended a wait, until a pass has answered it.
    pub woken_by: Option<Reason>,
    /// Failed passes in a row. Counted here too, since the database may not hear of them.
    pub failures: u32,
    /// What is left of the back-off for those.
    pub backoff_left: Option<Duration>,
}

/// Each wait also ends at the next poll or notification.
#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    Pass(Reason),
    /// Paused, or backing off.
    Wait(Duration),
    /// Nothing is asked for. At a poll the remote is asked whether the branch has moved.
    Idle {
        wait: Duration,
        checks_tip: bool,
    },
}

pub struct Timers {
    pub poll_interval: Duration,
    pub stale_after: Duration,
}

pub fn decide(agenda: &Agenda, queue: &SlotState, timers: &Timers) -> Step {
    if queue.is_paused {
        return Step::Wait(timers.poll_interval);
    }
    // A new leader tries at once: it may be the replica that has the right token.
    if agenda.owed != Some(Reason::Start)
        && let Some(left) = backoff_left(agenda, queue)
    {
        return Step::Wait(left);
    }
    if let Some(reason) = agenda.owed {
        return Step::Pass(reason);
    }
    if queue.attempts > 0 {
        return Step::Pass(Reason::Retry);
    }
    let Some(stale_in) = queue.stale_in(timers.stale_after) else {
        return Step::Pass(Reason::Stale);
    };
    if let Some(reason) = agenda.woken_by.filter(|_| queue.waiting > 0) {
        return Step::Pass(reason);
    }
    if queue.due_in.is_some_and(|left| left.is_zero()) {
        return Step::Pass(Reason::Due);
    }
    Step::Idle {
        wait: queue.due_in.map_or(stale_in, |due_in| due_in.min(stale_in)),
        checks_tip: agenda.woken_by == Some(Reason::Poll),
    }
}

/// The queue row's time is the one that operators see. Ours counts only if a failure could not be written there.
fn backoff_left(agenda: &Agenda, queue: &SlotState) -> Option<Duration> {
    let has_every_failure = queue.attempts > 0 && queue.attempts >= agenda.failures;
    if has_every_failure {
        queue.backoff_left()
    } else {
        agenda.backoff_left
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMERS: Timers = Timers {
        poll_interval: seconds(15),
        stale_after: seconds(600),
    };

    const fn seconds(seconds: u64) -> Duration {
        Duration::from_secs(seconds)
    }

    fn quiet() -> SlotState {
        SlotState {
            full_pass_age: Some(seconds(100)),
            ..SlotState::default()
        }
    }

    fn woken_by(reason: Reason) -> Agenda {
        Agenda {
            woken_by: Some(reason),
            ..Agenda::default()
        }
    }

    fn owing(reason: Reason) -> Agenda {
        Agenda {
            owed: Some(reason),
            ..Agenda::default()
        }
    }

    #[test]
    fn a_quiet_queue_waits_until_it_is_stale_and_only_a_poll_asks_the_remote() {
        let idle = |checks_tip| Step::Idle {
            wait: seconds(500),
            checks_tip,
        };
        assert_eq!(decide(&woken_by(Reason::Notify), &quiet(), &TIMERS), idle(false));
        assert_eq!(decide(&woken_by(Reason::Poll), &quiet(), &TIMERS), idle(true));
    }

    #[test]
    fn a_request_gets_a_pass_for_whatever_woke_the_leader() {
        let queue = SlotState { waiting: 1, ..quiet() };
        for reason in [Reason::Notify, Reason::Poll] {
            assert_eq!(decide(&woken_by(reason), &queue, &TIMERS), Step::Pass(reason));
        }
    }

    #[test]
    fn a_stream_of_requests_cannot_put_off_the_full_pass() {
        for full_pass_age in [None, Some(seconds(600))] {
            let queue = SlotState {
                waiting: 1,
                full_pass_age,
                ..quiet()
            };
            assert_eq!(
                decide(&woken_by(Reason::Notify), &queue, &TIMERS),
                Step::Pass(Reason::Stale)
            );
        }
    }

    #[test]
    fn the_leader_wakes_by_itself_for_a_deferred_change() {
        let step = |due_in| {
            decide(
                &Agenda::default(),
                &SlotState {
                    due_in: Some(due_in),
                    ..quiet()
                },
                &TIMERS,
            )
        };
        assert_eq!(
            step(seconds(7)),
            Step::Idle {
                wait: seconds(7),
                checks_tip: false
            }
        );
        assert_eq!(
            step(seconds(9000)),
            Step::Idle {
                wait: seconds(500),
                checks_tip: false
            }
        );
        assert_eq!(step(Duration::ZERO), Step::Pass(Reason::Due));
    }

    #[test]
    fn a_pause_comes_before_everything() {
        let queue = SlotState {
            is_paused: true,
            waiting: 1,
            is_urgent: true,
            due_in: Some(Duration::ZERO),
            ..quiet()
        };
        assert_eq!(decide(&owing(Reason::Start), &queue, &TIMERS), Step::Wait(seconds(15)));
    }

    #[test]
    fn only_a_person_or_a_new_leader_skips_the_back_off() {
        let failing = SlotState {
            attempts: 2,
            retry_in: Some(seconds(4)),
            waiting: 1,
            ..quiet()
        };
        assert_eq!(
            decide(&woken_by(Reason::Notify), &failing, &TIMERS),
            Step::Wait(seconds(4))
        );
        assert_eq!(
            decide(&owing(Reason::Start), &failing, &TIMERS),
            Step::Pass(Reason::Start)
        );
        let asked = SlotState {
            is_urgent: true,
            ..failing
        };
        assert_eq!(decide(&Agenda::default(), &asked, &TIMERS), Step::Pass(Reason::Retry));
    }

    #[test]
    fn a_failure_that_the_database_missed_backs_off_too() {
        let agenda = Agenda {
            failures: 3,
            backoff_left: Some(seconds(8)),
            ..owing(Reason::Retry)
        };
        let queue = SlotState {
            attempts: 1,
            retry_in: Some(Duration::ZERO),
            ..quiet()
        };
        assert_eq!(decide(&agenda, &queue, &TIMERS), Step::Wait(seconds(8)));
    }
}
