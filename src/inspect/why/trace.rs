//! The steps from a tenant's row to its cluster, in words.

use super::row::Row;
use super::{Stored, Verdict};
use crate::core::layout;
use crate::core::tenant::Placement;
use crate::inspect::history::requesters;
use crate::inspect::status::trouble;
use crate::inspect::{Finding, Level, delivery};
use crate::outside::postgres::deferrals::DeferralRow;
use crate::outside::postgres::departures::LeavingRow;
use crate::outside::postgres::holds::HoldRow;
use crate::outside::postgres::pull_requests::ReviewRow;
use crate::outside::postgres::reports::PublishedRow;
use crate::support::text::short;

/// Returns the verdict, the steps from the row to the cluster, and the index of the one that gives the verdict.
pub(super) fn trace(row: &Row, stored: &Stored, file: Option<&str>) -> (Verdict, Vec<Finding>, usize) {
    let is_leaving = stored.leaving.iter().any(|it| it.moved_to.is_none());
    let is_current = match (row, &stored.published) {
        (Row::Good(entry), Some(published)) => {
            let has_left_a_place = !stored.leaving.is_empty() || !stored.moves.is_empty();
            let present = published.present_fingerprint.as_ref().filter(|_| has_left_a_place);
            layout::fingerprint(entry) == *present.unwrap_or(&published.fingerprint)
        }
        (Row::Absent(_), Some(_)) => is_leaving && stored.hold.is_none(),
        (Row::Absent(_), None) => true,
        _ => false,
    };
    let mut steps = vec![row_step(row)];
    if !stored.namesakes.is_empty() {
        let names: Vec<String> = stored
            .namesakes
            .iter()
            .take(5)
            .map(|it| it.tenant.to_string())
            .collect();
        steps[0].fix = Some(format!("did you mean the tenant {}?", names.join(" or ")));
    }
    let mut stop = (!is_current).then(|| obstacle(row, stored, &mut steps));
    steps.push(git_step(stored.published.as_ref().zip(file), row, is_current));
    if let Some(unready) = &stored.unready_cluster {
        stop = stop.or(Some((Verdict::NoCluster, steps.len())));
        steps.push(unready.clone());
    }

    let (mut verdict, mut decisive) = match (stop, &stored.delivery) {
        (Some(stop), _) => stop,
        (None, Some(delivery)) => {
            let (verdict, further) = delivery::steps(delivery, stored.is_live());
            steps.extend(further);
            (verdict, steps.len() - 1)
        }
        (None, None) if stored.published.is_some() => (Verdict::Published, steps.len() - 1),
        (None, None) => (Verdict::NotInSource, 0),
    };

    for moving in &stored.moves {
        if stop.is_none() && !matches!(verdict, Verdict::Serving | Verdict::Unknown) {
            verdict = if moving.is_stuck { Verdict::Stuck } else { verdict };
            decisive = steps.len();
        }
        steps.push(moving.finding());
    }
    // The last of them to end is when the tenant is gone.
    steps.extend(stored.leaving.iter().map(LeavingRow::finding));
    // The end of a grace or of an overlap. It is no difference from the row.
    steps.extend(stored.review.iter().filter(|_| is_current).map(review_step));
    if is_leaving && is_current && matches!(row, Row::Absent(_)) {
        (verdict, decisive) = (Verdict::Leaving, steps.len() - 1);
    }
    (verdict, steps, decisive)
}

fn git_step(published: Option<(&PublishedRow, &str)>, row: &Row, is_current: bool) -> Finding {
    let Some((
        PublishedRow {
            state,
            namespace,
            commit,
            published_at,
            ..
        },
        file,
    )) = published
    else {
        return Finding::new("git", Level::Info, "it is in no file");
    };
    let (level, what) = match row {
        _ if is_current => (Level::Ok, "published"),
        Row::Unknown(_) => (Level::Info, "whether it matches the row is not known, but git has it"),
        _ => (Level::Info, "git still has an earlier entry"),
    };
    let commit = short(commit);
    let when = published_at.relative();
    Finding::new(
        "git",
        level,
        format!("{what} as {state} in {file}, namespace {namespace}, commit {commit}, {when}"),
    )
}

fn row_step(row: &Row) -> Finding {
    match row {
        Row::Good(entry) => {
            let Placement { place, state, .. } = entry.main();
            let batch = place.batch.map(|batch| format!(", batch {batch}")).unwrap_or_default();
            let meaning = if entry.is_live() || &**state == "stopped" {
                ""
            } else {
                " (which counts as stopped)"
            };
            let message = format!(
                "wanted as {state}{meaning} on {}{batch}, namespace {}",
                place.cluster(),
                place.namespace.name
            );
            Finding::new("row", Level::Ok, message)
        }
        Row::Bad(problem) => Finding::new("row", Level::Problem, format!("held for a bad row: {problem}")),
        Row::Absent(absence) => Finding::new("row", Level::Warning, format!("not in the source ({absence})")),
        Row::Unknown(error) => Finding {
            fix: error.hint.clone(),
            ..Finding::new(
                "row",
                Level::Problem,
                format!("its row can't be read: {}", error.message),
            )
        },
    }
}

fn hold_step(hold: &HoldRow) -> Finding {
    let change = hold.action.as_ref().zip(hold.detail.as_ref());
    let words = change.map(|(action, detail)| format!(" ({action}: {detail})"));
    let by = requesters(&hold.requested_by).map(|words| format!(", {words}"));
    let message = format!(
        "held since {}{}{}: {}",
        hold.since.relative(),
        words.unwrap_or_default(),
        by.unwrap_or_default(),
        hold.reason
    );
    let is_open = hold.fingerprint.is_some() && !hold.is_approved;
    let action = hold.action.as_ref().filter(|_| is_open);
    Finding {
        fix: action.map(|action| format!("approving would {action} this tenant")),
        ..Finding::new("guard", Level::Problem, message)
    }
}

fn review_step(review: &ReviewRow) -> Finding {
    let ReviewRow {
        action,
        detail,
        message,
        ..
    } = review;
    let stand = if review.is_in_request { "in review" } else { "scheduled" };
    Finding::new(
        "review",
        Level::Info,
        format!("{stand} ({action}: {detail}): {message}"),
    )
}

/// Adds what stands between the row and git. Returns the verdict, and the index of the step that gives it.
fn obstacle(row: &Row, stored: &Stored, steps: &mut Vec<Finding>) -> (Verdict, usize) {
    let Stored {
        slot,
        hold,
        deferral,
        review,
        waiting_since,
        ..
    } = stored;
    let mut verdict = match row {
        Row::Bad(_) => return (Verdict::Held, 0),
        Row::Unknown(_) => {
            steps.extend(hold.as_ref().map(hold_step));
            return (Verdict::Failing, 0);
        }
        _ => None,
    };
    let mut add = |given: Option<Verdict>, step: Finding| {
        verdict = verdict.or(given.map(|given| (given, steps.len())));
        steps.push(step);
    };
    if let Some(hold) = hold {
        // A row that was mended since is no longer waiting for a person, but for a pass.
        let is_mended = hold.action.is_none() && waiting_since.is_some();
        add((!is_mended).then_some(Verdict::Held), hold_step(hold));
    }
    for finding in trouble(slot) {
        let given = [("paused", Verdict::Paused), ("failing", Verdict::Failing)]
            .into_iter()
            .find(|(topic, _)| *topic == finding.topic);
        add(
            given.map(|(_, verdict)| verdict),
            Finding {
                topic: "queue",
                ..finding
            },
        );
    }
    if let Some(review) = review {
        let given = if review.is_in_request {
            Verdict::InReview
        } else {
            Verdict::Scheduled
        };
        add(waiting_since.is_none().then_some(given), review_step(review));
    }
    if let Some(DeferralRow {
        action,
        detail,
        reason,
        until,
        ..
    }) = deferral.as_ref().filter(|_| hold.is_none())
    {
        let due = until
            .map(|until| format!("; due {}", until.relative()))
            .unwrap_or_default();
        let message = format!("scheduled ({action}: {detail}): {reason}{due}");
        add(
            waiting_since.is_none().then_some(Verdict::Scheduled),
            Finding::new("guard", Level::Info, message),
        );
    }
    match waiting_since {
        Some(since) => add(
            Some(Verdict::Waiting),
            Finding::new(
                "queue",
                Level::Info,
                format!("waiting for a pass since {} ({})", since.utc(), since.relative()),
            ),
        ),
        None if hold.is_some() || deferral.is_some() || review.is_some() => {}
        None if slot.last_success_at.is_none() => {
            add(
                Some(Verdict::Waiting),
                Finding::new("queue", Level::Info, "waiting for the first pass"),
            );
        }
        None => add(
            Some(Verdict::Unannounced),
            Finding::new(
                "queue",
                Level::Warning,
                "it differs from git, and no request waits; the next full pass will find it",
            )
            .fix("run `fleetrender request`, and `fleetrender doctor` to look for a missing trigger"),
        ),
    }
    verdict.unwrap_or((Verdict::Waiting, 0))
}
